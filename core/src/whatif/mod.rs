//! What a ledger's traffic would have come to under other settings of its ordering service.
//!
//! The recorded calls are sent again, in a model. Each keeps its keys and its endorser's lag, which
//! its read versions give away, but reads whatever the model's own blocks have left by then.
//! `docs/tuning.md` gives the model, its assumptions and its measured error.
//!
//! ```
//! use fabreplay_core::query::Ledger;
//! use fabreplay_core::whatif::{Options, forecast};
//!
//! let blocks = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/mixed-v2/peer");
//! let ledger = Ledger::open(&[blocks.into()], &Default::default())?;
//! for prediction in forecast(&ledger, &Options::default(), |_| {})?.predictions {
//!     println!("{:?}: {:.3}", prediction.setting, prediction.tally.valid_share());
//! }
//! # Ok::<(), fabreplay_core::Error>(())
//! ```

mod calls;
mod clock;
mod evidence;
mod history;
mod lag;
mod rerun;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use calls::{Calls, batching_after};
use rayon::prelude::*;
use rerun::{Delay, Rerun};

use crate::Error;
use crate::ordering::{Aborts, BatchLimits, Order};
use crate::query::Ledger;

/// What to try. Reordering, early abort and both together are always tried.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The first block to look at.
    pub from: Option<u64>,
    /// The last.
    pub through: Option<u64>,
    /// Each is tried by itself. By default, a sweep of block sizes and of timeouts.
    pub limits: Vec<Limit>,
    /// The order with which the limits are tried.
    pub order: Order,
    /// Whether they are tried with early abort.
    pub early_abort: bool,
}

impl Default for Options {
    fn default() -> Self {
        let sizes = [1, 5, 10, 25, 50, 100, 250, 500, 1000].map(Limit::Transactions);
        let timeouts = [10, 50, 250, 1000, 2000, 5000].map(Duration::from_millis);
        let limits = sizes.into_iter().chain(timeouts.map(Limit::Timeout)).collect();
        Self { from: None, through: None, limits, order: Order::Arrival, early_abort: false }
    }
}

/// A new value for one of the [`BatchLimits`]. The other two stay as the channel had them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// `MaxMessageCount`.
    Transactions(u32),
    /// `PreferredMaxBytes`.
    Bytes(usize),
    /// `BatchTimeout`. A ledger holds no arrival times, so this is predicted only roughly.
    Timeout(Duration),
}

/// One way to run the ordering service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// How each block is arranged.
    pub order: Order,
    /// Whether outdated transactions are dropped early.
    pub early_abort: bool,
    /// The limit that differs from the channel's own.
    pub limit: Option<Limit>,
}

/// What became of the submitted transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The blocks that they made.
    pub blocks: u64,
    /// Those that were committed.
    pub valid: u64,
    /// In a block, and lost to another transaction: on a read, a range or a key's new policy.
    pub conflicts: u64,
    /// In a block, and invalid for a cause that no order changes.
    pub other_failures: u64,
    /// In no block.
    pub aborted: Aborts,
}

impl Tally {
    /// Those that reached a block.
    pub fn in_ledger(&self) -> u64 {
        self.valid + self.conflicts + self.other_failures
    }

    /// Those that reached a block, and those that were aborted.
    pub fn submitted(&self) -> u64 {
        self.in_ledger() + self.aborted.total()
    }

    /// Of all that were submitted, from 0 to 1.
    pub fn valid_share(&self) -> f64 {
        self.valid as f64 / self.submitted().max(1) as f64
    }

    /// Of those that reached a block, from 0 to 1.
    pub fn valid_share_of_ledger(&self) -> f64 {
        self.valid as f64 / self.in_ledger().max(1) as f64
    }
}

/// The outcome of one setting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prediction {
    /// What was tried.
    pub setting: Setting,
    /// If endorsers stay as many blocks behind as they were.
    pub tally: Tally,
    /// For a new limit: if instead they stay as many transactions behind.
    pub at_same_delay: Option<Tally>,
}

/// What was found, and what is predicted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forecast {
    /// Those that were looked at.
    pub blocks: RangeInclusive<u64>,
    /// The channel's limits at the last of them.
    pub limits: BatchLimits,
    /// Whether its orderers run BFT, which takes the bytes and the timeout from other settings.
    pub is_bft: bool,
    /// What really happened.
    pub recorded: Tally,
    /// What the model gives for the channel's own settings. Gains are to be measured from this.
    pub modelled: Tally,
    /// How many transactions are taken to have been endorsed each number of blocks behind.
    pub lags: BTreeMap<u32, u64>,
    /// How many read something that was by then out of date. Without any, no lag can be seen.
    pub stale: u64,
    /// Reordering, early abort, both, and then each limit.
    pub predictions: Vec<Prediction>,
}

/// Reads the ledger once, in memory that does not grow with it. `progress` is told how many blocks
/// were done since it was last called.
pub fn forecast(
    ledger: &Ledger,
    options: &Options,
    mut progress: impl FnMut(u64),
) -> Result<Forecast, Error> {
    ledger.require_state_of(None)?;
    let last = ledger.block_or_last(options.through)?;
    let first = ledger.block_or_last(options.from.or(Some(*ledger.blocks().start())))?;

    let Options { order, early_abort, .. } = *options;
    let techniques = [(Order::Reorder, false), (Order::Arrival, true), (Order::Reorder, true)];
    let techniques =
        techniques.map(|(order, early_abort)| Setting { order, early_abort, limit: None });
    let sweep = options.limits.iter().map(|&to| Setting { order, early_abort, limit: Some(to) });
    let settings: Vec<_> = techniques.into_iter().chain(sweep).collect();
    let mut reruns = vec![Rerun::new(Setting::default(), Delay::InBlocks)];
    for &setting in &settings {
        reruns.push(Rerun::new(setting, Delay::InBlocks));
        reruns.extend(setting.limit.map(|_| Rerun::new(setting, Delay::InTransactions)));
    }

    let (mut calls, mut done) = (Calls::new(ledger.store(), first..=last)?, 0);
    while let Some(stretch) = calls.next_stretch()? {
        reruns.par_iter_mut().with_max_len(1).for_each(|rerun| rerun.submit(&stretch));
        progress(calls.recorded.blocks - std::mem::replace(&mut done, calls.recorded.blocks));
    }
    let mut tallies = reruns.into_iter().map(Rerun::finish);
    let mut next = || tallies.next().expect("a rerun for each tally");
    let modelled = next();
    let predict = |setting: Setting| Prediction {
        setting,
        tally: next(),
        at_same_delay: setting.limit.map(|_| next()),
    };
    let predictions = settings.into_iter().map(predict).collect();
    let Calls { limits, recorded, lags, stale, .. } = calls;
    let is_bft = batching_after(ledger.store(), last)?.is_some_and(|batching| batching.is_bft);
    Ok(Forecast {
        blocks: first..=last,
        limits,
        is_bft,
        recorded,
        modelled,
        lags,
        stale,
        predictions,
    })
}
