//! The writes and ids of blocks that are in flight, shared by all workers.
//!
//! A key keeps one entry for each writer, deletes included, and a reader sees the nearest earlier
//! one. So a later transaction may run first, and no writer has to wait for a reader.

use std::collections::BTreeSet;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use super::footprint::fingerprint;
use crate::ledger::{Entry, Key, KeyRange, KeyRef, Update, Version};
use crate::rules::KeyName;

/// Enough that workers seldom meet, and few enough that a range can visit them all.
const SHARDS: usize = 32;

#[derive(Default)]
pub(super) struct DirtyState {
    shards: [Padded; SHARDS],
}

/// Keeps each lock on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

#[derive(Default)]
struct Shard {
    keys: HashTable<Versions>,
    /// The same keys in order, from the first range query on.
    ordered: Option<BTreeSet<Key>>,
    ids: HashTable<FirstUse>,
}

struct Versions {
    hash: u64,
    key: Key,
    /// Oldest first.
    entries: SmallVec<[Entry; 1]>,
}

struct FirstUse {
    hash: u64,
    id: SmallVec<[u8; 64]>,
    position: Version,
}

impl DirtyState {
    fn shard(&self, hash: u64) -> &Mutex<Shard> {
        // The table itself uses the lowest and the highest bits.
        &self.shards[(hash >> 40) as usize % SHARDS].0
    }

    pub fn publish(&self, Update { key, entry }: &Update) {
        let hash = fingerprint(key.as_ref());
        let Shard { keys, ordered, .. } = &mut *self.shard(hash).lock();
        match keys.entry(hash, |known| known.key == *key, |known| known.hash) {
            Slot::Occupied(slot) => {
                let entries = &mut slot.into_mut().entries;
                let place = entries.partition_point(|older| older.version < entry.version);
                entries.insert(place, entry.clone());
            }
            Slot::Vacant(slot) => {
                slot.insert(Versions { hash, key: key.clone(), entries: smallvec![entry.clone()] });
                ordered.iter_mut().for_each(|ordered| _ = ordered.insert(key.clone()));
            }
        }
    }

    /// The key's last entry before `position`.
    pub fn get(&self, key: KeyRef, position: Version) -> Option<Entry> {
        let hash = fingerprint(key);
        last_before(&self.shard(hash).lock().keys, hash, key, position)
    }

    /// The same for each key in the range, in no order.
    pub fn scan(&self, range: KeyRange, position: Version) -> Vec<(KeyName, Entry)> {
        let (first, mut found) = (range.first_key(), Vec::new());
        for shard in &self.shards {
            let Shard { keys, ordered, .. } = &mut *shard.0.lock();
            let ordered =
                ordered.get_or_insert_with(|| keys.iter().map(|v| v.key.clone()).collect());
            let inside = ordered.range(&first..).map(Key::as_ref).take_while(|k| range.covers(*k));
            found.extend(inside.filter_map(|key| {
                Some((key.name.into(), last_before(keys, fingerprint(key), key, position)?))
            }));
        }
        found
    }

    /// Forgets the key's entries up to `block`, which the store now has. Later ones stay.
    pub fn evict(&self, key: &Key, block: u64) {
        let hash = fingerprint(key.as_ref());
        let Shard { keys, ordered, .. } = &mut *self.shard(hash).lock();
        let Ok(mut slot) = keys.find_entry(hash, |known| known.key == *key) else { return };
        let entries = &mut slot.get_mut().entries;
        let committed = entries.partition_point(|entry| entry.version.block <= block);
        if committed == entries.len() {
            slot.remove();
            ordered.iter_mut().for_each(|ordered| _ = ordered.remove(key));
        } else if committed > 0 {
            entries.drain(..committed);
        }
    }

    pub fn use_id(&self, id: &str, position: Version) {
        let (hash, id) = (fingerprint(id), id.as_bytes());
        let ids = &mut self.shard(hash).lock().ids;
        ids.entry(hash, |known| known.id[..] == *id, |known| known.hash)
            .and_modify(|known| known.position = position.min(known.position))
            .or_insert_with(|| FirstUse { hash, id: SmallVec::from_slice(id), position });
    }

    /// The id's first use among the blocks in flight.
    pub fn first_use(&self, id: &str) -> Option<Version> {
        let hash = fingerprint(id);
        let ids = &self.shard(hash).lock().ids;
        ids.find(hash, |known| known.id[..] == *id.as_bytes()).map(|known| known.position)
    }

    /// Forgets an id that the store now has.
    pub fn evict_id(&self, id: &str) {
        let hash = fingerprint(id);
        let ids = &mut self.shard(hash).lock().ids;
        if let Ok(slot) = ids.find_entry(hash, |known| known.id[..] == *id.as_bytes()) {
            slot.remove();
        }
    }
}

fn last_before(keys: &HashTable<Versions>, hash: u64, key: KeyRef, at: Version) -> Option<Entry> {
    let entries = &keys.find(hash, |known| known.key.as_ref() == key)?.entries;
    entries[..entries.partition_point(|entry| entry.version < at)].last().cloned()
}
