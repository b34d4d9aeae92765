//! The journal: a record for each block, with its ids, a part for each chaincode, and its verdicts.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::contents::{BlockContents, SignerDigest, call_flags, id_flags};
use super::file::{DataFile, read_array};
use super::layout::{self, SIGNERS, flag};
use super::stored::{Call, Event, Sizes, StoredSet, StoredTransaction, VerdictRecord};
use super::tree::{Records, Tree};
use super::{Result, StoreError};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::ledger::{Code, Version};

const HAS_RECORDED: u64 = 1;
const ASSUMED: u64 = 2;
const HAS_EVIDENCE: u64 = 4;

/// A reader forgets the signers that it has looked up once they are this many.
const MAX_SIGNERS_REMEMBERED: usize = 4096;

pub(super) fn write_record(
    contents: &BlockContents,
    verdicts: &[VerdictRecord],
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(&contents.bytes);
    for verdict in verdicts {
        let flags = flag(verdict.recorded.is_some(), HAS_RECORDED)
            | flag(verdict.assumed, ASSUMED)
            | flag(!verdict.evidence.is_empty(), HAS_EVIDENCE);
        put_varint(out, flags);
        out.push(verdict.code.0);
        out.extend(verdict.recorded.map(|code| code.0));
        if !verdict.evidence.is_empty() {
            put_length_prefixed(out, &verdict.evidence);
        }
    }
}

/// The transactions of some blocks, read a block at a time. It ends after an error.
pub(super) struct Transactions<'a> {
    main: &'a Tree,
    /// An error in setting out is handed over as the first item.
    source: Option<Result<(Arc<DataFile>, Records)>>,
    block: std::vec::IntoIter<StoredTransaction>,
    signers: HashMap<SignerDigest, Arc<[u8]>>,
}

impl<'a> Transactions<'a> {
    /// `source` is the journal, and the wanted records of the section of blocks.
    pub fn new(main: &'a Tree, source: Result<(Arc<DataFile>, Records)>) -> Self {
        Self { main, source: Some(source), block: Default::default(), signers: HashMap::default() }
    }

    fn next_block(&mut self) -> Result<Option<Vec<StoredTransaction>>> {
        let Some((journal, mut blocks)) = self.source.take().transpose()? else { return Ok(None) };
        let Some(record) = blocks.next()? else { return Ok(None) };
        let undecodable = |_| journal.undecodable();
        let (info, extent) =
            layout::read_block(record.version, record.value).map_err(undecodable)?;
        let bytes = journal.read(0, extent)?;
        let (mut transactions, parts) = read_record(info.number, &bytes).map_err(undecodable)?;
        for part in parts {
            let digests = part.signers.as_chunks().0.iter();
            let signers = digests.map(|d| self.signer(d, &journal)).collect::<Result<Vec<_>>>()?;
            part.attach(&signers, &mut transactions).map_err(undecodable)?;
        }
        transactions.iter_mut().for_each(|tx| tx.sets.sort_by_key(|set| set.rank));
        self.source = Some(Ok((journal, blocks)));
        Ok(Some(transactions))
    }

    fn signer(&mut self, digest: &SignerDigest, journal: &DataFile) -> Result<Arc<[u8]>> {
        if let Some(identity) = self.signers.get(digest) {
            return Ok(identity.clone());
        }
        let identity =
            self.main.newest(SIGNERS, digest, |_, value| value.get(1..).map(Arc::from))?;
        let identity: Arc<[u8]> = identity.flatten().ok_or_else(|| {
            StoreError::damaged(&journal.path, "a record names a signer that is not stored")
        })?;
        if self.signers.len() == MAX_SIGNERS_REMEMBERED {
            self.signers.clear();
        }
        self.signers.insert(*digest, identity.clone());
        Ok(identity)
    }
}

impl Iterator for Transactions<'_> {
    type Item = Result<StoredTransaction>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(transaction) = self.block.next() {
                return Some(Ok(transaction));
            }
            match self.next_block().transpose()? {
                Ok(block) => self.block = block.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

type Decoded<T> = Result<T, DecodeError>;

struct Part<'a> {
    chaincode: CompactString,
    signers: &'a [u8],
    calls: &'a [u8],
    sets: &'a [u8],
}

