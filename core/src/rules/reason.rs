//! Why a transaction is invalid. Stores hold these enums by position: add at the end only.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Check, Doubt};
use crate::channel::{IdentityProblem, PolicyEvidence};
use crate::ledger::{Code, Key, Part, Version};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    Undecodable(Part),
    UnknownType(i32),
    Epoch(u64),
    NoNonceOrCreator(Part),
    OtherChannel(String),
    Creator(IdentityProblem),
    CreatorSignature,
    UnorderedConfigUpdate,
    UnusableConfig,
    WrongId {
        expected: String,
    },
    ActionCount(u64),
    NoProposal,
    ProposalHash,
    DuplicateId {
        first: Version,
    },
    NoChaincodeId,
    ChaincodeName {
        invoked: String,
        executed: String,
    },
    NoChaincodeVersion,
    ForeignEvent {
        chaincode: String,
    },
    RepeatedNamespace(String),
    Undefined {
        namespace: String,
    },
    Policy {
        namespace: String,
        origin: PolicyOrigin,
        evidence: PolicyEvidence,
    },
    PolicyJustSet {
        key: Key,
        setter: Version,
    },
    UnknownCollection {
        namespace: String,
        collection: String,
    },
    PluginRefused {
        namespace: String,
        plugin: String,
        message: String,
    },
    /// We cannot make this check, and the recorded flag says that it failed.
    Recorded(Doubt),
    StaleRead {
        key: Key,
        read: Option<Version>,
        found: Found,
    },
    Phantom {
        namespace: String,
        start: String,
        end: String,
        change: RangeChange,
    },
    NotInvocable(String),
    SystemNamespace(String),
    OtherVersion {
        ran: String,
        defined: String,
        set_at: Version,
    },
    UndecodableEndorser(u64),
    Lscc(String),
    Upgraded {
        chaincode: String,
        by: Version,
    },
    /// CouchDB refuses the key, or else this member of the value.
    Unstorable {
        key: Key,
        member: Option<String>,
    },
}

/// Where the policy that was not met came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum PolicyOrigin {
    Channel,
    Chaincode {
        set_at: Version,
    },
    Collection {
        name: String,
        set_at: Version,
    },
    ImplicitCollection {
        name: String,
    },
    /// `version` is the key's, and the policy was set then or earlier.
    Key {
        key: Key,
        version: Version,
    },
    Instantiation,
}

/// What the state held under a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Found {
    Absent,
    Written(Version),
    Deleted(Version),
    Expired(Version),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RangeChange {
    /// The first key at which the results differ.
    Key { key: Key, read: Option<Version>, found: Found },
    /// The transaction holds only hashes of its results, so the newest key is the best clue.
    Summary { newest: Option<(Key, Version)> },
}

