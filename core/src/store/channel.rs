//! One channel of a store: reading, committing and checkpointing.

mod bulk;
mod giving;
mod id_search;
mod in_memory;
pub(super) mod regroup;
mod sparse;
mod taking;

use std::fs;
use std::ops::RangeInclusive;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::catalog::{Catalog, Digest};
use super::error::During;
use super::file::{Appender, DataFile, Durability};
use super::journal::{Journal, Transactions, block_records};
use super::layout::{self, BLOCKS, IdKey, SIGNERS, state_section};
use super::outline::write_record;
use super::root::Lease;
use super::savepoint::Savepoint;
use super::tree::{NEWEST, Record, Shelf, Then, Tree, Versions};
use super::{BlockContents, BlockInfo, Result, StoreError, StoredTransaction, VerdictRecord};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed};
use crate::ledger::{Entry, KeyRange, KeyRef, Update, Version};
use crate::meters::{self, Stage, during};
use crate::scratch::unless_ending;

/// The most work that a crash may cost.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// More would make the pause for a flush long, and save few merges.
const MAX_UNFLUSHED_BYTES: usize = 192 << 20;

/// A judged block.
pub(crate) struct BlockCommit<'a> {
    pub info: BlockInfo,
    pub contents: BlockContents,
    /// One for each transaction of `contents`.
    pub verdicts: &'a [VerdictRecord],
    /// In ledger order.
    pub updates: &'a [Update],
}

/// Any number of threads may read while one commits. Dropping it loses what came after the last
/// checkpoint, and nothing else.
pub(crate) struct ChannelStore {
    /// State, blocks and signers.
    main: Tree,
    /// Apart from the rest, because every sparse peer has all of it.
    ids: Tree,
    journal: Mutex<Appender>,
    tip: Mutex<Option<BlockInfo>>,
    writer: Mutex<Writer>,
    catalog: Catalog,
    max_unflushed_bytes: usize,
    /// Last, so that everything in the folder is closed before it is given up.
    lease: Lease,
}

struct Writer {
    savepoint: Savepoint,
    summary: Option<Vec<u8>>,
    /// Since the last checkpoint, each with its length in front.
    new_notes: Vec<u8>,
    /// The last of the deferred blocks and their file, until a commit outdates that.
    deferred: Option<(u64, Digest)>,
    last_checkpoint: Instant,
    has_flushed: bool,
    has_failed: bool,
    /// It has had no checkpoint, so its very folders may not be on the disk.
    is_new: bool,
    /// The digest of `savepoint`, as long as nothing has come after it.
    current: Option<Digest>,
}

impl ChannelStore {
    pub(super) fn open(lease: Lease, memory_bytes: usize) -> Result<Self> {
        let (sled_path, journal_path) = (lease.path.join("sled"), lease.path.join("journal"));
        let is_in_memory = lease.durability() == Durability::InMemory;
        if lease.savepoint.is_none() && !is_in_memory {
            unless_ending(|| fs::create_dir_all(&sled_path)).during("create", &sled_path)?;
            DataFile::create(journal_path.clone())?;
        } else if !is_in_memory && !sled_path.join("db").is_file() {
            return Err(StoreError::damaged(&sled_path.join("db"), "the file is missing"));
        }
        let is_writer = !lease.is_read_only();
        let catalog = match (is_in_memory, is_writer) {
            (true, _) => Catalog::none(sled_path),
            (false, true) => Catalog::open(sled_path)?,
            (false, false) => Catalog::open_copy(sled_path)?,
        };
        let savepoint = lease.savepoint.map(|digest| Savepoint::load(&catalog, digest));
        let savepoint = savepoint.transpose()?.unwrap_or_default();
        let summary = savepoint.summary.map(|digest| catalog.get(digest)).transpose()?;

        // A quarter each for new records and for indexes, and half for the cache.
        let share = memory_bytes / 4;
        let shelf = Arc::new(Shelf::new(lease.path.clone(), lease.durability(), share));
        let main = Tree::open(shelf.clone(), &catalog, &savepoint.main_tables, Some(2 * share))?;
        let ids = Tree::open(shelf.clone(), &catalog, &savepoint.id_tables, None)?;
        let journal = match is_in_memory {
            true => DataFile::in_memory(journal_path),
            false => DataFile::open(journal_path, savepoint.journal_bytes, is_writer)?,
        };
        let journal = if is_writer && !is_in_memory {
            shelf.sweep(&[main.table_numbers(), ids.table_numbers()].concat())?;
            Appender::new(journal, savepoint.journal_bytes)?
        } else {
            Appender::unchanged(journal, savepoint.journal_bytes)
        };

        let resolved = savepoint.resolved;
        let writer = Writer {
            deferred: savepoint.received.zip(savepoint.deferred),
            savepoint,
            summary,
            new_notes: Vec::new(),
            last_checkpoint: Instant::now(),
            has_flushed: false,
            has_failed: false,
            is_new: lease.savepoint.is_none(),
            current: lease.savepoint,
        };
        let channel = Self {
            main,
            ids,
            journal: Mutex::new(journal),
            tip: Mutex::new(None),
            writer: Mutex::new(writer),
            catalog,
            max_unflushed_bytes: if is_in_memory {
                memory_bytes
            } else {
                share.min(MAX_UNFLUSHED_BYTES)
            },
            lease,
        };
        if let Some(number) = resolved {
            let missing = || StoreError::damaged(&channel.lease.path, "the last block is missing");
            *channel.tip.lock() = Some(channel.block(number)?.ok_or_else(missing)?);
        }
        Ok(channel)
    }

