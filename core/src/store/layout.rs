//! The sections of the two trees, and the bytes of their keys and values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Result;
use super::file::{Extent, read_array};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::ledger::{Entry, Hash, Version};

/// In the main tree: a block's number, big-endian, to its [`BlockInfo`] and place in the journal.
pub(super) const BLOCKS: &[u8] = b"b";
/// In the main tree: a signer's digest, to a zero byte and the serialized identity.
pub(super) const SIGNERS: &[u8] = b"c";
/// In the main tree: the entries of `confighistory.data` in the snapshot that it started from.
pub(super) const COLLECTION_HISTORY: &[u8] = b"h";
/// In the main tree: a block's number, big-endian, to the votes that a sparse peer cast in it.
pub(super) const VOTES: &[u8] = b"v";
/// In the id tree: the first use of each id.
pub(super) const PACKED_IDS: &[u8] = b"i";
pub(super) const TEXT_IDS: &[u8] = b"t";
/// In the id tree: those two, and each one's [`repeats_of`].
pub(super) const ID_SECTIONS: [&[u8]; 4] = [PACKED_IDS, TEXT_IDS, b"I", b"T"];

/// The section for further uses of the ids in this one, which would make the first slow to find.
pub(super) fn repeats_of(section: &[u8]) -> Option<&'static [u8]> {
    ID_SECTIONS[..2].iter().position(|first| *first == section).map(|kind| ID_SECTIONS[kind + 2])
}

/// In the main tree: the name of a key of one namespace or collection, to an [`Entry`].
pub(super) fn state_section(namespace: &str, collection: Option<&str>) -> SmallVec<[u8; 64]> {
    let mut section = SmallVec::from_slice(b"s");
    section.extend_from_slice(namespace.as_bytes());
    if let Some(collection) = collection {
        // No UTF-8 text has this byte.
        section.push(0xff);
        section.extend_from_slice(collection.as_bytes());
    }
    section
}

/// The namespace and the collection of a [`state_section`]; `None` for any other section.
pub(super) fn partition(section: &[u8]) -> Option<(String, Option<String>)> {
    let names = section.strip_prefix(b"s")?.splitn(2, |&byte| byte == 0xff);
    let mut names = names.map(|name| String::from_utf8_lossy(name).into_owned());
    Some((names.next()?, names.next()))
}

/// A transaction id as a key of the id tree. Within a section, keys sort as a snapshot lists ids.
pub(super) enum IdKey {
    /// The usual 64 lower-case hexadecimal digits.
    Packed([u8; 32]),
    /// The length, big-endian, and the text.
    Text(Vec<u8>),
}

const ID_LENGTH_BYTES: usize = size_of::<u64>();

impl IdKey {
    pub fn new(id: &str) -> Self {
        pack(id.as_bytes()).map(Self::Packed).unwrap_or_else(|| {
            Self::Text([&(id.len() as u64).to_be_bytes(), id.as_bytes()].concat())
        })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Packed(bytes) => bytes,
            Self::Text(bytes) => bytes,
        }
    }

    /// The section that has the first use of each id.
    pub fn section(&self) -> &'static [u8] {
        if matches!(self, Self::Packed(_)) { PACKED_IDS } else { TEXT_IDS }
    }

    pub fn repeats_section(&self) -> &'static [u8] {
        repeats_of(self.section()).expect("it is a section of ids")
    }

    /// Without the length.
    pub fn body(&self) -> &[u8] {
        match self {
            Self::Packed(bytes) => bytes,
            Self::Text(bytes) => &bytes[ID_LENGTH_BYTES..],
        }
    }
}

pub(super) fn unpack_id(key: &[u8]) -> Vec<u8> {
    let mut digits = vec![0; 2 * key.len()];
    hex::encode_to_slice(key, &mut digits).expect("there are two digits for each byte");
    digits
}

pub(super) fn text_of_id(key: &[u8]) -> Vec<u8> {
    key.get(ID_LENGTH_BYTES..).unwrap_or_default().into()
}

