//! The transactions that were lost to conflicts: on which key, and how far away the winner was.

use super::past::Past;
use super::ranking::Ranking;
use super::sample::Sample;
use crate::ledger::{Key, KeyRef, NamespaceSet, Version};
use crate::rules::{Found, RangeChange, Reason, Verdict};
use crate::store::StoreError;

/// Room for about 170,000 keys. A hash table may take twice what it holds.
const RANKING_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Distances {
    /// It would have been valid at the head of its block.
    pub within_block: u64,
    /// It was stale before its block began.
    pub across_blocks: u64,
    pub unknown: u64,
}

impl Distances {
    pub fn total(&self) -> u64 {
        self.within_block + self.across_blocks + self.unknown
    }

    fn add(&mut self, distance: Distance) {
        *match distance {
            Distance::WithinBlock => &mut self.within_block,
            Distance::AcrossBlocks => &mut self.across_blocks,
            Distance::Unknown => &mut self.unknown,
        } += 1;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Distance {
    WithinBlock,
    AcrossBlocks,
    Unknown,
}

/// The first read of a transaction that no longer held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// In a collection, `key` is the key's hash.
    Key { chaincode: String, collection: Option<String>, key: Vec<u8> },
    /// An empty `end` is the end of the chaincode's keys.
    Range { chaincode: String, start: String, end: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HotKey {
    pub subject: Subject,
    pub lost: Distances,
    /// How many more it may have lost while it was crowded out of the ranking.
    pub missed: u64,
    /// How many of the losers would have written the key, or in the range.
    pub rewriters: u64,
    pub example: Version,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conflicts {
    pub lost: Distances,
    /// Those lost within a block on a key or range that they did not write.
    pub readers_within_block: u64,
    /// The envelopes of those lost across blocks.
    pub bytes_across_blocks: u64,
    /// Those whose code was taken from the record, which names no key.
    pub without_key: u64,
    /// The keys and ranges that lost any, unless they were too many to count.
    pub distinct_keys: Option<u64>,
    pub keys: Vec<HotKey>,
}

struct Losses {
    lost: Distances,
    rewriters: u64,
    example: Version,
}

pub(super) struct ConflictCounter {
    conflicts: Conflicts,
    ranking: Ranking<Subject, Losses>,
}

impl Default for ConflictCounter {
    fn default() -> Self {
        Self { conflicts: Conflicts::default(), ranking: Ranking::new(RANKING_BYTES) }
    }
}

impl ConflictCounter {
    pub fn add(&mut self, sample: &Sample, past: &mut Past) -> Result<(), StoreError> {
        if !sample.is_conflict() {
            return Ok(());
        }
        let (conflicts, position) = (&mut self.conflicts, sample.stored.position);
        let cause = Verdict::reason_in(&sample.stored.verdict.evidence).and_then(cause);
        let distance = distance(sample, cause.as_ref().map(|(_, change)| *change), past)?;
        conflicts.lost.add(distance);
        if distance == Distance::AcrossBlocks {
            conflicts.bytes_across_blocks += sample.call.sizes.envelope_bytes;
        }
        let Some((subject, _)) = cause else {
            conflicts.without_key += 1;
            return Ok(());
        };
        let mut writes = sample.sets().iter().flat_map(NamespaceSet::changes);
        let rewrites = writes.any(|(key, _)| subject.covers(key));
        conflicts.readers_within_block += u64::from(distance == Distance::WithinBlock && !rewrites);
        let new = || Losses { lost: Distances::default(), rewriters: 0, example: position };
        let heap_bytes = subject.heap_bytes();
        let losses = self.ranking.add(subject, heap_bytes, new);
        losses.lost.add(distance);
        losses.rewriters += u64::from(rewrites);
        Ok(())
    }

    pub fn finish(self, top: usize) -> Conflicts {
        let distinct_keys = self.ranking.distinct();
        let keys = self.ranking.top(top).into_iter().map(|(subject, ranked)| {
            let Losses { lost, rewriters, example } = ranked.details;
            HotKey { subject, lost, missed: ranked.missed, rewriters, example }
        });
        Conflicts { distinct_keys, keys: keys.collect(), ..self.conflicts }
    }
}

/// What the evidence says of the change that undid a read.
#[derive(Clone, Copy)]
enum Change {
    /// By this transaction, or by none that is known: then it lies in the past.
    By(Option<Version>),
    /// The range was recorded as hashes. This is its newest key, and a delete leaves no trace.
    Hashed { newest: Option<Version> },
}

fn cause(reason: Reason) -> Option<(Subject, Change)> {
    let by = |found| match found {
        Found::Written(version) | Found::Deleted(version) => Change::By(Some(version)),
        Found::Absent | Found::Expired(_) => Change::By(None),
    };
    match reason {
        Reason::StaleRead { key: Key { namespace, collection, name }, found, .. } => {
            let (chaincode, collection) = (namespace.into(), collection.map(Into::into));
            Some((Subject::Key { chaincode, collection, key: name.into_vec() }, by(found)))
        }
        Reason::Phantom { namespace, start, end, change } => {
            let change = match change {
                RangeChange::Key { found, .. } => by(found),
                RangeChange::Summary { newest } => {
                    Change::Hashed { newest: newest.map(|(_, version)| version) }
                }
            };
            Some((Subject::Range { chaincode: namespace, start, end }, change))
        }
        _ => None,
    }
}

/// The evidence names only the last change of the first read that failed. So where that lies in
/// the block, every key that was read is held against the state before the block.
fn distance(
    sample: &Sample,
    change: Option<Change>,
    past: &mut Past,
) -> Result<Distance, StoreError> {
    let is_in_block =
        |by: Option<Version>| by.is_some_and(|by| by.block == sample.stored.position.block);
    let otherwise = match change {
        Some(Change::By(by)) if !is_in_block(by) => return Ok(Distance::AcrossBlocks),
        Some(Change::By(_)) if sample.is_whole => Distance::WithinBlock,
        Some(Change::Hashed { newest }) if sample.is_whole && is_in_block(newest) => {
            Distance::WithinBlock
        }
        _ => Distance::Unknown,
    };
    for set in sample.sets() {
        for (key, read) in set.public_reads().chain(set.hashed_reads()) {
            if past.version(key)? != read {
                return Ok(Distance::AcrossBlocks);
            }
        }
    }
    Ok(otherwise)
}

impl Subject {
    pub fn chaincode(&self) -> &str {
        let (Self::Key { chaincode, .. } | Self::Range { chaincode, .. }) = self;
        chaincode
    }

    fn covers(&self, other: KeyRef) -> bool {
        other.namespace == self.chaincode()
            && match self {
                Self::Key { collection, key, .. } => {
                    (collection.as_deref(), &key[..]) == (other.collection, other.name)
                }
                Self::Range { start, end, .. } => {
                    other.collection.is_none()
                        && other.name >= start.as_bytes()
                        && (end.is_empty() || other.name < end.as_bytes())
                }
            }
    }

    fn heap_bytes(&self) -> usize {
        self.chaincode().len()
            + match self {
                Self::Key { collection, key, .. } => {
                    collection.as_ref().map_or(0, String::len) + key.len()
                }
                Self::Range { start, end, .. } => start.len() + end.len(),
            }
    }
}
