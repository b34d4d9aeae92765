//! A step in the history of a key.

use std::sync::Arc;

use super::Metadata;
use crate::ledger::Code;
use crate::ledger::proto::{Message, SerializedIdentity};
use crate::rules::Verdict;
use crate::store::StoredTransaction;

/// Something that happened to a key, or that an invalid transaction tried to do to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The block in which it happened.
    pub block: u64,
    /// The transaction's index in the block. An expiry has none, and comes after them all.
    pub tx: Option<u64>,
    /// In a collection, the key's hash.
    pub key: Vec<u8>,
    /// What was done.
    pub action: Action,
    /// The value afterwards, or the one that a failed attempt offered. In a collection, its hash.
    pub value: Option<Vec<u8>>,
    /// The metadata afterwards, or that which a failed attempt offered.
    pub metadata: Metadata,
    /// For private data with a block-to-live, the block at whose end it goes unless written again.
    pub expires_after: Option<u64>,
    /// `None` for an expiry, and for a version that came with a snapshot.
    pub origin: Option<Arc<Origin>>,
}

/// What an [`Event`] does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Sets the value, and perhaps the metadata.
    Write,
    /// Sets or clears the metadata alone, which also gives the key a new version.
    SetMetadata,
    /// Removes the key, whether or not it is there.
    Delete,
    /// Removes a private key, and has peers erase its earlier values.
    Purge,
    /// A private key reaches the end of its block-to-live.
    Expire,
}

impl Action {
    /// In lower case, with a hyphen between words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::SetMetadata => "set-metadata",
            Self::Delete => "delete",
            Self::Purge => "purge",
            Self::Expire => "expire",
        }
    }
}

/// The transaction behind an [`Event`]. An invalid one may have lied in any field but the verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The transaction's id.
    pub id: Option<String>,
    /// Our verdict. Anything but `VALID` makes the event a failed attempt.
    pub code: Code,
    /// Whether the verdict rests on the recorded flag.
    pub assumed: bool,
    /// Why it is invalid.
    pub reason: Option<String>,
    /// Seconds and nanoseconds since 1970, by the client's clock, which nothing checks.
    pub time: Option<(i64, i32)>,
    /// The chaincode that the client invoked, which may have called the key's own.
    pub chaincode: Option<String>,
    /// The first argument of the call.
    pub function: Option<Vec<u8>>,
    /// The id of the client's MSP.
    pub creator_msp: Option<String>,
}

impl Origin {
    pub(super) fn of(transaction: &StoredTransaction) -> Self {
        let (call, verdict) = (transaction.call.as_ref(), &transaction.verdict);
        let creator = call.and_then(|call| SerializedIdentity::decode(&call.creator).ok());
        let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
        Self {
            id: transaction.id.clone(),
            code: verdict.code,
            assumed: verdict.assumed,
            reason: Verdict::reason_in(&verdict.evidence).map(|reason| reason.to_string()),
            time: call.and_then(|call| call.time),
            chaincode: call.and_then(|call| named(&call.chaincode)),
            function: call.and_then(|call| call.function.clone()),
            creator_msp: creator.and_then(|creator| named(creator.msp_id)),
        }
    }
}
