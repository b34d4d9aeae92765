//! What a store keeps of the runs that filled it, so that a later run reports on the whole.
//!
//! Both types are stored as JSON. A new field needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::suspects::Suspect;
use super::{ChannelReport, Error, Finding, MissingHistory, Options, Scope, SnapshotStart};
use crate::ledger::{Code, Hash, StateDb, Transaction, Version};
use crate::rules::{Caveat, Filter, Summary, Verdict};
use crate::snapshot_format::{Snapshot, SnapshotError};
use crate::store::ChannelStore;

/// Saved with each checkpoint.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub first_block: Option<(u64, Hash)>,
    pub blocks: u64,
    pub codes: BTreeMap<u8, u64>,
    pub compared: u64,
    pub commit_hashes_compared: u64,
    /// For each thing that could not be judged: how often, and where first.
    pub assumed: BTreeMap<String, (u64, Version)>,
    /// The plug-ins that some run took for the standard logic.
    pub standard_plugins: BTreeSet<String>,
    /// Differences that follow from a finding.
    pub consequences: u64,
    /// Whether blocks are missing from the state, or were taken with unknown changes.
    pub state_is_lost: bool,
    /// An edited transaction may have had another id, and written other keys.
    pub saw_edit: bool,
    /// What kept a run from adding the next block. It goes when a block is added.
    pub stop: Option<String>,
    /// The first block that follows a gap, or whose transactions were changed.
    pub state_unknown_from: Option<u64>,
    /// The last block and the hash of the snapshot that the channel started from.
    pub snapshot: Option<(u64, Hash)>,
    pub state_db: StateDb,
    /// Whether the snapshot comes from the other kind of database.
    pub snapshot_is_foreign: bool,
    /// The first block whose commit hash had to be taken as recorded.
    pub commit_hash_assumed_from: Option<u64>,
    /// The first block whose commit hash was one of several, with no record to choose by.
    pub commit_hash_open_from: Option<u64>,
    /// The first block that was applied by its recorded flags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_from: Option<u64>,
    #[serde(skip_serializing_if = "Scope::is_full")]
    pub scope: Scope,
    /// Those of the chaincodes that a sparse peer was given which some transaction has named.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub chaincodes_seen: BTreeSet<String>,
    /// The snapshot's. A sparse store has no other, and a merge goes on from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_commit_hash: Option<Hash>,
    #[serde(skip_serializing_if = "MissingHistory::is_empty")]
    pub missing_history: MissingHistory,
    /// Names the last copy that a move has put into the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_copy: Option<String>,
}

/// Saved one by one, since there may be many.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Note {
    Finding(Finding),
    Warning(String),
    Unchecked(String),
    /// A block file ended with this block, and another followed.
    FinishedFile(u64, String),
    Suspect(Suspect),
}

#[derive(Default)]
pub(crate) struct Record {
    pub(super) tally: Tally,
    pub(super) notes: Vec<Note>,
}

impl Record {
    pub fn load(store: &ChannelStore, channel: &str) -> Result<Self, Error> {
        let tally = store.summary().map(|bytes| parse(&bytes, channel, "summary")).transpose()?;
        let notes = store.notes()?.into_iter().map(|bytes| parse(&bytes, channel, "findings"));
        Ok(Self { tally: tally.unwrap_or_default(), notes: notes.collect::<Result<_, _>>()? })
    }

    /// Refuses settings that are not those with which the store was filled.
    pub fn check_settings(
        &self,
        channel: &str,
        options: &Options,
        snapshot: Option<&Snapshot>,
    ) -> Result<(), Error> {
        let (in_store, start) = (self.tally.state_db, self.tally.snapshot.map(|(_, hash)| hash));
        if let Some(wanted) = options.state_db.filter(|&wanted| wanted != in_store) {
            return Err(Error::OtherStateDb { channel: channel.into(), in_store, wanted });
        }
        if let Some(wanted) = options.scope().filter(|wanted| *wanted != self.tally.scope) {
            return Err(self.other_scope(channel, &wanted));
        }
        if snapshot.is_some_and(|snapshot| Some(snapshot.metadata().hash) != start) {
            return Err(SnapshotError::OtherStart { channel: channel.into() }.into());
        }
        Ok(())
    }

    /// Takes on the settings that the options give, for a run that adds to the store.
    pub fn adopt_settings(&mut self, channel: &str, options: &Options) -> Result<(), Error> {
        self.tally.state_db = options.state_db.unwrap_or(self.tally.state_db);
        self.tally.standard_plugins.extend(options.plugins.taken_for_standard().cloned());
        match options.scope() {
            Some(scope) => self.tally.scope = scope,
            None if self.tally.scope == Scope::Gathered => {
                return Err(self.other_scope(channel, &Scope::Full));
            }
            None => {}
        }
        Ok(())
    }

    fn other_scope(&self, channel: &str, wanted: &Scope) -> Error {
        let (in_store, wanted) = (self.tally.scope.to_string(), wanted.to_string());
        Error::OtherScope { channel: channel.into(), in_store, wanted }
    }

