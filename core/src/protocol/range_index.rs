//! The last undecided writer of each public key, in key order, for ranges to look up.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Fingerprint;
use super::footprint::Place;
use super::graph::Ordinal;

type OwnedPlace = (Fingerprint, SmallVec<[u8; 32]>);

#[derive(Default)]
pub(super) struct RangeIndex {
    writers: BTreeMap<OwnedPlace, Ordinal>,
    /// Transactions from here on are not in the index. It is brought up to date only when a range
    /// arrives, so a ledger without ranges never pays for it.
    pub covers_up_to: Ordinal,
}

fn owned((namespace, name): Place) -> OwnedPlace {
    (namespace, SmallVec::from_slice(name))
}

impl RangeIndex {
    pub fn add(&mut self, place: Place, writer: Ordinal) {
        self.writers.insert(owned(place), writer);
    }

    pub fn remove(&mut self, place: Place, writer: Ordinal) {
        let place = owned(place);
        if self.writers.get(&place) == Some(&writer) {
            self.writers.remove(&place);
        }
    }

    pub fn writers_in(&self, start: Place, end: Option<&[u8]>) -> impl Iterator<Item = Ordinal> {
        let from_start = self.writers.range(owned(start)..);
        from_start
            .take_while(move |((namespace, name), _)| {
                *namespace == start.0 && end.is_none_or(|end| name[..] < *end)
            })
            .map(|(_, &writer)| writer)
    }
}
