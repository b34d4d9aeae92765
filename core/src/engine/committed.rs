//! The state after the last committed block, as the engines read it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::ledger::{Entry, KeyRange, KeyRef, Version};
use crate::rules::KeyName;
use crate::store::{ChannelStore, StoreError};

pub(crate) trait Committed {
    fn latest(&self, key: KeyRef) -> Option<Entry>;
    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Entry)>;
    fn first_use(&self, id: &str) -> Option<Version>;
}

/// Reads a store on behalf of the rules, which know no errors. It answers "absent" when a read
/// fails, so nothing that came of it may be used before [`StoreReader::finish`].
pub(crate) struct StoreReader<'a> {
    store: &'a ChannelStore,
    failure: OnceCell<StoreError>,
}

impl<'a> StoreReader<'a> {
    pub fn new(store: &'a ChannelStore) -> Self {
        Self { store, failure: OnceCell::new() }
    }

    pub fn finish(self) -> Result<(), StoreError> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn or_absent<T: Default>(&self, result: Result<T, StoreError>) -> T {
        result.map_err(|error| self.failure.set(error)).unwrap_or_default()
    }
}

impl Committed for StoreReader<'_> {
    fn latest(&self, key: KeyRef) -> Option<Entry> {
        self.or_absent(self.store.latest(key))
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Entry)> {
        self.or_absent(self.store.scan(range))
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        self.or_absent(self.store.first_use(id))
    }
}

/// The keys that exist in `block`, where `newer` entries hide `committed` ones.
pub(super) fn overlay(
    committed: Vec<(KeyName, Entry)>,
    newer: impl IntoIterator<Item = (KeyName, Entry)>,
    block: u64,
) -> Vec<(KeyName, Version)> {
    let mut entries = BTreeMap::from_iter(committed);
    entries.extend(newer);
    let live = entries.into_iter().filter(|(_, entry)| entry.is_live_in(block));
    live.map(|(name, entry)| (name, entry.version)).collect()
}
