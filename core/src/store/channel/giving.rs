//! Reads parcels out of a channel that goes on committing.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::RangeInclusive;

use super::ChannelStore;
use crate::ledger::{Hash, KeyRef, Update, Version};
use crate::rules::{Filter, is_shared};
use crate::store::layout::{self, COLLECTION_HISTORY, IdKey, SIGNERS, state_section};
use crate::store::outline::Outline;
use crate::store::parcel::{Content, Cursor, JOURNAL, Packer, Page, Parcel};
use crate::store::tree::{Record, Versions};
use crate::store::{Portion, Result};

/// Is hashed at a time.
const DIGEST_BYTES: usize = 64 << 10;

impl ChannelStore {
    /// The encoded page that starts at `from`, and ends with the record that takes it to `bytes`.
    pub fn page(&self, parcel: &Parcel, from: Cursor, bytes: usize) -> Result<Vec<u8>> {
        let (mut packer, mut to) = (Packer::after(&from), Cursor::End);
        self.walk(parcel, &from, |section, record| {
            packer.push(section, record);
            if packer.body.len() < bytes {
                return Continue(());
            }
            let Record { key, version, .. } = record;
            to = Cursor::After { section: section.into(), key: key.into(), version };
            Break(())
        })?;
        Ok(Page { from, to, body: &packer.body }.encode())
    }

    /// Of the bodies of all its pages, from a pass of its own.
    pub fn digest(&self, parcel: &Parcel) -> Result<Hash> {
        let (mut packer, mut hasher) = (Packer::default(), blake3::Hasher::new());
        self.walk(parcel, &Cursor::Start, |section, record| {
            packer.push(section, record);
            if packer.body.len() >= DIGEST_BYTES {
                hasher.update(&packer.body);
                packer.body.clear();
            }
            Continue(())
        })?;
        Ok(hasher.update(&packer.body).finalize().into())
    }

    fn walk(
        &self,
        parcel: &Parcel,
        from: &Cursor,
        mut visit: impl FnMut(&[u8], Record) -> ControlFlow<()>,
    ) -> Result<()> {
        let sections = self.sections_of(parcel);
        let (passed, last) = match from {
            Cursor::Start => (0, None),
            Cursor::After { section, key, version } => {
                let passed = sections.iter().take_while(|known| ***known != **section).count();
                (passed, Some((&key[..], *version)))
            }
            Cursor::End => return Ok(()),
        };
        for (index, section) in sections.iter().enumerate().skip(passed) {
            let last = last.filter(|_| index == passed);
            let start = last.map_or(&[][..], |(key, _)| key);
            let visit = |record: Record| match last {
                Some((key, version)) if record.key == key && record.version >= version => {
                    Continue(())
                }
                _ => visit(section, record),
            };
            let flow = match &**section {
                JOURNAL => self.walk_journal(parcel, start, visit)?,
                _ => self.walk_section(parcel, (section, start), visit)?,
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Those of the chaincodes come first. One that later blocks add has no record for the parcel.
    fn sections_of(&self, Parcel { chaincodes, content, .. }: &Parcel) -> Vec<Box<[u8]>> {
        let partitions = self.partitions();
        let state = |shared: bool| {
            let held = partitions.iter().filter(move |(name, _)| is_shared(name) == shared);
            let held = held.filter(|(name, _)| chaincodes.holds(name));
            held.map(|(name, collection)| state_section(name, collection.as_deref())[..].into())
        };
        match content {
            Content::State { with_common: false } | Content::Versions => state(false).collect(),
            Content::State { with_common: true } => {
                let rest = [COLLECTION_HISTORY].into_iter().chain(layout::ID_SECTIONS);
                state(false).chain(state(true)).chain(rest.map(Into::into)).collect()
            }
            Content::History { .. } => state(false).chain([JOURNAL.into()]).collect(),
            Content::Signers => vec![SIGNERS.into()],
        }
    }

    fn walk_section(
        &self,
        parcel: &Parcel,
        (section, start): (&[u8], &[u8]),
        mut visit: impl FnMut(Record) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        // Snapshots need every version of a definition.
        let is_moving = layout::partition(section).is_some_and(|(name, _)| !is_shared(&name));
        let (versions, through, skips_newest) = match parcel.content {
            Content::State { .. } if is_moving => {
                let end = Version::new(parcel.through, u64::MAX);
                (Versions::NewestUpTo(end), parcel.through, false)
            }
            Content::History { as_of } => (Versions::All, as_of, true),
            _ => (Versions::All, parcel.through, false),
        };
        let mut records = self.tree_of(section).records(section, start, None, versions)?;
        let mut skipped = None::<Vec<u8>>;
        while let Some(record) = records.next()? {
            if record.version.block > through {
                continue;
            }
            if skips_newest && skipped.as_deref() != Some(record.key) {
                skipped = Some(record.key.into());
            } else if visit(record).is_break() {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    }

    fn walk_journal(
        &self,
        Parcel { chaincodes, through, .. }: &Parcel,
        start: &[u8],
        mut visit: impl FnMut(Record) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let first = start.try_into().map_or(0, u64::from_be_bytes);
        let portion = [Portion { chaincodes, has_all_verdicts: false }];
        for number in first.max(self.first_block()?.unwrap_or(0))..=*through {
            let Some(whole) = self.block_record(number)? else { continue };
            let cut = self.cut(&whole, &portion, |_, _, _| {})?.remove(0);
            let info = postcard::to_stdvec(&cut.info).expect("a block's info is plain data");
            let (key, value) = (&number.to_be_bytes(), &[info, cut.bytes].concat());
            if visit(Record { key, version: Version::new(number, 0), value }).is_break() {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    }

    /// What these blocks added to [`Content::State`], in ledger order. It ends with the block that
    /// takes it to `bytes`, and gives that block's number.
    pub fn changes(
        &self,
        (chaincodes, with_common): (&Filter, bool),
        blocks: RangeInclusive<u64>,
        bytes: usize,
    ) -> Result<(u64, Vec<u8>)> {
        let (mut packer, mut value) = (Packer::default(), Vec::new());
        let is_wanted = |name: &str| chaincodes.holds(name) && (with_common || !is_shared(name));
        for number in blocks.clone() {
            let record = self.block_record(number)?.ok_or_else(|| self.lacks_block(number))?;
            let mut updates = self.writes_in(&record, is_wanted)?.updates;
            if with_common {
                let config = self.as_of(KeyRef::CHANNEL_CONFIG, number)?;
                let config = config.filter(|entry| entry.version.block == number);
                let key = KeyRef::CHANNEL_CONFIG.to_key();
                updates.extend(config.map(|entry| Update { key, entry }));
                let outline = self.decoded(Outline::read(&record.bytes))?;
                for tx in 0..outline.transaction_count() {
                    let stored = self.decoded(outline.transaction(number, tx))?;
                    let Some(id) = stored.id.as_deref().map(IdKey::new) else { continue };
                    let record = Record { key: id.bytes(), version: stored.position, value: &[] };
                    packer.push(id.section(), record);
                }
            }
            for Update { key, entry } in &updates {
                value.clear();
                layout::write_entry(entry, &mut value);
                let record = Record { key: &key.name, version: entry.version, value: &value };
                packer.push(&state_section(&key.namespace, key.collection.as_deref()), record);
            }
            if packer.body.len() >= bytes {
                return Ok((number, packer.body));
            }
        }
        Ok((*blocks.end(), packer.body))
    }
}
