//! Which limit ended each block, and how full it was by then.
//!
//! No block says why it ended. This follows `blockcutter.Ordered` of Fabric v3.1.5 backwards, from
//! the sizes of a block's transactions and of the one that came next.

use std::collections::VecDeque;
use std::ops::{AddAssign, Index};

use super::sample::millis;
use crate::channel::Batching;
use crate::ledger::proto::wire::varint_length;
use crate::store::{BlockInfo, Call, StoredTransaction};

/// Fill is counted in tenths.
pub const FILL_BANDS: usize = 10;
/// Only the latest settings are listed.
const MAX_PERIODS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Count,
    Bytes,
    Timeout,
    /// A configuration arrived, which takes a block of its own.
    Configuration,
    /// The store lacks the size of one of its transactions, or of the next.
    Unknown,
}

impl Cut {
    pub const ALL: [Self; 5] =
        [Self::Count, Self::Bytes, Self::Timeout, Self::Configuration, Self::Unknown];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub blocks: u64,
    pub transactions: u64,
    /// Blocks by fill: up to one tenth, up to two tenths, and so on.
    pub by_fill: [u64; FILL_BANDS],
    /// The sum of their fills, in millionths.
    fill: u64,
}

impl Tally {
    /// From 0 to 1. A block is as full as the nearer of its limits of count and bytes makes it.
    pub fn mean_fill(&self) -> f64 {
        self.fill as f64 / 1e6 / self.by_fill.iter().sum::<u64>().max(1) as f64
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.transactions += other.transactions;
        self.by_fill.iter_mut().zip(other.by_fill).for_each(|(own, other)| *own += other);
        self.fill += other.fill;
    }
}

/// A run of blocks that were cut under the same limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub first_block: u64,
    pub last_block: u64,
    pub limits: Batching,
    /// Blocks that the count cut although the next transaction came before their timeout.
    pub(super) cut_short: u64,
    by_cut: [Tally; Cut::ALL.len()],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cuts {
    by_cut: [Tally; Cut::ALL.len()],
    /// These hold a configuration, and count nowhere else.
    pub configuration_blocks: u64,
    /// In ledger order.
    pub periods: VecDeque<Period>,
    pub earlier_periods: u64,
}

impl Cuts {
    pub fn total(&self) -> Tally {
        sum(self.by_cut)
    }
}

impl Period {
    pub fn total(&self) -> Tally {
        sum(self.by_cut)
    }
}

fn sum(tallies: [Tally; Cut::ALL.len()]) -> Tally {
    let mut total = Tally::default();
    tallies.into_iter().for_each(|tally| total += tally);
    total
}

impl Index<Cut> for Cuts {
    type Output = Tally;

    fn index(&self, cut: Cut) -> &Tally {
        &self.by_cut[cut as usize]
    }
}

impl Index<Cut> for Period {
    type Output = Tally;

    fn index(&self, cut: Cut) -> &Tally {
        &self.by_cut[cut as usize]
    }
}

/// A block whose successor has not been seen yet.
struct Open {
    number: u64,
    limits: Option<Batching>,
    transactions: u64,
    /// Of the transactions that the store has.
    bytes: u64,
    is_whole: bool,
    opened_millis: Option<i64>,
}

#[derive(Default)]
pub(super) struct CutCounter {
    cuts: Cuts,
    open: Option<Open>,
}

impl CutCounter {
    pub fn add(
        &mut self,
        info: &BlockInfo,
        transactions: &[StoredTransaction],
        limits: Option<Batching>,
    ) {
        let first = transactions.first().and_then(|tx| tx.call.as_ref());
        if let Some(open) = self.open.take() {
            let next = first.filter(|_| open.number + 1 == info.number);
            self.close(&open, next);
        }
        if transactions.len() == 1 && first.is_some_and(Call::is_config) {
            return self.cuts.configuration_blocks += 1;
        }
        let calls = transactions.iter().filter_map(|tx| tx.call.as_ref());
        self.open = Some(Open {
            number: info.number,
            limits,
            transactions: transactions.len() as u64,
            is_whole: calls.clone().count() == transactions.len(),
            bytes: calls.map(|call| counted_bytes(call, limits)).sum(),
            opened_millis: first.and_then(|call| millis(call.time)),
        });
    }

