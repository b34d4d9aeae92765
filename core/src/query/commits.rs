//! What was committed to some keys, in ledger order.
//!
//! The store sorts by key, so each pass over the keys keeps the next batch of changes that fits in
//! memory. One pass is enough for most questions.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::Keys;
use crate::ledger::{Entry, Version};
use crate::store::{ChannelStore, StoreError};

/// Small, so that the first few changes of very many are found without sorting the rest.
const FIRST_BATCH_BYTES: usize = 1 << 20;
const BATCH_GROWTH: usize = 16;
/// Beside its bytes, a change takes a slot in a map that is about half full.
const CHANGE_OVERHEAD_BYTES: usize = 2 * size_of::<(Place, Option<Entry>)>();

/// The index that an expiry takes, so that it follows every transaction of its block.
pub(super) const END_OF_BLOCK: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    OldestFirst,
    NewestFirst,
}

impl Order {
    /// A number that rises in this order. The rank of a rank is the number again.
    pub fn rank(self, number: u64) -> u64 {
        match self {
            Self::OldestFirst => number,
            Self::NewestFirst => !number,
        }
    }

    fn rank_of(self, position: Version) -> Version {
        Version::new(self.rank(position.block), self.rank(position.tx))
    }
}

pub(super) struct Commit {
    pub position: Version,
    pub key: Vec<u8>,
    /// `None` is an expiry.
    pub entry: Option<Entry>,
}

/// The rank of a position, and a key.
type Place = (Version, SmallVec<[u8; 32]>);

pub(super) struct Commits<'a> {
    store: &'a ChannelStore,
    keys: &'a Keys,
    blocks: RangeInclusive<u64>,
    order: Order,
    batch: Batch,
    max_batch_bytes: usize,
}

/// The earliest of the changes that were offered, as many as fit.
struct Batch {
    changes: BTreeMap<Place, Option<Entry>>,
    bytes: usize,
    max_bytes: usize,
    start: Place,
    /// The earliest change that did not fit.
    left_off_at: Option<Place>,
}

impl<'a> Commits<'a> {
    pub fn new(
        store: &'a ChannelStore,
        keys: &'a Keys,
        blocks: RangeInclusive<u64>,
        order: Order,
        max_batch_bytes: usize,
    ) -> Result<Self, StoreError> {
        let batch = Batch::new(Place::default(), FIRST_BATCH_BYTES.min(max_batch_bytes));
        let mut commits = Self { store, keys, blocks, order, batch, max_batch_bytes };
        commits.fill_batch()?;
        Ok(commits)
    }

    /// The block of the next change.
    pub fn next_block(&mut self) -> Result<Option<u64>, StoreError> {
        if self.batch.changes.is_empty()
            && let Some(start) = self.batch.left_off_at.take()
        {
            let max_bytes = self.batch.max_bytes.saturating_mul(BATCH_GROWTH);
            self.batch = Batch::new(start, max_bytes.min(self.max_batch_bytes));
            self.fill_batch()?;
        }
        Ok(self.batch.changes.keys().next().map(|(rank, _)| self.order.rank(rank.block)))
    }

    /// The next changes, as long as they are of this block.
    pub fn take_block(&mut self, block: u64) -> Result<Vec<Commit>, StoreError> {
        let mut commits = Vec::new();
        while self.next_block()? == Some(block)
            && let Some(((rank, key), entry)) = self.batch.changes.pop_first()
        {
            commits.push(Commit { position: self.order.rank_of(rank), key: key.into_vec(), entry });
        }
        Ok(commits)
    }

    fn fill_batch(&mut self) -> Result<(), StoreError> {
        let (store, keys) = (self.store, self.keys);
        let mut newer: Option<(SmallVec<[u8; 32]>, u64)> = None;
        for version in store.history(keys.range(), keys.collection_name())? {
            let (key, entry) = version?;
            let replaced_in = newer.filter(|(name, _)| *name == key).map(|(_, block)| block);
            let block = entry.version.block;
            if let Some(last) = entry.expires_after
                && replaced_in.is_none_or(|block| block > last)
            {
                self.offer(Version::new(last, END_OF_BLOCK), &key, None);
            }
            self.offer(entry.version, &key, Some(entry));
            newer = Some((key, block));
        }
        Ok(())
    }

    fn offer(&mut self, position: Version, key: &[u8], entry: Option<Entry>) {
        if self.blocks.contains(&position.block) {
            self.batch.offer((self.order.rank_of(position), SmallVec::from_slice(key)), entry);
        }
    }
}

impl Batch {
    fn new(start: Place, max_bytes: usize) -> Self {
        Self { changes: BTreeMap::new(), bytes: 0, max_bytes, start, left_off_at: None }
    }

    fn offer(&mut self, place: Place, entry: Option<Entry>) {
        if place < self.start || self.left_off_at.as_ref().is_some_and(|end| place >= *end) {
            return;
        }
        self.bytes += memory_bytes(&place, entry.as_ref());
        self.changes.insert(place, entry);
        while self.bytes > self.max_bytes
            && self.changes.len() > 1
            && let Some((place, entry)) = self.changes.pop_last()
        {
            self.bytes -= memory_bytes(&place, entry.as_ref());
            self.left_off_at = Some(place);
        }
    }
}

fn memory_bytes((_, key): &Place, entry: Option<&Entry>) -> usize {
    let held = entry.into_iter().flat_map(|entry| entry.value.iter().chain(&entry.metadata));
    CHANGE_OVERHEAD_BYTES + key.len() + held.map(|bytes| bytes.len()).sum::<usize>()
}
