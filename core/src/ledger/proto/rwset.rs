//! Read-write sets.

use crate::ledger::Version;

messages! {
    struct TxReadWriteSet<'a> {
        2 namespaces: Vec<NamespaceBytes<'a>>,
    }
    struct NamespaceBytes<'a> {
        1 name: &'a str,
        2 public: &'a [u8],
        3 collections: Vec<CollectionBytes<'a>>,
    }
    struct CollectionBytes<'a> {
        1 name: &'a str,
        2 hashed: &'a [u8],
        3 private_hash: &'a [u8],
    }
    struct PublicSet<'a> {
        1 reads: Vec<Read<'a>>,
        2 ranges: Vec<RangeQuery<'a>>,
        3 writes: Vec<Write<'a>>,
        4 metadata_writes: Vec<MetadataWrite<'a>>,
    }
    struct Read<'a> {
        1 key: &'a str,
        2 version: Option<VersionMessage>,
    }
    #[derive(Copy)]
    struct VersionMessage {
        1 block: u64,
        2 tx: u64,
    }
    struct Write<'a> {
        1 key: &'a str,
        2 is_delete: bool,
        3 value: &'a [u8],
    }
    /// With no key, also the stored form of a key's metadata.
    struct MetadataWrite<'a> {
        1 key: &'a str,
        2 entries: Vec<MetadataEntry<'a>>,
    }
    struct MetadataEntry<'a> {
        1 name: &'a str,
        2 value: &'a [u8],
    }
    struct RangeQuery<'a> {
        1 start_key: &'a str,
        2 end_key: &'a str,
        3 exhausted: bool,
    } oneof results: RangeResults<'a> {
        4 Raw(QueryReads<'a>),
        5 Merkle(MerkleSummary<'a>),
    }
    struct QueryReads<'a> {
        1 reads: Vec<Read<'a>>,
    }
    struct MerkleSummary<'a> {
        1 max_degree: u32,
        2 max_level: u32,
        3 hashes: Vec<&'a [u8]>,
    }
    struct HashedSet<'a> {
        1 reads: Vec<HashedRead<'a>>,
        2 writes: Vec<HashedWrite<'a>>,
        3 metadata_writes: Vec<HashedMetadataWrite<'a>>,
    }
    struct HashedRead<'a> {
        1 key_hash: &'a [u8],
        2 version: Option<VersionMessage>,
    }
    struct HashedWrite<'a> {
        1 key_hash: &'a [u8],
        2 is_delete: bool,
        3 value_hash: &'a [u8],
        4 is_purge: bool,
    }
    struct HashedMetadataWrite<'a> {
        1 key_hash: &'a [u8],
        2 entries: Vec<MetadataEntry<'a>>,
    }
    /// A key in a snapshot's files of state.
    struct SnapshotRecord<'a> {
        1 key: &'a [u8],
        2 value: &'a [u8],
        3 metadata: &'a [u8],
        4 version: &'a [u8],
    }
    /// One entry of the batch that the commit hash covers.
    struct BatchWrite<'a> {
        1 namespace: &'a str,
        2 collection: &'a str,
        3 key: &'a [u8],
        4 is_delete: bool,
        5 value: &'a [u8],
        6 version: &'a [u8],
    }
}

impl From<VersionMessage> for Version {
    fn from(VersionMessage { block, tx }: VersionMessage) -> Self {
        Self { block, tx }
    }
}

impl From<Version> for VersionMessage {
    fn from(Version { block, tx }: Version) -> Self {
        Self { block, tx }
    }
}
