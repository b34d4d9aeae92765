//! What is to move, and how far it has come.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::cluster::{ClusterError, Division};
use crate::rules::{Filter, Peers, is_shared};

const PAGE_BYTES: usize = 4 << 20;

/// One move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// Tells it from a cancelled one of the same number.
    pub id: u64,
    /// The count of the cluster's moves once this one is decided.
    pub number: u64,
    /// What moves.
    pub chaincodes: Filter,
    /// Their owner so far.
    pub giver: usize,
    /// Their next owner.
    pub taker: usize,
    /// The taker is no member yet.
    pub taker_is_new: bool,
    /// The giver is left with nothing, and leaves.
    pub giver_retires: bool,
    /// Whether the history follows the state.
    pub with_history: bool,
    /// About how much is sent at a time.
    pub page_bytes: usize,
    /// Where the feeder records the move.
    pub trace: Option<PathBuf>,
    /// The block as of which the state is copied, once that is chosen.
    pub as_of: Option<u64>,
    /// The giver's last block, once that is agreed.
    pub last: Option<u64>,
    /// Of the division before the move.
    division: String,
}

impl Order {
    /// For chaincodes that have one owner. `taker` is a member, a peer on standby, or the next rank.
    pub fn of_chaincodes(now: &Division, names: &[String], taker: usize) -> Result<Self, Error> {
        if let Some(name) = names.iter().find(|name| is_shared(name)) {
            return Err(ClusterError::Unmovable(format!("every peer holds {name:?}")).into());
        }
        let owner = |name: &String| now.owners.of(name);
        let giver = names.first().map_or(now.owners.others, owner);
        if let Some(other) = names.iter().find(|name| owner(name) != giver) {
            let (first, second) = (&names[0], owner(other));
            let why = format!("peer {giver} has {first:?}, and peer {second} has {other:?}");
            return Err(ClusterError::Unmovable(why + "; a move has one giver").into());
        }
        Self::new(now, Filter::only(names), giver, taker)
    }

    /// For all that a member has.
    pub fn of_peer(now: &Division, giver: usize, taker: usize) -> Result<Self, Error> {
        now.require_rank(giver)?;
        if !now.is_member(giver) {
            return Err(ClusterError::Unmovable(format!("peer {giver} is on standby")).into());
        }
        Self::new(now, now.filter(giver), giver, taker)
    }

    fn new(now: &Division, chaincodes: Filter, giver: usize, taker: usize) -> Result<Self, Error> {
        if taker == giver {
            let why = format!("peer {taker} has {} already", chaincodes.listed());
            return Err(ClusterError::Unmovable(why).into());
        } else if taker != now.peers() {
            now.require_rank(taker)?;
        } else if taker == Peers::MAX {
            return Err(ClusterError::PeerCount(taker + 1).into());
        }
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            id: since.as_micros() as u64,
            number: now.moves() + 1,
            taker_is_new: !now.is_member(taker),
            giver_retires: now.filter(giver) == chaincodes,
            chaincodes,
            giver,
            taker,
            with_history: true,
            page_bytes: PAGE_BYTES,
            trace: None,
            as_of: None,
            last: None,
            division: hex::encode(now.digest),
        })
    }

    /// Whether the move is yet to be made on this division, or has led to it.
    pub(in crate::cluster) fn fits(&self, now: &Division) -> bool {
        match self.number.checked_sub(now.moves()) {
            Some(0) => self.last.is_some(),
            Some(1) => self.division == hex::encode(now.digest),
            _ => false,
        }
    }
}

/// What the feeder is at, in the order in which it comes to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "docs/regrouping.md has a row for each")]
pub enum Phase {
    #[default]
    Begin,
    Copy,
    Check,
    CatchUp,
    Fence,
    Drain,
    Switch,
    CopyHistory,
    CheckHistory,
    Finish,
}

/// Where a move stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MoveProgress {
    /// What is being done.
    pub phase: Phase,
    /// What this feeder has brought to the taker.
    pub bytes: u64,
    /// The block up to which the taker has the state.
    pub block: Option<u64>,
    /// The names that the giver has no key of, which may be misspelt.
    pub without_keys: Vec<String>,
    /// What holds the move up, if that has lasted.
    pub waiting_for: Option<String>,
    /// From the fences to the moment when every member had the new plan, if this feeder saw both.
    pub pause_seconds: Option<f64>,
}

/// Why the feeder is done with an order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MoveEnd {
    /// The taker owns the chaincodes.
    Done,
    /// The order was withdrawn in time, and nothing has changed.
    Cancelled,
    /// It cannot be made, and nothing has changed.
    Failed(String),
    /// The next run goes on with it.
    Suspended(String),
}
