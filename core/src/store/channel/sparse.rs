//! What only a member of a cluster keeps: its votes, and the blocks that it has not resolved.

use std::fs;

use super::ChannelStore;
use crate::ledger::Version;
use crate::store::catalog::Digest;
use crate::store::error::During;
use crate::store::file::names_in;
use crate::store::layout::VOTES;
use crate::store::tree::Record;
use crate::store::{Result, StoreError};

const DEFERRED_PREFIX: &str = "deferred-";

fn file_name(digest: Digest) -> String {
    format!("{DEFERRED_PREFIX}{}", String::from(digest))
}

impl ChannelStore {
    /// Keeps the votes of a block that was just committed. One checkpoint must cover both.
    pub fn keep_votes(&self, block: u64, votes: &[u8]) -> Result<()> {
        self.write(|writer| {
            writer.current = None;
            let (key, version) = (&block.to_be_bytes(), Version::new(block, 0));
            self.main.batch().insert(VOTES, Record { key, version, value: votes });
            Ok(())
        })
    }

    pub fn votes(&self, block: u64) -> Result<Option<Vec<u8>>> {
        self.main.newest(VOTES, &block.to_be_bytes(), |_, votes| votes.to_vec())
    }

    /// Makes the blocks from the tip to `last` part of the next checkpoint, unless a commit comes
    /// first. They stay beside the state, which thus never shows what is not final.
    pub fn defer(&self, last: u64, work: &[u8]) -> Result<()> {
        self.write(|writer| {
            let digest = Digest::of(work);
            // A file that a checkpoint names is never written again.
            if writer.savepoint.deferred != Some(digest) {
                let path = self.lease.path.join(file_name(digest));
                fs::write(&path, work).during("write", &path)?;
                self.lease.durability().sync(&path)?;
                writer.current = None;
            }
            writer.deferred = Some((last, digest));
            Ok(())
        })
    }

    /// The number of the first block that is neither committed nor deferred.
    pub fn received_height(&self) -> u64 {
        let deferred = self.writer.lock().deferred;
        deferred.map_or(self.height(), |(last, _)| last + 1)
    }

    /// What was given to [`Self::defer`], as far as `decode` understands it.
    pub fn deferred<T>(&self, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<Option<T>> {
        let Some((_, digest)) = self.writer.lock().deferred else { return Ok(None) };
        let path = self.lease.path.join(file_name(digest));
        let work = Some(fs::read(&path).during("read", &path)?).filter(|w| Digest::of(w) == digest);
        let decoded = work.and_then(|work| decode(&work));
        decoded.map(Some).ok_or_else(|| StoreError::damaged(&path, "the file was altered"))
    }

    pub(super) fn remove_deferred_but(&self, live: Option<Digest>) -> Result<()> {
        let live = live.map(file_name);
        for name in names_in(&self.lease.path)? {
            if name.starts_with(DEFERRED_PREFIX) && Some(&name) != live.as_ref() {
                // What stays behind is removed at the next checkpoint.
                _ = fs::remove_file(self.lease.path.join(name));
            }
        }
        Ok(())
    }
}
