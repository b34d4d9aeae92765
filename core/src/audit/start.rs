//! Starts a channel from a snapshot, and holds the start against its pin.

use super::import::import;
use super::record::{Note, Record, to_json};
use super::{ChannelReport, Error, Finding, FindingKind, Job, Options};
use crate::ledger::Hash;
use crate::snapshot_format::{Metadata, Snapshot, SnapshotError};
use crate::source::{ChainCopy, Item, Layout};
use crate::store::{BlockInfo, ChannelStore};

/// The snapshot that the options name, and the options for its channel alone.
pub(super) fn open_snapshot(options: &Options) -> Result<(Option<Snapshot>, Options), Error> {
    let snapshot = options.from_snapshot.as_deref().map(Snapshot::open).transpose()?;
    let mut options = options.clone();
    if let Some(Metadata { channel, .. }) = snapshot.as_ref().map(Snapshot::metadata)
        && let Some(wanted) = options.channel.replace(channel.clone()).filter(|w| w != channel)
    {
        return Err(SnapshotError::OtherChannel { wanted, found: channel.clone() }.into());
    }
    Ok((snapshot, options))
}

/// Checks a copy on top of what the store holds, or of the snapshot if the store is empty.
pub(super) fn check_from_start(
    job: Job,
    copy: &ChainCopy,
    (options, snapshot): (&Options, Option<&Snapshot>),
    store: &ChannelStore,
    check: impl FnOnce() -> Result<ChannelReport, Error>,
) -> Result<ChannelReport, Error> {
    let channel = copy.channel.clone();
    let mut record = Record::load(store, &channel)?;
    let new_start = snapshot.filter(|_| store.tip().is_none());
    if let Some(metadata) = new_start.map(Snapshot::metadata) {
        record.tally.snapshot = Some((metadata.last_block, metadata.hash));
        record.tally.snapshot_commit_hash = metadata.commit_hash;
        record.tally.state_db = options.state_db.unwrap_or(metadata.state_db);
        record.tally.scope = options.scope().unwrap_or_default();
    }
    if store.tip().is_some() {
        record.check_settings(&channel, options, snapshot)?;
    }
    let start = record.tally.snapshot;
    let wrong_pin = wrong_pin(start, options);
    let is_refused = job == Job::Replay && wrong_pin.is_some();
    // An audit stores blocks in spite of it, so the store must remember it.
    if let Some(finding) = wrong_pin.filter(|_| !is_refused) {
        store.add_note(&to_json(&Note::Finding(finding)));
    }
    let is_sound = match new_start.filter(|_| !is_refused) {
        Some(snapshot) => begin(snapshot, copy, store, &mut record)?,
        None => !is_refused,
    };
    if !is_sound {
        return Ok(with_start_judged(record.report_on(store, &channel, &copy.path), options));
    }
    let mut report = check()?;
    if let Some((block, _)) = start {
        report.resumed_after = report.resumed_after.filter(|_| new_start.is_none());
        if report.blocks == 0 && report.findings.is_empty() {
            report.unchecked.push(format!("no block after the snapshot's, {block}, was checked"));
        }
    }
    Ok(with_start_judged(report, options))
}

/// Says how far the snapshot at the start, or the lack of one, is borne out.
pub(super) fn with_start_judged(mut report: ChannelReport, options: &Options) -> ChannelReport {
    let wrong_pin = wrong_pin(report.snapshot.map(|start| (start.block, start.hash)), options);
    if let Some(start) = &mut report.snapshot {
        start.is_pinned = options.expect_snapshot == Some(start.hash);
    }
    if let Some(finding) = wrong_pin.filter(|finding| !report.findings.contains(finding)) {
        report.findings.insert(0, finding);
    }
    if let Some(warning) = report.unconfirmed_start() {
        report.warnings.push(warning);
        let lacks_hash = report.commit_hash.is_none() && report.filter.is_none();
        if lacks_hash && report.compared == 0 && report.findings.is_empty() {
            report.unchecked.push(
                "the snapshot has no commit hash, and only a peer's copy of the blocks shows \
                 whether it should"
                    .into(),
            );
        }
    }
    report
}

