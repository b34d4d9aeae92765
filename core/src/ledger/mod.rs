//! Fabric's data and its bytes: blocks, transactions, read-write sets, keys and versions.

mod block;
mod code;
pub(crate) mod commit_hash;
pub(crate) mod go_json;
mod key;
pub(crate) mod proto;
mod state_db;
mod transaction;

pub(crate) use block::{Block, BlockParts, Slot, der_element, header_bytes};
pub use code::Code;
pub use key::Version;
pub(crate) use key::{Entry, Key, KeyRange, KeyRef, Update, end_of_prefix};
pub use state_db::StateDb;
pub(crate) use state_db::{couchdb_form, reserved_member};
pub(crate) use transaction::{
    Change, CollectionSet, NamespaceSet, Part, RangeRead, Transaction, decode_namespaces,
};

/// A SHA-256 digest.
pub type Hash = [u8; 32];