    /// The last block that was committed.
    pub fn tip(&self) -> Option<BlockInfo> {
        self.tip.lock().clone()
    }

    /// The number of the block after that.
    pub fn height(&self) -> u64 {
        self.tip.lock().as_ref().map_or(0, |tip| tip.number.saturating_add(1))
    }

    /// The number of the first block that was committed.
    pub fn first_block(&self) -> Result<Option<u64>> {
        let mut blocks = self.main.records(BLOCKS, &[], None, Versions::All)?;
        Ok(blocks.next()?.map(|record| record.version.block))
    }

    pub fn block(&self, number: u64) -> Result<Option<BlockInfo>> {
        let found = self.main.newest(BLOCKS, &number.to_be_bytes(), layout::read_block)?;
        Ok(self.decoded(found.transpose())?.map(|(info, _)| info))
    }

    /// The key's newest version, which may be a delete or have expired.
    pub fn latest(&self, key: KeyRef) -> Result<Option<Entry>> {
        let section = state_section(key.namespace, key.collection);
        self.decoded(self.main.newest(&section, key.name, layout::read_entry)?.transpose())
    }

    /// What [`Self::latest`] gave once `block` was committed.
    pub fn as_of(&self, key: KeyRef, block: u64) -> Result<Option<Entry>> {
        let section = state_section(key.namespace, key.collection);
        let limit = Version::new(block, u64::MAX);
        let found = self.main.newest_up_to(&section, key.name, limit, layout::read_entry)?;
        self.decoded(found.transpose())
    }

    /// The newest version of each key in the range that is not deleted, in order.
    pub fn scan(&self, range: KeyRange) -> Result<Vec<(SmallVec<[u8; 32]>, Entry)>> {
        let entries = self.entries(range, None, Versions::NewestUpTo(NEWEST))?;
        entries.filter(|item| !matches!(item, Ok((_, Entry { value: None, .. })))).collect()
    }