impl Reason {
    /// The code under capability V2_0 and later.
    pub fn code(&self) -> Code {
        match self {
            Self::Undecodable(part) | Self::NoNonceOrCreator(part) => match part {
                Part::Envelope | Part::Event => Code::INVALID_OTHER_REASON,
                Part::Payload => Code::BAD_PAYLOAD,
                Part::ChannelHeader | Part::SignatureHeader => Code::BAD_COMMON_HEADER,
                Part::Transaction
                | Part::ActionHeader
                | Part::ActionPayload
                | Part::ResponsePayload => Code::INVALID_ENDORSER_TRANSACTION,
                Part::HeaderExtension => Code::BAD_HEADER_EXTENSION,
                Part::ChaincodeAction => Code::BAD_RESPONSE_PAYLOAD,
                Part::ReadWriteSet => Code::BAD_RWSET,
            },
            Self::UnknownType(_) | Self::Epoch(_) => Code::BAD_COMMON_HEADER,
            Self::OtherChannel(_)
            | Self::Creator(_)
            | Self::CreatorSignature
            | Self::Recorded(Doubt::IdemixCreator) => Code::BAD_CREATOR_SIGNATURE,
            Self::UnorderedConfigUpdate => Code::UNSUPPORTED_TX_PAYLOAD,
            Self::UnusableConfig => Code::INVALID_CONFIG_TRANSACTION,
            Self::WrongId { .. } => Code::BAD_PROPOSAL_TXID,
            Self::ActionCount(_) | Self::NoProposal | Self::ProposalHash => {
                Code::INVALID_ENDORSER_TRANSACTION
            }
            Self::DuplicateId { .. } | Self::Recorded(Doubt::Foreign { check: Check::Id, .. }) => {
                Code::DUPLICATE_TXID
            }
            Self::StaleRead { .. } | Self::Recorded(Doubt::Foreign { check: Check::Reads, .. }) => {
                Code::MVCC_READ_CONFLICT
            }
            Self::Phantom { .. } | Self::Recorded(Doubt::Foreign { check: Check::Ranges, .. }) => {
                Code::PHANTOM_READ_CONFLICT
            }
            Self::NoChaincodeId
            | Self::ForeignEvent { .. }
            | Self::Recorded(Doubt::SystemChaincode { .. }) => Code::INVALID_OTHER_REASON,
            Self::ChaincodeName { .. } | Self::NoChaincodeVersion | Self::Undefined { .. } => {
                Code::INVALID_CHAINCODE
            }
            Self::RepeatedNamespace(_) | Self::NotInvocable(_) | Self::SystemNamespace(_) => {
                Code::ILLEGAL_WRITESET
            }
            Self::OtherVersion { .. } => Code::EXPIRED_CHAINCODE,
            Self::Upgraded { .. } => Code::CHAINCODE_VERSION_CONFLICT,
            Self::Policy { .. }
            | Self::PolicyJustSet { .. }
            | Self::UnknownCollection { .. }
            | Self::PluginRefused { .. }
            | Self::UndecodableEndorser(_)
            | Self::Lscc(_)
            | Self::Recorded(_) => Code::ENDORSEMENT_POLICY_FAILURE,
            Self::Unstorable { .. } => Code::INVALID_WRITESET,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undecodable(part) => write!(f, "its {} is missing or undecodable", name(*part)),
            Self::UnknownType(kind) => write!(f, "its header has the unknown type {kind}"),
            Self::Epoch(epoch) => write!(f, "its epoch is {epoch} and must be 0"),
            Self::NoNonceOrCreator(part) => {
                write!(f, "its {} lacks a nonce or a creator", name(*part))
            }
            Self::OtherChannel(channel) => write!(f, "it names another channel, {channel:?}"),
            Self::Creator(problem) => write!(f, "its creator is not a valid identity: {problem}"),
            Self::CreatorSignature => write!(f, "its creator's signature does not match it"),
            Self::UnorderedConfigUpdate => {
                write!(
                    f,
                    "it is a configuration update that no orderer turned into a configuration"
                )
            }
            Self::UnusableConfig => write!(f, "it holds no configuration that can be applied"),
            Self::WrongId { expected } => {
                write!(f, "its id is not the hash of its nonce and creator, {expected}")
            }
            Self::ActionCount(count) => write!(f, "it has {count} actions and must have one"),
            Self::NoProposal => write!(f, "it holds no proposal"),
            Self::ProposalHash => write!(f, "its endorsers answered a different proposal"),
            Self::DuplicateId { first } if *first == Version::in_snapshot(first.block) => {
                write!(f, "its id is in the snapshot of block {}", first.block)
            }
            Self::DuplicateId { first } => write!(f, "its id was already used by {first}"),
            Self::NoChaincodeId => write!(f, "its header or its response names no chaincode"),
            Self::ChaincodeName { invoked, executed } => {
                write!(f, "it invokes chaincode {invoked:?} and its endorsers ran {executed:?}")
            }
            Self::NoChaincodeVersion => write!(f, "its response has no chaincode version"),
            Self::ForeignEvent { chaincode } => {
                write!(f, "its event names another chaincode, {chaincode:?}")
            }
            Self::RepeatedNamespace(name) => write!(f, "it lists namespace {name:?} twice"),
            Self::Undefined { namespace } => {
                write!(f, "chaincode {namespace:?} had no usable definition before this block")
            }
            Self::Policy { namespace, origin, evidence } => {
                write!(f, "in {namespace:?} it does not meet {origin}: {evidence}")
            }
            Self::PolicyJustSet { key, setter } => {
                write!(f, "it writes {}, whose policy {setter} set in the same block", key.as_ref())
            }
            Self::UnknownCollection { namespace, collection } => {
                write!(f, "it writes to {collection:?}, which is no collection of {namespace:?}")
            }
            Self::PluginRefused { namespace, plugin, message } => {
                write!(f, "the plug-in {plugin:?} of {namespace:?} refused it: {message:?}")
            }
            Self::NotInvocable(name) => write!(f, "it invokes the system chaincode {name:?}"),
            Self::SystemNamespace(name) => write!(f, "it writes to the system chaincode {name:?}"),
            Self::OtherVersion { ran, defined, set_at } => {
                write!(f, "it ran chaincode version {ran:?}, and {set_at} set version {defined:?}")
            }
            Self::UndecodableEndorser(index) => write!(f, "its endorser {index} does not decode"),
            Self::Lscc(refusal) => write!(f, "lscc does not allow it: {refusal}"),
            Self::Upgraded { chaincode, by } => {
                write!(f, "{by} upgrades chaincode {chaincode:?} in the same block")
            }
            Self::Unstorable { key, member: None } => {
                write!(f, "it writes {}, a name that CouchDB cannot store", key.as_ref())
            }
            Self::Unstorable { key, member: Some(member) } => {
                write!(f, "its value for {} has {member:?}, which CouchDB reserves", key.as_ref())
            }
            Self::Recorded(doubt) => write!(f, "by its recorded flag it failed on {doubt}"),
            Self::StaleRead { key, read, found } => {
                write!(f, "it read {} {}, which {found}", key.as_ref(), AsRead(*read))
            }
            Self::Phantom { namespace, start, end, change } => {
                write!(f, "its range {start:?} to {end:?} in {namespace:?} has changed: {change}")
            }
        }
    }
}

