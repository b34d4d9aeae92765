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

/// Every so many records one spells its key out, so that a search can start there.
const RECORDS_PER_RESTART: usize = 16;

#[derive(Default)]
pub(super) struct PageWriter {
    bytes: Vec<u8>,
    records: usize,
    restarts: Vec<u16>,
    last_key: Vec<u8>,
    last_version: Version,
}

impl PageWriter {
    pub fn record_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Records come in order. Returns whether this is the first of its key in the page.
    pub fn push(&mut self, record: Record) -> bool {
        debug_assert!(self.records == 0 || self.last() <= record.place());
        let mut shared = shared_length(&self.last_key, record.key);
        let is_new_key = self.records == 0 || shared < record.key.len();
        if self.records.is_multiple_of(RECORDS_PER_RESTART) {
            shared = 0;
            // Only a page that stays in memory grows too long for this, and it is never searched.
            self.restarts.extend(u16::try_from(self.bytes.len()));
        }
        let suffix = &record.key[shared..];
        put_varint(&mut self.bytes, shared as u64);
        put_length_prefixed(&mut self.bytes, suffix);
        put_varint(&mut self.bytes, record.version.block);
        put_varint(&mut self.bytes, record.version.tx);
        put_length_prefixed(&mut self.bytes, record.value);
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(suffix);
        self.last_version = record.version;
        self.records += 1;
        is_new_key
    }

    /// Appends the page to `out`, and starts the next.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.bytes);
        let count = self.restarts.len() as u16;
        out.extend(self.restarts.drain(..).chain([count]).flat_map(u16::to_le_bytes));
        self.records = 0;
    }

    /// The last record pushed, even if its page is finished.
    pub fn last(&self) -> Place<'_> {
        Place::new(&self.last_key, self.last_version)
    }
}

/// Stands before the first record until it is advanced.
pub(super) struct PageReader {
    bytes: Vec<u8>,
    records_end: usize,
    key: Vec<u8>,
    version: Version,
    value: Range<usize>,
}

/// The length of the key's shared prefix, the rest of the key, and the version.
#[inline]
fn read_place<'a>(reader: &mut Reader<'a>) -> Result<(usize, Place<'a>), DecodeError> {
    let (shared, suffix) = (reader.varint()? as usize, reader.length_prefixed()?);
    Ok((shared, Place::new(suffix, Version::new(reader.varint()?, reader.varint()?))))
}

impl PageReader {
    pub fn new(bytes: Vec<u8>) -> Result<Self, DecodeError> {
        let (rest, count) = bytes.split_last_chunk().ok_or(DecodeError::Truncated)?;
        let restart_bytes = 2 * usize::from(u16::from_le_bytes(*count));
        let records_end = rest.len().checked_sub(restart_bytes).ok_or(DecodeError::Truncated)?;
        Ok(Self { bytes, records_end, key: Vec::new(), version: Version::default(), value: 0..0 })
    }

    pub fn record(&self) -> Record<'_> {
        Record { key: &self.key, version: self.version, value: &self.bytes[self.value.clone()] }
    }

    /// Returns whether there was another record.
    pub fn advance(&mut self) -> Result<bool, DecodeError> {
        let mut reader = Reader(&self.bytes[self.value.end..self.records_end]);
        if reader.0.is_empty() {
            return Ok(false);
        }
        let (shared, suffix) = read_place(&mut reader)?;
        self.key.truncate(shared);
        self.key.extend_from_slice(suffix.key);
        self.version = suffix.version.0;
        let length = reader.length_prefixed()?.len();
        let end = self.records_end - reader.0.len();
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

    /// The same for a page that is freshly read, and quicker.
    pub fn search(&mut self, target: Place) -> Result<bool, DecodeError> {
        let (records, trailer) = self.bytes[..self.bytes.len() - 2].split_at(self.records_end);
        let offset =
            |restart: &[u8; 2]| usize::from(u16::from_le_bytes(*restart)).min(records.len());
        let restarts = trailer.as_chunks().0;
        let is_before = |restart: &[u8; 2]| {
            let first = read_place(&mut Reader(&records[offset(restart)..]));
            first.is_ok_and(|(_, place)| place < target)
        };
        let start = restarts[..restarts.partition_point(is_before)].last().map_or(0, offset);
        self.value = start..start;
        self.advance_to(target)
    }
}
