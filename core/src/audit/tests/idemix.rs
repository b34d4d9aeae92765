//! An Idemix proof is assumed from the flag, and the rest of its transaction is still checked.

use super::{audit_one, places};
use crate::inspect::Chain;
use crate::ledger::{Code, Slot, Version};
use crate::testing::Ledger;
use crate::workload::network::{
    Definition, Draft, Network, Policy, Role, RwSet, Signers, msp_id, public,
};
use crate::{Engine, FindingKind, Options, Outcome};

const BLOCK: u64 = 3;
const BAD_CREATOR: Code = Code::BAD_CREATOR_SIGNATURE;
const UNENDORSED: Code = Code::ENDORSEMENT_POLICY_FAILURE;
const STALE: Code = Code::MVCC_READ_CONFLICT;

/// A ledger whose last block has one transaction, recorded with this code. The chaincode needs a
/// member of the first organisation, or one of the second, which is Idemix.
fn ledger(parts: &[Part], recorded: Code) -> Ledger {
    let (mut network, genesis) = Network::for_test(2);
    let members = (0..2).map(|index| Signers::One(msp_id(index), Role::Member)).collect();
    let definition = Definition::new("cc", Policy::Signers(Signers::OutOf(1, members)));
    let define = network.define(&definition, None);
    let defined = network.order([define]);
    let (turned, holder) = network.turn_idemix(1);

    let mut rwset = RwSet::default();
    rwset.write(public("cc", "key"), "value");
    let mut draft = Draft { endorsers: Vec::new(), ..network.draft("cc", rwset) };
    for part in parts {
        match part {
            IdemixCreator => draft.creator = holder.clone(),
            IdemixEndorser => draft.endorsers.push(holder.clone()),
            X509Endorser => draft.endorsers.extend(network.peers(&[0])),
            StaleRead => _ = draft.rwset.read(public("cc", "key"), Some(Version::new(1, 0))),
        }
    }
    let mut ledger = Ledger::of(&[genesis, defined, turned, network.order([draft])]);
    for block in &mut ledger.blocks {
        let code = if block.number == BLOCK { recorded } else { Code::VALID };
        block.slot(Slot::Flags).push(code.0);
    }
    ledger
}

#[derive(Debug)]
enum Part {
    IdemixCreator,
    IdemixEndorser,
    X509Endorser,
    StaleRead,
}
use Part::*;

#[test]
fn the_flag_settles_the_proof_and_nothing_else() {
    let cases: [(&[Part], Code, Code); 10] = [
        // The transaction, its recorded code, and the right one.
        (&[IdemixCreator, X509Endorser], Code::VALID, Code::VALID),
        (&[IdemixCreator, X509Endorser], BAD_CREATOR, BAD_CREATOR),
        (&[IdemixCreator, X509Endorser], UNENDORSED, Code::VALID),
        (&[IdemixCreator], Code::VALID, UNENDORSED),
        (&[IdemixCreator, X509Endorser, StaleRead], STALE, STALE),
        (&[IdemixCreator, X509Endorser, StaleRead], Code::VALID, STALE),
        (&[IdemixEndorser], Code::VALID, Code::VALID),
        (&[IdemixEndorser], UNENDORSED, UNENDORSED),
        (&[IdemixEndorser], BAD_CREATOR, Code::VALID),
        (&[IdemixEndorser, StaleRead], Code::VALID, STALE),
    ];
    for (parts, recorded, right) in cases {
        let source = ledger(parts, recorded).save();
        for engine in [Engine::Pipeline, Engine::Serial] {
            let report = audit_one(source.path(), &Options { engine, ..Options::default() });
            let case = format!("{parts:?} as {recorded}: {report:#?}");
            let wrong = (recorded != right).then_some((FindingKind::Verdict, BLOCK, Some(0)));
            assert_eq!(places(&report), Vec::from_iter(wrong), "{case}");
            assert_eq!(report.codes[&right], if right == Code::VALID { 4 } else { 1 }, "{case}");
            assert!(report.assumed == 1 && report.unchecked[0].contains("Idemix"), "{case}");
        }
    }
}

#[test]
fn nothing_is_assumed_where_the_policy_is_met_without_the_proof() {
    let source = ledger(&[IdemixEndorser, X509Endorser], Code::VALID).save();
    let report = audit_one(source.path(), &Options::default());
    assert_eq!((report.outcome(), report.assumed), (Outcome::Clean, 0), "{report:#?}");
}

#[test]
fn with_no_flag_verdicts_stop_before_the_block() {
    for parts in [&[IdemixCreator, X509Endorser][..], &[IdemixEndorser]] {
        let source = ledger(parts, Code::VALID).without_flags().save();
        let report = audit_one(source.path(), &Options::default());
        assert_eq!((report.outcome(), report.blocks), (Outcome::Incomplete, BLOCK), "{report:#?}");
    }
}

#[test]
fn an_explanation_says_what_was_assumed() {
    let source = ledger(&[IdemixCreator, X509Endorser, StaleRead], STALE).save();
    let chain = Chain::open(&[source.path().into()], &Options::default()).unwrap();
    let summary = &chain.explain(&"3:0".into()).unwrap()[0].summary;
    assert!(summary.contains("was read at 1:0") && summary.contains("Idemix"), "{summary}");
}
