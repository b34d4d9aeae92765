//! A log-structured tree that keeps every version of every key, in named sections.
//!
//! One thread writes and any number read. Each key's versions are inserted in rising order, so
//! memory holds newer ones than the tables, and a newer table newer ones than an older.

mod arena;
mod cache;
mod fences;
mod filter;
mod graft;
mod memtable;
mod merge;
mod page;
mod records;
mod run;
mod table;

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use self::cache::Cache;
use self::filter::KeyHash;
pub(super) use self::graft::Graft;
use self::memtable::Memtable;
use self::merge::Merge;
use self::page::Place;
pub(super) use self::page::{NEWEST, Record};
pub(super) use self::records::{Records, Versions};
use self::run::{Cursor, Run};
pub(super) use self::table::Shelf;
use self::table::{Table, TableWriter};
use super::Result;
use super::catalog::{Catalog, Digest};
use crate::ledger::Version;
use crate::meters;

/// Every look-up may visit every table, so with this many the writer waits for the merge.
const MAX_TABLES_WHILE_MERGING: usize = 16;

pub(super) struct Tree {
    sections: RwLock<Sections>,
    unflushed_bytes: AtomicUsize,
    cache: Option<Cache>,
    tables: Mutex<Tables>,
    shelf: Arc<Shelf>,
}

/// What probably follows a flush, and so whether to keep its records cached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    MoreWork,
    Closing,
}

type Sections = HashMap<Box<[u8]>, Section>;

#[derive(Default)]
struct Section {
    /// Stands for its name in the cache.
    number: u32,
    memtable: Memtable,
    /// Oldest first.
    runs: Vec<Arc<Run>>,
}

struct Tables {
    /// Oldest first.
    live: Vec<Arc<Table>>,
    merge: Option<Merge>,
    /// The numbers of tables that were merged away, and that the last savepoint still names.
    retired: Vec<u64>,
}

impl Tree {
    pub fn open(
        shelf: Arc<Shelf>,
        catalog: &Catalog,
        indexes: &[Digest],
        cache_bytes: Option<usize>,
    ) -> Result<Self> {
        let open = |&digest| Table::open(&shelf, catalog, digest).map(Arc::new);
        let live = indexes.iter().map(open).collect::<Result<Vec<_>>>()?;
        let mut sections = Sections::default();
        list_runs(&mut sections, &live);
        Ok(Self {
            sections: RwLock::new(sections),
            unflushed_bytes: AtomicUsize::new(0),
            cache: cache_bytes.map(|bytes| Cache::new(bytes, live.is_empty())),
            tables: Mutex::new(Tables { live, merge: None, retired: Vec::new() }),
            shelf,
        })
    }

    /// What `read` makes of the key's newest version and its value.
    pub fn newest<T>(
        &self,
        section: &[u8],
        key: &[u8],
        read: impl Fn(Version, &[u8]) -> T,
    ) -> Result<Option<T>> {
        let answered = |is_hit| meters::count(meters::Cache::State, is_hit);
        // Held to the end, so that no flush can come between reading a record and caching it.
        let sections = self.sections.read();
        let Some(Section { number, memtable, runs }) = sections.get(section) else {
            return Ok(None);
        };
        if let Some(record) = memtable.versions(key).next() {
            answered(true);
            return Ok(Some(read(record.version, record.value)));
        }
        if runs.is_empty() {
            answered(true);
            return Ok(None);
        }
        let cache = self.cache.as_ref().map(|cache| (cache, cache.key(*number, key)));
        if let Some(known) = cache.as_ref().and_then(|(cache, key)| cache.get(key, &read)) {
            answered(true);
            return Ok(known);
        }
        answered(false);
        let found = find(runs.iter().rev(), Place::new(key, NEWEST))?;
        let record = found.as_ref().map(Cursor::record);
        if let Some((cache, key)) = &cache {
            cache.insert(key, record);
        }
        Ok(record.map(|record| read(record.version, record.value)))
    }

