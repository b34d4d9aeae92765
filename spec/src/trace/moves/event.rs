//! One line of a move's trace. `docs/traces.md` describes the format.

use std::fmt;

use serde::Deserialize;

use crate::trace::event::{Entry, Key};

#[derive(Deserialize)]
pub(super) struct Line {
    pub r#move: u64,
    pub format: u64,
    #[serde(flatten)]
    pub event: Event,
}

pub(super) type Versions = Vec<(Key, Entry)>;

/// Between two keys of the copy.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Place {
    Start,
    After(Key),
    Rest,
    End,
}

#[derive(Deserialize, Clone, PartialEq)]
pub(super) struct Begin {
    pub channel: String,
    pub members: Vec<u8>,
    pub giver: u8,
    pub taker: u8,
    pub as_of: u64,
}

#[derive(Deserialize)]
#[serde(tag = "action")]
pub(super) enum Event {
    Begin(Begin),
    Commit { peer: u8, block: u64 },
    Fetch { to: Place, versions: Versions },
    Staged { to: Place },
    Install { versions: Versions },
    CatchUp { first: u64, last: u64, versions: Versions },
    Fence { peer: u8, block: u64, taken: Option<u64> },
    FixHandOver { last: u64 },
    Adopt { peer: u8, last: u64 },
    Ledger { versions: Versions },
    Switch { last: u64 },
    Finish { versions: Versions },
}

impl Event {
    pub fn action(&self) -> &'static str {
        match self {
            Event::Begin(_) => "Begin",
            Event::Commit { .. } => "Commit",
            Event::Fetch { .. } => "Fetch",
            Event::Staged { .. } => "Staged",
            Event::Install { .. } => "Install",
            Event::CatchUp { .. } => "CatchUp",
            Event::Fence { .. } => "Fence",
            Event::FixHandOver { .. } => "FixHandOver",
            Event::Adopt { .. } => "Adopt",
            Event::Ledger { .. } => "Ledger",
            Event::Switch { .. } => "Switch",
            Event::Finish { .. } => "Finish",
        }
    }

    pub fn versions(&self) -> &[(Key, Entry)] {
        match self {
            Event::Fetch { versions, .. }
            | Event::Install { versions }
            | Event::CatchUp { versions, .. }
            | Event::Ledger { versions }
            | Event::Finish { versions } => versions,
            _ => &[],
        }
    }

    /// The blocks at whose ends it looks.
    pub fn blocks(&self) -> Vec<u64> {
        match *self {
            Event::Begin(Begin { as_of: block, .. }) | Event::Commit { block, .. } => vec![block],
            Event::CatchUp { first, last, .. } => vec![first.saturating_sub(1), last],
            Event::Fence { block, taken, .. } => taken.into_iter().chain([block]).collect(),
            Event::FixHandOver { last } | Event::Adopt { last, .. } | Event::Switch { last } => {
                vec![last, last.saturating_add(1)]
            }
            _ => Vec::new(),
        }
    }

    /// What the model asks of it, apart from the versions that it shows.
    pub fn rule(&self) -> &'static str {
        match self {
            Event::Begin(_) => "one copy, as of a block that the giver has resolved",
            Event::Commit { .. } => "no member past its fence, and no giver past its last block",
            Event::Fetch { .. } => "the next page of a copy that has begun",
            Event::Staged { .. } => "the pages that were sent, or all but the last",
            Event::Install { .. } => "a whole copy, at a taker that has reached its block",
            Event::CatchUp { .. } => "blocks that the giver has resolved and the taker has reached",
            Event::Fence { .. } => {
                "one fence for each member, after the copy is installed and not behind the member"
            }
            Event::FixHandOver { .. } => "the highest fence, once every member has one",
            Event::Adopt { .. } => "the block that was fixed, at a member with a fence",
            Event::Switch { .. } => {
                "a change once every member has adopted that block and is at it"
            }
            Event::Ledger { .. } | Event::Finish { .. } => {
                "an end once the taker has caught up with the giver's last block"
            }
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.action())?;
        match self {
            Event::Begin(Begin { as_of, .. }) => write!(f, " as of block {as_of}"),
            Event::Commit { peer, block }
            | Event::Fence { peer, block, .. }
            | Event::Adopt { peer, last: block } => write!(f, " of peer {peer} at block {block}"),
            Event::CatchUp { first, last, .. } => write!(f, " with blocks {first} to {last}"),
            Event::FixHandOver { last } | Event::Switch { last } => {
                write!(f, " after block {last}")
            }
            _ => Ok(()),
        }
    }
}
