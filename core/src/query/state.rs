//! The state as of a block.

use super::{Keys, Ledger};
use crate::Error;
use crate::channel::Policy;
use crate::ledger::proto::{Message, MetadataEntry, MetadataWrite};
use crate::ledger::{Entry, Version};
use crate::rules::KEY_POLICY_ENTRY;

/// What a key holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyState {
    /// In a collection, the key's hash.
    pub key: Vec<u8>,
    /// The transaction that last changed its value or its metadata.
    pub version: Version,
    /// In a collection, the value's hash.
    pub value: Vec<u8>,
    /// Most keys have none.
    pub metadata: Metadata,
    /// For private data with a block-to-live, the block at whose end it goes unless written again.
    pub expires_after: Option<u64>,
}

/// The named values that a key has beside its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// As the transaction listed them. Of two with one name, the later counts.
    pub entries: Vec<(String, Vec<u8>)>,
}

impl Metadata {
    /// The key's own endorsement policy, in Fabric's policy language.
    pub fn endorsement_policy(&self) -> Option<String> {
        let (_, bytes) = self.entries.iter().rfind(|(name, _)| name == KEY_POLICY_ENTRY)?;
        Policy::describe(bytes)
    }

    pub(super) fn listing(entries: &[MetadataEntry]) -> Self {
        Self { entries: entries.iter().map(|e| (e.name.into(), e.value.into())).collect() }
    }

    /// Bytes that do not decode, which only a snapshot can bring, become an entry with no name.
    pub(super) fn of(entry: &Entry) -> Self {
        let stored = entry.metadata.as_deref().unwrap_or_default();
        match MetadataWrite::decode(stored) {
            Ok(metadata) => Self::listing(&metadata.entries),
            Err(_) => Self { entries: vec![(String::new(), stored.into())] },
        }
    }
}

impl Ledger {
    /// Those of the keys that a peer holds once it has committed block `at`, or by default the last
    /// block, in the order of their bytes. The iterator ends after an error.
    pub fn state<'a>(
        &'a self,
        keys: &'a Keys,
        at: Option<u64>,
    ) -> Result<impl Iterator<Item = Result<KeyState, Error>> + 'a, Error> {
        self.require_state_of(Some(keys.range().namespace))?;
        let block = self.block_or_last(at)?;
        self.require_history(Some(keys.range().namespace), block)?;
        let versions = self.store().scan_as_of(keys.range(), keys.collection_name(), block)?;
        Ok(versions.filter_map(move |version| match version {
            // What expires at the end of a block is gone from the state as of that block.
            Ok((_, entry)) if !entry.is_live_in(block.saturating_add(1)) => None,
            Ok((key, entry)) => Some(Ok(KeyState {
                key: key.into_vec(),
                version: entry.version,
                value: entry.value.as_deref()?.into(),
                metadata: Metadata::of(&entry),
                expires_after: entry.expires_after,
            })),
            Err(error) => Some(Err(error.into())),
        }))
    }
}