fn pack(id: &[u8]) -> Option<[u8; 32]> {
    let digits: &[u8; 64] = id.try_into().ok()?;
    // Without branches, so that it compiles to vector instructions.
    let is_digit = |c: u8| (c.wrapping_sub(b'0') < 10) | (c.wrapping_sub(b'a') < 6);
    let value = |c: u8| (c & 0xf) + 9 * (c >> 6);
    let is_hex = digits.iter().fold(true, |all, &c| all & is_digit(c));
    is_hex.then(|| std::array::from_fn(|i| value(digits[2 * i]) << 4 | value(digits[2 * i + 1])))
}

const HAS_VALUE: u64 = 1;
const HAS_METADATA: u64 = 2;
const EXPIRES: u64 = 4;

pub(super) fn flag(is_set: bool, flag: u64) -> u64 {
    if is_set { flag } else { 0 }
}

/// All but the version, which is part of the record's place.
pub(super) fn write_entry(entry: &Entry, out: &mut Vec<u8>) {
    let flags = flag(entry.value.is_some(), HAS_VALUE)
        | flag(entry.metadata.is_some(), HAS_METADATA)
        | flag(entry.expires_after.is_some(), EXPIRES);
    put_varint(out, flags);
    entry.expires_after.inspect(|&block| put_varint(out, block));
    entry.metadata.as_ref().inspect(|metadata| put_length_prefixed(out, metadata));
    out.extend_from_slice(entry.value.as_deref().unwrap_or_default());
}

pub(super) fn read_entry(version: Version, bytes: &[u8]) -> Result<Entry, DecodeError> {
    let mut reader = Reader(bytes);
    let flags = reader.varint()?;
    let expires_after = (flags & EXPIRES != 0).then(|| reader.varint()).transpose()?;
    let metadata = (flags & HAS_METADATA != 0).then(|| reader.length_prefixed()).transpose()?;
    let value = (flags & HAS_VALUE != 0).then(|| Arc::from(reader.0));
    Ok(Entry { version, value, metadata: metadata.map(Arc::from), expires_after })
}

/// What the store keeps of a block as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BlockInfo {
    pub number: u64,
    pub hash: Hash,
    pub previous_hash: Vec<u8>,
    pub data_hash: Vec<u8>,
    /// Ours.
    pub commit_hash: Option<Hash>,
    pub recorded_commit_hash: Option<Vec<u8>>,
    pub size_bytes: u64,
    pub transactions: u64,
    /// The block that holds the configuration in force.
    pub config_block: u64,
}

const HAS_COMMIT_HASH: u64 = 1;
const HAS_RECORDED_COMMIT_HASH: u64 = 2;

pub(super) fn write_block(info: &BlockInfo, in_journal: Extent, out: &mut Vec<u8>) {
    let flags = flag(info.commit_hash.is_some(), HAS_COMMIT_HASH)
        | flag(info.recorded_commit_hash.is_some(), HAS_RECORDED_COMMIT_HASH);
    put_varint(out, flags);
    out.extend_from_slice(&info.hash);
    put_length_prefixed(out, &info.previous_hash);
    put_length_prefixed(out, &info.data_hash);
    out.extend(info.commit_hash.iter().flatten());
    info.recorded_commit_hash.as_ref().inspect(|hash| put_length_prefixed(out, hash));
    for number in [info.size_bytes, info.transactions, info.config_block] {
        put_varint(out, number);
    }
    in_journal.write(out);
}

pub(super) fn read_block(
    version: Version,
    bytes: &[u8],
) -> Result<(BlockInfo, Extent), DecodeError> {
    let reader = &mut Reader(bytes);
    let flags = reader.varint()?;
    let info = BlockInfo {
        number: version.block,
        hash: read_array(reader)?,
        previous_hash: reader.length_prefixed()?.into(),
        data_hash: reader.length_prefixed()?.into(),
        commit_hash: (flags & HAS_COMMIT_HASH != 0).then(|| read_array(reader)).transpose()?,
        recorded_commit_hash: (flags & HAS_RECORDED_COMMIT_HASH != 0)
            .then(|| reader.length_prefixed().map(Vec::from))
            .transpose()?,
        size_bytes: reader.varint()?,
        transactions: reader.varint()?,
        config_block: reader.varint()?,
    };
    Ok((info, Extent::read(reader)?))
}
