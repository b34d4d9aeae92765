//! Tells what a file holds from its first bytes.

use std::io;

use super::archive::Format;
use super::file::Name;
use super::input::Input;
use super::shape::{self, HASH_BYTES, MAX_VARINT_BYTES};
use super::{JoinedFrom, disguise};
use crate::ledger::proto::wire::{Reader, Value};
use crate::ledger::proto::{BlockHeader, BootstrapInfo, ChannelHeader, Message};
use crate::ledger::{BlockParts, Hash};

pub(super) const SNIFF_BYTES: usize = 4096;
const MAX_CHANNEL_NAME_BYTES: usize = 249;
/// The protobuf tags of fields 1 and 2 when they hold bytes or a message.
const FIELD_1: u8 = 0x0a;
const FIELD_2: u8 = 0x12;

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// A block file.
    Records(Start),
    /// One block, as protobuf.
    Single(Start),
    Bootstrap(JoinedFrom),
    Archive(Format),
    /// Blocks in a form that cannot be read, and what to tell the user.
    Unusable(String),
    Empty,
    /// Not blocks by the look of it, though it could be a block file whose start is damaged.
    Unknown,
}

/// What the beginning of a file's first block says.
#[derive(Clone, Debug)]
pub(super) struct Start {
    pub number: u64,
    pub hash: Hash,
    pub previous_hash: Option<Hash>,
    pub channel: Option<String>,
}

impl Start {
    fn new(header: BlockHeader, first_envelope: &[u8]) -> Self {
        Self {
            number: header.number,
            previous_hash: header.previous_hash.try_into().ok(),
            hash: BlockParts { header, ..BlockParts::default() }.hash(),
            channel: channel_of(first_envelope),
        }
    }
}

/// Looks at the start of `input` and consumes nothing.
pub(super) fn sniff(input: &mut Input, name: &Name) -> io::Result<Content> {
    let start = input.peek(SNIFF_BYTES)?;
    if name.is_bootstrap_info() {
        return Ok(bootstrap_info(start));
    }
    if let Some(content) = blocks(start) {
        return Ok(content);
    }
    if let Some(format) = Format::of(start) {
        return Ok(Content::Archive(format));
    }
    let otherwise = if start.is_empty() { Content::Empty } else { Content::Unknown };
    let why = disguise::explain(start, name);
    let fault = input.fault().filter(|_| name.says_blocks()).map(str::to_owned);
    Ok(why.or(fault).map_or(otherwise, Content::Unusable))
}

pub(super) fn blocks(start: &[u8]) -> Option<Content> {
    single_block(start).map(Content::Single).or_else(|| block_file(start).map(Content::Records))
}

fn single_block(start: &[u8]) -> Option<Start> {
    let mut reader = Reader(start);
    let Ok(Some((1, Value::Bytes(header)))) = reader.field() else { return None };
    let header = BlockHeader::decode(header).ok()?;
    if header.data_hash.len() != HASH_BYTES || reader.0.first().is_some_and(|&tag| tag != FIELD_2) {
        return None;
    }
    let envelope = enter(reader.0, FIELD_2).and_then(|data| enter(data, FIELD_1));
    Some(Start::new(header, envelope.unwrap_or_default()))
}

/// The first record's length may be the damaged part, so only what follows it counts.
fn block_file(start: &[u8]) -> Option<Start> {
    let apparent_width = shape::Prefix::parse(start).ok().map(|prefix| prefix.width);
    apparent_width.into_iter().chain((1..=MAX_VARINT_BYTES).rev()).find_map(|width| {
        let mut body = Reader(start.get(width..)?);
        let header = shape::header(&mut body).ok()?;
        let (_count, _length) = (body.varint().ok()?, body.varint().ok()?);
        // In text, the two lengths of the hashes are just spaces.
        let is_text = header.data_hash.is_ascii() && header.previous_hash.is_ascii();
        let has_headers = enter(body.0, FIELD_1).and_then(|payload| enter(payload, FIELD_1));
        (has_headers.is_some() && !is_text).then(|| Start::new(header, body.0))
    })
}

fn bootstrap_info(bytes: &[u8]) -> Content {
    match BootstrapInfo::decode(bytes) {
        Ok(info) if info.last_block_hash.len() == HASH_BYTES => Content::Bootstrap(JoinedFrom {
            last_block: info.last_block,
            last_block_hash: info.last_block_hash.to_vec(),
        }),
        _ => Content::Unusable("it does not say from which snapshot the peer joined".to_owned()),
    }
}

/// The channel that an envelope, or its beginning, names. Callers make file names of it, so any
/// name that is not harmless counts as none. Fabric's own rule is stricter still.
pub(super) fn channel_of(envelope: &[u8]) -> Option<String> {
    let payload = enter(envelope, FIELD_1)?;
    let channel_header = enter(enter(payload, FIELD_1)?, FIELD_1)?;
    let name = ChannelHeader::decode(channel_header).ok()?.channel_id;
    let is_harmless = name.len() <= MAX_CHANNEL_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    is_harmless.then(|| name.to_owned())
}

/// As much as there is of the field that `bytes` begin with, if it has this tag.
fn enter(bytes: &[u8], tag: u8) -> Option<&[u8]> {
    let mut reader = Reader(bytes.strip_prefix(&[tag])?);
    let length = reader.varint().ok()?;
    Some(reader.take(length).unwrap_or(reader.0))
}
