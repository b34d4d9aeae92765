//! Sparse blocks in files, and what a peer notices of changes to them.

use std::fs;

use fabreplay_crypto::{Crypto, Mode};

use super::{Site, Supply};
use crate::cluster::FeederKey;
use crate::ledger::{Block, Code, Slot, Transaction};
use crate::rules::{Manifest, Summary};
use crate::testing::{EditableBlock, Ledger, blocks_of, fixture, generated};
use crate::workload::{Settings, Workload};
use crate::{FindingKind, Options, Outcome, audit};

const CHANGED: usize = 3;

#[test]
fn peers_with_no_feeder_judge_their_files_as_the_real_peer_did() {
    let site = Site::new(&blocks_of(&fixture("mixed-v2/peer")), 3);
    let blocks = site.write_sparse_blocks();
    assert_eq!(blocks.outcome(), Outcome::Clean);
    let reports = site.run_alone(0..3, Supply::ReadSparse);
    for report in &reports {
        assert_eq!((report.outcome(), report.last_block), (Outcome::Clean, blocks.last_block));
        assert_eq!(report.compared, report.transactions - report.codes[&Code::NOT_VALIDATED]);
    }
    assert!(reports.iter().map(|report| report.compared).sum::<u64>() > blocks.transactions);
}

/// The finding of peer 0 once `change` has had one of its blocks, the full one, and the index of
/// its first transaction. No transaction needs both peers.
fn finding_after(change: impl FnOnce(&mut EditableBlock, &Block, usize)) -> (Option<u64>, String) {
    let mut settings = Settings::new(Workload::Transfer);
    (settings.transactions, settings.chaincode_count, settings.keys) = (400, 2, 100);
    let blocks = generated(&settings);
    let site = Site::new(&blocks, 2);
    site.write_sparse_blocks();
    let mut own = Ledger::read(&site.path("sparse/peer-0"));
    let block = &mut own.blocks[CHANGED];
    assert!(block.envelopes.iter().any(Vec::is_empty));
    let first = block.envelopes.iter().position(|envelope| !envelope.is_empty()).unwrap();
    change(block, &blocks[CHANGED], first);
    fs::write(site.path("sparse/peer-0/blockfile_000000"), own.bytes()).unwrap();

    let mut report = site.run_alone(0..2, Supply::ReadSparse).remove(0);
    let finding = report.findings.remove(0);
    assert_eq!((finding.kind, finding.block), (FindingKind::DataHash, CHANGED as u64));
    assert_eq!(report.last_block.unwrap().0 + 1, finding.block);
    (finding.tx.map(|tx| tx - first as u64), finding.message)
}

#[test]
fn an_altered_transaction_is_named() {
    let found = finding_after(|block, _, tx| *block.envelopes[tx].last_mut().unwrap() ^= 1);
    assert_eq!(found, (Some(0), "the transaction is not the one that the feeder saw".into()));
}

#[test]
fn a_withheld_transaction_is_named() {
    let found = finding_after(|block, _, tx| block.envelopes[tx].clear());
    assert_eq!(found, (Some(0), "the transaction is this peer's, and was withheld".into()));
}

#[test]
fn summaries_cannot_be_changed_dropped_or_signed_by_another() {
    type Forgery = fn(&mut Vec<Summary>, &mut Vec<&[u8]>, usize);
    let forgeries: [Forgery; 3] = [
        |summaries, _, tx| summaries[tx].chaincodes.clear(),
        |summaries, envelopes, _| _ = (summaries.pop(), envelopes.pop()),
        |_, _, _| {},
    ];
    for (turn, forge) in forgeries.into_iter().enumerate() {
        let (_, message) = finding_after(|block, full, tx| {
            let mut parts = full.parts().clone();
            let decoded: Vec<_> = parts.envelopes.iter().map(|e| Transaction::decode(e)).collect();
            let mut summaries = decoded.iter().map(Summary::of).collect();
            forge(&mut summaries, &mut parts.envelopes, tx);
            block.envelopes.truncate(summaries.len());
            let (key, crypto) = (FeederKey::from_seed([7; 32]), Crypto::new(Mode::Auto, 0));
            let mut forged = Manifest::sign(&parts, &summaries, &key.pair, &crypto);
            if turn < 2 {
                // The format's name, and the true feeder's signature.
                forged[..97].copy_from_slice(&block.slot(Slot::Manifest)[..97]);
            }
            *block.slot(Slot::Manifest) = forged;
        });
        assert_eq!(message, "the plan's feeder did not sign its summaries");
    }
}

#[test]
fn a_full_peer_does_not_take_a_feeders_word() {
    let site = Site::new(&blocks_of(&fixture("mixed-v2/peer")), 3);
    site.write_sparse_blocks();
    let report = audit(&[site.path("sparse/peer-0")], None, &Options::default()).unwrap();
    assert!(report.channels[0].findings[0].message.contains("it is a sparse block"));
}
