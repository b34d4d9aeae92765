//! One member of a cluster: votes and decides as the state machine allows.
//!
//! It has no thread, clock or network. Its caller brings blocks and ballots, carries ballots away,
//! and chooses when to save.

mod saved;

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub(crate) use saved::Saved;

use super::committed::Committed;
use super::workbench::{OpenBlock, Workbench};
use super::{Commit, MemberTrace, PreparedBlock, Received};
use crate::ledger::{Hash, Version};
use crate::protocol::{Agenda, Deferred, Footprints, Window};
use crate::rules::{Doubt, Duty, Hearing, Peers, Seat, Vote};
use crate::store::StoreError;

/// Votes for blocks that are not taken yet wait here, up to this many. The latest are dropped,
/// and asked for again.
const MAX_EARLY_VOTES: usize = 1 << 16;

/// Some of one peer's votes in one block, each after its transaction's index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub block: u64,
    /// Keeps a peer that was given another chain from being counted.
    pub hash: Hash,
    pub votes: Vec<(u64, Vote)>,
}

/// A vote was cast on another block of this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OtherBlock {
    pub voter: usize,
    pub block: u64,
}

/// A prepared block that has not been taken yet.
pub(crate) struct Candidate {
    open: Arc<OpenBlock>,
    footprints: Footprints,
}

impl Candidate {
    pub fn prepare(received: Vec<Received>, bench: &Workbench) -> Vec<Self> {
        let prepared = bench.prepare(received).into_iter();
        prepared
            .map(|(number, footprints)| Self { open: bench.block(number), footprints })
            .collect()
    }

    pub fn block(&self) -> &PreparedBlock {
        &self.open.prepared
    }
}

pub(crate) struct Member<'a> {
    bench: Arc<Workbench<'a>>,
    rank: usize,
    /// The digest of who owns what.
    seating: Hash,
    machine: Deferred<Vote>,
    /// The number of the oldest open block, or else of the next.
    height: u64,
    blocks: VecDeque<Arc<OpenBlock>>,
    /// For each open block, the votes that this peer has sent.
    cast: VecDeque<Ballot>,
    /// From a vote to its verdict.
    hearings: HashMap<Version, Hearing>,
    early: BTreeMap<(Version, usize), (Hash, Vote)>,
    /// By rank.
    outgoing: Vec<Vec<Ballot>>,
    /// The first transaction that no vote can settle. It stays open, with all that depends on it.
    obstacle: Option<(Version, Doubt)>,
    /// The first block that [`Self::work`] has not seen.
    unworked: u64,
    /// The transactions in which it has had a part.
    pub judged: u64,
    /// Those of them that could not be decided as soon as their block was taken.
    pub deferred: u64,
    /// Its caller flushes it before ballots leave, and before each checkpoint.
    pub trace: Option<MemberTrace>,
}

impl<'a> Member<'a> {
    /// `height` is the number of the first block that the store lacks.
    pub fn new(
        bench: Arc<Workbench<'a>>,
        seat: &Seat,
        height: u64,
        window: Window,
        is_blocking: bool,
    ) -> Self {
        Self {
            bench,
            rank: seat.rank,
            seating: blake3::hash(&postcard::to_stdvec(&seat.owners).expect("plain data")).into(),
            machine: Deferred::new(window, is_blocking),
            height,
            blocks: VecDeque::new(),
            cast: VecDeque::new(),
            hearings: HashMap::default(),
            early: BTreeMap::new(),
            outgoing: vec![Vec::new(); seat.owners.peers],
            obstacle: None,
            unworked: height,
            judged: 0,
            deferred: 0,
            trace: None,
        }
    }

    pub fn resolved_height(&self) -> u64 {
        self.height
    }

    pub fn received_height(&self) -> u64 {
        self.height + self.blocks.len() as u64
    }

    pub fn open_blocks(&self) -> usize {
        self.blocks.len()
    }

    pub fn may_take(&self, next: &Candidate) -> bool {
        self.machine.may_take_block(next.block().has_config())
    }

    /// Takes the next block, which must be sound, and one whose transactions are judged.
    pub fn take(&mut self, Candidate { open, footprints }: Candidate) -> Result<(), OtherBlock> {
        let (block, number) = (&open.prepared, open.prepared.number());
        assert!(block.is_judged && number == self.received_height(), "not the next block");
        let roles = block.roles.iter();
        let voters = roles.map(|r| (r.duty != Duty::None).then(|| r.voters.without(self.rank)));
        let voters: Vec<_> = voters.collect();
        self.judged += voters.iter().flatten().count() as u64;
        let (bytes, is_config) = (block.size_bytes(), block.has_config());
        self.machine.take_block(Agenda { number, bytes, is_config, voters, footprints });
        self.trace.iter_mut().for_each(|trace| trace.taken(block));
        self.cast.push_back(Ballot { block: number, hash: block.hash, votes: Vec::new() });
        self.blocks.push_back(open);

        while let Some(early) = self.early.first_entry().filter(|e| e.key().0.block == number) {
            let ((position, voter), (hash, vote)) = early.remove_entry();
            self.hear_vote(position, voter, hash, vote)?;
        }
        Ok(())
    }

