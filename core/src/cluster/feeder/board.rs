//! What the conductor shares with the threads that talk to the peers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::Checked;
use crate::Error;
use crate::cluster::lookahead::Bell;
use crate::cluster::messages::BlockResult;

pub(super) struct Board {
    pub state: Mutex<State>,
    /// Wakes the conductor.
    pub bell: Bell,
}

pub(super) struct State {
    /// The number of the first block that is not assembled.
    pub height: u64,
    /// The blocks from there on that the peers may have.
    pub blocks: VecDeque<Arc<Checked>>,
    /// The final height, once that is known.
    pub end: Option<u64>,
    pub is_over: bool,
    pub failure: Option<Error>,
    /// The last time that any peer took a block or gave a result.
    pub last_news: Instant,
    /// By rank.
    pub peers: Vec<Standing>,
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
    pub fn new(height: u64, peers: usize) -> Self {
        let state = State {
            height,
            blocks: VecDeque::new(),
            end: None,
            is_over: false,
            failure: None,
            last_news: Instant::now(),
            peers: (0..peers).map(|_| Standing::default()).collect(),
        };
        Self { state: Mutex::new(state), bell: Bell::default() }
    }
}
