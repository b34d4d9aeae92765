//! The chain of commit hashes for a store that is merged from sparse ones, which have none.

use super::record::{Note, Record};
use super::spellings::{self, Spelled, Spellings};
use super::{Finding, FindingKind};
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Code, Hash, KeyRef};
use crate::store::{BlockInfo, ChannelStore, StoreError, Writes};

/// A block's codes and writes. Any thread can make it.
pub(crate) struct BlockOutcome {
    codes: Vec<Code>,
    writes: Writes,
    bytes: CommitBytes,
    /// Whether a recorded flag is not our code, which is a finding or follows from one.
    flags_differ: bool,
}

impl BlockOutcome {
    pub fn new(codes: Vec<Code>, writes: Writes, flags_differ: bool) -> Self {
        Self { bytes: CommitBytes::assemble(&codes, &writes.updates), codes, writes, flags_differ }
    }

    fn spellings(&self) -> Spellings {
        let is_written = |key: KeyRef, value: &[u8]| {
            let listed = self.writes.with_metadata.iter().find(|(name, _)| name.as_ref() == key);
            listed.is_none_or(|(_, values)| values.iter().any(|written| written == value))
        };
        Spellings::new(self.codes.clone(), &self.writes.updates, is_written)
    }
}

/// It stands after some block.
#[derive(Default)]
pub(crate) struct Reassembly {
    last: Option<BlockInfo>,
    compared: u64,
}

impl Reassembly {
    /// Whether the block's commit hash has to be worked out, and can be.
    pub fn needs_outcome(info: &BlockInfo, record: &Record) -> bool {
        let start = record.tally.snapshot.map_or(0, |(block, _)| block);
        let known_from = record.tally.missing_history.known_from(None);
        info.commit_hash.is_none() && info.number > known_from.unwrap_or(0).max(start)
    }

    /// Gives the next block its commit hash, and holds that against the recorded one.
    pub fn extend(
        &mut self,
        info: &mut BlockInfo,
        outcome: Option<BlockOutcome>,
        store: &ChannelStore,
        record: &mut Record,
    ) -> Result<(), StoreError> {
        let is_start = record.tally.snapshot.is_some_and(|(block, _)| block == info.number);
        match outcome {
            Some(outcome) => info.commit_hash = self.work_out(info, &outcome, store, record)?,
            None if is_start => info.commit_hash = record.tally.snapshot_commit_hash,
            None if info.commit_hash.is_some() => {
                self.compared += u64::from(info.recorded_commit_hash.is_some());
            }
            None if info.number > 0 => info.commit_hash = assume_recorded(info, record),
            None => {}
        }
        record.tally.commit_hashes_compared = self.compared;
        self.last = Some(info.clone());
        Ok(())
    }

    fn work_out(
        &mut self,
        info: &BlockInfo,
        outcome: &BlockOutcome,
        store: &ChannelStore,
        record: &mut Record,
    ) -> Result<Option<Hash>, StoreError> {
        let (number, recorded) = (info.number, info.recorded_commit_hash.as_deref());
        let last = self.last.as_ref().filter(|last| last.number + 1 == number);
        let ours = match number {
            1 => Some(&[][..]),
            _ => last.and_then(|last| last.commit_hash.as_ref().map(|hash| &hash[..])),
        };
        let previous = [ours, last.and_then(|last| last.recorded_commit_hash.as_deref())];
        let block = (number, recorded, || outcome.spellings());
        let respelled = match spellings::settle(block, &outcome.bytes, previous, store, record)? {
            Spelled::AsWritten => None,
            Spelled::Otherwise(bytes) => Some(bytes),
            Spelled::Unknown(recorded) => return Ok(Some(recorded)),
        };
        let bytes = respelled.as_ref().unwrap_or(&outcome.bytes);
        let [ours, theirs] = previous.map(|hash| hash.map(|hash| bytes.chained_to(hash)));
        let Some(recorded) = recorded else { return Ok(ours) };
        self.compared += 1;
        let is_confirmed = [ours, theirs].iter().flatten().any(|hash| hash == recorded);
        if !is_confirmed && !is_explained(number, outcome, record) {
            let message = format!(
                "the recorded commit hash is {}, and the merged codes and writes give {}",
                hex::encode(&recorded[..recorded.len().min(64)]),
                ours.or(theirs).map_or("none".into(), hex::encode),
            );
            record.find(Finding::new(FindingKind::CommitHash, number, message));
        }
        Ok(ours)
    }
}

/// Whether a finding that came with the stores accounts for a commit hash that differs.
fn is_explained(block: u64, outcome: &BlockOutcome, record: &Record) -> bool {
    // A write of metadata puts in a value, which a disputed verdict may have changed earlier.
    let has_old_values = !outcome.writes.with_metadata.is_empty();
    let explains = |finding: &Finding| {
        finding.block == block
            || (has_old_values && finding.block < block && finding.kind == FindingKind::Verdict)
    };
    outcome.flags_differ
        || record.tally.state_unknown_from.is_some_and(|first| first <= block)
        || record.notes.iter().any(|note| matches!(note, Note::Finding(it) if explains(it)))
}

fn assume_recorded(info: &BlockInfo, record: &mut Record) -> Option<Hash> {
    if record.tally.missing_history.known_from(None) == Some(info.number) {
        record.tally.commit_hash_assumed_from.get_or_insert(info.number);
        record.notes.push(Note::Unchecked(format!(
            "the commit hashes up to block {} are as recorded, if they were: history was left out, \
             and only the feeder's store has ours",
            info.number
        )));
    }
    info.recorded_commit_hash.as_deref()?.try_into().ok()
}
