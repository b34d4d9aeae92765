//! What one peer copies to another, as a stream of records that is cut into pages.
//!
//! The bodies of the pages, end to end, are the same wherever the cuts fall. So the giver needs to
//! remember nothing, and one digest covers the copy however often it was resumed.

use serde::{Deserialize, Serialize};

use super::layout;
use super::tree::Record;
use super::{Result, StoreError};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::ledger::{Key, KeyRef, Update, Version};
use crate::rules::{Filter, is_shared};

/// In a parcel only: a block's number, to its `BlockInfo` and its record in the journal.
pub(super) const JOURNAL: &[u8] = b"j";

const SECTION: u64 = 0;
const RECORD: u64 = 1;

/// A part of a store. But for the signers, no commit after block `through` changes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parcel {
    pub chaincodes: Filter,
    pub through: u64,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    /// Each key's newest version. `with_common` adds what every peer holds: ids and definitions.
    State { with_common: bool },
    /// The versions that the state as of this block has outdated, and the journal.
    History { as_of: u64 },
    /// The certificates that the journal names.
    Signers,
    /// Every version, for a trace.
    Versions,
}

/// A place between two records of a parcel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cursor {
    #[default]
    Start,
    After {
        section: Vec<u8>,
        key: Vec<u8>,
        version: Version,
    },
    End,
}

impl Cursor {
    pub(super) fn section(&self) -> &[u8] {
        if let Self::After { section, .. } = self { section } else { &[] }
    }

    /// The key before it, as long as that is a chaincode's. Those come first, in order.
    pub fn key(&self) -> Option<Key> {
        let Self::After { section, key, .. } = self else { return None };
        key_in(section, key)
    }
}

fn key_in(section: &[u8], name: &[u8]) -> Option<Key> {
    let (namespace, collection) = layout::partition(section).filter(|it| !is_shared(&it.0))?;
    Some(KeyRef { namespace: &namespace, collection: collection.as_deref(), name }.to_key())
}

/// The records between two cursors.
pub(crate) struct Page<'a> {
    pub from: Cursor,
    pub to: Cursor,
    pub body: &'a [u8],
}

impl<'a> Page<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let cursors = postcard::to_stdvec(&(&self.from, &self.to)).expect("a cursor is plain data");
        [&cursors, self.body].concat()
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let ((from, to), body) = postcard::take_from_bytes(bytes).ok()?;
        Some(Self { from, to, body })
    }

    /// The versions of chaincodes' keys in it.
    pub fn updates(&self) -> Option<Vec<Update>> {
        let (mut reader, mut section, mut updates) =
            (Reader(self.body), self.from.section(), Vec::new());
        while !reader.0.is_empty() {
            match Item::read(&mut reader).ok()? {
                Item::Section(next) => section = next,
                Item::Record(Record { key, version, value }) => {
                    if let Some(key) = key_in(section, key) {
                        updates
                            .push(Update { key, entry: layout::read_entry(version, value).ok()? });
                    }
                }
            }
        }
        Some(updates)
    }
}

/// Writes the stream.
#[derive(Default)]
pub(super) struct Packer {
    pub body: Vec<u8>,
    section: Vec<u8>,
}

impl Packer {
    pub fn after(cursor: &Cursor) -> Self {
        Self { body: Vec::new(), section: cursor.section().into() }
    }

    #[inline]
    pub fn push(&mut self, section: &[u8], record: Record) {
        let out = &mut self.body;
        if section != self.section {
            section.clone_into(&mut self.section);
            put_varint(out, SECTION);
            put_length_prefixed(out, section);
        }
        put_varint(out, RECORD);
        put_length_prefixed(out, record.key);
        put_varint(out, record.version.block);
        put_varint(out, record.version.tx);
        put_length_prefixed(out, record.value);
    }
}

enum Item<'a> {
    Section(&'a [u8]),
    Record(Record<'a>),
}

impl<'a> Item<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        match (reader.varint()?, reader.length_prefixed()?) {
            (SECTION, section) => Ok(Self::Section(section)),
            (RECORD, key) => {
                let version = Version::new(reader.varint()?, reader.varint()?);
                Ok(Self::Record(Record { key, version, value: reader.length_prefixed()? }))
            }
            _ => Err(DecodeError::Malformed),
        }
    }
}

/// Reads the stream from the bodies of its pages, a section at a time.
pub(super) struct Unpacker<'a> {
    bodies: &'a mut dyn Iterator<Item = Result<Vec<u8>>>,
    undecodable: &'a dyn Fn() -> StoreError,
    body: Vec<u8>,
    read: usize,
    next_section: Option<Vec<u8>>,
}

impl<'a> Unpacker<'a> {
    pub fn new(
        bodies: &'a mut dyn Iterator<Item = Result<Vec<u8>>>,
        undecodable: &'a dyn Fn() -> StoreError,
    ) -> Self {
        Self { bodies, undecodable, body: Vec::new(), read: 0, next_section: None }
    }

    /// Passes over what is left of the one before.
    pub fn next_section(&mut self) -> Result<Option<Vec<u8>>> {
        self.for_each(|_| Ok(()))?;
        Ok(self.next_section.take())
    }

    /// The records up to the next section.
    pub fn for_each(&mut self, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
        while self.next_section.is_none() {
            let mut reader = Reader(&self.body[self.read..]);
            if reader.0.is_empty() {
                let Some(body) = self.bodies.next().transpose()? else { break };
                (self.body, self.read) = (body, 0);
                continue;
            }
            match Item::read(&mut reader).map_err(|_| (self.undecodable)())? {
                Item::Section(section) => self.next_section = Some(section.into()),
                Item::Record(record) => take(record)?,
            }
            self.read = self.body.len() - reader.0.len();
        }
        Ok(())
    }
}
