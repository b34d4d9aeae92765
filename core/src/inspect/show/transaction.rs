//! One transaction, layer by layer. A layer that does not decode is given as bytes, and the layers
//! beside it are still read.

use super::config::{configuration, update_of};
use crate::Error;
use crate::inspect::entry::{Entry, writes_in};
use crate::inspect::identity::{who, whole_identity};
use crate::inspect::value::{in_hex, key_or_hash, list, named, undecodable, value_or_hash};
use crate::inspect::{Chain, Fields, Target, Value};
use crate::ledger::proto::{
    ChaincodeAction, ChaincodeActionPayload, ChaincodeEvent, ChaincodeHeaderExtension, ChaincodeId,
    ChannelHeader, Config, ConfigEnvelope, Envelope, InvocationSpec, Message, Payload,
    ProposalPayload, RangeResults, ResponsePayload, SignatureHeader, TransactionAction,
    TransactionMessage, TxReadWriteSet, header_kind,
};
use crate::ledger::{KeyRef, NamespaceSet, RangeRead, Version, decode_namespaces};

/// On an ordering system channel, it wraps the configuration of a new channel.
const ORDERER_TRANSACTION: i32 = 4;
/// From number 1 on.
const LANGUAGES: [&str; 4] = ["GOLANG", "NODE", "CAR", "JAVA"];

impl Chain {
    /// The transaction, or each use of a repeated id. A store has no envelopes, and gives an
    /// outline without arguments, responses and signatures.
    pub fn transactions(&self, target: &Target) -> Result<Vec<Fields>, Error> {
        self.find(target)?.into_iter().map(|position| self.transaction(position)).collect()
    }

    fn transaction(&self, position: Version) -> Result<Fields, Error> {
        if let Some(answer) = self.used_in_snapshot(position) {
            return Ok(answer.details);
        }
        let block = self.block_at(position.block)?;
        let entries = self.entries(&block)?;
        let entry = entries.iter().find(|entry| entry.position == position);
        let entry = entry.ok_or_else(|| self.lacks_transaction(position, entries.len()))?;
        let heading =
            fields! { "position": position, "txid": entry.txid(), "type": entry.kind_name() };
        let more = fields! {
            "reason": entry.reason(),
            "size_bytes": entry.size_bytes,
            "whole": entry.bytes.is_some(),
        };
        let content = match entry.bytes {
            Some(bytes) => envelope(bytes, true),
            None => {
                self.warn(
                    "a store keeps no arguments, responses or signatures; the blocks have them"
                        .into(),
                );
                outline(entry)
            }
        };
        Ok([heading, entry.verdicts(), more, content].concat())
    }
}

fn layer<'a, M: Message<'a>>(
    what: &str,
    bytes: &'a [u8],
    show: impl FnOnce(M) -> Fields,
) -> Fields {
    M::decode(bytes).map_or_else(|_| undecodable(what, bytes), show)
}

/// In the places that the same facts have in a whole transaction.
fn outline(entry: &Entry) -> Fields {
    let endorsement = |identity: &&[u8]| fields! { "endorser": whole_identity(identity) };
    let action = fields! {
        "proposal": fields! { "function": entry.function },
        "result": fields! {
            "chaincode": named(entry.chaincode),
            "version": named(entry.chaincode_version),
            "event": entry.event.map(|(name, payload)| fields! {
                "name": name,
                "payload": payload,
            }),
            "sets": list(entry.sets.iter().map(set)),
        },
        "endorsements": list(entry.endorsers.iter().map(endorsement)),
    };
    fields! {
        "header": fields! { "time": entry.time, "chaincode": named(entry.chaincode) },
        "creator": whole_identity(entry.creator),
        "actions": list((entry.kind == header_kind::ENDORSER_TRANSACTION).then_some(action)),
    }
}

