//! What can be said of a transaction that has no verdict, from the blocks at hand and their flags.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::conflict::{as_read, deed};
use super::phantom::{listed_results, range_fields, range_in_words};
use super::{Cause, form, key_in_words, sentence};
use crate::Error;
use crate::inspect::Chain;
use crate::inspect::entry::Entry;
use crate::inspect::identity::who;
use crate::inspect::value::{key_fields, list};
use crate::ledger::proto::RangeResults;
use crate::ledger::{Code, Key, KeyRef, RangeRead, Transaction, Version};
use crate::query::Action;
use crate::rules::Reason;

/// How many of its reads a sentence names. The facts have them all.
const MAX_READS_NAMED: usize = 3;

/// The last write to each key that a transaction read or scanned, before it in the input.
type LastWrites = BTreeMap<Key, (Version, Action)>;

pub(super) fn heading(entry: &Entry) -> String {
    let position = entry.position;
    match entry.recorded {
        Some(code) => format!(
            "Transaction {position} is recorded as {code} ({}), and could not be judged.",
            code.0
        ),
        None => {
            format!("Transaction {position} could not be judged, and its block records no code.")
        }
    }
}

pub(super) fn cause(chain: &Chain, entry: &Entry) -> Result<Cause, Error> {
    let broken_part = entry.bytes.and_then(|bytes| Transaction::decode(bytes).broken_part);
    Ok(match (entry.recorded, broken_part) {
        (Some(Code::MVCC_READ_CONFLICT), _) => stale_read(chain, entry)?,
        (Some(Code::PHANTOM_READ_CONFLICT), _) => phantom(chain, entry)?,
        (Some(Code::DUPLICATE_TXID), _) => duplicate(chain, entry)?,
        (Some(Code::ENDORSEMENT_POLICY_FAILURE), _) => Cause {
            facts: fields! { "endorsements": list(entry.endorsers.iter().copied().map(who)) },
            ..Cause::of("The policy is in the state, which is not known at this block.")
        },
        (_, Some(part)) => {
            let reason = Reason::Undecodable(part);
            Cause::of(form::in_detail(&reason, entry).unwrap_or_else(|| sentence(reason)))
        }
        (None | Some(Code::VALID), None) => Cause::default(),
        (Some(code), None) => Cause::of(super::explain_code(code).summary),
    })
}

fn reads<'a>(entry: &'a Entry) -> impl Iterator<Item = (KeyRef<'a>, Option<Version>)> {
    entry.sets.iter().flat_map(|set| set.public_reads().chain(set.hashed_reads()))
}

fn covers(range: &RangeRead, key: KeyRef) -> bool {
    range.keys.covers(key) || range.last_key == Some(key)
}

fn last_writes(
    chain: &Chain,
    reader: Version,
    is_wanted: impl Fn(KeyRef) -> bool,
) -> Result<LastWrites, Error> {
    let mut last = LastWrites::new();
    for block in chain.blocks(0..=reader.block)? {
        let block = block?;
        let entries = chain.entries(&block)?;
        let valid = entries.iter().filter(|it| it.code().or(it.recorded) == Some(Code::VALID));
        for entry in valid.filter(|entry| entry.position < reader) {
            let wanted = entry.writes().filter(|write| is_wanted(write.key));
            last.extend(wanted.map(|write| (write.key.to_key(), (entry.position, write.action))));
        }
    }
    Ok(last)
}

fn removes(action: Action) -> bool {
    matches!(action, Action::Delete | Action::Purge)
}

/// The sentence and the facts for a write that does not fit what was read.
fn beaten(
    chain: &Chain,
    entry: &Entry,
    (key, read): (KeyRef, Option<Version>),
    (winner, action): (Version, Action),
) -> Result<Cause, Error> {
    let (subject, fate) = (key_in_words(key), deed(action, read, winner, entry.position));
    let versions = fields! {
        "version_read": read,
        "found": if removes(action) { "deleted" } else { "written" },
        "version_found": winner,
        "winner": chain.other(winner)?,
    };
    Ok(Cause {
        facts: fields! { "conflict": [key_fields(key), versions].concat() },
        ..Cause::of(format!(
            "By the recorded flags, {subject} was read {} and {fate}.",
            as_read(read)
        ))
    })
}

