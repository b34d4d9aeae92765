//! Records packed end to end in chunks that never move, each linked to its key's previous one.

use super::page::Record;
use crate::ledger::Version;

/// Before a record's key and value: their lengths, the version, and the previous record's address.
type Header = [[u8; 8]; 5];
const HEADER_BYTES: usize = size_of::<Header>();
const NO_PREVIOUS: u64 = u64::MAX;
/// Chunks double up to this size. A larger record has a chunk to itself.
const CHUNK_BYTES: usize = 1 << OFFSET_BITS;
const OFFSET_BITS: u32 = 18;

/// A chunk's number, and an offset in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address(u64);

impl Address {
    fn new(chunk: usize, offset: usize) -> Self {
        Self((chunk as u64) << OFFSET_BITS | offset as u64)
    }

    fn split(self) -> (usize, usize) {
        ((self.0 >> OFFSET_BITS) as usize, self.0 as usize % CHUNK_BYTES)
    }
}

#[derive(Default)]
pub(super) struct Arena {
    chunks: Vec<Vec<u8>>,
    /// In use, or left over at the end of a chunk.
    pub bytes: usize,
}

fn size_of_record(record: Record) -> usize {
    HEADER_BYTES + record.key.len() + record.value.len()
}

impl Arena {
    pub fn push(&mut self, record: Record, previous: Option<Address>) -> Address {
        let size = size_of_record(record);
        let room = |chunk: &Vec<u8>| chunk.capacity().min(CHUNK_BYTES).saturating_sub(chunk.len());
        let room = self.chunks.last().map_or(0, room);
        if size > room {
            self.chunks.push(Vec::with_capacity(self.bytes.min(CHUNK_BYTES).max(size)));
            self.bytes += room;
        }
        self.bytes += size;

        let Record { key, version, value } = record;
        let previous = previous.map_or(NO_PREVIOUS, |address| address.0);
        let fields = [key.len() as u64, value.len() as u64, version.block, version.tx, previous];
        let header: Header = fields.map(u64::to_ne_bytes);
        let number = self.chunks.len() - 1;
        let chunk = &mut self.chunks[number];
        let address = Address::new(number, chunk.len());
        chunk.extend_from_slice(header.as_flattened());
        chunk.extend_from_slice(key);
        chunk.extend_from_slice(value);
        address
    }

    /// A record, and the address of the previous one of its key.
    #[inline]
    pub fn get(&self, address: Address) -> (Record<'_>, Option<Address>) {
        let (chunk, offset) = address.split();
        let (header, body) = self.chunks[chunk][offset..].split_at(HEADER_BYTES);
        let field = |index: usize| u64::from_ne_bytes(header.as_chunks().0[index]);
        let (key, rest) = body.split_at(field(0) as usize);
        let version = Version::new(field(2), field(3));
        let previous = (field(4) != NO_PREVIOUS).then_some(Address(field(4)));
        (Record { key, version, value: &rest[..field(1) as usize] }, previous)
    }

    /// Visits the records in the order in which they came, and frees each chunk behind it.
    pub fn drain(mut self, mut visit: impl FnMut(Address, Record)) {
        let mut next = self.after(None);
        while let Some(address) = next {
            visit(address, self.get(address).0);
            next = self.after(next);
            if next.is_some_and(|next| next.split().1 == 0) {
                self.chunks[address.split().0] = Vec::new();
            }
        }
    }

    /// The record that was pushed after this one; after none, the first.
    pub fn after(&self, address: Option<Address>) -> Option<Address> {
        let Some(address) = address else {
            return (!self.chunks.is_empty()).then_some(Address::new(0, 0));
        };
        let (chunk, offset) = address.split();
        let end = offset + size_of_record(self.get(address).0);
        if end < self.chunks[chunk].len() {
            return Some(Address::new(chunk, end));
        }
        (chunk + 1 < self.chunks.len()).then_some(Address::new(chunk + 1, 0))
    }
}
