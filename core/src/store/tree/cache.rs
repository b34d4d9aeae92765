//! The newest record that the tables hold for keys in recent use, or that they hold none.
//!
//! Records are packed, so that a small key costs about 40 bytes. While all of a tree's keys fit,
//! no look-up reads a table, not even that of a key which is absent.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::page::Record;
use crate::ledger::Version;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint, varint_length};

/// Enough that workers seldom meet.
const SHARDS: usize = 64;
/// Keeps offsets within 32 bits.
const MAX_SHARD_BYTES: usize = 1 << 31;
/// Copying a longer value costs about as much as reading its page, which may never be needed.
const MAX_UNASKED_BYTES: usize = 2 << 10;

pub(super) struct Cache {
    shards: Vec<Mutex<Shard>>,
    shard_bytes: usize,
    hasher: RandomState,
}

/// A key, with its section's number in front.
pub(super) struct CacheKey {
    bytes: SmallVec<[u8; 128]>,
    hash: u64,
}

/// A full shard forgets its older half. Keys that are hot come back at the cost of a read each, and
/// a hit has no order of use to keep up.
#[derive(Default)]
struct Shard {
    /// Each is `key:b body:b`. A body is a version and a value, or empty if there is no record.
    entries: Vec<u8>,
    offsets: HashTable<u32>,
    /// The bytes of `entries` that no offset leads to.
    dead_bytes: usize,
    /// Whether it has every key of its own that the tables have.
    is_complete: bool,
    scratch: Vec<u8>,
}

struct Packed<'a> {
    key: &'a [u8],
    body: &'a [u8],
    length: usize,
}

impl<'a> Packed<'a> {
    #[inline]
    fn at(entries: &'a [u8], offset: u32) -> Self {
        let rest = &entries[offset as usize..];
        let mut reader = Reader(rest);
        let mut field = || reader.length_prefixed().expect("an offset leads to an entry");
        let (key, body) = (field(), field());
        Self { key, body, length: rest.len() - reader.0.len() }
    }

    fn record(&self) -> Option<(Version, &'a [u8])> {
        let mut reader = Reader(self.body);
        Some((Version::new(reader.varint().ok()?, reader.varint().ok()?), reader.0))
    }
}

impl Cache {
    /// For a tree with no tables it `is_complete`, as long as it is given all that is flushed.
    pub fn new(memory_bytes: usize, is_complete: bool) -> Self {
        let shard = |_| Mutex::new(Shard { is_complete, ..Shard::default() });
        let shard_bytes = (memory_bytes / SHARDS).min(MAX_SHARD_BYTES);
        Self { shards: (0..SHARDS).map(shard).collect(), shard_bytes, hasher: Default::default() }
    }

    pub fn key(&self, section: u32, key: &[u8]) -> CacheKey {
        let mut bytes = SmallVec::new();
        // Seven bits to a byte, so that no number is the start of another.
        let mut rest = section;
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
        bytes.extend_from_slice(key);
        CacheKey { hash: self.hasher.hash_one(&bytes[..]), bytes }
    }

    /// If the key is known here, what `read` makes of its version and value.
    pub fn get<T>(&self, key: &CacheKey, read: impl Fn(Version, &[u8]) -> T) -> Option<Option<T>> {
        let Shard { entries, offsets, is_complete, .. } = &*self.shard(key).lock();
        match offsets.find(key.hash, |&at| *Packed::at(entries, at).key == *key.bytes) {
            Some(&at) => Some(Packed::at(entries, at).record().map(|(at, value)| read(at, value))),
            None => is_complete.then_some(None),
        }
    }

    pub fn insert(&self, key: &CacheKey, newest: Option<Record>) {
        // A record that would take much of the shard is not worth those that it would displace.
        let size = key.bytes.len() + newest.map_or(0, |record| record.value.len());
        if size >= self.shard_bytes / 4 {
            return self.forget(key);
        }
        let shard = &mut *self.shard(key).lock();
        shard.pack(key, newest);
        if !shard.overwrite(key) {
            shard.make_room(self.shard_bytes, &self.hasher);
            shard.append(key, &self.hasher);
        }
    }

    /// For a record that goes into a table, and that nobody has asked for yet.
    pub fn note_flushed(&self, section: u32, record: Record) {
        let key = &self.key(section, record.key);
        match record.value.len() <= MAX_UNASKED_BYTES {
            true => self.insert(key, Some(record)),
            false => self.forget(key),
        }
    }

    fn forget(&self, key: &CacheKey) {
        let mut shard = self.shard(key).lock();
        shard.remove(key);
        shard.is_complete = false;
    }

    /// For when the tables get records that it is not given.
    pub fn clear(&self) {
        self.shards.iter().for_each(|shard| *shard.lock() = Shard::default());
    }

    fn shard(&self, key: &CacheKey) -> &Mutex<Shard> {
        // The table uses the lowest and the highest bits.
        &self.shards[(key.hash >> 40) as usize % SHARDS]
    }
}

impl Shard {
    /// Leaves the entry in `scratch`, for the methods below.
    fn pack(&mut self, key: &CacheKey, newest: Option<Record>) {
        let out = &mut self.scratch;
        out.clear();
        out.shrink_to(4 << 10);
        put_length_prefixed(out, &key.bytes);
        let Some(Record { version, value, .. }) = newest else { return put_varint(out, 0) };
        put_varint(
            out,
            (varint_length(version.block) + varint_length(version.tx) + value.len()) as u64,
        );
        put_varint(out, version.block);
        put_varint(out, version.tx);
        out.extend_from_slice(value);
    }

