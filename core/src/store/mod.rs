//! State, history, verdicts, ids and the savepoint. `docs/store-format.md` gives every byte.
//!
//! A [`Store`] is a folder of channels. A [`ChannelStore`] keeps what is looked up by key in two
//! log-structured trees, what each block held in a journal, and the indexes of both in sled.
//! Nothing that a checkpoint names is ever written again, so a crash can only leave litter.

mod catalog;
mod channel;
mod contents;
mod error;
mod file;
mod journal;
mod layout;
mod outline;
mod parcel;
mod root;
mod savepoint;
mod stored;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use channel::regroup::{BlockRecord, Discord, Writes};
pub(crate) use channel::{BlockCommit, ChannelStore};
pub(crate) use contents::BlockContents;
pub use error::StoreError;
pub(crate) use journal::{Bookmark, Journal};
pub(crate) use layout::BlockInfo;
pub(crate) use outline::regroup::Portion;
pub(crate) use outline::{RawVerdict, WriteSearch};
pub(crate) use parcel::{Content, Cursor, Page, Parcel};
pub(crate) use root::{ReadOnlyStore, Store};
pub(crate) use stored::{Call, StoredTransaction, VerdictRecord};

type Result<T, E = StoreError> = std::result::Result<T, E>;
