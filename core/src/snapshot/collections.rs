//! The history of collection definitions, which a peer keeps beside its state.
//!
//! A block adds an entry for each chaincode that it defines, changed or not, if that has collections.

use std::collections::BTreeMap;

use crate::ledger::proto::{CollectionPackage, Message};
use crate::ledger::{KeyRange, KeyRef, Version};
use crate::rules::{
    FIELDS_PREFIX, LIFECYCLE, LSCC, LSCC_COLLECTIONS_SUFFIX, METADATA_PREFIX, field_bytes,
};
use crate::snapshot_format::{Row, collections_key};
use crate::store::{ChannelStore, StoreError};

/// The rows as of `block` in order, each with the transaction that added it if the store has that.
/// `start` is the genesis block, or the last block of the snapshot that the channel started from.
pub(super) fn history(
    store: &ChannelStore,
    start: u64,
    block: u64,
) -> Result<Vec<(Row, Option<Version>)>, StoreError> {
    let imported = store.imported_collections()?.into_iter();
    let mut rows: BTreeMap<_, _> = imported.map(|(key, value)| (key, (value, None))).collect();
    // A genesis block defines nothing, and a snapshot brought its own history.
    let own_blocks = start + 1..=block;
    for (chaincode, version) in definitions(store)? {
        if own_blocks.contains(&version.block)
            && let Some(package) = package(store, &chaincode, version.block)?
        {
            let key = collections_key(&chaincode, version.block);
            rows.entry(key).or_insert((package, Some(version)));
        }
    }
    Ok(rows.into_iter().map(|(key, (value, writer))| (Row::plain(key, value), writer)).collect())
}

/// Every write that a peer takes for a new definition (`UpdatedChaincodes`).
fn definitions(store: &ChannelStore) -> Result<Vec<(String, Version)>, StoreError> {
    let mut found = Vec::new();
    for namespace in [LIFECYCLE, LSCC] {
        for item in store.history(KeyRange { namespace, start: &[], end: None }, None)? {
            let (key, entry) = item?;
            let key = String::from_utf8_lossy(&key);
            let chaincode = match namespace {
                LSCC => key.split('~').next().filter(|_| entry.value.is_some()),
                _ => (key.strip_prefix(FIELDS_PREFIX).and_then(|k| k.strip_suffix("/Sequence")))
                    .filter(|name| !name.contains('/')),
            };
            found.extend(chaincode.map(|name| (name.into(), entry.version)));
        }
    }
    Ok(found)
}

/// The chaincode's collections after `block`, if it has any (`ChaincodeInfo`).
fn package(store: &ChannelStore, name: &str, block: u64) -> Result<Option<Vec<u8>>, StoreError> {
    let read = |namespace, key: &str| {
        let entry = store.as_of(KeyRef::public(namespace, key), block)?;
        Ok::<_, StoreError>(entry.and_then(|entry| entry.value))
    };
    let listed =
        |bytes| CollectionPackage::decode(bytes).ok().filter(|p| !p.collections.is_empty());
    let stored;
    Ok(if read(LIFECYCLE, &format!("{METADATA_PREFIX}{name}"))?.is_some() {
        // A peer encoded these bytes, so encoding them again would only lose unknown fields.
        stored = read(LIFECYCLE, &format!("{FIELDS_PREFIX}{name}/Collections"))?;
        stored.as_deref().and_then(field_bytes).filter(|&b| listed(b).is_some()).map(Into::into)
    } else if read(LSCC, name)?.is_some() {
        stored = read(LSCC, &format!("{name}{LSCC_COLLECTIONS_SUFFIX}"))?;
        stored.as_deref().and_then(listed).map(|package| package.encode())
    } else {
        None
    })
}
