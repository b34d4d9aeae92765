//! The record of a store that is made from others: what they found, assumed and left out.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::record::{Note, Record, Tally, to_json};
use super::{Error, FindingKind, Scope};
use crate::ledger::{Code, Hash, StateDb, Version};
use crate::rules::{Caveat, Filter, Verdict, is_shared};
use crate::store::{BlockInfo, ChannelStore, RawVerdict, StoreError};

/// Chaincodes whose state was copied as of some block, without what came before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MissingHistory(Vec<(Filter, u64)>);

impl MissingHistory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first block as of which the chaincode's state is known, or with `None` all state.
    pub fn known_from(&self, chaincode: Option<&str>) -> Option<u64> {
        let lacks = |filter: &Filter| chaincode.is_none_or(|c| !is_shared(c) && filter.holds(c));
        self.0.iter().filter(|(filter, _)| lacks(filter)).map(|(_, block)| *block).max()
    }

    pub fn add(&mut self, chaincodes: Filter, block: u64) {
        self.0.extend((!chaincodes.is_empty()).then_some((chaincodes, block)));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn within(&self, chaincodes: &Filter) -> Self {
        let mut kept = Self::default();
        self.0.iter().for_each(|(filter, block)| kept.add(filter.and(chaincodes), *block));
        kept
    }

    pub fn described(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(filter, block)| {
            let whose = filter.listed();
            format!("the history of {whose} up to block {block} was not copied to this store")
        })
    }
}

/// Counts stored verdicts again.
#[derive(Clone)]
pub(crate) struct Census {
    codes: [u64; 256],
    compared: u64,
    assumed: BTreeMap<String, (u64, Version)>,
}

impl Default for Census {
    fn default() -> Self {
        Self { codes: [0; 256], compared: 0, assumed: BTreeMap::new() }
    }
}

impl Census {
    #[inline]
    pub fn count(&mut self, position: Version, verdict: &RawVerdict) {
        self.codes[usize::from(verdict.code.0)] += 1;
        let is_judged = verdict.code != Code::NOT_VALIDATED;
        self.compared += u64::from(is_judged && verdict.recorded.is_some());
        if verdict.assumed
            && let Some(restored) = Verdict::restore(verdict.code, verdict.evidence)
            && let Some(Caveat::Assumed(doubt)) = restored.caveat.as_deref()
        {
            self.assumed.entry(doubt.explained()).or_insert((0, position)).0 += 1;
        }
    }

    /// `later` is of later blocks.
    pub fn add(&mut self, later: Self) {
        self.codes.iter_mut().zip(later.codes).for_each(|(count, more)| *count += more);
        self.compared += later.compared;
        for (doubt, (count, first)) in later.assumed {
            self.assumed.entry(doubt).or_insert((0, first)).0 += count;
        }
    }
}

/// What stores must have in common to be merged, besides their blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    pub snapshot: Option<(u64, Hash)>,
    pub state_db: StateDb,
}

impl Record {
    pub(crate) fn scope(&self) -> &Scope {
        &self.tally.scope
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin { snapshot: self.tally.snapshot, state_db: self.tally.state_db }
    }

    pub(crate) fn missing_history(&self) -> &MissingHistory {
        &self.tally.missing_history
    }

    pub(crate) fn finding_count(&self) -> usize {
        self.notes.iter().filter(|note| matches!(note, Note::Finding(_))).count()
    }

    pub(crate) fn has_findings_after(&self, block: u64) -> bool {
        self.notes.iter().any(|note| matches!(note, Note::Finding(it) if it.block > block))
    }

    /// All that these stores know of the blocks up to `last`, for one that is to have this scope.
    /// It keeps even what is about other chaincodes, since their votes have decided verdicts.
    pub(crate) fn inherited(
        forebears: &[&ChannelStore],
        channel: &str,
        last: u64,
        scope: Scope,
    ) -> Result<Self, Error> {
        let (mut heir, mut seen) = (None::<Self>, HashSet::new());
        for store in forebears {
            let mut record = Self::load(store, channel)?;
            if store.height() > last + 1 {
                record.end_at(last);
            }
            record.notes.retain(|note| seen.insert(to_json(note)));
            match &mut heir {
                None => heir = Some(record),
                Some(heir) => heir.absorb(record),
            }
        }
        let mut heir = heir.unwrap_or_default();
        let held = scope.filter().unwrap_or(Filter::everything());
        heir.tally.missing_history = heir.tally.missing_history.within(&held);
        heir.tally.chaincodes_seen.retain(|name| scope.is_sparse() && held.holds(name));
        if scope.is_sparse() {
            (heir.tally.commit_hashes_compared, heir.tally.commit_hash_open_from) = (0, None);
        }
        heir.tally.scope = scope;
        Ok(heir)
    }

