//! An index: the last record of each page, or of each group of pages, and where that lies.

use super::page::{Place, head};
use crate::ledger::Version;
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::store::file::Extent;

#[derive(Clone, Default)]
pub(super) struct Fences {
    /// Kept apart, so that a search reads few cache lines.
    heads: Vec<u64>,
    keys: Vec<u8>,
    fences: Vec<Fence>,
}

#[derive(Clone)]
struct Fence {
    key: std::ops::Range<usize>,
    version: Version,
    extent: Extent,
}

impl Fences {
    pub fn push(&mut self, last: Place, extent: Extent) {
        let start = self.keys.len();
        self.keys.extend_from_slice(last.key);
        self.heads.push(u64::from_be_bytes(head(last.key)));
        self.fences.push(Fence { key: start..self.keys.len(), version: last.version.0, extent });
    }

    pub fn len(&self) -> usize {
        self.fences.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.keys.capacity() + self.fences.capacity() * (size_of::<Fence>() + size_of::<u64>())
    }

    pub fn extent(&self, index: usize) -> Extent {
        self.fences[index].extent
    }

    pub fn last_record(&self, index: usize) -> Place<'_> {
        self.place(&self.fences[index])
    }

    /// The one that holds the first record that is not before `target`.
    pub fn find(&self, target: Place) -> Option<usize> {
        let target_head = u64::from_be_bytes(head(target.key));
        let mut index = self.heads.partition_point(|&head| head < target_head);
        if *self.heads.get(index)? == target_head {
            index += self.fences[index..].partition_point(|fence| self.place(fence) < target);
        }
        (index < self.len()).then_some(index)
    }

    fn place(&self, fence: &Fence) -> Place<'_> {
        Place::new(&self.keys[fence.key.clone()], fence.version)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.len() as u64);
        for fence in &self.fences {
            put_length_prefixed(out, self.place(fence).key);
            put_varint(out, fence.version.block);
            put_varint(out, fence.version.tx);
            fence.extent.write(out);
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let mut fences = Self::default();
        for _ in 0..reader.varint()? {
            let key = reader.length_prefixed()?;
            let version = Version::new(reader.varint()?, reader.varint()?);
            fences.push(Place::new(key, version), Extent::read(reader)?);
        }
        Ok(fences)
    }
}
