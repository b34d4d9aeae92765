//! Writes the snapshot that a peer would have taken at some block.

use std::path::PathBuf;

use super::replayed::Replayed;
use super::verify::describe;
use super::{Destination, Metadata, Part};
use crate::Error;
use crate::query::Ledger;
use crate::snapshot_format::{SnapshotError, Writer};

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
    /// Besides the unchecked parts in [`Ledger::report`], which apply to it too.
    pub warnings: Vec<String>,
}

/// Writes the snapshot as of block `at`, by default the last, for the ledger's kind of state
/// database. It is refused if the ledger has a finding up to that block, or fails a pin.
pub fn export(ledger: &Ledger, at: Option<u64>, out: &Destination) -> Result<Export, Error> {
    let known = ledger.report();
    // Without `at`, a finding that ended the replay must not pass for the end of the ledger.
    if let Some(finding) = known.findings_against(at.unwrap_or(u64::MAX)).next() {
        let (finding, pins_hold) = (describe(finding), known.pins_hold());
        return Err(SnapshotError::LedgerInDoubt { finding, pins_hold }.into());
    }
    let replayed = Replayed::new(ledger, at, known.state_db)?;
    let staged = out.stage()?;
    let mut writer = Writer::new(staged.path());
    let write = |part| Ok((part, writer.write_part(part, replayed.rows(part))?));
    let records = Part::ALL.into_iter().map(write).collect::<Result<_, Error>>()?;
    let metadata = replayed.metadata();
    let hash = writer.finish(&metadata)?;
    out.publish(staged)?;

    let files = known.finished_files.iter();
    let covered = files.filter(|(last, _)| *last <= metadata.last_block);
    let warning = "peers on CouchDB can differ in the commit hash at this block, and the blocks \
                   did not record one: the snapshot has one of the possible values";
    let is_open = replayed.commit_hash_is_open().then(|| warning.into());
    Ok(Export {
        records,
        covered_files: covered.map(|(_, path)| path.into()).collect(),
        warnings: is_open.into_iter().chain(known.unconfirmed_start()).collect(),
        metadata: Metadata { path: out.path().into(), hash, ..metadata },
    })
}
