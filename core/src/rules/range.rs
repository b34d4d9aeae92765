//! Runs a range query again and compares the results (`validateRangeQuery`).

use fabreplay_crypto::sha256;

use super::conflict::find;
use super::reason::RangeChange;
use super::{Found, KeyName, Reason, View};
use crate::ledger::proto::{MerkleSummary, Message, QueryReads, RangeResults, Read};
use crate::ledger::{Hash, KeyRef, RangeRead, Version};

pub(crate) fn phantom(range: RangeRead, view: &impl View) -> Option<Reason> {
    let mut results = view.scan(range.keys);
    results.extend(
        range.last_key.and_then(|key| Some((key.name.into(), view.latest_live(key)?.version))),
    );
    let change = match &range.query.results {
        Some(RangeResults::Merkle(summary)) => summary_change(range, summary, &results),
        Some(RangeResults::Raw(raw)) => first_change(range, &raw.reads, &results, view),
        None => first_change(range, &[], &results, view),
    }?;
    Some(Reason::Phantom {
        namespace: range.keys.namespace.into(),
        start: range.query.start_key.into(),
        end: range.query.end_key.into(),
        change,
    })
}

fn first_change(
    range: RangeRead,
    reads: &[Read],
    results: &[(KeyName, Version)],
    view: &impl View,
) -> Option<RangeChange> {
    let read_at = |i: usize| reads.get(i).map(|r| (r.key.as_bytes(), r.version.map(Into::into)));
    let result_at = |i: usize| results.get(i).map(|(name, version)| (&name[..], Some(*version)));
    let index = (0..reads.len().max(results.len())).find(|&i| read_at(i) != result_at(i))?;
    let (name, read) = match (read_at(index), result_at(index)) {
        (Some((seen, _)), Some((new, _))) if new < seen => (new, None),
        (Some(seen), _) => seen,
        (None, new) => (new?.0, None),
    };
    let key = KeyRef { namespace: range.keys.namespace, collection: None, name };
    // A recorded key outside the range is not ordered against its writers, so it is not looked up.
    let is_covered = range.keys.covers(key) || range.last_key == Some(key);
    let found = if is_covered { find(key, view) } else { Found::Absent };
    Some(RangeChange::Key { key: key.to_key(), read, found })
}

fn summary_change(
    range: RangeRead,
    recorded: &MerkleSummary,
    results: &[(KeyName, Version)],
) -> Option<RangeChange> {
    let matches = summarise(results, recorded.max_degree).is_some_and(|(level, hashes)| {
        level == recorded.max_level && hashes.iter().map(|h| &h[..]).eq(recorded.hashes.clone())
    });
    (!matches).then(|| {
        let newest = results.iter().max_by_key(|(_, version)| *version).map(|(name, version)| {
            (KeyRef { namespace: range.keys.namespace, collection: None, name }.to_key(), *version)
        });
        RangeChange::Summary { newest }
    })
}

/// The top level of the Merkle tree and its hashes. A node has one child more than the degree,
/// and results that fit within the degree have no tree.
pub(crate) fn summarise(results: &[(KeyName, Version)], degree: u32) -> Option<(u32, Vec<Hash>)> {
    let degree = degree as usize;
    if degree < 2 || results.len() <= degree {
        return None;
    }
    let leaves = results.chunks(degree + 1).map(|run| {
        let reads = run.iter().map(|(name, version)| {
            Some(Read { key: str::from_utf8(name).ok()?, version: Some((*version).into()) })
        });
        Some(sha256(&[&QueryReads { reads: reads.collect::<Option<_>>()? }.encode()]))
    });
    let (mut level, mut hashes) = (1, leaves.collect::<Option<Vec<_>>>()?);
    while hashes.len() > degree {
        let parent = |run: &[Hash]| match run {
            [only] => *only,
            _ => sha256(&[run.as_flattened()]),
        };
        hashes = hashes.chunks(degree + 1).map(parent).collect();
        level += 1;
    }
    Some((level, hashes))
}
