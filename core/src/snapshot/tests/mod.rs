mod couchdb;
mod exports;
mod hostile;
mod judging;
mod starts;
mod trust;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Destination, Export, Metadata, Part, Report, Snapshot, export, open_ledger, verify};
use crate::ledger::Slot;
use crate::query::Ledger;
use crate::snapshot_format::{Row, Writer};
use crate::{ChannelReport, Error, Options, audit, testing};

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|e| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap())).collect()
}

fn open(path: &Path, options: &Options) -> Ledger {
    Ledger::open(&[path.into()], options).unwrap()
}

fn audit_one(path: &Path, options: &Options) -> ChannelReport {
    audit(&[path.into()], None, options).unwrap().channels.remove(0)
}

fn starting_from(snapshot: impl Into<PathBuf>) -> Options {
    Options { from_snapshot: Some(snapshot.into()), ..Options::default() }
}

fn exported(ledger: &Ledger, at: u64) -> Result<(TempDir, Export), Error> {
    let folder = TempDir::new().unwrap();
    let export = export(ledger, Some(at), &Destination::new(folder.path()).unwrap())?;
    Ok((folder, export))
}

/// Exports each block for which the peer has a snapshot in `snapshots`, and counts them.
fn assert_reproduces(ledger: &Ledger, snapshots: &Path) -> usize {
    let check = |theirs: PathBuf| {
        let at = theirs.file_name().unwrap().to_str().unwrap().parse().unwrap();
        let (ours, expected) =
            (files_in(exported(ledger, at).unwrap().0.path()), files_in(&theirs));
        let names = ours.keys().chain(expected.keys());
        let differing: Vec<_> =
            names.filter(|&name| ours.get(name) != expected.get(name)).collect();
        assert!(differing.is_empty(), "{theirs:?}: {differing:?}");
    };
    fs::read_dir(snapshots).unwrap().map(|entry| check(entry.unwrap().path())).count()
}

fn verified(snapshot: &Path, against: Option<&Path>) -> Report {
    let snapshot = Snapshot::open(snapshot).unwrap();
    let open = |path: &Path| open_ledger(&snapshot, &[path.into()], &Options::default()).unwrap();
    verify(&snapshot, against.map(open).as_ref(), 100).unwrap()
}

/// As a peer has them that joined before Fabric had commit hashes.
fn without_commit_hashes(blocks: &str) -> TempDir {
    let mut ledger = testing::Ledger::read(&testing::fixture(blocks));
    ledger.blocks.iter_mut().for_each(|block| block.slot(Slot::CommitHash).clear());
    ledger.save()
}

/// A snapshot in the hands of a forger, who gets every hash right.
struct Forgery {
    metadata: Metadata,
    parts: [Vec<Row>; 4],
}

impl Forgery {
    fn of(folder: &Path) -> Self {
        let snapshot = Snapshot::open(folder).unwrap();
        let parts = Part::ALL.map(|part| snapshot.rows(part).map(Result::unwrap).collect());
        Self { metadata: snapshot.metadata().clone(), parts }
    }

    fn rows(&mut self, part: Part) -> &mut Vec<Row> {
        &mut self.parts[Part::ALL.iter().position(|&p| p == part).unwrap()]
    }

    fn save(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let mut writer = Writer::new(folder.path());
        for (part, rows) in Part::ALL.into_iter().zip(&self.parts) {
            writer.write_part::<Error>(part, rows.iter().cloned().map(Ok)).unwrap();
        }
        writer.finish(&self.metadata).unwrap();
        folder
    }
}
