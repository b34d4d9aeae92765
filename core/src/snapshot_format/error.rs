//! Why a snapshot could not be read, written or used.

use std::io;
use std::path::{Path, PathBuf};

/// Why a snapshot could not be read, written or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum SnapshotError {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{path:?} is not a snapshot: it has no _snapshot_signable_metadata.json")]
    NotASnapshot { path: PathBuf, inside: Option<PathBuf> },
    #[error("{path:?} {problem}")]
    Damaged { path: PathBuf, problem: String },
    #[error("{path:?} exists already, and is not an empty folder")]
    Occupied { path: PathBuf },
    #[error("{path:?} is a mount point or the current folder, so it cannot be filled in one step")]
    Irreplaceable { path: PathBuf },
    #[error("the snapshots cannot be compared: one has {what} {first} and the other {second}")]
    Incomparable { what: &'static str, first: String, second: String },
    #[error("the snapshot is of channel {found:?}, and not of {wanted:?}")]
    OtherChannel { wanted: String, found: String },
    #[error("the store has channel {channel:?} already, and did not start from this snapshot")]
    OtherStart { channel: String },
    #[error(
        "the store has channel {channel:?} from a snapshot at block {block}, and an audit starts over"
    )]
    StartNeeded { channel: String, block: u64 },
    #[error("the snapshot ends with block {last}, and {path:?} starts only at block {first}")]
    BlocksMissing { path: PathBuf, last: u64, first: u64 },
    #[error("the state is not known from block {block} on, because blocks are missing or changed")]
    StateUnknown { block: u64 },
    #[error("no snapshot was written, because of the ledger's {finding}")]
    LedgerInDoubt { finding: String, pins_hold: bool },
}

impl SnapshotError {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.into() }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotASnapshot { inside: Some(path), .. } => {
                return Some(format!("there is one in {path:?}"));
            }
            Self::NotASnapshot { .. } => {
                "name an unpacked folder such as snapshots/completed/CHANNEL/BLOCK"
            }
            Self::Io { action: "read", .. } => "check the path, and that you may read it",
            Self::Io { .. } => "name a new folder, in one that you may write to and that has room",
            Self::Damaged { .. } => "copy the snapshot again, byte for byte",
            Self::Occupied { .. } => "name a new folder: nothing is ever overwritten",
            Self::Irreplaceable { .. } => "name a new folder inside it",
            Self::Incomparable { .. } => "`snapshot verify --against` checks each by itself",
            Self::OtherChannel { .. } => "leave the channel out: the snapshot names it",
            Self::OtherStart { .. } => "leave the snapshot out to go on, or use a new store",
            Self::StartNeeded { .. } => "give that snapshot to --from-snapshot, or use a new store",
            Self::BlocksMissing { .. } => "add the blocks in between, or use a later snapshot",
            Self::StateUnknown { .. } | Self::LedgerInDoubt { pins_hold: true, .. } => {
                "export an earlier block, or use a sound copy"
            }
            Self::LedgerInDoubt { .. } => "check the expected hash, and audit a copy that meets it",
        };
        Some(hint.into())
    }
}
