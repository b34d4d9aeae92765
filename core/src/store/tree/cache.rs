//! The newest record that the tables hold for keys in recent use, or that they hold none.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::memtable::Memtable;
use super::page::Record;
use crate::ledger::Version;

/// Enough that workers seldom meet.
const SHARDS: usize = 64;

/// A shard that is full starts afresh. Keys that are hot come back at the cost of a read each, and
/// a hit has no order of use to keep up.
pub(super) struct Cache {
    shards: Vec<Mutex<Memtable>>,
    shard_bytes: usize,
    hasher: RandomState,
}

/// A key, with its section in front.
pub(super) struct CacheKey(SmallVec<[u8; 128]>);

impl CacheKey {
    pub fn new(section: &[u8], key: &[u8]) -> Self {
        let mut bytes = SmallVec::from_slice(&section.len().to_ne_bytes());
        bytes.extend_from_slice(section);
        bytes.extend_from_slice(key);
        Self(bytes)
    }
}

impl Cache {
    pub fn new(memory_bytes: usize) -> Self {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        Self { shards, shard_bytes: memory_bytes / SHARDS, hasher: RandomState::default() }
    }

    /// If the key is known here, what `read` makes of its version and value.
    pub fn get<T>(&self, key: &CacheKey, read: impl Fn(Version, &[u8]) -> T) -> Option<Option<T>> {
        let shard = self.shard(key).lock();
        let Record { version, value, .. } = shard.versions(&key.0).next()?;
        Some((!value.is_empty()).then(|| read(version, value)))
    }

    /// An empty value stands for no record: no section that is cached has such values.
    pub fn insert(&self, key: &CacheKey, newest: Option<Record>) {
        let (version, value) = newest.map(|r| (r.version, r.value)).unwrap_or_default();
        let mut shard = self.shard(key).lock();
        shard.insert(Record { key: &key.0, version, value });
        if shard.memory_bytes() > self.shard_bytes {
            *shard = Memtable::default();
        }
    }

    fn shard(&self, key: &CacheKey) -> &Mutex<Memtable> {
        &self.shards[self.hasher.hash_one(key.0.as_slice()) as usize % SHARDS]
    }
}
