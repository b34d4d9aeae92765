//! A block, in the two encodings that Fabric uses.

use fabreplay_crypto::sha256;
use self_cell::self_cell;

use super::Hash;
use super::proto::wire::{self, Reader};
use super::proto::{
    BlockHeader, BlockMessage, DecodeError, LastConfig, Message, Metadata, OrdererBlockMetadata,
};

/// The slots of a block's metadata, which no hash covers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Signatures = 0,
    LastConfig = 1,
    Flags = 2,
    CommitHash = 4,
    /// Our own, in a sparse block.
    Manifest = 5,
}

/// Why bytes are not the body of a block-file record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RecordError {
    #[error("the block ends early")]
    Truncated,
    #[error("the bytes are not a block")]
    Malformed,
    #[error("the block takes only {used} of the record's bytes")]
    Trailing { used: usize },
}

impl From<DecodeError> for RecordError {
    fn from(error: DecodeError) -> Self {
        if error == DecodeError::Truncated { Self::Truncated } else { Self::Malformed }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockParts<'a> {
    pub header: BlockHeader<'a>,
    pub envelopes: Vec<&'a [u8]>,
    pub slots: Vec<&'a [u8]>,
}

impl<'a> BlockParts<'a> {
    /// Reads the body of a block-file record. A body shows where it ends, so `Trailing` tells the
    /// true length of a record whose declared one is wrong.
    pub fn from_record_body(body: &'a [u8]) -> Result<Self, RecordError> {
        let mut reader = Reader(body);
        let number = reader.varint()?;
        let (data_hash, previous_hash) = (reader.length_prefixed()?, reader.length_prefixed()?);
        let mut list = || -> Result<Vec<_>, DecodeError> {
            (0..reader.varint()?).map(|_| reader.length_prefixed()).collect()
        };
        let (envelopes, slots) = (list()?, list()?);
        if !reader.0.is_empty() {
            return Err(RecordError::Trailing { used: body.len() - reader.0.len() });
        }
        Ok(Self { header: BlockHeader { number, previous_hash, data_hash }, envelopes, slots })
    }

    /// Reads a single block, as `peer channel fetch` saves it.
    pub fn from_protobuf(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let block = BlockMessage::decode(bytes)?;
        Ok(Self {
            header: block.header.ok_or(DecodeError::Malformed)?,
            envelopes: block.data.unwrap_or_default().items,
            slots: block.metadata.unwrap_or_default().items,
        })
    }

    pub fn to_record_body(&self) -> Vec<u8> {
        let content: usize = self.envelopes.iter().chain(&self.slots).map(|x| x.len() + 4).sum();
        let mut body = Vec::with_capacity(content + 100);
        wire::put_varint(&mut body, self.header.number);
        wire::put_length_prefixed(&mut body, self.header.data_hash);
        wire::put_length_prefixed(&mut body, self.header.previous_hash);
        for list in [&self.envelopes, &self.slots] {
            wire::put_varint(&mut body, list.len() as u64);
            list.iter().for_each(|item| wire::put_length_prefixed(&mut body, item));
        }
        body
    }

    pub fn number(&self) -> u64 {
        self.header.number
    }

    /// The block's hash, which covers its header alone.
    pub fn hash(&self) -> Hash {
        sha256(&[&header_bytes(&self.header)])
    }

    /// A missing slot reads as empty.
    pub fn slot(&self, slot: Slot) -> &'a [u8] {
        self.slots.get(slot as usize).copied().unwrap_or_default()
    }

    /// The codes that a peer recorded, if there is one for each transaction.
    pub fn recorded_flags(&self) -> Option<&'a [u8]> {
        Some(self.slot(Slot::Flags)).filter(|flags| flags.len() == self.envelopes.len())
    }

    /// The commit hash that a peer recorded. A slot that does not decode is returned too, short of
    /// a hash's length, so that it compares as wrong: not as missing, and never as right.
    pub fn recorded_commit_hash(&self) -> Option<&'a [u8]> {
        let slot = self.slot(Slot::CommitHash);
        let value = Metadata::decode(slot).map(|metadata| metadata.value).unwrap_or_default();
        [value, &slot[..slot.len().min(size_of::<Hash>() - 1)]]
            .into_iter()
            .find(|bytes| !bytes.is_empty())
    }

    /// The newest configuration block, this one included, according to the orderer.
    pub fn last_config(&self) -> Option<u64> {
        let signed = Metadata::decode(self.slot(Slot::Signatures)).ok()?.value;
        if signed.is_empty() {
            let unsigned = Metadata::decode(self.slot(Slot::LastConfig)).ok()?.value;
            return Some(LastConfig::decode(unsigned).ok()?.index);
        }
        Some(OrdererBlockMetadata::decode(signed).ok()?.last_config?.index)
    }
}

