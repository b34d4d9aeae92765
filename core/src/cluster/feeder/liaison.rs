//! The feeder's dealings with one peer: blocks go there, and results come back.
//!
//! The peer says which block it wants, so one that has restarted simply asks for older ones.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use fabreplay_crypto::{Crypto, sha256};

use super::Packer;
use super::board::Board;
use crate::Error;
use crate::audit::Terms;
use crate::cluster::messages::{Delivery, Receipt, Results};
use crate::cluster::transport::Line;
use crate::cluster::{ClusterError, RETRY_PAUSE, Refusal, Route};
use crate::ledger::Transaction;
use crate::rules::check_blocks;
use crate::source::{BlockReader, ChainCopy, Item};
use crate::store::ChannelStore;

/// A delivery ends with the block that takes it past this size.
const DELIVERY_BYTES: usize = 4 << 20;

pub(super) struct Liaison<'a> {
    pub line: Line<'a>,
    pub terms: &'a Terms,
    pub board: &'a Board,
    pub packer: Packer<'a>,
    pub copy: &'a ChainCopy,
    pub store: &'a ChannelStore,
    pub crypto: &'a Crypto,
    /// What the peer last said, unless it has been silent since.
    pub receipt: Option<Receipt>,
    /// A second pass over the source, and the number of the block that it gives next.
    pub rereading: Option<(BlockReader, u64)>,
}

impl Liaison<'_> {
    pub fn run(mut self) {
        let (board, rank) = (self.board, self.line.rank);
        while board.state.lock().goes_on_under(self.line.division) {
            let outcome = self.deliver().and_then(|has_delivered| self.fetch(has_delivered));
            let mut state = board.state.lock();
            match outcome {
                Ok(()) => state.peer(rank).silence = None,
                Err(Error::Cluster(ClusterError::Unreachable { cause, .. })) => {
                    (self.receipt, state.peer(rank).silence) = (None, Some(cause));
                    drop(state);
                    thread::sleep(RETRY_PAUSE);
                }
                Err(error) => {
                    state.failure.get_or_insert(error);
                    return board.bell.ring();
                }
            }
        }
    }

    /// Sends the blocks that the peer wants, or just asks. Says whether it took any.
    fn deliver(&mut self) -> Result<bool, Error> {
        let (rank, end) = (self.line.rank, self.board.state.lock().end);
        let wanted = match &self.receipt {
            Some(Receipt { wants: None, .. }) if end.is_none() => return Ok(false),
            receipt => receipt.as_ref().filter(|r| r.has_room).and_then(|receipt| receipt.wants),
        };
        let mut request =
            self.line.request(&(self.terms, Delivery { end, height: self.store.height() }));
        for number in wanted.into_iter().flat_map(|first| first..end.unwrap_or(u64::MAX)) {
            if request.len() >= DELIVERY_BYTES || !self.add_block(number, &mut request)? {
                break;
            }
        }
        let receipt: Receipt =
            self.line.send(Route::Blocks, request).map_err(|why| why.by(rank))?;
        if let Some((block, hash)) = receipt.last_in_common
            && self.store.block(block)?.is_some_and(|ours| ours.hash != hash)
        {
            return Err(ClusterError::OtherBlock { peer: rank, block }.into());
        }
        let has_delivered = wanted.is_some() && receipt.wants > wanted;
        let mut state = self.board.state.lock();
        state.peer(rank).is_finished = receipt.is_finished;
        if has_delivered {
            state.last_news = Instant::now();
        }
        if state.peer(rank).is_finished {
            self.board.bell.ring();
        }
        let is_first = self.receipt.replace(receipt).is_none();
        Ok(has_delivered || is_first)
    }

    /// Gives false if the feeder has not come to that block yet.
    fn add_block(&mut self, number: u64, request: &mut Vec<u8>) -> Result<bool, Error> {
        let state = self.board.state.lock();
        let Some(index) = number.checked_sub(state.height) else {
            drop(state);
            return self.add_old_block(number, request).map(|()| true);
        };
        let Some(block) = state.blocks.get(index as usize).cloned() else { return Ok(false) };
        drop(state);
        let packing = block.packing.as_ref().expect("only sound blocks are put on the board");
        let block = (block.prepared.parts(), block.prepared.transactions());
        packing.write(block, (self.line.division, self.line.rank), request);
        Ok(true)
    }

    /// The source may have changed, so the block is held against the hash that was checked.
    fn add_old_block(&mut self, number: u64, request: &mut Vec<u8>) -> Result<(), Error> {
        let gone = || ClusterError::BlockGone { peer: self.line.rank, block: number };
        let mut reader = match self.rereading.take() {
            Some((reader, next)) if next == number => reader,
            _ => self.copy.read(number).map_err(|_| gone())?,
        };
        let block = loop {
            match reader.next().ok_or_else(gone)?? {
                Item::Block(block, _) if block.number() >= number => break block,
                _ => {}
            }
        };
        let parts = block.parts();
        let transactions: Vec<_> = parts.envelopes.iter().map(|e| Transaction::decode(e)).collect();
        let is_checked = self.store.block(number)?.is_some_and(|info| info.hash == parts.hash());
        let data_hash = sha256(&parts.envelopes);
        let faults = check_blocks(&[(parts, &transactions, None)], &[data_hash], self.crypto);
        if !is_checked || faults != [None] {
            return Err(gone().into());
        }
        let packing = self.packer.pack(parts, &transactions, self.crypto);
        packing.write((parts, &transactions), (self.line.division, self.line.rank), request);
        self.rereading = Some((reader, number + 1));
        Ok(())
    }

    /// The peer holds a question that it cannot answer yet, which paces this thread.
    fn fetch(&mut self, has_more_to_do: bool) -> Result<(), Error> {
        let rank = self.line.rank;
        let (first, is_wanted) = {
            let mut state = self.board.state.lock();
            let fetched = state.peer(rank).results.len();
            let is_wanted = fetched < state.blocks.len() && state.peer(rank).obstacle.is_none();
            (state.height + fetched as u64, is_wanted && state.end.is_none())
        };
        if has_more_to_do {
            return Ok(());
        }
        if !is_wanted {
            thread::sleep(RETRY_PAUSE / 10);
            return Ok(());
        }
        let Results { blocks, obstacle } =
            self.line.call(Route::Results, &(self.terms, first)).map_err(|why| why.by(rank))?;
        if !blocks.iter().zip(first..).all(|(result, number)| result.number == number) {
            return Err(Refusal::Refused("its results are of other blocks".into()).by(rank));
        }
        let mut state = self.board.state.lock();
        if !blocks.is_empty() {
            state.last_news = Instant::now();
        }
        state.peer(rank).results.extend(blocks.into_iter().map(Arc::new));
        state.peer(rank).obstacle = obstacle;
        self.board.bell.ring();
        Ok(())
    }
}
