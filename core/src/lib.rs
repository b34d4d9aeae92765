//! An independent, offline Hyperledger Fabric peer.

mod channel;
mod ledger;
mod ordering;
mod source;
mod store;
#[cfg(test)]
mod testing;
pub mod workload;

pub use ledger::{Code, Hash, Version};
pub use source::SourceError;
pub use store::StoreError;
