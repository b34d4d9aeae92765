//! Ledgers that other people published. Their README gives the expected results.

use super::{audit_one, places};
use crate::testing::{Ledger, shared};
use crate::{FindingKind, Options, Outcome, audit};

fn assert_outcome(names: &[&str], expected: Outcome) {
    let Some(folder) = shared("public-ledgers") else { return };
    for name in names {
        let report = audit(&[folder.join(name)], None, &Options::default()).unwrap();
        assert_eq!(report.outcome(), expected, "{name}: {report:#?}");
    }
}

#[test]
fn peers_ledgers_give_their_recorded_results_with_and_without_flags() {
    let Some(folder) = shared("public-ledgers") else { return };
    for (name, transactions) in [
        ("sample-prod", 8),
        ("basic-2.4.7", 10),
        ("private-2.4.7", 11),
        ("native-solo-2.x/peer", 6),
        ("restore-raft-2.x/peer", 7),
        ("composer-small", 7),
        ("marbles-private-1.4.1", 8),
        ("fabcar-raft-1.4.1", 8),
        ("fabcar-raft-1.4.2", 4),
        ("conflicts-1.4", 13),
        ("capability-upgrade-2.0", 20),
        ("s7-fabcar", 12),
    ] {
        let path = folder.join(name);
        let recorded = audit_one(&path, &Options::default());
        assert_eq!(recorded.outcome(), Outcome::Clean, "{name}: {recorded:#?}");
        assert_eq!(recorded.compared, transactions, "{name}");

        let bare = Ledger::read(&path).without_flags().save();
        let bare = audit_one(bare.path(), &Options::default());
        assert_eq!((bare.outcome(), bare.compared), (Outcome::Clean, 0), "{name}");
        assert_eq!(
            (bare.codes, bare.commit_hash),
            (recorded.codes, recorded.commit_hash),
            "{name}"
        );
    }
}

#[test]
fn orderers_chains_and_system_channels_are_clean() {
    let names = [
        "native-solo-2.x",
        "restore-raft-2.x",
        "orderer-1.0-2017",
        "orderer-1.0.6-kafka",
        "orderer-1.1-kafka",
        "orderer-1.2-private",
        "orderer-1.4.2-kafka",
        "orderer-2.5-raft",
        "system-channel-1.1",
    ];
    assert_outcome(&names, Outcome::Clean);
}

#[test]
fn partial_ledgers_and_custom_validators_are_incomplete() {
    let names = ["fpc-2018", "joined-from-snapshot", "mid-chain-load", "lone-conflict-block"];
    assert_outcome(&names, Outcome::Incomplete);
}

#[test]
fn broken_ledgers_name_their_first_bad_block() {
    assert_outcome(&["unit-test-1.1"], Outcome::Findings);
    let Some(folder) = shared("public-ledgers") else { return };
    let findings = |name| places(&audit_one(&folder.join(name), &Options::default()));
    assert_eq!(findings("bad-hash"), [(FindingKind::DataHash, 0, None)]);
    assert!(findings("mixed-runs").contains(&(FindingKind::PreviousHash, 3, None)));
}
