//! The feeder's calls for one order, and its waits.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::steps::Step;
use super::{MoveProgress, Mover, Order, Phase};
use crate::cluster::messages::{VERSION, encode};
use crate::cluster::transport::decode;
use crate::cluster::{NOTICE_AFTER, Refusal, Route};

const POLL: Duration = Duration::from_millis(5);

/// Why an attempt at the move ends early.
pub(super) enum Halt {
    /// It is worth starting from the top, for want of this.
    Again(String),
    Cancelled,
    Failed(String),
    Suspended(String),
}

pub(super) type Halted<T> = Result<T, Halt>;

impl From<String> for Halt {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

pub(super) struct Errand<'a> {
    pub mover: &'a Mover<'a>,
    pub order: Order,
    /// Until the move is decided, or undone.
    pub can_be_cancelled: bool,
    /// With the time of its last change.
    progress: Mutex<(MoveProgress, Instant)>,
}

impl<'a> Errand<'a> {
    pub fn new(mover: &'a Mover<'a>, order: Order) -> Self {
        let progress = MoveProgress::default();
        mover.office.tell(&progress);
        let progress = Mutex::new((progress, Instant::now()));
        Self { mover, order, can_be_cancelled: true, progress }
    }

    pub fn send(&self, rank: usize, step: &Step, rest: &[u8]) -> Halted<Vec<u8>> {
        let mut request = encode(&(VERSION, self.mover.channel, rank, &self.order, step));
        request.extend_from_slice(rest);
        self.mover.transport.call(rank, Route::Move, request).map_err(|why| halt(rank, why))
    }

    pub fn ask<R: DeserializeOwned>(&self, rank: usize, step: &Step, rest: &[u8]) -> Halted<R> {
        decode(&self.send(rank, step, rest)?).map_err(|why| halt(rank, why))
    }

    /// All at once, since the cluster may be standing still.
    pub fn ask_all<R: DeserializeOwned + Send>(
        &self,
        ranks: &[usize],
        step: &Step,
    ) -> Halted<Vec<R>> {
        thread::scope(|threads| {
            let calls = ranks.iter().map(|&rank| threads.spawn(move || self.ask(rank, step, &[])));
            let calls: Vec<_> = calls.collect();
            calls.into_iter().map(|call| call.join().expect("a call does not panic")).collect()
        })
    }

    /// A phase that is gone through again is no news.
    pub fn enter(&self, phase: Phase) {
        self.advance(|progress| progress.phase = phase.max(progress.phase));
    }

    pub fn advance(&self, change: impl FnOnce(&mut MoveProgress)) {
        let (progress, changed) = &mut *self.progress.lock();
        let before = progress.clone();
        change(progress);
        if *progress != before {
            progress.waiting_for = None;
            self.mover.office.tell(progress);
            *changed = Instant::now();
        }
    }

    /// Ends the attempt if the order is withdrawn, or the run is over.
    pub fn go_on(&self) -> Halted<()> {
        if self.can_be_cancelled && self.mover.office.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        match self.mover.board.state.lock().is_ending() {
            true => Err(Halt::Suspended("the run has ended".into())),
            false => Ok(()),
        }
    }

    /// A cluster with blocks to commit waits for a move for ever, and one without has its patience.
    pub fn wait_for(&self, what: &str) -> Halted<()> {
        self.go_on()?;
        thread::sleep(POLL);
        let (progress, changed) = &mut *self.progress.lock();
        let (held_up, settings) = (changed.elapsed(), self.mover.settings);
        if held_up >= NOTICE_AFTER / 5 && progress.waiting_for.as_deref() != Some(what) {
            progress.waiting_for = Some(what.into());
            self.mover.office.tell(progress);
        }
        match held_up >= settings.patience && self.mover.board.state.lock().blocks_have_ended {
            true => Err(Halt::Suspended(format!("it waited for {what}"))),
            false => Ok(()),
        }
    }
}

fn halt(rank: usize, why: Refusal) -> Halt {
    match why {
        Refusal::Unreachable(cause) => Halt::Again(format!("peer {rank} ({cause})")),
        Refusal::Refused(cause) => Halt::Failed(format!("peer {rank} refuses: {cause}")),
    }
}