/// `start` has the last block and the hash of the snapshot.
fn wrong_pin(start: Option<(u64, Hash)>, options: &Options) -> Option<Finding> {
    let pin = options.expect_snapshot?;
    let (block, found) = match start {
        Some((_, hash)) if hash == pin => return None,
        Some((block, hash)) => (block, format!("the snapshot's hash is {}", hex::encode(hash))),
        None => (0, "the ledger does not start from a snapshot".into()),
    };
    let message = format!("{found}, and {} was expected", hex::encode(pin));
    Some(Finding::new(FindingKind::Pin, block, message))
}

/// Puts the snapshot into the store, or gives false and notes why not.
fn begin(
    snapshot: &Snapshot,
    copy: &ChainCopy,
    store: &ChannelStore,
    record: &mut Record,
) -> Result<bool, Error> {
    let metadata = snapshot.metadata();
    let damage = |problem| Finding::new(FindingKind::DamagedFile, metadata.last_block, problem);
    snapshot.check_hashes()?.into_iter().for_each(|problem| record.find(damage(problem)));
    let mut last = BlockInfo {
        number: metadata.last_block,
        hash: metadata.last_block_hash,
        previous_hash: metadata.previous_block_hash.clone(),
        commit_hash: metadata.commit_hash.filter(|_| !record.tally.scope.is_sparse()),
        ..BlockInfo::default()
    };
    if !record.notes.is_empty() || !joins(&mut last, copy, record)? {
        return Ok(false);
    }
    match import(snapshot, last, &record.tally.scope, store) {
        Err(Error::Snapshot(error @ SnapshotError::Damaged { .. })) => {
            record.find(damage(error.to_string()));
            return Ok(false);
        }
        other => other?,
    }
    if record.tally.state_db != metadata.state_db {
        record.tally.snapshot_is_foreign = true;
        record.notes.push(Note::Unchecked(format!(
            "the snapshot comes from a peer on {}, and the blocks are judged for {}, on which its \
             state might have been another",
            metadata.state_db, record.tally.state_db
        )));
    }
    record.notes.iter().for_each(|note| store.add_note(&to_json(note)));
    store.checkpoint(&to_json(&record.tally))?;
    Ok(true)
}

/// Whether the copy goes on from the snapshot's last block, to which it adds the recorded commit
/// hash if it has that. A stream is read once, so there only the run can tell.
fn joins(snapshot: &mut BlockInfo, copy: &ChainCopy, record: &mut Record) -> Result<bool, Error> {
    let last = snapshot.number;
    if let Some(first) = copy.first_block.filter(|&first| first > last + 1) {
        return Err(SnapshotError::BlocksMissing { path: copy.path.clone(), last, first }.into());
    }
    if copy.layout == Layout::Stream {
        return Ok(true);
    }
    for item in copy.read(last)? {
        let Item::Block(block, _) = item? else { continue };
        let (block, number) = (block.parts(), block.number());
        let is_linked = match number.checked_sub(last) {
            None => continue,
            Some(0) => {
                block.hash() == snapshot.hash
                    && block.header.previous_hash == snapshot.previous_hash
            }
            Some(1) => block.header.previous_hash == snapshot.hash,
            Some(_) => true,
        };
        let recorded = block.recorded_commit_hash().filter(|_| number == last);
        if !is_linked {
            let message = "the snapshot names other block hashes, so it is not of this chain";
            record.find(Finding::new(FindingKind::PreviousHash, number, message));
        } else if recorded.zip(snapshot.commit_hash).is_some_and(|(a, b)| a != b) {
            let message = "the recorded commit hash is not the snapshot's";
            record.find(Finding::new(FindingKind::CommitHash, number, message));
        }
        snapshot.recorded_commit_hash = recorded.map(Into::into);
        return Ok(is_linked);
    }
    Ok(true)
}
