//! Sparse blocks: the envelopes that one peer needs, and a signed summary of all.
//!
//! Fabric's data hash is one flat hash, so it proves nothing about a part of a block. A feeder that
//! has checked the whole signs a Merkle root instead. Every leaf is sent, since a proof for some
//! leaves could not show that none was withheld.

use fabreplay_crypto::{Crypto, MessageHash, Messages, PublicKey, Signed, verify};
use ring::signature::Ed25519KeyPair;

use super::seat::{Duty, Role, Summary};
use crate::ledger::proto::wire::{Reader, put_length_prefixed};
use crate::ledger::{BlockParts, Slot, Transaction};

pub(crate) type FeederPublicKey = [u8; 32];
type Digest = [u8; 32];

/// Opens the slot, and what is signed.
const FORMAT: &[u8] = b"fabreplay sparse block, format 1\n";
const SIGNATURE_BYTES: usize = 64;
/// What RFC 8410 puts before the bytes of a key.
const ED25519_KEY_INFO: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// What a sparse block says about all of its transactions.
pub(crate) struct Manifest<'a> {
    pub summaries: Vec<Summary<'a>>,
    envelope_digests: Vec<Digest>,
    leaves: Vec<&'a [u8]>,
    signature: &'a [u8],
}

impl<'a> Manifest<'a> {
    /// The slot for a block that has been checked.
    pub fn sign(
        block: &BlockParts,
        summaries: &[Summary],
        key: &Ed25519KeyPair,
        crypto: &Crypto,
    ) -> Vec<u8> {
        let mut envelopes = Messages::default();
        block.envelopes.iter().for_each(|envelope| envelopes.push([*envelope]));
        let leaves = crypto.sha256_batch(&envelopes).into_iter().zip(summaries);
        let leaves =
            leaves.map(|leaf| postcard::to_stdvec(&leaf).expect("a summary is plain data"));
        let leaves: Vec<_> = leaves.collect();
        let mut slot = [FORMAT, key.sign(&signed_bytes(block, &leaves)).as_ref()].concat();
        leaves.iter().for_each(|leaf| put_length_prefixed(&mut slot, leaf));
        slot
    }

    /// The record of a sparse block, with that slot and the envelopes that `keeps` chooses.
    pub fn thin(block: &BlockParts, slot: &[u8], keeps: impl Fn(usize) -> bool) -> Vec<u8> {
        let envelopes = block.envelopes.iter().enumerate();
        let envelopes = envelopes.map(|(index, all)| if keeps(index) { *all } else { &[] });
        let mut slots = block.slots.clone();
        slots.resize(Slot::Manifest as usize, &[]);
        slots.push(slot);
        let header = block.header.clone();
        BlockParts { header, envelopes: envelopes.collect(), slots }.to_record_body()
    }

    pub fn is_in(block: &BlockParts) -> bool {
        block.slot(Slot::Manifest).starts_with(FORMAT)
    }

    /// Gives `None` unless the block has one that decodes, with a summary for each entry.
    pub fn read(block: &BlockParts<'a>) -> Option<Self> {
        let slot = block.slot(Slot::Manifest).strip_prefix(FORMAT)?;
        let (signature, rest) = slot.split_at_checked(SIGNATURE_BYTES)?;
        let mut reader = Reader(rest);
        let leaves = block.envelopes.iter().map(|_| reader.length_prefixed().ok());
        let leaves: Vec<_> = leaves.collect::<Option<_>>()?;
        let decoded =
            leaves.iter().map(|leaf| postcard::from_bytes::<(Digest, Summary)>(leaf).ok());
        let (envelope_digests, summaries) = decoded.collect::<Option<(Vec<_>, Vec<_>)>>()?;
        reader.0.is_empty().then_some(Self { summaries, envelope_digests, leaves, signature })
    }

    /// Says what is wrong with the block for a peer with these roles, and in which transaction.
    /// `digests` are the SHA-256 of each envelope that is not empty.
    pub fn check(
        &self,
        block: &BlockParts,
        feeder: &FeederPublicKey,
        roles: &[Role],
        digests: &[Digest],
    ) -> Result<(), (Option<usize>, &'static str)> {
        if !has_signed(feeder, &signed_bytes(block, &self.leaves), self.signature) {
            return Err((None, "the plan's feeder did not sign its summaries"));
        }
        let mut digests = digests.iter();
        for (index, (envelope, role)) in block.envelopes.iter().zip(roles).enumerate() {
            if envelope.is_empty() && role.duty == Duty::Judge {
                return Err((Some(index), "the transaction is this peer's, and was withheld"));
            }
            if !envelope.is_empty() && digests.next() != Some(&self.envelope_digests[index]) {
                return Err((Some(index), "the transaction is not the one that the feeder saw"));
            }
        }
        Ok(())
    }
}

impl<'a> Summary<'a> {
    /// Stands in for the transaction where its envelope is left out: it has an id, and no more.
    pub fn stand_in(&self) -> Transaction<'a> {
        let mut tx = Transaction { id: self.id.map(Into::into), ..Transaction::default() };
        tx.header.tx_id = self.id.filter(|_| !self.id_is_derived).unwrap_or_default();
        tx
    }
}

fn has_signed(feeder: &FeederPublicKey, message: &[u8], signature: &[u8]) -> bool {
    PublicKey::from_spki(&[ED25519_KEY_INFO, feeder].concat()).is_ok_and(|key| {
        verify(&Signed {
            key: &key,
            hash: MessageHash::Sha256,
            parts: [message, &[], &[]],
            signature,
        })
    })
}

fn signed_bytes(block: &BlockParts, leaves: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let count = (leaves.len() as u64).to_be_bytes();
    [FORMAT, &block.hash(), &count, &merkle_root(0, leaves)].concat()
}

/// The tree of RFC 9162 over BLAKE3. A leaf also covers its index.
fn merkle_root(first_index: u64, leaves: &[impl AsRef<[u8]>]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    match leaves {
        [] => &mut hasher,
        [leaf] => hasher.update(&[0]).update(&first_index.to_be_bytes()).update(leaf.as_ref()),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            let right = merkle_root(first_index + left.len() as u64, right);
            hasher.update(&[1]).update(&merkle_root(first_index, left)).update(&right)
        }
    }
    .finalize()
    .into()
}
