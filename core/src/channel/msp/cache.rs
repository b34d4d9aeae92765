//! Judged identities by their bytes, shared by all threads and bounded in size.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;

use super::Identity;
use crate::meters::{self, Cache};

/// Enough that a channel's few endorsers seldom share a lock.
const SHARDS: usize = 64;
/// What a judged identity takes beyond its serialised bytes, roughly.
const OVERHEAD_BYTES: usize = 600;
/// A full shard forgets one entry in this many.
const EVICTION_STRIDE: u64 = 8;

pub(super) struct IdentityCache {
    hasher: RandomState,
    shard_budget_bytes: AtomicUsize,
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
            shard_budget_bytes: AtomicUsize::new(budget_bytes / SHARDS),
            shards: Box::new(std::array::from_fn(|_| Shard::default())),
        }
    }

    /// A shard that holds more shrinks when it next takes an identity.
    pub fn set_budget(&self, bytes: usize) {
        self.shard_budget_bytes.store(bytes / SHARDS, Relaxed);
    }

    #[inline]
    pub fn get(&self, serialized: &[u8]) -> Option<Arc<Identity>> {
        let hash = self.hasher.hash_one(serialized);
        self.shard(hash).read().find(hash, serialized)
    }

    /// No lock is held while `judge` runs, so two threads may both judge a new identity.
    #[inline]
    pub fn get_or_judge(
        &self,
        serialized: &[u8],
        judge: impl FnOnce() -> Identity,
    ) -> Arc<Identity> {
        let hash = self.hasher.hash_one(serialized);
        let shard = self.shard(hash);
        let known = shard.read().find(hash, serialized);
        meters::count(Cache::Identities, known.is_some());
        if let Some(known) = known {
            return known;
        }
        let judged = Arc::new(judge());
        shard.write().insert(hash, judged, self.shard_budget_bytes.load(Relaxed))
    }

    fn shard(&self, hash: u64) -> &RwLock<Entries> {
        // The table uses the lowest and the highest bits.
        &self.shards[(hash >> 32) as usize % SHARDS].0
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::channel::msp::Standing;

    const BUDGET_IDENTITIES: usize = 6_400;

    /// Asks for each of `count` identities in turn, and gives the number that had to be judged.
    fn misses(cache: &IdentityCache, count: usize) -> usize {
        let mut misses = 0;
        for serialized in (0..count as u64).map(u64::to_be_bytes) {
            let identity = cache.get_or_judge(&serialized, || {
                misses += 1;
                Identity::new(&serialized, "", "", Standing::Idemix)
            });
            assert_eq!(**identity.serialized(), serialized);
        }
        misses
    }

    fn cache() -> IdentityCache {
        IdentityCache::new(BUDGET_IDENTITIES * (size_of::<u64>() + OVERHEAD_BYTES))
    }

    fn held(cache: &IdentityCache) -> usize {
        cache.shards.iter().map(|shard| shard.0.read().table.len()).sum()
    }

    #[test]
    fn identities_that_fit_are_judged_once() {
        let cache = cache();
        assert_eq!([misses(&cache, 1_000), misses(&cache, 1_000)], [1_000, 0]);
    }

    #[test]
    fn a_flood_stays_within_the_budget() {
        let cache = cache();
        misses(&cache, 5 * BUDGET_IDENTITIES);
        assert!((BUDGET_IDENTITIES * 3 / 4..=BUDGET_IDENTITIES).contains(&held(&cache)));
    }

    #[test]
    fn a_lowered_budget_is_kept() {
        let cache = cache();
        misses(&cache, BUDGET_IDENTITIES / 2);
        cache.set_budget(BUDGET_IDENTITIES / 10 * (size_of::<u64>() + OVERHEAD_BYTES));
        misses(&cache, BUDGET_IDENTITIES);
        assert!((1..=BUDGET_IDENTITIES / 10).contains(&held(&cache)));
    }

    #[test]
    fn an_identity_that_would_fill_its_shard_is_not_kept() {
        let (cache, huge) = (cache(), vec![0; 1 << 20]);
        cache.get_or_judge(&huge, || Identity::new(&huge, "", "", Standing::Idemix));
        assert_eq!(held(&cache), 0);
    }
}
