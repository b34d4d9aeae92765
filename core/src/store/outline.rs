//! The bytes of a journal record. It is taken apart without copying, so skipping costs little.

pub(super) mod regroup;

use std::sync::Arc;

use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::contents::{BlockContents, SignerDigest, call_flags, id_flags};
use super::file::read_array;
use super::layout::flag;
use super::stored::{Call, Event, Sizes, StoredSet, StoredTransaction, VerdictRecord};
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::ledger::proto::{DecodeError, Message};
use crate::ledger::{Code, CollectionSet, KeyRange, KeyRef, NamespaceSet, Version};

const HAS_RECORDED: u64 = 1;
const ASSUMED: u64 = 2;
const HAS_EVIDENCE: u64 = 4;

type Decoded<T> = Result<T, DecodeError>;

pub(super) fn write_record(
    contents: &BlockContents,
    verdicts: &[VerdictRecord],
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(&contents.bytes);
    for &VerdictRecord { code, recorded, assumed, ref evidence } in verdicts {
        RawVerdict { code, recorded, assumed, evidence }.write(out);
    }
}

impl RawVerdict<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        let flags = flag(self.recorded.is_some(), HAS_RECORDED)
            | flag(self.assumed, ASSUMED)
            | flag(!self.evidence.is_empty(), HAS_EVIDENCE);
        put_varint(out, flags);
        out.push(self.code.0);
        out.extend(self.recorded.map(|code| code.0));
        if !self.evidence.is_empty() {
            put_length_prefixed(out, self.evidence);
        }
    }
}

pub(super) struct Outline<'a> {
    /// Each with its flags.
    ids: Vec<(u64, &'a [u8])>,
    pub parts: Vec<Part<'a>>,
    verdicts: Vec<RawVerdict<'a>>,
}

pub(super) struct Part<'a> {
    pub chaincode: &'a str,
    signers: &'a [SignerDigest],
    calls: &'a [u8],
    sets: &'a [u8],
}

pub(crate) struct RawVerdict<'a> {
    pub code: Code,
    pub recorded: Option<Code>,
    pub assumed: bool,
    pub evidence: &'a [u8],
}

pub(super) struct RawSet<'a> {
    pub tx: usize,
    pub namespace: &'a str,
    rank: u64,
    public: &'a [u8],
    collections: Vec<(&'a str, &'a [u8])>,
}

pub(super) struct RawCall<'a> {
    pub tx: usize,
    kind: i32,
    time: Option<(i64, i32)>,
    chaincode: &'a str,
    chaincode_version: &'a [u8],
    function: Option<&'a [u8]>,
    event: Option<(&'a [u8], &'a [u8])>,
    pub creator: &'a SignerDigest,
    pub endorsers: SmallVec<[&'a SignerDigest; 8]>,
    sizes: Sizes,
}

/// A question to the index of writes: who tried to change the keys in a range?
pub(crate) struct WriteSearch<'a> {
    range: KeyRange<'a>,
    collection: Option<&'a str>,
    /// Finds the range's start. Bytes that lack it need no decoding.
    prefix: Finder<'a>,
}

impl<'a> WriteSearch<'a> {
    /// Every key in the range must begin with its start.
    pub fn new(range: KeyRange<'a>, collection: Option<&'a str>) -> Self {
        Self { range, collection, prefix: Finder::new(range.start) }
    }

    pub fn namespace(&self) -> &str {
        self.range.namespace
    }

    pub fn covers(&self, key: KeyRef) -> bool {
        key.collection == self.collection && self.range.covers(KeyRef { collection: None, ..key })
    }

    fn may_be_in(&self, bytes: &[u8]) -> bool {
        self.prefix.find(bytes).is_some()
    }

    fn is_changed_by(&self, set: &RawSet) -> Decoded<bool> {
        let is_mentioned = match self.collection {
            Some(_) => set.collections.iter().any(|(_, hashed)| self.may_be_in(hashed)),
            None => self.may_be_in(set.public),
        };
        Ok(is_mentioned && set.decode()?.changes().any(|(key, _)| self.covers(key)))
    }
}

