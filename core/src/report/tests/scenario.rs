//! A small ledger whose figures were worked out from its description.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use super::figures_of;
use crate::ledger::{Block, Code, Version};
use crate::report::{Cut, Distances, Part, Subject};
use crate::testing::{Ledger, fixture};
use crate::workload::network::{
    ConfigChange, Definition, Draft, Network, Policy, Quorum, RwSet, Scan, Signers, public,
};

// The names hold markup, since the browser's test reads this ledger too.
const CHAINCODE: &str = "<b>cc</b>";
const FUNCTION: &str = "\"><img src=x onerror=document.title='broken'>";
const KEY: &str = "</td></table><script>document.title='broken'</script>&amp;<!--";
const RANGE_START: &str = "</style>";
const RANGE_END: &str = "<svg onload=document.title='broken'>";

fn scenario() -> Vec<Block> {
    let (mut net, genesis) = Network::for_test(3);
    let mut blocks = vec![genesis];
    let key = |name: &str| public(CHAINCODE, name);
    let long_key = format!("\u{202e}\x1b[2J{}", "w".repeat(5000));
    let call = |net: &mut Network, endorsers: &[usize], rwset: &RwSet| Draft {
        endorsers: net.peers(endorsers),
        arguments: vec![FUNCTION.into()],
        ..net.draft(CHAINCODE, rwset.clone())
    };
    let (set, first) = (RwSet::default, Version::new(2, 0));
    let mut order = |net: &mut Network, drafts: Vec<Draft>| {
        blocks.push(net.order(drafts));
        net.now += Duration::from_secs(3);
    };

    // Block 1: three endorse what a majority may decide.
    let mut definition = Definition::new(CHAINCODE, Policy::Signers(Signers::peers(2, 0..3)));
    let drafts = vec![net.define(&definition, None)];
    order(&mut net, drafts);

    // Block 2: one spare, and none. From now on the third organisation alone rules over "own".
    let only_third = Some(Signers::peers(1, [2]).encode());
    let mut drafts = vec![
        call(&mut net, &[0, 1, 2], set().write(key(KEY), "1").write(key(&long_key), "22")),
        call(&mut net, &[0, 1], set().write(key("own"), "333").set_policy(key("own"), only_third)),
    ];
    drafts[1].event = Some("seven..".into());
    order(&mut net, drafts);

    let scan = Scan {
        namespace: CHAINCODE.into(),
        start: RANGE_START.into(),
        end: RANGE_END.into(),
        exhausted: true,
        seen: vec![(KEY.into(), first)],
    };
    let rewrite = set().read(key(KEY), Some(first)).write(key(KEY), "4444").clone();
    let drafts = vec![
        call(&mut net, &[0, 1], &rewrite),
        // Three lose to that one alone, and the fourth was stale anyway.
        call(&mut net, &[0, 1], &rewrite),
        call(&mut net, &[0, 1], set().read(key(KEY), Some(first))),
        call(&mut net, &[0, 1], set().scan(scan)),
        call(&mut net, &[0, 1], set().read(key(KEY), Some(first)).read(key("own"), None)),
        // Two spare; one spare, since both policies apply; and too few.
        call(&mut net, &[0, 1, 2], set().delete(key("own"))),
        call(&mut net, &[0, 1, 2], set().delete(key("own")).delete(key("other"))),
        call(&mut net, &[0], set().delete(key("other"))),
    ];
    order(&mut net, drafts);

    // Block 4: two stale reads, and one spare on the definition.
    definition.sequence = 2;
    definition.policy = Policy::Channel("/Channel/Application/Endorsement");
    let drafts = vec![
        call(&mut net, &[0, 1], set().read(key(KEY), Some(first))),
        call(&mut net, &[0, 1], set().read(key(&long_key), None)),
        net.define(&definition, Some(Version::new(1, 0))),
    ];
    order(&mut net, drafts);

    // Blocks 5 to 7: two are a majority, and then one too many.
    let drafts = [call(&mut net, &[0, 1], set().delete(key("other")))];
    blocks.push(net.order(drafts));
    blocks.push(net.reconfigure(&ConfigChange::Endorsement(Quorum::Any)));
    let drafts = [call(&mut net, &[0, 1], set().delete(key("other")))];
    blocks.push(net.order(drafts));
    blocks
}

#[test]
fn the_scenario_has_the_figures_of_its_description() {
    let figures = figures_of(&scenario());
    let [cc, none, lifecycle] = &figures.chaincodes[..] else { panic!("{figures:?}") };
    assert_eq!([&cc.name, &none.name, &lifecycle.name], [CHAINCODE, "", "_lifecycle"]);
    let codes = [
        (Code::VALID, 7),
        (Code::MVCC_READ_CONFLICT, 5),
        (Code::ENDORSEMENT_POLICY_FAILURE, 1),
        (Code::PHANTOM_READ_CONFLICT, 1),
    ];
    assert_eq!(
        (&cc.functions[0].name[..], cc.functions[0].codes.ranked()),
        (FUNCTION.as_bytes(), codes.into())
    );

    let lost = |within_block, across_blocks| Distances { within_block, across_blocks, unknown: 0 };
    let conflicts = &figures.conflicts;
    assert_eq!((conflicts.lost, conflicts.readers_within_block), (lost(3, 3), 2));
    let [hot, _, range] = &conflicts.keys[..] else { panic!("{conflicts:?}") };
    let chaincode = || CHAINCODE.into();
    assert_eq!(
        hot.subject,
        Subject::Key { chaincode: chaincode(), collection: None, key: KEY.into() }
    );
    assert_eq!((hot.lost, hot.rewriters, hot.example), (lost(2, 2), 1, Version::new(3, 1)));
    let (start, end) = (RANGE_START.into(), RANGE_END.into());
    assert_eq!(
        (&range.subject, range.lost),
        (&Subject::Range { chaincode: chaincode(), start, end }, lost(1, 0))
    );

    let own = cc.traffic.endorsements;
    assert_eq!(
        (own.transactions, own.carried, own.spare, own.transactions_with_spare),
        (13, 29, 5, 4)
    );
    assert_eq!(lifecycle.traffic.endorsements.spare, 2);
    assert_eq!(cc.traffic.read_only, 5);
    assert_eq!([Part::Values, Part::Events].map(|part| cc.traffic.bytes[part]), [14, 7]);

    let cuts = [Cut::Timeout, Cut::Configuration].map(|cut| figures.cuts[cut].blocks);
    assert_eq!(
        (cuts, figures.cuts.total().blocks, figures.cuts.configuration_blocks),
        ([5, 1], 6, 2)
    );
}

#[test]
#[ignore = "it rewrites the ledger of the browser's test"]
fn save_the_scenario() {
    let file = File::create(fixture("../cli/tests/markup/blockfile_000000.xz")).unwrap();
    let mut packer = liblzma::write::XzEncoder::new(file, 6);
    packer.write_all(&Ledger::of(&scenario()).bytes()).unwrap();
    packer.finish().unwrap();
}
