//! Against what real orderers and peers wrote.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fabreplay_crypto::{Signed, verify};

use crate::channel::{ChannelConfig, Identity, IdentityProblem, Policy, PolicyResult, Signer};
use crate::ledger::{BlockParts, Transaction, header_bytes};
use crate::source::{Item, discover};
use crate::testing::{fixture, shared};

/// An identity, and whether its signature holds.
type Checked = (Arc<Identity>, bool);

fn checked(identity: Arc<Identity>, parts: [&[u8]; 3], signature: &[u8]) -> Checked {
    let claim = identity.verifier().map(|(key, hash)| Signed { key, hash, parts, signature });
    let holds = claim.is_some_and(|claim| verify(&claim));
    (identity, holds)
}

pub(super) fn signers(checked: &[Checked]) -> Vec<Signer<'_>> {
    checked.iter().map(|(identity, holds)| Signer { identity, signature_holds: *holds }).collect()
}

fn block_signers(config: &ChannelConfig, block: &BlockParts) -> Vec<Checked> {
    let header = header_bytes(&block.header);
    let claims = config.block_signatures(block).unwrap().into_iter();
    claims.map(|it| checked(it.identity, [it.value, it.header, &header], it.signature)).collect()
}

/// Shows `visit` each block under `path` with the configuration before it, from each copy's first
/// configuration on. Gives the number of updates that were applied.
fn follow(path: &Path, mut visit: impl FnMut(&ChannelConfig, &BlockParts)) -> usize {
    let mut updates = 0;
    for copy in discover(&[path.to_owned()]).unwrap().copies {
        let mut config: Option<ChannelConfig> = None;
        for item in copy.read(0).unwrap() {
            let Item::Block(block, at) = item.unwrap() else { panic!("{copy:?} is damaged") };
            config.iter().for_each(|config| visit(config, block.parts()));
            let first = Transaction::decode(block.parts().envelopes[0]);
            if first.is_config() {
                updates += usize::from(config.is_some());
                let next = match &config {
                    Some(config) => config.updated(first.data),
                    None => ChannelConfig::from_envelope(first.header.channel_id, first.data),
                };
                config = Some(next.unwrap_or_else(|error| panic!("{at}: {error}")));
            }
        }
        assert!(config.is_some(), "{copy:?} has no configuration");
    }
    updates
}

/// Gives the number of updates.
fn assert_blocks_are_signed(path: &Path) -> usize {
    follow(path, |config, block| {
        let checked = block_signers(config, block);
        let (policy, signers) = (config.block_policy(), signers(&checked));
        let (result, number) = (config.evaluate(policy, &signers), block.number());
        assert_eq!(
            result,
            PolicyResult::Met,
            "{path:?} {number}: {}",
            config.explain(policy, &signers)
        );
    })
}

/// The transactions of a fixture, with the peer's code and the name of the case.
fn follow_cases(name: &str, mut visit: impl FnMut(&ChannelConfig, &Transaction, &str, &str)) {
    let table = std::fs::read_to_string(fixture(name).join("expected.tsv")).unwrap();
    let rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    let cases: BTreeMap<(u64, usize), _> = rows
        .map(|row| ((row[0].parse().unwrap(), row[1].parse().unwrap()), (row[3], row[4])))
        .collect();
    follow(&fixture(name).join("peer"), |config, block| {
        for (index, envelope) in block.envelopes.iter().enumerate() {
            let (code, case) = cases[&(block.number(), index)];
            visit(config, &Transaction::decode(envelope), code, case);
        }
    });
}

#[test]
fn every_update_and_block_signature_of_the_fixtures_is_accepted() {
    for name in ["codes-v2", "mixed-v2", "bft-v3", "legacy-v1"] {
        assert!(assert_blocks_are_signed(&fixture(name)) > 0, "{name} has updates");
    }
    for name in ["couchdb-v2", "plugin-v2", "from-snapshot-v2", "two-channels/peer"] {
        assert_blocks_are_signed(&fixture(name));
    }
}

