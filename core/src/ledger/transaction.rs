//! A transaction, decoded once and as far as its bytes allow.

use std::borrow::Cow;

use fabreplay_crypto::sha256;
use serde::{Deserialize, Serialize};

use super::proto::{
    ChaincodeAction, ChaincodeActionPayload, ChaincodeEvent, ChaincodeHeaderExtension, ChaincodeId,
    ChannelHeader, Endorsement, Envelope, HashedSet, InvocationSpec, Message, MetadataEntry,
    Payload, ProposalPayload, PublicSet, RangeQuery, ResponsePayload, SignatureHeader,
    TransactionMessage, TxReadWriteSet, header_kind,
};
use super::{KeyRange, KeyRef, Version};

/// The layers of a transaction, in the order in which a peer opens them.
///
/// Stores hold these by position: add new ones at the end only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Part {
    Envelope,
    Payload,
    ChannelHeader,
    SignatureHeader,
    Transaction,
    ActionHeader,
    ActionPayload,
    ResponsePayload,
    HeaderExtension,
    ChaincodeAction,
    ReadWriteSet,
    Event,
}

/// One entry of a block. From the first part that is missing or undecodable, fields are empty.
#[derive(Debug, Default)]
pub(crate) struct Transaction<'a> {
    pub bytes: &'a [u8],
    pub broken_part: Option<Part>,
    pub envelope: Envelope<'a>,
    pub channel_header_bytes: &'a [u8],
    pub header: ChannelHeader<'a>,
    pub signature_header: SignatureHeader<'a>,
    pub data: &'a [u8],
    /// The id that this entry uses up, valid or not: the header's, or else one derived from the
    /// nonce and the creator.
    pub id: Option<Cow<'a, str>>,
    pub action_count: usize,
    /// Filled in for an endorser transaction with exactly one action.
    pub action: Action<'a>,
}

#[derive(Debug, Default)]
pub(crate) struct Action<'a> {
    pub header_bytes: &'a [u8],
    pub header: SignatureHeader<'a>,
    pub proposal_payload: &'a [u8],
    /// What the endorsers signed.
    pub response_payload: &'a [u8],
    pub endorsements: Vec<Endorsement<'a>>,
    pub proposal_hash: &'a [u8],
    /// The chaincode according to the client.
    pub invoked: Option<ChaincodeId<'a>>,
    /// The chaincode according to the endorsers.
    pub executed: Option<ChaincodeId<'a>>,
    pub namespaces: Vec<NamespaceSet<'a>>,
    pub event: Option<ChaincodeEvent<'a>>,
}

/// What a transaction read and wrote in one namespace.
#[derive(Debug, Default)]
pub(crate) struct NamespaceSet<'a> {
    pub name: &'a str,
    pub public: PublicSet<'a>,
    pub collections: Vec<CollectionSet<'a>>,
}

#[derive(Debug, Default)]
pub(crate) struct CollectionSet<'a> {
    pub name: &'a str,
    pub hashed: HashedSet<'a>,
}

/// A range query, with the keys that it covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RangeRead<'a> {
    pub keys: KeyRange<'a>,
    /// A scan that stopped early records its last key as the end, and that key then counts too.
    pub last_key: Option<KeyRef<'a>>,
    pub query: &'a RangeQuery<'a>,
}

/// One listed write, public or hashed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    Value(&'a [u8]),
    Delete,
    /// Replaces all of the key's metadata; with no entries, clears it.
    Metadata(&'a [MetadataEntry<'a>]),
}

/// SHA-256 of the empty string: the hashed form of an empty value.
const EMPTY_VALUE_HASH: &[u8] = b"\xe3\xb0\xc4\x42\x98\xfc\x1c\x14\x9a\xfb\xf4\xc8\x99\x6f\xb9\x24\
                                  \x27\xae\x41\xe4\x64\x9b\x93\x4c\xa4\x95\x99\x1b\x78\x52\xb8\x55";