    /// Puts the entry in the place of the key's last, if it fits there. That one goes in any case.
    fn overwrite(&mut self, key: &CacheKey) -> bool {
        let Self { entries, offsets, dead_bytes, scratch, .. } = self;
        let is_key = |&at: &u32| *Packed::at(entries, at).key == *key.bytes;
        let Ok(slot) = offsets.find_entry(key.hash, is_key) else { return false };
        let (at, room) = (*slot.get(), Packed::at(entries, *slot.get()).length);
        let fits = scratch.len() <= room;
        if fits {
            entries[at as usize..][..scratch.len()].copy_from_slice(scratch);
        } else {
            slot.remove();
        }
        *dead_bytes += if fits { room - scratch.len() } else { room };
        fits
    }

    fn remove(&mut self, key: &CacheKey) {
        let is_key = |&at: &u32| *Packed::at(&self.entries, at).key == *key.bytes;
        if let Ok(slot) = self.offsets.find_entry(key.hash, is_key) {
            self.dead_bytes += Packed::at(&self.entries, slot.remove().0).length;
        }
    }

    fn make_room(&mut self, budget_bytes: usize, hasher: &RandomState) {
        while !self.entries.is_empty()
            && self.entries.len() + self.scratch.len() > self.room_for_entries(budget_bytes)
        {
            self.compact(hasher);
        }
        let (needed, room) = (self.scratch.len(), self.room_for_entries(budget_bytes));
        let length = self.entries.len();
        if length + needed > self.entries.capacity() {
            self.entries.reserve_exact((length / 2).min(room.saturating_sub(length)).max(needed));
        } else if self.entries.capacity() > room {
            self.entries.shrink_to(room.max(length + needed));
        }
    }

    /// What the table of offsets leaves, once it has taken one more.
    fn room_for_entries(&self, budget_bytes: usize) -> usize {
        let must_double = self.offsets.len() == self.offsets.capacity();
        budget_bytes.saturating_sub(self.offsets.allocation_size() << usize::from(must_double))
    }

    /// Closes the gaps, and forgets the older half unless that alone frees a quarter.
    #[cold]
    fn compact(&mut self, hasher: &RandomState) {
        let is_enough = self.dead_bytes > self.entries.len() / 4;
        let first_kept = if is_enough { 0 } else { self.entries.len() / 2 };
        self.is_complete &= is_enough;
        let mut kept: Vec<_> =
            self.offsets.drain().filter(|&at| at as usize >= first_kept).collect();
        kept.sort_unstable();
        let mut end = 0;
        for at in kept {
            let Packed { key, length, .. } = Packed::at(&self.entries, at);
            let hash = hasher.hash_one(key);
            self.entries.copy_within(at as usize..at as usize + length, end);
            self.index(hash, end, hasher);
            end += length;
        }
        self.entries.truncate(end);
        self.dead_bytes = 0;
    }

    fn append(&mut self, key: &CacheKey, hasher: &RandomState) {
        let at = self.entries.len();
        self.entries.extend_from_slice(&self.scratch);
        self.index(key.hash, at, hasher);
    }

    fn index(&mut self, hash: u64, at: usize, hasher: &RandomState) {
        let rehash = |&at: &u32| hasher.hash_one(Packed::at(&self.entries, at).key);
        self.offsets.insert_unique(hash, at as u32, rehash);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fastrand::Rng;

    use super::*;

    const KEYS: u32 = 20_000;

    /// Writes keys at random, holds each answer against a map, and gives the share that it knew.
    fn share_known(memory_bytes: usize, longest_value: usize) -> f64 {
        let (cache, rng) = (Cache::new(memory_bytes, true), &mut Rng::with_seed(1));
        let (mut model, mut known) = (HashMap::new(), 0);
        let key = |number: u32| cache.key(number % 300, &(number / 300).to_be_bytes());
        for step in 0..10 * KEYS {
            let (number, version) = (rng.u32(..KEYS), Version::new(step.into(), rng.u64(..200)));
            let value = vec![step as u8; rng.usize(..=longest_value)];
            let name = (number / 300).to_be_bytes();
            cache.note_flushed(number % 300, Record { key: &name, version, value: &value });
            model.insert(number, (version, value));

            let number = rng.u32(..KEYS);
            if let Some(answer) = cache.get(&key(number), |at, value| (at, value.to_vec())) {
                assert_eq!(answer.as_ref(), model.get(&number));
                known += 1;
            }
        }
        for shard in &cache.shards {
            let Shard { entries, offsets, .. } = &*shard.lock();
            let used = entries.capacity() + offsets.allocation_size();
            assert!(used <= memory_bytes / SHARDS, "{used}");
        }
        f64::from(known) / f64::from(10 * KEYS)
    }

    #[test]
    fn while_all_keys_fit_it_knows_the_absent_ones_too() {
        assert_eq!(share_known(64 * KEYS as usize, 12), 1.0);
    }

    #[test]
    fn a_cache_that_is_too_small_forgets_and_is_never_wrong() {
        for (memory_bytes, longest_value) in
            [(256 << 10, 12), (256 << 10, 2_000), (64 << 20, 4_000)]
        {
            assert!((0.001..0.9).contains(&share_known(memory_bytes, longest_value)));
        }
        assert!(share_known(0, 12) < 0.01);
    }
}
