//! Holds a snapshot against its own hashes, and against a replay.

use std::path::PathBuf;

use super::differences::{Walk, rows_of};
use super::replayed::Replayed;
use super::{Metadata, Part, Report, Snapshot};
use crate::query::Ledger;
use crate::store::ReadOnlyStore;
use crate::{Error, Finding, Options, SnapshotError};

/// Opens the snapshot's channel. A source is replayed as far as the snapshot's block, and for its
/// state database unless `options` decide that.
pub fn open_ledger(
    snapshot: &Snapshot,
    paths: &[PathBuf],
    options: &Options,
) -> Result<Ledger, Error> {
    let (metadata, mut options) = (snapshot.metadata(), options.clone());
    options.channel.get_or_insert_with(|| metadata.channel.clone());
    options.through = Some(metadata.last_block);
    if options.from_snapshot.is_none() && !paths.iter().any(|path| ReadOnlyStore::is_at(path)) {
        options.state_db.get_or_insert(metadata.state_db);
    }
    Ledger::open(paths, &options)
}

/// Reads every file against its hash. That shows only that the snapshot is consistent with itself;
/// with a `ledger`, every key and id is also held against the replayed state. The report lists at
/// most `limit` differences, and counts them all.
pub fn verify(snapshot: &Snapshot, ledger: Option<&Ledger>, limit: usize) -> Result<Report, Error> {
    let metadata = snapshot.metadata();
    let mut report = Report { findings: snapshot.check_hashes()?, ..Report::default() };
    let replayed = ledger.map(|ledger| witness(ledger, metadata, &mut report));
    let replayed = replayed.transpose()?.flatten();
    if let Some(replayed) = &replayed {
        compare_metadata(metadata, replayed, &mut report)?;
    }
    let walk = Walk { state_db: metadata.state_db, replayed: replayed.as_ref(), limit };
    for part in Part::ALL {
        let mut rows = rows_of(snapshot, part);
        let result = match &replayed {
            Some(replayed) => walk.run(part, [rows, replayed.rows(part)], &mut report, |_| Ok(())),
            None => rows.try_for_each(|row| row.map(|_| report.records += 1)),
        };
        report.absorb(result)?;
    }
    Ok(report)
}

/// The ledger at the snapshot's block, if it can say anything. Reports how far to believe it.
pub(super) fn witness<'a>(
    ledger: &'a Ledger,
    metadata: &Metadata,
    report: &mut Report,
) -> Result<Option<Replayed<'a>>, Error> {
    let (known, block) = (ledger.report(), metadata.last_block);
    if known.channel != metadata.channel {
        let (wanted, found) = (known.channel.clone(), metadata.channel.clone());
        return Err(SnapshotError::OtherChannel { wanted, found }.into());
    }
    let findings = known.findings_against(block);
    report.findings.extend(findings.map(|finding| format!("the ledger's {}", describe(finding))));
    report.warnings.extend(known.warnings.iter().map(|text| format!("the ledger: {text}")));
    if known.assumed_from.is_some_and(|from| from <= block) || *ledger.blocks().end() < block {
        report.unchecked.extend(known.unchecked.iter().map(|text| format!("the ledger: {text}")));
    }
    if known.snapshot.is_some_and(|start| start.block == block) {
        let note = "the ledger starts from a snapshot at this very block, so no replay backs it";
        report.unchecked.push(note.into());
    }
    if known.state_db != metadata.state_db {
        report.unchecked.push(format!(
            "the snapshot comes from a peer on {0}, and the ledger was judged for {1}, which can \
             give other verdicts; replay it with --state-db {0}",
            metadata.state_db, known.state_db
        ));
    }
    match Replayed::new(ledger, Some(block), metadata.state_db) {
        Err(e @ (Error::NoSuchBlock { .. } | Error::Snapshot(_))) => {
            report.unchecked.push(format!("nothing was held against the ledger: {e}"));
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(super) fn describe(Finding { block, kind, message, .. }: &Finding) -> String {
    format!("block {block} ({kind}): {message}")
}

fn compare_metadata(
    theirs: &Metadata,
    replayed: &Replayed,
    report: &mut Report,
) -> Result<(), Error> {
    let mut ours = replayed.metadata();
    let is_unrecorded = replayed.block.recorded_commit_hash.is_none();
    if theirs.last_block > 0 && theirs.commit_hash.is_none() && is_unrecorded {
        // Only a peer's own block shows that it kept none, and that none was taken out.
        match replayed.has_recorded_flags()? {
            true => report
                .warnings
                .push("the snapshot has no commit hash, and nor has the peer's block".into()),
            false => report.unchecked.push(
                "the snapshot has no commit hash, and only a peer's copy of the blocks shows \
                 whether it should"
                    .into(),
            ),
        }
        ours.commit_hash = None;
    } else if theirs.last_block > 0
        && ours.commit_hash != theirs.commit_hash
        && (ours.commit_hash.is_none() || replayed.commit_hash_is_open())
    {
        let note = "the commit hash: it is not ours, but these blocks do not determine it";
        report.unchecked.push(note.into());
        ours.commit_hash = theirs.commit_hash;
    }
    report.findings.extend(differing_hashes([theirs, &ours], ["the snapshot", "the ledger"]));
    Ok(())
}

pub(super) fn differing_hashes(
    sides: [&Metadata; 2],
    [first, second]: [&str; 2],
) -> impl Iterator<Item = String> {
    let hashes = [
        ("last block's hash", sides.map(|side| hex::encode(side.last_block_hash))),
        ("previous block's hash", sides.map(|side| hex::encode(&side.previous_block_hash))),
        ("commit hash", sides.map(|side| side.commit_hash.map_or("none".into(), hex::encode))),
    ];
    let differing = hashes.into_iter().filter(|(_, [a, b])| a != b);
    differing.map(move |(what, [a, b])| format!("the {what} is {a} in {first} and {b} in {second}"))
}