fn open<'a, M: Message<'a>>(bytes: &'a [u8], part: Part) -> Result<M, Part> {
    M::decode(bytes).map_err(|_| part)
}

impl<'a> Transaction<'a> {
    pub fn decode(bytes: &'a [u8]) -> Self {
        let mut tx = Self { bytes, ..Self::default() };
        tx.broken_part = tx.decode_headers().and_then(|()| tx.decode_action()).err();
        tx
    }

    /// As far as the headers, which is all that there is to a configuration transaction.
    pub fn decode_headers_only(bytes: &'a [u8]) -> Self {
        let mut tx = Self { bytes, ..Self::default() };
        tx.broken_part = tx.decode_headers().err();
        tx
    }

    fn decode_headers(&mut self) -> Result<(), Part> {
        self.envelope = open(self.bytes, Part::Envelope)?;
        let payload: Payload = open(self.envelope.payload, Part::Payload)?;
        let headers = payload.header.ok_or(Part::ChannelHeader)?;
        self.data = payload.data;
        self.channel_header_bytes = headers.channel_header;
        self.header = open(headers.channel_header, Part::ChannelHeader)?;
        self.id = Some(self.header.tx_id).filter(|id| !id.is_empty()).map(Cow::Borrowed);
        self.signature_header = open(headers.signature_header, Part::SignatureHeader)?;
        let SignatureHeader { creator, nonce } = self.signature_header;
        self.id.get_or_insert_with(|| hex::encode(sha256(&[nonce, creator])).into());
        Ok(())
    }

    fn decode_action(&mut self) -> Result<(), Part> {
        if self.header.kind != header_kind::ENDORSER_TRANSACTION {
            return Ok(());
        }
        let message: TransactionMessage = open(self.data, Part::Transaction)?;
        self.action_count = message.actions.len();
        let [only] = &message.actions[..] else { return Ok(()) };
        let action = &mut self.action;
        action.header_bytes = only.header;
        action.header = open(only.header, Part::ActionHeader)?;

        let payload: ChaincodeActionPayload = open(only.payload, Part::ActionPayload)?;
        let endorsed = payload.action.ok_or(Part::ActionPayload)?;
        action.proposal_payload = payload.proposal_payload;
        action.response_payload = endorsed.response_payload;
        action.endorsements = endorsed.endorsements;
        let response: ResponsePayload = open(endorsed.response_payload, Part::ResponsePayload)?;
        action.proposal_hash = response.proposal_hash;

        let extension: ChaincodeHeaderExtension =
            open(self.header.extension, Part::HeaderExtension)?;
        action.invoked = extension.chaincode_id;
        if response.extension.is_empty() {
            return Err(Part::ChaincodeAction);
        }
        let result: ChaincodeAction = open(response.extension, Part::ChaincodeAction)?;
        action.executed = result.chaincode_id;
        action.namespaces = decode_namespaces(result.results)?;
        if !result.events.is_empty() {
            action.event = Some(open(result.events, Part::Event)?);
        }
        Ok(())
    }

    pub fn is_config(&self) -> bool {
        self.header.kind == header_kind::CONFIG
    }

    /// The chaincode that the client invoked, or the empty string.
    pub fn chaincode(&self) -> &'a str {
        self.action.invoked.as_ref().map_or("", |chaincode| chaincode.name)
    }

    /// The namespaces that need endorsement: the invoked chaincode, and then each one written to.
    pub fn endorsed_namespaces(&self) -> impl Iterator<Item = (&str, Option<&NamespaceSet<'a>>)> {
        let (invoked, sets) = (self.chaincode(), &self.action.namespaces);
        let others = sets.iter().filter(move |set| set.name != invoked && set.has_changes());
        let own = sets.iter().find(|set| set.name == invoked);
        [(invoked, own)].into_iter().chain(others.map(|set| (set.name, Some(set))))
    }

    /// The arguments of the call.
    pub fn arguments(&self) -> Option<Vec<&'a [u8]>> {
        let proposal = ProposalPayload::decode(self.action.proposal_payload).ok()?;
        Some(InvocationSpec::decode(proposal.input).ok()?.spec?.input?.args)
    }

    /// The first argument, which by custom names the function.
    pub fn function(&self) -> Option<&'a [u8]> {
        self.arguments()?.first().copied()
    }
}

