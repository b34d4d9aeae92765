//! A peer's side of a move. The feeder leads it: see `cluster/moving`.

mod answers;
mod pages;
mod staging;
mod takeover;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;

use self::staging::Staging;
pub(super) use self::takeover::History;
use super::Peer;
use crate::Error;
use crate::audit::{MissingHistory, Record};
use crate::cluster::{Division, Refusal};
use crate::store::{ChannelStore, Store};

pub(super) struct Moving {
    /// The store's folder.
    path: PathBuf,
    /// A move may remove or rename that folder, which must then hold no other channel.
    is_sole_channel: bool,
    staging: Mutex<Staging>,
    gate: Mutex<Gate>,
    /// `None` once the driver has ended.
    chores: Mutex<Option<Vec<Chore>>>,
    /// The peer has a new plan, and ends in order to open again under it.
    pub has_new_plan: AtomicBool,
    pub missing_history: Mutex<MissingHistory>,
}

struct Gate {
    /// The first block that the peer has not taken, in this process or saved by an earlier one.
    height: u64,
    fence: Option<u64>,
}

/// A checkpoint that only the driver can write, with the history to put in it, if any.
pub(super) struct Chore {
    pub history: Option<History>,
    /// Gets the last block that is resolved, and now saved.
    pub done: SyncSender<Option<u64>>,
}

impl Moving {
    /// If the division is one that a move has led to, this first brings the store in line with it.
    pub fn open(
        (path, root): (&Path, &Store),
        store: &ChannelStore,
        (division, rank): (&Division, usize),
    ) -> Result<Self, Error> {
        let mut staging = Staging::open(path)?;
        let number = staging.memo.as_ref().map(|memo| memo.order.number);
        if number == Some(division.moves()) {
            takeover::change_owners(&mut staging, store, (division, rank))?;
        }
        let fence = staging.fence().filter(|_| number == Some(division.moves() + 1));
        let missing = Record::load(store, division.channel())?.missing_history().clone();
        Ok(Self {
            path: path.into(),
            is_sole_channel: !root.has_channel_other_than(division.channel()),
            staging: Mutex::new(staging),
            gate: Mutex::new(Gate { height: store.received_height(), fence }),
            chores: Mutex::new(Some(Vec::new())),
            has_new_plan: AtomicBool::new(false),
            missing_history: Mutex::new(missing),
        })
    }

    /// Whether the block lies before any fence. If so it counts as taken.
    pub fn admits(&self, block: u64) -> bool {
        let mut gate = self.gate.lock();
        let is_admitted = gate.fence.is_none_or(|fence| block <= fence);
        if is_admitted {
            gate.height = gate.height.max(block + 1);
        }
        is_admitted
    }

    pub fn take_chores(&self) -> Vec<Chore> {
        self.chores.lock().as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn refuse_chores(&self) {
        *self.chores.lock() = None;
    }
}

impl Peer {
    /// Waits to be a member, or to be released. A store that got no block does not stay behind.
    pub(super) fn stand_by(&self) {
        while !self.is_ending() {
            self.bell.wait(Duration::from_secs(1));
        }
        let Moving { path, is_sole_channel, staging, .. } = &self.moving;
        if *is_sole_channel && self.store.tip().is_none() && staging.lock().memo.is_none() {
            _ = fs::remove_dir_all(path);
        }
    }

    /// The first block as of which it has the chaincode's state, or with `None` all of its state.
    pub(super) fn known_from(&self, chaincode: Option<&str>) -> Option<u64> {
        self.moving.missing_history.lock().known_from(chaincode)
    }

    /// Waits for a checkpoint, and gives its last resolved block.
    fn save(&self, history: Option<History>) -> Result<Option<u64>, Refusal> {
        if !self.is_member() {
            return Ok(self.store.height().checked_sub(1));
        }
        let (done, saved) = sync_channel(1);
        let chore = Chore { history, done };
        match &mut *self.moving.chores.lock() {
            Some(chores) => chores.push(chore),
            None => drop(chore),
        }
        self.bell.ring();
        saved.recv().map_err(|_| Refusal::Unreachable("it is ending".into()))
    }
}
