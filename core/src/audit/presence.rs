//! A peer records flags and commit hashes for every block or for none, so a hole is a finding.

use std::path::{Path, PathBuf};

/// Follows one kind of record through the block files of a copy.
#[derive(Default)]
pub(super) struct Presence {
    /// Another folder may have been written by another kind of node.
    folder: Option<PathBuf>,
    was_seen: bool,
    /// The first block of the present stretch without the record.
    missing_since: Option<u64>,
}

impl Presence {
    /// Gives the first block of a hole, as soon as it is known to be one.
    pub fn observe(&mut self, file: &Path, block: u64, is_present: bool) -> Option<u64> {
        if self.folder.as_deref() != file.parent() {
            *self = Self { folder: file.parent().map(Into::into), ..Self::default() };
        }
        if !is_present {
            let opens_hole = self.missing_since.is_none();
            self.missing_since.get_or_insert(block);
            return Some(block).filter(|_| opens_hole && self.was_seen);
        }
        // A genesis block can bring its flag along from the tool that made it.
        if block == 0 {
            return None;
        }
        let was_seen = std::mem::replace(&mut self.was_seen, true);
        self.missing_since.take().filter(|_| !was_seen)
    }

    /// What was observed so far went unreported, so a hole that goes on is reported afresh.
    pub fn start_reporting(&mut self) {
        self.missing_since.take_if(|_| self.was_seen);
    }
}
