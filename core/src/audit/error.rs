//! Why a run could not be made. What is wrong with a ledger is a finding, not one of these.

use std::io;
use std::path::PathBuf;

use crate::cluster::ClusterError;
use crate::ledger::StateDb;
use crate::regroup::RegroupError;
use crate::snapshot_format::SnapshotError;
use crate::source::SourceError;
use crate::store::StoreError;

/// Why a replay or an audit could not run, or a question could not be answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error("the store has channel {channel:?} as judged for {in_store}, and not for {wanted}")]
    OtherStateDb { channel: String, in_store: StateDb, wanted: StateDb },
    #[error("the store has channel {channel:?} as {in_store}, and not as {wanted}")]
    OtherScope { channel: String, in_store: String, wanted: String },
    #[error("the ledger has the state of {held}, and this needs {needed}")]
    NotHeld { held: String, needed: String },
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Regroup(#[from] RegroupError),
    #[error("the history of {what} was not copied: its state is known from block {first} on")]
    HistoryMissing { what: String, first: u64 },
    #[error("the ledger has no channel {wanted:?}; it has {found:?}")]
    NoSuchChannel { wanted: String, found: Vec<String> },
    #[error("{what} needs a single channel, and the ledger has {found:?}")]
    SeveralChannels { what: &'static str, found: Vec<String> },
    #[error(
        "{path:?} holds another chain than the store: block {block} of channel {channel:?} has \
         hash {in_source} there and {in_store} in the store"
    )]
    OtherChain { path: PathBuf, channel: String, block: u64, in_source: String, in_store: String },
    #[error("{path:?} starts at block {first}, and the store has channel {channel:?} up to {last}")]
    SourceStartsLater { path: PathBuf, channel: String, first: u64, last: u64 },
    #[error("the store's {what} of channel {channel:?} cannot be read: {cause}")]
    UnreadableRecord { channel: String, what: &'static str, cause: String },
    #[error("cannot write {path:?}: {cause}")]
    Output { path: PathBuf, cause: io::Error },
    #[error("the store at {path:?} is in the middle of a move between the peers of its cluster")]
    StoreInMove { path: PathBuf },
    #[error("the serial engine has no steps to trace")]
    SerialTrace,
    #[error("a sparse peer that is alone assumes what the model would have it check")]
    SparseTrace,
    #[error("recorded flags cannot be trusted {0}")]
    CannotTrust(&'static str),
    #[error("cannot start the worker threads: {0}")]
    Threads(String),
    #[error("{path:?} is a store, which cannot be read together with other paths")]
    StoreAmongSources { path: PathBuf },
    #[error("{path:?} has no judged block{}", reason.as_ref().map_or(String::new(), |r| format!(": {r}")))]
    NoJudgedBlock { path: PathBuf, reason: Option<String>, has_findings: bool },
    #[error("channel {channel:?} has no block {wanted}: its blocks go from {first} to {last}")]
    NoSuchBlock { channel: String, wanted: u64, first: u64, last: u64 },
    #[error("channel {channel:?} has no {what}")]
    NotInChannel { channel: String, what: String },
    #[error("the state of channel {channel:?} is not known: {}", after.map_or("no block was judged".into(), |block| format!("verdicts end with block {block}")))]
    UnknownState { channel: String, after: Option<u64> },
    #[error("{count} ids start with {start:?}, among them {some:?}")]
    AmbiguousId { start: String, count: usize, some: Vec<String> },
    #[error("the two have no channel in common: one has {first:?}, and the other {second:?}")]
    NoCommonChannel { first: Vec<String>, second: Vec<String> },
}

impl Error {
    pub(crate) fn several_channels(found: Vec<String>) -> Self {
        Self::SeveralChannels { what: "this command", found }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Source(error) => return error.hint(),
            Self::Store(error) => return error.hint(),
            Self::Snapshot(error) => return error.hint(),
            Self::OtherStateDb { .. } => "leave --state-db out, or replay into a new store",
            Self::OtherScope { .. } => "go on as the store was begun, or use a new store",
            Self::NotHeld { .. } => "ask a store that holds it, or the blocks themselves",
            Self::Cluster(error) => error.hint(),
            Self::Regroup(error) => error.hint(),
            Self::HistoryMissing { first, .. } => {
                let later = format!("--at {first} or later, or --from {}", first.saturating_add(1));
                return Some(format!("ask with {later}; or ask the blocks themselves"));
            }
            Self::SparseTrace => "leave out --trace, or trace a full peer",
            Self::NoSuchChannel { .. } => "name one of those, or leave the channel out",
            Self::SeveralChannels { .. } => "choose one with --channel",
            Self::OtherChain { .. } => "use a new folder as the store for this source",
            Self::SourceStartsLater { .. } => "add the blocks in between to the source",
            Self::UnreadableRecord { .. } => "upgrade fabreplay, or replay into a new folder",
            Self::Output { .. } => "name a new file in a folder that you may write to",
            Self::StoreInMove { .. } => {
                "run the cluster, so that the move is finished or cancelled"
            }
            Self::SerialTrace => "leave out --trace or --engine serial",
            Self::CannotTrust(_) => "leave out --trust-recorded",
            Self::Threads(_) => "ask for fewer with --threads",
            Self::StoreAmongSources { .. } => "name the store alone, or only the blocks",
            Self::NoJudgedBlock { .. } => "`fabreplay audit` on the blocks says how far they go",
            Self::NotInChannel { .. } => {
                "`fabreplay show` lists a ledger's channels and blocks, and `fabreplay export LEDGER \
                 transactions` its transactions"
            }
            Self::UnknownState { .. } => {
                "ask for a block that was judged, or for the other tables; an audit says what is missing"
            }
            Self::AmbiguousId { .. } => "give more of the id",
            Self::NoCommonChannel { .. } => "name two copies of one channel",
            Self::NoSuchBlock { .. } => "name a block that the ledger has",
        };
        Some(hint.into())
    }
}
