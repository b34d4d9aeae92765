//! Turns a call and its read-write set into an endorsed, signed envelope.

use std::time::Duration;

use fabreplay_crypto::{Crypto, high_s_form, sha256};

use super::{Member, RwSet};
use crate::ledger::proto::{
    ChaincodeAction, ChaincodeActionPayload, ChaincodeEvent, ChaincodeHeaderExtension, ChaincodeId,
    ChaincodeInput, ChaincodeSpec, ChannelHeader, EndorsedAction, Endorsement, Envelope, Header,
    InvocationSpec, Message, NamespaceBytes, Payload, ProposalPayload, Response, ResponsePayload,
    SignatureHeader, Timestamp, TransactionAction, TransactionMessage, TxReadWriteSet, header_kind,
};

/// Where the simulated clock starts: 2024-01-01T00:00:00Z.
const START_UNIX_SECONDS: i64 = 1_704_067_200;
/// More than a P-256 signature and the tags and lengths around it and its signer can take.
const BYTES_PER_SIGNATURE: usize = 128;
/// A field whose length runs past the end.
const NOT_PROTOBUF: &[u8] = &[0x0a, 0x7f, 0x01];

/// A transaction that has been simulated but not yet signed.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub creator: Signer,
    /// With the creator, it fixes the transaction's id.
    pub nonce: u64,
    /// On the simulated clock.
    pub time: Duration,
    pub chaincode: String,
    pub arguments: Vec<String>,
    pub rwset: RwSet,
    /// The name of the event that the chaincode emits.
    pub event: Option<String>,
    pub endorsers: Vec<Signer>,
    pub defect: Option<Defect>,
}

#[derive(Clone, Debug)]
pub(crate) struct Signer {
    pub member: Member,
    pub signs: Signs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signs {
    Properly,
    OtherBytes,
    /// With the other of the two values of s that satisfy ECDSA, which Fabric refuses.
    WithHighS,
    /// Properly, and then appends a byte, which Fabric ignores.
    WithTrailingByte,
}

/// What is wrong with a transaction's form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Defect {
    NonZeroEpoch,
    UnknownKind,
    ConfigUpdateKind,
    WrongId,
    TwoActions,
    WrongProposalHash,
    GarbledHeaderExtension,
    GarbledChaincodeAction,
    GarbledReadWriteSet,
    NoChaincodeId,
    OtherChaincodeExecuted,
    NoChaincodeVersion,
    EventOfOtherChaincode,
    NamespaceListedTwice,
}

impl Defect {
    pub const ALL: &[Self] = &[
        Self::NonZeroEpoch,
        Self::UnknownKind,
        Self::ConfigUpdateKind,
        Self::WrongId,
        Self::TwoActions,
        Self::WrongProposalHash,
        Self::GarbledHeaderExtension,
        Self::GarbledChaincodeAction,
        Self::GarbledReadWriteSet,
        Self::NoChaincodeId,
        Self::OtherChaincodeExecuted,
        Self::NoChaincodeVersion,
        Self::EventOfOtherChaincode,
        Self::NamespaceListedTwice,
    ];
}

impl From<&Member> for Signer {
    fn from(member: &Member) -> Self {
        Self { member: member.clone(), signs: Signs::Properly }
    }
}

/// The id of the transaction that `creator` sends with this nonce.
pub(crate) fn transaction_id(creator: &Member, nonce: u64) -> String {
    hex::encode(sha256(&[&nonce_bytes(nonce), &creator.serialized]))
}

/// Clients draw 24 random bytes. Ours are as incompressible, and differ when the numbers do.
fn nonce_bytes(nonce: u64) -> [u8; 24] {
    let digest = sha256(&[&nonce.to_be_bytes()]);
    std::array::from_fn(|index| digest[index])
}

pub(super) fn signature_header(creator: &Member, nonce: u64) -> Vec<u8> {
    SignatureHeader { creator: &creator.serialized, nonce: &nonce_bytes(nonce) }.encode()
}

pub(super) fn timestamp(time: Duration) -> Option<Timestamp> {
    let seconds = START_UNIX_SECONDS + time.as_secs() as i64;
    Some(Timestamp { seconds, nanos: time.subsec_nanos() as i32 })
}

/// A draft with everything encoded that does not depend on a signature.
#[derive(Debug)]
pub(crate) struct Unsigned {
    pub draft: Draft,
    channel_header: Vec<u8>,
    signature_header: Vec<u8>,
    proposal: Vec<u8>,
    response: Vec<u8>,
}

