//! The values and policies of a configuration, each read as its name says.

use crate::channel::Policy;
use crate::inspect::identity::{certificate, revocation_list};
use crate::inspect::value::{IntoValue, list, named, undecodable};
use crate::inspect::{Fields, Value};
use crate::ledger::proto::wire::{self, Reader};
use crate::ledger::proto::{
    Acls, AnchorPeers, BatchSize, Capabilities, ChannelRestrictions, ConsensusType, Consenters,
    HashingStructure, IdemixMspConfig, ImplicitMetaPolicy, Message, MspConfig, PolicyMessage,
    RaftMetadata, TextList, TextValue, UnitIdentifier, X509MspConfig,
};

/// The options of each consensus type, from field number 1 on.
const RAFT_OPTIONS: &str =
    "tick_interval election_tick heartbeat_tick max_inflight_blocks snapshot_interval_size";
const BFT_OPTIONS: &str = "request_batch_max_count request_batch_max_bytes \
    request_batch_max_interval incoming_message_buffer_size request_pool_size \
    request_forward_timeout request_complain_timeout request_auto_remove_timeout request_max_bytes \
    view_change_resend_interval view_change_timeout leader_heartbeat_timeout \
    leader_heartbeat_count collect_timeout sync_on_start speed_up_view_change leader_rotation \
    decisions_per_leader";

fn read<'a, M: Message<'a>, V: IntoValue>(bytes: &'a [u8], show: impl FnOnce(M) -> V) -> Value {
    M::decode(bytes)
        .map_or_else(|_| undecodable("value", bytes).into_value(), |it| show(it).into_value())
}

pub(super) fn value(name: &str, bytes: &[u8]) -> Value {
    match name {
        "HashingAlgorithm" | "Consortium" | "BatchTimeout" => read(bytes, |it: TextValue| it.text),
        "OrdererAddresses" | "Endpoints" | "KafkaBrokers" => {
            read(bytes, |it: TextList| list(it.items))
        }
        "BlockDataHashingStructure" => {
            read(bytes, |it: HashingStructure| fields! { "width": it.width })
        }
        "ChannelRestrictions" => {
            read(bytes, |it: ChannelRestrictions| fields! { "max_channels": it.max_channels })
        }
        "Capabilities" => read(bytes, |it: Capabilities| list(it.names.into_keys())),
        "ChannelCreationPolicy" => read(bytes, |it: PolicyMessage| policy(&it)),
        "AnchorPeers" => read(bytes, |it: AnchorPeers| {
            list(it.peers.iter().map(|it| format!("{}:{}", it.host, it.port)))
        }),
        "ACLs" => read(bytes, |it: Acls| {
            list(
                it.policies
                    .iter()
                    .map(|(&name, it)| fields! { "resource": name, "policy": it.text }),
            )
        }),
        "BatchSize" => read(bytes, |it: BatchSize| {
            fields! {
                "max_message_count": it.max_message_count,
                "absolute_max_bytes": it.absolute_max_bytes,
                "preferred_max_bytes": it.preferred_max_bytes,
            }
        }),
        "Orderers" => read(bytes, |it: Consenters| {
            list(it.consenters.iter().map(|it| {
                fields! {
                    "id": it.id,
                    "address": format!("{}:{}", it.host, it.port),
                    "msp": it.msp_id,
                    "identity": certificate(it.identity),
                    "client_tls_cert": certificate(it.client_tls_cert),
                    "server_tls_cert": certificate(it.server_tls_cert),
                }
            }))
        }),
        "ConsensusType" => read(bytes, consensus),
        "MSP" => read(bytes, |MspConfig { kind, config }| match kind {
            0 => read(config, x509_msp),
            1 => read(config, |it: IdemixMspConfig| fields! { "msp": it.name, "type": "idemix" }),
            _ => undecodable("MSP", bytes).into_value(),
        }),
        _ => bytes.into_value(),
    }
}

/// As `configtx.yaml` has it.
pub(super) fn policy(message: &PolicyMessage) -> String {
    let implicit = || {
        let ImplicitMetaPolicy { sub_policy, rule } =
            ImplicitMetaPolicy::decode(message.value).ok()?;
        let quorum = ["ANY", "ALL", "MAJORITY"].get(usize::try_from(rule).ok()?)?;
        Some(format!("{quorum} {sub_policy}"))
    };
    let rule = match message.kind {
        1 => Policy::describe(message.value),
        3 => implicit(),
        _ => None,
    };
    rule.unwrap_or_else(|| malformed_policy(message.value))
}

pub(super) fn malformed_policy(bytes: &[u8]) -> String {
    format!("a malformed policy: {}", hex::encode(bytes))
}

fn consensus(ConsensusType { kind, metadata, state }: ConsensusType) -> Fields {
    let metadata = match kind {
        "etcdraft" => read(metadata, |it: RaftMetadata| {
            let consenters = it.consenters.iter().map(|it| {
                fields! {
                    "address": format!("{}:{}", it.host, it.port),
                    "client_tls_cert": certificate(it.client_tls_cert),
                    "server_tls_cert": certificate(it.server_tls_cert),
                }
            });
            fields! { "consenters": list(consenters), "options": options(it.options, RAFT_OPTIONS) }
        }),
        "BFT" => fields! { "options": options(metadata, BFT_OPTIONS) }.into_value(),
        _ => Some(metadata).filter(|bytes| !bytes.is_empty()).into_value(),
    };
    fields! { "type": kind, "in_maintenance": state != 0, "metadata": metadata }
}

/// A message of numbers and durations alone.
fn options(bytes: &[u8], names: &'static str) -> Fields {
    let mut all: Fields = names.split(' ').map(|name| (name.into(), Value::Null)).collect();
    let mut reader = Reader(bytes);
    loop {
        let (number, value) = match reader.field() {
            Ok(Some((number, wire::Value::Varint(value)))) => (number, value.into_value()),
            Ok(Some((number, wire::Value::Bytes(text)))) => (number, text.into_value()),
            Ok(Some(_)) => continue,
            Ok(None) => return all,
            Err(_) => return undecodable("options", bytes),
        };
        if let Some((_, slot)) = all.get_mut((number as usize).wrapping_sub(1)) {
            *slot = value;
        }
    }
}

fn x509_msp(msp: X509MspConfig) -> Fields {
    let certificates = |all: &[&[u8]]| list(all.iter().filter_map(|pem| certificate(pem)));
    let unit = |it: &UnitIdentifier| {
        fields! {
            "unit": it.unit,
            "certificate": certificate(it.certificate),
        }
    };
    let node_units = msp.node_units.map(|units| {
        fields! {
            "enabled": units.enable,
            "client": units.client.as_ref().map(unit),
            "peer": units.peer.as_ref().map(unit),
            "admin": units.admin.as_ref().map(unit),
            "orderer": units.orderer.as_ref().map(unit),
        }
    });
    let crypto = msp.crypto.unwrap_or_default();
    fields! {
        "msp": msp.name,
        "type": "x509",
        "root_certs": certificates(&msp.root_certs),
        "intermediate_certs": certificates(&msp.intermediate_certs),
        "admins": certificates(&msp.admins),
        "tls_root_certs": certificates(&msp.tls_root_certs),
        "tls_intermediate_certs": certificates(&msp.tls_intermediate_certs),
        "revocation_lists": list(msp.revocation_list.iter().copied().map(revocation_list)),
        "units": list(msp.units.iter().map(unit)),
        "node_units": node_units,
        "signature_hash_family": named(crypto.signature_hash_family),
        "identifier_hash_function": named(crypto.identifier_hash_function),
    }
}