impl<'a> Outline<'a> {
    pub fn read(record: &'a [u8]) -> Decoded<Self> {
        let reader = &mut Reader(record);
        let ids = list(reader, read_id)?;
        let parts = list(reader, |reader| {
            Ok(Part {
                chaincode: text(reader.length_prefixed()?)?,
                signers: reader.length_prefixed()?.as_chunks().0,
                calls: reader.length_prefixed()?,
                sets: reader.length_prefixed()?,
            })
        })?;
        let verdicts = repeat(reader, ids.len() as u64, read_verdict)?;
        Ok(Self { ids, parts, verdicts })
    }

    pub fn transaction_count(&self) -> usize {
        self.ids.len()
    }

    /// The indexes of the invalid transactions that the search finds.
    pub fn failed_writers(&self, search: &WriteSearch) -> Decoded<Vec<usize>> {
        let parts = self.parts.iter().filter(|part| part.chaincode == search.range.namespace);
        let mut writers = Vec::new();
        for set in parts.filter(|part| search.may_be_in(part.sets)).flat_map(Part::sets) {
            let set = set?;
            let verdict = self.verdicts.get(set.tx).ok_or(DecodeError::Malformed)?;
            if verdict.code != Code::VALID && search.is_changed_by(&set)? {
                writers.push(set.tx);
            }
        }
        Ok(writers)
    }

    /// Without its call and its sets, which lie in the parts.
    pub fn transaction(&self, block: u64, tx: usize) -> Decoded<StoredTransaction> {
        let (flags, id) = self.ids[tx];
        let RawVerdict { code, recorded, assumed, evidence } = self.verdicts[tx];
        Ok(StoredTransaction {
            position: Version::new(block, tx as u64),
            id: match flags & !id_flags::DERIVED {
                id_flags::PACKED => Some(hex::encode(id)),
                id_flags::TEXT => Some(text(id)?.into()),
                _ => None,
            },
            id_is_derived: flags & id_flags::DERIVED != 0,
            verdict: VerdictRecord { code, recorded, assumed, evidence: evidence.into() },
            call: None,
            sets: Vec::new(),
        })
    }
}

impl<'a> Part<'a> {
    pub fn calls(&self) -> impl Iterator<Item = Decoded<RawCall<'a>>> {
        until_empty(self.calls, |reader| self.read_call(reader))
    }

    pub fn sets(&self) -> impl Iterator<Item = Decoded<RawSet<'a>>> {
        until_empty(self.sets, |reader| self.read_set(reader))
    }

    fn read_set(&self, reader: &mut Reader<'a>) -> Decoded<RawSet<'a>> {
        Ok(RawSet {
            tx: reader.varint()? as usize,
            namespace: self.chaincode,
            rank: reader.varint()?,
            public: reader.length_prefixed()?,
            collections: list(reader, |reader| {
                Ok((text(reader.length_prefixed()?)?, reader.length_prefixed()?))
            })?,
        })
    }

    fn read_call(&self, reader: &mut Reader<'a>) -> Decoded<RawCall<'a>> {
        let signer = |reader: &mut Reader| {
            self.signers.get(reader.varint()? as usize).ok_or(DecodeError::Malformed)
        };
        let (tx, flags) = (reader.varint()? as usize, reader.varint()?);
        let has = |flag| flags & flag != 0;
        Ok(RawCall {
            tx,
            kind: reader.varint()? as i32,
            time: match has(call_flags::HAS_TIME) {
                true => Some((reader.varint()? as i64, reader.varint()? as i32)),
                false => None,
            },
            chaincode: self.chaincode,
            chaincode_version: reader.length_prefixed()?,
            function: has(call_flags::HAS_FUNCTION)
                .then(|| reader.length_prefixed())
                .transpose()?,
            event: match has(call_flags::HAS_EVENT) {
                true => Some((reader.length_prefixed()?, reader.length_prefixed()?)),
                false => None,
            },
            creator: signer(reader)?,
            endorsers: {
                let mut endorsers = SmallVec::new();
                for _ in 0..reader.varint()? {
                    endorsers.push(signer(reader)?);
                }
                endorsers
            },
            sizes: Sizes {
                envelope_bytes: reader.varint()?,
                identity_bytes: reader.varint()?,
                signature_bytes: reader.varint()?,
                proposal_bytes: reader.varint()?,
                set_bytes: reader.varint()?,
            },
        })
    }
}

impl RawSet<'_> {
    pub fn decode(&self) -> Decoded<NamespaceSet<'_>> {
        let collections = (self.collections.iter())
            .map(|&(name, hashed)| Ok(CollectionSet { name, hashed: Message::decode(hashed)? }))
            .collect::<Decoded<_>>()?;
        Ok(NamespaceSet {
            name: self.namespace,
            public: Message::decode(self.public)?,
            collections,
        })
    }

    pub fn to_stored(&self) -> StoredSet {
        let collections = self.collections.iter().map(|&(name, set)| (name.into(), set.into()));
        StoredSet {
            namespace: self.namespace.into(),
            rank: self.rank,
            public: self.public.into(),
            collections: collections.collect(),
        }
    }
}

