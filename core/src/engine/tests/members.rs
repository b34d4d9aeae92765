//! The members of a cluster on one thread, with a test choosing each step and each message's fate.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use super::simulation::{Results, run_engine};
use crate::engine::intake::{Received, Reconfiguration};
use crate::engine::memory::MemoryState;
use crate::engine::{
    Ballot, Candidate, Engine, Intake, JudgedBlock, Member, Saved, Tools, Workbench,
};
use crate::ledger::{Block, Code, Version};
use crate::protocol::Window;
use crate::rules::{Duty, Owners, Seat, Verdict};

/// A ledger, with what the serial engine makes of it.
pub struct Reference {
    received: Vec<Received>,
    pub serial: Results,
}

impl Reference {
    pub fn new(blocks: &[Block], tools: Tools) -> Self {
        let mut intake = Intake::new();
        let received = blocks.iter().map(|block| intake.receive(block.clone(), tools.crypto));
        Self { received: received.collect(), serial: run_engine(Engine::Serial, blocks) }
    }

    /// Spares each peer the parsing of every configuration.
    fn receive(&self, block: Block, seat: &Arc<Seat>) -> Received {
        let known = &self.received[block.number() as usize];
        let reconfiguration = (known.reconfiguration.as_ref())
            .map(|outcome| Reconfiguration { error: None, applied: outcome.applied });
        let (config, seat) = (known.config.clone(), Some(seat.clone()));
        Received { block, config, seat, reconfiguration, ..*known }
    }
}

#[derive(Clone, Default)]
struct Disk {
    state: MemoryState,
    codes: Vec<Vec<Code>>,
    votes: Vec<Ballot>,
    deferred: Option<Vec<u8>>,
}

pub struct Node<'a> {
    pub member: Member<'a>,
    bench: Arc<Workbench<'a>>,
    saved_blocks: VecDeque<Block>,
    next: Option<Candidate>,
    /// What has been committed, saved or not.
    live: Disk,
}

#[derive(Clone)]
pub struct Message {
    pub from: usize,
    pub to: usize,
    ballots: Vec<Ballot>,
}

pub struct Cluster<'a> {
    reference: &'a Reference,
    tools: Tools<'a>,
    seats: Vec<Arc<Seat>>,
    window: Window,
    is_blocking: bool,
    pub nodes: Vec<Node<'a>>,
    disks: Vec<Disk>,
    pub in_transit: Vec<Message>,
    /// Every vote that was ever sent, by position and voter.
    sent: BTreeMap<(Version, usize), crate::rules::Vote>,
}

impl<'a> Cluster<'a> {
    /// The last peer owns the chaincodes that are not listed.
    pub fn new(
        (reference, tools): (&'a Reference, Tools<'a>),
        chaincodes: &[Vec<String>],
        window_transactions: usize,
        is_blocking: bool,
    ) -> Self {
        let (peers, listed) = (chaincodes.len(), chaincodes.iter().enumerate());
        let by_name = listed.flat_map(|(rank, names)| names.iter().map(move |n| (n.clone(), rank)));
        let owners = Owners { peers, by_name: by_name.collect(), others: peers - 1 };
        let seat = |rank| Seat { owners: owners.clone(), rank, is_alone: false, feeder: None };
        let mut cluster = Self {
            reference,
            tools,
            seats: (0..peers).map(seat).map(Arc::new).collect(),
            window: Window { transactions: window_transactions, bytes: usize::MAX },
            is_blocking,
            nodes: Vec::new(),
            disks: vec![Disk::default(); peers],
            in_transit: Vec::new(),
            sent: BTreeMap::new(),
        };
        cluster.nodes = (0..peers).map(|rank| cluster.start(rank)).collect();
        cluster
    }

