//! The loop that transactions go round: signed, cut into blocks, and committed by a late peer.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Duration;

use fabreplay_crypto::{Crypto, Mode};
use rayon::prelude::*;

use super::network::{ConfigChange, Defect, Draft, Network, Unsigned, seal};
use super::simulation::StateReader;
use super::{GenerateError, Settings, Summary};
use crate::ledger::{Block, Code};
use crate::ordering::Cutter;

/// The fewest transactions worth signing as a batch on a thread of their own.
const SIGNING_BATCH: usize = 48;

/// The peer on which contracts run.
pub(super) trait Endorser: StateReader {
    /// Validates and commits the next block, and returns its codes.
    fn commit(&mut self, block: &Block, content: &Content) -> Result<Vec<Code>, GenerateError>;
}

/// What a block was made from.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Genesis,
    Change(ConfigChange),
    Transactions(Vec<Draft>),
}

/// Takes each block as soon as it is cut.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&Block, &Content) -> io::Result<()>;

pub(super) struct Run<'a, E> {
    pub network: Network,
    /// It has committed every block but those in `unseen`.
    pub endorser: E,
    settings: &'a Settings,
    sink: Sink<'a>,
    crypto: Crypto,
    /// Transactions that wait to be signed as a batch. None but the last can end the open block,
    /// so putting that off changes nothing.
    unsigned: Vec<Unsigned>,
    unsigned_bytes_at_most: usize,
    cutter: Cutter<(Draft, Vec<u8>)>,
    unseen: VecDeque<(Block, Content)>,
    summary: Summary,
}

type Step = Result<(), GenerateError>;

impl<'a, E: Endorser> Run<'a, E> {
    /// Makes the channel and its genesis block.
    pub fn start(
        settings: &'a Settings,
        endorser: E,
        sink: Sink<'a>,
    ) -> Result<Self, GenerateError> {
        let Settings { workload, seed, organisations, block, .. } = *settings;
        let (network, genesis) = Network::new(workload.name(), seed, organisations, block);
        let summary = Summary {
            channel: network.channel.clone(),
            blocks: 0,
            bytes: 0,
            last_block_hash: genesis.parts().hash(),
            codes: BTreeMap::new(),
        };
        let mut run = Self {
            network,
            endorser,
            settings,
            sink,
            crypto: Crypto::new(Mode::Auto, 0),
            unsigned: Vec::new(),
            unsigned_bytes_at_most: 0,
            cutter: Cutter::new(block),
            unseen: VecDeque::new(),
            summary,
        };
        run.deliver(genesis, Content::Genesis)?;
        Ok(run)
    }

    /// Sends a transaction to the orderer, and moves the clock on to the next arrival.
    pub fn submit(&mut self, draft: Draft) -> Step {
        let unsigned = Draft { time: self.network.now, ..draft }.encode(&self.network.channel);
        self.unsigned_bytes_at_most += unsigned.counted_bytes_at_most();
        self.unsigned.push(unsigned);
        if !self.cutter.has_room_for(self.unsigned.len(), self.unsigned_bytes_at_most) {
            self.sign_and_order()?;
        }
        self.wait(Duration::from_secs_f64(1.0 / self.settings.rate))
    }

    /// Lets time pass, in which the open block may time out.
    pub fn wait(&mut self, time: Duration) -> Step {
        self.network.now += time;
        let first_unsigned = self.unsigned.first().map(|tx| tx.draft.time);
        let deadline = first_unsigned.map(|arrival| arrival + self.settings.block.timeout);
        if self.cutter.deadline().or(deadline).is_some_and(|end| end <= self.network.now) {
            self.cut()?;
        }
        Ok(())
    }

    /// Ends the open block, as an orderer does, and gives the change a block of its own.
    pub fn reconfigure(&mut self, change: ConfigChange) -> Step {
        self.cut()?;
        let block = self.network.reconfigure(&change);
        self.deliver(block, Content::Change(change))
    }

    /// Waits until the endorser has committed all that was submitted.
    pub fn settle(&mut self) -> Step {
        self.wait(self.settings.block.timeout)?;
        self.commit_all_but(0)
    }

    pub fn finish(mut self) -> Result<Summary, GenerateError> {
        self.settle()?;
        Ok(self.summary)
    }

    fn cut(&mut self) -> Step {
        self.sign_and_order()?;
        self.cutter.cut().map_or(Ok(()), |batch| self.order(batch))
    }

    fn sign_and_order(&mut self) -> Step {
        let unsigned = std::mem::take(&mut self.unsigned);
        self.unsigned_bytes_at_most = 0;
        let batches = (unsigned.len() / SIGNING_BATCH).clamp(1, rayon::current_num_threads());
        let crypto = &self.crypto;
        let sealed: Vec<_> = unsigned
            .par_chunks(unsigned.len().div_ceil(batches).max(1))
            .flat_map_iter(|batch| seal(crypto, batch))
            .collect();
        for (Unsigned { draft, .. }, sealed) in unsigned.into_iter().zip(sealed) {
            let arrival = draft.time;
            for batch in self.cutter.push((draft, sealed.envelope), sealed.counted_bytes, arrival) {
                self.order(batch)?;
            }
        }
        Ok(())
    }

    fn order(&mut self, mut batch: Vec<(Draft, Vec<u8>)>) -> Step {
        // Arrival order, except that transactions with no readable result close their block.
        batch.sort_by_key(|(draft, _)| draft.defect == Some(Defect::GarbledChaincodeAction));
        let (drafts, envelopes): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let block = self.network.block(&envelopes);
        self.deliver(block, Content::Transactions(drafts))
    }

    fn deliver(&mut self, block: Block, content: Content) -> Step {
        (self.sink)(&block, &content)?;
        self.summary.blocks += 1;
        self.summary.bytes += block.size_bytes() as u64;
        self.summary.last_block_hash = block.parts().hash();
        self.unseen.push_back((block, content));
        self.commit_all_but(self.settings.lag)
    }

    fn commit_all_but(&mut self, newest: usize) -> Step {
        let due = self.unseen.len().saturating_sub(newest);
        for (block, content) in self.unseen.drain(..due) {
            for code in self.endorser.commit(&block, &content)? {
                *self.summary.codes.entry(code).or_default() += 1;
            }
        }
        Ok(())
    }
}
