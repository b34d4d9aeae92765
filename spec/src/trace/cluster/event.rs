//! One line of a peer's trace. `docs/traces.md` describes the format.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::trace::event::{Code, Endorsement, Entry, Key, Position, Prepare, Read};

#[derive(Deserialize)]
pub(super) struct Line {
    pub peer: usize,
    pub clock: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "action")]
pub(super) enum Event {
    Join(Join),
    TakeBlock {
        /// Moves into the ledger once the traces are merged.
        #[serde(flatten)]
        block: Prepare,
        /// For each transaction, whether this peer has the envelope and so describes it.
        judges: Vec<bool>,
    },
    Vote(Vote),
    Receive {
        tx: Position,
        voter: usize,
    },
    Decide {
        tx: Position,
        code: Code,
        updates: Vec<(Key, Entry)>,
    },
    /// It comes before the checkpoint, which a crash may yet prevent.
    Commit {
        height: u64,
        txs: Vec<Position>,
        saved: String,
    },
    Unmodelled {
        block: u64,
        reason: String,
    },
    End {
        height: u64,
    },
    /// No process records it: it comes before each `Join` but the first.
    #[serde(skip)]
    Crash,
}

/// A process starts.
#[derive(Deserialize)]
pub(super) struct Join {
    pub format: u64,
    #[serde(flatten)]
    pub division: Division,
    /// The number of blocks in its store, whole or in part.
    pub height: u64,
    /// Names the checkpoint that it found.
    pub saved: String,
}

#[derive(Deserialize, Clone, PartialEq, Eq)]
pub(super) struct Division {
    pub channel: String,
    pub peers: usize,
    pub owners: BTreeMap<String, usize>,
    pub others: usize,
}

#[derive(Deserialize)]
pub(super) struct Vote {
    pub tx: Position,
    pub code: Code,
    pub assumed: bool,
    pub endorsements: BTreeMap<String, Endorsement>,
    pub summaries: Vec<Option<Vec<Read>>>,
}

impl Event {
    pub fn action(&self) -> &'static str {
        match self {
            Event::Join(_) => "Restart",
            Event::TakeBlock { .. } => "TakeBlock",
            Event::Vote(_) => "Vote",
            Event::Receive { .. } => "Receive",
            Event::Decide { .. } => "Decide",
            Event::Commit { .. } => "Commit",
            Event::Unmodelled { .. } => "Unmodelled",
            Event::End { .. } => "End",
            Event::Crash => "Crash",
        }
    }

    pub fn transaction(&self) -> Option<Position> {
        match self {
            Event::Vote(Vote { tx, .. }) | Event::Receive { tx, .. } | Event::Decide { tx, .. } => {
                Some(*tx)
            }
            _ => None,
        }
    }

    /// Narrows the event to the blocks before `end`, and tells whether anything of it is left.
    pub fn keep_blocks_before(&mut self, end: u64) -> bool {
        match self {
            Event::Commit { height, txs, .. } => {
                txs.retain(|tx| tx.0 < end);
                *height = end.min(*height);
            }
            Event::Join(Join { height, .. }) | Event::End { height } => *height = end.min(*height),
            Event::TakeBlock { block, .. } => return block.block < end,
            Event::Unmodelled { .. } => return false,
            Event::Crash => {}
            _ => return self.transaction().is_some_and(|tx| tx.0 < end),
        }
        true
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::TakeBlock { block, .. } => write!(f, "TakeBlock {}", block.block),
            Event::Vote(Vote { tx, code, .. }) => write!(f, "Vote on {tx} as {}", code.0),
            Event::Receive { tx, voter } => write!(f, "Receive of peer {voter}'s vote on {tx}"),
            Event::Decide { tx, code, .. } => write!(f, "Decide {tx} as {}", code.0),
            Event::Crash => write!(f, "Crash"),
            Event::Unmodelled { block, .. } => write!(f, "Unmodelled from block {block}"),
            Event::Join(Join { height, .. })
            | Event::Commit { height, .. }
            | Event::End { height } => {
                write!(f, "{} at height {height}", self.action())
            }
        }
    }
}