fn envelope(bytes: &[u8], may_wrap: bool) -> Fields {
    layer("envelope", bytes, |Envelope { payload, signature }| {
        let content = layer("payload", payload, |Payload { header, data }| {
            let headers = header.unwrap_or_default();
            let signer = SignatureHeader::decode(headers.signature_header);
            let creator = |it: SignatureHeader| whole_identity(it.creator);
            let opening = fields! {
                "header": layer("channel header", headers.channel_header, channel_header),
                "creator": layer("signature header", headers.signature_header, creator),
                "nonce": signer.ok().and_then(|signer| in_hex(signer.nonce)),
            };
            let kind = ChannelHeader::decode(headers.channel_header).unwrap_or_default().kind;
            [opening, body(kind, data, may_wrap)].concat()
        });
        [content, fields! { "signature": in_hex(signature) }].concat()
    })
}

fn channel_header(header: ChannelHeader) -> Fields {
    let known = fields! {
        "channel": header.channel_id,
        "time": header.timestamp.map(|time| (time.seconds, time.nanos)),
        "version": header.version,
        "epoch": header.epoch,
        "tls_cert_hash": in_hex(header.tls_cert_hash),
    };
    let invoked = layer("header extension", header.extension, |it: ChaincodeHeaderExtension| {
        fields! { "chaincode": it.chaincode_id.map(|id| id.name) }
    });
    [known, invoked].concat()
}

fn body(kind: i32, data: &[u8], may_wrap: bool) -> Fields {
    match kind {
        header_kind::ENDORSER_TRANSACTION => {
            layer("list of actions", data, |it: TransactionMessage| {
                fields! { "actions": list(it.actions.iter().map(action)) }
            })
        }
        header_kind::CONFIG => {
            layer("configuration", data, |ConfigEnvelope { config, last_update }| {
                let update = last_update.and_then(|it| Payload::decode(it.payload).ok());
                let Config { sequence, channel_group } = config.unwrap_or_default();
                fields! {
                    "sequence": sequence,
                    "update": update.map(|payload| update_of(payload.data)),
                    "configuration": channel_group.as_ref().map(configuration),
                }
            })
        }
        header_kind::CONFIG_UPDATE => fields! { "update": update_of(data) },
        ORDERER_TRANSACTION if may_wrap => fields! { "wrapped": envelope(data, false) },
        _ => fields! { "data": data },
    }
}

fn action(action: &TransactionAction) -> Fields {
    let proposer = layer("action header", action.header, |SignatureHeader { creator, nonce }| {
        [who(creator), fields! { "nonce": in_hex(nonce) }].concat()
    });
    let content = layer("action payload", action.payload, |payload: ChaincodeActionPayload| {
        let endorsed = payload.action.unwrap_or_default();
        let endorsements = endorsed.endorsements.iter().map(|it| {
            fields! { "endorser": whole_identity(it.endorser), "signature": in_hex(it.signature) }
        });
        fields! {
            "proposal": layer("proposal", payload.proposal_payload, proposal),
            "result": layer("proposal response", endorsed.response_payload, |it: ResponsePayload| {
                let hash = fields! { "proposal_hash": in_hex(it.proposal_hash) };
                [hash, layer("chaincode result", it.extension, result)].concat()
            }),
            "endorsements": list(endorsements),
        }
    });
    [fields! { "proposer": proposer }, content].concat()
}

fn chaincode_id(id: Option<ChaincodeId>) -> Fields {
    let ChaincodeId { path, name, version } = id.unwrap_or_default();
    fields! { "chaincode": named(name), "version": named(version), "path": named(path) }
}

fn named_bytes<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Value {
    list(entries.into_iter().map(|(name, value)| fields! { "name": name, "value": value }))
}