    pub fn receive(&mut self, voter: usize, ballot: Ballot) -> Result<(), OtherBlock> {
        let Ballot { block, hash, votes } = ballot;
        (votes.into_iter())
            .try_for_each(|(tx, vote)| self.hear_vote(Version::new(block, tx), voter, hash, vote))
    }

    fn hear_vote(
        &mut self,
        position: Version,
        voter: usize,
        hash: Hash,
        vote: Vote,
    ) -> Result<(), OtherBlock> {
        let Some(index) = position.block.checked_sub(self.height) else { return Ok(()) };
        match usize::try_from(index).ok().and_then(|index| self.cast.get(index)) {
            Some(own) if own.hash != hash => return Err(OtherBlock { voter, block: own.block }),
            Some(_) => {
                if self.machine.receive(position, voter, vote) {
                    self.trace.iter_mut().for_each(|trace| trace.received(position, voter));
                }
            }
            None => {
                self.early.insert((position, voter), (hash, vote));
                if self.early.len() > MAX_EARLY_VOTES {
                    self.early.pop_last();
                }
            }
        }
        Ok(())
    }

    /// Votes and decides until everything that is left waits for another peer. If reading `store`
    /// failed, nothing may be sent or committed afterwards.
    pub fn work(&mut self, store: &dyn Committed) {
        let mut judges = HashMap::default();
        loop {
            if let Some((position, heard)) = self.machine.next_to_decide() {
                let own = self.hearings.remove(&position).expect("a peer votes before it decides");
                let decision = own.close(heard.iter().map(|(_, vote)| vote));
                if let Some(doubt) = decision.verdict.open_doubt() {
                    if self.obstacle.as_ref().is_none_or(|(first, _)| position < *first) {
                        self.obstacle = Some((position, doubt.clone()));
                    }
                    continue;
                }
                let block = &self.blocks[(position.block - self.height) as usize];
                self.trace.iter_mut().for_each(|trace| trace.decided(position, &decision));
                self.bench.publish(block, position, decision);
                self.machine.decide(position);
                continue;
            }
            let Some(position) = self.machine.vote() else { break };
            let index = (position.block - self.height) as usize;
            let block = &*self.blocks[index];
            let judge = judges.entry(index).or_insert_with(|| {
                self.bench.judge_of(block).expect("only judged blocks are taken")
            });
            let hearing = self.bench.hear((block, judge), position, store, self.trace.as_mut());
            let role = block.prepared.roles[position.tx as usize];
            let audience = role.deciders.without(self.rank);
            if role.voters.contains(self.rank) && !audience.is_empty() {
                let vote = (position.tx, hearing.vote.clone());
                address(&mut self.outgoing, audience, &self.cast[index], &vote);
                self.cast[index].votes.push(vote);
            }
            self.hearings.insert(position, hearing);
        }
        self.deferred += self.machine.undecided(self.unworked).count() as u64;
        self.unworked = self.received_height();
    }

    /// The votes that were cast since the last call, for each peer that needs some.
    pub fn ballots_to_send(&mut self) -> impl Iterator<Item = (usize, Vec<Ballot>)> {
        let all = self.outgoing.iter_mut().map(std::mem::take).enumerate();
        all.filter(|(_, ballots)| !ballots.is_empty())
    }

    /// Its votes so far in each open block from `first` on, for a peer that has missed some.
    pub fn ballots_from(&self, first: u64) -> impl Iterator<Item = &Ballot> {
        self.cast.iter().filter(move |ballot| ballot.block >= first && !ballot.votes.is_empty())
    }

    /// Commits the oldest block if nothing in it is deferred. It gives this peer's votes there,
    /// which must be stored with the block: judging it again would see its own writes.
    pub fn resolve(
        &mut self,
        commit: &mut impl Commit,
    ) -> Result<Option<ControlFlow<(), Ballot>>, StoreError> {
        let Some(number) = self.machine.block_to_resolve() else { return Ok(None) };
        if self.bench.commit(number, commit)?.is_break() {
            return Ok(Some(ControlFlow::Break(())));
        }
        self.machine.resolved();
        self.blocks.pop_front();
        self.height += 1;
        Ok(self.cast.pop_front().map(ControlFlow::Continue))
    }

    /// The undecided transactions, oldest first, each with the voters that it has not heard from.
    pub fn undecided(&self) -> impl Iterator<Item = (Version, Peers)> {
        self.machine.undecided(self.height)
    }

    /// What keeps the oldest open block from ever being resolved.
    pub fn obstacle(&self) -> Option<&(Version, Doubt)> {
        self.obstacle.as_ref().filter(|(position, _)| position.block == self.height)
    }
}

fn address(outgoing: &mut [Vec<Ballot>], audience: Peers, own: &Ballot, vote: &(u64, Vote)) {
    for rank in audience.iter() {
        match outgoing[rank].last_mut().filter(|last| last.block == own.block) {
            Some(last) => last.votes.push(vote.clone()),
            None => outgoing[rank].push(Ballot { votes: vec![vote.clone()], ..*own }),
        }
    }
}
