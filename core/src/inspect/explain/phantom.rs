//! A range that no longer gave what the transaction saw.

use std::collections::{BTreeMap, BTreeSet};

use super::conflict::{Mismatch, as_read};
use super::{Case, Cause, key_in_words, sentence};
use crate::Error;
use crate::inspect::Value;
use crate::inspect::value::Fields;
use crate::ledger::proto::{RangeQuery, RangeResults};
use crate::ledger::{KeyRange, KeyRef, RangeRead, Version};
use crate::rules::{Found, KeyName, RangeChange, summarise};

/// A transaction is endorsed a few blocks before its own, and each try scans the whole range.
const MAX_PASTS_TRIED: usize = 32;
const MAX_KEYS_NAMED: usize = 3;

pub(super) fn range_fields(chaincode: &str, (start, end): (&str, &str)) -> Fields {
    let key = |name: &str| Value::Key(name.into());
    fields! { "chaincode": chaincode, "start": key(start), "end": key(end) }
}

pub(super) fn range_in_words(chaincode: &str, (start, end): (&str, &str)) -> String {
    // How the shims spell an open start, and the end of a partial composite key.
    let is_open = matches!(start, "" | "\x01");
    if start.starts_with('\0') && end.strip_suffix(char::MAX) == Some(start) {
        return format!(
            "the keys under the composite {}",
            key_in_words(KeyRef::public(chaincode, start))
        );
    }
    match (is_open, end.is_empty()) {
        (true, true) => format!("all the keys in {chaincode:?}"),
        (true, false) => format!("the range up to {end:?} in {chaincode:?}"),
        (false, true) => format!("the range from {start:?} on in {chaincode:?}"),
        (false, false) => format!("the range {start:?} to {end:?} in {chaincode:?}"),
    }
}

/// A key at which the results differ: what was seen, and what is there.
type Changed = (KeyName, Option<Version>, Found);

impl Case<'_> {
    pub(super) fn phantom(
        &self,
        chaincode: &str,
        ends: (&str, &str),
        change: &RangeChange,
    ) -> Result<Cause, Error> {
        let mut changed = self.changed_keys(chaincode, ends)?;
        if let RangeChange::Key { key, read, found } = change {
            changed.retain(|(name, ..)| *name != key.name);
            changed.insert(0, (key.name.clone(), *read, *found));
        }
        let range = range_in_words(chaincode, ends);
        let (mut words, mut conflicts) =
            (format!("It scanned {range}, and the results have changed."), Vec::new());
        for (name, read, found) in changed.iter().take(MAX_KEYS_NAMED) {
            let key = KeyRef { namespace: chaincode, collection: None, name };
            let Mismatch { fate, facts } = self.mismatch(key, *read, *found)?;
            let story = format!("{} was seen {} and {fate}", key_in_words(key), as_read(*read));
            words += &format!(" {}", sentence(story));
            conflicts.push(facts);
        }
        match changed.len() {
            0 if self.lacks_history_of(chaincode) => {
                words += " This store lacks that chaincode's history: ask the blocks for the key."
            }
            0 => {
                words += " It holds only hashes of them, which fit no recent state of the range, \
                          so the key cannot be named."
            }
            count if count > MAX_KEYS_NAMED => words += &format!(" In all, {count} keys differ."),
            _ => {}
        }
        let facts = fields! {
            "range": range_fields(chaincode, ends),
            "conflict": conflicts.into_iter().next(),
        };
        Ok(Cause { words, facts, retry: None })
    }

    /// In the first of the transaction's ranges with these ends that has any.
    fn changed_keys(&self, chaincode: &str, ends: (&str, &str)) -> Result<Vec<Changed>, Error> {
        let sets = self.entry.sets.iter().filter(|set| set.name == chaincode);
        let is_meant = |range: &RangeRead| (range.query.start_key, range.query.end_key) == ends;
        for range in sets.flat_map(|set| set.ranges()).filter(is_meant) {
            let end = range.last_key.map(|last| [last.name, &[0]].concat());
            let end = range.keys.end.map(|before| end.as_deref().unwrap_or(before));
            let keys = KeyRange { end, ..range.keys };
            let (mut now, mut blocks) = (BTreeMap::new(), BTreeSet::new());
            for version in self.store.history(keys, None)? {
                let (name, entry) = version?;
                if entry.version < self.entry.position {
                    blocks.insert(entry.version.block);
                    now.entry(name).or_insert((entry.version, entry.value.is_some()));
                }
                if blocks.len() > MAX_PASTS_TRIED {
                    blocks.pop_first();
                }
            }
            let Some(seen) = self.results_seen(range.query, keys, blocks)? else { continue };
            let changed = now.into_iter().filter_map(|(name, (version, is_live))| {
                let read = seen.get(&name).copied();
                let found = if is_live { Found::Written(version) } else { Found::Deleted(version) };
                (read != is_live.then_some(version)).then_some((name, read, found))
            });
            let changed: Vec<_> = changed.collect();
            if !changed.is_empty() {
                return Ok(changed);
            }
        }
        Ok(Vec::new())
    }

    /// A large result is recorded only as hashes. The past state that has those hashes, just before
    /// one of the `blocks` that changed the range, shows what was seen.
    fn results_seen(
        &self,
        query: &RangeQuery,
        keys: KeyRange,
        blocks: BTreeSet<u64>,
    ) -> Result<Option<BTreeMap<KeyName, Version>>, Error> {
        let Some(RangeResults::Merkle(recorded)) = &query.results else {
            return Ok(Some(listed_results(query)));
        };
        for before in blocks.into_iter().rev().filter_map(|block| block.checked_sub(1)) {
            let mut results = Vec::new();
            for version in self.store.scan_as_of(keys, None, before)? {
                let (name, entry) = version?;
                results.extend(entry.value.map(|_| (name, entry.version)));
            }
            let summary = summarise(&results, recorded.max_degree);
            if summary.is_some_and(|(_, hashes)| hashes.as_flattened() == recorded.hashes.concat())
            {
                return Ok(Some(results.into_iter().collect()));
            }
        }
        Ok(None)
    }
}

/// None, for a query that has a summary instead.
pub(super) fn listed_results(query: &RangeQuery) -> BTreeMap<KeyName, Version> {
    let Some(RangeResults::Raw(raw)) = &query.results else { return BTreeMap::new() };
    raw.reads
        .iter()
        .filter_map(|read| Some((read.key.as_bytes().into(), read.version?.into())))
        .collect()
}