fn proposal(ProposalPayload { input, transient }: ProposalPayload) -> Fields {
    let call = layer("invocation", input, |InvocationSpec { spec }| {
        let spec = spec.unwrap_or_default();
        let input = spec.input.unwrap_or_default();
        let arguments = fields! {
            "language": LANGUAGES.get((spec.language as usize).wrapping_sub(1)).copied(),
            "function": input.args.first().copied(),
            "arguments": list(input.args.iter().skip(1).copied()),
            "is_init": input.is_init,
            "decorations": named_bytes(input.decorations),
        };
        [chaincode_id(spec.chaincode_id), arguments].concat()
    });
    [call, fields! { "transient": named_bytes(transient) }].concat()
}

fn result(result: ChaincodeAction) -> Fields {
    let event = layer("event", result.events, |it: ChaincodeEvent| {
        fields! {
            "name": it.name,
            "chaincode": it.chaincode_id,
            "txid": it.tx_id,
            "payload": it.payload,
        }
    });
    let sets = match decode_namespaces(result.results) {
        Ok(sets) => sets.iter().map(set).collect(),
        Err(_) => vec![undecodable("read-write set", result.results)],
    };
    let response = result.response.map(|it| {
        fields! {
            "status": it.status,
            "message": named(it.message),
            "payload": Some(it.payload).filter(|it| !it.is_empty()),
        }
    });
    let rest = fields! {
        "response": response,
        "event": (!result.events.is_empty()).then_some(event),
        "sets": list(sets),
        "private_data": private_data(result.results),
    };
    [chaincode_id(result.chaincode_id), rest].concat()
}

/// The hash of what the peers hold in private for each collection.
fn private_data(results: &[u8]) -> Value {
    let sets = TxReadWriteSet::decode(results).unwrap_or_default().namespaces;
    list(sets.iter().flat_map(|set| {
        set.collections.iter().filter(|it| !it.private_hash.is_empty()).map(|it| {
            fields! {
                "chaincode": set.name,
                "collection": it.name,
                "hash": in_hex(it.private_hash),
            }
        })
    }))
}

fn key(key: KeyRef) -> Fields {
    let [name, hash] = key_or_hash(key);
    fields! { "collection": key.collection, "key": name, "key_hash": hash }
}

fn set(set: &NamespaceSet) -> Fields {
    let reads = set.public_reads().chain(set.hashed_reads());
    let reads = reads.map(|(name, version)| [key(name), fields! { "version": version }].concat());
    let writes = writes_in(set).map(|write| {
        let [value, hash] = value_or_hash(write.key, write.value);
        let policy = write.endorsement_policy();
        // Where the policy is the only entry, its bytes would say nothing more.
        let entries =
            write.metadata.iter().filter(|_| policy.is_none() || write.metadata.len() > 1);
        let metadata = named_bytes(entries.map(|entry| (entry.name, entry.value)));
        let content = fields! {
            "endorsement_policy": policy,
            "metadata": metadata,
            "value_hash": hash,
            "value": value,
        };
        [fields! { "action": write.action.name() }, key(write.key), content].concat()
    });
    fields! {
        "chaincode": set.name,
        "reads": list(reads),
        "ranges": list(set.ranges().map(range)),
        "writes": list(writes),
    }
}

fn range(RangeRead { query, .. }: RangeRead) -> Fields {
    let key = |name: &str| Value::Key(name.into());
    let results = match &query.results {
        Some(RangeResults::Raw(raw)) => {
            let reads = raw
                .reads
                .iter()
                .map(|it| fields! { "key": key(it.key), "version": it.version.map(Version::from) });
            fields! { "results": list(reads) }
        }
        Some(RangeResults::Merkle(summary)) => fields! {
            "summary": fields! {
                "max_degree": summary.max_degree,
                "max_level": summary.max_level,
                "hashes": list(summary.hashes.iter().map(hex::encode)),
            }
        },
        None => Fields::new(),
    };
    [
        fields! {
            "start": key(query.start_key),
            "end": key(query.end_key),
            "exhausted": query.exhausted,
        },
        results,
    ]
    .concat()
}