impl Draft {
    pub fn id(&self) -> String {
        match self.defect {
            Some(Defect::WrongId) => transaction_id(&self.creator.member, !self.nonce),
            _ => transaction_id(&self.creator.member, self.nonce),
        }
    }

    /// Its read-write set, unless a defect keeps a reader of the envelope from it.
    pub fn visible_rwset(&self) -> Option<&RwSet> {
        use Defect::*;
        let is_garbled = matches!(
            self.defect,
            Some(GarbledHeaderExtension | GarbledChaincodeAction | GarbledReadWriteSet)
        );
        let is_no_call = matches!(self.defect, Some(UnknownKind | ConfigUpdateKind | TwoActions));
        (!is_garbled && !is_no_call).then_some(&self.rwset)
    }

    pub fn encode(self, channel: &str) -> Unsigned {
        let id = self.id();
        let channel_header = self.channel_header(channel, &id);
        let signature_header = signature_header(&self.creator.member, self.nonce);
        let proposal = self.proposal();
        let mut proposal_hash = sha256(&[&channel_header, &signature_header, &proposal]);
        proposal_hash[0] ^= u8::from(self.has(Defect::WrongProposalHash));
        let extension = &self.garbled_by(Defect::GarbledChaincodeAction, self.action(&id));
        let response = ResponsePayload { proposal_hash: &proposal_hash, extension }.encode();
        Unsigned { draft: self, channel_header, signature_header, proposal, response }
    }

    fn channel_header(&self, channel_id: &str, tx_id: &str) -> Vec<u8> {
        let extension = ChaincodeHeaderExtension { chaincode_id: self.invoked() }.encode();
        ChannelHeader {
            kind: match self.defect {
                Some(Defect::UnknownKind) => 42,
                Some(Defect::ConfigUpdateKind) => header_kind::CONFIG_UPDATE,
                _ => header_kind::ENDORSER_TRANSACTION,
            },
            timestamp: timestamp(self.time),
            channel_id,
            tx_id,
            epoch: self.has(Defect::NonZeroEpoch).into(),
            extension: &self.garbled_by(Defect::GarbledHeaderExtension, extension),
            ..ChannelHeader::default()
        }
        .encode()
    }

    fn proposal(&self) -> Vec<u8> {
        const GOLANG: i32 = 1;
        let args = self.arguments.iter().map(String::as_bytes).collect();
        let input = Some(ChaincodeInput { args, ..ChaincodeInput::default() });
        let spec =
            ChaincodeSpec { language: GOLANG, chaincode_id: self.invoked(), input, timeout: 0 };
        let input = &InvocationSpec { spec: Some(spec) }.encode();
        ProposalPayload { input, ..ProposalPayload::default() }.encode()
    }

    fn action(&self, tx_id: &str) -> Vec<u8> {
        let mut results = self.rwset.encode();
        if self.has(Defect::NamespaceListedTwice) {
            let empty = NamespaceBytes { name: &self.chaincode, ..NamespaceBytes::default() };
            TxReadWriteSet { namespaces: vec![empty; 2] }.write(&mut results);
        }
        let event = |chaincode_id, name| ChaincodeEvent { chaincode_id, tx_id, name, payload: &[] };
        let events = match (self.defect, &self.event) {
            (Some(Defect::EventOfOtherChaincode), _) => event("other", "misplaced").encode(),
            (_, Some(name)) => event(&self.chaincode, name).encode(),
            (_, None) => Vec::new(),
        };
        let executed = |name, version| Some(ChaincodeId { path: "", name, version });
        ChaincodeAction {
            results: &self.garbled_by(Defect::GarbledReadWriteSet, results),
            events: &events,
            response: Some(Response { status: 200, ..Response::default() }),
            chaincode_id: match self.defect {
                Some(Defect::NoChaincodeId) => None,
                Some(Defect::OtherChaincodeExecuted) => executed("other", "1"),
                Some(Defect::NoChaincodeVersion) => executed(&self.chaincode, ""),
                _ => executed(&self.chaincode, "1"),
            },
        }
        .encode()
    }