impl fmt::Display for PolicyOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instantiation => write!(f, "the instantiation policy"),
            Self::Channel => write!(f, "the channel's policy"),
            Self::Chaincode { set_at } => write!(f, "the chaincode's policy, set by {set_at}"),
            Self::Collection { name, set_at } => {
                write!(f, "the policy of collection {name:?}, set by {set_at}")
            }
            Self::ImplicitCollection { name } => write!(f, "the policy of collection {name:?}"),
            Self::Key { key, version } => {
                write!(f, "the policy of {} at version {version}", key.as_ref())
            }
        }
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(f, "does not exist"),
            Self::Written(version) => write!(f, "was last written by {version}"),
            Self::Deleted(version) => write!(f, "was deleted by {version}"),
            Self::Expired(version) => write!(f, "was written by {version} and has expired"),
        }
    }
}

impl fmt::Display for RangeChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key { key, read, found } => {
                write!(f, "it saw {} {}, which {found}", key.as_ref(), AsRead(*read))
            }
            Self::Summary { newest: None } => write!(f, "it is now empty"),
            Self::Summary { newest: Some((key, version)) } => {
                write!(
                    f,
                    "its hashes differ, and its newest write is {} by {version}",
                    key.as_ref()
                )
            }
        }
    }
}

struct AsRead(Option<Version>);

impl fmt::Display for AsRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(version) => write!(f, "at {version}"),
            None => write!(f, "as absent"),
        }
    }
}

fn name(part: Part) -> &'static str {
    match part {
        Part::Envelope => "envelope",
        Part::Payload => "payload",
        Part::ChannelHeader => "channel header",
        Part::SignatureHeader => "signature header",
        Part::Transaction => "list of actions",
        Part::ActionHeader => "action header",
        Part::ActionPayload => "action payload",
        Part::ResponsePayload => "proposal response",
        Part::HeaderExtension => "header extension",
        Part::ChaincodeAction => "chaincode result",
        Part::ReadWriteSet => "read-write set",
        Part::Event => "event",
    }
}
