//! Sends the recorded calls through endorsers, an orderer and a peer, under one setting.

use std::sync::Arc;

use super::calls::{Call, Fate};
use super::history::History;
use super::{Limit, Setting, Tally};
use crate::ledger::{KeyRef, Version};
use crate::ordering::{
    BatchLimits, BlockSoFar, Candidate, Cutter, KeyId, Order, Pace, outdated, reorder,
};

/// What stays the same about an endorser's lag when blocks change in size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delay {
    InBlocks,
    InTransactions,
}

/// A call, and the height of the peer on which it ran this time.
type Endorsed = (Arc<Call>, u64);

pub(super) struct Rerun {
    setting: Setting,
    delay: Delay,
    cutter: Cutter<Endorsed>,
    pace: Pace,
    history: History,
    /// The ordinal of the next call.
    now: u64,
    /// How far back a call may look: in blocks, and in calls.
    reach: (usize, u64),
    tally: Tally,
}

impl Rerun {
    pub fn new(setting: Setting, delay: Delay) -> Self {
        Self {
            setting,
            delay,
            cutter: Cutter::new(BatchLimits::default(), setting.order.key_limit()),
            pace: Pace::default(),
            history: History::default(),
            now: 0,
            reach: (0, 0),
            tally: Tally::default(),
        }
    }

    pub fn submit(&mut self, stretch: &[Arc<Call>]) {
        // With room to spare for the next stretch, whose lags are not known yet.
        let lag = stretch.iter().map(|call| call.lag as usize).max().unwrap_or(0);
        let delays = stretch.iter().filter(|_| self.delay == Delay::InTransactions);
        self.reach = (2 * lag + 4, 2 * delays.map(|call| call.delay).max().unwrap_or(0));
        stretch.iter().for_each(|call| self.take(call));
    }

    pub fn finish(mut self) -> Tally {
        self.cut();
        self.tally
    }

    fn take(&mut self, call: &Arc<Call>) {
        self.now = call.ordinal;
        if call.fate == Fate::Config || self.cutter.deadline().is_some_and(|end| end <= call.time) {
            self.cut();
        }
        if call.fate == Fate::Config {
            self.tally.valid += 1;
            self.tally.blocks += 1;
            return self.move_on(Some(call.position), Vec::new());
        }
        let limits = &mut self.cutter.limits;
        *limits = call.limits;
        match self.setting.limit {
            Some(Limit::Transactions(count)) => limits.transactions = count,
            Some(Limit::Bytes(bytes)) => limits.bytes = bytes,
            Some(Limit::Timeout(timeout)) => limits.timeout = timeout,
            None => {}
        }

        let (endorsed, height) = self.endorse(call);
        let is_aborted =
            self.setting.early_abort && self.history.is_outdated_by(&endorsed.footprint, height);
        self.tally.aborted.in_simulation += u64::from(is_aborted);
        self.now += 1;
        let batches = match is_aborted {
            true => Vec::new(),
            false => {
                self.cutter.push((endorsed, height), call.bytes, call.footprint.keys(), call.time)
            }
        };
        if batches.is_empty()
            && self.delay == Delay::InBlocks
            && self.pace.note(call.bytes, call.time, is_aborted, self.cutter.limits)
        {
            self.move_on(None, Vec::new());
        }
        batches.into_iter().for_each(|batch| self.commit(batch));
    }

    fn endorse(&self, call: &Arc<Call>) -> Endorsed {
        let mut height = match self.delay {
            Delay::InBlocks => self.history.height().saturating_sub(call.lag.into()),
            Delay::InTransactions => self.history.height_at(call.ordinal - call.delay),
        };
        let mut call_now = call.clone();
        for &(index, creator) in &call.awaited {
            match self.history.height_with(creator) {
                Some(least) => height = height.max(least),
                // Its client would have waited for a later block, and so met no conflict here.
                None if call.fate == Fate::Won => {
                    let never_written = KeyId::of(KeyRef::public("", ""));
                    Arc::make_mut(&mut call_now).footprint.reads[index] = never_written;
                }
                None => {}
            }
        }
        (call_now, height)
    }

    fn cut(&mut self) {
        if let Some(batch) = self.cutter.cut() {
            self.commit(batch);
        }
    }

    fn commit(&mut self, mut batch: Vec<Endorsed>) {
        let last_call = batch.last().map(|(call, _)| call.position);
        if self.setting.early_abort {
            let mut doomed = outdated(&batch, |tx| self.versions_read(tx)).into_iter();
            let before = batch.len();
            batch.retain(|_| doomed.next() == Some(false));
            self.tally.aborted.in_ordering += (before - batch.len()) as u64;
        }
        let candidates = batch.iter().map(|(call, height)| Candidate {
            footprint: &call.footprint,
            is_stale: call.fate == Fate::Hopeless
                || self.history.has_outdated(&call.footprint, *height),
        });
        let candidates: Vec<_> = candidates.collect();
        let order = match self.setting.order {
            Order::Arrival => (0..batch.len()).collect(),
            Order::Reorder => reorder(&candidates),
        };
        self.tally.aborted.in_reordering += (batch.len() - order.len()) as u64;
        self.tally.blocks += u64::from(!order.is_empty());

        let mut block = BlockSoFar::before(candidates.iter().map(|tx| tx.footprint));
        let mut writers = Vec::new();
        for (Candidate { footprint, is_stale }, call) in
            order.into_iter().map(|index| (candidates[index], &batch[index].0))
        {
            if call.fate == Fate::Faulty {
                self.tally.other_failures += 1;
            } else if block.admit(footprint, is_stale) {
                self.tally.valid += 1;
                writers.extend((!footprint.writes.is_empty()).then(|| call.clone()));
            } else {
                self.tally.conflicts += 1;
            }
        }
        self.move_on(last_call, writers);
    }

    /// Versions that compare as the real ones would.
    fn versions_read<'a>(
        &'a self,
        (call, height): &'a Endorsed,
    ) -> impl Iterator<Item = (KeyId, Option<Version>)> {
        call.footprint.reads.iter().zip(&call.found).map(|(&key, found)| {
            let recent = self.history.last_change(key, *height).map(|block| Version::new(block, 1));
            (key, recent.or(found.then(Version::default)))
        })
    }

    fn move_on(&mut self, last_call: Option<Version>, writers: Vec<Arc<Call>>) {
        self.pace = Pace::default();
        self.history.push(last_call, self.now, writers);
        self.history.forget_all_but(self.reach.0, self.now.saturating_sub(self.reach.1));
    }
}
