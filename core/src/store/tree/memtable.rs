//! Records in memory: packed end to end, found by hash, and sorted only when someone asks.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::iter::successors;
use std::ops::Bound;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::page::{PageWriter, Record, head, shared_length};
use super::records::Versions;
use crate::ledger::Version;

/// Before a record's key and value: its two lengths, its version, and where the key's previous
/// record starts.
type Header = [[u8; 8]; 5];
const HEADER_BYTES: usize = size_of::<Header>();
const NO_PREVIOUS: u64 = u64::MAX;
/// Beside its records, a key has a slot in a table that is about half full, and is sorted once.
const KEY_OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Memtable {
    arena: Vec<u8>,
    /// Each key's hash, and where its newest record starts.
    newest: HashTable<(u64, usize)>,
    hasher: RandomState,
    ordered: Mutex<OrderedKeys>,
}

/// Most chaincodes never scan, so this is only brought up to date by a scan.
#[derive(Default)]
struct OrderedKeys {
    keys: BTreeSet<SmallVec<[u8; 24]>>,
    arena_bytes_seen: usize,
}

fn record_at(arena: &[u8], start: usize) -> (Record<'_>, Option<usize>) {
    let (header, body) = arena[start..].split_at(HEADER_BYTES);
    let field = |index: usize| u64::from_ne_bytes(header.as_chunks().0[index]);
    let (key, rest) = body.split_at(field(0) as usize);
    let version = Version::new(field(2), field(3));
    let previous = (field(4) != NO_PREVIOUS).then_some(field(4) as usize);
    (Record { key, version, value: &rest[..field(1) as usize] }, previous)
}

impl Memtable {
    pub fn is_empty(&self) -> bool {
        self.arena.is_empty()
    }

    pub fn memory_bytes(&self) -> usize {
        self.arena.len() + self.newest.len() * KEY_OVERHEAD_BYTES
    }

    /// A key's versions come in rising order. The same version again replaces the record.
    pub fn insert(&mut self, record: Record) {
        let (hash, start) = (self.hasher.hash_one(record.key), self.arena.len());
        let arena = &mut self.arena;
        let is_key =
            |slot: &(u64, usize)| slot.0 == hash && record_at(arena, slot.1).0.key == record.key;
        let previous = match self.newest.entry(hash, is_key, |slot| slot.0) {
            Entry::Vacant(vacant) => {
                vacant.insert((hash, start));
                None
            }
            Entry::Occupied(mut occupied) => {
                let last_start = std::mem::replace(&mut occupied.get_mut().1, start);
                let (last, before_last) = record_at(arena, last_start);
                debug_assert!(last.version <= record.version);
                if last.version == record.version { before_last } else { Some(last_start) }
            }
        };
        let Record { key, version, value } = record;
        let previous = previous.map_or(NO_PREVIOUS, |start| start as u64);
        let fields = [key.len() as u64, value.len() as u64, version.block, version.tx, previous];
        let header: Header = fields.map(u64::to_ne_bytes);
        arena.extend_from_slice(header.as_flattened());
        arena.extend_from_slice(key);
        arena.extend_from_slice(value);
    }

    /// Newest first.
    pub fn versions(&self, key: &[u8]) -> impl Iterator<Item = Record<'_>> + use<'_> {
        let hash = self.hasher.hash_one(key);
        let is_key = |slot: &(u64, usize)| slot.0 == hash && self.key_at(slot.1) == key;
        self.chain(self.newest.find(hash, is_key).map(|slot| slot.1))
    }

    /// The newest version of each key, in no order.
    pub fn newest(&self) -> impl Iterator<Item = Record<'_>> {
        self.newest.iter().map(|slot| record_at(&self.arena, slot.1).0)
    }

    /// Every record, in order.
    pub fn sorted(&self) -> impl Iterator<Item = Record<'_>> {
        let mut keys = self.newest().map(|record| record.key);
        let first = keys.next().unwrap_or_default();
        let common = keys.fold(first, |common, key| &common[..shared_length(common, key)]).len();
        // Comparing the bytes after the common prefix as one number spares most visits to a key.
        let head = |start| u128::from_be_bytes(head(&self.key_at(start)[common..]));
        let mut starts: Vec<_> = self.newest.iter().map(|slot| (head(slot.1), slot.1)).collect();
        starts.sort_unstable_by_key(|&(head, _)| head);
        for tied in starts.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by_key(|&(_, start)| self.key_at(start));
        }
        starts.into_iter().flat_map(|(_, start)| self.chain(Some(start)))
    }

    /// A copy of the wanted records from `start` to before `end`.
    pub fn page(&self, start: &[u8], end: Option<&[u8]>, versions: Versions) -> PageWriter {
        let mut ordered = self.ordered.lock();
        while ordered.arena_bytes_seen < self.arena.len() {
            let (record, previous) = record_at(&self.arena, ordered.arena_bytes_seen);
            if previous.is_none() {
                ordered.keys.insert(SmallVec::from_slice(record.key));
            }
            ordered.arena_bytes_seen += HEADER_BYTES + record.key.len() + record.value.len();
        }
        let mut page = PageWriter::default();
        let keys = ordered.keys.range::<[u8], _>((Bound::Included(start), Bound::Unbounded));
        for key in keys.take_while(|key| end.is_none_or(|end| key.as_slice() < end)) {
            let mut records = self.versions(key);
            match versions {
                Versions::All => records.for_each(|record| _ = page.push(record)),
                Versions::NewestUpTo(limit) => {
                    if let Some(record) = records.find(|record| record.version <= limit) {
                        page.push(record);
                    }
                }
            }
        }
        page
    }

    fn key_at(&self, start: usize) -> &[u8] {
        record_at(&self.arena, start).0.key
    }

    fn chain(&self, start: Option<usize>) -> impl Iterator<Item = Record<'_>> {
        let read = |start| record_at(&self.arena, start);
        let links = successors(start.map(read), move |(_, previous)| previous.map(read));
        links.map(|(record, _)| record)
    }
}
