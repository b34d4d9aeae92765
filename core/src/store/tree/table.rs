//! A table: an immutable file with a run for each section that it has records of.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::fences::Fences;
use super::run::{Allowance, Run, RunWriter};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::store::catalog::{Catalog, Digest};
use crate::store::error::During;
use crate::store::file::{Appender, DataFile, Durability, names_in};
use crate::store::{Result, StoreError};

const EXTENSION: &str = ".table";

/// The folder in which a channel's trees keep their tables.
pub(in crate::store) struct Shelf {
    path: PathBuf,
    durability: Durability,
    allowance: Allowance,
    next_number: AtomicU64,
}

impl Shelf {
    /// Indexes of pages and filters may take `index_bytes` of memory.
    pub fn new(path: PathBuf, durability: Durability, index_bytes: usize) -> Self {
        let allowance = Arc::new(AtomicUsize::new(index_bytes));
        Self { path, durability, allowance, next_number: AtomicU64::new(0) }
    }

    /// Removes the tables that a run wrote and did not live to name in a savepoint, or to delete.
    pub fn sweep(&self, live_numbers: &[u64]) -> Result<()> {
        for name in names_in(&self.path)? {
            let number = name.strip_suffix(EXTENSION).and_then(|digits| digits.parse().ok());
            if number.is_some_and(|number| !live_numbers.contains(&number)) {
                let litter = self.path.join(name);
                fs::remove_file(&litter).during("remove", &litter)?;
            }
        }
        Ok(())
    }

    fn path_of(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:06}{EXTENSION}"))
    }

    pub(super) fn remove(&self, number: u64) {
        // What stays behind is swept when the channel is next opened.
        _ = fs::remove_file(self.path_of(number));
    }
}

pub(super) struct Table {
    pub number: u64,
    pub bytes: u64,
    pub runs: BTreeMap<Box<[u8]>, Arc<Run>>,
    /// Set once the table's index is in the catalog.
    digest: OnceLock<Digest>,
}

impl Table {
    pub fn open(shelf: &Shelf, catalog: &Catalog, digest: Digest) -> Result<Self> {
        let index = catalog.get(digest)?;
        let undecodable = |_| StoreError::damaged(&catalog.path, "an index does not decode");
        let mut reader = Reader(&index);
        let number = reader.varint().map_err(undecodable)?;
        let bytes = reader.varint().map_err(undecodable)?;
        let file = DataFile::open(shelf.path_of(number), bytes, false)?;
        let read_run = |reader: &mut Reader| -> Result<_, DecodeError> {
            let (section, offset) = (reader.length_prefixed()?.into(), reader.varint()?);
            let run =
                Run::new(file.clone(), offset, Fences::read(reader)?, shelf.allowance.clone());
            Ok((section, Arc::new(run)))
        };
        let mut runs = BTreeMap::new();
        while !reader.0.is_empty() {
            runs.extend([read_run(&mut reader).map_err(undecodable)?]);
        }
        shelf.next_number.fetch_max(number.saturating_add(1), Relaxed);
        Ok(Self { number, bytes, runs, digest: digest.into() })
    }

    /// The same file on another shelf, if a hard link can be made.
    pub fn link(&self, from: &Shelf, to: &Shelf) -> Option<Self> {
        let number = to.next_number.fetch_add(1, Relaxed);
        fs::hard_link(from.path_of(self.number), to.path_of(number)).ok()?;
        let file = DataFile::open(to.path_of(number), self.bytes, false).ok()?;
        let runs = self.runs.iter().map(|(section, run)| {
            let run = Run::new(file.clone(), run.offset, run.groups.clone(), to.allowance.clone());
            (section.clone(), Arc::new(run))
        });
        Some(Self { number, bytes: self.bytes, runs: runs.collect(), digest: OnceLock::new() })
    }

    /// The same file with fewer runs. The others keep their room until it is merged.
    pub fn without(&self, is_unwanted: impl Fn(&[u8]) -> bool) -> Self {
        let mut runs = self.runs.clone();
        runs.retain(|section, _| !is_unwanted(section));
        Self { number: self.number, bytes: self.bytes, runs, digest: OnceLock::new() }
    }

    pub fn is_saved(&self) -> bool {
        self.digest.get().is_some()
    }

    /// Puts the table's index into the catalog, unless it is there.
    pub fn save(&self, catalog: &Catalog) -> Result<Digest> {
        if let Some(&digest) = self.digest.get() {
            return Ok(digest);
        }
        let mut index = Vec::new();
        put_varint(&mut index, self.number);
        put_varint(&mut index, self.bytes);
        for (section, run) in &self.runs {
            put_length_prefixed(&mut index, section);
            put_varint(&mut index, run.offset);
            run.groups.write(&mut index);
        }
        catalog.put(&index).map(|digest| *self.digest.get_or_init(|| digest))
    }
}

/// Dropped unfinished, it removes its file.
pub(super) struct TableWriter<'a> {
    shelf: &'a Shelf,
    number: u64,
    out: Appender,
    runs: BTreeMap<Box<[u8]>, Arc<Run>>,
    is_finished: bool,
}

impl<'a> TableWriter<'a> {
    pub fn create(shelf: &'a Shelf) -> Result<Self> {
        let number = shelf.next_number.fetch_add(1, Relaxed);
        let out = Appender::new(DataFile::create(shelf.path_of(number))?, 0)?;
        Ok(Self { shelf, number, out, runs: BTreeMap::new(), is_finished: false })
    }

    pub fn add_run(
        &mut self,
        section: &[u8],
        fill: impl FnOnce(&mut RunWriter) -> Result<()>,
    ) -> Result<()> {
        let mut writer = RunWriter::new(&mut self.out);
        fill(&mut writer)?;
        self.runs.insert(section.into(), Arc::new(writer.finish(self.shelf.allowance.clone())?));
        Ok(())
    }

    pub fn copy_run(&mut self, section: &[u8], run: &Run) -> Result<()> {
        let copy = run.copy_to(&mut self.out, self.shelf.allowance.clone())?;
        self.runs.extend(copy.map(|run| (section.into(), Arc::new(run))));
        Ok(())
    }

    /// Leaves out the runs that got no record.
    pub fn finish_unless_empty(mut self) -> Result<Option<Table>> {
        self.runs.retain(|_, run| run.groups.len() > 0);
        (!self.runs.is_empty()).then(|| self.finish()).transpose()
    }

    pub fn finish(mut self) -> Result<Table> {
        self.out.sync(self.shelf.durability)?;
        self.is_finished = true;
        let runs = std::mem::take(&mut self.runs);
        Ok(Table { number: self.number, bytes: self.out.length(), runs, digest: OnceLock::new() })
    }
}

impl Drop for TableWriter<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.shelf.remove(self.number);
        }
    }
}
