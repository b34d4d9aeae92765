//! The blocks that a feeder has sent, until they are prepared.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};

use crate::engine::next_batch;
use crate::ledger::{Block, Hash};

/// The feeder is asked to wait while this much is unread.
const CAPACITY_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Until the store has been read, nobody knows which block is next.
    is_open: bool,
    is_closed: bool,
    last: Option<(u64, Hash)>,
    blocks: VecDeque<Block>,
    bytes: usize,
    end: Option<u64>,
}

impl State {
    fn wants(&self) -> u64 {
        self.last.map_or(0, |(number, _)| number.saturating_add(1))
    }

    fn has_room(&self) -> bool {
        self.is_open && !self.is_closed && self.bytes < CAPACITY_BYTES
    }
}

impl Inbox {
    /// Lets in the blocks after `last`.
    pub fn open(&self, last: Option<(u64, Hash)>) {
        let mut state = self.state.lock();
        (state.is_open, state.last) = (true, last);
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// The number of the first block that is not to be taken.
    pub fn end(&self) -> Option<u64> {
        self.state.lock().end
    }

    /// Keeps those of the blocks that come next. Gives the one after, and whether it may be sent.
    pub fn deliver(&self, records: &[u8], end: Option<u64>) -> Result<(u64, bool), String> {
        let blocks = Block::read_records(records).ok_or("the blocks do not decode")?;
        let mut state = self.state.lock();
        state.end = end.or(state.end);
        let had_room = state.has_room();
        for block in blocks {
            let (parts, number) = (block.parts(), block.number());
            if !had_room || number != state.wants() {
                continue;
            }
            if state.last.is_some_and(|(_, hash)| hash != parts.header.previous_hash) {
                return Err(format!("block {number} does not follow the chain in its store"));
            }
            state.last = Some((number, parts.hash()));
            state.bytes += block.size_bytes();
            state.blocks.push_back(block);
        }
        self.changed.notify_all();
        Ok((state.wants(), state.has_room()))
    }

    /// Waits for a block, but not for a whole batch: the feeder may be waiting for these.
    pub fn next_batch(&self, transactions: usize) -> Option<Vec<Block>> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.blocks.is_empty() && !state.is_closed);
        let batch =
            next_batch(&mut std::iter::from_fn(|| state.blocks.pop_front()), transactions, |b| b)?;
        state.bytes -= batch.iter().map(Block::size_bytes).sum::<usize>();
        Some(batch)
    }
}
