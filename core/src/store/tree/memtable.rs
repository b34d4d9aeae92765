//! Records in memory, found by hash and sorted only when someone asks.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::iter::successors;
use std::ops::Bound;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::arena::{Address, Arena};
use super::page::{PageWriter, Record, head, shared_length};
use super::records::Versions;

/// Beside its records, a key has a slot in a table that is about half full, and is sorted once.
const KEY_OVERHEAD_BYTES: usize = 64;

/// A key's hash, and its newest record.
type Slot = (u64, Address);

#[derive(Default)]
pub(super) struct Memtable {
    arena: Arena,
    newest: HashTable<Slot>,
    hasher: RandomState,
    ordered: Mutex<OrderedKeys>,
}

/// Most chaincodes never scan, so this is only brought up to date by a scan.
#[derive(Default)]
struct OrderedKeys {
    keys: BTreeSet<SmallVec<[u8; 24]>>,
    last_seen: Option<Address>,
}

impl Memtable {
    pub fn is_empty(&self) -> bool {
        self.newest.is_empty()
    }

    pub fn memory_bytes(&self) -> usize {
        self.arena.bytes + self.newest.len() * KEY_OVERHEAD_BYTES
    }

    /// A key's versions come in rising order. The same version again replaces the record.
    pub fn insert(&mut self, record: Record) {
        let (hash, arena) = (self.hasher.hash_one(record.key), &mut self.arena);
        let is_key = |slot: &Slot| slot.0 == hash && arena.get(slot.1).0.key == record.key;
        match self.newest.entry(hash, is_key, |slot| slot.0) {
            Entry::Vacant(vacant) => _ = vacant.insert((hash, arena.push(record, None))),
            Entry::Occupied(occupied) => {
                let newest = &mut occupied.into_mut().1;
                let (last, before_last) = arena.get(*newest);
                debug_assert!(last.version <= record.version);
                let previous =
                    if last.version == record.version { before_last } else { Some(*newest) };
                *newest = arena.push(record, previous);
            }
        }
    }

    /// Without each version after `block` that is not its key's newest.
    pub fn without_superseded(self, block: u64) -> Self {
        let (Self { arena, newest, hasher, .. }, mut kept) = (self, Self::default());
        arena.drain(|address, record| {
            let is_newest = newest.find(hasher.hash_one(record.key), |slot| slot.1 == address);
            if is_newest.is_some() || record.version.block <= block {
                kept.insert(record);
            }
        });
        kept
    }

    /// Newest first.
    pub fn versions(&self, key: &[u8]) -> impl Iterator<Item = Record<'_>> + use<'_> {
        let hash = self.hasher.hash_one(key);
        let is_key = |slot: &Slot| slot.0 == hash && self.key_at(slot.1) == key;
        self.chain(self.newest.find(hash, is_key).map(|slot| slot.1))
    }

    /// The newest version of each key, in no order.
    pub fn newest(&self) -> impl Iterator<Item = Record<'_>> {
        self.newest.iter().map(|slot| self.arena.get(slot.1).0)
    }

    /// Every record, in order.
    pub fn sorted(&self) -> impl Iterator<Item = Record<'_>> {
        let mut keys = self.newest().map(|record| record.key);
        let first = keys.next().unwrap_or_default();
        let common = keys.fold(first, |common, key| &common[..shared_length(common, key)]).len();
        // Comparing the bytes after the common prefix as one number spares most visits to a key.
        let head = |address| u128::from_be_bytes(head(&self.key_at(address)[common..]));
        let mut by_head: Vec<_> = self.newest.iter().map(|slot| (head(slot.1), slot.1)).collect();
        by_head.sort_unstable_by_key(|&(head, _)| head);
        for tied in by_head.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by_key(|&(_, address)| self.key_at(address));
        }
        by_head.into_iter().flat_map(|(_, address)| self.chain(Some(address)))
    }

    /// A copy of the wanted records from `start` to before `end`.
    pub fn page(&self, start: &[u8], end: Option<&[u8]>, versions: Versions) -> PageWriter {
        let mut ordered = self.ordered.lock();
        while let Some(address) = self.arena.after(ordered.last_seen) {
            if let (record, None) = self.arena.get(address) {
                ordered.keys.insert(SmallVec::from_slice(record.key));
            }
            ordered.last_seen = Some(address);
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

    fn key_at(&self, address: Address) -> &[u8] {
        self.arena.get(address).0.key
    }

    fn chain(&self, newest: Option<Address>) -> impl Iterator<Item = Record<'_>> {
        let read = |address| self.arena.get(address);
        let links = successors(newest.map(read), move |(_, previous)| previous.map(read));
        links.map(|(record, _)| record)
    }
}
