//! Blocks, envelopes and headers.

/// Values of [`ChannelHeader::kind`].
pub(crate) mod header_kind {
    pub const CONFIG: i32 = 1;
    pub const CONFIG_UPDATE: i32 = 2;
    pub const ENDORSER_TRANSACTION: i32 = 3;
}

messages! {
    /// A block as `peer channel fetch` saves it. Block files use another encoding.
    struct BlockMessage<'a> {
        1 header: Option<BlockHeader<'a>>,
        2 data: Option<BytesList<'a>>,
        3 metadata: Option<BytesList<'a>>,
    }
    struct BlockHeader<'a> {
        1 number: u64,
        2 previous_hash: &'a [u8],
        3 data_hash: &'a [u8],
    }
    struct BytesList<'a> {
        1 items: Vec<&'a [u8]>,
    }
    struct Metadata<'a> {
        1 value: &'a [u8],
        2 signatures: Vec<MetadataSignature<'a>>,
    }
    struct MetadataSignature<'a> {
        1 signature_header: &'a [u8],
        2 signature: &'a [u8],
        3 identifier_header: &'a [u8],
    }
    struct IdentifierHeader<'a> {
        1 identifier: u32,
        2 nonce: &'a [u8],
    }
    struct OrdererBlockMetadata<'a> {
        1 last_config: Option<LastConfig>,
        2 consenter_metadata: &'a [u8],
    }
    struct LastConfig {
        1 index: u64,
    }
    /// The file `bootstrappingSnapshot.info` of a peer that joined from a snapshot.
    struct BootstrapInfo<'a> {
        1 last_block: u64,
        2 last_block_hash: &'a [u8],
        3 previous_block_hash: &'a [u8],
    }
    struct Envelope<'a> {
        1 payload: &'a [u8],
        2 signature: &'a [u8],
    }
    struct Payload<'a> {
        1 header: Option<Header<'a>>,
        2 data: &'a [u8],
    }
    struct Header<'a> {
        1 channel_header: &'a [u8],
        2 signature_header: &'a [u8],
    }
    struct ChannelHeader<'a> {
        1 kind: i32,
        2 version: i32,
        3 timestamp: Option<Timestamp>,
        4 channel_id: &'a str,
        5 tx_id: &'a str,
        6 epoch: u64,
        7 extension: &'a [u8],
        8 tls_cert_hash: &'a [u8],
    }
    struct Timestamp {
        1 seconds: i64,
        2 nanos: i32,
    }
    struct SignatureHeader<'a> {
        1 creator: &'a [u8],
        2 nonce: &'a [u8],
    }
}
