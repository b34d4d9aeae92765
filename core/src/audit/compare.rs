//! Holds our verdicts and commit hashes against those that a peer recorded.

use std::path::Path;

use super::chain::Soundness;
use super::presence::Presence;
use super::record::{Note, Record, counted};
use super::spellings::{Search, Spellings};
use super::suspects::{Suspect, Suspects};
use super::{Finding, FindingKind};
use crate::engine::{JudgedBlock, PreparedBlock};
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Block, BlockParts, Change, Code, Hash, Slot, StateDb, Transaction, Version};
use crate::rules::{Credentials, Duty, Reason, unstorable_write};
use crate::source::Location;

const COUCHDB_CLUE: &str = "; a peer on CouchDB records that, so try --state-db couchdb";

#[derive(Default)]
pub(super) struct Comparison {
    flags: Presence,
    commit_hashes: Presence,
    suspects: Suspects,
    /// What the peer recorded for the block before.
    pub previous_commit_hash: Option<Vec<u8>>,
}

impl Comparison {
    /// Starts with the doubts that earlier runs have left.
    pub fn after(record: &Record) -> Self {
        let mut comparison = Self::default();
        for note in &record.notes {
            if let Note::Suspect(suspect) = note {
                comparison.suspects.add(suspect);
            }
        }
        comparison
    }

    /// `known` are blocks of the source that the store has. They show which records this source
    /// keeps, but the chain of commit hashes goes on from the one that was checked.
    pub fn resume(&mut self, known: &[(Block, Location)]) {
        for (block, location) in known {
            self.find_holes(block.parts(), &location.file);
        }
        self.flags.start_reporting();
        self.commit_hashes.start_reporting();
    }

    /// Looks for flags and commit hashes that were taken out of a block file.
    pub fn find_holes(&mut self, block: &BlockParts, file: &Path) -> Vec<Finding> {
        let number = block.number();
        let flags = self.flags.observe(file, number, !block.slot(Slot::Flags).is_empty());
        let has_hash = block.recorded_commit_hash().is_some();
        let hashes = (number > 0).then(|| self.commit_hashes.observe(file, number, has_hash));
        let holes = [
            (FindingKind::Verdict, flags, "validation flags"),
            (
                FindingKind::CommitHash,
                hashes.flatten().filter(|&b| Some(b) != flags),
                "commit hash",
            ),
        ];
        let findings = holes.into_iter().filter_map(|(kind, first, what)| {
            let message = format!("it has no {what}, unlike other blocks in these files");
            Some(Finding::new(kind, first?, message))
        });
        findings.collect()
    }

    /// `hashes` is absent where the commit hash cannot be checked. Its second part is our own
    /// commit hash, unless a gap has ended our chain.
    pub fn compare(
        &mut self,
        block: &JudgedBlock,
        hashes: Option<(&CommitBytes, Option<Hash>)>,
        soundness: &Soundness,
        record: &mut Record,
    ) {
        let (parts, transactions) = (block.prepared.parts(), block.prepared.transactions());
        let recorded = parts.recorded_commit_hash();
        let previous = std::mem::replace(&mut self.previous_commit_hash, recorded.map(Into::into));
        // Continuing the peer's own chain tests this block alone, whatever went wrong earlier.
        let is_confirmed = recorded.zip(hashes).is_some_and(|(recorded, (bytes, chained))| {
            chained.is_some_and(|ours| ours == recorded)
                || previous.as_ref().is_some_and(|previous| bytes.chained_to(previous) == recorded)
        });
        if soundness.may_be_edited && !is_confirmed {
            let edited = soundness.edited.map(|index| &transactions[index]);
            let is_known = edited.is_some_and(|tx| tx.broken_part.is_none());
            record.tally.state_is_lost |= !is_known || parts.recorded_flags().is_none();
            record.tally.saw_edit = true;
        }
        let flags_differ = self.compare_flags(block, is_confirmed, soundness, record);

        let Some((recorded, (bytes, chained))) = recorded.zip(hashes) else { return };
        record.tally.commit_hashes_compared += 1;
        if is_confirmed {
            return;
        }
        let state_may_differ = record.tally.state_is_lost || !self.suspects.is_empty();
        let is_explained = flags_differ
            || soundness.is_faulty
            || (state_may_differ && previous.is_none())
            || (state_may_differ && transactions.iter().any(writes_metadata))
            || (state_may_differ && parts.recorded_flags().is_none());
        if is_explained {
            record.tally.consequences += 1;
            return;
        }
        let ours = chained.or(previous.as_ref().map(|previous| bytes.chained_to(previous)));
        let is_couchdb = block.prepared.state_db == StateDb::LevelDb
            && previous.is_some_and(|previous| {
                matches!(Spellings::of(block).search(&[&previous], recorded), Search::Found(_))
            });
        let message = format!(
            "the recorded commit hash is {}, and the block's codes and writes give {}{}",
            hex::encode(&recorded[..recorded.len().min(64)]),
            ours.map_or("none".into(), hex::encode),
            if is_couchdb { COUCHDB_CLUE } else { "" }
        );
        record.find(Finding::new(FindingKind::CommitHash, parts.number(), message));
    }

