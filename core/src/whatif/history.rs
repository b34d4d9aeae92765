//! The newest blocks of a rerun, and which keys each of them changed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::calls::Call;
use crate::ledger::Version;
use crate::ordering::{Footprint, KeyId, Place};

/// However far endorsers lag, no more blocks and accesses to keys than this are remembered.
const MAX_WEIGHT: usize = 1 << 18;

struct Block {
    /// The recorded place of the last call that had arrived for it.
    last_call: Version,
    /// The ordinal of the first call that could have seen it.
    cut_at: u64,
    writers: Vec<Arc<Call>>,
}

impl Block {
    fn weight(&self) -> usize {
        1 + self.writers.iter().map(|call| 4 + call.footprint.accesses()).sum::<usize>()
    }
}

#[derive(Default)]
pub(super) struct History {
    blocks: VecDeque<Block>,
    /// How many came before those, and the last call in them.
    forgotten: (u64, Version),
    weight: usize,
    /// The numbers of the blocks that changed each key, rising.
    changes: HashMap<KeyId, SmallVec<[u64; 2]>>,
    /// The public ones of those keys in order, from the first range on.
    places: Option<BTreeMap<Place, KeyId>>,
}

impl History {
    pub fn height(&self) -> u64 {
        self.forgotten.0 + self.blocks.len() as u64
    }

    /// The height when the call with this ordinal was made.
    pub fn height_at(&self, ordinal: u64) -> u64 {
        self.forgotten.0 + self.blocks.partition_point(|block| block.cut_at <= ordinal) as u64
    }

    /// The least height that includes a call, or `None` while its block is open.
    pub fn height_with(&self, call: Version) -> Option<u64> {
        if call <= self.forgotten.1 {
            return Some(0);
        }
        let index = self.blocks.partition_point(|block| block.last_call < call);
        (index < self.blocks.len()).then_some(self.forgotten.0 + index as u64 + 1)
    }

    /// With no `last_call`, the block is empty and only marks time.
    pub fn push(&mut self, last_call: Option<Version>, cut_at: u64, writers: Vec<Arc<Call>>) {
        let number = self.height();
        for write in writers.iter().flat_map(|call| &call.footprint.writes) {
            let blocks = self.changes.entry(write.key).or_default();
            if blocks.last() != Some(&number) {
                blocks.push(number);
            }
            if let (Some(places), Some(place)) = (&mut self.places, &write.place) {
                places.insert(place.clone(), write.key);
            }
        }
        let previous = self.blocks.back().map_or(self.forgotten.1, |block| block.last_call);
        let block = Block { last_call: last_call.unwrap_or(previous), cut_at, writers };
        self.weight += block.weight();
        self.blocks.push_back(block);
    }

    /// Keeps this many blocks, and those that the call with this ordinal could not yet see.
    pub fn forget_all_but(&mut self, blocks: usize, ordinal: u64) {
        loop {
            let (count, is_heavy) = (self.blocks.len(), self.weight > MAX_WEIGHT);
            let is_due = |block: &mut Block| {
                (count > blocks && block.cut_at <= ordinal) || (is_heavy && count > 2)
            };
            let Some(block) = self.blocks.pop_front_if(is_due) else { return };
            for write in block.writers.iter().flat_map(|call| &call.footprint.writes) {
                let Some(blocks) = self.changes.get_mut(&write.key) else { continue };
                if blocks[0] == self.forgotten.0 {
                    blocks.remove(0);
                }
                if blocks.is_empty() {
                    self.changes.remove(&write.key);
                    if let (Some(places), Some(place)) = (&mut self.places, &write.place) {
                        places.remove(place);
                    }
                }
            }
            self.weight -= block.weight();
            self.forgotten = (self.forgotten.0 + 1, block.last_call);
        }
    }

    /// Whether a block from `height` on has changed something that the transaction read.
    pub fn has_outdated(&mut self, tx: &Footprint, height: u64) -> bool {
        height < self.height() && self.any_read(tx, |blocks| blocks.last() >= Some(&height))
    }

    /// Whether this very block has.
    pub fn is_outdated_by(&mut self, tx: &Footprint, block: u64) -> bool {
        block < self.height() && self.any_read(tx, |blocks| blocks.binary_search(&block).is_ok())
    }

    /// The last block below `height` that changed the key, if it is still remembered.
    pub fn last_change(&self, key: KeyId, height: u64) -> Option<u64> {
        self.changes.get(&key)?.iter().copied().rfind(|&block| block < height)
    }

    fn any_read(&mut self, tx: &Footprint, test: impl Fn(&[u64]) -> bool) -> bool {
        let holds = |key| self.changes.get(key).is_some_and(|blocks| test(blocks));
        let is_found = tx.reads.iter().any(holds);
        if is_found || tx.ranges.is_empty() {
            return is_found;
        }
        let places = self.places.get_or_insert_with(|| {
            let writers = self.blocks.iter().flat_map(|block| &block.writers);
            let writes = writers.flat_map(|call| &call.footprint.writes);
            writes.filter_map(|write| Some((write.place.clone()?, write.key))).collect()
        });
        let mut inside = tx.ranges.iter().flat_map(|range| places.range(&range.start..&range.end));
        inside.any(|(_, key)| holds(key))
    }
}