    fn end_at(&mut self, last: u64) {
        self.notes.retain(|note| match note {
            // A wrong pin speaks against all blocks before it.
            Note::Finding(finding) => finding.block <= last || finding.kind == FindingKind::Pin,
            Note::FinishedFile(block, _) => *block <= last,
            Note::Suspect(suspect) => suspect.position.block <= last,
            Note::Warning(_) | Note::Unchecked(_) => true,
        });
        let tally = &mut self.tally;
        tally.stop = None;
        for first in tally.first_doubts() {
            first.take_if(|first| *first > last);
        }
        tally.assumed.retain(|_, (_, first)| first.block <= last);
        // The census gives the number, unless the store leaves these transactions to others.
        tally.assumed.values_mut().for_each(|(count, _)| *count = 1);
        tally.state_is_lost &= tally.state_unknown_from.is_some();
        if self.finding_count() == 0 {
            self.tally.consequences = 0;
        }
    }

    pub(super) fn absorb(&mut self, Self { tally: mut other, notes }: Self) {
        self.notes.extend(notes);
        let tally = &mut self.tally;
        for (ours, theirs) in tally.first_doubts().into_iter().zip(other.first_doubts()) {
            *ours = ours.iter().chain(theirs.iter()).min().copied();
        }
        tally.assume_at_least(other.assumed);
        tally.first_block = tally.first_block.into_iter().chain(other.first_block).min();
        tally.consequences = tally.consequences.max(other.consequences);
        tally.state_is_lost |= other.state_is_lost;
        tally.saw_edit |= other.saw_edit;
        tally.standard_plugins.extend(other.standard_plugins);
        tally.snapshot_is_foreign |= other.snapshot_is_foreign;
        tally.chaincodes_seen.extend(other.chaincodes_seen);
        tally.missing_history.extend(other.missing_history);
    }

    /// The chaincodes that it was given, and that no transaction is known to name.
    pub(crate) fn unseen_chaincodes(&self) -> Vec<String> {
        match &self.tally.scope {
            Scope::Sparse(Filter::Only(names)) => {
                names.difference(&self.tally.chaincodes_seen).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn see_chaincode(&mut self, name: String) {
        self.tally.chaincodes_seen.insert(name);
    }

    /// Takes the counts of the new store, which has these blocks.
    pub(crate) fn recount(&mut self, blocks: &[BlockInfo], census: Census) {
        let tally = &mut self.tally;
        let start = tally.snapshot.map(|(block, _)| block);
        let checked = || blocks.iter().filter(|info| Some(info.number) != start);
        tally.blocks = checked().count() as u64;
        tally.first_block = tally.first_block.filter(|_| tally.blocks > 0);
        let recorded = checked().filter(|info| info.recorded_commit_hash.is_some()).count();
        tally.commit_hashes_compared = tally.commit_hashes_compared.min(recorded as u64);
        tally.codes = (0..=u8::MAX).zip(census.codes).filter(|(_, count)| *count > 0).collect();
        tally.compared = census.compared;
        tally.assume_at_least(census.assumed);
    }

    /// Makes it the record of a store that has none.
    pub(crate) fn save(&self, store: &ChannelStore) -> Result<(), StoreError> {
        self.notes.iter().for_each(|note| store.add_note(&to_json(note)));
        store.checkpoint(&to_json(&self.tally))
    }
}

impl Tally {
    /// The blocks from which on something is in doubt.
    fn first_doubts(&mut self) -> [&mut Option<u64>; 4] {
        [
            &mut self.trusted_from,
            &mut self.state_unknown_from,
            &mut self.commit_hash_assumed_from,
            &mut self.commit_hash_open_from,
        ]
    }

    fn assume_at_least(&mut self, assumed: BTreeMap<String, (u64, Version)>) {
        for (doubt, (count, first)) in assumed {
            let known = self.assumed.entry(doubt).or_insert((count, first));
            *known = (known.0.max(count), known.1.min(first));
        }
    }
}