    fn invoked(&self) -> Option<ChaincodeId<'_>> {
        Some(ChaincodeId { name: &self.chaincode, ..ChaincodeId::default() })
    }

    fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    fn garbled_by(&self, defect: Defect, bytes: Vec<u8>) -> Vec<u8> {
        if self.has(defect) { NOT_PROTOBUF.to_vec() } else { bytes }
    }
}

/// A signed transaction.
#[derive(Debug)]
pub(crate) struct Sealed {
    pub envelope: Vec<u8>,
    /// What an orderer counts against a block's limit: the payload and the signature.
    pub counted_bytes: usize,
}

impl Unsigned {
    /// No less than [`Sealed::counted_bytes`] will be. The length of a signature varies.
    pub fn counted_bytes_at_most(&self) -> usize {
        let endorsers = self.draft.endorsers.iter();
        let endorsers = endorsers.map(|e| e.member.serialized.len() + BYTES_PER_SIGNATURE);
        let action = self.signature_header.len() + self.proposal.len() + self.response.len();
        let action = action + endorsers.sum::<usize>() + BYTES_PER_SIGNATURE;
        let headers = self.channel_header.len() + self.signature_header.len();
        headers + self.action_count() * action + BYTES_PER_SIGNATURE
    }

    /// Changes a byte of what the endorsers are yet to sign.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn garble(&mut self, place: usize, byte: u8) {
        let place = place % self.response.len();
        self.response[place] = byte;
    }

    fn action_count(&self) -> usize {
        1 + usize::from(self.draft.has(Defect::TwoActions))
    }

    fn payload(&self, signatures: &[Vec<u8>]) -> Vec<u8> {
        let endorsers = self.draft.endorsers.iter().map(|signer| &signer.member.serialized);
        let endorsements = endorsers.zip(signatures);
        let endorsements =
            endorsements.map(|(endorser, signature)| Endorsement { endorser, signature }).collect();
        let action = Some(EndorsedAction { response_payload: &self.response, endorsements });
        let payload = &ChaincodeActionPayload { proposal_payload: &self.proposal, action }.encode();
        let action = TransactionAction { header: &self.signature_header, payload };
        let data = &TransactionMessage { actions: vec![action; self.action_count()] }.encode();
        let (channel_header, signature_header) = (&self.channel_header, &self.signature_header);
        Payload { header: Some(Header { channel_header, signature_header }), data }.encode()
    }
}

/// Has the endorsers sign, and then the creators, each as one batch.
pub(crate) fn seal(crypto: &Crypto, transactions: &[Unsigned]) -> Vec<Sealed> {
    let requests = transactions.iter().flat_map(|tx| {
        let endorsers = tx.draft.endorsers.iter();
        endorsers.map(|endorser| (endorser, &tx.response[..], &endorser.member.serialized[..]))
    });
    let endorsements = sign(crypto, requests.collect());
    let mut unused = &endorsements[..];
    let mut payloads = Vec::with_capacity(transactions.len());
    for tx in transactions {
        let (own, rest) = unused.split_at(tx.draft.endorsers.len());
        payloads.push(tx.payload(own));
        unused = rest;
    }

    let requests = transactions.iter().zip(&payloads);
    let requests = requests.map(|(tx, payload)| (&tx.draft.creator, &payload[..], &[][..]));
    let signatures = sign(crypto, requests.collect());
    let sealed = payloads.iter().zip(&signatures).map(|(payload, signature)| {
        let counted_bytes = payload.len() + signature.len();
        let mut envelope = Vec::with_capacity(counted_bytes + 8);
        Envelope { payload, signature }.write(&mut envelope);
        Sealed { envelope, counted_bytes }
    });
    sealed.collect()
}

fn sign(crypto: &Crypto, requests: Vec<(&Signer, &[u8], &[u8])>) -> Vec<Vec<u8>> {
    let batch = requests.iter().map(|&(signer, first, second)| {
        let extra: &[u8] = if signer.signs == Signs::OtherBytes { b"!" } else { b"" };
        (&signer.member.key, [first, second, extra])
    });
    let mut signatures = crypto.sign_batch(&batch.collect::<Vec<_>>());
    for (signature, (signer, ..)) in signatures.iter_mut().zip(&requests) {
        match signer.signs {
            Signs::Properly | Signs::OtherBytes => {}
            Signs::WithHighS => {
                let high = high_s_form(signer.member.key.public_key(), signature);
                *signature = high.expect("members sign with ECDSA and a low s");
            }
            Signs::WithTrailingByte => signature.push(0),
        }
    }
    signatures
}