    /// A misspelt name would otherwise pass for a chaincode with a clean record.
    pub fn note_chaincodes_in(&mut self, transactions: &[Transaction]) {
        let Tally { scope: Scope::Sparse(Filter::Only(names)), chaincodes_seen, .. } =
            &mut self.tally
        else {
            return;
        };
        if chaincodes_seen.len() < names.len() {
            let named = transactions.iter().flat_map(|tx| Summary::of(tx).chaincodes);
            chaincodes_seen.extend(named.filter(|name| names.contains(*name)).map(Into::into));
        }
    }

    pub fn find(&mut self, finding: Finding) {
        self.notes.push(Note::Finding(finding));
    }

    /// For findings that the store may have already.
    pub fn find_once(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for new in findings {
            if !self.notes.iter().any(|note| matches!(note, Note::Finding(old) if *old == new)) {
                self.find(new);
            }
        }
    }

    pub fn count(&mut self, position: Version, verdict: &Verdict) {
        *self.tally.codes.entry(verdict.code.0).or_default() += 1;
        match verdict.caveat.as_deref() {
            Some(Caveat::Assumed(doubt)) => {
                self.tally.assumed.entry(doubt.explained()).or_insert((0, position)).0 += 1;
            }
            Some(Caveat::EitherCode) => self.notes.push(Note::Warning(format!(
                "transaction {position} fails in two namespaces, and Fabric allows \
                 INVALID_CHAINCODE or ENDORSEMENT_POLICY_FAILURE; {} stands",
                verdict.code
            ))),
            Some(Caveat::Undecided(_)) | None => {}
        }
    }

    pub(crate) fn report_on(
        self,
        store: &ChannelStore,
        channel: &str,
        path: &Path,
    ) -> ChannelReport {
        ChannelReport {
            channel: channel.into(),
            path: path.into(),
            last_block: store.tip().map(|tip| (tip.number, tip.hash)),
            commit_hash: store.tip().and_then(|tip| tip.commit_hash),
            ..self.into_report()
        }
    }

    pub fn into_report(self) -> ChannelReport {
        let Self { tally, notes } = self;
        let assumed = tally.assumed.values().map(|(_, first)| first.block);
        let foreign = tally.snapshot.filter(|_| tally.snapshot_is_foreign).map(|(block, _)| block);
        let mut report = ChannelReport {
            assumed_from: assumed.chain(tally.commit_hash_assumed_from).chain(foreign).min(),
            state_unknown_from: tally.state_unknown_from,
            commit_hash_open_from: tally.commit_hash_open_from,
            snapshot: (tally.snapshot).map(|(block, hash)| SnapshotStart {
                block,
                hash,
                is_pinned: false,
            }),
            state_db: tally.state_db,
            trusted_from: tally.trusted_from,
            filter: tally.scope.filter(),
            first_block: tally.first_block,
            blocks: tally.blocks,
            transactions: tally.codes.values().sum(),
            codes: tally.codes.into_iter().map(|(code, count)| (Code(code), count)).collect(),
            compared: tally.compared,
            commit_hashes_compared: tally.commit_hashes_compared,
            ..ChannelReport::default()
        };
        for (doubt, (count, first)) in tally.assumed {
            report.assumed += count;
            report.unchecked.push(format!(
                "{doubt}, so the recorded flag was assumed for {} from {first} on",
                counted(count, "transaction")
            ));
        }
        for note in notes {
            match note {
                Note::Finding(finding) => report.findings.push(finding),
                Note::Warning(text) => report.warnings.push(text),
                Note::Unchecked(text) => report.unchecked.push(text),
                Note::FinishedFile(last, path) => report.finished_files.push((last, path)),
                Note::Suspect(_) => {}
            }
        }
        report.stop = tally.stop.map(|why| format!("a run could add no more to the store: {why}"));
        report.warnings.extend(report.stop.clone());
        report.warnings.extend(tally.standard_plugins.iter().map(|name| {
            format!("the validation plug-in {name:?} was taken on trust to be the standard logic")
        }));
        report.warnings.extend(tally.commit_hash_open_from.map(|block| {
            format!(
                "from block {block} on the commit hash depends on what a peer on CouchDB had in \
                 its cache; ours takes each value as it was written"
            )
        }));
        if let Some(Filter::Only(names)) = &report.filter {
            let unseen = names.difference(&tally.chaincodes_seen);
            report
                .warnings
                .extend(unseen.map(|name| format!("no transaction names chaincode {name:?}")));
        }
        report.warnings.extend(tally.missing_history.described());
        report.missing_history = tally.missing_history;
        report.findings.sort_by_key(|finding| finding.block);
        if tally.consequences > 0 {
            report.warnings.push(format!(
                "not listed, since the findings can account for them: {}",
                counted(tally.consequences, "further difference")
            ));
        }
        report
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a record is plain data")
}

pub(super) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    channel: &str,
    what: &'static str,
) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| Error::UnreadableRecord {
        channel: channel.into(),
        what,
        cause: error.to_string(),
    })
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
