//! The lines of a trace. `docs/traces.md` describes them, and `spec/src/trace` reads them.

use std::collections::BTreeMap;

use fabreplay_crypto::sha256;
use serde::Serialize;

use crate::ledger::{self, KeyRange, KeyRef, Version};

pub(crate) const FORMAT: u64 = 1;
/// Enough to tell the values of a ledger apart.
const DIGEST_BYTES: usize = 12;

#[derive(Serialize)]
#[serde(tag = "action")]
pub(in crate::engine) enum Event<'a> {
    Start {
        format: u64,
        channel: &'a str,
        height: u64,
        config: Option<u64>,
        window: usize,
    },
    Configure {
        block: u64,
        config: u64,
    },
    Prepare(Prepare),
    Admit {
        block: u64,
    },
    Dispatch {
        batch: Vec<Position>,
    },
    ReadDirty {
        tx: Position,
        looks: Vec<Look>,
    },
    ReadStore {
        tx: Position,
        looks: Vec<Look>,
    },
    Decide {
        tx: Position,
        code: String,
        assumed: bool,
        endorsements: BTreeMap<String, Endorsement>,
        summaries: Vec<Option<Vec<Read>>>,
        updates: Vec<(KeyName, Entry)>,
        blocked: Vec<KeyName>,
        holds_id: bool,
    },
    Finish {
        batch: Vec<Position>,
    },
    Expose {
        block: u64,
        keys: Vec<KeyName>,
    },
    Commit {
        block: u64,
    },
    Evict {
        block: u64,
    },
    Checkpoint {
        block: u64,
    },
    Unmodelled {
        block: u64,
        reason: &'static str,
    },
    End {
        height: u64,
    },
}

#[derive(Serialize)]
pub(in crate::engine) struct Prepare {
    pub block: u64,
    pub config: Option<u64>,
    pub is_config: bool,
    pub definitions: BTreeMap<String, Vec<KeyName>>,
    pub txs: Vec<Transaction>,
}

#[derive(Serialize)]
pub(in crate::engine) struct Transaction {
    pub id: Option<String>,
    pub envelope: String,
    pub structure: String,
    pub write_set: String,
    pub parts: Vec<Part>,
}

#[derive(Serialize, Default)]
pub(in crate::engine) struct Part {
    pub namespace: String,
    pub needs_endorsement: bool,
    pub reads: Vec<Read>,
    pub ranges: Vec<Range>,
    pub hashed_reads: Vec<Read>,
    pub writes: Vec<Write>,
}

pub(in crate::engine) type Read = (KeyName, Option<Position>);

#[derive(Serialize)]
pub(in crate::engine) struct Range {
    #[serde(flatten)]
    pub span: Span,
    pub found: Option<Vec<Read>>,
}

#[derive(Serialize, PartialEq)]
pub(in crate::engine) struct Span {
    pub namespace: String,
    pub start: String,
    pub end: Option<String>,
}

#[derive(Serialize)]
pub(in crate::engine) struct Write {
    pub key: KeyName,
    pub value: Change,
    pub policy: Change,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::engine) enum Change {
    Keep,
    Remove,
    /// Removed, though the transaction has no metadata write for the key.
    Lose,
    Set(String),
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::engine) enum Endorsement {
    Met,
    Unmet,
    Undefined,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(in crate::engine) enum Look {
    Prior {
        key: KeyName,
        saw: Option<Entry>,
    },
    Latest {
        key: KeyName,
        saw: Option<Entry>,
    },
    Id {
        id: String,
        saw: Option<Position>,
    },
    Scan {
        #[serde(flatten)]
        span: Span,
        saw: Vec<(KeyName, Entry)>,
        hidden: Vec<KeyName>,
    },
}

/// Whether a read is of the state before the reader's block, or before the reader.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Moment {
    Prior,
    Latest,
}

#[derive(Serialize)]
pub(crate) struct Entry {
    version: Position,
    value: Option<String>,
    policy: Option<String>,
    expires_after: Option<u64>,
}

#[derive(Serialize, Clone, Copy)]
pub(in crate::engine) struct Position(u64, u64);

/// A namespace, a collection, and a name or its hash in hexadecimal.
#[derive(Serialize, PartialEq)]
pub(in crate::engine) struct KeyName(String, Option<String>, String);

impl Look {
    pub fn key(moment: Moment, key: KeyRef, saw: &Option<ledger::Entry>) -> Self {
        let (key, saw) = (KeyName::of(key), saw.as_ref().map(Entry::of));
        match moment {
            Moment::Prior => Self::Prior { key, saw },
            Moment::Latest => Self::Latest { key, saw },
        }
    }

    pub fn id(id: &str, saw: &Option<Version>) -> Self {
        Self::Id { id: id.into(), saw: saw.map(Position::of) }
    }

    /// `hidden` is what the dirty state has answered for already.
    pub fn scan<N: AsRef<[u8]>>(
        range: KeyRange,
        saw: &[(N, ledger::Entry)],
        hidden: &[(N, ledger::Entry)],
    ) -> Self {
        let key = |name: &N| KeyName::in_range(range, name.as_ref());
        Self::Scan {
            span: Span::of(range),
            saw: saw.iter().map(|(name, entry)| (key(name), Entry::of(entry))).collect(),
            hidden: hidden.iter().map(|(name, _)| key(name)).collect(),
        }
    }

    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Prior { key, .. }, Self::Prior { key: other, .. })
            | (Self::Latest { key, .. }, Self::Latest { key: other, .. }) => key == other,
            (Self::Id { id, .. }, Self::Id { id: other, .. }) => id == other,
            (Self::Scan { span, .. }, Self::Scan { span: other, .. }) => span == other,
            _ => false,
        }
    }
}

impl Entry {
    pub fn of(entry: &ledger::Entry) -> Self {
        Self {
            version: Position::of(entry.version),
            value: entry.value.as_deref().map(digest),
            policy: entry.metadata.as_deref().map(digest),
            expires_after: entry.expires_after,
        }
    }
}

impl Position {
    pub fn of(version: Version) -> Self {
        Self(version.block, version.tx)
    }
}

impl KeyName {
    pub fn of(key: KeyRef) -> Self {
        let name = if key.collection.is_some() { hex::encode(key.name) } else { text(key.name) };
        Self(key.namespace.into(), key.collection.map(Into::into), name)
    }

    pub fn in_range(range: KeyRange, name: &[u8]) -> Self {
        Self::of(KeyRef { namespace: range.namespace, collection: None, name })
    }
}

impl Span {
    pub fn of(range: KeyRange) -> Self {
        Self {
            namespace: range.namespace.into(),
            start: text(range.start),
            end: range.end.map(text),
        }
    }
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(&sha256(&[bytes])[..DIGEST_BYTES])
}

/// Public keys are strings in Fabric's messages, so nothing is lost.
fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
