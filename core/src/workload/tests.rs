use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use super::fabcoin::{FabcoinPlugin, PLUGIN_NAME};
use super::*;
use crate::engine::MemoryPeer;
use crate::ledger::proto::RangeResults;
use crate::ledger::{Change, Transaction};
use crate::rules::{LIFECYCLE, Plugins};

fn settings(workload: Workload, transactions: u64, change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings { transactions, ..Settings::new(workload) };
    change(&mut settings);
    settings
}

struct Ledger {
    blocks: Vec<Block>,
    summary: Summary,
}

fn ledger(settings: &Settings) -> Ledger {
    settings.check().unwrap();
    let mut blocks = Vec::new();
    let mut keep = |block: &Block, _: &_| {
        blocks.push(block.clone());
        Ok(())
    };
    let summary = run_workload(settings, &mut keep).unwrap();
    Ledger { blocks, summary }
}

impl Ledger {
    /// The transactions that invoke an application's chaincode.
    fn calls(&self) -> impl Iterator<Item = Transaction<'_>> {
        let envelopes = self.blocks.iter().flat_map(|block| &block.parts().envelopes);
        let all = envelopes.map(|envelope| Transaction::decode(envelope));
        all.filter(|tx| !tx.is_config() && tx.chaincode() != LIFECYCLE)
    }

    /// The public keys and values written, in order.
    fn writes(&self) -> Vec<(&str, &[u8])> {
        let sets = self.calls().flat_map(|tx| tx.action.namespaces);
        sets.flat_map(|set| set.public.writes).map(|write| (write.key, write.value)).collect()
    }

    fn count(&self, code: Code) -> u64 {
        self.summary.codes.get(&code).copied().unwrap_or(0)
    }
}

/// The count of each code, and the last commit hash, by all the rules.
fn judge(blocks: &[Block]) -> (BTreeMap<Code, u64>, String) {
    let mut peer = MemoryPeer::new(Plugins::default().with(PLUGIN_NAME, FabcoinPlugin));
    let outcomes: Vec<_> = blocks.iter().map(|block| peer.apply(block).unwrap()).collect();
    let mut codes = BTreeMap::new();
    for code in outcomes.iter().flat_map(|outcome| &outcome.codes) {
        *codes.entry(*code).or_default() += 1;
    }
    (codes, crate::testing::commit_hash(&outcomes))
}

#[test]
fn the_predicted_codes_are_those_of_the_full_rules() {
    for &workload in Workload::ALL {
        let ledger = ledger(&settings(workload, 120, |s| {
            s.block.transactions = 10;
            s.plugin = workload == Workload::Fabcoin;
            if workload != Workload::Agreement {
                s.keys = 40;
            }
        }));
        assert_eq!(judge(&ledger.blocks).0, ledger.summary.codes, "{workload}");
        let has_conflicts = !matches!(workload, Workload::Agreement | Workload::Fabcoin);
        assert_eq!(ledger.summary.codes.len() > 1, has_conflicts, "{workload}");
    }
}

fn submitted(summary: &Summary) -> u64 {
    summary.codes.values().sum::<u64>() + summary.aborted.total()
}

#[test]
fn reordering_leaves_no_conflict_inside_a_block_and_loses_no_call() {
    for workload in [Workload::Smallbank, Workload::HotKeys, Workload::Mixed] {
        let run = |order, early_abort, lag| {
            ledger(&settings(workload, 300, |s| {
                (s.order, s.early_abort, s.lag) = (order, early_abort, lag);
                (s.keys, s.block.transactions) =
                    (if workload == Workload::HotKeys { 900 } else { 48 }, 30);
            }))
        };
        let (plain, reordered) = (run(Order::Arrival, false, 0), run(Order::Reorder, false, 0));
        assert_eq!(judge(&reordered.blocks).0, reordered.summary.codes, "{workload}");
        assert!(reordered.summary.aborted.in_reordering > 0, "{workload}");
        let both = run(Order::Reorder, true, 1);
        assert_eq!(judge(&both.blocks).0, both.summary.codes, "{workload}");
        assert!(both.summary.aborted.in_simulation > 0, "{workload}");
        // `mixed` also sends old envelopes again, and varies its calls with the state.
        if workload != Workload::Mixed {
            assert!(reordered.count(Code::VALID) > plain.count(Code::VALID), "{workload}");
            for ledger in [reordered, both] {
                assert_eq!(Vec::from_iter(ledger.summary.codes.keys()), [&Code::VALID]);
                assert_eq!(submitted(&ledger.summary), submitted(&plain.summary));
            }
        }
    }
}

