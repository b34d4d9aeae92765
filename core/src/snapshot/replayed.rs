//! What a peer's snapshot at some block would hold, according to a replay.

use std::iter::once;

use compact_str::CompactString;

use super::{Metadata, Part, Record, Writer, collections};
use crate::Error;
use crate::ledger::{Entry, KeyRange, StateDb, Version, couchdb_form};
use crate::query::Ledger;
use crate::snapshot_format::{Row, SnapshotError, hashed_namespace};
use crate::store::{BlockInfo, ChannelStore, StoreError};

pub(super) type RowStream<'a> = Box<dyn Iterator<Item = Result<Row, Error>> + 'a>;

/// A namespace, and one of its collections or none.
type Partition = (String, Option<String>);

pub(super) struct Replayed<'a> {
    pub ledger: &'a Ledger,
    pub block: BlockInfo,
    state_db: StateDb,
    collections: Vec<(Row, Option<Version>)>,
}

impl<'a> Replayed<'a> {
    /// As a peer on `state_db` would have it. Fails if the state at that block is not known.
    pub fn new(ledger: &'a Ledger, at: Option<u64>, state_db: StateDb) -> Result<Self, Error> {
        ledger.require_state_of(None)?;
        let number = ledger.block_or_last(at)?;
        ledger.require_history(None, number)?;
        if let Some(block) = ledger.report().state_unknown_from.filter(|&from| from <= number) {
            return Err(SnapshotError::StateUnknown { block }.into());
        }
        let block = ledger.store().block(number)?.expect("the ledger has just found the block");
        let start = ledger.report().snapshot.map_or(0, |start| start.block);
        let collections = collections::history(ledger.store(), start, number)?;
        Ok(Self { ledger, block, state_db, collections })
    }

    fn store(&self) -> &'a ChannelStore {
        self.ledger.store()
    }

    /// With no path and no hash.
    pub fn metadata(&self) -> Metadata {
        Metadata {
            channel: self.ledger.report().channel.clone(),
            last_block: self.block.number,
            last_block_hash: self.block.hash,
            previous_block_hash: self.block.previous_hash.clone(),
            commit_hash: self.block.commit_hash,
            state_db: self.state_db,
            ..Metadata::default()
        }
    }

    /// Whether peers on CouchDB may have another commit hash than ours, and be right too.
    pub fn commit_hash_is_open(&self) -> bool {
        self.ledger.report().commit_hash_open_from.is_some_and(|from| from <= self.block.number)
    }

    /// Whether the block came from a peer.
    pub fn has_recorded_flags(&self) -> Result<bool, StoreError> {
        let first = self.store().transactions(self.block.number..=self.block.number).next();
        Ok(first.transpose()?.is_some_and(|tx| tx.verdict.recorded.is_some()))
    }

    pub fn rows(&self, part: Part) -> RowStream<'_> {
        match part {
            Part::PublicState | Part::PrivateHashes => {
                let mut partitions = self.store().partitions();
                partitions.retain(|(_, name)| name.is_some() == (part == Part::PrivateHashes));
                partitions.sort_by_cached_key(name_of);
                Box::new(partitions.into_iter().flat_map(|partition| self.state_rows(partition)))
            }
            Part::TransactionIds => match self.store().ids_up_to(self.block.number) {
                Ok(ids) => Box::new(ids.map(|id| Ok(Row::plain(id?, Vec::new())))),
                Err(error) => Box::new(once(Err(error.into()))),
            },
            Part::CollectionHistory => {
                Box::new(self.collections.iter().map(|(row, _)| Ok(row.clone())))
            }
        }
    }

    fn state_rows(&self, partition: Partition) -> RowStream<'_> {
        if partition.1.is_none() || self.state_db == StateDb::LevelDb {
            return self.range(&partition, &[], None);
        }
        // CouchDB sorts hashes as base64 text, whose first digit is their first six bits. So only
        // a sixty-fourth of a collection is in memory at once.
        let digits_as_text = [62, 63].into_iter().chain(52..62).chain(0..52);
        Box::new(digits_as_text.flat_map(move |digit: u8| {
            let end = (digit < 63).then(|| [(digit + 1) << 2]);
            let end = end.as_ref().map(|end| &end[..]);
            let mut rows: Vec<_> = self.range(&partition, &[digit << 2], end).collect();
            rows.sort_by_cached_key(|row| row.as_ref().ok().map(Row::couchdb_id));
            rows
        }))
    }

    fn range(&self, partition: &Partition, start: &[u8], end: Option<&[u8]>) -> RowStream<'_> {
        let (name, collection) = (name_of(partition), partition.1.as_deref());
        let range = KeyRange { namespace: &partition.0, start, end };
        let entries = match self.store().scan_as_of(range, collection, self.block.number) {
            Ok(entries) => entries,
            Err(error) => return Box::new(once(Err(error.into()))),
        };
        let is_public = collection.is_none();
        Box::new(entries.filter_map(move |item| {
            let row = item.map_err(Error::from).map(|(key, entry)| {
                let record = self.record(&entry, is_public)?;
                Some(Row { namespace: name.clone(), key: key.into_vec(), record })
            });
            row.transpose()
        }))
    }

    /// Nothing for a key that is deleted, or that has expired by the end of the block.
    fn record(&self, entry: &Entry, is_public: bool) -> Option<Record> {
        let is_live = entry.is_live_in(self.block.number.saturating_add(1));
        let value = entry.value.as_deref().filter(|_| is_live)?;
        let is_respelled = is_public && self.state_db == StateDb::CouchDb;
        let respelled = is_respelled.then(|| couchdb_form(value)).flatten();
        Some(Record {
            value: respelled.unwrap_or_else(|| value.into()),
            metadata: entry.metadata.as_deref().unwrap_or_default().into(),
            version: Some(entry.version),
        })
    }

    /// What belongs under the row's key, and the transaction that last wrote or deleted it.
    pub fn look_up(
        &self,
        part: Part,
        row: &Row,
    ) -> Result<(Option<Record>, Option<Version>), StoreError> {
        let number = self.block.number;
        Ok(match part {
            Part::PublicState | Part::PrivateHashes => {
                let entry = self.store().as_of(row.state_key(), number)?;
                let is_public = part == Part::PublicState;
                let record = entry.as_ref().and_then(|entry| self.record(entry, is_public));
                (record, entry.map(|entry| entry.version))
            }
            Part::TransactionIds => {
                let first = self.store().first_use(&String::from_utf8_lossy(&row.key))?;
                let first = first.filter(|first| first.block <= number);
                (first.map(|_| Record::default()), first)
            }
            Part::CollectionHistory => (self.collections.iter())
                .find(|(own, _)| own.key == row.key)
                .map_or((None, None), |(own, writer)| (Some(own.record.clone()), *writer)),
        })
    }

    pub fn writer(&self, position: Version) -> Result<Option<Writer>, StoreError> {
        let mut transactions = self.store().transactions(position.block..=position.block);
        let found = transactions.find(|tx| tx.as_ref().map_or(true, |tx| tx.position == position));
        Ok(found.transpose()?.map(|tx| Writer { position, id: tx.id, code: tx.verdict.code }))
    }
}

fn name_of((namespace, collection): &Partition) -> CompactString {
    collection.as_ref().map_or_else(|| namespace.into(), |c| hashed_namespace(namespace, c))
}