    /// If the commit hash `is_confirmed`, the peer reached our codes, so a flag that differs was
    /// changed afterwards and has had no effect on anything.
    fn compare_flags(
        &mut self,
        block: &JudgedBlock,
        is_confirmed: bool,
        soundness: &Soundness,
        record: &mut Record,
    ) -> bool {
        let prepared = block.prepared;
        let flags = prepared.parts().recorded_flags().filter(|_| !prepared.is_trusted);
        let Some(flags) = flags else { return false };
        let mut any_differs = false;
        for (index, (verdict, &flag)) in block.verdicts.iter().zip(flags).enumerate() {
            // That is how a sparse peer marks the transactions of other chaincodes.
            if verdict.code == Code::NOT_VALIDATED {
                continue;
            }
            record.tally.compared += 1;
            if verdict.code == Code(flag) {
                continue;
            }
            any_differs = true;
            let (tx, credentials) = (&prepared.transactions()[index], &prepared.credentials[index]);
            let is_lost = record.tally.state_is_lost;
            let follows = !is_confirmed
                && (soundness.may_be_edited
                    || soundness.has_stale_config
                    || (!envelope_differs(credentials, Code(flag))
                        && (is_lost || self.explains(tx, Code(flag), record))));
            if !is_confirmed && !is_lost {
                let suspect = Suspect::new(Version::new(prepared.number(), index as u64), tx);
                self.suspects.add(&suspect);
                record.notes.push(Note::Suspect(suspect));
            }
            if follows {
                record.tally.consequences += 1;
            } else {
                let ours = (verdict.code, verdict.reason.as_deref());
                let mut finding = wrong_flag(prepared.number(), index, Code(flag), ours);
                if Code(flag) == Code::INVALID_WRITESET
                    && prepared.state_db == StateDb::LevelDb
                    && unstorable_write(&tx.action.namespaces).is_some()
                {
                    finding.message.push_str(COUCHDB_CLUE);
                }
                record.find(finding);
            }
        }
        any_differs
    }

    fn explains(&self, tx: &Transaction, recorded: Code, record: &Record) -> bool {
        const CONFLICTS: [Code; 3] =
            [Code::DUPLICATE_TXID, Code::MVCC_READ_CONFLICT, Code::PHANTOM_READ_CONFLICT];
        self.suspects.affect(tx) || (record.tally.saw_edit && CONFLICTS.contains(&recorded))
    }
}

/// Without state there are no verdicts, but a flag can still contradict its envelope.
pub(super) fn compare_envelopes(block: &PreparedBlock, soundness: &Soundness, record: &mut Record) {
    if block.credentials.is_empty() || soundness.may_be_edited || soundness.has_stale_config {
        return;
    }
    let flags = block.parts().recorded_flags().unwrap_or_default();
    for (index, (credentials, &flag)) in block.credentials.iter().zip(flags).enumerate() {
        if block.duty(index) == Duty::Judge && envelope_differs(credentials, Code(flag)) {
            let fault = credentials.envelope_fault.as_deref();
            let ours = (fault.map_or(Code::NOT_VALIDATED, Reason::code), fault);
            record.find(wrong_flag(block.number(), index, Code(flag), ours));
        }
    }
}

pub(super) fn wrong_flag_count(block: &PreparedBlock, soundness: &Soundness) -> Option<Finding> {
    let (flags, listed) = (block.parts().recorded_flags(), block.parts().slot(Slot::Flags).len());
    (flags.is_none() && listed > 0 && !soundness.may_be_edited).then(|| {
        let transactions = counted(block.transactions().len() as u64, "transaction");
        let message = format!("it has {} for {transactions}", counted(listed as u64, "flag"));
        Finding::new(FindingKind::Verdict, block.number(), message)
    })
}

/// Whether the flag is wrong whatever the state.
fn envelope_differs(credentials: &Credentials, recorded: Code) -> bool {
    if recorded == Code::BAD_CREATOR_SIGNATURE && credentials.has_idemix_creator() {
        return false;
    }
    match &credentials.envelope_fault {
        Some(fault) => fault.code() != recorded,
        None => (Code::NIL_ENVELOPE..=Code::BAD_PROPOSAL_TXID).contains(&recorded),
    }
}

/// Such a write puts the key's current value in the commit hash.
fn writes_metadata(tx: &Transaction) -> bool {
    let mut changes = tx.action.namespaces.iter().flat_map(|set| set.changes());
    changes.any(|(_, change)| matches!(change, Change::Metadata(_)))
}

fn wrong_flag(block: u64, index: usize, recorded: Code, ours: (Code, Option<&Reason>)) -> Finding {
    let message = match ours {
        (code, Some(reason)) => format!("recorded as {recorded}, but it is {code}: {reason}"),
        (Code::NOT_VALIDATED, None) => format!("recorded as {recorded}, but its envelope is sound"),
        (code, None) => format!("recorded as {recorded}, but it is {code}"),
    };
    Finding::new(FindingKind::Verdict, block, message).at(Some(index))
}