#[test]
fn an_endorser_aborts_only_on_the_block_that_it_is_committing() {
    // Each transfer has a block to itself, and rewrites both of the only two accounts.
    let run = |lag| {
        ledger(&settings(Workload::Transfer, 12, |s| {
            (s.keys, s.block.transactions, s.lag, s.early_abort) = (2, 1, lag, true);
        }))
    };
    assert_eq!(run(0).summary.aborted.total(), 0);
    let behind = run(1);
    assert_eq!(behind.summary.aborted.in_simulation, 6);
    assert_eq!(behind.count(Code::MVCC_READ_CONFLICT), 0);
}

#[test]
fn the_orderer_aborts_a_transaction_that_a_newer_read_has_outdated() {
    // The transfer that finds a block too full was simulated before that block was committed.
    let ledger = ledger(&settings(Workload::Transfer, 30, |s| {
        (s.keys, s.preload, s.block.bytes, s.lag, s.early_abort) = (2, true, 10_000, 0, true);
    }));
    let Aborts { in_simulation: 0, in_ordering: 5.., in_reordering: 0 } = ledger.summary.aborted
    else {
        panic!("{:?}", ledger.summary.aborted);
    };
    assert_eq!(ledger.count(Code::VALID), ledger.summary.blocks);
}

#[test]
fn blocks_are_cut_by_their_keys() {
    // Each agreement names a key of its own, and all read their chaincode's definition.
    let ledger = ledger(&settings(Workload::Agreement, 12, |s| s.block_keys = Some(6)));
    let sizes: Vec<_> = ledger.blocks[2..].iter().map(|b| b.parts().envelopes.len()).collect();
    assert_eq!(sizes, [5, 5, 2]);
}

#[test]
fn the_seed_alone_fixes_the_bytes() {
    let bytes = |seed, threads| {
        let settings = settings(Workload::Transfer, 100, |s| s.seed = seed);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut stream = Vec::new();
        pool.install(|| generate(&settings, Output::Stream(&mut stream), |_| {})).unwrap();
        stream
    };
    let first = bytes(1, 1);
    assert!(first == bytes(1, 3));
    assert!(first != bytes(2, 1));
}

#[test]
fn conflicts_across_blocks_come_from_the_lag() {
    // Each transfer has a block to itself, and rewrites both of the only two accounts.
    for (lag, valid) in [(0, 12), (1, 6), (3, 3)] {
        let ledger = ledger(&settings(Workload::Transfer, 12, |s| {
            (s.keys, s.block.transactions, s.lag) = (2, 1, lag);
        }));
        assert_eq!(ledger.count(Code::MVCC_READ_CONFLICT), 12 - valid, "lag {lag}");
    }
}

#[test]
fn blocks_are_as_full_as_the_byte_limit_allows() {
    let sizes = |limit: usize| -> Vec<Vec<usize>> {
        let ledger = ledger(&settings(Workload::Agreement, 12, |s| s.block.bytes = limit));
        let size = |envelope: &&[u8]| {
            let envelope = Transaction::decode(envelope).envelope;
            envelope.payload.len() + envelope.signature.len()
        };
        ledger.blocks[2..].iter().map(|b| b.parts().envelopes.iter().map(size).collect()).collect()
    };
    let first_five: usize = sizes(1 << 20)[0][..5].iter().sum();
    assert_eq!(sizes(first_five)[0].len(), 5);
    assert_eq!(sizes(first_five - 1)[0].len(), 4);
    assert!(sizes(1).iter().all(|block| block.len() == 1));
}

