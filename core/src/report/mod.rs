//! What a ledger loses, and to what: figures from one pass over a store, in bounded memory.
//!
//! `docs/report.md` defines each figure.

mod advice;
mod bytes;
mod conflicts;
mod cuts;
mod endorsements;
mod past;
mod ranking;
mod sample;
#[cfg(test)]
mod tests;
mod timeline;
mod traffic;

use std::ops::RangeInclusive;

pub use advice::Advice;
pub use bytes::{Bytes, Part};
pub use conflicts::{Conflicts, Distances, HotKey, Subject};
pub use cuts::{Cut, Cuts, FILL_BANDS, Period, Tally};
pub use endorsements::Endorsements;
pub use timeline::{Bin, Timeline};
pub use traffic::{Chaincode, Codes, Function, Traffic};

use self::conflicts::ConflictCounter;
use self::cuts::CutCounter;
use self::endorsements::Needs;
use self::past::Past;
use self::sample::Sample;
use self::timeline::TimeCounter;
use self::traffic::TrafficCounter;
use crate::Error;
pub use crate::channel::Batching;
use crate::query::Ledger;
use crate::store::{BlockInfo, StoredTransaction};

/// The places of so many blocks are looked up at once.
const BLOCKS_AT_ONCE: u64 = 1 << 16;

/// What the figures cover, and in how much detail.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    pub from: Option<u64>,
    pub through: Option<u64>,
    /// The length of each ranking: of keys, of chaincodes, and of a chaincode's functions.
    pub top: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Figures {
    /// The first and the last block that were read. A store may hold a snapshot and nothing more.
    pub blocks: Option<RangeInclusive<u64>>,
    /// Transactions that a sparse store has no part in. Only `cuts` counts them.
    pub not_held: u64,
    /// Transactions of which it has some read-write sets and not others.
    pub partly_held: u64,
    pub total: Traffic,
    /// The busiest first.
    pub chaincodes: Vec<Chaincode>,
    pub other_chaincodes: Traffic,
    pub timeline: Timeline,
    pub conflicts: Conflicts,
    pub cuts: Cuts,
}

impl Figures {
    pub fn of(ledger: &Ledger, selection: Selection) -> Result<Self, Error> {
        let last = ledger.block_or_last(selection.through)?;
        let first = ledger.block_or_last(selection.from.or(Some(*ledger.blocks().start())))?;
        let snapshot = ledger.report().snapshot.map(|start| start.block);
        let (store, mut survey) = (ledger.store(), Survey::new(ledger, first));
        let mut journal = store.journal()?;
        let mut next = Some(first).filter(|&first| first <= last);
        while let Some(start) = next {
            let end = start.saturating_add(BLOCKS_AT_ONCE - 1).min(last);
            let mut bookmarks = journal.bookmarks(start..=end)?;
            next = end.checked_add(1).filter(|&next| next <= last);
            // An audit stores what follows a gap, however wide that is.
            if let Some(rest) = next.filter(|_| bookmarks.is_empty()) {
                (bookmarks, next) = (journal.bookmarks(rest..=last)?, None);
            }
            for bookmark in bookmarks.into_iter().filter(|at| Some(at.block) != snapshot) {
                let info = store.block(bookmark.block)?.ok_or_else(|| journal.undecodable())?;
                let transactions = journal.pick(bookmark, 0..info.transactions, None)?;
                let held = transactions.iter().filter_map(|tx| Sample::of(tx, ledger).transpose());
                let samples = held.collect::<Result<Vec<_>, _>>();
                survey.add(&info, &transactions, &samples.map_err(|_| journal.undecodable())?)?;
            }
        }
        Ok(survey.finish(selection.top))
    }
}

struct Survey<'a> {
    past: Past<'a>,
    blocks: Option<RangeInclusive<u64>>,
    not_held: u64,
    partly_held: u64,
    needs: Needs,
    traffic: TrafficCounter,
    times: TimeCounter,
    conflicts: ConflictCounter,
    cuts: CutCounter,
}

impl<'a> Survey<'a> {
    fn new(ledger: &'a Ledger, first_block: u64) -> Self {
        let (blocks, not_held, partly_held, needs, traffic, times, conflicts, cuts) =
            Default::default();
        let past = Past::new(ledger, first_block);
        Self { past, blocks, not_held, partly_held, needs, traffic, times, conflicts, cuts }
    }

    fn add(
        &mut self,
        info: &BlockInfo,
        transactions: &[StoredTransaction],
        samples: &[Sample],
    ) -> Result<(), Error> {
        let first = self.blocks.as_ref().map_or(info.number, |blocks| *blocks.start());
        self.blocks = Some(first..=info.number);
        self.not_held += (transactions.len() - samples.len()) as u64;
        self.past.enter(info.number)?;
        self.cuts.add(info, transactions, self.past.batching());
        for sample in samples {
            self.partly_held += u64::from(!sample.is_whole);
            self.traffic.add(sample, self.needs.weigh(sample, &mut self.past)?);
            self.times.add(sample.call.time, sample.is_valid());
            self.conflicts.add(sample, &mut self.past)?;
        }
        self.past.leave(samples);
        Ok(())
    }

    fn finish(self, top: usize) -> Figures {
        let (total, chaincodes, other_chaincodes) = self.traffic.finish(top);
        Figures {
            blocks: self.blocks,
            not_held: self.not_held,
            partly_held: self.partly_held,
            total,
            chaincodes,
            other_chaincodes,
            timeline: self.times.finish(),
            conflicts: self.conflicts.finish(top),
            cuts: self.cuts.finish(),
        }
    }
}