fn stale_read(chain: &Chain, entry: &Entry) -> Result<Cause, Error> {
    let read_keys: foldhash::HashSet<_> = reads(entry).map(|(key, _)| key).collect();
    let last = last_writes(chain, entry.position, |key| read_keys.contains(&key))?;
    for (key, read) in reads(entry) {
        let Some(&(winner, action)) = last.get(&key.to_key()) else { continue };
        // A later version than this was written in a block that the input lacks.
        let is_newer = read.is_none_or(|read| read < winner);
        let agrees = read.is_none() && removes(action) && winner.block < entry.position.block;
        if is_newer && !agrees {
            return beaten(chain, entry, (key, read), (winner, action));
        }
    }
    // A key that was written lately is the likeliest to have been written again.
    let mut newest: Vec<_> = reads(entry).collect();
    newest.sort_by_key(|&(_, read)| Reverse(read.unwrap_or(entry.position)));
    let more = newest.len().saturating_sub(MAX_READS_NAMED);
    let named = newest.into_iter().take(MAX_READS_NAMED);
    let named = named.map(|(key, read)| format!("{} {}", key_in_words(key), as_read(read)));
    let named: Vec<_> = named.chain((more > 0).then(|| format!("{more} more"))).collect();
    let words = match named.is_empty() {
        true => "It reads no key, so that flag cannot be right.".into(),
        false => format!(
            "It read {}. No valid transaction before it in these blocks changes what it read, so \
             the winner lies outside the input.",
            named.join(", and ")
        ),
    };
    let rows = reads(entry)
        .map(|(key, read)| [key_fields(key), fields! { "version_read": read }].concat());
    Ok(Cause { facts: fields! { "reads": list(rows) }, ..Cause::of(words) })
}

fn phantom(chain: &Chain, entry: &Entry) -> Result<Cause, Error> {
    let ranges: Vec<_> = entry.sets.iter().flat_map(|set| set.ranges()).collect();
    let last =
        last_writes(chain, entry.position, |key| ranges.iter().any(|range| covers(range, key)))?;
    let is_summary =
        |range: &RangeRead| matches!(range.query.results, Some(RangeResults::Merkle(_)));
    for range in ranges.iter().filter(|range| !is_summary(range)) {
        let seen = listed_results(range.query);
        for (key, &(winner, action)) in last.iter().filter(|(key, _)| covers(range, key.as_ref())) {
            let read = seen.get(&key.name).copied();
            if read.map_or(!removes(action), |read| read < winner) {
                let Cause { words, facts, .. } =
                    beaten(chain, entry, (key.as_ref(), read), (winner, action))?;
                let (chaincode, ends) =
                    (range.keys.namespace, (range.query.start_key, range.query.end_key));
                return Ok(Cause {
                    facts: [fields! { "range": range_fields(chaincode, ends) }, facts].concat(),
                    ..Cause::of(format!("It scanned {}. {words}", range_in_words(chaincode, ends)))
                });
            }
        }
    }
    let words = match ranges.iter().any(is_summary) {
        _ if ranges.is_empty() => "It scans no range, so that flag cannot be right.",
        true => {
            "It holds only hashes of what it scanned, so without the state the key cannot be named."
        }
        false => {
            "No valid transaction before it in these blocks changes what it scanned, so the \
             winner lies outside the input."
        }
    };
    let rows = ranges
        .iter()
        .map(|it| range_fields(it.keys.namespace, (it.query.start_key, it.query.end_key)));
    Ok(Cause { facts: fields! { "ranges": list(rows) }, ..Cause::of(words) })
}

fn duplicate(chain: &Chain, entry: &Entry) -> Result<Cause, Error> {
    let uses =
        entry.id.as_deref().map(|id| Ok::<_, Error>(chain.uses(id)?.remove(id))).transpose()?;
    let first = uses.flatten().and_then(|uses| uses.first().copied());
    Ok(match first.filter(|&first| first < entry.position) {
        Some(first) if chain.used_in_snapshot(first).is_some() => {
            Cause::of(sentence(Reason::DuplicateId { first }))
        }
        Some(first) => Cause {
            facts: fields! { "first_use": chain.other(first)? },
            ..Cause::of(sentence(Reason::DuplicateId { first }))
        },
        None => Cause::of("The first use of its id lies outside the input."),
    })
}
