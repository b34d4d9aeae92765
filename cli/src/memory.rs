//! `--memory`, which is the budget of a whole process.

use std::num::NonZeroUsize;
use std::thread;

use fabreplay_core::Options;

use crate::{output, size};

pub const LEAST_BYTES: usize = 128 << 20;
/// The program, its buffers, and pages that the allocator has yet to give back.
const FIXED_BYTES: usize = 96 << 20;
/// The allocator keeps pages of each size for each worker.
const WORKER_BYTES: usize = 12 << 20;
const LEAST_CACHE_BYTES: usize = 16 << 20;

pub fn parse(text: &str) -> Result<usize, String> {
    let enough = Some(size::parse(text)?).filter(|&bytes| bytes >= LEAST_BYTES);
    enough.ok_or_else(|| format!("give at least {}MiB, with its unit", LEAST_BYTES >> 20))
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// As many as are wanted, but they leave half of the free memory to the caches.
pub fn workers_within(budget: usize, wanted: usize) -> usize {
    (budget.saturating_sub(FIXED_BYTES) / 2 / WORKER_BYTES).clamp(1, wanted)
}

/// Gives the library what the process and its workers leave.
pub fn apply(budget: usize, workers: Option<usize>, options: &mut Options) {
    let workers = workers.unwrap_or_else(|| workers_within(budget, cores()));
    let left = budget.saturating_sub(FIXED_BYTES + workers * WORKER_BYTES);
    if left < LEAST_CACHE_BYTES {
        output::warn(&format!("{workers} threads may need more than --memory allows"));
    }
    options.threads = NonZeroUsize::new(workers);
    options.memory_bytes = left.max(LEAST_CACHE_BYTES);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_and_workers_fit_the_budget_on_any_machine() {
        for budget in [LEAST_BYTES, 200 << 20, 1 << 30, 64 << 30] {
            for cores in [1, 2, 32, 384] {
                let (workers, mut options) = (workers_within(budget, cores), Options::default());
                apply(budget, Some(workers), &mut options);
                assert!(options.memory_bytes + FIXED_BYTES + workers * WORKER_BYTES <= budget);
            }
        }
        assert_eq!(workers_within(1 << 30, 32), 32);
    }
}
