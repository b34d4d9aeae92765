//! One line of a trace. `docs/traces.md` describes the format.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

pub(super) const FORMAT: u64 = 1;

#[derive(Deserialize)]
pub(super) struct Line {
    /// Channels are recorded side by side, each as a run of its own.
    pub run: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "action")]
pub(super) enum Event {
    Start(Start),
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
    Decide(Decide),
    Finish {
        batch: Vec<Position>,
    },
    Expose {
        block: u64,
        keys: Vec<Key>,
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
    /// The model does not describe this block, so nothing from it on can be checked.
    Unmodelled {
        block: u64,
        reason: String,
    },
    End {
        height: u64,
    },
}

#[derive(Deserialize)]
pub(super) struct Start {
    pub format: u64,
    pub channel: String,
    /// The number of the first block to be judged.
    pub height: u64,
    pub config: Option<u64>,
    /// The most blocks that may be in flight.
    pub window: u32,
}

#[derive(Deserialize)]
pub(super) struct Prepare {
    pub block: u64,
    /// The sequence number of the configuration that was used.
    pub config: Option<u64>,
    pub is_config: bool,
    /// The keys that define each chaincode of the block.
    pub definitions: BTreeMap<String, Vec<Key>>,
    pub txs: Vec<Transaction>,
}

#[derive(Deserialize)]
pub(super) struct Transaction {
    pub id: Option<String>,
    pub envelope: Code,
    pub structure: Code,
    pub write_set: Code,
    pub parts: Vec<Part>,
}

#[derive(Deserialize)]
pub(super) struct Part {
    pub namespace: String,
    pub needs_endorsement: bool,
    pub reads: Vec<Read>,
    pub ranges: Vec<Range>,
    pub hashed_reads: Vec<Read>,
    pub writes: Vec<Write>,
}

pub(super) type Read = (Key, Option<Position>);

#[derive(Deserialize)]
pub(super) struct Range {
    #[serde(flatten)]
    pub span: Span,
    /// Missing where the transaction holds hashes of its results, or results out of order.
    pub found: Option<Vec<Read>>,
}

/// Public keys from `start` up to `end`, which is left out. No `end` is the end of the namespace.
#[derive(Deserialize)]
pub(super) struct Span {
    pub namespace: String,
    pub start: String,
    pub end: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Write {
    pub key: Key,
    pub value: Change,
    pub policy: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Keep,
    Remove,
    Lose,
    Set(String),
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Look {
    Prior {
        key: Key,
        saw: Option<Entry>,
    },
    Latest {
        key: Key,
        saw: Option<Entry>,
    },
    Id {
        id: String,
        saw: Option<Position>,
    },
    Scan {
        #[serde(flatten)]
        span: Span,
        saw: Vec<(Key, Entry)>,
        /// The keys for which the dirty state had already answered.
        hidden: Vec<Key>,
    },
}

#[derive(Deserialize)]
pub(super) struct Decide {
    pub tx: Position,
    pub code: Code,
    /// The code rests on a recorded flag.
    pub assumed: bool,
    pub endorsements: BTreeMap<String, Endorsement>,
    /// For each range without `found`: the results that match it, if those of this run did.
    pub summaries: Vec<Option<Vec<Read>>>,
    pub updates: Vec<(Key, Entry)>,
    pub blocked: Vec<Key>,
    pub holds_id: bool,
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Endorsement {
    Met,
    Unmet,
    Undefined,
}

/// One version of a key. The value and the policy are digests, and no value is a delete.
#[derive(Deserialize, Clone)]
pub(super) struct Entry {
    pub version: Position,
    pub value: Option<String>,
    pub policy: Option<String>,
    pub expires_after: Option<u64>,
}

/// A block's number, and an index in it.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(pub u64, pub u64);

/// A namespace, a collection and a name, in Fabric's order.
#[derive(Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(pub String, pub Option<String>, pub String);

/// The name of a validation code. It goes into a module, so it must be no more than a name.
#[derive(Deserialize, Clone)]
#[serde(try_from = "String")]
pub(super) struct Code(pub String);

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(format!("{name:?} is not a validation code"));
        }
        Ok(Code(name))
    }
}

impl Span {
    pub fn first_key(&self) -> Key {
        Key(self.namespace.clone(), None, self.start.clone())
    }

    /// Whether `key`, which is not before the first key, lies inside.
    pub fn reaches(&self, Key(namespace, collection, name): &Key) -> bool {
        let is_before_end = self.end.as_ref().is_none_or(|end| name < end);
        *namespace == self.namespace && collection.is_none() && is_before_end
    }
}

impl Entry {
    pub fn is_live_in(&self, block: u64) -> bool {
        self.value.is_some() && self.expires_after.is_none_or(|last| block <= last)
    }
}

impl Event {
    pub fn action(&self) -> &'static str {
        match self {
            Event::Start(_) => "Restart",
            Event::Configure { .. } => "Configure",
            Event::Prepare(_) => "Prepare",
            Event::Admit { .. } => "Admit",
            Event::Dispatch { .. } => "Dispatch",
            Event::ReadDirty { .. } => "ReadDirty",
            Event::ReadStore { .. } => "ReadStore",
            Event::Decide(_) => "Decide",
            Event::Finish { .. } => "Finish",
            Event::Expose { .. } => "Expose",
            Event::Commit { .. } => "Commit",
            Event::Evict { .. } => "Evict",
            Event::Checkpoint { .. } => "Checkpoint",
            Event::Unmodelled { .. } => "Unmodelled",
            Event::End { .. } => "End",
        }
    }

    /// The block that the event belongs to. A batch may span several.
    pub fn block(&self) -> Option<u64> {
        match self {
            Event::Configure { block, .. }
            | Event::Prepare(Prepare { block, .. })
            | Event::Admit { block }
            | Event::Expose { block, .. }
            | Event::Commit { block }
            | Event::Evict { block }
            | Event::Checkpoint { block } => Some(*block),
            Event::ReadDirty { tx, .. }
            | Event::ReadStore { tx, .. }
            | Event::Decide(Decide { tx, .. }) => Some(tx.0),
            _ => None,
        }
    }

    /// Narrows the event to some blocks, and tells whether anything of it is left.
    pub fn keep_blocks(&mut self, is_kept: impl Fn(u64) -> bool) -> bool {
        match self {
            Event::Dispatch { batch } | Event::Finish { batch } if !batch.is_empty() => {
                batch.retain(|tx| is_kept(tx.0));
                !batch.is_empty()
            }
            _ => self.block().is_none_or(is_kept),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = self.action();
        match self {
            Event::Start(Start { height, .. }) | Event::End { height } => {
                write!(f, "{action} at height {height}")
            }
            Event::Dispatch { batch } | Event::Finish { batch } => {
                write!(f, "{action} of {}", super::some_of(batch))
            }
            Event::ReadDirty { tx, .. } | Event::ReadStore { tx, .. } => {
                write!(f, "{action} by {tx}")
            }
            Event::Decide(Decide { tx, code, .. }) => write!(f, "Decide {tx} as {}", code.0),
            _ => write!(f, "{action} of block {}", self.block().unwrap_or_default()),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key(namespace, None, name) => write!(f, "key {name:?} in {namespace:?}"),
            Key(namespace, Some(collection), hash) => {
                write!(f, "key hash {hash:?} of collection {collection:?} in {namespace:?}")
            }
        }
    }
}
