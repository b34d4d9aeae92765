//! What a valid transaction does to the state (`prepareTxOps`).

use smallvec::SmallVec;

use super::View;
use crate::ledger::proto::{Message, MetadataEntry, MetadataWrite};
use crate::ledger::{Change, Entry, KeyRef, NamespaceSet, Update};

const VALUE: u8 = 1;
const METADATA: u8 = 2;
const METADATA_CLEARED: u8 = 4;
const DELETE: u8 = 8;

/// One update for each key that changes. `block_to_live` takes a namespace and a collection, and
/// gives 0 for data that never expires.
pub(crate) fn updates<'a>(
    namespaces: impl Iterator<Item = &'a NamespaceSet<'a>>,
    view: &impl View,
    mut block_to_live: impl FnMut(&str, &str) -> u64,
) -> Vec<Update> {
    let mut changes: SmallVec<[_; 8]> = namespaces.flat_map(NamespaceSet::changes).collect();
    changes.sort_by_key(|(key, _)| *key);
    let mut updates = Vec::with_capacity(changes.len());
    for of_one_key in changes.chunk_by(|a, b| a.0 == b.0) {
        let key = of_one_key[0].0;
        let Some(mut entry) = merge(key, of_one_key, view) else { continue };
        if let Some(collection) = key.collection.filter(|_| entry.value.is_some()) {
            entry.expires_after = entry.version.expiry(block_to_live(key.namespace, collection));
        }
        updates.push(Update { key: key.to_key(), entry });
    }
    updates
}

fn merge(key: KeyRef, changes: &[(KeyRef, Change)], view: &impl View) -> Option<Entry> {
    // Fabric adds these flags where one would expect it to set them, so a key that is listed
    // twice is not "last wins": two value writes count as a metadata write.
    let (mut flags, mut value, mut entries) = (0u8, None, None);
    for (_, change) in changes {
        flags = flags.wrapping_add(match *change {
            Change::Value(new) => {
                value = Some(new);
                VALUE
            }
            Change::Metadata([]) => METADATA_CLEARED,
            Change::Metadata(new) => {
                entries = Some(new);
                METADATA
            }
            Change::Delete => DELETE,
        });
    }
    let deleted = Entry::deleted(view.position());
    let new_metadata = || entries.map(|entries| stored_form(entries).into());
    let (value, metadata) = if flags & DELETE != 0 {
        return Some(deleted);
    } else if flags & VALUE != 0 && flags & (METADATA | METADATA_CLEARED) != 0 {
        (value?.into(), new_metadata())
    } else if flags <= VALUE {
        (value?.into(), view.latest_live(key).and_then(|current| current.metadata))
    } else {
        (view.latest_live(key)?.value?, new_metadata())
    };
    Some(Entry { value: Some(value), metadata, ..deleted })
}

fn stored_form(entries: &[MetadataEntry]) -> Vec<u8> {
    MetadataWrite { key: "", entries: entries.to_vec() }.encode()
}
