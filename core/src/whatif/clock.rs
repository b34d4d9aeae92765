//! Arrival times, which no ledger holds: the clients' timestamps, bent to fit the recorded blocks.

use std::time::Duration;

use crate::ordering::BatchLimits;

/// Keeps a wild timestamp from overflowing the clock.
const MAX_GAP: Duration = Duration::from_secs(86_400);

/// Under the channel's own limits, its times cut the very blocks that were recorded.
#[derive(Default)]
pub(super) struct Clock {
    now: Duration,
    /// The timestamp, in nanoseconds, that `now` stands for.
    stamp: Option<i128>,
    /// The timeout and the bytes of the last block, unless its own content filled it.
    open: Option<(Duration, usize)>,
}

/// What the clock needs of a transaction.
pub(super) struct Arrival {
    pub stamp: Option<(i64, i32)>,
    pub bytes: usize,
}

impl Clock {
    /// The times of a block's transactions, and whether the first arrived to find the previous
    /// block too full. It cannot have if it `saw_previous`, the writes of that block.
    pub fn times(
        &mut self,
        block: &[Arrival],
        limits: BatchLimits,
        saw_previous: bool,
    ) -> (Vec<Duration>, bool) {
        let stamps = self.stamps(block, limits.timeout);
        let since = |earlier: i128, later: i128| {
            Duration::from_nanos((later - earlier).clamp(0, MAX_GAP.as_nanos() as i128) as u64)
        };
        let mut start = self.now + since(self.stamp.unwrap_or(stamps[0]), stamps[0]);
        let mut has_overflowed = false;
        if let Some((deadline, bytes)) = self.open {
            has_overflowed =
                start < deadline && !saw_previous && bytes + block[0].bytes > limits.bytes;
            start = if has_overflowed { start } else { start.max(deadline) };
        }
        let longest = limits.timeout.saturating_sub(Duration::from_nanos(1));
        let times: Vec<_> =
            stamps.iter().map(|&stamp| start + since(stamps[0], stamp).min(longest)).collect();

        let bytes = block.iter().map(|tx| tx.bytes).sum();
        let is_open = block.len() < limits.transactions as usize && bytes <= limits.bytes;
        self.open = is_open.then_some((start + limits.timeout, bytes));
        (self.now, self.stamp) = (times[times.len() - 1], stamps.last().copied());
        (times, has_overflowed)
    }

    /// A configuration ends the block before it at once.
    pub fn interrupt(&mut self) -> Duration {
        self.open = None;
        self.now
    }

    /// Rising, and none far from the block's median, since clients' clocks differ.
    fn stamps(&self, block: &[Arrival], timeout: Duration) -> Vec<i128> {
        let nanos = |(seconds, nanos)| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        let mut known: Vec<_> = block.iter().filter_map(|tx| tx.stamp.map(nanos)).collect();
        known.sort_unstable();
        let Some(&median) = known.get(known.len() / 2) else {
            return vec![self.stamp.unwrap_or(0); block.len()];
        };
        let reach = timeout.as_nanos() as i128;
        let least = self.stamp.filter(|&previous| previous <= median).unwrap_or(i128::MIN);
        let stamp = |index: usize| known[index * known.len() / block.len()];
        (0..block.len())
            .map(|i| stamp(i).clamp(least.max(median - reach), median + reach))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ordering::Cutter;

    #[test]
    fn any_timestamps_give_back_the_recorded_blocks() {
        let limits = BatchLimits { transactions: 4, bytes: 100, timeout: Duration::from_secs(2) };
        let mut random = fastrand::Rng::with_seed(1);
        let (mut clock, mut cutter) = (Clock::default(), Cutter::new(limits, None));
        let (mut recorded, mut cut) = (Vec::new(), Vec::new());
        for number in 0..2000 {
            let stamps = [None, Some(i64::MIN), Some(i64::MAX), Some(number), Some(number + 1)];
            let count = random.usize(1..=4);
            let arrival = |_| Arrival {
                stamp: stamps[random.usize(..5)].map(|seconds| (seconds, random.i32(..))),
                bytes: random.usize(1..if count == 1 { 150 } else { 100 / count }),
            };
            let block: Vec<_> = (0..count).map(arrival).collect();
            for (tx, time) in block.iter().zip(clock.times(&block, limits, random.bool()).0) {
                cut.extend(cutter.push(number, tx.bytes, [].into_iter(), time));
            }
            recorded.push(vec![number; count]);
        }
        cut.extend(cutter.cut());
        assert_eq!(cut, recorded);
    }
}