pub(crate) fn decode_namespaces(results: &[u8]) -> Result<Vec<NamespaceSet<'_>>, Part> {
    const PART: Part = Part::ReadWriteSet;
    let listed = open::<TxReadWriteSet>(results, PART)?.namespaces;
    let mut namespaces = Vec::with_capacity(listed.len());
    for namespace in listed {
        let collections = namespace
            .collections
            .iter()
            .map(|c| Ok(CollectionSet { name: c.name, hashed: open(c.hashed, PART)? }))
            .collect::<Result<_, Part>>()?;
        let public = open(namespace.public, PART)?;
        namespaces.push(NamespaceSet { name: namespace.name, public, collections });
    }
    Ok(namespaces)
}

impl NamespaceSet<'_> {
    pub fn public_reads(&self) -> impl Iterator<Item = (KeyRef<'_>, Option<Version>)> {
        let reads = self.public.reads.iter();
        reads.map(|read| (KeyRef::public(self.name, read.key), read.version.map(Into::into)))
    }

    pub fn hashed_reads(&self) -> impl Iterator<Item = (KeyRef<'_>, Option<Version>)> {
        self.collections.iter().flat_map(move |collection| {
            let reads = collection.hashed.reads.iter();
            reads.map(move |r| (self.hashed_key(collection, r.key_hash), r.version.map(Into::into)))
        })
    }

    pub fn ranges(&self) -> impl Iterator<Item = RangeRead<'_>> {
        self.public.ranges.iter().map(|query| RangeRead {
            keys: KeyRange {
                namespace: self.name,
                start: query.start_key.as_bytes(),
                end: Some(query.end_key.as_bytes()).filter(|end| !end.is_empty()),
            },
            last_key: (!query.exhausted).then(|| KeyRef::public(self.name, query.end_key)),
            query,
        })
    }

    /// Every write, in the order in which Fabric checks their policies. An empty value deletes.
    pub fn changes(&self) -> impl Iterator<Item = (KeyRef<'_>, Change<'_>)> {
        fn value(is_delete: bool, value: &[u8]) -> Change<'_> {
            if is_delete || value.is_empty() { Change::Delete } else { Change::Value(value) }
        }
        let public = |name| KeyRef::public(self.name, name);
        let values = self.public.writes.iter();
        let values = values.map(move |w| (public(w.key), value(w.is_delete, w.value)));
        let metadata = self.public.metadata_writes.iter();
        let metadata = metadata.map(move |w| (public(w.key), Change::Metadata(&w.entries)));
        let hashed_values = self.collections.iter().flat_map(move |collection| {
            collection.hashed.writes.iter().map(move |w| {
                let is_delete = w.is_delete || w.value_hash == EMPTY_VALUE_HASH;
                (self.hashed_key(collection, w.key_hash), value(is_delete, w.value_hash))
            })
        });
        let hashed_metadata = self.collections.iter().flat_map(move |collection| {
            let writes = collection.hashed.metadata_writes.iter();
            writes.map(|w| (self.hashed_key(collection, w.key_hash), Change::Metadata(&w.entries)))
        });
        values.chain(metadata).chain(hashed_values).chain(hashed_metadata)
    }

    pub fn has_changes(&self) -> bool {
        self.changes().next().is_some()
    }

    fn hashed_key<'s>(&'s self, collection: &'s CollectionSet, name: &'s [u8]) -> KeyRef<'s> {
        KeyRef { namespace: self.name, collection: Some(collection.name), name }
    }
}
