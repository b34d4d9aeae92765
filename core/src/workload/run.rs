//! The loop that transactions go round: signed, cut into blocks, and committed by a late peer.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Duration;

use fabreplay_crypto::{Crypto, Mode};
use rayon::prelude::*;

use super::network::{ConfigChange, Defect, Draft, Network, Unsigned, seal};
use super::pruning::Pruning;
use super::simulation::StateReader;
use super::{GenerateError, Settings, Summary};
use crate::ledger::{Block, Code};
use crate::ordering::{Aborts, Cutter, KeyId, Pace};

/// The fewest transactions worth signing as a batch on a thread of their own.
const SIGNING_BATCH: usize = 48;

/// The peer on which contracts run.
pub(super) trait Endorser: StateReader + Default {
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

impl Content {
    pub fn drafts(&self) -> &[Draft] {
        match self {
            Self::Transactions(drafts) => drafts,
            Self::Genesis | Self::Change(_) => &[],
        }
    }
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
    unsigned_keys_at_most: usize,
    pruning: Option<Pruning<E>>,
    cutter: Cutter<(Draft, Vec<u8>)>,
    /// `None` stands for a block's worth of calls in which none was cut.
    unseen: VecDeque<Option<(Block, Content)>>,
    pace: Pace,
    summary: Summary,
}

type Step = Result<(), GenerateError>;

impl<'a, E: Endorser> Run<'a, E> {
    /// Makes the channel and its genesis block.
    pub fn start(settings: &'a Settings, sink: Sink<'a>) -> Result<Self, GenerateError> {
        let Settings { workload, seed, organisations, block, .. } = *settings;
        let (network, genesis) = Network::new(workload.name(), seed, organisations, block);
        let summary = Summary {
            channel: network.channel.clone(),
            blocks: 0,
            bytes: 0,
            last_block_hash: genesis.parts().hash(),
            codes: BTreeMap::new(),
            aborted: Aborts::default(),
        };
        let mut run = Self {
            network,
            endorser: E::default(),
            settings,
            sink,
            crypto: Crypto::new(Mode::Auto, 0),
            unsigned: Vec::new(),
            unsigned_bytes_at_most: 0,
            unsigned_keys_at_most: 0,
            pruning: Pruning::of(settings),
            cutter: Cutter::new(block, settings.block_keys.or(settings.order.key_limit())),
            unseen: VecDeque::new(),
            pace: Pace::default(),
            summary,
        };
        run.deliver(genesis, Content::Genesis)?;
        Ok(run)
    }

    /// The endorser, and any other peer of the run.
    pub fn peers(&mut self) -> impl Iterator<Item = &mut E> {
        [&mut self.endorser].into_iter().chain(self.pruning.as_mut().map(|it| &mut it.peer))
    }

    /// Sends a transaction to the orderer, unless its simulation is aborted, and moves the clock on
    /// to the next arrival.
    pub fn submit(&mut self, draft: Draft) -> Step {
        let (behind, blocks, now) = (self.unseen.len(), self.summary.blocks, self.network.now);
        let is_aborted =
            self.pruning.as_mut().is_some_and(|it| it.aborts_simulation(&draft.rwset, behind));
        let unsigned = Draft { time: now, ..draft }.encode(&self.network.channel);
        let bytes = unsigned.counted_bytes_at_most();
        if !is_aborted {
            self.send(unsigned)?;
        }
        if self.summary.blocks == blocks
            && self.pace.note(bytes, now, is_aborted, self.settings.block)
        {
            self.move_on(None)?;
        }
        self.wait(Duration::from_secs_f64(1.0 / self.settings.rate))
    }

    fn send(&mut self, unsigned: Unsigned) -> Step {
        self.unsigned_keys_at_most += unsigned.draft.rwset.keys().count();
        self.unsigned_bytes_at_most += unsigned.counted_bytes_at_most();
        self.unsigned.push(unsigned);
        let (bytes, keys) = (self.unsigned_bytes_at_most, self.unsigned_keys_at_most);
        if !self.cutter.has_room_for(self.unsigned.len(), bytes, keys) {
            self.sign_and_order()?;
        }
        Ok(())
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
        let aborted = self.pruning.map(|pruning| pruning.aborts).unwrap_or_default();
        Ok(Summary { aborted, ..self.summary })
    }

    fn cut(&mut self) -> Step {
        self.sign_and_order()?;
        self.cutter.cut().map_or(Ok(()), |batch| self.order(batch))
    }

    fn sign_and_order(&mut self) -> Step {
        let unsigned = std::mem::take(&mut self.unsigned);
        (self.unsigned_bytes_at_most, self.unsigned_keys_at_most) = (0, 0);
        let batches = (unsigned.len() / SIGNING_BATCH).clamp(1, rayon::current_num_threads());
        let crypto = &self.crypto;
        let sealed: Vec<_> = unsigned
            .par_chunks(unsigned.len().div_ceil(batches).max(1))
            .flat_map_iter(|batch| seal(crypto, batch))
            .collect();
        for (Unsigned { draft, .. }, sealed) in unsigned.into_iter().zip(sealed) {
            let arrival = draft.time;
            let rwset = draft.visible_rwset().filter(|_| self.cutter.counts_keys());
            let keys = rwset.into_iter().flat_map(|rwset| rwset.keys());
            let keys: Vec<_> = keys.map(|key| KeyId::of(key.as_ref())).collect();
            let item = (draft, sealed.envelope);
            for batch in self.cutter.push(item, sealed.counted_bytes, keys.into_iter(), arrival) {
                self.order(batch)?;
            }
        }
        Ok(())
    }

    fn order(&mut self, mut batch: Vec<(Draft, Vec<u8>)>) -> Step {
        if let Some(pruning) = &mut self.pruning {
            batch = pruning.arrange(batch)?;
        }
        if batch.is_empty() {
            return Ok(());
        }
        // Transactions with no readable result close their block.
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
        self.move_on(Some((block, content)))
    }

    fn move_on(&mut self, newest: Option<(Block, Content)>) -> Step {
        self.pruning.as_mut().map_or(Ok(()), |pruning| pruning.commit(newest.as_ref()))?;
        self.pace = Pace::default();
        self.unseen.push_back(newest);
        self.commit_all_but(self.settings.lag)
    }

    fn commit_all_but(&mut self, newest: usize) -> Step {
        let due = self.unseen.len().saturating_sub(newest);
        for (block, content) in self.unseen.drain(..due).flatten() {
            for code in self.endorser.commit(&block, &content)? {
                *self.summary.codes.entry(code).or_default() += 1;
            }
        }
        Ok(())
    }
}
