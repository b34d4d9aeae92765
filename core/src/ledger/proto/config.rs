//! The channel configuration tree, its updates and its values.

use std::collections::BTreeMap;

use super::Envelope;

messages! {
    struct ConfigEnvelope<'a> {
        1 config: Option<Config<'a>>,
        2 last_update: Option<Envelope<'a>>,
    }
    struct Config<'a> {
        1 sequence: u64,
        2 channel_group: Option<ConfigGroup<'a>>,
    }
    struct ConfigGroup<'a> {
        1 version: u64,
        2 groups: BTreeMap<&'a str, ConfigGroup<'a>>,
        3 values: BTreeMap<&'a str, ConfigValue<'a>>,
        4 policies: BTreeMap<&'a str, ConfigPolicy<'a>>,
        5 mod_policy: &'a str,
    }
    struct ConfigValue<'a> {
        1 version: u64,
        2 value: &'a [u8],
        3 mod_policy: &'a str,
    }
    struct ConfigPolicy<'a> {
        1 version: u64,
        2 policy: Option<PolicyMessage<'a>>,
        3 mod_policy: &'a str,
    }
    struct PolicyMessage<'a> {
        1 kind: i32,
        2 value: &'a [u8],
    }
    struct ConfigUpdateEnvelope<'a> {
        1 config_update: &'a [u8],
        2 signatures: Vec<ConfigSignature<'a>>,
    }
    struct ConfigSignature<'a> {
        1 signature_header: &'a [u8],
        2 signature: &'a [u8],
    }
    struct ConfigUpdate<'a> {
        1 channel_id: &'a str,
        2 read_set: Option<ConfigGroup<'a>>,
        3 write_set: Option<ConfigGroup<'a>>,
        5 isolated_data: BTreeMap<&'a str, &'a [u8]>,
    }
    struct Capabilities<'a> {
        1 names: BTreeMap<&'a str, Capability>,
    }
    struct Capability {}
    /// `HashingAlgorithm`, `Consortium`, `BatchTimeout` and an ACL's policy.
    struct TextValue<'a> {
        1 text: &'a str,
    }
    /// `OrdererAddresses`, `Endpoints` and `KafkaBrokers`.
    struct TextList<'a> {
        1 items: Vec<&'a str>,
    }
    struct HashingStructure {
        1 width: u32,
    }
    struct ConsensusType<'a> {
        1 kind: &'a str,
        2 metadata: &'a [u8],
        3 state: i32,
    }
    /// The metadata of the consensus type `etcdraft`.
    struct RaftMetadata<'a> {
        1 consenters: Vec<RaftConsenter<'a>>,
        2 options: &'a [u8],
    }
    struct RaftConsenter<'a> {
        1 host: &'a str,
        2 port: u32,
        3 client_tls_cert: &'a [u8],
        4 server_tls_cert: &'a [u8],
    }
    /// The metadata of the consensus type `BFT`.
    struct BftOptions<'a> {
        3 request_batch_max_interval: &'a str,
    }
    struct BatchSize {
        1 max_message_count: u32,
        2 absolute_max_bytes: u32,
        3 preferred_max_bytes: u32,
    }
    struct ChannelRestrictions {
        1 max_channels: u64,
    }
    struct Acls<'a> {
        1 policies: BTreeMap<&'a str, TextValue<'a>>,
    }
    struct AnchorPeers<'a> {
        1 peers: Vec<AnchorPeer<'a>>,
    }
    struct AnchorPeer<'a> {
        1 host: &'a str,
        2 port: i32,
    }
    struct Consenters<'a> {
        1 consenters: Vec<Consenter<'a>>,
    }
    struct Consenter<'a> {
        1 id: u32,
        2 host: &'a str,
        3 port: u32,
        4 msp_id: &'a str,
        5 identity: &'a [u8],
        6 client_tls_cert: &'a [u8],
        7 server_tls_cert: &'a [u8],
    }
}
