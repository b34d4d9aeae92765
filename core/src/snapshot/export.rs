//! Writes the snapshot that a peer would have taken at some block.

use std::path::PathBuf;

use super::replayed::Replayed;
use super::{Destination, Metadata, Part};
use crate::Error;
use crate::query::Ledger;
use crate::snapshot_format::Writer;

/// A snapshot that was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// What it says of itself.
    pub metadata: Metadata,
    /// How many records each part has.
    pub records: Vec<(Part, u64)>,
    /// The source's block files that hold no later block, by their paths at the replay.
    pub covered_files: Vec<PathBuf>,
    /// Besides the findings and unchecked parts in [`Ledger::report`], which apply to it too.
    pub warnings: Vec<String>,
}

/// Writes the snapshot as of block `at`, by default the last, for the ledger's kind of state
/// database. It is refused where blocks up to `at` are missing or were changed.
pub fn export(ledger: &Ledger, at: Option<u64>, out: &Destination) -> Result<Export, Error> {
    let replayed = Replayed::new(ledger, at, ledger.report().state_db)?;
    let staged = out.stage()?;
    let mut writer = Writer::new(staged.path());
    let write = |part| Ok((part, writer.write_part(part, replayed.rows(part))?));
    let records = Part::ALL.into_iter().map(write).collect::<Result<_, Error>>()?;
    let metadata = replayed.metadata();
    let hash = writer.finish(&metadata)?;
    out.publish(staged)?;

    let files = ledger.report().finished_files.iter();
    let covered = files.filter(|(last, _)| *last <= metadata.last_block);
    let warning = "peers on CouchDB can differ in the commit hash at this block, and the blocks \
                   did not record one: the snapshot has one of the possible values";
    Ok(Export {
        records,
        covered_files: covered.map(|(_, path)| path.into()).collect(),
        warnings: replayed.commit_hash_is_open().then(|| warning.into()).into_iter().collect(),
        metadata: Metadata { path: out.path().into(), hash, ..metadata },
    })
}
