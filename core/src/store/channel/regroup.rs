//! Fills a channel from others, without judging anything again.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::ChannelStore;
use crate::ledger::{Change, Code, Key, Update, Version};
use crate::rules::{Filter, is_shared};
use crate::store::journal::block_records;
use crate::store::layout::{self, BLOCKS, COLLECTION_HISTORY, SIGNERS, state_section};
use crate::store::outline::regroup::{Mismatch, Portion, cut, unite};
use crate::store::outline::{Outline, RawVerdict};
use crate::store::tree::{Record, Then, Versions};
use crate::store::{BlockInfo, Result, StoreError};

/// A block as the journal has it.
pub(crate) struct BlockRecord {
    pub info: BlockInfo,
    pub(super) bytes: Vec<u8>,
}

/// What two stores say differently about one block.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Discord {
    Chain,
    Verdict(usize),
}

/// What the valid transactions of a block did to some chaincodes.
#[derive(Default)]
pub(crate) struct Writes {
    /// Every version that they made, in ledger order within each chaincode.
    pub updates: Vec<Update>,
    /// The keys whose metadata one of them wrote, each with any value that the block gave it.
    pub with_metadata: Vec<(Key, Vec<Vec<u8>>)>,
}

impl ChannelStore {
    /// Those of the blocks that are stored, in order.
    pub fn blocks(&self, blocks: RangeInclusive<u64>) -> Result<Vec<BlockInfo>> {
        let (mut records, mut found) = (block_records(&self.main, blocks)?, Vec::new());
        while let Some(record) = records.next()? {
            found.push(self.decoded(layout::read_block(record.version, record.value))?.0);
        }
        Ok(found)
    }

    pub fn block_record(&self, number: u64) -> Result<Option<BlockRecord>> {
        let found = self.main.newest(BLOCKS, &number.to_be_bytes(), layout::read_block)?;
        let Some((info, extent)) = self.decoded(found.transpose())? else { return Ok(None) };
        let mut journal = self.journal.lock();
        let file = journal.flush().map(|()| journal.file.clone())?;
        drop(journal);
        Ok(Some(BlockRecord { info, bytes: file.read(0, extent)? }))
    }

    /// One of its records, as each portion is to have it. `tell` gets the verdicts of each.
    pub fn cut(
        &self,
        record: &BlockRecord,
        portions: &[Portion],
        mut tell: impl FnMut(usize, Version, &RawVerdict),
    ) -> Result<Vec<BlockRecord>> {
        let info = &record.info;
        let cuts = cut(&record.bytes, portions, |portion, tx, verdict| {
            tell(portion, Version::new(info.number, tx as u64), verdict);
        });
        let records = self.decoded(cuts)?.into_iter().zip(portions).map(|(bytes, portion)| {
            let commit_hash = info.commit_hash.filter(|_| portion.has_all_verdicts);
            BlockRecord { info: BlockInfo { commit_hash, ..info.clone() }, bytes }
        });
        Ok(records.collect())
    }

    /// All that some stores have of one block. There is at least one record.
    pub fn unite(&self, records: &[BlockRecord]) -> Result<Result<BlockRecord, Discord>> {
        let infos = || records.iter().map(|record| &record.info);
        if infos().any(|info| info.hash != records[0].info.hash) {
            return Ok(Err(Discord::Chain));
        }
        // The block of a snapshot has no transactions, where another store may have them.
        let fullest = infos().max_by_key(|info| info.transactions).expect("there is a record");
        let whole = records.iter().filter(|it| it.info.transactions == fullest.transactions);
        let info = BlockInfo {
            commit_hash: infos().find_map(|info| info.commit_hash),
            recorded_commit_hash: infos().find_map(|info| info.recorded_commit_hash.clone()),
            ..fullest.clone()
        };
        match unite(&whole.map(|record| &record.bytes[..]).collect::<Vec<_>>()) {
            Ok(bytes) => Ok(Ok(BlockRecord { info, bytes })),
            Err(Mismatch::Transactions) => Ok(Err(Discord::Chain)),
            Err(Mismatch::Verdict(tx)) => Ok(Err(Discord::Verdict(tx))),
            Err(Mismatch::Undecodable) => {
                Err(StoreError::damaged(&self.lease.path, "a record does not decode"))
            }
        }
    }

    pub fn verdicts_in(
        &self,
        record: &BlockRecord,
        mut tell: impl FnMut(Version, &RawVerdict),
    ) -> Result<()> {
        let outline = self.decoded(Outline::read(&record.bytes))?;
        let positions = (0..).map(|tx| Version::new(record.info.number, tx));
        positions.zip(outline.verdicts()).for_each(|(position, verdict)| tell(position, verdict));
        Ok(())
    }

