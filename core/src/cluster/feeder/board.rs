//! What the conductor shares with the threads that talk to the peers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::Checked;
use crate::Error;
use crate::cluster::Division;
use crate::cluster::lookahead::Bell;
use crate::cluster::messages::BlockResult;

pub(in crate::cluster) struct Board {
    pub state: Mutex<State>,
    /// Wakes the conductor.
    pub bell: Bell,
}

pub(in crate::cluster) struct State {
    pub division: Division,
    /// The number of the first block that is not assembled.
    pub height: u64,
    /// The blocks from there on that the peers may have.
    pub(super) blocks: VecDeque<Arc<Checked>>,
    /// The final height, once that is known.
    pub end: Option<u64>,
    pub is_over: bool,
    pub failure: Option<Error>,
    /// The last time that any peer took a block or gave a result.
    pub last_news: Instant,
    /// Of the members, by rank.
    pub(super) peers: BTreeMap<usize, Standing>,
    /// Every block is assembled, and only a move keeps the run going.
    pub blocks_have_ended: bool,
    /// A move waits until the feeder's store has this block on disk.
    pub to_save: Option<u64>,
}

#[derive(Default)]
pub(super) struct Standing {
    /// From the board's height on.
    pub results: VecDeque<Arc<BlockResult>>,
    /// Why no more will come.
    pub obstacle: Option<String>,
    /// Why the last call got no answer.
    pub silence: Option<String>,
    /// It has every block up to the end on disk.
    pub is_finished: bool,
}

impl Board {
    pub fn new(height: u64, division: Division) -> Self {
        let state = State {
            division,
            height,
            blocks: VecDeque::new(),
            end: None,
            is_over: false,
            failure: None,
            last_news: Instant::now(),
            peers: BTreeMap::new(),
            blocks_have_ended: false,
            to_save: None,
        };
        Self { state: Mutex::new(state), bell: Bell::default() }
    }

    /// Forgets all that the peers have said, and gives the division under which they now work.
    pub(super) fn begin_term(&self) -> Division {
        let mut state = self.state.lock();
        state.peers = state.division.members().map(|rank| (rank, Standing::default())).collect();
        state.last_news = Instant::now();
        state.division.clone()
    }

    pub fn ask_to_save(&self, block: u64) {
        self.state.lock().to_save = Some(block);
        self.bell.ring();
    }

    /// Ends the term. No peer may have passed the last block that was assembled.
    pub fn switch_to(&self, division: Division) {
        self.state.lock().division = division;
        self.bell.ring();
    }
}

impl State {
    pub(super) fn peer(&mut self, rank: usize) -> &mut Standing {
        self.peers.get_mut(&rank).expect("only a member has a liaison")
    }

    pub(super) fn goes_on_under(&self, division: &Division) -> bool {
        !self.is_over && self.division.moves() == division.moves()
    }

    /// The peers are being told to finish, or have been given up.
    pub fn is_ending(&self) -> bool {
        self.is_over || self.end.is_some()
    }
}
