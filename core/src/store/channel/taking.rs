//! Takes parcels in: first into a channel of their own, whose tables the real one then links.

use std::iter::once;

use super::ChannelStore;
use super::regroup::BlockRecord;
use crate::rules::{Filter, is_shared};
use crate::store::layout::{self, SIGNERS};
use crate::store::parcel::{JOURNAL, Unpacker};
use crate::store::tree::{Graft, Then, Tree};
use crate::store::{BlockInfo, Result, StoreError};

/// The bodies of a parcel's pages.
type Bodies<'a> = &'a mut dyn Iterator<Item = Result<Vec<u8>>>;

impl ChannelStore {
    pub(super) fn tree_of(&self, section: &[u8]) -> &Tree {
        if layout::ID_SECTIONS.contains(&section) { &self.ids } else { &self.main }
    }

    pub(super) fn lacks_block(&self, number: u64) -> StoreError {
        StoreError::damaged(&self.lease.path, format!("block {number} is missing"))
    }

    fn unpack(
        &self,
        bodies: Bodies,
        mut take: impl FnMut(&[u8], &mut Unpacker) -> Result<()>,
    ) -> Result<()> {
        let undecodable = || StoreError::damaged(&self.lease.path, "a copied page does not decode");
        let mut stream = Unpacker::new(bodies, &undecodable);
        while let Some(section) = stream.next_section()? {
            take(&section, &mut stream)?;
        }
        Ok(())
    }

    /// Fills an empty channel with the versions and ids of a parcel.
    pub fn load(&self, bodies: Bodies) -> Result<()> {
        let (mut main, mut ids) = (Graft::onto(&self.main)?, Graft::onto(&self.ids)?);
        self.unpack(bodies, |section, stream| {
            let graft = if layout::ID_SECTIONS.contains(&section) { &mut ids } else { &mut main };
            match section {
                JOURNAL => Ok(()),
                _ => graft.add_run(section, |run| stream.for_each(|record| run.push(record))),
            }
        })?;
        self.write(|writer| {
            writer.current = None;
            main.finish().and_then(|()| ids.finish())
        })
    }

    /// Adds what [`Self::changes`] gave.
    pub fn follow(&self, changes: &[u8]) -> Result<()> {
        self.write(|writer| {
            writer.current = None;
            self.unpack(&mut once(Ok(changes.into())), |section, stream| {
                let (mut batch, repeats) =
                    (self.tree_of(section).batch(), layout::repeats_of(section));
                stream.for_each(|record| {
                    let repeats = repeats.filter(|_| batch.is_unflushed(section, record.key));
                    batch.insert(repeats.unwrap_or(section), record);
                    Ok(())
                })
            })?;
            writer.has_flushed |= self.make_room(Then::Closing)?;
            self.main.compact().and_then(|()| self.ids.compact())
        })
    }

    /// Adds the signers and the journal of a parcel to its own. Doing so again changes nothing.
    /// Gives the first block on which the two disagree, and adds none from there on.
    pub fn absorb(&self, bodies: Bodies) -> Result<Option<u64>> {
        let mut discord = None;
        self.unpack(bodies, |section, stream| match section {
            SIGNERS => stream.for_each(|signer| {
                self.write(|writer| {
                    writer.current = None;
                    self.put_signer(signer.key, signer.value)
                })
            }),
            JOURNAL => stream.for_each(|record| {
                if discord.is_none() && !self.absorb_record(record.value)? {
                    discord = Some(record.version.block);
                }
                Ok(())
            }),
            _ => Ok(()),
        })?;
        Ok(discord)
    }

    fn absorb_record(&self, bytes: &[u8]) -> Result<bool> {
        let decoded = postcard::take_from_bytes::<BlockInfo>(bytes);
        let (info, bytes) = decoded
            .map_err(|_| StoreError::damaged(&self.lease.path, "a copied block does not decode"))?;
        let number = info.number;
        let mut records = Vec::from_iter(self.block_record(number)?);
        records.push(BlockRecord { info, bytes: bytes.into() });
        let Ok(united) = self.unite(&records)? else { return Ok(false) };
        if matches!(&records[..], [own, _] if own.bytes == united.bytes) {
            return Ok(true);
        }
        let own = self.main.newest(layout::BLOCKS, &number.to_be_bytes(), |own, _| own.tx)?;
        self.write(|writer| {
            writer.current = None;
            self.put_record(&united, own.map_or(0, |edition| edition + 1))?;
            writer.has_flushed |= self.make_room(Then::MoreWork)?;
            Ok(true)
        })
    }

    /// Adds all that `staged` has saved. Of any key, those versions are older than its own.
    pub fn link_below(&self, staged: &Self) -> Result<()> {
        self.write(|writer| {
            writer.current = None;
            self.main.link_below(&staged.main).and_then(|()| self.ids.link_below(&staged.ids))
        })
    }

    /// Forgets the state of these chaincodes. They may come back only once it is opened again.
    pub fn drop_state(&self, chaincodes: &Filter) -> Result<()> {
        self.write(|writer| {
            writer.current = None;
            self.main.drop_sections(|section| {
                let partition = layout::partition(section);
                partition.is_some_and(|(name, _)| !is_shared(&name) && chaincodes.holds(&name))
            })
        })
    }
}
