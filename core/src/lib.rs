//! An independent, offline Hyperledger Fabric peer.

mod channel;
mod ledger;
mod source;
mod store;

pub use ledger::{Code, Hash, Version};
