//! A ledger that a test can tamper with and save.

use std::fs;
use std::path::Path;

use fabreplay_crypto::sha256;
use tempfile::TempDir;

use crate::ledger::proto::{BlockHeader, wire};
use crate::ledger::{Block, BlockParts, Slot};

#[derive(Clone)]
pub(crate) struct EditableBlock {
    pub number: u64,
    pub previous_hash: Vec<u8>,
    pub data_hash: Vec<u8>,
    pub envelopes: Vec<Vec<u8>>,
    slots: Vec<Vec<u8>>,
}

impl EditableBlock {
    pub fn parts(&self) -> BlockParts<'_> {
        let Self { number, previous_hash, data_hash, .. } = self;
        BlockParts {
            header: BlockHeader { number: *number, previous_hash, data_hash },
            envelopes: self.envelopes.iter().map(Vec::as_slice).collect(),
            slots: self.slots.iter().map(Vec::as_slice).collect(),
        }
    }

    pub fn slot(&mut self, slot: Slot) -> &mut Vec<u8> {
        &mut self.slots[slot as usize]
    }

    pub fn record(&self) -> Vec<u8> {
        let mut record = Vec::new();
        wire::put_length_prefixed(&mut record, &self.parts().to_record_body());
        record
    }
}

#[derive(Clone)]
pub(crate) struct Ledger {
    pub blocks: Vec<EditableBlock>,
}

impl Ledger {
    pub fn read(path: &Path) -> Self {
        Self::of(&super::blocks_of(path))
    }

    pub fn of(blocks: &[Block]) -> Self {
        let blocks = blocks.iter().map(Block::parts).map(|parts| EditableBlock {
            number: parts.number(),
            previous_hash: parts.header.previous_hash.into(),
            data_hash: parts.header.data_hash.into(),
            envelopes: parts.envelopes.iter().map(|bytes| bytes.to_vec()).collect(),
            slots: parts.slots.iter().map(|bytes| bytes.to_vec()).collect(),
        });
        Self { blocks: blocks.collect() }
    }

    /// As an orderer would have it.
    pub fn without_flags(mut self) -> Self {
        for block in &mut self.blocks {
            block.slots.truncate(Slot::CommitHash as usize);
            block.slot(Slot::Flags).clear();
        }
        self
    }

    /// Recomputes every data hash and previous hash, as a forger would.
    pub fn rehash(&mut self) {
        let mut previous = Vec::new();
        for block in &mut self.blocks {
            block.data_hash = sha256(&block.parts().envelopes).into();
            block.previous_hash = previous;
            previous = block.parts().hash().into();
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.blocks.iter().flat_map(EditableBlock::record).collect()
    }

    /// A folder with one block file.
    pub fn save(&self) -> TempDir {
        Self::save_bytes(&self.bytes())
    }

    pub fn save_bytes(bytes: &[u8]) -> TempDir {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("blockfile_000000"), bytes).unwrap();
        folder
    }
}
