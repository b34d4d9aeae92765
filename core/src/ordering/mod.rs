//! What an ordering service decides: which transactions share a block.

mod cutter;

pub use cutter::BatchLimits;
pub(crate) use cutter::Cutter;
