//! The channels of a ledger, and how far each goes.

use std::path::{Path, PathBuf};

use crate::audit::best_copies;
use crate::inspect::{Chain, Fields};
use crate::query::Ledger;
use crate::source::Rereadable;
use crate::store::ReadOnlyStore;
use crate::{ChannelReport, Error, Options, audit};

/// Every copy of every channel in a ledger.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overview {
    /// The ends of each.
    pub channels: Vec<Fields>,
    /// What is known to be wrong with them.
    pub reports: Vec<ChannelReport>,
    /// Files that could not be used, and damage that was met.
    pub warnings: Vec<String>,
}

/// Lists a store's channels, or those in sources, of which it reads only the first and last files
/// unless it is to `check` them by an audit.
pub fn overview(paths: &[PathBuf], options: &Options, check: bool) -> Result<Overview, Error> {
    let (source, mut overview) = (Rereadable::new(paths)?, Overview::default());
    if let Some(store) = paths.iter().find(|path| ReadOnlyStore::is_at(path)) {
        for channel in store_channels(store, options)? {
            let ledger = Ledger::open(paths, &Options { channel, ..options.clone() })?;
            overview.reports.push(ledger.report().clone());
            overview.add(&Chain::of_store(ledger))?;
        }
        return Ok(overview);
    }
    let found = best_copies(&source.paths, options)?;
    overview.warnings = [found.unread, found.skipped].concat();
    if check {
        overview.reports = audit(&source.paths, None, options)?.channels;
    }
    found.copies.into_iter().try_for_each(|copy| overview.add(&Chain::of_copy(copy)))?;
    Ok(overview)
}

/// What to open a store with, once for each channel that is wanted.
pub(in crate::inspect) fn store_channels(
    store: &Path,
    options: &Options,
) -> Result<Vec<Option<String>>, Error> {
    let names = ReadOnlyStore::open(store)?.channel_names();
    Ok(match options.channel.is_some() || options.from_snapshot.is_some() || names.is_empty() {
        true => vec![options.channel.clone()],
        false => names.into_iter().map(Some).collect(),
    })
}

impl Overview {
    fn add(&mut self, chain: &Chain) -> Result<(), Error> {
        let (first, last) = chain.ends()?.unzip();
        let last = last.as_ref();
        self.channels.push(fields! {
            "channel": chain.channel(),
            "height": last.map(|block| block.number.saturating_add(1)),
            "first_block": first,
            "last_block": last.map(|block| block.number),
            "has_flags": last.map(|block| !block.flags().is_empty()),
            "last_block_hash": last.map(|block| hex::encode(block.hash)),
            "path": &*chain.path.to_string_lossy(),
        });
        let findings = || self.reports.iter().filter_map(|report| report.findings.first());
        let new =
            chain.warnings().into_iter().filter(|it| findings().all(|found| found.message != *it));
        self.warnings.extend(new.collect::<Vec<_>>());
        Ok(())
    }
}
