//! Loads the state and the ids of a snapshot into an empty store.

use foldhash::HashMap;

use super::{Error, Scope};
use crate::channel::ChannelConfig;
use crate::ledger::proto::{CollectionPackage, Message};
use crate::ledger::{Entry, KeyRef};
use crate::snapshot_format::{Part, Row, Snapshot, SnapshotError};
use crate::store::{BlockCommit, BlockContents, BlockInfo, ChannelStore};

/// The snapshot's last block is stored as one without transactions.
pub(super) fn import(
    snapshot: &Snapshot,
    mut info: BlockInfo,
    scope: &Scope,
    store: &ChannelStore,
) -> Result<(), Error> {
    let metadata = snapshot.metadata();
    let number = metadata.last_block;
    let lifetimes = import_collections(snapshot, store)?;
    for row in snapshot.rows(Part::TransactionIds) {
        store.import_id(&String::from_utf8_lossy(&row?.key), number)?;
    }
    for row in snapshot.rows(Part::PublicState).chain(snapshot.rows(Part::PrivateHashes)) {
        let row = row?;
        let (key, mut entry) = (row.state_key(), entry_of(&row));
        if matches!(scope, Scope::Sparse(filter) if !filter.holds(key.namespace)) {
            continue;
        }
        if key == KeyRef::CHANNEL_CONFIG {
            info.config_block = entry.version.block;
            let config = ChannelConfig::from_envelope(&metadata.channel, &row.record.value);
            if let Some(error) = config.err().filter(|error| !error.cannot_judge()) {
                let problem = format!("has a configuration that is refused: {error}");
                return Err(SnapshotError::damaged(&metadata.path, problem).into());
            }
        }
        let lifetime = key.collection.and_then(|name| lifetimes.get(key.namespace)?.get(name));
        let last_block = lifetime.and_then(|&blocks| entry.version.expiry(blocks));
        // A peer removes a key only on reaching that block.
        entry.expires_after = last_block.filter(|&last| last > number);
        store.import_entry(key, &entry)?;
    }
    let contents = BlockContents::encode(number, &[]);
    Ok(store.commit(BlockCommit { info, contents, verdicts: &[], updates: &[] })?)
}

/// The block-to-live of each chaincode's collections, by its newest definition.
type Lifetimes = HashMap<String, HashMap<String, u64>>;

fn import_collections(snapshot: &Snapshot, store: &ChannelStore) -> Result<Lifetimes, Error> {
    let mut lifetimes = Lifetimes::default();
    for row in snapshot.rows(Part::CollectionHistory) {
        let row = row?;
        store.import_collections(&row.key, &row.record.value)?;
        let (chaincode, _) = row.collections_owner().unwrap_or_default();
        lifetimes.entry(chaincode.into()).or_insert_with(|| {
            let listed = CollectionPackage::decode(&row.record.value).unwrap_or_default();
            // Of two with one name, the first counts.
            let listed = listed.collections.into_iter().rev().filter_map(|config| config.fixed);
            listed.map(|collection| (collection.name.into(), collection.block_to_live)).collect()
        });
    }
    Ok(lifetimes)
}

fn entry_of(Row { record, .. }: &Row) -> Entry {
    Entry {
        value: Some(record.value[..].into()),
        metadata: Some(&record.metadata[..]).filter(|bytes| !bytes.is_empty()).map(Into::into),
        ..Entry::deleted(record.version.unwrap_or_default())
    }
}
