//! An independent, offline Hyperledger Fabric peer.

mod channel;
mod ledger;
mod source;
mod store;
#[cfg(test)]
mod testing;

pub use ledger::{Code, Hash, Version};
pub use source::SourceError;
