//! Random work against the model, with so little memory that most of the data lies in tables.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use super::*;
use crate::ledger::KeyRef;
use crate::store::StoreError;

fn spot_check(model: &Model, channel: &ChannelStore, rng: &mut Rng, last: u64) {
    for _ in 0..20 {
        model.check_key(channel, &some_key(rng), rng.u64(..=last)).unwrap();
        let id = some_id(rng);
        assert_eq!(channel.first_use(&id).unwrap(), model.first_uses.get(&id).copied(), "{id}");
    }
    let (start, end) = (some_name(rng), some_name(rng));
    let end = (rng.u8(..8) > 0).then_some(&end[..]);
    let range = KeyRange { namespace: NAMESPACES[rng.usize(..3)], start: &start, end };
    model.check_range(channel, range, rng.u64(..=last)).unwrap();

    let first = rng.u64(..=last);
    let blocks = first..=(first + rng.u64(..4)).saturating_sub(1);
    let wanted = model.blocks.iter().filter(|block| blocks.contains(&block.info.number));
    let ids: Vec<_> = wanted.flat_map(|block| block.ids.clone()).collect();
    assert_eq!(channel.transactions(blocks).map(|tx| tx.unwrap().id).collect::<Vec<_>>(), ids);
    let info = model.blocks.iter().map(|block| &block.info).find(|info| info.number == first);
    assert_eq!(channel.block(first).unwrap().as_ref(), info);
}

#[test]
fn the_store_answers_as_a_map_does_through_flushes_merges_and_reopenings() {
    for (seed, memory) in [(1, 0), (2, TINY_MEMORY), (3, TINY_MEMORY), (4, 2 << 20)] {
        let rng = &mut Rng::with_seed(seed);
        let store = Store::temporary().unwrap();
        let mut channel = store.channel(CHANNEL, memory).unwrap();
        let (mut model, mut durable) = (Model::default(), Model::default());
        let mut number = rng.u64(..3);
        for step in 0..300 {
            match rng.u8(..40) {
                0 => {
                    drop(channel);
                    channel = store.channel(CHANNEL, memory).unwrap();
                    model = durable.clone();
                    number = model.blocks.last().map_or(0, |block| block.info.number + 1);
                    model.check(&channel).unwrap();
                }
                1..4 => {
                    let summary = some_bytes(rng).to_vec();
                    channel.checkpoint(&summary).unwrap();
                    model.summary = Some(summary);
                    durable = model.clone();
                }
                4..6 => {
                    model.notes.push(some_bytes(rng).to_vec());
                    channel.add_note(model.notes.last().unwrap());
                }
                _ => {
                    // A number that comes again after a reopening gets other content.
                    let block = made_block(seed * 1000 + step, number);
                    commit(&channel, &block).unwrap();
                    model.add(block);
                    number += if rng.u8(..10) == 0 { 300 } else { 1 };
                }
            }
            spot_check(&model, &channel, rng, number);
        }
        model.check(&channel).unwrap();
    }
}

#[test]
fn merging_keeps_the_tables_few_and_removes_the_old_ones() {
    let folder = tempfile::tempdir().unwrap();
    let (channel, mut model) = (open(folder.path()).unwrap(), Model::default());
    extend(&channel, &mut model, 0..60);
    model.check(&channel).unwrap();
    drop(channel);
    // Each checkpoint added a table to each of two trees.
    assert!(tables_in(folder.path()).len() <= 2 * 16);
    model.check(&open(folder.path()).unwrap()).unwrap();
}

#[test]
fn a_reader_beside_the_committer_never_misses_a_committed_block() {
    const BLOCKS: u64 = 1500;
    const KEYS: u64 = 40;
    let key = |number: u64| KeyRef::public("cc", &format!("{}", number % KEYS)).to_key();
    let channel = Store::temporary().unwrap().channel(CHANNEL, 64 << 10).unwrap();
    let height = AtomicU64::new(0);
    let read = |seed| {
        let mut rng = Rng::with_seed(seed);
        while let committed @ ..BLOCKS = height.load(SeqCst) {
            let Some(number) = committed.checked_sub(1 + rng.u64(..KEYS)) else { continue };
            let entry = channel.latest(key(number).as_ref()).unwrap().unwrap();
            assert!(entry.version.block >= number, "{} hides block {number}", entry.version);
            let first_use = channel.first_use(&number.to_string()).unwrap();
            assert_eq!(first_use, Some(Version::new(number, 0)));
            let all = channel.scan(KeyRange { namespace: "cc", start: b"", end: None }).unwrap();
            assert!(all.len() as u64 >= committed.min(KEYS));
        }
    };
    let write = || {
        (0..BLOCKS).try_for_each(|number| {
            let value = Some([0; 300].into());
            let entry = Entry { value, ..Entry::deleted(Version::new(number, 0)) };
            let block = MadeBlock {
                info: BlockInfo { number, ..BlockInfo::default() },
                ids: vec![Some(number.to_string())],
                verdicts: vec![super::contents::VALID],
                updates: vec![Update { key: key(number), entry }],
            };
            commit(&channel, &block).map(|()| height.store(number + 1, SeqCst))
        })
    };
    thread::scope(|scope| {
        scope.spawn(|| read(1));
        scope.spawn(|| read(2));
        let written = scope.spawn(write).join();
        height.store(BLOCKS, SeqCst);
        written.unwrap().unwrap();
    });
}

#[test]
fn a_checkpoint_is_due_once_memory_has_filled() {
    let channel = Store::temporary().unwrap().channel(CHANNEL, 1 << 20).unwrap();
    let is_due_after = |&number: &u64| {
        commit(&channel, &made_block(1, number)).unwrap();
        channel.checkpoint_is_due()
    };
    assert!((0..200).find(is_due_after).is_some_and(|number| number > 5));
    channel.checkpoint(b"").unwrap();
    assert!(!channel.checkpoint_is_due());
}

#[test]
fn a_block_that_does_not_follow_the_tip_is_refused() {
    let channel = Store::temporary().unwrap().channel(CHANNEL, TINY_MEMORY).unwrap();
    let mut model = Model::default();
    extend(&channel, &mut model, [5]);
    let refused = commit(&channel, &made_block(2, 5));
    assert!(matches!(refused, Err(StoreError::OutOfOrder { block: 5, tip: 5 })));
    extend(&channel, &mut model, [u64::MAX]);
    model.check(&channel).unwrap();
}
