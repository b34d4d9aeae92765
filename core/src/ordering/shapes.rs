//! Batches made to be hard to reorder, for the tests and for `just bench-reorder`.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Candidate, Effect, Footprint, reorder};
use crate::ledger::{KeyRange, KeyRef};

pub struct Shape {
    pub name: &'static str,
    pub(super) batch: Vec<Footprint>,
}

fn name(key: usize) -> String {
    format!("key{key:08}")
}

pub(super) fn tx(
    reads: impl IntoIterator<Item = usize>,
    writes: impl IntoIterator<Item = usize>,
) -> Footprint {
    let mut tx = Footprint::default();
    reads.into_iter().for_each(|key| tx.read(KeyRef::public("", &name(key))));
    writes.into_iter().for_each(|key| tx.write(KeyRef::public("", &name(key)), Effect::Value));
    tx
}

pub(super) fn scanning(mut tx: Footprint, start: usize, end: Option<usize>) -> Footprint {
    let (start, end) = (name(start), end.map(name));
    let end = end.as_ref().map(String::as_bytes);
    tx.scan(KeyRange { namespace: "", start: start.as_bytes(), end });
    tx
}

/// The paper's appendix B.2: cycles of `length` transactions, each on keys of its own.
pub(super) fn in_cycle(index: usize, length: usize) -> Footprint {
    let (base, place) = (index - index % length, index % length);
    tx([base + place.saturating_sub(1)], [base + place % (length - 1)])
}

impl Shape {
    /// Each with `n` transactions, a multiple of 128.
    pub fn all(n: usize) -> Vec<Self> {
        let shape = |name, make: &dyn Fn(usize) -> Footprint| Self {
            name,
            batch: (0..n).map(make).collect(),
        };
        let draws = |seed: usize, count: usize, keys: usize| {
            (0..count as u64).map(move |draw| {
                xxh3_64_with_seed(&draw.to_le_bytes(), seed as u64) as usize % keys
            })
        };
        let random = |i, count, keys| tx(draws(i, count, keys), draws(n + i, count, keys));
        let ranges = |i| {
            let starts = draws(2 * n + i, 8, 64 * n);
            starts.fold(random(i, 16, 64 * n), |tx, start| scanning(tx, start, Some(start + n / 2)))
        };
        vec![
            shape("all rewrite one key", &|_| tx([0], [0])),
            shape("all rewrite the same 128 keys", &|_| tx(0..128, 0..128)),
            shape("128 random reads and writes of 16 n keys", &|i| random(i, 128, 16 * n)),
            shape("8 random reads and writes of n / 4 keys", &|i| random(i, 8, n / 4)),
            shape("4 random reads and writes of n keys", &|i| random(i, 4, n)),
            shape("2 random reads and writes of n keys", &|i| random(i, 2, n)),
            shape("each half reads what the other writes", &|i| tx([i % 2], [1 - i % 2])),
            shape("a ring of 16 layers", &|i| tx([i % 16], [(i + 1) % 16])),
            shape("a ring of layers of two", &|i| tx([i / 2], [(i / 2 + 1) % (n / 2)])),
            shape("a long path that all others close", &|i| match i < n / 2 {
                true => tx([i], [i + 1]),
                false => tx([n / 2], [0]),
            }),
            shape("cliques of four", &|i| tx([i / 4], [i / 4])),
            shape("cycles of four", &|i| in_cycle(i, 4)),
            shape("one cycle", &|i| in_cycle(i, n)),
            shape("each scans all that came before", &|i| scanning(tx([], [i]), 0, Some(i))),
            shape("all scan everything", &|i| scanning(random(i, 32, 64 * n), 0, None)),
            shape("8 random ranges, 16 reads and writes", &ranges),
        ]
    }

    /// How many transactions are valid once it is reordered.
    pub fn reorder(&self) -> usize {
        let fresh = |footprint| Candidate { footprint, is_stale: false };
        reorder(&self.batch.iter().map(fresh).collect::<Vec<_>>()).len()
    }
}
