//! Any peer answers for any chaincode as a full peer would.

use std::thread;
use std::time::Duration;

use super::{Site, Supply};
use crate::cluster::{Reader, status};
use crate::engine::MemoryPeer;
use crate::ledger::{Block, Transaction};
use crate::query::{Keys, Ledger};
use crate::rules::Summary;
use crate::testing::{blocks_of, dealt, fixture, generated};
use crate::workload::network::{Draft, Network, RwSet};
use crate::workload::simulation::simulate;
use crate::workload::{Settings, Workload, contract_of};
use crate::{Code, Options, Plugins};

/// Runs `ask` once the peers have resolved all the blocks.
fn with_cluster(blocks: &[Block], ask: impl FnOnce(&Site)) {
    let site = Site::new(blocks, 3);
    site.with_peers(0..3, (Supply::ReadFull, true), || {
        while !(0..3).all(|rank| {
            status(&*site.switchboard, site.division.channel(), rank).unwrap().is_finished
        }) {
            thread::sleep(Duration::from_millis(10));
        }
        ask(&site);
    });
}

#[test]
fn keys_and_ranges_are_a_full_peers_at_any_block() {
    let blocks = blocks_of(&fixture("mixed-v2/peer"));
    with_cluster(&blocks, |site| {
        let (full, mut seen) = (Ledger::open(&site.sources(), &Options::default()).unwrap(), 0);
        for (via, at) in [(0, None), (1, Some(blocks.len() as u64 / 2)), (2, Some(12))] {
            let reader = Reader::new(&*site.switchboard, &site.division, via, at).unwrap();
            for chaincode in &dealt(&blocks, 1)[0] {
                let keys = Keys::with_prefix(chaincode, b"");
                let expected = full.state(&keys, at).unwrap().map(Result::unwrap);
                let expected: Vec<_> = expected.map(|k| (k.key, k.value, k.version)).collect();
                let rows = reader.range(chaincode, b"", None, usize::MAX).unwrap();
                assert!(rows.iter().cloned().map(|r| (r.key, r.value, r.version)).eq(expected));
                if let [_, second, third, ..] = &rows[..] {
                    assert_eq!(reader.get(chaincode, &second.key).unwrap().as_ref(), Some(second));
                    let bounded = reader.range(chaincode, &second.key, Some(&third.key), 9);
                    assert_eq!(bounded.unwrap(), rows[1..2]);
                    assert_eq!(reader.range(chaincode, b"", None, 2).unwrap(), rows[..2]);
                    seen += rows.len();
                }
                assert_eq!(reader.get(chaincode, b"no such key").unwrap(), None);
            }
        }
        assert!(seen > 50);
        let ahead = Reader::new(&*site.switchboard, &site.division, 0, Some(blocks.len() as u64));
        let refusal = ahead.unwrap().get("any", b"key").unwrap_err();
        assert!(refusal.to_string().contains("has not resolved block"));
    });
}

/// With no lag, the generator ran each call against the whole state after the block before.
#[test]
fn contracts_simulated_against_a_cluster_give_the_recorded_read_write_sets() {
    use Workload::*;
    for workload in [Smallbank, Ycsb, Transfer, Agreement, HotKeys, Mixed] {
        let mut settings = Settings::new(workload);
        (settings.transactions, settings.lag, settings.block.transactions) = (200, 0, 20);
        (settings.chaincode_count, settings.cross) = (3, 0.5);
        if workload != Agreement {
            settings.keys = 600;
        }
        let (blocks, contract) = (generated(&settings), contract_of(&settings));
        let (mut network, mut crossing) = (Network::for_test(1).0, 0);
        with_cluster(&blocks, |site| {
            let mut peer = MemoryPeer::new(Plugins::default());
            for block in &blocks {
                let codes = peer.apply(block).unwrap().codes;
                let (number, via) = (block.number(), block.number() as usize % 3);
                let reader =
                    Reader::new(&*site.switchboard, &site.division, via, number.checked_sub(1));
                let reader = reader.unwrap();
                for (envelope, code) in block.parts().envelopes.iter().zip(codes) {
                    let tx = Transaction::decode(envelope);
                    let summary = Summary::of(&tx);
                    // Only `mixed` spoils transactions, or sends old ones again.
                    let is_as_run =
                        !summary.is_for_all && (workload != Mixed || code == Code::VALID);
                    let Some(arguments) = tx.arguments().filter(|_| is_as_run) else { continue };
                    let arguments =
                        arguments.iter().map(|a| String::from_utf8_lossy(a).into()).collect();
                    let draft =
                        Draft { arguments, ..network.draft(tx.chaincode(), RwSet::default()) };
                    let rwset = simulate(&*contract, &reader, &draft).unwrap().encode();
                    let recorded = tx.action.response_payload;
                    assert!(
                        memchr::memmem::find(recorded, &rwset).is_some(),
                        "{workload:?} {number}"
                    );
                    crossing += usize::from(summary.chaincodes.len() > 1);
                }
            }
        });
        assert!(crossing > 5, "{workload:?}");
    }
}
