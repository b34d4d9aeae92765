//! The stores that are read.

use std::path::{Path, PathBuf};

use super::RegroupError;
use crate::audit::{Record, Scope};
use crate::rules::Filter;
use crate::store::{ChannelStore, ReadOnlyStore};
use crate::{Error, Options};

/// One channel of a store.
pub(super) struct Input {
    pub path: PathBuf,
    pub store: ChannelStore,
    pub record: Record,
    pub first: u64,
    /// The last block that is resolved.
    pub last: u64,
}

/// The channel that the options name, or else all.
pub(super) fn channels_of(path: &Path, options: &Options) -> Result<Vec<String>, Error> {
    if !ReadOnlyStore::is_at(path) {
        return Err(RegroupError::NotAStore(path.into()).into());
    }
    let found = ReadOnlyStore::open(path)?.channel_names();
    match options.channel.clone() {
        _ if found.is_empty() => Err(is_empty(path)),
        Some(wanted) if found.contains(&wanted) => Ok(vec![wanted]),
        Some(wanted) => Err(Error::NoSuchChannel { wanted, found }),
        None => Ok(found),
    }
}

fn is_empty(path: &Path) -> Error {
    Error::NoJudgedBlock { path: path.into(), reason: None, has_findings: false }
}

impl Input {
    pub fn open(path: &Path, channel: &str, memory_bytes: usize) -> Result<Self, Error> {
        let store = ReadOnlyStore::open(path)?.into_channel(channel, memory_bytes)?;
        let (first, tip) = store.first_block()?.zip(store.tip()).ok_or_else(|| is_empty(path))?;
        let record = Record::load(&store, channel)?;
        Ok(Self { path: path.into(), store, record, first, last: tip.number })
    }

    pub fn chaincodes(&self) -> Filter {
        self.record.scope().filter().unwrap_or(Filter::everything())
    }

    /// Whether it is there for its verdicts alone.
    pub fn is_stateless(&self) -> bool {
        *self.record.scope() == Scope::Gathered
    }

    /// Refuses a block as of which it does not have its state.
    pub fn require_block(&self, channel: &str, wanted: u64) -> Result<(), Error> {
        if let Some(first) = self.record.missing_history().known_from(None).filter(|f| wanted < *f)
        {
            return Err(Error::HistoryMissing { what: format!("{:?}", self.path), first });
        }
        let (channel, first, last) = (channel.into(), self.first, self.last);
        self.store.block(wanted)?.map(drop).ok_or(Error::NoSuchBlock {
            channel,
            wanted,
            first,
            last,
        })
    }

    /// `last`, if the store has later blocks.
    pub fn cut_at(&self, last: u64) -> Option<u64> {
        Some(last).filter(|&last| last < self.last)
    }
}
