//! The verdict on one transaction, with its reason, from a read-only view of state.
//!
//! [`Credentials`] holds all that needs no state, and [`Judge`] does the rest. Function names in
//! the comments are those of Fabric v3.1.5.

mod block;
mod conflict;
mod couchdb;
mod credentials;
mod definition;
mod demands;
mod endorsement;
mod filter;
mod form;
mod hearing;
mod judge;
mod legacy;
mod lscc;
mod manifest;
mod plugin;
mod range;
mod reason;
mod seat;
#[cfg(test)]
mod tests;
mod trust;
mod verdict;
mod view;
mod writes;

pub(crate) use block::{BlockFault, check_blocks};
pub(crate) use conflict::first_conflict;
pub(crate) use couchdb::unstorable_write;
pub(crate) use credentials::{Credentials, Signature, check_credentials};
pub(crate) use definition::{
    FIELDS_PREFIX, LIFECYCLE, LSCC, LSCC_COLLECTIONS_SUFFIX, METADATA_PREFIX, STANDARD_PLUGIN,
    defined_by, definition_keys, field_bytes,
};
pub(crate) use demands::Demands;
pub(crate) use endorsement::{Endorsed, KEY_POLICY_ENTRY};
pub use filter::Filter;
pub(crate) use filter::is_shared;
pub(crate) use hearing::{Decision, Hearing, Vote};
pub(crate) use judge::Judge;
pub(crate) use manifest::{FeederPublicKey, Manifest};
pub use plugin::{PluginCall, Plugins, ValidationPlugin};
pub(crate) use range::{phantom, summarise};
pub(crate) use reason::{Found, PolicyOrigin, RangeChange, Reason};
pub(crate) use seat::{Duty, Owners, Peers, Role, Seat, Summary};
pub(crate) use verdict::{Caveat, Check, Doubt, Verdict};
pub(crate) use view::{KeyName, View};
pub(crate) use writes::updates;
