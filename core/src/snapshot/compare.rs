//! Holds two snapshots of one block against each other.

use std::path::PathBuf;

use super::differences::{Walk, rows_of};
use super::ledgerutil::Comparison;
use super::verify::{differing_hashes, witness};
use super::{Metadata, Part, Report, Snapshot};
use crate::query::Ledger;
use crate::{Error, SnapshotError};

/// Asks for the JSON files that `ledgerutil compare` writes.
#[derive(Clone, Debug)]
pub struct LedgerutilFiles {
    /// They go into `CHANNEL_BLOCK_comparison` in this folder, and only if the state differs.
    pub folder: PathBuf,
    /// How many differences `first_diffs_by_height.json` lists. With 0 it is not written.
    pub first_diffs: usize,
}

/// Reads all the data of both, whatever their metadata says. The report lists at most `limit`
/// differences, with the transactions behind them if there is a `ledger`, and counts them all.
pub fn compare(
    snapshots: [&Snapshot; 2],
    ledger: Option<&Ledger>,
    limit: usize,
    files: Option<&LedgerutilFiles>,
) -> Result<Report, Error> {
    let sides = snapshots.map(Snapshot::metadata);
    check_comparable(sides)?;
    let mut files = files.map(|files| Comparison::new(files, sides[0])).transpose()?;
    let findings = [snapshots[0].check_hashes()?, snapshots[1].check_hashes()?].concat();
    let mut report = Report { findings, ..Report::default() };
    report.findings.extend(differing_hashes(sides, ["the first", "the second"]));

    let replayed = ledger.map(|ledger| witness(ledger, sides[0], &mut report));
    let mut replayed = replayed.transpose()?.flatten();
    let is_foreign = |hash| sides.iter().all(|side| side.last_block_hash != hash);
    if replayed.take_if(|replayed| is_foreign(replayed.block.hash)).is_some() {
        report.findings.push("the ledger is of another chain than the snapshots".into());
    }
    let walk = Walk { state_db: sides[0].state_db, replayed: replayed.as_ref(), limit };
    let mut is_complete = true;
    for part in Part::ALL {
        let rows = snapshots.map(|snapshot| rows_of(snapshot, part));
        let result = walk.run(part, rows, &mut report, |difference| {
            Ok(files.iter_mut().try_for_each(|files| files.add(difference))?)
        });
        is_complete &= result.is_ok();
        report.absorb(result)?;
    }
    if is_complete {
        report.written = files.map(Comparison::finish).transpose()?.flatten();
    } else {
        let files = if files.is_some() { ", and no JSON files were written" } else { "" };
        report.unchecked.push(format!("what follows the damage was not compared{files}"));
    }
    Ok(report)
}

fn check_comparable(sides: [&Metadata; 2]) -> Result<(), SnapshotError> {
    let fields = [
        ("the channel", sides.map(|side| side.channel.clone())),
        ("the last block", sides.map(|side| side.last_block.to_string())),
        ("the state database", sides.map(|side| side.state_db.to_string())),
    ];
    let differing = fields.into_iter().find(|(_, [a, b])| a != b);
    differing.map_or(Ok(()), |(what, [first, second])| {
        Err(SnapshotError::Incomparable { what, first, second })
    })
}
