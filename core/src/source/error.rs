//! Why a source could not be read at all.

use std::io;
use std::path::{Path, PathBuf};

use super::{escaped, shown};

/// How many reasons one message lists.
const MAX_REASONS: usize = 5;

/// A failure to read a source. Damage inside a ledger is a finding, not one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    #[error("cannot read {}: {cause}", shown(path))]
    Io { path: PathBuf, cause: io::Error },
    #[error("no readable blocks in {}{}", list_paths(paths), list_reasons(reasons))]
    NoBlocks { paths: Vec<PathBuf>, reasons: Vec<String> },
    #[error("cannot read the archive {}: {}", shown(path), escaped(&cause.to_string()))]
    Archive { path: PathBuf, cause: io::Error },
    #[error("cannot unpack {} into a temporary file: {cause}", shown(path))]
    Unpack { path: PathBuf, cause: io::Error },
    #[error("{} is a stream, and was read already", shown(path))]
    StreamUsed { path: PathBuf },
}

impl SourceError {
    pub(super) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Io { cause, .. } => match cause.kind() {
                io::ErrorKind::NotFound => "check the spelling of the path",
                io::ErrorKind::PermissionDenied => {
                    "a node's files often belong to its own user: run as that user, or on a copy"
                }
                _ => return None,
            },
            Self::NoBlocks { paths, .. } if holds(paths, "FABREPLAY") => {
                "this is a store, and this command needs blocks"
            }
            Self::NoBlocks { paths, .. } if holds(paths, "peer-0/FABREPLAY") => {
                "this is a cluster's folder: name one peer's store in it, or make a whole one with \
                 `fabreplay merge DIR --out STORE`"
            }
            Self::NoBlocks { paths, .. } if holds(paths, "_snapshot_signable_metadata.json") => {
                "this is a snapshot: give it to `fabreplay snapshot verify`, or to --from-snapshot \
                 with the blocks that follow it"
            }
            Self::NoBlocks { .. } => {
                "name a peer's or an orderer's data folder, block files (blockfile_000000), \
                 blocks saved by `peer channel fetch`, or an archive of these"
            }
            Self::Archive { .. } => "copy the archive again, or unpack it and name the folder",
            Self::Unpack { .. } => {
                "set TMPDIR to a folder with room, or unpack the archive yourself"
            }
            Self::StreamUsed { .. } => "save the stream to a file, and name that file",
        };
        Some(hint.to_owned())
    }
}

fn holds(folders: &[PathBuf], file: &str) -> bool {
    folders.iter().any(|folder| folder.join(file).is_file())
}

fn list_paths(paths: &[PathBuf]) -> String {
    match paths {
        [] => "an empty list of paths".to_owned(),
        [only] => shown(only),
        [first, rest @ ..] => format!("{} and {} more", shown(first), rest.len()),
    }
}

fn list_reasons(reasons: &[String]) -> String {
    let mut lines: Vec<_> = reasons.iter().take(MAX_REASONS).cloned().collect();
    if reasons.len() > MAX_REASONS {
        lines.push(format!("and {} more", reasons.len() - MAX_REASONS));
    }
    lines.iter().map(|line| format!("\n  {line}")).collect()
}
