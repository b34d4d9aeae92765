//! Ledgers whose shape is known from the settings that made them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::figures_of;
use crate::ledger::{Transaction, Version};
use crate::report::{Advice, Bin, Cut, Distances, Figures, Subject};
use crate::testing::generated;
use crate::workload::{Settings, Workload};

fn transfers(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::new(Workload::Transfer);
    (settings.transactions, settings.rate, settings.keys) = (300, 100.0, 1_000_000);
    change(&mut settings);
    settings
}

/// Without the block of the definition, which times out.
fn cuts(figures: &Figures) -> [u64; 3] {
    let [count, bytes, timeout] =
        [Cut::Count, Cut::Bytes, Cut::Timeout].map(|cut| figures.cuts[cut].blocks);
    [count, bytes, timeout - 1]
}

#[test]
fn each_limit_is_found_to_cut_where_the_generator_let_it() {
    let by_count = figures_of(&generated(&transfers(|it| it.block.transactions = 20)));
    assert_eq!((cuts(&by_count), by_count.cuts[Cut::Count].mean_fill()), ([15, 0, 0], 1.0));
    assert!(matches!(by_count.advice()[..], [Advice::SmallBlocks(_)]));

    let by_time = transfers(|it| it.block.timeout = Duration::from_millis(245));
    let by_time = figures_of(&generated(&by_time));
    assert_eq!((cuts(&by_time), by_time.cuts[Cut::Timeout].by_fill[2]), ([0, 0, 12], 12));
    assert!(matches!(by_time.advice()[..], [Advice::BlocksTimeOut(_)]));

    // About the size of ten transactions, where a miscounted byte changes which of them fit.
    let sample = generated(&transfers(|it| it.block.transactions = 10));
    let counted = |bytes: &&[u8]| {
        let envelope = Transaction::decode(bytes).envelope;
        envelope.payload.len() + envelope.signature.len()
    };
    let ten: usize = sample[2].parts().envelopes.iter().map(counted).sum();
    let blocks = generated(&transfers(|it| it.block.bytes = ten));
    let by_bytes = figures_of(&blocks);
    // Nothing follows the last block.
    let traffic = blocks.len() as u64 - 3;
    assert_eq!(
        (by_bytes.cuts[Cut::Bytes].blocks, by_bytes.cuts[Cut::Bytes].by_fill[..8].iter().sum()),
        (traffic, 0_u64)
    );
    assert!(matches!(by_bytes.advice()[..], [Advice::BlocksFillWithBytes(_)]));
}

#[test]
fn the_rate_is_the_generators_and_a_sound_ledger_gets_no_advice() {
    let figures = figures_of(&generated(&transfers(|_| {})));
    // Two seconds for the definition, and three of traffic.
    assert_eq!(figures.timeline.bin_millis, 50);
    assert_eq!(
        figures.timeline.bins[figures.timeline.bins.len() - 59..][..58],
        [Bin { transactions: 5, valid: 5 }; 58]
    );
    assert_eq!(figures.advice(), []);
}

#[test]
fn conflicts_are_those_of_a_plain_model() {
    for lag in [0, 2] {
        let mut settings = Settings::new(Workload::Smallbank);
        (settings.transactions, settings.keys, settings.skew) = (600, 400, 1.0);
        (settings.chaincode_count, settings.lag, settings.block.transactions) = (1, lag, 30);
        let blocks = generated(&settings);
        let mut state = BTreeMap::<Vec<u8>, Version>::new();
        let mut expected = BTreeMap::<Vec<u8>, Distances>::new();
        for block in &blocks[2..] {
            let before = state.clone();
            for (index, envelope) in (0..).zip(&block.parts().envelopes) {
                let tx = Transaction::decode(envelope);
                let set = tx.action.namespaces.iter().find(|set| set.name == "smallbank0").unwrap();
                let stale_in = |state: &BTreeMap<Vec<u8>, Version>| {
                    set.public_reads().find(|(key, read)| state.get(key.name) != read.as_ref())
                };
                let Some((key, _)) = stale_in(&state) else {
                    let position = Version::new(block.number(), index);
                    state.extend(set.changes().map(|(key, _)| (key.name.into(), position)));
                    continue;
                };
                let lost = expected.entry(key.name.into()).or_default();
                match stale_in(&before) {
                    Some(_) => lost.across_blocks += 1,
                    None => lost.within_block += 1,
                }
            }
        }
        let figures = figures_of(&blocks);
        let keys = &figures.conflicts.keys;
        let ours = keys.iter().map(|hot| match &hot.subject {
            Subject::Key { key, .. } => (key.clone(), hot.lost),
            range => panic!("{range:?}"),
        });
        assert_eq!(ours.collect::<BTreeMap<_, _>>(), expected);
        assert!(keys.is_sorted_by(|a, b| a.lost.total() >= b.lost.total()));

        let advice = figures.advice();
        assert_eq!(advice.contains(&Advice::AcrossBlocks), lag > 0);
        assert!(advice.contains(&Advice::WithinBlocks) && advice.contains(&Advice::ReadOnly));
        assert!(
            advice
                .iter()
                .any(|it| matches!(it, Advice::HotKeys { keys: hot } if *hot[0] == keys[0]))
        );
        assert!(!advice.contains(&Advice::SpareEndorsements));
    }
}
