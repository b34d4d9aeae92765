//! The two writes by which a peer's store changes in a move: of the owner, and of the history.

use std::ops::RangeInclusive;

use super::staging::{Memo, Staging};
use crate::Error;
use crate::audit::{Census, Record, Scope};
use crate::cluster::{ClusterError, Division, Order};
use crate::store::{BlockCommit, BlockContents, BlockInfo, ChannelStore, StoreError};

/// Name the two copies of a move in the taker's record, so that neither goes in twice.
pub(super) fn copies_of(order: &Order) -> [String; 2] {
    ["state", "history"].map(|what| format!("{what}-{}", order.id))
}

/// In one checkpoint, the taker gets the state or the giver loses its say. Nothing may be running.
pub(super) fn change_owners(
    staging: &mut Staging,
    store: &ChannelStore,
    (division, rank): (&Division, usize),
) -> Result<(), Error> {
    let Some(Memo { order, fence }) = staging.memo.clone() else { return Ok(()) };
    let (record, held) = (Record::load(store, division.channel())?, division.filter(rank));
    let is_at_fence = fence.is_some_and(|fence| store.received_height() == fence + 1);
    if rank == order.giver && is_at_fence && *record.scope() != Scope::Sparse(held.clone()) {
        return Ok(record.give_up(held, store)?);
    }
    let [copy, history] = copies_of(&order);
    if rank != order.taker || record.has_copy(&copy) || record.has_copy(&history) {
        return Ok(());
    }
    let installed = staging.installed()?.ok_or(ClusterError::CopyGone)?;
    let bequest = installed.standing.bequest.clone();
    let is_ready = |(last, _): &(BlockInfo, _)| match order.taker_is_new {
        true => store.tip().is_none(),
        false => is_at_fence && store.tip().is_some_and(|tip| tip.hash == last.hash),
    };
    let (last, giver) = bequest.filter(is_ready).ok_or(ClusterError::CopyGone)?;
    let giver = Record::from_bequest(&giver, division.channel())?;
    store.drop_state(&order.chaincodes)?;
    store.link_below(&installed.store)?;
    if order.taker_is_new {
        // As after a snapshot, its first block is one without transactions.
        let contents = BlockContents::encode(last.number, &[]);
        let info = BlockInfo { transactions: 0, ..last };
        store.commit(BlockCommit { info, contents, verdicts: &[], updates: &[] })?;
    }
    let own = (!order.taker_is_new).then_some(record);
    Ok(Record::take_over((own, giver), (&order.chaincodes, held), copy, store)?)
}

/// The old versions of the chaincodes that a peer has taken. Its journal has their part already.
pub(in crate::cluster::peer) struct History {
    order: Order,
    versions: ChannelStore,
    giver: Record,
    /// Of the verdicts in the blocks before this one.
    census: (Census, u64),
}

impl History {
    /// This does the long part of the work, so that the driver need not.
    pub(super) fn new(
        (order, giver): (Order, Record),
        versions: ChannelStore,
        store: &ChannelStore,
    ) -> Result<Self, StoreError> {
        let height = store.height();
        let census = (census_of(store, 0..=height.saturating_sub(1))?, height);
        Ok(Self { order, versions, giver, census })
    }

    /// The next checkpoint must have the record too.
    pub fn install(self, store: &ChannelStore, record: &mut Record) -> Result<(), StoreError> {
        let [_, copy] = copies_of(&self.order);
        if !record.has_copy(&copy) {
            let (mut census, height) = self.census;
            census.add(census_of(store, height..=u64::MAX)?);
            store.link_below(&self.versions)?;
            record.gain_history(&self.order.chaincodes, &self.giver, copy);
            record.recount(&store.blocks(0..=u64::MAX)?, census);
        }
        Ok(())
    }
}

fn census_of(store: &ChannelStore, blocks: RangeInclusive<u64>) -> Result<Census, StoreError> {
    let mut census = Census::default();
    for info in store.blocks(blocks)? {
        if let Some(record) = store.block_record(info.number)? {
            store.verdicts_in(&record, |position, verdict| census.count(position, verdict))?;
        }
    }
    Ok(census)
}
