//! Finds channels in what the user points at, and streams their blocks.
//!
//! `walk` lists the files, `sniff` tells what each one holds, and `assemble` groups them into
//! copies of channels. `reader` then passes the blocks on as they lie: gaps, repeats and hashes are
//! for the caller to judge.

mod archive;
mod assemble;
mod block_files;
mod compression;
mod copy;
mod disguise;
mod error;
mod file;
mod input;
mod reader;
mod records;
mod rereadable;
mod shape;
mod singles;
mod sniff;
mod spool;
mod stream;
mod tar_fence;
mod walk;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compression::Bound;
pub(crate) use copy::{ChainCopy, JoinedFrom, Layout};
pub use error::SourceError;
pub(crate) use reader::BlockReader;
pub(crate) use rereadable::Rereadable;
use walk::Listing;

use crate::ledger::Block;

#[derive(Debug, Default)]
pub(crate) struct Discovery {
    /// In order of channel and path; never empty.
    pub copies: Vec<ChainCopy>,
    /// Warnings: files that look like blocks but could not be used, and copies that borrow blocks.
    pub skipped: Vec<String>,
    /// Block files with no readable block, and folders that could not be listed.
    pub unread: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Item {
    Block(Block, Location),
    /// Bytes that no node wrote that way. Reading goes on after them.
    Damage {
        at: Location,
        what: String,
    },
    /// The last file ends in zeros or in the beginning of the next record.
    TornTail {
        at: Location,
        what: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub file: Arc<Path>,
    /// In a compressed file, this counts unpacked bytes.
    pub offset: u64,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, offset {}", shown(&self.file), self.offset)
    }
}

/// Finds every copy of every channel under `paths`. The path `-` is standard input.
pub(crate) fn discover(paths: &[PathBuf]) -> Result<Discovery, SourceError> {
    let mut listing = Listing::new(Bound::STANDARD);
    paths.iter().try_for_each(|path| listing.add_argument(path))?;
    conclude(listing, paths)
}

fn conclude(listing: Listing, paths: &[PathBuf]) -> Result<Discovery, SourceError> {
    let Listing { mut files, streams, mut skipped, mut unread, .. } = listing;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let mut copies = assemble::copies(files, &mut skipped, &mut unread)?;
    copies.extend(streams);
    copies.sort_by(|a, b| (&a.channel, &a.path).cmp(&(&b.channel, &b.path)));
    if copies.is_empty() {
        return Err(SourceError::NoBlocks {
            paths: paths.to_vec(),
            reasons: [unread, skipped].concat(),
        });
    }
    Ok(Discovery { copies, skipped, unread })
}

/// A path for a message. Whoever made the input chose the name, so it must not steer a terminal.
fn shown(path: &Path) -> String {
    escaped(&path.to_string_lossy())
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '\'' | '"' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests;