#[test]
fn slow_traffic_is_cut_by_the_timeout() {
    let ledger = ledger(&settings(Workload::Transfer, 12, |s| {
        (s.rate, s.block.timeout) = (10.0, Duration::from_millis(450));
    }));
    let sizes: Vec<_> = ledger.blocks[2..].iter().map(|b| b.parts().envelopes.len()).collect();
    assert_eq!(sizes, [5, 5, 2]);
}

#[test]
fn calls_follow_the_settings() {
    for (cross, expected) in [(0.0, 0..=0), (0.3, 45..=75), (1.0, 200..=200)] {
        let ledger = ledger(&settings(Workload::Smallbank, 200, |s| {
            (s.chaincode_count, s.load, s.cross) = (2, vec![9.0, 1.0], cross);
            (s.organisations, s.endorsements, s.clients) = (3, 1, 5);
        }));
        let count = |test: fn(&Transaction) -> bool| ledger.calls().filter(test).count();
        // One of the namespaces is `_lifecycle`.
        assert!(expected.contains(&count(|tx| tx.action.namespaces.len() == 3)));
        assert!((170..=190).contains(&count(|tx| tx.chaincode() == "smallbank0")));
        assert_eq!(count(|tx| tx.action.endorsements.len() == 1), 200);
        let creators: BTreeSet<_> = ledger.calls().map(|tx| tx.signature_header.creator).collect();
        assert_eq!(creators.len(), 5);
        let functions: BTreeSet<_> = ledger.calls().map(|tx| tx.function()).collect();
        assert_eq!(functions.len(), 6);
    }
}

#[test]
fn preloading_writes_every_key_once() {
    let ledger = ledger(&settings(Workload::Ycsb, 0, |s| {
        (s.preload, s.keys, s.chaincode_count, s.value_size) = (true, 2501, 2, 33);
    }));
    assert_eq!(ledger.writes().len(), 2501);
    assert!(ledger.writes().iter().all(|(_, value)| value.len() == 33));
}

#[test]
fn transfers_conserve_money() {
    let ledger = ledger(&settings(Workload::Transfer, 40, |s| {
        (s.preload, s.keys, s.block.transactions, s.lag) = (true, 3, 1, 0);
    }));
    let state: BTreeMap<_, _> = ledger.writes().into_iter().collect();
    let balances: Vec<i64> =
        state.values().map(|text| str::from_utf8(text).unwrap().parse().unwrap()).collect();
    assert_eq!(balances.iter().sum::<i64>(), 30_000);
    assert_ne!(balances, [10_000; 3]);
}

#[test]
fn agreements_are_json_of_the_given_size_under_rising_or_random_keys() {
    for (random_keys, size) in [(false, 2730), (true, contracts::SMALLEST_AGREEMENT)] {
        let ledger = ledger(&settings(Workload::Agreement, 20, |s| {
            (s.random_keys, s.value_size) = (random_keys, size);
        }));
        assert_eq!(ledger.writes().is_sorted_by(|a, b| a.0 < b.0), !random_keys);
        for (key, value) in ledger.writes() {
            assert_eq!(value.len(), size);
            assert_eq!(serde_json::from_slice::<serde_json::Value>(value).unwrap()["id"], key);
        }
    }
}

#[test]
fn hot_accounts_get_their_share_of_reads_and_writes() {
    let ledger = ledger(&settings(Workload::HotKeys, 125, |_| {}));
    let is_hot = |key: &str| key.strip_prefix("account").unwrap().len() <= 2;
    let sets = ledger.calls().map(|mut tx| tx.action.namespaces.pop().unwrap());
    let reads: Vec<_> = sets.flat_map(|set| set.public.reads).collect();
    assert_eq!((reads.len(), ledger.writes().len()), (1000, 1000));
    assert!((350..450).contains(&reads.iter().filter(|read| is_hot(read.key)).count()));
    assert!((70..130).contains(&ledger.writes().iter().filter(|(key, _)| is_hot(key)).count()));
}