    fn start(&self, rank: usize) -> Node<'a> {
        let (live, bench) = (self.disks[rank].clone(), Arc::new(Workbench::new(self.tools)));
        let (seat, height) = (&self.seats[rank], live.codes.len() as u64);
        let mut member = Member::new(bench.clone(), seat, height, self.window, self.is_blocking);
        let saved = live.deferred.as_deref().map(|bytes| Saved::decode(bytes).unwrap());
        let saved_blocks = member.restore(saved.unwrap_or_default()).into();
        Node { member, bench, saved_blocks, next: None, live }
    }

    /// The peer loses all that it has not saved, and starts again.
    pub fn crash(&mut self, rank: usize) {
        self.nodes[rank] = self.start(rank);
    }

    pub fn save(&mut self, rank: usize) {
        let node = &mut self.nodes[rank];
        self.disks[rank] = Disk { deferred: node.member.save(), ..node.live.clone() };
    }

    /// Takes the next block, if there is one and the state machine allows it.
    pub fn take(&mut self, rank: usize) -> bool {
        let (node, reference) = (&mut self.nodes[rank], self.reference);
        if node.next.is_none() {
            let from_source = || reference.received.get(node.member.received_height() as usize);
            let saved = node.saved_blocks.pop_front();
            let Some(block) = saved.or_else(|| Some(from_source()?.block.clone())) else {
                return false;
            };
            let received = reference.receive(block, &self.seats[rank]);
            node.next = Candidate::prepare(vec![received], &node.bench).pop();
        }
        let next = node.next.take_if(|next| node.member.may_take(next));
        next.map(|next| node.member.take(next).unwrap()).is_some()
    }

    pub fn work(&mut self, from: usize) {
        let node = &mut self.nodes[from];
        node.member.work(&node.live.state);
        for (to, ballots) in node.member.ballots_to_send().collect::<Vec<_>>() {
            self.send(Message { from, to, ballots });
        }
    }

    fn send(&mut self, message: Message) {
        for ballot in &message.ballots {
            for (tx, vote) in &ballot.votes {
                let key = (Version::new(ballot.block, *tx), message.from);
                assert_eq!(self.sent.entry(key).or_insert(vote.clone()), vote, "a vote changed");
            }
        }
        self.in_transit.push(message);
    }

    pub fn deliver(&mut self, Message { from, to, ballots }: Message) {
        ballots.into_iter().for_each(|ballot| self.nodes[to].member.receive(from, ballot).unwrap());
    }

    /// Delivers all that is on its way from one peer to another, and lets that one work.
    pub fn pass(&mut self, from: usize, to: usize) {
        let messages = self.in_transit.extract_if(.., |m| (m.from, m.to) == (from, to));
        messages.collect::<Vec<_>>().into_iter().for_each(|message| self.deliver(message));
        self.work(to);
    }

    /// Has the voters of the peer's oldest incomplete poll send their votes again.
    pub fn ask(&mut self, to: usize) {
        let lacking = self.nodes[to].member.undecided().find(|(_, voters)| !voters.is_empty());
        let Some((Version { block, .. }, voters)) = lacking else { return };
        for from in voters.iter() {
            let Node { member, live, .. } = &self.nodes[from];
            let ballots = live.votes.iter().skip(block as usize).chain(member.ballots_from(block));
            self.send(Message { from, to, ballots: ballots.cloned().collect() });
        }
    }

    /// Commits the oldest block if it is resolved, and holds it against the serial engine's.
    pub fn resolve(&mut self, rank: usize) -> bool {
        let (Node { member, live, .. }, serial) = (&mut self.nodes[rank], &self.reference.serial);
        let mut commit = |JudgedBlock { prepared, verdicts, updates, .. }: JudgedBlock| {
            let (all_verdicts, all_updates) = &serial[prepared.number() as usize];
            for (tx, (verdict, expected)) in verdicts.iter().zip(all_verdicts).enumerate() {
                let is_judge = prepared.duty(tx) == Duty::Judge;
                let expected = if is_judge { expected } else { &Verdict::NOT_VALIDATED };
                assert_eq!(verdict, expected, "peer {rank}, {}:{tx}", prepared.number());
            }
            let held = all_updates.iter().filter(|update| prepared.holds(&update.key.namespace));
            assert_eq!(updates, held.cloned().collect::<Vec<_>>(), "peer {rank}");
            live.state.commit(prepared, updates);
            live.codes.push(verdicts.iter().map(|verdict| verdict.code).collect());
            Ok(Continue(()))
        };
        let ballot = member.resolve(&mut commit).unwrap().and_then(|flow| flow.continue_value());
        ballot.map(|ballot| live.votes.push(ballot)).is_some()
    }

    /// All that the peer can do without hearing from another.
    pub fn advance(&mut self, rank: usize) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            while self.take(rank) {}
            self.work(rank);
            while self.resolve(rank) {
                has_moved = true;
            }
        }
    }

    /// Runs without faults to the end. Each round must get some transaction decided.
    pub fn finish(&mut self) {
        let standing = |cluster: &Self| -> Vec<_> {
            let members = cluster.nodes.iter().map(|node| &node.member);
            members.map(|m| (m.resolved_height(), m.undecided().collect::<Vec<_>>())).collect()
        };
        let end = self.reference.serial.len() as u64;
        while standing(self).iter().any(|(height, _)| *height < end) {
            let before = standing(self);
            for rank in 0..self.nodes.len() {
                self.ask(rank);
                std::mem::take(&mut self.in_transit).into_iter().for_each(|m| self.deliver(m));
                self.advance(rank);
            }
            assert_ne!(standing(self), before, "the cluster hangs");
        }
    }

    /// The codes that the peer has committed, by block.
    pub fn codes(&self, rank: usize) -> &[Vec<Code>] {
        &self.nodes[rank].live.codes
    }

    /// Each undecided transaction as `BLOCK:TX`, with the voters that it lacks.
    pub fn waiting(&self, rank: usize) -> Vec<String> {
        let undecided = self.nodes[rank].member.undecided();
        undecided.map(|(at, voters)| format!("{at} {:?}", Vec::from_iter(voters.iter()))).collect()
    }
}
