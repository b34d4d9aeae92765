//! What the four pairs of binary files hold, and in which order.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use compact_str::{CompactString, format_compact};

use crate::ledger::{KeyRef, StateDb, Version};

const HASHED_MARK: &str = "$$h";
const PRIVATE_MARK: &str = "$$p";
/// The history of collections says `lscc` for chaincodes of either lifecycle.
const COLLECTIONS_PREFIX: &[u8] = b"slscc\0";
const COLLECTIONS_SUFFIX: &[u8] = b"~collection";

/// One of a snapshot's pairs of `.data` and `.metadata` files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// Every public key.
    PublicState,
    /// The hashes of every private key and its value.
    PrivateHashes,
    /// Every id that a transaction has used up, valid or not.
    TransactionIds,
    /// Each definition that a chaincode's collections have had.
    CollectionHistory,
}

impl Part {
    pub(crate) const ALL: [Self; 4] =
        [Self::PublicState, Self::PrivateHashes, Self::TransactionIds, Self::CollectionHistory];

    /// The name of its files, without the extension.
    pub fn name(self) -> &'static str {
        match self {
            Self::PublicState => "public_state",
            Self::PrivateHashes => "private_state_hashes",
            Self::TransactionIds => "txids",
            Self::CollectionHistory => "confighistory",
        }
    }

    pub(super) fn file_names(self) -> [String; 2] {
        ["data", "metadata"].map(|extension| format!("{}.{extension}", self.name()))
    }

    pub(super) fn is_state(self) -> bool {
        matches!(self, Self::PublicState | Self::PrivateHashes)
    }

    pub(crate) fn order(self, state_db: StateDb, a: &Row, b: &Row) -> Ordering {
        a.namespace.cmp(&b.namespace).then_with(|| match (self, state_db) {
            (Self::TransactionIds, _) => (a.key.len(), &a.key).cmp(&(b.key.len(), &b.key)),
            (Self::PrivateHashes, StateDb::CouchDb) => a.couchdb_id().cmp(&b.couchdb_id()),
            _ => a.key.cmp(&b.key),
        })
    }

    /// A peer tells the kinds of state apart by the namespace, whichever file it comes in.
    pub(super) fn can_hold(self, namespace: &str) -> bool {
        namespace.contains(HASHED_MARK) == (self == Self::PrivateHashes)
            && !namespace.contains(PRIVATE_MARK)
    }
}

/// What a snapshot holds under a key. For a transaction id it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// For private data, the value's hash.
    pub value: Vec<u8>,
    /// The key's metadata, such as its endorsement policy, as Fabric stores it.
    pub metadata: Vec<u8>,
    /// For state, the transaction that wrote it.
    pub version: Option<Version>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Row {
    /// Empty outside the state.
    pub namespace: CompactString,
    pub key: Vec<u8>,
    pub record: Record,
}

impl Row {
    pub fn plain(key: Vec<u8>, value: Vec<u8>) -> Self {
        Self { key, record: Record { value, ..Record::default() }, ..Self::default() }
    }

    pub fn state_key(&self) -> KeyRef<'_> {
        let (namespace, collection) = match self.namespace.split_once(HASHED_MARK) {
            Some((namespace, collection)) => (namespace, Some(collection)),
            None => (&*self.namespace, None),
        };
        KeyRef { namespace, collection, name: &self.key }
    }

    /// CouchDB takes only text for a key, so this stands for a hash.
    pub fn couchdb_id(&self) -> String {
        STANDARD.encode(&self.key)
    }

    /// The chaincode and the block that [`collections_key`] was given.
    pub fn collections_owner(&self) -> Option<(&str, u64)> {
        let (name, block) = self.key.strip_prefix(COLLECTIONS_PREFIX)?.split_last_chunk()?;
        let name = str::from_utf8(name.strip_suffix(COLLECTIONS_SUFFIX)?).ok()?;
        Some((name, !u64::from_be_bytes(*block)))
    }
}

pub(crate) fn hashed_namespace(chaincode: &str, collection: &str) -> CompactString {
    format_compact!("{chaincode}{HASHED_MARK}{collection}")
}

/// The block is inverted, so that a chaincode's newest entry comes first.
pub(crate) fn collections_key(chaincode: &str, block: u64) -> Vec<u8> {
    let block = (!block).to_be_bytes();
    [COLLECTIONS_PREFIX, chaincode.as_bytes(), COLLECTIONS_SUFFIX, &block].concat()
}