    /// The same for the newest version that is not after `limit`.
    pub fn newest_up_to<T>(
        &self,
        section: &[u8],
        key: &[u8],
        limit: Version,
        read: impl Fn(Version, &[u8]) -> T,
    ) -> Result<Option<T>> {
        let sections = self.sections.read();
        let Some(Section { memtable, runs, .. }) = sections.get(section) else { return Ok(None) };
        if let Some(record) = memtable.versions(key).find(|record| record.version <= limit) {
            return Ok(Some(read(record.version, record.value)));
        }
        let found = find(runs.iter().rev(), Place::new(key, limit))?;
        Ok(found.map(|cursor| read(cursor.record().version, cursor.record().value)))
    }

    /// The key's oldest version. It walks over the newer ones, so it suits keys that have few.
    pub fn oldest(&self, section: &[u8], key: &[u8]) -> Result<Option<Version>> {
        let sections = self.sections.read();
        let Some(Section { memtable, runs, .. }) = sections.get(section) else { return Ok(None) };
        let Some(mut cursor) = find(runs.iter(), Place::new(key, NEWEST))? else {
            return Ok(memtable.versions(key).last().map(|record| record.version));
        };
        let mut oldest = cursor.record().version;
        while cursor.advance()? && cursor.record().key == key {
            oldest = cursor.record().version;
        }
        Ok(Some(oldest))
    }

    /// The records of the keys from `start` to before `end`.
    pub fn records(
        &self,
        section: &[u8],
        start: &[u8],
        end: Option<&[u8]>,
        versions: Versions,
    ) -> Result<Records> {
        let (page, runs) = (self.sections.read().get(section))
            .map(|section| (section.memtable.page(start, end, versions), section.runs.clone()))
            .unwrap_or_default();
        let mut cursors = Vec::from_iter(Cursor::over(page));
        for run in runs {
            cursors.extend(run.seek(Place::new(start, NEWEST))?);
        }
        Ok(Records::new(cursors, versions, end))
    }

    /// In no order.
    pub fn sections(&self) -> Vec<Box<[u8]>> {
        self.sections.read().keys().cloned().collect()
    }

