//! A member's open blocks, as they outlast a crash.
//!
//! The store stays at the resolved height, so judging these blocks again gives the same votes. With
//! the other peers' votes that were counted, every verdict comes back without asking anyone, and
//! the rest is deferred as before, with all of its edges.

use super::Member;
use crate::ledger::proto::wire::{Reader, put_length_prefixed};
use crate::ledger::{Block, Hash, Version};
use crate::rules::Vote;

#[derive(Default)]
pub(crate) struct Saved {
    /// To be taken again, before any new block.
    pub blocks: Vec<Block>,
    /// The transactions in them that have no verdict yet.
    pub deferred: Vec<Version>,
    votes: Vec<(Version, usize, Vote)>,
    /// Of the division under which they were cast.
    seating: Hash,
}

impl Saved {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let (deferred, votes, seating) =
            postcard::from_bytes(reader.length_prefixed().ok()?).ok()?;
        Some(Self { blocks: Block::read_records(reader.0)?, deferred, votes, seating })
    }
}

impl Member<'_> {
    /// The bytes of a [`Saved`] for the next checkpoint, if any block is open.
    pub fn save(&mut self) -> Option<Vec<u8>> {
        let (heights, bytes) = ((self.height, self.received_height()), self.open_work());
        self.trace.iter_mut().for_each(|trace| trace.saving(heights, bytes.as_deref()));
        bytes
    }

    fn open_work(&self) -> Option<Vec<u8>> {
        self.blocks.front()?;
        let votes: Vec<_> = self.machine.counted_votes().collect();
        let deferred: Vec<_> = self.undecided().map(|(position, _)| position).collect();
        let mut bytes = Vec::new();
        put_length_prefixed(
            &mut bytes,
            &postcard::to_stdvec(&(deferred, votes, self.seating)).expect("votes are plain data"),
        );
        for block in &self.blocks {
            put_length_prefixed(&mut bytes, &block.prepared.parts().to_record_body());
        }
        Some(bytes)
    }

    /// Holds the saved votes ready, and gives the blocks that they belong to.
    pub fn restore(&mut self, Saved { blocks, votes, seating, .. }: Saved) -> Vec<Block> {
        // Under another division a rank votes on other chaincodes.
        if seating != self.seating {
            return blocks;
        }
        let hashes: Vec<Hash> = blocks.iter().map(|block| block.parts().hash()).collect();
        for (position, voter, vote) in votes {
            let index = position.block.checked_sub(self.height);
            if let Some(hash) = index.and_then(|index| hashes.get(index as usize)) {
                self.early.insert((position, voter), (*hash, vote));
            }
        }
        blocks
    }
}
