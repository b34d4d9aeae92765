use super::*;
use crate::engine::MemoryPeer;
use crate::rules::Plugins;

/// A scenario that uses every part of the builder.
fn scenario() -> Vec<Block> {
    let (mut net, genesis) = Network::for_test(3);
    let mut blocks = vec![genesis];
    let (a, b, secret) = (public("cc", "a"), public("cc", "b"), private("cc", "vault", "s"));
    let call = |net: &mut Network, endorsers: &[usize], rwset: &RwSet| Draft {
        endorsers: net.peers(endorsers),
        ..net.draft("cc", rwset.clone())
    };
    let set = RwSet::default;

    let mut definition = Definition::new("cc", Policy::Signers(Signers::peers(2, 0..3)));
    let policy = Some(Policy::Signers(Signers::peers(1, [2])));
    definition.collections.push(Collection { name: "vault".into(), block_to_live: 1, policy });
    let drafts = [net.define(&definition, None)];
    blocks.push(net.order(drafts));

    let only_org3 = Signers::peers(1, [2]);
    let drafts = [
        call(&mut net, &[0, 1], set().write(a.clone(), "1").write(b.clone(), "2")),
        call(&mut net, &[0, 1], set().read(a.clone(), None)),
        call(&mut net, &[0], set().delete(a.clone())),
        call(&mut net, &[2], set().write(secret.clone(), "x")),
        call(&mut net, &[0, 1], set().set_policy(b.clone(), Some(only_org3.encode()))),
    ];
    let again = drafts[0].clone();
    blocks.push(net.order(drafts));

    let scan = |end: &str| Scan {
        namespace: "cc".into(),
        start: "a".into(),
        end: end.into(),
        exhausted: true,
        seen: vec![("a".into(), Version::new(2, 0))],
    };
    let drafts = [
        again,
        call(&mut net, &[0, 1], set().scan(scan("b"))),
        call(&mut net, &[0, 1], set().scan(scan("c"))),
        call(&mut net, &[0, 1], set().write(b.clone(), "3")),
        call(&mut net, &[2], set().read(secret.clone(), Some(Version::new(2, 3))).purge(secret)),
    ];
    blocks.push(net.order(drafts));

    let members = vec![net.organisations[1].peer.clone()];
    blocks.push(net.reconfigure(&ConfigChange::Revoke { organisation: 1, members }));
    blocks.push(net.reconfigure(&ConfigChange::Endorsement(Quorum::Any)));
    definition.sequence = 2;
    definition.policy = Policy::Channel("/Channel/Application/Endorsement");
    let drafts = [net.define(&definition, Some(Version::new(1, 0)))];
    blocks.push(net.order(drafts));

    let mut drafts = [[0], [1], [0], [0]].map(|endorsers| call(&mut net, &endorsers, &set()));
    drafts[2].creator.signs = Signs::OtherBytes;
    drafts[3].creator.signs = Signs::WithTrailingByte;
    blocks.push(net.order(drafts));

    let defective = |&defect| Draft { defect: Some(defect), ..net.draft("cc", set()) };
    let drafts: Vec<_> = Defect::ALL.iter().map(defective).collect();
    blocks.push(net.order(drafts));
    blocks
}

#[test]
fn the_same_scenario_gives_the_same_chain() {
    let blocks = scenario();
    assert!(blocks.iter().map(Block::parts).eq(scenario().iter().map(Block::parts)));
    for pair in blocks.windows(2) {
        assert_eq!(pair[1].parts().header.previous_hash, pair[0].parts().hash());
    }
    let last_configs: Vec<_> = blocks.iter().filter_map(|b| b.parts().last_config()).collect();
    assert_eq!(last_configs, [0, 0, 0, 0, 4, 5, 5, 5, 5]);
}

/// The codes and the commit hash are those of Fabric 2.5.16 and 3.1.5 on this scenario.
#[test]
fn the_scenario_gets_the_verdicts_of_real_peers() {
    let mut peer = MemoryPeer::new(Plugins::default());
    let outcomes: Vec<_> = scenario().iter().map(|block| peer.apply(block).unwrap()).collect();
    let codes: Vec<Vec<u8>> =
        outcomes.iter().map(|outcome| outcome.codes.iter().map(|code| code.0).collect()).collect();
    assert_eq!(codes[..2], [[0], [0]]);
    assert_eq!(codes[2..4], [[0, 11, 10, 0, 0], [9, 0, 12, 10, 0]]);
    assert_eq!(codes[4..7], [[0], [0], [0]]);
    assert_eq!(codes[7], [0, 10, 4, 0]);
    assert_eq!(codes[8], [3, 3, 7, 8, 5, 5, 19, 21, 22, 255, 25, 25, 255, 23]);
    assert_eq!(
        crate::testing::commit_hash(&outcomes),
        "a43e7a4e0e3050fd6b058f20a4269f151fbc1c81faf23c8477bff27adfba10ae"
    );
}
