//! A block and its transactions, whether a source or a store holds them.

use std::borrow::Cow;

use fabreplay_crypto::sha256;
use foldhash::HashSet;

use super::identity::who;
use super::value::{Fields, named};
use crate::channel::Policy;
use crate::ledger::proto::{DecodeError, MetadataEntry};
use crate::ledger::{Block, Change, Code, Hash, KeyRef, NamespaceSet, Slot, Transaction, Version};
use crate::query::Action;
use crate::rules::{KEY_POLICY_ENTRY, Verdict};
use crate::source::Location;
use crate::store::{BlockInfo, StoredTransaction, VerdictRecord};

pub(super) struct ChainBlock {
    pub number: u64,
    pub hash: Hash,
    pub previous_hash: Vec<u8>,
    pub data_hash: Vec<u8>,
    pub recorded_commit_hash: Option<Vec<u8>>,
    pub size_bytes: u64,
    /// The block itself, which a store does not keep.
    pub raw: Option<(Block, Location)>,
    /// What the store has of it, if it was judged.
    pub judged: Option<(BlockInfo, Vec<StoredTransaction>)>,
}

/// What a store keeps of a transaction. What did not decode is empty.
#[derive(Default)]
pub(super) struct Entry<'a> {
    pub position: Version,
    /// The id that it uses up.
    pub id: Option<Cow<'a, str>>,
    /// Its header has no id.
    pub id_is_derived: bool,
    pub kind: i32,
    pub time: Option<(i64, i32)>,
    pub chaincode: &'a str,
    pub chaincode_version: &'a str,
    pub function: Option<&'a [u8]>,
    pub creator: &'a [u8],
    pub endorsers: Vec<&'a [u8]>,
    /// The name and the payload.
    pub event: Option<(&'a str, &'a [u8])>,
    pub sets: Vec<NamespaceSet<'a>>,
    pub size_bytes: u64,
    pub recorded: Option<Code>,
    pub verdict: Option<&'a VerdictRecord>,
    /// The envelope, which only a source has.
    pub bytes: Option<&'a [u8]>,
}

/// One listed write.
pub(super) struct Write<'a> {
    pub key: KeyRef<'a>,
    pub action: Action,
    pub value: Option<&'a [u8]>,
    pub metadata: &'a [MetadataEntry<'a>],
}

impl ChainBlock {
    pub fn read(block: Block, at: Location, stored: Option<Self>) -> Self {
        let parts = block.parts();
        let hash = parts.hash();
        Self {
            number: parts.number(),
            hash,
            previous_hash: parts.header.previous_hash.into(),
            data_hash: parts.header.data_hash.into(),
            recorded_commit_hash: parts.recorded_commit_hash().map(Into::into),
            size_bytes: block.size_bytes() as u64,
            judged: stored.and_then(|stored| stored.judged).filter(|(info, transactions)| {
                info.hash == hash && transactions.len() == parts.envelopes.len()
            }),
            raw: Some((block, at)),
        }
    }

    pub fn stored(info: BlockInfo, transactions: Vec<StoredTransaction>) -> Self {
        Self {
            number: info.number,
            hash: info.hash,
            previous_hash: info.previous_hash.clone(),
            data_hash: info.data_hash.clone(),
            recorded_commit_hash: info.recorded_commit_hash.clone(),
            size_bytes: info.size_bytes,
            raw: None,
            judged: Some((info, transactions)),
        }
    }

    pub fn envelopes(&self) -> Option<&[&[u8]]> {
        self.raw.as_ref().map(|(block, _)| &block.parts().envelopes[..])
    }

    pub fn computed_data_hash(&self) -> Option<Hash> {
        self.envelopes().map(sha256)
    }

    /// Ours.
    pub fn commit_hash(&self) -> Option<Hash> {
        self.judged.as_ref()?.0.commit_hash
    }

    pub fn transaction_count(&self) -> usize {
        self.envelopes().map_or(self.stored_transactions().len(), <[_]>::len)
    }

    /// As they were recorded, so perhaps none, or not one for each transaction.
    pub fn flags(&self) -> Vec<u8> {
        match &self.raw {
            Some((block, _)) => block.parts().slot(Slot::Flags).into(),
            None => {
                let recorded = self.stored_transactions().iter().flat_map(|tx| tx.verdict.recorded);
                recorded.map(|code| code.0).collect()
            }
        }
    }

    pub fn stored_transactions(&self) -> &[StoredTransaction] {
        self.judged.as_ref().map_or(&[], |(_, transactions)| transactions)
    }

    pub fn entries(&self) -> Result<Vec<Entry<'_>>, DecodeError> {
        let stored = self.stored_transactions();
        let Some((block, _)) = &self.raw else { return stored.iter().map(Entry::stored).collect() };
        let flags = block.parts().recorded_flags();
        let entry = |(index, bytes): (usize, _)| Entry {
            position: Version::new(self.number, index as u64),
            recorded: flags.map(|flags| Code(flags[index])),
            verdict: stored.get(index).map(|tx| &tx.verdict),
            ..Entry::decoded(Transaction::decode(bytes))
        };
        Ok(block.parts().envelopes.iter().copied().enumerate().map(entry).collect())
    }
}