    /// Whether any stored transaction names the chaincode.
    pub fn has_journal_part(&self, chaincode: &str) -> Result<bool> {
        for info in self.blocks(0..=u64::MAX)? {
            let Some(record) = self.block_record(info.number)? else { continue };
            let outline = self.decoded(Outline::read(&record.bytes))?;
            if outline.parts.iter().any(|part| part.chaincode == chaincode) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The record names the keys, and this channel's state has their entries.
    pub fn writes_in(&self, record: &BlockRecord, holds: impl Fn(&str) -> bool) -> Result<Writes> {
        let outline = self.decoded(Outline::read(&record.bytes))?;
        let (mut writes, mut sets, mut with_metadata) =
            (Writes::default(), vec![], BTreeSet::new());
        for set in outline.parts.iter().flat_map(|part| part.sets()) {
            let set = self.decoded(set)?;
            let is_valid = outline.verdicts().get(set.tx).is_some_and(|it| it.code == Code::VALID);
            sets.extend((is_valid && holds(set.namespace)).then_some(set));
        }
        let decoded = sets.iter().map(|set| self.decoded(set.decode()));
        let decoded = decoded.collect::<Result<Vec<_>>>()?;
        for (raw, set) in sets.iter().zip(&decoded) {
            let version = Version::new(record.info.number, raw.tx as u64);
            for key in set.changes().map(|(key, _)| key).collect::<BTreeSet<_>>() {
                let section = state_section(key.namespace, key.collection);
                let found = self.main.newest_up_to(&section, key.name, version, layout::read_entry);
                let entry = self.decoded(found?.transpose())?.filter(|it| it.version == version);
                writes.updates.extend(entry.map(|entry| Update { key: key.to_key(), entry }));
            }
            let metadata = set.changes().filter(|(_, it)| matches!(it, Change::Metadata(_)));
            with_metadata.extend(metadata.map(|(key, _)| key));
        }
        for key in with_metadata {
            let changes = decoded.iter().flat_map(|set| set.changes());
            let values = changes.filter_map(|change| match change {
                (changed, Change::Value(value)) if changed == key => Some(value.to_vec()),
                _ => None,
            });
            writes.with_metadata.push((key.to_key(), values.collect()));
        }
        Ok(writes)
    }

    /// Adds a block after the tip. Its ids, signers and writes come by other ways.
    pub fn append_record(&self, record: &BlockRecord) -> Result<()> {
        self.write(|writer| {
            writer.current = None;
            self.put_record(record, 0)?;
            *self.tip.lock() = Some(record.info.clone());
            self.make_room(Then::Closing).map(drop)
        })
    }

    /// Shortens the wait at the next checkpoint, and holds up no writer.
    pub fn sync_journal_so_far(&self) -> Result<()> {
        let file = self.journal.lock().file.clone();
        file.sync(self.lease.durability())
    }

    /// Of one block's records, the one with the highest `edition` counts.
    pub(super) fn put_record(&self, record: &BlockRecord, edition: u64) -> Result<()> {
        let in_journal = self.journal.lock().append(|out| out.extend_from_slice(&record.bytes))?;
        let (number, mut value) = (record.info.number, Vec::new());
        layout::write_block(&record.info, in_journal, &mut value);
        let (key, version) = (&number.to_be_bytes(), Version::new(number, edition));
        self.main.batch().insert(BLOCKS, Record { key, version, value: &value });
        Ok(())
    }

    /// Adds the versions of these chaincodes that `source` has, or those up to some block. With
    /// `is_first`, also the signers and the state that every peer holds.
    pub fn copy_state(
        &self,
        source: &Self,
        chaincodes: &Filter,
        is_first: bool,
        through: Option<u64>,
    ) -> Result<()> {
        let is_wanted = |section: &[u8]| match layout::partition(section) {
            Some((namespace, _)) if !is_shared(&namespace) => chaincodes.holds(&namespace),
            Some(_) => is_first,
            None => is_first && [SIGNERS, COLLECTION_HISTORY].contains(&section),
        };
        self.main.copy_sections(&source.main, is_wanted, through)
    }

    /// Adds the signers that it lacks.
    pub fn copy_signers(&self, source: &Self) -> Result<()> {
        let mut signers = source.main.records(SIGNERS, &[], None, Versions::All)?;
        while let Some(signer) = signers.next()? {
            self.write(|_| self.put_signer(signer.key, signer.value))?;
        }
        Ok(())
    }

    pub(super) fn put_signer(&self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.main.newest(SIGNERS, key, |_, _| ())?.is_none() {
            self.main.batch().insert(SIGNERS, Record { key, version: Version::default(), value });
        }
        self.make_room(Then::Closing).map(drop)
    }

    pub fn copy_ids(&self, source: &Self, through: Option<u64>) -> Result<()> {
        self.ids.copy_sections(&source.ids, |_| true, through)
    }

    /// Like [`Self::copy_ids`], from a channel that was made together with this one.
    pub fn share_ids(&self, sibling: &Self) -> Result<()> {
        self.ids.share_tables(&sibling.ids)
    }
}
