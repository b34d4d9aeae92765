//! What an ordering service decides: which transactions share a block, and in what order.
//!
//! Reordering and early abort follow Sharma, Schuhknecht, Agrawal and Dittrich, *Blurring the Lines
//! between Blockchains and Database Systems* (Fabric++). `docs/tuning.md` says where we depart.

mod aborts;
mod cutter;
mod cycles;
mod footprint;
mod graph;
mod pace;
mod plan;
mod set;
pub mod shapes;
#[cfg(test)]
mod tests;

pub use cutter::BatchLimits;
pub(crate) use cutter::Cutter;
pub(crate) use footprint::{BlockSoFar, Effect, Footprint, KeyId, Place};
pub(crate) use pace::Pace;
pub use plan::{Aborts, Order};
pub(crate) use plan::{Candidate, outdated, reorder};
