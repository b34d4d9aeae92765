//! The writes that a peer on CouchDB refuses (`validateWriteset`).

use super::Reason;
use crate::ledger::{KeyRef, NamespaceSet, reserved_member};

/// Only public writes are looked at, deletes among them, and even a value that comes with a delete.
pub(crate) fn unstorable_write(namespaces: &[NamespaceSet]) -> Option<Reason> {
    let sets = namespaces.iter();
    let mut writes = sets.flat_map(|set| set.public.writes.iter().map(|write| (set.name, write)));
    writes.find_map(|(namespace, write)| {
        let member = match write.key.is_empty() || write.key.starts_with('_') {
            true => None,
            false => Some(reserved_member(write.value)?),
        };
        Some(Reason::Unstorable { key: KeyRef::public(namespace, write.key).to_key(), member })
    })
}
