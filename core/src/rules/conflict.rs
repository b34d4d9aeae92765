//! Whether what a transaction read still holds (`validateTx`).

use super::{Found, Reason, View, range};
use crate::ledger::{KeyRef, NamespaceSet, Version};

pub(crate) fn first_conflict(set: &NamespaceSet, view: &impl View) -> Option<Reason> {
    let stale = |(key, read)| stale_read(key, read, view);
    set.public_reads()
        .find_map(stale)
        .or_else(|| set.ranges().find_map(|range| range::phantom(range, view)))
        .or_else(|| set.hashed_reads().find_map(stale))
}

/// `validateKVRead`: any update earlier in the block fails the read, even deleting a key that was
/// absent. Otherwise the versions must be equal, and absent matches only absent.
fn stale_read(key: KeyRef, read: Option<Version>, view: &impl View) -> Option<Reason> {
    let found = find(key, view);
    let holds = match found {
        Found::Written(version) | Found::Deleted(version)
            if version.block == view.position().block =>
        {
            false
        }
        Found::Written(version) => read == Some(version),
        Found::Absent | Found::Deleted(_) | Found::Expired(_) => read.is_none(),
    };
    (!holds).then(|| Reason::StaleRead { key: key.to_key(), read, found })
}

pub(super) fn find(key: KeyRef, view: &impl View) -> Found {
    match view.latest(key) {
        None => Found::Absent,
        Some(entry) if entry.value.is_none() => Found::Deleted(entry.version),
        Some(entry) if entry.is_live_in(view.position().block) => Found::Written(entry.version),
        Some(entry) => Found::Expired(entry.version),
    }
}
