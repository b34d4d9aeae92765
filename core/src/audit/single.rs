//! A replay of one channel under a driver other than the engines: that of a cluster.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use super::feed::Ending;
use super::keeper::Keeper;
use super::output::require_distinct_outputs;
use super::run::{left_out, select};
use super::start::{check_from_start, open_snapshot};
use super::verdicts::VerdictTable;
use super::{Error, Job, Options, Report, Scope};
use crate::snapshot_format::Snapshot;
use crate::source::{ChainCopy, Discovery, discover};
use crate::store::ChannelStore;

pub(crate) struct SingleReplay {
    pub copy: ChainCopy,
    pub options: Options,
    snapshot: Option<Snapshot>,
    unchecked: Vec<String>,
    warnings: Vec<String>,
    /// A warning for each other copy of the channel.
    others: Vec<String>,
}

impl SingleReplay {
    /// Finds the best copy of the channel. With no sources, the driver brings the blocks.
    pub fn new(
        channel: &str,
        sources: &[PathBuf],
        scope: Scope,
        options: &Options,
    ) -> Result<Self, Error> {
        if let Some(wanted) = options.channel.clone().filter(|wanted| wanted != channel) {
            return Err(Error::NoSuchChannel { wanted, found: vec![channel.into()] });
        }
        require_distinct_outputs(options)?;
        let is_chosen = options.channel.is_some();
        let options =
            Options { channel: Some(channel.into()), scope: Some(scope), ..options.clone() };
        let (snapshot, options) = open_snapshot(&options)?;
        let mut found = match sources {
            [] => Discovery { copies: vec![ChainCopy::fed(channel)], ..Discovery::default() },
            _ => discover(sources)?,
        };
        let ((unchecked, warnings), mut copies) = (left_out(&mut found, is_chosen), found.copies);
        select(&mut copies, &options)?;
        let others = copies.drain(1..).map(|other| other.not_read()).collect();
        let copy = copies.remove(0);
        options.progress.bytes_total.store(copy.size_bytes.unwrap_or(0), Relaxed);
        Ok(Self { copy, options, snapshot, unchecked, warnings, others })
    }

    /// `drive` gives the keeper each block in turn. It is not called if the start is refused.
    pub fn run(
        &self,
        store: &ChannelStore,
        drive: impl FnOnce(&mut Keeper) -> Result<Ending, Error>,
    ) -> Result<Report, Error> {
        let Self { copy, options, .. } = self;
        let table = options.verdicts.as_deref().map(VerdictTable::open).transpose()?;
        let start = (options, self.snapshot.as_ref());
        let mut report = check_from_start(Job::Replay, copy, start, store, || {
            let mut keeper = Keeper::new(Job::Replay, copy, options, store)?;
            let ending = if keeper.has_stopped() { Ending::default() } else { drive(&mut keeper)? };
            keeper.finish(ending)
        })?;
        report.warnings.extend_from_slice(&self.others);
        table.map(|table| table.write(store)).transpose()?;
        Ok(Report {
            channels: vec![report],
            unchecked: self.unchecked.clone(),
            warnings: self.warnings.clone(),
        })
    }
}