    /// Keeps readers out until the batch is dropped.
    pub fn batch(&self) -> Batch<'_> {
        Batch { sections: self.sections.write(), tree: self, added_bytes: 0 }
    }

    pub fn unflushed_bytes(&self) -> usize {
        self.unflushed_bytes.load(Relaxed)
    }

    /// Moves the records in memory to a new table. Readers go on meanwhile.
    pub fn flush(&self, then: Then) -> Result<()> {
        if self.unflushed_bytes() == 0 {
            return Ok(());
        }
        let mut tables = self.tables.lock();
        tables.live.push(Arc::new(self.write_table(&self.sections.read(), then)?));
        let mut sections = self.sections.write();
        list_runs(&mut sections, &tables.live);
        let flushed: Vec<_> = sections.values_mut().map(|it| mem::take(&mut it.memtable)).collect();
        drop(sections);
        drop(flushed);
        self.unflushed_bytes.store(0, Relaxed);
        Ok(())
    }

    /// Forgets each version in memory that is after `block` and is not its key's newest.
    pub fn drop_superseded(&self, block: u64) {
        let mut bytes = 0;
        for Section { memtable, .. } in self.sections.write().values_mut() {
            *memtable = mem::take(memtable).without_superseded(block);
            bytes += memtable.memory_bytes();
        }
        self.unflushed_bytes.store(bytes, Relaxed);
    }

    fn write_table(&self, sections: &Sections, then: Then) -> Result<Table> {
        let mut sections: Vec<_> = sections.iter().filter(|s| !s.1.memtable.is_empty()).collect();
        sections.sort_unstable_by_key(|(name, _)| *name);
        let mut writer = TableWriter::create(&self.shelf)?;
        for (name, Section { number, memtable, .. }) in sections {
            writer
                .add_run(name, |run| memtable.sorted().try_for_each(|record| run.push(record)))?;
            // No reader asks the cache for these keys as long as the memtable has them.
            if let Some(cache) = self.cache.as_ref().filter(|_| then == Then::MoreWork) {
                memtable.newest().for_each(|record| cache.note_flushed(*number, record));
            }
        }
        self.cache.iter().filter(|_| then == Then::Closing).for_each(Cache::clear);
        writer.finish()
    }

    /// Takes up a finished merge, and starts the next if one is due.
    pub fn compact(&self) -> Result<()> {
        let tables = &mut *self.tables.lock();
        loop {
            let is_behind = tables.live.len() >= MAX_TABLES_WHILE_MERGING;
            if let Some(merge) = &mut tables.merge {
                if !is_behind && !merge.is_finished() {
                    return Ok(());
                }
                let (inputs, merged) = (merge.inputs.clone(), merge.wait()?);
                tables.merge = None;
                if let Some(merged) = merged {
                    self.replace(tables, inputs, merged);
                }
            }
            let sizes: Vec<_> = tables.live.iter().map(|table| table.bytes).collect();
            let Some(inputs) = merge::choose(&sizes) else { return Ok(()) };
            tables.merge = Some(Merge::start(&self.shelf, &tables.live, inputs));
        }
    }

    fn replace(&self, tables: &mut Tables, inputs: Range<usize>, merged: Table) {
        let inputs: Vec<_> = tables.live.splice(inputs, [Arc::new(merged)]).collect();
        list_runs(&mut self.sections.write(), &tables.live);
        for input in inputs {
            match input.is_saved() {
                true => tables.retired.push(input.number),
                false => self.shelf.remove(input.number),
            }
        }
    }

    /// Puts the tables' indexes into the catalog, and returns what [`Self::open`] needs.
    pub fn save(&self, catalog: &Catalog) -> Result<Vec<Digest>> {
        self.tables.lock().live.iter().map(|table| table.save(catalog)).collect()
    }

    /// To be called once what [`Self::save`] returned is durable.
    pub fn remove_retired(&self) {
        self.tables.lock().retired.drain(..).for_each(|number| self.shelf.remove(number));
    }

    pub fn table_numbers(&self) -> Vec<u64> {
        self.tables.lock().live.iter().map(|table| table.number).collect()
    }
}

fn list_runs(sections: &mut Sections, tables: &[Arc<Table>]) {
    sections.values_mut().for_each(|section| section.runs.clear());
    for (name, run) in tables.iter().flat_map(|table| &table.runs) {
        section_named(sections, name).runs.push(run.clone());
    }
}

fn section_named<'a>(sections: &'a mut Sections, name: &[u8]) -> &'a mut Section {
    let number = u32::try_from(sections.len()).expect("so many sections fit in no memory");
    sections.entry(name.into()).or_insert_with(|| Section { number, ..Section::default() })
}

/// The first hit among `runs`.
fn find<'a>(runs: impl Iterator<Item = &'a Arc<Run>>, target: Place) -> Result<Option<Cursor>> {
    let hash = KeyHash::of(target.key);
    runs.map(|run| run.find(target, hash)).find_map(Result::transpose).transpose()
}

pub(super) struct Batch<'a> {
    tree: &'a Tree,
    sections: RwLockWriteGuard<'a, Sections>,
    added_bytes: usize,
}

impl Batch<'_> {
    pub fn insert(&mut self, section: &[u8], record: Record) {
        let memtable = match self.sections.get_mut(section) {
            Some(section) => &mut section.memtable,
            None => &mut section_named(&mut self.sections, section).memtable,
        };
        let before = memtable.memory_bytes();
        memtable.insert(record);
        self.added_bytes += memtable.memory_bytes() - before;
    }

    /// Whether the key was inserted since the last flush.
    pub fn is_unflushed(&self, section: &[u8], key: &[u8]) -> bool {
        self.sections.get(section).is_some_and(|s| s.memtable.versions(key).next().is_some())
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.tree.unflushed_bytes.fetch_add(self.added_bytes, Relaxed);
    }
}
