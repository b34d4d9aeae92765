//! Keeps lagging endorsers going when early abort slows the blocks down.

use std::time::Duration;

use super::BatchLimits;

/// Endorsers that are some blocks behind commit one whenever another is cut. Aborted calls fill no
/// block, but the endorsers do not wait for that: they also commit one when a block would have been
/// cut had every call been sent. This tallies the calls since they last did.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    calls: u32,
    bytes: usize,
    first: Option<Duration>,
    has_aborts: bool,
}

impl Pace {
    /// Notes a call that cut no block, and says whether the endorsers move on all the same.
    pub fn note(&mut self, bytes: usize, now: Duration, is_aborted: bool, by: BatchLimits) -> bool {
        self.calls = self.calls.saturating_add(1);
        self.bytes += bytes;
        self.has_aborts |= is_aborted;
        let is_late = now >= *self.first.get_or_insert(now) + by.timeout;
        self.has_aborts && (self.calls >= by.transactions || self.bytes > by.bytes || is_late)
    }
}
