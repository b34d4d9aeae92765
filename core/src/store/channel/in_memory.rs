//! A channel with no folder: hash tables of the state and the ids, and each verdict.

use super::ChannelStore;
use crate::store::file::Durability;
use crate::store::{Result, StoreError};

impl ChannelStore {
    /// Whether it keeps earlier versions of keys, and the calls and sets of transactions.
    pub fn keeps_history(&self) -> bool {
        self.lease.durability() != Durability::InMemory
    }

    /// Drops superseded versions once memory is full. Those of a snapshot at the start stay, since
    /// a commit hash on CouchDB can depend on them.
    pub(super) fn shed_history(&self) -> Result<()> {
        let bytes = self.max_unflushed_bytes;
        let journal_bytes = self.journal.lock().length() as usize;
        let used = || self.main.unflushed_bytes() + self.ids.unflushed_bytes() + journal_bytes;
        if used() <= bytes {
            return Ok(());
        }
        self.main.drop_superseded(self.first_block()?.unwrap_or(u64::MAX));
        // With less room than this it would soon be done for every block.
        if used() > bytes / 8 * 7 { Err(StoreError::OutOfMemory { bytes }) } else { Ok(()) }
    }
}
