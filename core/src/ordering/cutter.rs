//! Cuts a stream of transactions into blocks by count, bytes, timeout and, if asked, unique keys.

use std::mem;
use std::time::Duration;

use foldhash::HashSet;

use super::KeyId;

/// When an orderer ends a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchLimits {
    /// The most transactions in a block: Fabric's `MaxMessageCount`.
    pub transactions: u32,
    /// The most bytes, unless one transaction alone is larger: `PreferredMaxBytes`.
    pub bytes: usize,
    /// The longest that a block's first transaction waits: `BatchTimeout`.
    pub timeout: Duration,
}

impl Default for BatchLimits {
    fn default() -> Self {
        Self { transactions: 100, bytes: 2 << 20, timeout: Duration::from_secs(2) }
    }
}

/// The open block. It has no clock: the caller says when each item arrives.
#[derive(Debug)]
pub(crate) struct Cutter<T> {
    pub limits: BatchLimits,
    /// The most different keys in a block, unless one transaction alone names more.
    key_limit: Option<usize>,
    pending: Vec<T>,
    pending_bytes: usize,
    pending_keys: HashSet<KeyId>,
    deadline: Option<Duration>,
}

impl<T> Cutter<T> {
    pub fn new(limits: BatchLimits, key_limit: Option<usize>) -> Self {
        let (pending, pending_keys) = Default::default();
        Self { limits, key_limit, pending, pending_bytes: 0, pending_keys, deadline: None }
    }

    /// Takes in an item and returns the blocks that its arrival completes.
    ///
    /// Fabric v2.5.16, `blockcutter.Ordered`. `bytes` counts an envelope's payload and signature.
    pub fn push(
        &mut self,
        item: T,
        bytes: usize,
        keys: impl Iterator<Item = KeyId> + Clone,
        now: Duration,
    ) -> Vec<Vec<T>> {
        let mut blocks = Vec::new();
        let is_late = self.deadline.is_some_and(|deadline| deadline <= now);
        if is_late || self.pending_bytes + bytes > self.limits.bytes {
            blocks.extend(self.cut());
        }
        if let Some(limit) = self.key_limit {
            self.pending_keys.extend(keys.clone());
            if self.pending_keys.len() > limit {
                blocks.extend(self.cut());
                self.pending_keys.extend(keys);
            }
        }
        self.deadline.get_or_insert(now + self.limits.timeout);
        self.pending.push(item);
        self.pending_bytes += bytes;
        if !self.has_room_for(0, 0, 0) {
            blocks.extend(self.cut());
        }
        blocks
    }

    /// Whether the block stays open after this many more items, bytes and new keys.
    pub fn has_room_for(&self, count: usize, bytes: usize, keys: usize) -> bool {
        self.pending.len() + count < self.limits.transactions as usize
            && self.pending_bytes + bytes <= self.limits.bytes
            && self.key_limit.is_none_or(|limit| self.pending_keys.len() + keys <= limit)
    }

    pub fn counts_keys(&self) -> bool {
        self.key_limit.is_some()
    }

    /// When the open block times out, if there is one.
    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// Ends the open block, if there is one.
    pub fn cut(&mut self) -> Option<Vec<T>> {
        self.pending_bytes = 0;
        self.pending_keys.clear();
        self.deadline.take().map(|_| mem::take(&mut self.pending))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::KeyRef;

    /// The sizes in each block, for arrivals given as (second, size).
    fn blocks(arrivals: &[(u64, usize)]) -> Vec<Vec<usize>> {
        let limits = BatchLimits { transactions: 3, bytes: 100, timeout: Duration::from_secs(2) };
        let mut cutter = Cutter::new(limits, None);
        let mut blocks = Vec::new();
        for &(second, bytes) in arrivals {
            blocks.extend(cutter.push(bytes, bytes, [].into_iter(), Duration::from_secs(second)));
        }
        blocks.extend(cutter.cut());
        blocks
    }

    #[test]
    fn a_block_ends_at_the_count() {
        assert_eq!(blocks(&[(0, 1), (0, 2), (0, 3), (0, 4)]), [vec![1, 2, 3], vec![4]]);
    }

    #[test]
    fn a_block_may_reach_the_byte_limit_but_not_pass_it() {
        assert_eq!(blocks(&[(0, 60), (0, 40), (0, 1)]), [vec![60, 40], vec![1]]);
    }

    #[test]
    fn an_oversized_transaction_sits_alone() {
        assert_eq!(blocks(&[(0, 1), (0, 101), (0, 2)]), [[1], [101], [2]]);
    }

    #[test]
    fn a_block_may_reach_the_key_limit_but_not_pass_it() {
        let (mut cutter, mut blocks) = (Cutter::new(BatchLimits::default(), Some(3)), Vec::new());
        for names in ["a b", "b c", "a a c", "d", "e f g h", "e"] {
            let keys = names.split(' ').map(|name| KeyId::of(KeyRef::public("", name)));
            blocks.extend(cutter.push(names, 1, keys, Duration::ZERO));
        }
        blocks.extend(cutter.cut());
        assert_eq!(blocks, [vec!["a b", "b c", "a a c"], vec!["d"], vec!["e f g h"], vec!["e"]]);
    }

    #[test]
    fn the_timeout_runs_from_the_first_transaction_of_each_block() {
        assert_eq!(blocks(&[(0, 1), (1, 2), (2, 3), (3, 4)]), [[1, 2], [3, 4]]);
        assert_eq!(blocks(&[(0, 60), (1, 50), (2, 5)]), [vec![60], vec![50, 5]]);
    }
}