    /// The version that each key in the range had after `block`, deletes included, in order. With
    /// a `collection`, the range is of its hashed keys.
    pub fn scan_as_of(
        &self,
        range: KeyRange,
        collection: Option<&str>,
        block: u64,
    ) -> Result<impl Iterator<Item = Result<(SmallVec<[u8; 32]>, Entry)>> + use<'_>> {
        self.entries(range, collection, Versions::NewestUpTo(Version::new(block, u64::MAX)))
    }

    /// Every version of every key in the range: by key, and then the newest first.
    pub fn history(
        &self,
        range: KeyRange,
        collection: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<(SmallVec<[u8; 32]>, Entry)>>> {
        self.entries(range, collection, Versions::All)
    }

    fn entries(
        &self,
        range: KeyRange,
        collection: Option<&str>,
        versions: Versions,
    ) -> Result<impl Iterator<Item = Result<(SmallVec<[u8; 32]>, Entry)>> + use<'_>> {
        let section = state_section(range.namespace, collection);
        let mut records = self.main.records(&section, range.start, range.end, versions)?;
        Ok(std::iter::from_fn(move || {
            Some(records.next().transpose()?.and_then(|Record { key, version, value }| {
                Ok((SmallVec::from_slice(key), self.decoded(layout::read_entry(version, value))?))
            }))
        }))
    }

    /// Each namespace and each collection in which a key was ever written, in order.
    pub fn partitions(&self) -> Vec<(String, Option<String>)> {
        let sections = self.main.sections();
        let mut partitions: Vec<_> = sections.iter().filter_map(|s| layout::partition(s)).collect();
        partitions.sort();
        partitions
    }

    /// The first transaction that used up this id, valid or not.
    pub fn first_use(&self, id: &str) -> Result<Option<Version>> {
        let key = IdKey::new(id);
        self.ids.oldest(key.section(), key.bytes())
    }

    /// The transactions of those of the blocks that are stored, in order.
    pub fn transactions(
        &self,
        blocks: RangeInclusive<u64>,
    ) -> impl Iterator<Item = Result<StoredTransaction>> {
        let blocks = block_records(&self.main, blocks);
        Transactions::new(self.journal().and_then(|journal| Ok((journal, blocks?))))
    }

    pub fn journal(&self) -> Result<Journal<'_>> {
        let mut journal = self.journal.lock();
        journal.flush().map(|()| Journal::new(&self.main, journal.file.clone()))
    }

    /// What was given to the last checkpoint.
    pub fn summary(&self) -> Option<Vec<u8>> {
        self.writer.lock().summary.clone()
    }

    /// Keeps a record of the caller's, from the next checkpoint on durably.
    pub fn add_note(&self, note: &[u8]) {
        let mut writer = self.writer.lock();
        put_length_prefixed(&mut writer.new_notes, note);
        writer.current = None;
    }

    /// In the order in which they were added.
    pub fn notes(&self) -> Result<Vec<Vec<u8>>> {
        let writer = self.writer.lock();
        let saved = writer.savepoint.notes.iter().map(|&digest| self.catalog.get(digest));
        let mut notes = Vec::new();
        for document in saved.chain([Ok(writer.new_notes.clone())]) {
            let document = document?;
            let mut reader = Reader(&document);
            while !reader.0.is_empty() {
                notes.push(self.decoded(reader.length_prefixed())?.to_vec());
            }
        }
        Ok(notes)
    }

    /// Adds a block with a higher number than the tip's. Readers see all of it once this returns.
    pub fn commit(&self, block: BlockCommit) -> Result<()> {
        assert_eq!(block.contents.number, block.info.number, "the contents of another block");
        assert_eq!(block.contents.ids.len(), block.verdicts.len(), "not a verdict per transaction");
        let tip = self.tip.lock().as_ref().map(|tip| tip.number);
        if let Some(tip) = tip.filter(|&tip| tip >= block.info.number) {
            return Err(StoreError::OutOfOrder { block: block.info.number, tip });
        }
        during(Stage::Store, || {
            self.write(|writer| {
                (writer.current, writer.deferred) = (None, None);
                self.insert_block(&block)?;
                self.insert_ids(&block.contents);
                *self.tip.lock() = Some(block.info);
                writer.has_flushed |= self.make_room(Then::MoreWork)?;
                self.main.compact()?;
                self.ids.compact()
            })
        })
    }

    /// Keeps the records in memory within their share. Tells whether they became tables.
    fn make_room(&self, then: Then) -> Result<bool> {
        if !self.keeps_history() {
            return self.shed_history().map(|()| false);
        }
        if self.main.unflushed_bytes() + self.ids.unflushed_bytes() <= self.max_unflushed_bytes {
            return Ok(false);
        }
        both(|| self.main.flush(then), || self.ids.flush(then)).map(|()| true)
    }

    fn insert_block(&self, block: &BlockCommit) -> Result<()> {
        let BlockCommit { info, contents, verdicts, updates } = block;
        let record = |out: &mut Vec<u8>| write_record(contents, verdicts, out);
        let in_journal = self.journal.lock().append(record)?;
        let mut new_signers = Vec::new();
        for (digest, value) in &contents.signers {
            if self.main.newest(SIGNERS, digest, |_, _| ())?.is_none() {
                new_signers.push(Record { key: digest, version: Version::default(), value });
            }
        }

        let mut batch = self.main.batch();
        new_signers.into_iter().for_each(|signer| batch.insert(SIGNERS, signer));
        let mut value = Vec::with_capacity(256);
        layout::write_block(info, in_journal, &mut value);
        let (key, version) = (info.number.to_be_bytes(), Version::new(info.number, 0));
        batch.insert(BLOCKS, Record { key: &key, version, value: &value });
        for Update { key, entry } in *updates {
            value.clear();
            layout::write_entry(entry, &mut value);
            let section = state_section(&key.namespace, key.collection.as_deref());
            batch
                .insert(&section, Record { key: &key.name, version: entry.version, value: &value });
        }
        Ok(())
    }

    fn insert_ids(&self, contents: &BlockContents) {
        let mut batch = self.ids.batch();
        for (index, id) in (0..).zip(&contents.ids) {
            let Some(id) = id else { continue };
            let is_repeat = batch.is_unflushed(id.section(), id.bytes());
            let section = if is_repeat { id.repeats_section() } else { id.section() };
            let version = Version::new(contents.number, index);
            batch.insert(section, Record { key: id.bytes(), version, value: &[] });
        }
    }

    /// Whether one would now cost little, or a crash much.
    pub fn checkpoint_is_due(&self) -> bool {
        self.is_due(&self.writer.lock())
    }

    fn is_due(&self, writer: &Writer) -> bool {
        let is_overdue = self.lease.durability() == Durability::Synced
            && writer.current.is_none()
            && writer.last_checkpoint.elapsed() >= CHECKPOINT_INTERVAL;
        is_overdue || writer.has_flushed || writer.new_notes.len() > self.max_unflushed_bytes
    }

    /// Makes all that was committed and noted durable, together with `summary`, or none of it.
    pub fn checkpoint(&self, summary: &[u8]) -> Result<()> {
        if !self.keeps_history() {
            self.writer.lock().summary = Some(summary.to_vec());
            return Ok(());
        }
        let save = |writer: &mut _| self.save(writer, Some(summary.to_vec()));
        during(Stage::Checkpoint, || self.write(save)).map(drop)
    }

    /// The savepoint that holds everything, written first if there is none.
    pub(super) fn final_savepoint(&self) -> Result<Digest> {
        self.write(|writer| self.save(writer, writer.summary.clone()))
    }

    pub(super) fn lease(&self) -> &Lease {
        &self.lease
    }

    fn save(&self, writer: &mut Writer, summary: Option<Vec<u8>>) -> Result<Digest> {
        if let Some(digest) = writer.current.filter(|_| summary == writer.summary) {
            return Ok(digest);
        }
        let (catalog, durability) = (&self.catalog, self.lease.durability());
        let sync_the_rest = || {
            if writer.is_new {
                catalog.sync_creation(durability)?;
                self.lease.sync_creation()?;
            }
            self.journal.lock().sync(durability)
        };
        let then = if self.is_due(writer) { Then::MoreWork } else { Then::Closing };
        both(|| self.main.flush(then), || both(|| self.ids.flush(then), sync_the_rest))?;

        let tip = self.tip.lock().as_ref().map(|tip| tip.number);
        let mut savepoint = Savepoint {
            received: writer.deferred.map(|(last, _)| last).or(tip),
            deferred: writer.deferred.map(|(_, file)| file),
            resolved: tip,
            journal_bytes: self.journal.lock().length(),
            main_tables: self.main.save(catalog)?,
            id_tables: self.ids.save(catalog)?,
            notes: writer.savepoint.notes.clone(),
            summary: summary.as_deref().map(|summary| catalog.put(summary)).transpose()?,
        };
        if !writer.new_notes.is_empty() {
            savepoint.notes.push(catalog.put(&writer.new_notes)?);
        }
        let digest = savepoint.save(catalog)?;
        catalog.sync(durability)?;
        durability.sync(&self.lease.path)?;
        self.lease.publish(digest)?;

        self.main.remove_retired();
        self.ids.remove_retired();
        self.remove_deferred_but(savepoint.deferred)?;
        let mut live = savepoint.documents();
        live.insert(digest);
        *writer = Writer {
            deferred: writer.deferred,
            savepoint,
            summary,
            new_notes: Vec::new(),
            last_checkpoint: Instant::now(),
            has_flushed: false,
            has_failed: false,
            is_new: false,
            current: Some(digest),
        };
        catalog.retain(&live).map(|()| digest)
    }

    /// A step that fails may be half done, and must never become part of a checkpoint.
    fn write<T>(&self, step: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        assert!(!self.lease.is_read_only(), "a write to a store that was opened for reading");
        let mut writer = self.writer.lock();
        if std::mem::replace(&mut writer.has_failed, true) {
            return Err(StoreError::Stopped { path: self.lease.path.clone() });
        }
        let result = step(&mut writer);
        writer.has_failed = result.is_err();
        result
    }

    fn decoded<T>(&self, result: Result<T, DecodeError>) -> Result<T> {
        result.map_err(|_| StoreError::damaged(&self.lease.path, "a record does not decode"))
    }
}

/// Runs two steps side by side. They wait for the disk, so they stay off the workers' pool.
fn both(
    here: impl FnOnce() -> Result<()>,
    beside: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    thread::scope(|scope| {
        let beside = scope.spawn(meters::carried(|| during(Stage::Checkpoint, beside)));
        during(Stage::Checkpoint, here)
            .and(beside.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