self_cell! {
    /// A block that owns its bytes.
    pub(crate) struct Block {
        owner: Vec<u8>,
        #[covariant]
        dependent: BlockParts,
    }
    impl {Debug}
}

impl Block {
    pub fn from_record_body(body: Vec<u8>) -> Result<Self, RecordError> {
        Self::try_new(body, |body| BlockParts::from_record_body(body))
    }

    pub fn from_protobuf(bytes: Vec<u8>) -> Result<Self, DecodeError> {
        Self::try_new(bytes, |bytes| BlockParts::from_protobuf(bytes))
    }

    /// The blocks of whole records, one after another.
    pub fn read_records(bytes: &[u8]) -> Option<Vec<Self>> {
        let (mut reader, mut blocks) = (Reader(bytes), Vec::new());
        while !reader.0.is_empty() {
            blocks.push(Self::from_record_body(reader.length_prefixed().ok()?.into()).ok()?);
        }
        Some(blocks)
    }

    pub fn parts(&self) -> &BlockParts<'_> {
        self.borrow_dependent()
    }

    pub fn number(&self) -> u64 {
        self.parts().number()
    }

    pub fn size_bytes(&self) -> usize {
        self.borrow_owner().len()
    }
}

impl Clone for Block {
    fn clone(&self) -> Self {
        Self::from_record_body(self.parts().to_record_body())
            .expect("a block decodes its own record")
    }
}

/// The DER form of a header, which is what is hashed and signed.
pub(crate) fn header_bytes(header: &BlockHeader) -> Vec<u8> {
    const INTEGER: u8 = 0x02;
    const OCTET_STRING: u8 = 0x04;
    const SEQUENCE: u8 = 0x30;

    // DER integers are signed: one more bit than the number needs, in whole bytes.
    let number_bytes = (64 - header.number.leading_zeros() as usize) / 8 + 1;
    let number = u128::from(header.number).to_be_bytes();
    let fields = [
        der_element(INTEGER, &number[16 - number_bytes..]),
        der_element(OCTET_STRING, header.previous_hash),
        der_element(OCTET_STRING, header.data_hash),
    ];
    der_element(SEQUENCE, &fields.concat())
}

pub(crate) fn der_element(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len() as u64;
    if length < 0x80 {
        return [&[tag, length as u8], content].concat();
    }
    let digits = &length.to_be_bytes()[length.leading_zeros() as usize / 8..];
    [&[tag, 0x80 | digits.len() as u8], digits, content].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn header_numbers_are_minimal_signed_integers() {
        for (number, der) in [
            (0, "020100"),
            (127, "02017f"),
            (128, "02020080"),
            (256, "02020100"),
            (u64::MAX, "020900ffffffffffffffff"),
        ] {
            let header = header_bytes(&BlockHeader { number, ..BlockHeader::default() });
            assert_eq!(hex::encode(&header[2..]), format!("{der}04000400"));
        }
    }

    #[test]
    fn a_record_body_knows_its_own_length() {
        let body = b"\x07\x01d\x01p\x02\x01a\x02bc\x01\x00";
        let block = BlockParts::from_record_body(body).unwrap();
        assert_eq!(block.header, BlockHeader { number: 7, previous_hash: b"p", data_hash: b"d" });
        assert_eq!(block.envelopes, [&b"a"[..], b"bc"]);
        assert_eq!(block.to_record_body(), body);

        let longer = [&body[..], b"more"].concat();
        let used = body.len();
        assert_eq!(BlockParts::from_record_body(&longer), Err(RecordError::Trailing { used }));
        for cut in 0..used {
            assert_eq!(BlockParts::from_record_body(&body[..cut]), Err(RecordError::Truncated));
        }
    }
}
