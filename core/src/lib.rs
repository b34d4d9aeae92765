//! An independent, offline Hyperledger Fabric peer.
//!
//! [`audit`] judges every transaction of a recorded ledger again and lists what is wrong with it.
//! [`replay`] does the same work into a store, and goes on from where that store stands.

mod audit;
mod channel;
// For the command line, and not part of the stable interface.
#[doc(hidden)]
pub mod cluster;
mod engine;
pub mod inspect;
mod ledger;
// For the command line, and not part of the stable interface.
#[doc(hidden)]
pub mod meters;
mod ordering;
mod protocol;
pub mod query;
pub mod regroup;
// For the command line, and not part of the stable interface.
#[doc(hidden)]
pub mod report;
mod rules;
pub mod snapshot;
mod snapshot_format;
mod source;
mod store;
#[cfg(test)]
mod testing;
pub mod whatif;
pub mod workload;

pub use audit::{
    ChannelReport, Error, Finding, FindingKind, Options, Outcome, Pin, Progress, Report,
    SnapshotStart, audit, parse_hash, replay, replay_in_memory,
};
pub use engine::Engine;
pub use fabreplay_crypto::Mode as CryptoMode;
pub use ledger::{Code, Hash, StateDb, Version};
// For `just bench-reorder`, and not part of the stable interface.
#[doc(hidden)]
pub use ordering::shapes;
pub use rules::{Filter, PluginCall, Plugins, ValidationPlugin};
pub use snapshot_format::SnapshotError;
pub use source::SourceError;
pub use store::StoreError;
