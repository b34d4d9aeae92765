//! Keys, versions, and what the state holds under a key.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A transaction's place in the ledger, which is also the version of every key that it writes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The block's number.
    pub block: u64,
    /// The index in the block, counting invalid transactions too.
    pub tx: u64,
}

impl Version {
    pub(crate) const fn new(block: u64, tx: u64) -> Self {
        Self { block, tx }
    }

    /// Stands for a use of an id that a snapshot up to `block` lists, without saying where.
    pub(crate) const fn in_snapshot(block: u64) -> Self {
        Self { block, tx: u64::MAX }
    }

    /// The last block that sees private data of this version, unless it never expires.
    pub(crate) fn expiry(self, block_to_live: u64) -> Option<u64> {
        self.block.checked_add(block_to_live)?.checked_add(1).filter(|_| block_to_live > 0)
    }

    /// Takes only what [`Self::to_bytes`] gives.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes;
        let mut number = || {
            let count = *rest.split_off_first()?;
            let digits = rest.split_off(..usize::from(count))?;
            Some(digits.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
        };
        Some(Self::new(number()?, number()?)).filter(|version| version.to_bytes()[..] == *bytes)
    }

    /// Fabric's order-preserving form: per number, a count of bytes and then those, big-endian.
    pub(crate) fn to_bytes(self) -> SmallVec<[u8; 18]> {
        let mut bytes = SmallVec::new();
        for number in [self.block, self.tx] {
            let leading_zeros = number.leading_zeros() as usize / 8;
            bytes.push(8 - leading_zeros as u8);
            bytes.extend_from_slice(&number.to_be_bytes()[leading_zeros..]);
        }
        bytes
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.block, self.tx)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A key of the state. Keys sort as the commit hash lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyRef<'a> {
    pub namespace: &'a str,
    /// The private-data collection, in which `name` is the hash of the real key.
    pub collection: Option<&'a str>,
    pub name: &'a [u8],
}

impl<'a> KeyRef<'a> {
    /// Where a peer keeps the channel's configuration.
    pub const CHANNEL_CONFIG: KeyRef<'static> = KeyRef::public("", "CHANNEL_CONFIG_ENV_BYTES");

    pub const fn public(namespace: &'a str, name: &'a str) -> Self {
        Self { namespace, collection: None, name: name.as_bytes() }
    }

    pub fn to_key(self) -> Key {
        Key {
            namespace: self.namespace.into(),
            collection: self.collection.map(Into::into),
            name: SmallVec::from_slice(self.name),
        }
    }
}

impl fmt::Display for KeyRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.collection {
            Some(collection) => {
                write!(f, "key hash {} of collection {collection:?}", hex::encode(self.name))?;
            }
            None => write!(f, "key {:?}", String::from_utf8_lossy(self.name))?,
        }
        write!(f, " in {:?}", self.namespace)
    }
}

/// An owned [`KeyRef`]. Names of the usual length need no allocation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub namespace: CompactString,
    pub collection: Option<CompactString>,
    pub name: SmallVec<[u8; 32]>,
}

impl Key {
    pub fn as_ref(&self) -> KeyRef<'_> {
        KeyRef {
            namespace: &self.namespace,
            collection: self.collection.as_deref(),
            name: &self.name,
        }
    }
}

/// Public keys of one namespace, from `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyRange<'a> {
    pub namespace: &'a str,
    pub start: &'a [u8],
    /// Not included. `None` is the end of the namespace.
    pub end: Option<&'a [u8]>,
}

impl KeyRange<'_> {
    /// Whether `name`, which is not before the start, lies inside. A range may end before it
    /// starts, so walk from `start` with this: `BTreeMap::range` would panic.
    pub fn reaches(&self, name: &[u8]) -> bool {
        self.end.is_none_or(|end| name < end)
    }

    pub fn covers(&self, key: KeyRef) -> bool {
        (key.namespace, key.collection) == (self.namespace, None)
            && key.name >= self.start
            && self.reaches(key.name)
    }

    /// Where a walk over sorted keys starts.
    pub fn first_key(&self) -> Key {
        KeyRef { namespace: self.namespace, collection: None, name: self.start }.to_key()
    }
}

/// One version of a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub version: Version,
    /// `None` records a delete.
    #[serde(with = "shared_bytes")]
    pub value: Option<Arc<[u8]>>,
    /// In Fabric's stored form.
    #[serde(with = "shared_bytes")]
    pub metadata: Option<Arc<[u8]>>,
    /// For private data with a block-to-live: the last block whose transactions see it. Fabric
    /// removes it at the end of that block; here it simply reads as absent from then on.
    pub expires_after: Option<u64>,
}

mod shared_bytes {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(bytes: &Option<Arc<[u8]>>, to: S) -> Result<S::Ok, S::Error> {
        bytes.as_deref().serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Arc<[u8]>>, D::Error> {
        Ok(Option::<&[u8]>::deserialize(from)?.map(Into::into))
    }
}

impl Entry {
    pub fn deleted(version: Version) -> Self {
        Self { version, value: None, metadata: None, expires_after: None }
    }

    /// Whether the transactions of `block` find a value here.
    pub fn is_live_in(&self, block: u64) -> bool {
        self.value.is_some() && self.expires_after.is_none_or(|last| block <= last)
    }
}

/// What a valid transaction did to one key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Update {
    pub key: Key,
    pub entry: Entry,
}

/// The first name after all that start with `prefix`, if there is one.
pub(crate) fn end_of_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last_to_raise = prefix.iter().rposition(|&byte| byte < u8::MAX);
    last_to_raise.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat())
}
