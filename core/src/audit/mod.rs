//! Replays and audits: every block is checked, judged, compared with its record, and stored.

mod bequest;
mod chain;
mod compare;
mod copy;
mod equipment;
mod error;
mod feed;
mod forks;
mod import;
mod inheritance;
mod keeper;
mod metrics;
mod opening;
mod options;
mod output;
mod pins;
mod presence;
mod reassembly;
mod record;
mod report;
mod run;
mod scope;
mod single;
mod spellings;
mod start;
mod suspects;
mod terms;
#[cfg(test)]
pub(crate) mod tests;
mod verdicts;

use std::path::{Path, PathBuf};

pub(crate) use equipment::Equipment;
pub use error::Error;
pub(crate) use feed::{Arrival, Ending};
pub(crate) use inheritance::{Census, MissingHistory};
pub(crate) use keeper::Keeper;
pub(crate) use opening::{open_source, open_store};
pub use options::{Options, Pin, Progress, parse_hash};
pub(crate) use output::unwritable;
pub(crate) use reassembly::{BlockOutcome, Reassembly};
pub(crate) use record::Record;
pub use report::{ChannelReport, Finding, FindingKind, Outcome, Report, SnapshotStart};
use run::Keep;
pub(crate) use run::best_copies;
pub(crate) use scope::Scope;
pub(crate) use single::SingleReplay;
pub(crate) use terms::Terms;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Audit,
    Replay,
}

/// Checks every copy of every channel under `sources` from its beginning, and carries on past
/// damage. With a `store`, the best copy of each channel is left in it.
///
/// ```
/// let ledger = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/codes-v2/peer");
/// let report = fabreplay_core::audit(&[ledger.into()], None, &Default::default())?;
/// assert_eq!(report.outcome(), fabreplay_core::Outcome::Clean);
/// assert_eq!(report.channels[0].transactions, 622);
/// # Ok::<(), fabreplay_core::Error>(())
/// ```
pub fn audit(
    sources: &[PathBuf],
    store: Option<&Path>,
    options: &Options,
) -> Result<Report, Error> {
    run::run(Job::Audit, sources, store.map_or(Keep::Nowhere, Keep::In), options)
}

/// Judges the blocks that `store` does not have yet, and commits them to it. Each channel stops
/// before a block that fails its hashes or signatures.
pub fn replay(sources: &[PathBuf], store: &Path, options: &Options) -> Result<Report, Error> {
    run::run(Job::Replay, sources, Keep::In(store), options)
}

/// A [`replay`] from the beginning that writes nothing to disk, and keeps only its report.
pub fn replay_in_memory(sources: &[PathBuf], options: &Options) -> Result<Report, Error> {
    run::run(Job::Replay, sources, Keep::Nowhere, &Options { in_memory: true, ..options.clone() })
}
