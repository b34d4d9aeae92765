//! The result of a replay or an audit.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::MissingHistory;
use super::forks::Trail;
use crate::ledger::{Code, Hash, StateDb};
use crate::rules::Filter;

/// What a run found in a source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// One for each copy of a channel that was checked.
    pub channels: Vec<ChannelReport>,
    /// Parts of the source that may hold a channel, and could not be read.
    pub unchecked: Vec<String>,
    /// Warnings that belong to no channel.
    pub warnings: Vec<String>,
}

/// What a run found in one copy of a channel. After a replay it covers all that the store holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChannelReport {
    /// The channel's name.
    pub channel: String,
    /// Where the copy lies.
    pub path: PathBuf,
    /// The snapshot that stands in for the blocks before the first.
    pub snapshot: Option<SnapshotStart>,
    /// The state database for which the transactions were judged.
    pub state_db: StateDb,
    /// The chaincodes of a sparse peer. Transactions that name none of them are `NOT_VALIDATED`.
    pub filter: Option<Filter>,
    /// The number and hash of the first block that was checked.
    pub first_block: Option<(u64, Hash)>,
    /// The number and hash of the last.
    pub last_block: Option<(u64, Hash)>,
    /// Whether a pin vouches for the first block, directly or through an unbroken chain.
    pub first_is_pinned: bool,
    /// Whether a pin vouches for the last block.
    pub last_is_pinned: bool,
    /// The highest pinned block to which the chain is unbroken. It vouches for all before it.
    pub pinned_to: Option<u64>,
    /// The last block that the store had already.
    pub resumed_after: Option<u64>,
    /// Our own commit hash for the last block, if the chain gives one.
    pub commit_hash: Option<Hash>,
    /// The blocks that were checked.
    pub blocks: u64,
    /// The transactions that got a verdict.
    pub transactions: u64,
    /// How many got each code.
    pub codes: BTreeMap<Code, u64>,
    /// How many of them had a recorded flag to compare with.
    pub compared: u64,
    /// How many blocks had a recorded commit hash to compare with.
    pub commit_hashes_compared: u64,
    /// How many verdicts rest on the recorded flag.
    pub assumed: u64,
    /// The first block that a replay applied by its recorded flags. With one, this is no audit.
    pub trusted_from: Option<u64>,
    /// What is wrong, in ledger order. What merely follows from a finding is not listed again.
    pub findings: Vec<Finding>,
    /// What could not be judged, where and why.
    pub unchecked: Vec<String>,
    /// What is worth knowing, but is not wrong.
    pub warnings: Vec<String>,
    /// The one of those warnings that says why an earlier run ended at the store's last block.
    pub stop: Option<String>,
    pub(super) trail: Trail,
    /// The highest block for which a pin was given.
    pub(super) expected_to: Option<u64>,
    /// The first block after which the state lacks blocks, or has changed ones.
    pub(crate) state_unknown_from: Option<u64>,
    /// The first block for which something was taken from the record.
    pub(crate) assumed_from: Option<u64>,
    /// The first block whose commit hash was one of several, with no record to choose by.
    pub(crate) commit_hash_open_from: Option<u64>,
    /// The block files that were read to their end, each after the number of its last block.
    pub(crate) finished_files: Vec<(u64, String)>,
    pub(crate) missing_history: MissingHistory,
}

/// The snapshot that a result starts from. Nothing signs a snapshot, so only a pin vouches for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotStart {
    /// The last block that it includes.
    pub block: u64,
    /// Its `snapshot_hash`.
    pub hash: Hash,
    /// Whether that is the expected hash.
    pub is_pinned: bool,
}

/// Something that is wrong with a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Which check failed.
    pub kind: FindingKind,
    /// The block at fault.
    pub block: u64,
    /// The transaction at fault, where one can be named.
    pub tx: Option<u64>,
    /// What is wrong, with any text from the ledger escaped.
    pub message: String,
}

/// The check that a [`Finding`] comes from. It displays as in JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A recorded flag differs from our verdict, or is missing.
    Verdict,
    /// A recorded commit hash differs from ours, or is missing.
    CommitHash,
    /// The transactions are not those that the block's header covers.
    DataHash,
    /// A block does not link to the one before.
    PreviousHash,
    /// The orderers did not sign the block.
    BlockSignature,
    /// A configuration, or a change to it, is not allowed.
    Config,
    /// Blocks are missing, repeated or out of order.
    Gap,
    /// A file holds bytes that no node wrote that way.
    DamagedFile,
    /// An expected hash is wrong or was not reached.
    Pin,
}

/// The result in one word. The later of two outweighs the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// All that was asked for was checked, and holds.
    Clean,
    /// Nothing is known to be wrong, but something could not be judged.
    Incomplete,
    /// Something is wrong.
    Findings,
}

impl Report {
    /// The worst outcome of any channel.
    pub fn outcome(&self) -> Outcome {
        let unread = self.unchecked.first().map(|_| Outcome::Incomplete);
        let outcomes = self.channels.iter().map(ChannelReport::outcome).chain(unread);
        outcomes.max().unwrap_or(Outcome::Incomplete)
    }
}

impl ChannelReport {
    /// The result for this copy.
    pub fn outcome(&self) -> Outcome {
        match (self.findings.is_empty(), self.unchecked.is_empty() && self.trusted_from.is_none()) {
            (false, _) => Outcome::Findings,
            (true, false) => Outcome::Incomplete,
            (true, true) => Outcome::Clean,
        }
    }

    /// Says for which chaincodes the store has the state, but not how it came about.
    pub fn missing_history(&self) -> impl Iterator<Item = String> {
        self.missing_history.described()
    }

    /// Whether the blocks are as the orderers made them, so that each vouches for those before it.
    pub(super) fn is_unbroken(&self) -> bool {
        !self.findings.iter().any(Finding::breaks_chain)
    }

    /// Whether every pin vouches for the blocks up to its own, and for the snapshot.
    pub fn pins_hold(&self) -> bool {
        self.pinned_to == self.expected_to
            && self.findings.iter().all(|finding| finding.kind != FindingKind::Pin)
    }

    /// The findings that speak against the ledger as of `block`. Later ones do too unless the
    /// chain holds up to the highest pin: a forged start before true blocks shows only at the joint.
    pub(crate) fn findings_against(&self, block: u64) -> impl Iterator<Item = &Finding> {
        let is_cut_off = self.pinned_to != self.expected_to;
        (self.findings.iter())
            .filter(move |f| f.block <= block || f.kind == FindingKind::Pin || is_cut_off)
    }

    /// A warning if the result starts from a snapshot that no recorded commit hash bears out.
    pub(crate) fn unconfirmed_start(&self) -> Option<String> {
        let start =
            self.snapshot.filter(|_| self.blocks > 0 && self.commit_hashes_compared == 0)?;
        Some(format!(
            "no recorded commit hash was compared, so the blocks confirm nothing of the snapshot \
             at block {}, not even its commit hash, which no pin covers",
            start.block
        ))
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, block: u64, message: impl Into<String>) -> Self {
        Self { kind, block, tx: None, message: message.into() }
    }

    pub(super) fn breaks_chain(&self) -> bool {
        !matches!(self.kind, FindingKind::Verdict | FindingKind::CommitHash | FindingKind::Pin)
    }

    pub(super) fn at(self, tx: Option<usize>) -> Self {
        Self { tx: tx.map(|index| index as u64), ..self }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
