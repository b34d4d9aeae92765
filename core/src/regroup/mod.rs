//! Splits a store into those of sparse peers, and merges such stores, by copying what they hold.
//!
//! Nothing is judged again and no input is changed. The result appears whole or not at all.

mod error;
mod input;
mod merge;
mod output;
mod split;
#[cfg(test)]
pub(crate) mod tests;

pub use error::RegroupError;
pub use merge::merge;
pub use split::{Shares, split};

use crate::ChannelReport;
use crate::store::BlockInfo;

/// Blocks are worked on side by side, in stretches of about this many transactions.
const STRETCH_TRANSACTIONS: u64 = 1 << 15;

/// What a split or a merge has made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Regrouped {
    /// One for each channel of each new store, with all that the inputs knew of those blocks.
    pub channels: Vec<ChannelReport>,
    /// How many of their findings no input had. A merge compares commit hashes, which sparse peers
    /// cannot.
    pub new_findings: usize,
    /// What was left behind.
    pub warnings: Vec<String>,
}

fn stretches(mut blocks: &[BlockInfo]) -> impl Iterator<Item = &[BlockInfo]> {
    std::iter::from_fn(move || {
        let mut transactions = 0;
        let is_last = |info: &BlockInfo| {
            transactions += info.transactions.max(8);
            transactions >= STRETCH_TRANSACTIONS
        };
        let count = blocks.iter().position(is_last).map_or(blocks.len(), |last| last + 1);
        blocks.split_off(..count).filter(|stretch| !stretch.is_empty())
    })
}