impl RawCall<'_> {
    pub fn to_stored(&self, creator: Arc<[u8]>, endorsers: Vec<Arc<[u8]>>) -> Decoded<Call> {
        let event = |(name, payload): (&[u8], &[u8])| -> Decoded<_> {
            Ok(Event { name: text(name)?.into(), payload: payload.into() })
        };
        Ok(Call {
            kind: self.kind,
            time: self.time,
            chaincode: self.chaincode.into(),
            chaincode_version: text(self.chaincode_version)?.into(),
            function: self.function.map(Vec::from),
            event: self.event.map(event).transpose()?,
            creator,
            endorsers,
            sizes: self.sizes,
        })
    }
}

fn read_id<'a>(reader: &mut Reader<'a>) -> Decoded<(u64, &'a [u8])> {
    let flags = reader.varint()?;
    let id = match flags & !id_flags::DERIVED {
        0 => &[],
        id_flags::PACKED => reader.take(32)?,
        id_flags::TEXT => reader.length_prefixed()?,
        _ => return Err(DecodeError::Malformed),
    };
    Ok((flags, id))
}

fn read_verdict<'a>(reader: &mut Reader<'a>) -> Decoded<RawVerdict<'a>> {
    let code = |reader: &mut Reader| read_array(reader).map(|[byte]| Code(byte));
    let flags = reader.varint()?;
    Ok(RawVerdict {
        code: code(reader)?,
        recorded: (flags & HAS_RECORDED != 0).then(|| code(reader)).transpose()?,
        assumed: flags & ASSUMED != 0,
        evidence: if flags & HAS_EVIDENCE != 0 { reader.length_prefixed()? } else { &[] },
    })
}

fn text(bytes: &[u8]) -> Decoded<&str> {
    str::from_utf8(bytes).map_err(|_| DecodeError::Malformed)
}

fn list<'a, T>(
    reader: &mut Reader<'a>,
    item: impl FnMut(&mut Reader<'a>) -> Decoded<T>,
) -> Decoded<Vec<T>> {
    let count = reader.varint()?;
    repeat(reader, count, item)
}

fn repeat<'a, T>(
    reader: &mut Reader<'a>,
    count: u64,
    mut item: impl FnMut(&mut Reader<'a>) -> Decoded<T>,
) -> Decoded<Vec<T>> {
    // Every item takes a byte or more, so a wrong count cannot exhaust memory.
    let mut items = Vec::with_capacity(reader.0.len().min(count as usize));
    for _ in 0..count {
        items.push(item(reader)?);
    }
    Ok(items)
}

/// The caller stops at the first error.
fn until_empty<'a, T>(
    bytes: &'a [u8],
    mut item: impl FnMut(&mut Reader<'a>) -> Decoded<T>,
) -> impl Iterator<Item = Decoded<T>> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(move || (!reader.0.is_empty()).then(|| item(&mut reader)))
}
