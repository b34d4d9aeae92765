//! What the journal keeps of a block's transactions, encoded before the block is judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use fabreplay_crypto::sha256;
use foldhash::HashMap;

use super::layout::{IdKey, flag};
use crate::channel::Identity;
use crate::ledger::proto::Message;
use crate::ledger::proto::wire::{put_length_prefixed, put_varint};
use crate::ledger::{NamespaceSet, Transaction};
use crate::rules::{Credentials, Signature};

/// The start of the SHA-256 of a serialized identity. It means the same in every store, so a
/// chaincode's part of a block moves between stores unchanged.
pub(super) type SignerDigest = [u8; 20];

pub(super) mod id_flags {
    pub const PACKED: u64 = 1;
    pub const TEXT: u64 = 2;
    pub const DERIVED: u64 = 4;
}

pub(super) mod call_flags {
    pub const HAS_TIME: u64 = 1;
    pub const HAS_FUNCTION: u64 = 2;
    pub const HAS_EVENT: u64 = 4;
}

pub(crate) struct BlockContents {
    pub(super) number: u64,
    /// One for each transaction.
    pub(super) ids: Vec<Option<IdKey>>,
    /// Each of the block's signers once, as the main tree holds them.
    pub(super) signers: Vec<(SignerDigest, Vec<u8>)>,
    /// The journal's record, up to the verdicts.
    pub(super) bytes: Vec<u8>,
}

/// All that a block holds for one chaincode.
#[derive(Default)]
struct Part {
    signers: Vec<u8>,
    /// From a signer's number in the block to that in this part.
    signer_numbers: HashMap<usize, usize>,
    calls: Vec<u8>,
    sets: Vec<u8>,
}

#[derive(Default)]
struct Signers<'a> {
    numbers: HashMap<&'a [u8], usize>,
    numbers_of_known: HashMap<*const Identity, usize>,
    listed: Vec<(SignerDigest, Vec<u8>)>,
}

impl<'a> Signers<'a> {
    /// `known` was made from these bytes, and lives as long as this does.
    fn number(&mut self, identity: &'a [u8], known: Option<&Signature>) -> usize {
        let mut by_bytes = || {
            *self.numbers.entry(identity).or_insert_with(|| {
                let hash = sha256(&[identity]);
                self.listed.push((std::array::from_fn(|i| hash[i]), [&[0], identity].concat()));
                self.listed.len() - 1
            })
        };
        let Some(known) = known else { return by_bytes() };
        debug_assert_eq!(**known.identity.serialized(), *identity);
        *self.numbers_of_known.entry(Arc::as_ptr(&known.identity)).or_insert_with(by_bytes)
    }
}

impl BlockContents {
    pub fn encode(number: u64, transactions: &[Transaction]) -> Self {
        Self::of_share(number, (transactions, &[]), |_| true, |_| true)
    }

    /// For a sparse peer: every id, the calls that it judged, and their sets in what it holds.
    /// Any credentials only save finding each signer by its bytes.
    pub fn of_share(
        number: u64,
        (transactions, credentials): (&[Transaction], &[Credentials]),
        is_judged: impl Fn(usize) -> bool,
        holds: impl Fn(&str) -> bool,
    ) -> Self {
        let mut bytes = Vec::with_capacity(256 * transactions.len());
        let mut ids = Vec::with_capacity(transactions.len());
        let mut parts = BTreeMap::<&str, Part>::new();
        let mut signers = Signers::default();
        let mut scratch = Vec::new();
        put_varint(&mut bytes, transactions.len() as u64);
        for (index, tx) in (0..).zip(transactions) {
            let id = tx.id.as_deref().map(IdKey::new);
            write_id(id.as_ref(), tx.header.tx_id.is_empty(), &mut bytes);
            ids.push(id);
            if !is_judged(index as usize) {
                continue;
            }
            let mut set_bytes = 0;
            for (rank, set) in (0..).zip(&tx.action.namespaces) {
                let out = match holds(set.name) {
                    true => &mut parts.entry(set.name).or_default().sets,
                    false => &mut Vec::new(),
                };
                put_varint(out, index);
                put_varint(out, rank);
                set_bytes += write_set(set, &mut scratch, out);
            }
            let part = parts.entry(tx.chaincode()).or_default();
            put_varint(&mut part.calls, index);
            part.write_call(tx, credentials.get(index as usize), &mut signers);
            write_sizes(tx, set_bytes, &mut part.calls);
        }
        put_varint(&mut bytes, parts.len() as u64);
        for (name, part) in &parts {
            for field in [name.as_bytes(), &part.signers, &part.calls, &part.sets] {
                put_length_prefixed(&mut bytes, field);
            }
        }
        Self { number, ids, signers: signers.listed, bytes }
    }
}

