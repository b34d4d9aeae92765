//! Cuts the keys of a move into slices, each with a ledger small enough for the model.

use std::collections::{BTreeMap, BTreeSet};

use super::Step;
use super::event::Event;
use crate::trace::event::{Entry, Key, Position};

/// A step costs TLC time in proportion to the square of a slice.
const SLICE_VERSIONS: usize = 24;
const MAX_VERSIONS_OF_A_KEY: usize = 500;
/// Each write says all about its key, so older ones than these change nothing in the model.
const VERSIONS_BEFORE_THE_COPY: usize = 2;

#[derive(Default)]
pub(super) struct Slice<'a> {
    /// In the order of the copy.
    pub keys: Vec<&'a Key>,
    /// For each valid transaction, the numbers of the keys that it wrote, from 1, with their entries.
    pub writes: BTreeMap<Position, Vec<(usize, &'a Entry)>>,
    versions: usize,
}

/// Gives at least one slice, unless a key has too many versions.
pub(super) fn cut(steps: &[Step], as_of: u64) -> Option<Vec<Slice<'_>>> {
    let mut keys = BTreeMap::<_, (BTreeMap<_, _>, BTreeSet<_>)>::new();
    for Step { event, .. } in steps {
        for (key, entry) in event.versions() {
            let (written, shown) = keys.entry(key).or_default();
            match event {
                Event::Ledger { .. } => _ = written.insert(entry.version, entry),
                _ => _ = shown.insert(entry.version),
            }
        }
    }
    let mut slices = vec![Slice::default()];
    for (key, (mut written, shown)) in keys {
        let old = written.keys().rev().filter(|version| version.0 <= as_of);
        let outdated = old.copied().nth(VERSIONS_BEFORE_THE_COPY);
        written.retain(|version, _| Some(*version) > outdated || shown.contains(version));
        if written.len() > MAX_VERSIONS_OF_A_KEY {
            return None;
        }
        if slices.last().is_some_and(|last| last.versions >= SLICE_VERSIONS) {
            slices.push(Slice::default());
        }
        let slice = slices.last_mut()?;
        slice.keys.push(key);
        slice.versions += written.len().max(1);
        for (version, entry) in written {
            slice.writes.entry(version).or_default().push((slice.keys.len(), entry));
        }
    }
    Some(slices)
}
