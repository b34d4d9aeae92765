//! Judged identities by their bytes, shared by all threads and bounded in size.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;

use super::Identity;

/// Enough that a channel's few endorsers seldom share a lock.
const SHARDS: usize = 64;
/// What a judged identity takes beyond its serialised bytes, roughly.
const OVERHEAD_BYTES: usize = 600;
/// A full shard forgets one entry in this many.
const EVICTION_STRIDE: u64 = 8;

pub(super) struct IdentityCache {
    hasher: RandomState,
    shard_budget_bytes: usize,
    shards: Box<[Shard; SHARDS]>,
}

/// Aligned so that readers of different shards write to different cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Shard(RwLock<Entries>);

#[derive(Default)]
struct Entries {
    table: HashTable<(u64, Arc<Identity>)>,
    bytes: usize,
}

impl IdentityCache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            hasher: RandomState::default(),
            shard_budget_bytes: budget_bytes / SHARDS,
            shards: Box::new(std::array::from_fn(|_| Shard::default())),
        }
    }

    /// No lock is held while `judge` runs, so two threads may both judge a new identity.
    #[inline]
    pub fn get_or_judge(
        &self,
        serialized: &[u8],
        judge: impl FnOnce() -> Identity,
    ) -> Arc<Identity> {
        let hash = self.hasher.hash_one(serialized);
        // The table uses the lowest and the highest bits.
        let shard = &self.shards[(hash >> 32) as usize % SHARDS].0;
        if let Some(known) = shard.read().find(hash, serialized) {
            return known;
        }
        let judged = Arc::new(judge());
        shard.write().insert(hash, judged, self.shard_budget_bytes)
    }
}

impl Entries {
    #[inline]
    fn find(&self, hash: u64, serialized: &[u8]) -> Option<Arc<Identity>> {
        let (_, known) = self.table.find(hash, |(_, known)| **known.serialized() == *serialized)?;
        Some(Arc::clone(known))
    }

    #[cold]
    fn insert(&mut self, hash: u64, identity: Arc<Identity>, budget_bytes: usize) -> Arc<Identity> {
        if let Some(known) = self.find(hash, identity.serialized()) {
            return known;
        }
        let Some(room) = budget_bytes.checked_sub(weight(&identity)) else { return identity };
        // Victims are arbitrary. That costs a hit nothing, and when more clients take turns than
        // fit, most still hit, where evicting the oldest would make every one miss.
        let mut turn = hash % EVICTION_STRIDE;
        while self.bytes > room {
            self.table.retain(|(_, known)| {
                turn += 1;
                let evict = turn.is_multiple_of(EVICTION_STRIDE);
                self.bytes -= if evict { weight(known) } else { 0 };
                !evict
            });
        }
        self.bytes += weight(&identity);
        self.table.insert_unique(hash, (hash, Arc::clone(&identity)), |&(hash, _)| hash);
        identity
    }
}

fn weight(identity: &Identity) -> usize {
    identity.serialized().len() + OVERHEAD_BYTES
}

impl fmt::Debug for IdentityCache {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("IdentityCache").finish_non_exhaustive()
    }
}
