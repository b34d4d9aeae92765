//! Letters on their way in and out. The driver never waits for one to arrive.

use std::mem;
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::audit::Terms;
use crate::cluster::messages::Letter;
use crate::cluster::transport::Line;
use crate::cluster::{Division, RETRY_PAUSE, Refusal, Route};

/// More letters or ballots than this are dropped. Whoever needs them will ask again.
const MAX_WAITING: usize = 1 << 12;

pub(super) struct Post {
    rank: usize,
    others: Vec<usize>,
    incoming: Mutex<Vec<Letter>>,
    /// By rank.
    outboxes: Vec<(Mutex<Outbox>, Condvar)>,
}

#[derive(Default)]
struct Outbox {
    letter: Option<Letter>,
    is_closed: bool,
    /// Why the last letter did not arrive.
    failure: Option<Refusal>,
    knows_we_finished: bool,
}

impl Post {
    pub fn new(rank: usize, division: &Division) -> Self {
        let outboxes = (0..division.peers()).map(|_| Default::default()).collect();
        let others = division.members().filter(|other| *other != rank).collect();
        Self { rank, others, incoming: Mutex::default(), outboxes }
    }

    pub fn others(&self) -> impl Iterator<Item = usize> {
        self.others.iter().copied()
    }

    pub fn deliver(&self, letter: Letter) -> Result<(), String> {
        if !self.others().any(|rank| rank == letter.from) {
            return Err(format!("it has no fellow of rank {}", letter.from));
        }
        let mut incoming = self.incoming.lock();
        if incoming.len() < MAX_WAITING {
            incoming.push(letter);
        }
        Ok(())
    }

    pub fn collect(&self) -> Vec<Letter> {
        mem::take(&mut self.incoming.lock())
    }

    /// Adds to the next letter for a peer.
    pub fn write(&self, to: usize, add: impl FnOnce(&mut Letter)) {
        if !self.others.contains(&to) {
            return;
        }
        let (outbox, filled) = &self.outboxes[to];
        let mut outbox = outbox.lock();
        let letter = outbox.letter.get_or_insert(Letter { from: self.rank, ..Letter::default() });
        add(letter);
        letter.ballots.truncate(MAX_WAITING);
        filled.notify_one();
    }

    pub fn failure(&self, to: usize) -> Option<Refusal> {
        self.outboxes[to].0.lock().failure.clone()
    }

    pub fn knows_we_finished(&self, to: usize) -> bool {
        self.outboxes[to].0.lock().knows_we_finished
    }

    /// Carries letters to one peer until the post is closed, and then the last one.
    pub fn carry(&self, line: Line, terms: &Terms) {
        let (outbox, filled) = &self.outboxes[line.rank];
        loop {
            let mut waiting = outbox.lock();
            filled.wait_while(&mut waiting, |outbox| outbox.letter.is_none() && !outbox.is_closed);
            let Some(letter) = waiting.letter.take() else { return };
            drop(waiting);
            let failure = line.call::<()>(Route::Letter, &(terms, &letter)).err();
            let has_failed = failure.is_some();
            let mut after = outbox.lock();
            after.knows_we_finished |= letter.is_finished && !has_failed;
            after.failure = failure;
            drop(after);
            if has_failed {
                thread::sleep(RETRY_PAUSE);
            }
        }
    }

    pub fn close(&self) {
        for (outbox, filled) in &self.outboxes {
            outbox.lock().is_closed = true;
            filled.notify_one();
        }
    }
}
