//! Which keys a question is about.

use fabreplay_crypto::sha256;

use crate::ledger::{KeyRange, end_of_prefix};
use crate::store::WriteSearch;

/// Some keys of one chaincode, or of one of its private-data collections.
///
/// A ledger has only the SHA-256 of a private key and of its value, so those are what answers give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys {
    chaincode: String,
    collection: Option<String>,
    start: Vec<u8>,
    /// Not included.
    end: Option<Vec<u8>>,
}

impl Keys {
    /// One public key.
    pub fn one(chaincode: &str, key: &[u8]) -> Self {
        Self { end: Some([key, &[0]].concat()), ..Self::with_prefix(chaincode, key) }
    }

    /// The public keys that start with `prefix`, which may be empty.
    pub fn with_prefix(chaincode: &str, prefix: &[u8]) -> Self {
        let end = end_of_prefix(prefix);
        Self { chaincode: chaincode.into(), collection: None, start: prefix.into(), end }
    }

    /// One private key, as the chaincode knows it.
    pub fn private(chaincode: &str, collection: &str, key: &[u8]) -> Self {
        Self::hashed(chaincode, collection, &sha256(&[key]))
    }

    /// One private key, by its hash.
    pub fn hashed(chaincode: &str, collection: &str, hash: &[u8]) -> Self {
        Self { collection: Some(collection.into()), ..Self::one(chaincode, hash) }
    }

    /// Every key of a collection.
    pub fn collection(chaincode: &str, collection: &str) -> Self {
        Self { collection: Some(collection.into()), ..Self::with_prefix(chaincode, &[]) }
    }

    pub(super) fn range(&self) -> KeyRange<'_> {
        KeyRange { namespace: &self.chaincode, start: &self.start, end: self.end.as_deref() }
    }

    pub(super) fn collection_name(&self) -> Option<&str> {
        self.collection.as_deref()
    }

    pub(super) fn search(&self) -> WriteSearch<'_> {
        WriteSearch::new(self.range(), self.collection_name())
    }
}
