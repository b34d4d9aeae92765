//! What a read says about the height of the peer on which it was made.

use std::ops::RangeInclusive;

use super::lag::MAX_LAG;
use crate::StoreError;
use crate::ledger::proto::RangeResults;
use crate::ledger::{KeyRange, KeyRef, RangeRead, Version};
use crate::rules::{KeyName, summarise};
use crate::store::ChannelStore;

/// Each look at a range reads all of it.
const MAX_RANGE_LOOKS: usize = 16;

/// The heights, as counts of blocks, at which a peer would have given this answer. `None` if no
/// recent one would.
pub(super) type Heights = Option<RangeInclusive<u64>>;

/// Looks back from a transaction's block.
pub(super) struct Witness<'a> {
    pub store: &'a ChannelStore,
    pub block: u64,
    /// Then its reads are known to be current, which saves most looks.
    pub is_valid: bool,
}

impl Witness<'_> {
    pub fn of_read(&self, key: KeyRef, read: Option<Version>) -> Result<Heights, StoreError> {
        if let Some(read) = read.filter(|_| self.is_valid) {
            return Ok(Some(read.block.saturating_add(1)..=self.block));
        }
        self.walk(usize::MAX, |height| {
            let entry = self.store.as_of(key, height - 1)?;
            let live = entry.as_ref().filter(|entry| entry.is_live_in(height));
            Ok((live.map(|e| e.version) == read, entry.map(|entry| entry.version.block)))
        })
    }

    /// `keys` are all on which the results depend.
    pub fn of_range(&self, range: RangeRead, keys: KeyRange) -> Result<Heights, StoreError> {
        if keys.end.is_some_and(|end| end <= keys.start) {
            return Ok(Some(0..=self.block));
        }
        self.walk(MAX_RANGE_LOOKS, |height| {
            let (mut live, mut changed) = (Vec::new(), None);
            for item in self.store.scan_as_of(keys, None, height - 1)? {
                let (name, entry) = item?;
                changed = changed.max(Some(entry.version.block));
                live.extend(
                    (!self.is_valid && entry.value.is_some()).then_some((name, entry.version)),
                );
            }
            Ok((self.is_valid || are_results_of(range, &live), changed))
        })
    }

    /// Whether this version brought the key into being.
    pub fn is_creation(&self, key: KeyRef, version: Version) -> Result<bool, StoreError> {
        let Some(previous) = version.block.checked_sub(1) else { return Ok(true) };
        Ok(!self.store.as_of(key, previous)?.is_some_and(|entry| entry.is_live_in(version.block)))
    }

    /// Steps back from change to change. `look` says whether the state at a height fits the read,
    /// and which block last changed it.
    fn walk(
        &self,
        looks: usize,
        mut look: impl FnMut(u64) -> Result<(bool, Option<u64>), StoreError>,
    ) -> Result<Heights, StoreError> {
        let mut height = self.block;
        for _ in 0..looks {
            if height == 0 || self.block - height > MAX_LAG.into() {
                break;
            }
            match look(height)? {
                (true, changed) => return Ok(Some(changed.map_or(0, |block| block + 1)..=height)),
                (false, Some(changed)) => height = changed,
                (false, None) => break,
            }
        }
        Ok(None)
    }
}

fn are_results_of(range: RangeRead, live: &[(KeyName, Version)]) -> bool {
    match &range.query.results {
        None => live.is_empty(),
        Some(RangeResults::Raw(raw)) => {
            let seen = raw.reads.iter().map(|r| (r.key.as_bytes(), r.version.map(Version::from)));
            seen.eq(live.iter().map(|(name, version)| (&name[..], Some(*version))))
        }
        Some(RangeResults::Merkle(summary)) => summarise(live, summary.max_degree)
            .is_some_and(|(_, hashes)| hashes.iter().map(|h| &h[..]).eq(summary.hashes.clone())),
    }
}
