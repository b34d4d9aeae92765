//! An independent, offline Hyperledger Fabric peer.
//!
//! | To | Start with |
//! |---|---|
//! | Judge every transaction of a recorded ledger again, and list what is wrong | [`audit()`] |
//! | Do the same work into a store, going on from where that stands | [`replay`] |
//! | Read a key as of any block, or its history | [`query::Ledger`] |
//! | Explain a verdict, look inside blocks, or compare two copies | [`inspect::Chain`] |
//! | Write, verify or compare Fabric's snapshots | [`snapshot`] |
//! | Split a store among sparse peers, or merge theirs | [`regroup`] |
//! | Predict the effect of other ordering settings | [`whatif`] |
//! | Generate a signed ledger | [`workload::generate`] |
//! | Run the checks of your own validation plug-in | [`ValidationPlugin`] |
//!
//! An [`Error`] means that the work could not be done. What is wrong with a ledger is in the
//! [`Report`], and only [`Outcome::Clean`] says that all was checked and holds. The library prints
//! nothing. `examples/audit_and_ask.rs` is a whole program.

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
// For the command line, and not part of the stable interface.
#[doc(hidden)]
pub mod scratch;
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