impl<'a> Entry<'a> {
    fn decoded(tx: Transaction<'a>) -> Self {
        Self {
            id_is_derived: tx.header.tx_id.is_empty(),
            kind: tx.header.kind,
            time: tx.header.timestamp.as_ref().map(|time| (time.seconds, time.nanos)),
            chaincode: tx.chaincode(),
            chaincode_version: tx.action.executed.as_ref().map_or("", |id| id.version),
            function: tx.function(),
            creator: tx.signature_header.creator,
            endorsers: tx.action.endorsements.iter().map(|signed| signed.endorser).collect(),
            event: tx.action.event.map(|event| (event.name, event.payload)),
            sets: tx.action.namespaces,
            size_bytes: tx.bytes.len() as u64,
            bytes: Some(tx.bytes),
            id: tx.id,
            ..Self::default()
        }
    }

    fn stored(tx: &'a StoredTransaction) -> Result<Self, DecodeError> {
        let entry = Self {
            position: tx.position,
            id: tx.id.as_deref().map(Cow::Borrowed),
            id_is_derived: tx.id_is_derived,
            sets: tx.sets.iter().map(|set| set.decode()).collect::<Result<_, _>>()?,
            recorded: tx.verdict.recorded,
            verdict: Some(&tx.verdict),
            ..Self::default()
        };
        let Some(call) = &tx.call else { return Ok(entry) };
        Ok(Self {
            kind: call.kind,
            time: call.time,
            chaincode: &call.chaincode,
            chaincode_version: &call.chaincode_version,
            function: call.function.as_deref(),
            creator: &call.creator,
            endorsers: call.endorsers.iter().map(|identity| &identity[..]).collect(),
            event: call.event.as_ref().map(|event| (&event.name[..], &event.payload[..])),
            size_bytes: call.sizes.envelope_bytes,
            ..entry
        })
    }

    /// The id in its header.
    pub fn txid(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| !self.id_is_derived)
    }

    /// Our verdict.
    pub fn code(&self) -> Option<Code> {
        self.verdict.map(|verdict| verdict.code)
    }

    pub fn is_assumed(&self) -> Option<bool> {
        self.verdict.map(|verdict| verdict.assumed)
    }

    pub fn reason(&self) -> Option<String> {
        Verdict::reason_in(&self.verdict?.evidence).map(|reason| reason.to_string())
    }

    /// By our verdict, or else by the peer's.
    pub fn is_known_invalid(&self) -> bool {
        self.code().or(self.recorded).is_some_and(|code| code != Code::VALID)
    }

    /// Fabric's name for the type in its header.
    pub fn kind_name(&self) -> String {
        const NAMES: [&str; 7] = [
            "MESSAGE",
            "CONFIG",
            "CONFIG_UPDATE",
            "ENDORSER_TRANSACTION",
            "ORDERER_TRANSACTION",
            "DELIVER_SEEK_INFO",
            "CHAINCODE_PACKAGE",
        ];
        let name = usize::try_from(self.kind).ok().and_then(|kind| NAMES.get(kind));
        name.map_or_else(|| format!("UNKNOWN_{}", self.kind), |&name| name.into())
    }

    /// Who asked for what, and when.
    pub fn call(&self) -> Fields {
        fields! {
            "position": self.position,
            "txid": self.txid(),
            "time": self.time,
            "chaincode": named(self.chaincode),
            "function": self.function,
            "creator": who(self.creator),
        }
    }

    /// Our verdict and the peer's.
    pub fn verdicts(&self) -> Fields {
        fields! {
            "code": self.code(),
            "recorded_code": self.recorded,
            "assumed": self.is_assumed(),
        }
    }

    pub fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        self.sets.iter().flat_map(writes_in)
    }
}

pub(super) fn writes_in<'a>(set: &'a NamespaceSet) -> impl Iterator<Item = Write<'a>> {
    let purges = set.collections.iter().flat_map(|collection| {
        let purges = collection.hashed.writes.iter().filter(|write| write.is_purge);
        purges.map(|write| (Some(collection.name), write.key_hash))
    });
    let purged: HashSet<_> = purges.collect();
    set.changes().map(move |(key, change)| {
        let (action, value, metadata) = match change {
            Change::Value(value) => (Action::Write, Some(value), &[][..]),
            Change::Delete if purged.contains(&(key.collection, key.name)) => {
                (Action::Purge, None, &[][..])
            }
            Change::Delete => (Action::Delete, None, &[][..]),
            Change::Metadata(entries) => (Action::SetMetadata, None, entries),
        };
        Write { key, action, value, metadata }
    })
}

impl Write<'_> {
    /// The policy that it gives its key, in Fabric's policy language.
    pub fn endorsement_policy(&self) -> Option<String> {
        Policy::describe(self.metadata.iter().rfind(|entry| entry.name == KEY_POLICY_ENTRY)?.value)
    }
}