fn write_id(id: Option<&IdKey>, is_derived: bool, out: &mut Vec<u8>) {
    let derived = flag(is_derived, id_flags::DERIVED);
    match id {
        None => put_varint(out, 0),
        Some(IdKey::Packed(bytes)) => {
            put_varint(out, id_flags::PACKED | derived);
            out.extend_from_slice(bytes);
        }
        Some(id) => {
            put_varint(out, id_flags::TEXT | derived);
            put_length_prefixed(out, id.body());
        }
    }
}

/// Sets keep Fabric's own encoding. Returns their size in it.
fn write_set(set: &NamespaceSet, scratch: &mut Vec<u8>, out: &mut Vec<u8>) -> usize {
    scratch.clear();
    set.public.write(scratch);
    put_length_prefixed(out, scratch);
    put_varint(out, set.collections.len() as u64);
    for collection in &set.collections {
        let start = scratch.len();
        collection.hashed.write(scratch);
        put_length_prefixed(out, collection.name.as_bytes());
        put_length_prefixed(out, &scratch[start..]);
    }
    scratch.len()
}

fn write_sizes(tx: &Transaction, set_bytes: usize, out: &mut Vec<u8>) {
    let action = &tx.action;
    let endorsers: usize = action.endorsements.iter().map(|e| e.endorser.len()).sum();
    let signatures: usize = action.endorsements.iter().map(|e| e.signature.len()).sum();
    for size in [
        tx.bytes.len(),
        tx.signature_header.creator.len() + action.header.creator.len() + endorsers,
        tx.envelope.signature.len() + signatures,
        action.proposal_payload.len(),
        set_bytes,
    ] {
        put_varint(out, size as u64);
    }
}

impl Part {
    fn write_call<'a>(
        &mut self,
        tx: &Transaction<'a>,
        credentials: Option<&Credentials>,
        signers: &mut Signers<'a>,
    ) {
        let (time, function, event) = (&tx.header.timestamp, tx.function(), &tx.action.event);
        let out = &mut self.calls;
        let flags = flag(time.is_some(), call_flags::HAS_TIME)
            | flag(function.is_some(), call_flags::HAS_FUNCTION)
            | flag(event.is_some(), call_flags::HAS_EVENT);
        put_varint(out, flags);
        put_varint(out, u64::from(tx.header.kind as u32));
        if let Some(time) = time {
            put_varint(out, time.seconds as u64);
            put_varint(out, u64::from(time.nanos as u32));
        }
        let version = tx.action.executed.as_ref().map_or("", |chaincode| chaincode.version);
        put_length_prefixed(out, version.as_bytes());
        function.inspect(|function| put_length_prefixed(out, function));
        if let Some(event) = event {
            put_length_prefixed(out, event.name.as_bytes());
            put_length_prefixed(out, event.payload);
        }
        let creator = credentials.and_then(|known| known.creator.as_ref());
        self.write_signer(signers.number(tx.signature_header.creator, creator), signers);
        put_varint(&mut self.calls, tx.action.endorsements.len() as u64);
        for (place, endorsement) in tx.action.endorsements.iter().enumerate() {
            let known = credentials.and_then(|known| known.endorsements.get(place));
            self.write_signer(signers.number(endorsement.endorser, known), signers);
        }
    }

    fn write_signer(&mut self, in_block: usize, signers: &Signers) {
        let next = self.signer_numbers.len();
        let in_part = *self.signer_numbers.entry(in_block).or_insert_with(|| {
            self.signers.extend_from_slice(&signers.listed[in_block].0);
            next
        });
        put_varint(&mut self.calls, in_part as u64);
    }
}