    pub fn finish(mut self) -> Cuts {
        self.open.take().inspect(|last| self.close(last, None));
        self.cuts
    }

    fn close(&mut self, block: &Open, next: Option<&Call>) {
        let mut tally = Tally { blocks: 1, transactions: block.transactions, ..Tally::default() };
        let Some(limits) = block.limits else {
            return self.cuts.by_cut[Cut::Unknown as usize] += tally;
        };
        let millionths = |used: u64, limit: u32| used.saturating_mul(1_000_000) / u64::from(limit);
        let fill = millionths(block.transactions, limits.transactions);
        tally.fill = fill.max(millionths(block.bytes, limits.bytes)).min(1_000_000);
        tally.by_fill[tally.fill.saturating_sub(1) as usize * FILL_BANDS / 1_000_000] = 1;
        let cut = block.cut(limits, next) as usize;
        self.cuts.by_cut[cut] += tally;

        let Cuts { periods, earlier_periods, .. } = &mut self.cuts;
        if periods.back().is_none_or(|period| period.limits != limits) {
            if periods.len() == MAX_PERIODS {
                periods.pop_front();
                *earlier_periods += 1;
            }
            let (first_block, last_block) = (block.number, block.number);
            let (cut_short, by_cut) = Default::default();
            periods.push_back(Period { first_block, last_block, limits, cut_short, by_cut });
        }
        let period = periods.back_mut().expect("one was there, or has been added");
        period.last_block = block.number;
        period.by_cut[cut] += tally;
        let is_awaited = next.is_some_and(|next| !block.times_out_before(next, limits));
        period.cut_short += u64::from(cut == Cut::Count as usize && is_awaited);
    }
}

impl Open {
    /// By the clients' clocks.
    fn times_out_before(&self, next: &Call, limits: Batching) -> bool {
        let waited = millis(next.time).zip(self.opened_millis).map(|(then, opened)| then - opened);
        waited.is_some_and(|waited| i128::from(waited) >= limits.timeout.as_millis() as i128)
    }

    fn cut(&self, limits: Batching, next: Option<&Call>) -> Cut {
        let fits = |more: u64| self.bytes + more <= u64::from(limits.bytes);
        if self.transactions >= u64::from(limits.transactions) {
            return Cut::Count;
        }
        if !fits(0) {
            return Cut::Bytes;
        }
        let Some(next) = next else {
            let has_room = self.is_whole && fits(self.bytes / self.transactions.max(1));
            return if has_room { Cut::Timeout } else { Cut::Unknown };
        };
        // What came after the timeout cannot have ended the block.
        if self.times_out_before(next, limits) {
            return Cut::Timeout;
        }
        match (next.is_config(), fits(counted_bytes(next, self.limits))) {
            (true, _) => Cut::Configuration,
            (false, false) => Cut::Bytes,
            (false, true) if self.is_whole => Cut::Timeout,
            (false, true) => Cut::Unknown,
        }
    }
}

/// BFT counts a whole envelope. The others count its payload and signature, which is all but two
/// tags, the signature's length and the payload's.
fn counted_bytes(call: &Call, limits: Option<Batching>) -> u64 {
    const USUAL_SIGNATURE_FIELD_BYTES: u64 = 73;
    let envelope = call.sizes.envelope_bytes;
    if limits.is_some_and(|limits| limits.is_bft) {
        return envelope;
    }
    let payload = envelope.saturating_sub(USUAL_SIGNATURE_FIELD_BYTES + 3);
    envelope.saturating_sub(3 + varint_length(payload) as u64)
}
