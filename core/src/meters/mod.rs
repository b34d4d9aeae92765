//! Where a run's own time goes: time by stage, the depths of queues, and the hits of caches.
//!
//! Code says which [`Stage`] it is in, and the thread's stopwatch charges that to the [`Meters`]
//! of the run. A thread with no stopwatch reads no clock.

mod prometheus;
mod reading;
mod stopwatch;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

pub(crate) use prometheus::FIRST_BYTES as PROMETHEUS_FIRST_BYTES;
pub use reading::{CacheUse, QueueDepth, Reading, StageTime};
pub(crate) use stopwatch::{carried, count, during, measure, measure_thread, sample};

/// A stage that runs inside another is charged alone, so the stages add up to the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Read,
    Decode,
    Hash,
    Identify,
    Verify,
    Plan,
    Schedule,
    Judge,
    Compare,
    Store,
    Checkpoint,
    Merge,
    Other,
}

impl Stage {
    /// Each with its name, and whether a channel's blocks pass through it one thread at a time.
    const ALL: [(Self, &str, bool); 13] = [
        (Self::Read, "read", true),
        (Self::Decode, "decode", false),
        (Self::Hash, "hash", false),
        (Self::Identify, "identify", false),
        (Self::Verify, "verify", false),
        (Self::Plan, "plan", false),
        (Self::Schedule, "schedule", true),
        (Self::Judge, "judge", false),
        (Self::Compare, "compare", true),
        (Self::Store, "store", true),
        (Self::Checkpoint, "checkpoint", true),
        (Self::Merge, "merge", false),
        (Self::Other, "other", false),
    ];
}

/// What the transactions in flight wait for, in the order that [`sample`] takes them.
const QUEUES: [&str; 3] = ["prepare", "judge", "commit"];

#[derive(Clone, Copy)]
pub(crate) enum Cache {
    /// Certificates whose chain was checked before.
    Identities,
    /// Keys that were answered with no search of a table.
    State,
    /// Groups of pages whose index and filter were in memory.
    Indexes,
}

impl Cache {
    const ALL: [(Self, &str); 3] =
        [(Self::Identities, "identities"), (Self::State, "state"), (Self::Indexes, "indexes")];
}

/// The sums over all threads and channels of a run. Any thread may take a [`Reading`] at any time.
#[derive(Debug, Default)]
pub struct Meters {
    cpu_nanos: [AtomicU64; Stage::ALL.len()],
    wall_nanos: [AtomicU64; Stage::ALL.len()],
    /// Misses, and then hits.
    lookups: [[AtomicU64; 2]; Cache::ALL.len()],
    depths: Mutex<Depths>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Depths {
    samples: u64,
    last: [u64; QUEUES.len()],
    sum: [u64; QUEUES.len()],
    max: [u64; QUEUES.len()],
}

impl Meters {
    /// The figures so far. A thread adds its own each time that it passes to another stage.
    pub fn reading(&self) -> Reading {
        let seconds = |nanos: &AtomicU64| nanos.load(Relaxed) as f64 / 1e9;
        let stages = Stage::ALL.map(|(stage, name, is_serial)| StageTime {
            name,
            is_serial,
            cpu_seconds: seconds(&self.cpu_nanos[stage as usize]),
            // Outside the stages a thread mostly waits for work.
            wall_seconds: (stage != Stage::Other)
                .then(|| seconds(&self.wall_nanos[stage as usize])),
        });
        let depths = *self.depths.lock();
        let sampled = QUEUES.into_iter().enumerate().filter(|_| depths.samples > 0);
        let queues = sampled.map(|(queue, name)| QueueDepth {
            name,
            last: depths.last[queue],
            mean: depths.sum[queue] as f64 / depths.samples as f64,
            max: depths.max[queue],
        });
        let caches = Cache::ALL.map(|(cache, name)| {
            let [misses, hits] = self.lookups[cache as usize].each_ref().map(|n| n.load(Relaxed));
            CacheUse { name, hits, misses }
        });
        Reading { stages: stages.into(), queues: queues.collect(), caches: caches.into() }
    }
}
