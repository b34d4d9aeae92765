//! The commit hashes that a peer on CouchDB may record for one block.
//!
//! A write of metadata alone puts the key's value in the commit hash. The peer takes it from its
//! cache, as it was written, or from CouchDB, respelled. Nothing in the ledger says which.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::record::{Note, Record};
use crate::engine::JudgedBlock;
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Change, Code, Hash, KeyRef, StateDb, Update, couchdb_form};
use crate::store::{ChannelStore, StoreError};

/// The search doubles with each value, and stops after hashing about this much.
const MAX_SEARCH_BYTES: usize = 1 << 26;
/// What a try costs for each update besides its value, in bytes hashed.
const UPDATE_COST_BYTES: usize = 256;

/// Which bytes stand for a block in the chain of commit hashes.
pub(super) enum Spelled {
    AsWritten,
    Otherwise(CommitBytes),
    /// There is no telling, so this recorded hash is assumed.
    Unknown(Hash),
}

/// `recorded` is the block's commit hash. `previous` has ours for the block before, and the
/// recorded one.
pub(super) fn settle(
    (number, recorded, spellings): (u64, Option<&[u8]>, impl Fn() -> Spellings),
    as_written: &CommitBytes,
    previous: [Option<&[u8]>; 2],
    store: &ChannelStore,
    record: &mut Record,
) -> Result<Spelled, StoreError> {
    let tally = &mut record.tally;
    let is_couchdb = tally.state_db == StateDb::CouchDb;
    let Some(recorded) = recorded else {
        if is_couchdb && tally.commit_hash_open_from.is_none() && spellings().are_several() {
            tally.commit_hash_open_from = Some(number);
        }
        return Ok(Spelled::AsWritten);
    };
    let mut previous: Vec<_> = previous.into_iter().flatten().collect();
    previous.dedup();
    let doubt = if previous.is_empty() {
        let follows_snapshot = tally.snapshot.is_some_and(|(last, _)| last + 1 == number);
        follows_snapshot.then(|| "the snapshot has none to go on from".into())
    } else if !is_couchdb || previous.iter().any(|hash| as_written.chained_to(hash) == recorded) {
        None
    } else {
        let spellings = spellings();
        match (spellings.search(&previous, recorded), tally.snapshot) {
            (Search::Found(bytes), _) => return Ok(Spelled::Otherwise(bytes)),
            (Search::TooMany, _) => Some("CouchDB allows it too many values to try".into()),
            (Search::Impossible, None) => None,
            (Search::Impossible, Some((last, _))) => spellings
                .known_from_snapshot(store, last)?
                .map(|key| format!("it may cover {key} in a spelling that the snapshot has lost")),
        }
    };
    let Some((doubt, hash)) = doubt.zip(recorded.try_into().ok()) else {
        return Ok(Spelled::AsWritten);
    };
    tally.commit_hash_assumed_from.get_or_insert(number);
    let note = format!("the recorded commit hash of block {number} was assumed, because {doubt}");
    record.notes.push(Note::Unchecked(note));
    Ok(Spelled::Unknown(hash))
}

pub(super) struct Spellings {
    codes: Vec<Code>,
    /// The last update of each key.
    net: Vec<Update>,
    /// The places in `net` of the JSON objects that were carried over from an earlier block, each
    /// with CouchDB's spelling.
    carried: Vec<(usize, Arc<[u8]>)>,
}

pub(super) enum Search {
    Found(CommitBytes),
    Impossible,
    TooMany,
}

impl Spellings {
    pub fn of(block: &JudgedBlock) -> Self {
        let codes: Vec<_> = block.verdicts.iter().map(|verdict| verdict.code).collect();
        let judged = block.prepared.transactions().iter().zip(&codes);
        let valid = judged.filter(|(_, code)| **code == Code::VALID);
        let changes = valid.flat_map(|(tx, _)| &tx.action.namespaces).flat_map(|set| set.changes());
        let written: HashSet<_> = changes
            .filter_map(|(key, change)| match change {
                Change::Value(value) => Some((key, value)),
                _ => None,
            })
            .collect();
        Self::new(codes, block.updates, |key, value| written.contains(&(key, value)))
    }

    /// `is_written` says whether a valid transaction of the block gave a key this value.
    pub fn new<'a>(
        codes: Vec<Code>,
        updates: &'a [Update],
        is_written: impl Fn(KeyRef<'a>, &'a [u8]) -> bool,
    ) -> Self {
        let net: BTreeMap<_, _> = updates.iter().map(|u| (&u.key, u)).collect();
        let carried = net.values().enumerate().filter_map(|(place, Update { key, entry })| {
            let value = entry.value.as_deref().filter(|_| key.collection.is_none())?;
            let is_carried = !is_written(key.as_ref(), value);
            Some((place, is_carried.then(|| couchdb_form(value))??.into()))
        });
        Self { carried: carried.collect(), net: net.into_values().cloned().collect(), codes }
    }

    fn choices(&self) -> Vec<(usize, Arc<[u8]>)> {
        let differs = |(place, other): &&(usize, Arc<[u8]>)| {
            self.net[*place].entry.value.as_ref() != Some(other)
        };
        self.carried.iter().filter(differs).cloned().collect()
    }

    fn are_several(&self) -> bool {
        !self.choices().is_empty()
    }

    /// Looks for the values to respell so that the block, after one of `previous`, has that hash.
    pub fn search(&self, previous: &[&[u8]], wanted: &[u8]) -> Search {
        let choices = self.choices();
        let attempt = |is_respelled: &dyn Fn(usize) -> bool| {
            let mut net = self.net.clone();
            for (_, (place, other)) in choices.iter().enumerate().filter(|c| is_respelled(c.0)) {
                net[*place].entry.value = Some(other.clone());
            }
            Some(CommitBytes::assemble(&self.codes, &net))
                .filter(|bytes| previous.iter().any(|hash| bytes.chained_to(hash) == wanted))
        };
        let values =
            self.net.iter().map(|update| update.entry.value.as_deref().map_or(0, <[_]>::len));
        let cost = values.map(|bytes| bytes + UPDATE_COST_BYTES).sum::<usize>().max(1);
        let can_try_all = choices.len() <= (MAX_SEARCH_BYTES / cost).max(2).ilog2() as usize;
        let mut mixtures = 1..if can_try_all { (1usize << choices.len()) - 1 } else { 0 };
        let found = attempt(&|_| true)
            .or_else(|| mixtures.find_map(|mask| attempt(&|index| mask >> index & 1 == 1)));
        found.map_or(if can_try_all { Search::Impossible } else { Search::TooMany }, Search::Found)
    }

    /// A key whose value we know only from the snapshot at `block`, and so not as it was written.
    fn known_from_snapshot(
        &self,
        store: &ChannelStore,
        block: u64,
    ) -> Result<Option<KeyRef<'_>>, StoreError> {
        for Update { key, entry } in self.carried.iter().map(|(place, _)| &self.net[*place]) {
            if store.as_of(key.as_ref(), block)?.is_some_and(|then| then.value == entry.value) {
                return Ok(Some(key.as_ref()));
            }
        }
        Ok(None)
    }
}
