//! When one sparse peer may take a block, vote on a transaction, and decide it.
//!
//! Each method that changes the state is the action of the same name in `spec/Deferred.tla`. The
//! dependency graph is the pipeline's: a transaction stays in it from its vote to its verdict, and
//! so holds back exactly those that depend on it.

use std::collections::VecDeque;

use super::{Batch, Footprints, Pipeline, Window};
use crate::ledger::Version;
use crate::rules::Peers;

/// A block as the state machine takes it.
pub(crate) struct Agenda {
    pub number: u64,
    pub bytes: usize,
    pub is_config: bool,
    /// For each transaction in which this peer has a part, the other peers that vote on it.
    pub voters: Vec<Option<Peers>>,
    pub footprints: Footprints,
}

/// `Waiting ─vote─► Voted ─next_to_decide, decide─► Decided`
enum Stage {
    Waiting,
    Voted(Batch),
    Decided,
    NoPart,
}

struct Poll<V> {
    stage: Stage,
    awaited: Peers,
    heard: Vec<(usize, V)>,
}

struct OpenBlock<V> {
    number: u64,
    is_config: bool,
    polls: Vec<Poll<V>>,
}

/// `V` is a vote, which means nothing here.
pub(crate) struct Deferred<V> {
    graph: Pipeline,
    /// From the resolved height on.
    blocks: VecDeque<OpenBlock<V>>,
    has_all_votes: VecDeque<Version>,
    /// The paper's first protocol: nothing is deferred past the end of a block.
    is_blocking: bool,
}

impl<V> Deferred<V> {
    pub fn new(window: Window, is_blocking: bool) -> Self {
        let (blocks, has_all_votes) = Default::default();
        Self { graph: Pipeline::new(window), blocks, has_all_votes, is_blocking }
    }

    /// The oldest block always fits, so the oldest open transaction of the cluster can be decided.
    pub fn may_take_block(&self, is_config: bool) -> bool {
        self.blocks.back().is_none_or(|last| {
            !(self.is_blocking || is_config || last.is_config) && self.graph.has_room()
        })
    }

    /// Its number must follow the last one's.
    pub fn take_block(&mut self, agenda: Agenda) {
        let Agenda { number, bytes, is_config, voters, footprints } = agenda;
        debug_assert!(self.may_take_block(is_config));
        debug_assert!(self.blocks.back().is_none_or(|last| last.number + 1 == number));
        self.graph.receive(number, voters.len(), bytes);
        self.graph.prepared(number, footprints);
        self.graph.admit();
        let polls = voters.into_iter().map(|voters| Poll {
            stage: if voters.is_some() { Stage::Waiting } else { Stage::NoPart },
            awaited: voters.unwrap_or_default(),
            heard: Vec::new(),
        });
        self.blocks.push_back(OpenBlock { number, is_config, polls: polls.collect() });
    }

    /// A transaction whose dependencies are all decided. The caller votes on it at once.
    pub fn vote(&mut self) -> Option<Version> {
        loop {
            let batch = self.graph.dispatch(1)?;
            let position = batch.positions().next()?;
            let poll = self.poll(position)?;
            if matches!(poll.stage, Stage::NoPart) {
                self.graph.finish(batch);
                continue;
            }
            poll.stage = Stage::Voted(batch);
            if poll.awaited.is_empty() {
                self.has_all_votes.push_back(position);
            }
            return Some(position);
        }
    }

    /// Keeps a vote that it is waiting for, and says whether it was.
    pub fn receive(&mut self, position: Version, voter: usize, vote: V) -> bool {
        let Some(poll) = self.poll(position).filter(|poll| poll.awaited.contains(voter)) else {
            return false;
        };
        poll.awaited = poll.awaited.without(voter);
        poll.heard.push((voter, vote));
        if poll.awaited.is_empty() && matches!(poll.stage, Stage::Voted(_)) {
            self.has_all_votes.push_back(position);
        }
        true
    }

    /// A transaction that has every vote, with those of the other peers. No failure is acted on
    /// before that, since one of lower rank may still come.
    pub fn next_to_decide(&mut self) -> Option<(Version, &[(usize, V)])> {
        let position = self.has_all_votes.pop_front()?;
        Some((position, &self.poll(position)?.heard))
    }

    /// That transaction has its verdict, and its writes are in the dirty state.
    pub fn decide(&mut self, position: Version) {
        let stage = self.poll(position).map(|p| std::mem::replace(&mut p.stage, Stage::Decided));
        let Some(Stage::Voted(batch)) = stage else { unreachable!("a vote comes first") };
        self.graph.finish(batch);
    }

    /// The oldest block, once nothing in it is deferred.
    pub fn block_to_resolve(&self) -> Option<u64> {
        self.graph.block_to_commit()
    }

    /// That block is in the store.
    pub fn resolved(&mut self) {
        self.graph.evicted();
        self.blocks.pop_front();
    }

    /// The undecided transactions from a block on, each with the votes that it lacks.
    pub fn undecided(&self, from: u64) -> impl Iterator<Item = (Version, Peers)> {
        let polls = self.polls(from);
        let open = polls.filter(|(_, poll)| matches!(poll.stage, Stage::Waiting | Stage::Voted(_)));
        open.map(|(position, poll)| (position, poll.awaited))
    }

    /// The votes of other peers on which the verdicts in open blocks rest.
    pub fn counted_votes(&self) -> impl Iterator<Item = (Version, usize, &V)> {
        let decided = self.polls(0).filter(|(_, poll)| matches!(poll.stage, Stage::Decided));
        decided.flat_map(|(at, poll)| poll.heard.iter().map(move |(voter, v)| (at, *voter, v)))
    }

    fn polls(&self, from: u64) -> impl Iterator<Item = (Version, &Poll<V>)> {
        let first = self.blocks.partition_point(|block| block.number < from);
        self.blocks
            .range(first..)
            .flat_map(|block| (0..).map(|tx| Version::new(block.number, tx)).zip(&block.polls))
    }

    fn poll(&mut self, position: Version) -> Option<&mut Poll<V>> {
        let index = position.block.checked_sub(self.blocks.front()?.number)?;
        let block = self.blocks.get_mut(usize::try_from(index).ok()?)?;
        block.polls.get_mut(usize::try_from(position.tx).ok()?)
    }
}
