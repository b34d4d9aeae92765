//! A transaction as it comes back from the store.

use std::sync::Arc;

use compact_str::CompactString;

use crate::ledger::proto::{DecodeError, Message, header_kind};
use crate::ledger::{Code, CollectionSet, NamespaceSet, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct VerdictRecord {
    pub code: Code,
    /// The flag that the source had for it.
    pub recorded: Option<Code>,
    /// Whether `code` was taken from the source and not reached by us.
    pub assumed: bool,
    /// Why, in the caller's own encoding.
    pub evidence: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoredTransaction {
    pub position: Version,
    pub id: Option<String>,
    /// The header had no id, so it was derived from the nonce and the creator.
    pub id_is_derived: bool,
    pub verdict: VerdictRecord,
    /// `None` in a store that does not hold the invoked chaincode.
    pub call: Option<Call>,
    /// What it read and tried to write, valid or not, in its own order of namespaces.
    pub sets: Vec<StoredSet>,
}

/// Who asked for what, and when. What did not decode is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Call {
    /// The type in the channel header.
    pub kind: i32,
    /// Seconds and nanoseconds since 1970, by the client's clock.
    pub time: Option<(i64, i32)>,
    pub chaincode: CompactString,
    pub chaincode_version: CompactString,
    pub function: Option<Vec<u8>>,
    pub event: Option<Event>,
    /// A serialized identity, as is each endorser.
    pub creator: Arc<[u8]>,
    pub endorsers: Vec<Arc<[u8]>>,
    pub sizes: Sizes,
}

impl Call {
    pub fn is_config(&self) -> bool {
        self.kind == header_kind::CONFIG
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub name: CompactString,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub envelope_bytes: u64,
    pub identity_bytes: u64,
    pub signature_bytes: u64,
    /// The proposal's payload, which holds the arguments.
    pub proposal_bytes: u64,
    pub set_bytes: u64,
}

/// A transaction's reads, ranges and writes in one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoredSet {
    pub namespace: CompactString,
    /// Its place among the transaction's namespaces.
    pub rank: u64,
    pub(super) public: Vec<u8>,
    pub(super) collections: Vec<(CompactString, Vec<u8>)>,
}

impl StoredSet {
    pub fn decode(&self) -> Result<NamespaceSet<'_>, DecodeError> {
        let collections = (self.collections.iter())
            .map(|(name, hashed)| Ok(CollectionSet { name, hashed: Message::decode(hashed)? }))
            .collect::<Result<_, DecodeError>>()?;
        let public = Message::decode(&self.public)?;
        Ok(NamespaceSet { name: &self.namespace, public, collections })
    }
}