#[test]
fn fabcoin_spends_after_it_has_minted() {
    let ledger =
        ledger(&settings(Workload::Fabcoin, 60, |s| (s.keys, s.block.transactions) = (20, 5)));
    let functions: Vec<_> = ledger.calls().skip(1).filter_map(|tx| tx.function()).collect();
    assert_eq!(functions, [vec![&b"mint"[..]; 20], vec![b"spend"; 40]].concat());
}

#[test]
fn mixed_reaches_every_part_of_the_rules() {
    let ledger = ledger(&settings(Workload::Mixed, 1000, |_| {}));
    assert!(ledger.summary.codes.len() >= 12, "{:?}", ledger.summary.codes);
    assert!((200..700).contains(&ledger.count(Code::VALID)), "{:?}", ledger.summary.codes);
    let mut seen = BTreeSet::new();
    for tx in ledger.calls() {
        for set in &tx.action.namespaces {
            seen.extend(set.changes().map(|(key, change)| match (key.collection, change) {
                (None, Change::Value(_)) => "write",
                (None, Change::Delete) => "delete",
                (None, Change::Metadata(_)) => "policy",
                (Some(_), Change::Value(_)) => "private write",
                (Some(_), Change::Delete) => "private delete",
                (Some(_), Change::Metadata(_)) => "private policy",
            }));
            seen.extend(set.public.ranges.iter().map(|range| match range.results {
                Some(RangeResults::Merkle(_)) => "summarised scan",
                _ if range.exhausted => "whole scan",
                _ => "stopped scan",
            }));
            seen.extend((set.has_changes() && set.name != tx.chaincode()).then_some("cross"));
        }
    }
    assert_eq!(seen.len(), 10, "{seen:?}");
    assert_ne!(ledger.blocks.last().unwrap().parts().last_config(), Some(0));
}

#[test]
fn a_recording_shrinks_to_what_a_conflict_needs() {
    let recording = Recording::new(&settings(Workload::Mixed, 100, |_| {})).unwrap();
    let has_phantom = |excerpt: &Excerpt| {
        Ok::<_, Infallible>(judge(&excerpt.blocks()).0.contains_key(&Code::PHANTOM_READ_CONFLICT))
    };
    let Ok(excerpt) = recording.shrink(u64::MAX, has_phantom);
    assert_eq!(has_phantom(&excerpt), Ok(true));
    // The scan, the write that disturbs it, and the definitions of the chaincodes that they call.
    let calls = excerpt.places().iter().filter(|place| place.block > 1);
    assert_eq!(calls.count(), 2, "{:?}", excerpt.places());
}

#[test]
fn impossible_settings_are_refused_by_name() {
    use Workload::*;
    type Case = (Workload, fn(&mut Settings), &'static str);
    let cases: [Case; 12] = [
        (Transfer, |s| s.cross = 0.5, "cross must be 0 unless the chaincode count is 2 or more"),
        (Ycsb, |s| s.cross = 1.5, "cross must be from 0 to 1, not 1.5"),
        (Ycsb, |s| s.skew = f64::NAN, "skew must be from 0 to 100, not NaN"),
        (Ycsb, |s| s.endorsements = 5, "endorsements must be from 1 to the 4 organisations, not 5"),
        (Ycsb, |s| s.load = vec![1.0; 3], "load has 3 weights for 8 chaincodes; give one each"),
        (Ycsb, |s| s.keys = 15, "keys must be at least 16: 2 for each chaincode"),
        (Ycsb, |s| s.chaincode_count = 0, "chaincode_count must be from 1 to 1000, not 0"),
        (HotKeys, |s| s.keys = 7, "keys must be at least 8: 8 for each chaincode"),
        (HotKeys, |s| s.skew = 1.0, "skew does not apply to hot-keys"),
        (Agreement, |s| s.value_size = 9, "value_size must be from 256 to 8388608, not 9"),
        (Mixed, |s| s.plugin = true, "plugin does not apply to mixed"),
        (
            Mixed,
            |s| s.block.timeout = Duration::ZERO,
            "block.timeout must be from a millisecond to a day, not 0ns",
        ),
    ];
    for (workload, change, message) in cases {
        assert_eq!(settings(workload, 1, change).check().unwrap_err().to_string(), message);
    }
}
