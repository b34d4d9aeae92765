//! What becomes of the records of two peers when chaincodes move from one to the other.

use std::collections::HashSet;

use super::record::{Record, parse, to_json};
use super::{Error, Scope};
use crate::ledger::Code;
use crate::rules::Filter;
use crate::store::{ChannelStore, StoreError};

impl Record {
    /// All that it says, for the peer that takes over.
    pub(crate) fn to_bequest(&self) -> Vec<u8> {
        to_json(&(&self.tally, &self.notes))
    }

    pub(crate) fn from_bequest(bytes: &[u8], channel: &str) -> Result<Self, Error> {
        parse(bytes, channel, "copied record").map(|(tally, notes)| Self { tally, notes })
    }

    /// Whether this is the last copy that the store has taken in.
    pub(crate) fn has_copy(&self, name: &str) -> bool {
        self.tally.last_copy.as_deref() == Some(name)
    }

    /// Saves it as that of a peer which now holds only these chaincodes.
    pub(crate) fn give_up(mut self, held: Filter, store: &ChannelStore) -> Result<(), StoreError> {
        self.tally.missing_history = self.tally.missing_history.within(&held);
        self.tally.chaincodes_seen.retain(|name| held.holds(name));
        self.tally.scope = Scope::Sparse(held);
        store.checkpoint(&to_json(&self.tally))
    }

    /// Saves it as that of a peer which has the state of `moved` from the store's last block on,
    /// with all that the giver has found. A new peer has no record of its own.
    pub(crate) fn take_over(
        (own, mut giver): (Option<Self>, Self),
        (moved, held): (&Filter, Filter),
        copy: String,
        store: &ChannelStore,
    ) -> Result<(), StoreError> {
        giver.tally.missing_history = Default::default();
        let mut heir = match own {
            Some(mut own) => {
                let stored: HashSet<_> = own.notes.drain(..).map(|note| to_json(&note)).collect();
                giver.notes.retain(|note| !stored.contains(&to_json(note)));
                own.absorb(giver);
                own
            }
            None => {
                let tally = &mut giver.tally;
                tally.codes = [(Code::NOT_VALIDATED.0, tally.codes.values().sum())].into();
                (tally.compared, tally.stop) = (0, None);
                giver
            }
        };
        let tally = &mut heir.tally;
        tally.missing_history.add(moved.clone(), store.height().saturating_sub(1));
        tally.chaincodes_seen.extend(store.partitions().into_iter().map(|(name, _)| name));
        tally
            .chaincodes_seen
            .retain(|name| matches!(&held, Filter::Only(all) if all.contains(name)));
        (tally.scope, tally.last_copy) = (Scope::Sparse(held), Some(copy));
        heir.save(store)
    }

    /// The store now has as much of the history of `moved` as the giver had.
    pub(crate) fn gain_history(&mut self, moved: &Filter, giver: &Self, copy: String) {
        let tally = &mut self.tally;
        tally.missing_history = tally.missing_history.within(&moved.opposite());
        tally.missing_history.extend(giver.tally.missing_history.within(moved));
        tally.last_copy = Some(copy);
    }
}
