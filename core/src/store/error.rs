//! Why the store could not be opened, read or written.

use std::io;
use std::path::{Path, PathBuf};

use super::Result;

/// Why a store could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The operating system refused an operation.
    #[error("cannot {action} {path:?}: {cause}")]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// The path holds something else, and was left alone.
    #[error("{path:?} is neither a fabreplay store nor an empty folder")]
    NotAStore {
        /// The path that was given.
        path: PathBuf,
    },
    /// The store, or one of its channels, is open elsewhere.
    #[error("the store at {path:?} is in use")]
    InUse {
        /// The folder of the store or of the channel.
        path: PathBuf,
    },
    /// A later release wrote the store.
    #[error("the store at {path:?} has format {found}, and this release reads up to {supported}")]
    NewerFormat {
        /// The store's folder.
        path: PathBuf,
        /// The store's format.
        found: u32,
        /// The newest format that this release reads.
        supported: u32,
    },
    /// A file is missing, or does not hold what was written to it.
    #[error("the store is damaged: {path:?}: {detail}")]
    Damaged {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A write failed earlier, so what is in memory may be half of a block.
    #[error("the store at {path:?} takes no more writes, because an earlier one failed")]
    Stopped {
        /// The channel's folder.
        path: PathBuf,
    },
    /// A state that has no store on disk has outgrown its memory.
    #[error("the state and the transaction ids have outgrown their {} MiB of memory", bytes >> 20)]
    OutOfMemory {
        /// Their share of the budget.
        bytes: usize,
    },
    /// A block was committed after one with the same number or a higher one.
    #[error("block {block} cannot be stored after block {tip}")]
    OutOfOrder {
        /// The block that was refused.
        block: u64,
        /// The last block in the store.
        tip: u64,
    },
}

impl StoreError {
    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let hint = match self {
            Self::Io { cause, .. } => match cause.kind() {
                StorageFull | QuotaExceeded => {
                    "free some space and run again: a store goes on from its last checkpoint"
                }
                PermissionDenied | ReadOnlyFilesystem => {
                    "keep the store in a folder that you may read and write"
                }
                _ => "check the path and the disk, then run again",
            },
            Self::NotAStore { .. } => "name a new or empty folder, or an existing store",
            Self::InUse { .. } => "wait for the other run to end, or use another folder",
            Self::NewerFormat { .. } => "upgrade fabreplay, or replay into a new folder",
            Self::Damaged { .. } => {
                "restore it from a copy, or replay the blocks into a new folder"
            }
            Self::Stopped { .. } => "run again: a store goes on from its last checkpoint",
            Self::OutOfMemory { .. } => "raise --memory, or leave out --in-memory",
            Self::OutOfOrder { .. } => return None,
        };
        Some(hint.to_owned())
    }

    pub(super) fn damaged(path: &Path, detail: impl Into<String>) -> Self {
        Self::Damaged { path: path.to_owned(), detail: detail.into() }
    }
}

/// Adds to a system error what was being done, and to which path.
pub(super) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| StoreError::Io { action, path: path.to_owned(), cause })
    }
}
