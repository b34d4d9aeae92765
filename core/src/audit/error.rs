//! Why a run could not be made. What is wrong with a ledger is a finding, not one of these.

use std::io;
use std::path::PathBuf;

use crate::source::SourceError;
use crate::store::StoreError;

/// Why a replay or an audit could not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the source has no channel {wanted:?}; it has {found:?}")]
    NoSuchChannel { wanted: String, found: Vec<String> },
    #[error("{what} needs a single channel, and the source has {found:?}")]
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
    #[error("{path:?} is part of the source, which is never written to")]
    OutputInSource { path: PathBuf },
    #[error("cannot start the worker threads: {0}")]
    Threads(String),
}

impl Error {
    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Source(error) => return error.hint(),
            Self::Store(error) => return error.hint(),
            Self::NoSuchChannel { .. } => "name one of those, or leave the channel out",
            Self::SeveralChannels { .. } => "choose one with --channel",
            Self::OtherChain { .. } => "use a new folder as the store for this source",
            Self::SourceStartsLater { .. } => "add the blocks in between to the source",
            Self::UnreadableRecord { .. } => "upgrade fabreplay, or replay into a new folder",
            Self::Output { .. } | Self::OutputInSource { .. } => {
                "name a new file in a folder that you may write to"
            }
            Self::Threads(_) => "ask for fewer with --threads",
        };
        Some(hint.into())
    }
}
