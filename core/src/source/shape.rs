//! The outline of a block-file record, read without allocating and from bytes that may end early.

use crate::ledger::proto::wire::{Reader, varint_length};
use crate::ledger::proto::{BlockHeader, DecodeError};

/// Five times the largest message that a node accepts by default.
pub(super) const MAX_BLOCK_BYTES: usize = 512 << 20;
/// Bounds the memory for a block's lists; real blocks have a few thousand entries at most.
pub(super) const MAX_ENTRIES: u64 = 1 << 20;
pub(super) const MAX_VARINT_BYTES: usize = 10;
pub(super) const HASH_BYTES: usize = 32;
/// A length, a number and two hashes with their lengths.
pub(super) const MAX_START_BYTES: usize = 2 * MAX_VARINT_BYTES + 2 * (1 + HASH_BYTES);

pub(super) fn too_large() -> String {
    format!("it is larger than the {} MiB that a block may be", MAX_BLOCK_BYTES >> 20)
}

pub(super) fn too_many_entries() -> String {
    format!("it has more than the {MAX_ENTRIES} entries that a block may have")
}

/// The limit that a record passes, going by its first bytes.
pub(super) fn excess(start: &[u8]) -> Option<String> {
    let mut reader = Reader(start);
    let length = reader.varint().ok()?;
    header(&mut reader).ok()?;
    if length > MAX_BLOCK_BYTES as u64 {
        return Some(too_large());
    }
    (reader.varint().ok()? > MAX_ENTRIES).then(too_many_entries)
}

/// The length in front of a record's body.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prefix {
    pub declared: u64,
    pub width: usize,
}

impl Prefix {
    pub fn parse(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader(bytes);
        let declared = reader.varint()?;
        Ok(Self { declared, width: bytes.len() - reader.0.len() })
    }

    /// The body's length, if a node could have written this prefix.
    pub fn body_bytes(self) -> Option<usize> {
        let sound = self.width == varint_length(self.declared)
            && (1..=MAX_BLOCK_BYTES as u64).contains(&self.declared);
        sound.then_some(self.declared as usize)
    }
}

/// Reads a header such as a node writes, with hashes of the right size. That is what tells the
/// start of a body from other bytes. `Truncated` means that all is well so far.
pub(super) fn header<'a>(body: &mut Reader<'a>) -> Result<BlockHeader<'a>, DecodeError> {
    let number = body.varint()?;
    let mut hash = |bytes: usize| match body.take(1)? {
        &[length] if usize::from(length) == bytes => body.take(length.into()),
        _ => Err(DecodeError::Malformed),
    };
    let data_hash = hash(HASH_BYTES)?;
    let previous_hash = hash(if number == 0 { 0 } else { HASH_BYTES })?;
    Ok(BlockHeader { number, previous_hash, data_hash })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// The body ends after this many bytes.
    Whole(usize),
    /// The body needs at least this many bytes, which is more than there are.
    Short(u64),
    Wrong,
}

/// Finds where the body at the start of `bytes` ends. Adds the entries visited to `steps`.
pub(super) fn measure(bytes: &[u8], steps: &mut u64) -> Shape {
    let mut walk = Walk { reader: Reader(bytes), owed: 0 };
    match walk.body(steps) {
        Ok(()) => Shape::Whole(bytes.len() - walk.reader.0.len()),
        Err(DecodeError::Truncated) => {
            let passed = (bytes.len() - walk.reader.0.len()) as u64;
            Shape::Short(passed.saturating_add(walk.owed).max(bytes.len() as u64 + 1))
        }
        Err(_) => Shape::Wrong,
    }
}

struct Walk<'a> {
    reader: Reader<'a>,
    /// The least that must still follow, going by the counts and lengths read so far.
    owed: u64,
}

impl Walk<'_> {
    fn body(&mut self, steps: &mut u64) -> Result<(), DecodeError> {
        self.reader.varint()?;
        self.entries(2, 2, steps)?;
        for lists_to_come in [1, 0] {
            self.owed = 1 + lists_to_come;
            let count = self.reader.varint()?;
            if count > MAX_ENTRIES {
                return Err(DecodeError::Malformed);
            }
            self.entries(count, lists_to_come, steps)?;
        }
        Ok(())
    }

    fn entries(&mut self, count: u64, after: u64, steps: &mut u64) -> Result<(), DecodeError> {
        for left in (0..count).rev() {
            *steps += 1;
            self.owed = 1 + left + after;
            let length = self.reader.varint()?;
            self.owed = length.saturating_add(left + after);
            self.reader.take(length)?;
        }
        Ok(())
    }
}
