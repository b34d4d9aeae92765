//! Reads the journal: a record for each block, with its ids, a part for each chaincode, and its
//! verdicts.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::contents::SignerDigest;
use super::file::{DataFile, Extent};
use super::layout::{self, BLOCKS, SIGNERS};
use super::outline::{Outline, WriteSearch};
use super::stored::StoredTransaction;
use super::tree::{NEWEST, Records, Tree, Versions};
use super::{Result, StoreError};
use crate::ledger::Version;
use crate::ledger::proto::DecodeError;

/// A reader forgets the signers that it has looked up once they are this many.
const MAX_SIGNERS_REMEMBERED: usize = 4096;

/// Where a block's record lies.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark {
    pub block: u64,
    extent: Extent,
}

/// A reader of the blocks that were committed before it was made.
pub(crate) struct Journal<'a> {
    main: &'a Tree,
    file: Arc<DataFile>,
    signers: HashMap<SignerDigest, Arc<[u8]>>,
}

/// The records of these blocks in the main tree.
pub(super) fn block_records(main: &Tree, blocks: RangeInclusive<u64>) -> Result<Records> {
    let end = blocks.end().checked_add(1).map(u64::to_be_bytes);
    let end = end.as_ref().map(|end| &end[..]);
    main.records(BLOCKS, &blocks.start().to_be_bytes(), end, Versions::NewestUpTo(NEWEST))
}

impl<'a> Journal<'a> {
    pub(super) fn new(main: &'a Tree, file: Arc<DataFile>) -> Self {
        Self { main, file, signers: HashMap::default() }
    }

    pub fn bookmark(&self, block: u64) -> Result<Option<Bookmark>> {
        let read = |version, bytes: &[u8]| self.read_bookmark(version, bytes);
        self.main.newest_up_to(BLOCKS, &block.to_be_bytes(), NEWEST, read)?.transpose()
    }

    /// Of those of the blocks that are stored, in order.
    pub fn bookmarks(&self, blocks: RangeInclusive<u64>) -> Result<Vec<Bookmark>> {
        let (mut records, mut bookmarks) = (block_records(self.main, blocks)?, Vec::new());
        while let Some(record) = records.next()? {
            bookmarks.push(self.read_bookmark(record.version, record.value)?);
        }
        Ok(bookmarks)
    }

    /// Those transactions of a block that have one of the `indexes`, or are invalid and found by
    /// `failed`, in order.
    pub fn pick(
        &mut self,
        bookmark: Bookmark,
        indexes: impl Iterator<Item = u64>,
        failed: Option<&WriteSearch>,
    ) -> Result<Vec<StoredTransaction>> {
        self.read(bookmark, |outline| {
            let mut picked = failed.map_or(Ok(vec![]), |search| outline.failed_writers(search))?;
            let count = outline.transaction_count() as u64;
            picked.extend(indexes.filter(|&tx| tx < count).map(|tx| tx as usize));
            picked.sort_unstable();
            picked.dedup();
            Ok(picked)
        })
    }

    /// For a caller that finds that what it was given does not decode.
    pub fn undecodable(&self) -> StoreError {
        self.file.undecodable()
    }

    fn read_bookmark(&self, version: Version, bytes: &[u8]) -> Result<Bookmark> {
        let (_, extent) = self.decoded(layout::read_block(version, bytes))?;
        Ok(Bookmark { block: version.block, extent })
    }

    /// `choose` gives rising indexes.
    fn read(
        &mut self,
        bookmark: Bookmark,
        choose: impl FnOnce(&Outline) -> Result<Vec<usize>, DecodeError>,
    ) -> Result<Vec<StoredTransaction>> {
        let bytes = self.file.read(0, bookmark.extent)?;
        let outline = self.decoded(Outline::read(&bytes))?;
        let chosen = self.decoded(choose(&outline))?;
        let Some(&last) = chosen.last() else { return Ok(Vec::new()) };
        let transactions = chosen.iter().map(|&tx| outline.transaction(bookmark.block, tx));
        let mut transactions: Vec<_> = self.decoded(transactions.collect())?;
        for part in &outline.parts {
            for call in part.calls().take_while(|call| !matches!(call, Ok(c) if c.tx > last)) {
                let call = self.decoded(call)?;
                let Ok(slot) = chosen.binary_search(&call.tx) else { continue };
                let creator = self.signer(call.creator)?;
                let endorsers = call.endorsers.iter().map(|digest| self.signer(digest));
                let endorsers = endorsers.collect::<Result<_>>()?;
                transactions[slot].call = Some(self.decoded(call.to_stored(creator, endorsers))?);
            }
            for set in part.sets().take_while(|set| !matches!(set, Ok(s) if s.tx > last)) {
                let set = self.decoded(set)?;
                if let Ok(slot) = chosen.binary_search(&set.tx) {
                    transactions[slot].sets.push(set.to_stored());
                }
            }
        }
        transactions.iter_mut().for_each(|tx| tx.sets.sort_by_key(|set| set.rank));
        Ok(transactions)
    }

    fn signer(&mut self, digest: &SignerDigest) -> Result<Arc<[u8]>> {
        if let Some(identity) = self.signers.get(digest) {
            return Ok(identity.clone());
        }
        let identity =
            self.main.newest(SIGNERS, digest, |_, value| value.get(1..).map(Arc::from))?;
        let identity: Arc<[u8]> = identity.flatten().ok_or_else(|| {
            StoreError::damaged(&self.file.path, "a record names a signer that is not stored")
        })?;
        if self.signers.len() == MAX_SIGNERS_REMEMBERED {
            self.signers.clear();
        }
        self.signers.insert(*digest, identity.clone());
        Ok(identity)
    }

    fn decoded<T>(&self, result: Result<T, DecodeError>) -> Result<T> {
        result.map_err(|_| self.undecodable())
    }
}

/// The transactions of some blocks, read a block at a time. It ends after an error.
pub(super) struct Transactions<'a> {
    /// An error in setting out is handed over as the first item.
    source: Option<Result<(Journal<'a>, Records)>>,
    block: std::vec::IntoIter<StoredTransaction>,
}

impl<'a> Transactions<'a> {
    /// `source` is the journal, and the wanted [`block_records`].
    pub fn new(source: Result<(Journal<'a>, Records)>) -> Self {
        Self { source: Some(source), block: Default::default() }
    }

    fn next_block(&mut self) -> Result<Option<Vec<StoredTransaction>>> {
        let Some((mut journal, mut blocks)) = self.source.take().transpose()? else {
            return Ok(None);
        };
        let Some(record) = blocks.next()? else { return Ok(None) };
        let bookmark = journal.read_bookmark(record.version, record.value)?;
        let transactions =
            journal.read(bookmark, |outline| Ok((0..outline.transaction_count()).collect()))?;
        self.source = Some(Ok((journal, blocks)));
        Ok(Some(transactions))
    }
}

impl Iterator for Transactions<'_> {
    type Item = Result<StoredTransaction>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(transaction) = self.block.next() {
                return Some(Ok(transaction));
            }
            match self.next_block().transpose()? {
                Ok(block) => self.block = block.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