#[test]
fn every_update_and_block_signature_of_the_public_ledgers_is_accepted() {
    const NOT_CHAINS: [&str; 4] =
        ["lone-conflict-block", "mixed-runs", "text-mangled", "unit-test-1.1"];
    let Some(folder) = shared("public-ledgers") else { return };
    let ledgers = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let chains =
        ledgers.filter(|path| path.is_dir() && !NOT_CHAINS.iter().any(|n| path.ends_with(n)));
    // That one starts after its last configuration.
    let chains = chains.filter(|path| !path.ends_with("joined-from-snapshot"));
    assert!(chains.map(|path| assert_blocks_are_signed(&path)).sum::<usize>() > 0);
}

#[test]
fn an_ordering_system_channel_is_recognised() {
    let Some(path) = shared("public-ledgers/system-channel-1.1") else { return };
    let mut answers = Vec::new();
    follow(&path, |config, _| answers.push(config.is_system_channel()));
    assert_eq!(answers, [true, true]);
}

#[test]
fn a_bft_block_needs_three_of_four_distinct_consenters() {
    let mut blocks = 0;
    follow(&fixture("bft-v3/peer"), |config, block| {
        let checked = block_signers(config, block);
        let all = signers(&checked);
        let result = |signers: &[Signer]| config.evaluate(config.block_policy(), signers);
        assert_eq!(result(&all[..3]), PolicyResult::Met);
        assert_eq!(result(&[all[0], all[1], all[1]]), PolicyResult::NotMet);
        blocks += 1;
    });
    assert_eq!(blocks, 78);
}

#[test]
fn a_signature_does_not_carry_over_to_another_block() {
    follow(&fixture("two-channels/peer"), |config, block| {
        let mut moved = block.clone();
        moved.header.number += 1;
        let checked = block_signers(config, &moved);
        assert_eq!(
            config.evaluate(config.block_policy(), &signers(&checked)),
            PolicyResult::NotMet
        );
    });
}

#[test]
fn creators_are_refused_exactly_where_the_peer_refused_them() {
    let mut problems = BTreeMap::new();
    for name in ["codes-v2", "bft-v3"] {
        follow_cases(name, |config, tx, code, case| {
            if matches!(code, "BAD_PAYLOAD" | "BAD_COMMON_HEADER") || tx.envelope.payload.is_empty()
            {
                return;
            }
            let creator = config.identity(tx.signature_header.creator);
            let (creator, holds) =
                checked(creator, [tx.envelope.payload, &[], &[]], tx.envelope.signature);
            let is_refused = creator.validity().is_err() || !holds;
            assert_eq!(is_refused, code == "BAD_CREATOR_SIGNATURE", "{name}: {case}");
            problems.insert(case.to_owned(), creator.validity());
        });
    }
    for (case, problem) in [
        ("creator from a foreign CA", IdentityProblem::UnknownCa),
        ("creator from the removed org", IdentityProblem::UnknownMsp),
        ("creator with no node OU", IdentityProblem::NoNodeUnit),
        ("revoked creator", IdentityProblem::Revoked),
    ] {
        assert_eq!(problems[case], Err(problem));
    }
}

/// The chaincode `majority` keeps the default policy, and these cases write plain keys.
#[test]
fn the_default_endorsement_policy_is_met_exactly_where_the_peer_found_it_met() {
    let policy = Policy::at_path("/Channel/Application/Endorsement");
    let mut explanations = String::new();
    follow_cases("codes-v2", |config, tx, code, case| {
        let invoked = tx.action.invoked.as_ref().map(|chaincode| chaincode.name);
        if invoked != Some("majority") || !matches!(code, "VALID" | "ENDORSEMENT_POLICY_FAILURE") {
            return;
        }
        let endorsements = tx.action.endorsements.iter().map(|it| {
            let parts = [tx.action.response_payload, it.endorser, &[]];
            checked(config.identity(it.endorser), parts, it.signature)
        });
        let checked: Vec<_> = endorsements.collect();
        let is_met = config.evaluate(&policy, &signers(&checked)) == PolicyResult::Met;
        assert_eq!(is_met, code == "VALID", "{case}");
        if !is_met {
            explanations += &format!("{case}\n  {}\n", config.explain(&policy, &signers(&checked)));
        }
    });
    insta::assert_snapshot!(explanations);
}
