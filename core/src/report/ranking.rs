//! The most frequent of more things than memory can hold, by lossy counting.

use std::hash::Hash;

use foldhash::HashMap;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ranked<T> {
    pub count: u64,
    /// The thing may have been seen so many more times, and forgotten.
    pub missed: u64,
    pub details: T,
    bytes: usize,
}

pub(super) struct Ranking<K, T> {
    entries: HashMap<K, Ranked<T>>,
    bytes: usize,
    max_bytes: usize,
    /// Nothing that was forgotten had been seen more often.
    floor: u64,
}

impl<K: Hash + Ord, T> Ranking<K, T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { entries: HashMap::default(), bytes: 0, max_bytes, floor: 0 }
    }

    /// Counts the key once more. `heap_bytes` is what it holds beyond its own size.
    pub fn add(&mut self, key: K, heap_bytes: usize, new: impl FnOnce() -> T) -> &mut T {
        if self.bytes > self.max_bytes {
            self.forget_rarer_half();
        }
        let entry = self.entries.entry(key).or_insert_with(|| {
            let bytes = size_of::<(K, Ranked<T>)>() + heap_bytes;
            self.bytes += bytes;
            Ranked { count: 0, missed: self.floor, details: new(), bytes }
        });
        entry.count += 1;
        &mut entry.details
    }

    fn forget_rarer_half(&mut self) {
        let mut counts: Vec<_> = self.entries.values().map(|it| it.count + it.missed).collect();
        let middle = (counts.len() - 1) / 2;
        self.floor = *counts.select_nth_unstable(middle).1;
        self.entries.retain(|_, entry| entry.count + entry.missed > self.floor);
        self.bytes = self.entries.values().map(|entry| entry.bytes).sum();
    }

    /// How many different keys there were, unless some were forgotten.
    pub fn distinct(&self) -> Option<u64> {
        (self.floor == 0).then_some(self.entries.len() as u64)
    }

    pub fn top(self, count: usize) -> Vec<(K, Ranked<T>)> {
        let mut entries: Vec<_> = self.entries.into_iter().collect();
        entries.sort_unstable_by(|a, b| b.1.count.cmp(&a.1.count).then_with(|| a.0.cmp(&b.0)));
        entries.truncate(count);
        entries
    }
}

#[test]
fn frequent_keys_survive_a_flood_of_rare_ones_with_true_bounds() {
    const MAX_BYTES: usize = 4000;
    let (mut ranking, mut random) = (Ranking::new(MAX_BYTES), fastrand::Rng::with_seed(1));
    let mut counts = HashMap::<u32, u64>::default();
    for step in 0..50_000 {
        let key = match random.u32(..10) {
            0 => 0,
            1 if step > 25_000 => 1,
            _ => random.u32(2..3000),
        };
        *counts.entry(key).or_default() += 1;
        ranking.add(key, 8, || ());
        assert!(ranking.bytes < MAX_BYTES + 100);
    }
    assert_eq!(ranking.distinct(), None);
    let top = ranking.top(usize::MAX);
    assert_eq!((top[0].0, top[0].1.missed, top[1].0), (0, 0, 1));
    assert!(top.iter().all(|(key, it)| (it.count..=it.count + it.missed).contains(&counts[key])));
}
