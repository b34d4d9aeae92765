//! A sparse peer that is alone.

use std::path::Path;

use tempfile::TempDir;

use super::{audit_one, places, rows};
use crate::ledger::{Code, Slot};
use crate::query::{Keys, Ledger as Opened};
use crate::testing::{Ledger, blocks_of, dealt, fixture, generated};
use crate::workload::{Settings, Workload};
use crate::{Engine, Error, FindingKind, Options, Outcome, audit, replay};

fn only(names: &[&str]) -> Options {
    let chaincodes = Some(names.iter().map(|name| (*name).into()).collect());
    Options { chaincodes, ..Options::default() }
}

fn state(ledger: &Path, chaincode: &str) -> Result<Vec<crate::query::KeyState>, Error> {
    Opened::open(&[ledger.into()], &Options::default())?
        .state(&Keys::with_prefix(chaincode, b""), None)?
        .collect()
}

#[test]
fn each_chaincode_alone_gets_the_real_peers_codes_and_state() {
    let mut assumed = 0;
    for name in ["codes-v2", "mixed-v2", "legacy-v1"] {
        let (scratch, blocks) = (TempDir::new().unwrap(), blocks_of(&fixture(name).join("peer")));
        let (source, full) = (Ledger::of(&blocks).save(), scratch.path().join("full"));
        let sources = [source.path().to_owned()];
        replay(&sources, &full, &Options::default()).unwrap();
        let expected = rows(&fixture(name).join("expected.tsv"));
        for (turn, chaincode) in dealt(&blocks, 1)[0].iter().enumerate() {
            let (store, table) =
                (scratch.path().join(turn.to_string()), scratch.path().join("tsv"));
            let engine = [Engine::Pipeline, Engine::Serial][turn % 2];
            let options = Options { engine, verdicts: Some(table.clone()), ..only(&[chaincode]) };
            let report = replay(&sources, &store, &options).unwrap().channels.remove(0);
            assert_eq!((&report.findings[..], report.commit_hash), (&[][..], None), "{chaincode}");
            assert_eq!(report.outcome() == Outcome::Clean, report.assumed == 0);
            assumed += report.assumed;

            let ours = rows(&table);
            let judged = ours.iter().zip(&expected).filter(|(row, _)| row[3] != "NOT_VALIDATED");
            assert!(judged.clone().all(|(ours, expected)| ours[..] == expected[..4]));
            assert_eq!((judged.count() as u64, ours.len()), (report.compared, expected.len()));
            assert!(report.compared < report.transactions);
            assert_eq!(state(&store, chaincode).unwrap(), state(&full, chaincode).unwrap());
        }
    }
    assert!(assumed > 0);
}

/// Two chaincodes, as an orderer has them, and the chaincodes' names.
fn smallbank(cross: f64) -> (Ledger, Vec<String>) {
    let mut settings = Settings::new(Workload::Smallbank);
    (settings.transactions, settings.keys, settings.chaincode_count) = (300, 200, 2);
    settings.cross = cross;
    let blocks = generated(&settings);
    (Ledger::of(&blocks), dealt(&blocks, 1).remove(0))
}

#[test]
fn without_flags_it_says_which_chaincode_to_add() {
    let (ledger, names) = smallbank(0.2);
    let report = audit_one(ledger.save().path(), &only(&[&names[0]]));
    assert_eq!(report.outcome(), Outcome::Incomplete);
    assert!(report.unchecked[0].contains(&format!("{:?} added to --chaincodes", names[1])));
    let both = audit_one(ledger.save().path(), &only(&[&names[0], &names[1]]));
    assert_eq!((both.outcome(), both.codes.get(&Code::NOT_VALIDATED)), (Outcome::Clean, None));
}

#[test]
fn a_store_keeps_its_chaincodes_and_answers_for_no_others() {
    let (ledger, names) = smallbank(0.0);
    let (source, store) = (ledger.save(), TempDir::new().unwrap());
    let (sources, store) = ([source.path().to_owned()], store.path());
    replay(&sources, store, &Options { through: Some(3), ..only(&[&names[0]]) }).unwrap();
    let resumed = replay(&sources, store, &Options::default()).unwrap().channels.remove(0);
    let at_once = audit_one(source.path(), &only(&[&names[0]]));
    assert_eq!((resumed.outcome(), &resumed.codes), (Outcome::Clean, &at_once.codes));

    let other = only(&[&names[1]]);
    assert!(matches!(replay(&sources, store, &other), Err(Error::OtherScope { .. })));
    assert!(matches!(audit(&sources, Some(store), &other), Err(Error::OtherScope { .. })));
    assert!(matches!(state(store, &names[1]), Err(Error::NotHeld { .. })));
}

#[test]
fn a_misspelt_chaincode_is_pointed_out() {
    let report = audit_one(&fixture("bft-v3/peer"), &only(&["no-such"]));
    assert_eq!(report.warnings, [r#"no transaction names chaincode "no-such""#]);
}

#[test]
fn a_flipped_flag_is_found_only_in_its_own_chaincode() {
    let blocks = blocks_of(&fixture("bft-v3/peer"));
    let (mut ledger, names) = (Ledger::of(&blocks), dealt(&blocks, 1).remove(0));
    let last = ledger.blocks.last_mut().unwrap();
    let (number, flag) = (last.number, &mut last.slot(Slot::Flags)[0]);
    *flag = if *flag == 0 { Code::MVCC_READ_CONFLICT.0 } else { 0 };
    let (source, names) = (ledger.save(), Vec::from_iter(names.iter().map(String::as_str)));
    let found = places(&audit_one(source.path(), &only(&names)));
    assert_eq!(found, [(FindingKind::Verdict, number, Some(0))]);
    assert_eq!(places(&audit_one(source.path(), &only(&["other"]))), []);
}
