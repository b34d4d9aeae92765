//! What becomes of a batch once it is cut: which transactions stay, and in what order.

use std::fmt;

use foldhash::HashMap;

use super::aborts::survivors;
use super::graph::Graph;
use super::{BlockSoFar, Effect, Footprint, KeyId};
use crate::ledger::Version;

/// A graph's memory and time grow faster than its size, so a larger batch is reordered in slices.
pub(super) const MAX_GRAPH_TRANSACTIONS: usize = 2048;

/// How an orderer arranges the transactions of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// As they came, which is what Fabric does.
    #[default]
    Arrival,
    /// Readers before writers, and without those that would still conflict inside the block.
    Reorder,
}

impl Order {
    /// Every order.
    pub const ALL: &[Self] = &[Self::Arrival, Self::Reorder];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Arrival => "arrival",
            Self::Reorder => "reorder",
        }
    }

    /// The most keys that a block may name, unless another limit is set. It is the paper's.
    pub(crate) fn key_limit(self) -> Option<usize> {
        (self == Self::Reorder).then_some(16_384)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Transactions that were submitted and reached no block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aborts {
    /// Early abort: the endorser committed a change to a key that the simulation read.
    pub in_simulation: u64,
    /// Early abort: another transaction of the batch read a newer version of the same key.
    pub in_ordering: u64,
    /// Reordering found no place for it.
    pub in_reordering: u64,
}

impl Aborts {
    /// Of all three kinds.
    pub fn total(&self) -> u64 {
        self.in_simulation + self.in_ordering + self.in_reordering
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub footprint: &'a Footprint,
    /// An earlier block has changed what it read, so no order can save it.
    pub is_stale: bool,
}

/// For each transaction of a batch, whether another read a newer version of one of its keys.
///
/// The paper aborts the later arrival, but versions only rise: it is the older read that is doomed.
/// "Absent" may be older or newer than a version, so it proves nothing.
pub(crate) fn outdated<'a, T, R: Iterator<Item = (KeyId, Option<Version>)>>(
    batch: &'a [T],
    reads: impl Fn(&'a T) -> R,
) -> Vec<bool> {
    let versions = |tx| reads(tx).filter_map(|(key, version)| Some((key, version?)));
    let mut newest = HashMap::<KeyId, Version>::default();
    for (key, version) in batch.iter().flat_map(versions) {
        newest.entry(key).and_modify(|newest| *newest = version.max(*newest)).or_insert(version);
    }
    batch.iter().map(|tx| versions(tx).any(|(key, version)| version < newest[&key])).collect()
}

/// The indexes of the transactions that make the block, in its order. All are valid but the stale
/// ones, and at least as many as in the order of arrival.
pub(crate) fn reorder(batch: &[Candidate]) -> Vec<usize> {
    let (stale, hopeful): (Vec<_>, Vec<_>) = (0..batch.len()).partition(|&tx| batch[tx].is_stale);
    let mut block = BlockSoFar::before(batch.iter().map(|tx| tx.footprint));
    let mut valid: Vec<_> = (0..batch.len())
        .filter(|&tx| block.admit(batch[tx].footprint, batch[tx].is_stale))
        .collect();
    if valid.len() < hopeful.len() {
        let scheduled = schedule(batch, &hopeful);
        if scheduled.len() >= valid.len() {
            valid = scheduled;
        }
    }
    // A stale transaction goes first, where it fails by its own fault, unless it would lock a key.
    let is_harmless = |&tx: &usize| batch[tx].footprint.keys_with(Effect::Policy).next().is_none();
    let (first, last): (Vec<_>, Vec<_>) = stale.into_iter().partition(is_harmless);
    [first, valid, last].concat()
}

fn schedule(batch: &[Candidate], hopeful: &[usize]) -> Vec<usize> {
    let mut block = BlockSoFar::before(batch.iter().map(|tx| tx.footprint));
    let (mut order, mut admitted) = (Vec::<usize>::new(), 0);
    for slice in hopeful.chunks(MAX_GRAPH_TRANSACTIONS) {
        order[admitted..].iter().for_each(|&tx| _ = block.admit(batch[tx].footprint, false));
        admitted = order.len();
        let (indexes, footprints): (Vec<_>, Vec<_>) = (slice.iter())
            .map(|&tx| (tx, batch[tx].footprint))
            .filter(|(_, footprint)| block.allows(footprint))
            .unzip();
        let graph = Graph::of(&footprints);
        order.extend(graph.schedule(&survivors(&graph)).into_iter().map(|tx| indexes[tx]));
    }
    order
}