fn list<'a, T>(
    reader: &mut Reader<'a>,
    mut item: impl FnMut(&mut Reader<'a>) -> Decoded<T>,
) -> Decoded<Vec<T>> {
    (0..reader.varint()?).map(|_| item(reader)).collect()
}

fn text(reader: &mut Reader) -> Decoded<CompactString> {
    CompactString::from_utf8(reader.length_prefixed()?).map_err(|_| DecodeError::Malformed)
}

fn bytes(reader: &mut Reader) -> Decoded<Vec<u8>> {
    reader.length_prefixed().map(Vec::from)
}

fn read_record(block: u64, record: &[u8]) -> Decoded<(Vec<StoredTransaction>, Vec<Part<'_>>)> {
    let reader = &mut Reader(record);
    let ids = list(reader, read_id)?;
    let parts = list(reader, |reader| {
        Ok(Part {
            chaincode: text(reader)?,
            signers: reader.length_prefixed()?,
            calls: reader.length_prefixed()?,
            sets: reader.length_prefixed()?,
        })
    })?;
    let transactions = (0..).zip(ids).map(|(index, (id, id_is_derived))| {
        let (position, verdict) = (Version::new(block, index), read_verdict(reader)?);
        Ok(StoredTransaction { position, id, id_is_derived, verdict, call: None, sets: Vec::new() })
    });
    Ok((transactions.collect::<Decoded<_>>()?, parts))
}

fn read_id(reader: &mut Reader) -> Decoded<(Option<String>, bool)> {
    let flags = reader.varint()?;
    let id = match flags & !id_flags::DERIVED {
        0 => None,
        id_flags::PACKED => Some(hex::encode(reader.take(32)?)),
        id_flags::TEXT => Some(text(reader)?.into()),
        _ => return Err(DecodeError::Malformed),
    };
    Ok((id, flags & id_flags::DERIVED != 0))
}

fn read_verdict(reader: &mut Reader) -> Decoded<VerdictRecord> {
    let code = |reader: &mut Reader| read_array(reader).map(|[byte]| Code(byte));
    let flags = reader.varint()?;
    Ok(VerdictRecord {
        code: code(reader)?,
        recorded: (flags & HAS_RECORDED != 0).then(|| code(reader)).transpose()?,
        assumed: flags & ASSUMED != 0,
        evidence: if flags & HAS_EVIDENCE != 0 { bytes(reader)? } else { Vec::new() },
    })
}

impl Part<'_> {
    fn attach(&self, signers: &[Arc<[u8]>], block: &mut [StoredTransaction]) -> Decoded<()> {
        let reader = &mut Reader(self.calls);
        while !reader.0.is_empty() {
            let tx = block.get_mut(reader.varint()? as usize).ok_or(DecodeError::Malformed)?;
            tx.call = Some(self.read_call(reader, signers)?);
        }
        let reader = &mut Reader(self.sets);
        while !reader.0.is_empty() {
            let tx = block.get_mut(reader.varint()? as usize).ok_or(DecodeError::Malformed)?;
            tx.sets.push(StoredSet {
                namespace: self.chaincode.clone(),
                rank: reader.varint()?,
                public: bytes(reader)?,
                collections: list(reader, |reader| Ok((text(reader)?, bytes(reader)?)))?,
            });
        }
        Ok(())
    }

    fn read_call(&self, reader: &mut Reader, signers: &[Arc<[u8]>]) -> Decoded<Call> {
        let signer = |reader: &mut Reader| {
            signers.get(reader.varint()? as usize).cloned().ok_or(DecodeError::Malformed)
        };
        let flags = reader.varint()?;
        let has = |flag| flags & flag != 0;
        Ok(Call {
            kind: reader.varint()? as i32,
            time: match has(call_flags::HAS_TIME) {
                true => Some((reader.varint()? as i64, reader.varint()? as i32)),
                false => None,
            },
            chaincode: self.chaincode.clone(),
            chaincode_version: text(reader)?,
            function: has(call_flags::HAS_FUNCTION).then(|| bytes(reader)).transpose()?,
            event: match has(call_flags::HAS_EVENT) {
                true => Some(Event { name: text(reader)?, payload: bytes(reader)? }),
                false => None,
            },
            creator: signer(reader)?,
            endorsers: list(reader, signer)?,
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
