//! What the meters show at one moment.

/// The figures of a run so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reading {
    /// In the order in which a block passes through them.
    pub stages: Vec<StageTime>,
    /// Empty for the serial engine, which has none.
    pub queues: Vec<QueueDepth>,
    pub caches: Vec<CacheUse>,
}

/// Summed over threads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTime {
    pub name: &'static str,
    /// Whether a channel's blocks pass through it one thread at a time.
    pub is_serial: bool,
    pub cpu_seconds: f64,
    /// It includes waiting for the disk, for a lock and for a core.
    pub wall_seconds: Option<f64>,
}

/// In transactions, taken as each block is committed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueDepth {
    pub name: &'static str,
    pub last: u64,
    pub mean: f64,
    pub max: u64,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheUse {
    pub name: &'static str,
    pub hits: u64,
    pub misses: u64,
}
