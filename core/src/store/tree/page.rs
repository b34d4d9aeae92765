//! Records, their order, and the pages that they are packed into.

use std::cmp::Reverse;
use std::ops::Range;

use crate::ledger::Version;
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};

/// No version is newer.
pub(in crate::store) const NEWEST: Version = Version::new(u64::MAX, u64::MAX);

/// One version of one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct Record<'a> {
    pub key: &'a [u8],
    pub version: Version,
    pub value: &'a [u8],
}

impl<'a> Record<'a> {
    pub(super) fn place(self) -> Place<'a> {
        Place::new(self.key, self.version)
    }
}

/// The order of records: by key, and then the newest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place<'a> {
    pub key: &'a [u8],
    pub version: Reverse<Version>,
}

impl<'a> Place<'a> {
    pub fn new(key: &'a [u8], version: Version) -> Self {
        Self { key, version: Reverse(version) }
    }
}

/// A key's first `N` bytes, padded with zeros. Keys whose heads differ sort as those do.
pub(super) fn head<const N: usize>(key: &[u8]) -> [u8; N] {
    key.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; N];
        padded[..key.len()].copy_from_slice(key);
        padded
    })
}

pub(super) fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let start = 8 * words.take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

#[derive(Default)]
pub(super) struct PageWriter {
    pub bytes: Vec<u8>,
    last_key: Vec<u8>,
    last_version: Version,
}

impl PageWriter {
    /// Records come in order. Returns whether this is the first of its key in the page.
    pub fn push(&mut self, record: Record) -> bool {
        let is_first = self.bytes.is_empty();
        debug_assert!(is_first || self.last() <= record.place());
        let shared = if is_first { 0 } else { shared_length(&self.last_key, record.key) };
        let suffix = &record.key[shared..];
        put_varint(&mut self.bytes, shared as u64);
        put_length_prefixed(&mut self.bytes, suffix);
        put_varint(&mut self.bytes, record.version.block);
        put_varint(&mut self.bytes, record.version.tx);
        put_length_prefixed(&mut self.bytes, record.value);
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(suffix);
        self.last_version = record.version;
        is_first || !suffix.is_empty()
    }

    /// The last record pushed, even once `bytes` was cleared for the next page.
    pub fn last(&self) -> Place<'_> {
        Place::new(&self.last_key, self.last_version)
    }
}

/// Stands before the first record until it is advanced.
#[derive(Default)]
pub(super) struct PageReader {
    bytes: Vec<u8>,
    key: Vec<u8>,
    version: Version,
    value: Range<usize>,
}

impl PageReader {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub fn record(&self) -> Record<'_> {
        Record { key: &self.key, version: self.version, value: &self.bytes[self.value.clone()] }
    }

    /// Returns whether there was another record.
    pub fn advance(&mut self) -> Result<bool, DecodeError> {
        let mut reader = Reader(&self.bytes[self.value.end..]);
        if reader.0.is_empty() {
            return Ok(false);
        }
        self.key.truncate(reader.varint()? as usize);
        self.key.extend_from_slice(reader.length_prefixed()?);
        self.version = Version::new(reader.varint()?, reader.varint()?);
        let length = reader.length_prefixed()?.len();
        let end = self.bytes.len() - reader.0.len();
        self.value = end - length..end;
        Ok(true)
    }

    /// Advances to the next record that is not before `target`. Returns whether there is one.
    pub fn advance_to(&mut self, target: Place) -> Result<bool, DecodeError> {
        while self.advance()? {
            if self.record().place() >= target {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
