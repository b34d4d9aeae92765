//! The thread of a peer that takes blocks, votes, commits and saves.

use std::collections::{BTreeMap, VecDeque};
use std::iter::from_fn;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::Peer;
use super::moving::Chore;
use crate::Error;
use crate::audit::{Arrival, Ending, Keeper, unwritable};
use crate::cluster::lookahead::{Lookahead, lookahead};
use crate::cluster::messages::{BlockResult, Status, Wait, encode};
use crate::cluster::{ClusterError, NOTICE_AFTER, Refusal};
use crate::engine::{
    Ballot, Candidate, JudgedBlock, Member, MemberTrace, OtherBlock, PREPARE_TRANSACTIONS,
    Received, Saved, StoreReader, Workbench, next_batch,
};
use crate::protocol::Window;
use crate::rules::Peers;

/// A peer stops taking blocks once this many transactions lie beyond its resolved height.
const WINDOW_TRANSACTIONS: usize = 20_000;
/// How long a vote may be missing before it is asked for.
const ASK_AFTER: Duration = Duration::from_millis(200);
/// A peer that is held up this long saves its deferred work, without waiting for a commit.
const SAVE_AFTER: Duration = Duration::from_secs(1);
/// The votes of this many blocks answer one request.
const BLOCKS_PER_ANSWER: usize = 256;
const TICK: Duration = Duration::from_millis(50);

pub(super) fn run(peer: &Peer, keeper: &mut Keeper) -> Result<Ending, Error> {
    let terms = peer.terms.get_or_init(|| keeper.terms());
    let tools = peer.equipment.tools(&peer.store);
    let bench = &Arc::new(Workbench::new(tools));
    let window = Window { transactions: WINDOW_TRANSACTIONS, bytes: tools.window_bytes };
    let (height, is_blocking) = (peer.store.height(), peer.settings.is_blocking);
    let mut member = Member::new(bench.clone(), &peer.seat, height, window, is_blocking);

    // The model has fixed owners.
    if let Some(path) = peer.replay.options.trace.as_ref().filter(|_| peer.division.moves() == 0) {
        let open_blocks = peer.store.deferred(|bytes| Some(bytes.to_vec()))?;
        let who = (peer.division.channel(), &peer.seat);
        let trace = MemberTrace::join(path, who, height, open_blocks.as_deref());
        member.trace = Some(trace.map_err(unwritable(path))?);
    }
    let saved = member.restore(peer.store.deferred(Saved::decode)?.unwrap_or_default());
    let last_saved = saved.last().map(|block| (block.number(), block.parts().hash()));
    let mut source = (!peer.is_fed).then(|| keeper.open_feed(last_saved)).transpose()?;
    if peer.is_fed {
        peer.inbox.open(last_saved.or(peer.store.tip().map(|tip| (tip.number, tip.hash))));
    }
    let mut intake = keeper.intake()?.seated(Some(peer.seat.clone()));
    let (loader, upcoming) = lookahead(tools.workers);

    let read = move || {
        // Only a share of each batch is this peer's to check.
        let size = PREPARE_TRANSACTIONS * peer.division.members().count();
        let from_elsewhere = |blocks: Vec<_>| -> Vec<_> {
            blocks.into_iter().map(|block| (block, Arrival::sound(&peer.replay.copy))).collect()
        };
        let new_blocks = from_fn(|| match &mut source {
            None => peer.inbox.next_batch(size).map(from_elsewhere),
            Some((feed, arrivals)) => {
                next_batch(&mut feed.zip(arrivals.iter()), size, |next| &next.0)
            }
        });
        let batches = [from_elsewhere(saved)].into_iter().chain(new_blocks).enumerate();
        let batches = batches.map(|(index, batch)| {
            let mut receive =
                |block| Received { was_saved: index == 0, ..intake.receive(block, tools.crypto) };
            batch.into_iter().map(|(block, arrival)| (receive(block), arrival)).unzip()
        });
        loader.run(batches, (tools.workers, &peer.bell), |(received, arrivals): (_, Vec<_>)| {
            Candidate::prepare(received, bench).into_iter().zip(arrivals).collect()
        });
        source.map_or_else(Ending::default, |(feed, _)| feed.ending)
    };
    thread::scope(|threads| {
        let _closing = Closing(peer);
        for rank in peer.post.others() {
            threads.spawn(move || peer.post.carry(peer.line(rank), terms));
        }
        let reader = threads.spawn(read);
        let driver = Driver {
            peer,
            keeper,
            member,
            upcoming,
            arrivals: VecDeque::new(),
            finished: Peers::one(peer.seat.rank),
            last_clock: 0,
            last_progress: Instant::now(),
            last_letters: Instant::now(),
            has_saved_since_progress: false,
            has_told_since_progress: false,
        };
        let outcome = driver.run();
        peer.inbox.close();
        let ending = reader.join().unwrap_or_else(|panic| resume_unwind(panic));
        outcome.map(|()| ending)
    })
}

/// Ends the other threads, even if a plug-in has panicked on this one.
struct Closing<'a>(&'a Peer);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.inbox.close();
        self.0.post.close();
    }
}

struct Driver<'a, 'k> {
    peer: &'a Peer,
    keeper: &'a mut Keeper<'k>,
    member: Member<'a>,
    upcoming: Lookahead<(Candidate, Arrival)>,
    /// One for each open block.
    arrivals: VecDeque<Arrival>,
    /// The peers that need no more votes.
    finished: Peers,
    /// Of the trace, once that has ended.
    last_clock: u64,
    last_progress: Instant,
    last_letters: Instant,
    has_saved_since_progress: bool,
    has_told_since_progress: bool,
}

impl Driver<'_, '_> {
    fn run(mut self) -> Result<(), Error> {
        let why = loop {
            self.read_letters()?;
            let has_moved = self.advance()?;
            self.do_chores()?;
            self.publish_status(false);
            if has_moved {
                self.note_progress();
            } else if let Some(why) = self.reason_to_end()? {
                break why;
            } else {
                self.wait_for_votes()?;
                self.peer.bell.wait(TICK);
            }
        };
        self.save()?;
        let height = self.member.resolved_height();
        let has_new_plan = self.peer.has_new_plan();
        if let Some(trace) = &mut self.member.trace {
            if has_new_plan {
                trace.unmodelled(height, "chaincodes have moved to another peer");
            }
            trace.ended(height);
        }
        self.flush_trace()?;
        // What still arrives changes nothing, and so is no part of the run.
        self.last_clock = self.member.trace.take().map_or(0, |trace| trace.clock());
        if has_new_plan {
            return Ok(());
        }
        self.publish_status(true);
        self.peer.results.end(why);
        self.serve_the_others()
    }

    fn do_chores(&mut self) -> Result<(), Error> {
        for Chore { history, done } in self.peer.moving.take_chores() {
            if let Some(history) = history {
                history.install(&self.peer.store, self.keeper.record())?;
                *self.peer.moving.missing_history.lock() =
                    self.keeper.record().missing_history().clone();
            }
            self.save()?;
            _ = done.send(self.peer.store.height().checked_sub(1));
        }
        Ok(())
    }

    /// Gives the clock for letters that tell of what was recorded.
    fn flush_trace(&mut self) -> Result<u64, Error> {
        let traced = self.member.trace.as_mut().zip(self.peer.replay.options.trace.as_ref());
        let Some((trace, path)) = traced else { return Ok(self.last_clock) };
        trace.flush().map(|()| trace.clock()).map_err(unwritable(path))
    }

    fn note_progress(&mut self) {
        self.last_progress = Instant::now();
        (self.has_saved_since_progress, self.has_told_since_progress) = (false, false);
    }

    fn read_letters(&mut self) -> Result<(), Error> {
        for letter in self.peer.post.collect() {
            self.member.trace.iter_mut().for_each(|trace| trace.observe(letter.clock));
            for ballot in letter.ballots {
                self.member.receive(letter.from, ballot)?;
            }
            if letter.is_finished {
                self.finished = self.finished | Peers::one(letter.from);
            } else if let Some(first) = letter.asks_from {
                self.finished = self.finished.without(letter.from);
                let votes = (self.flush_trace()?, self.ballots_from(first)?);
                self.peer.post.write(letter.from, |answer| (answer.clock, answer.ballots) = votes);
                if self.peer.status.lock().is_finished {
                    self.note_progress();
                }
            }
        }
        Ok(())
    }

    /// The votes as they were cast. Nothing is judged again.
    fn ballots_from(&self, first: u64) -> Result<Vec<Ballot>, Error> {
        let mut ballots = Vec::new();
        for block in (first..self.member.resolved_height()).take(BLOCKS_PER_ANSWER) {
            let stored = self.peer.store.votes(block)?;
            ballots.extend(stored.and_then(|bytes| postcard::from_bytes::<Ballot>(&bytes).ok()));
        }
        ballots.extend(self.member.ballots_from(first).take(BLOCKS_PER_ANSWER).cloned());
        Ok(ballots)
    }

    /// Takes, judges and commits what it can, and says whether any block moved.
    fn advance(&mut self) -> Result<bool, Error> {
        if self.keeper.has_stopped() || self.peer.is_ending() {
            return Ok(false);
        }
        let heights = |member: &Member| (member.received_height(), member.resolved_height());
        let (before, end) = (heights(&self.member), self.peer.inbox.end().unwrap_or(u64::MAX));
        while let Some((next, arrival)) = self.upcoming.next_if(|(next, arrival)| {
            arrival.admits(next.block())
                && next.block().number() < end
                && self.member.may_take(next)
                && self.peer.moving.admits(next.block().number())
        }) {
            self.member.take(next)?;
            self.arrivals.push_back(arrival);
        }
        let state = StoreReader::new(&self.peer.store);
        self.member.work(&state);
        state.finish()?;
        let clock = self.flush_trace()?;
        for (rank, ballots) in self.member.ballots_to_send() {
            self.peer.post.write(rank, |letter| {
                letter.clock = clock;
                letter.ballots.extend(ballots);
            });
        }
        self.commit_resolved()?;
        if self.peer.store.checkpoint_is_due() {
            self.save()?;
        }
        Ok(heights(&self.member) != before || self.pass_on_unsound_block()?)
    }

    fn commit_resolved(&mut self) -> Result<(), Error> {
        let (peer, mut results) = (self.peer, Vec::new());
        let mut commit = |block: JudgedBlock| {
            let result = peer.settings.stays.then(|| BlockResult::of(&block, &peer.seat));
            let arrival = self.arrivals.pop_front().expect("each open block has arrived");
            let flow = self.keeper.take(block, arrival)?;
            results.extend(result.filter(|_| flow.is_continue()));
            Ok(flow)
        };
        while let Some(flow) = self.member.resolve(&mut commit)? {
            match flow {
                Continue(ballot) if ballot.votes.is_empty() => {}
                Continue(ballot) => peer.store.keep_votes(ballot.block, &encode(&ballot))?,
                Break(()) => break,
            }
        }
        peer.results.add(results);
        Ok(())
    }

    /// Nobody votes on a block that cannot be judged. The keeper says what is wrong with it.
    fn pass_on_unsound_block(&mut self) -> Result<bool, Error> {
        let is_next = self.arrivals.is_empty() && !self.keeper.has_stopped();
        let unsound =
            self.upcoming.next_if(|(next, arrival)| is_next && !arrival.admits(next.block()));
        let Some((next, arrival)) = unsound else { return Ok(false) };
        _ = self.keeper.take(JudgedBlock::unjudged(next.block()), arrival)?;
        self.keeper.stop(None);
        Ok(true)
    }

    /// Why this peer will resolve no more blocks, if it will not.
    fn reason_to_end(&mut self) -> Result<Option<String>, Error> {
        let height = self.member.resolved_height();
        let unchecked = if self.keeper.has_stopped() {
            let reason = self.keeper.reason_to_stop().map(|reason| format!(": {reason}"));
            let reason = reason.unwrap_or_default();
            return Ok(Some(format!("it did not accept block {height}{reason}")));
        } else if self.arrivals.is_empty() && self.upcoming.has_ended() {
            return Ok(Some(format!("its blocks end before {height}")));
        } else if self.peer.inbox.end().is_some_and(|end| height >= end) {
            self.keeper.stop(None);
            return Ok(Some(format!("a feeder ended its run before block {height}")));
        } else if let Some((position, doubt)) = self.member.obstacle() {
            doubt.obstacle(*position)
        } else if self.peer.must_open_again() {
            self.keeper.stop(None);
            return Ok(Some("it has a new plan".into()));
        } else if self.peer.is_ending() {
            format!("it was told to end before block {height}")
        } else if !self.arrivals.is_empty() && self.is_out_of_patience() {
            format!("stopped before block {height}: {}. Its work is saved", self.awaited())
        } else {
            return Ok(None);
        };
        self.keeper.stop(Some(unchecked.clone()));
        Ok(Some(unchecked))
    }

    fn is_out_of_patience(&self) -> bool {
        self.last_progress.elapsed() >= self.peer.settings.patience
    }

    /// No timeout decides anything. It only makes this peer ask, save and say so.
    fn wait_for_votes(&mut self) -> Result<(), Error> {
        let held_up = self.last_progress.elapsed();
        if held_up >= ASK_AFTER && self.are_letters_due() {
            for Wait { peer, block, .. } in self.waits() {
                if let Some(refusal @ Refusal::Refused(_)) = self.peer.post.failure(peer) {
                    self.save()?;
                    return Err(refusal.by(peer));
                }
                self.peer.post.write(peer, |letter| letter.asks_from = Some(block));
            }
        }
        if held_up >= SAVE_AFTER && !std::mem::replace(&mut self.has_saved_since_progress, true) {
            self.save()?;
        }
        if held_up >= NOTICE_AFTER && !self.arrivals.is_empty() && !self.has_told_since_progress {
            self.has_told_since_progress = true;
            (self.peer.settings.notice)(&format!(
                "peer {}: {}",
                self.peer.seat.rank,
                self.awaited()
            ));
        }
        Ok(())
    }

    fn are_letters_due(&mut self) -> bool {
        let is_due = self.last_letters.elapsed() >= ASK_AFTER;
        if is_due {
            self.last_letters = Instant::now();
        }
        is_due
    }

    fn waits(&self) -> Vec<Wait> {
        let mut waits = BTreeMap::new();
        for (position, awaited) in self.member.undecided() {
            for peer in awaited.iter() {
                let first = Wait { peer, block: position.block, transactions: 0 };
                waits.entry(peer).or_insert(first).transactions += 1;
            }
        }
        waits.into_values().collect()
    }

    fn awaited(&self) -> String {
        let waits = self.waits().into_iter().map(|Wait { peer, block, transactions }| {
            let failure = self.peer.post.failure(peer).map(|why| format!(" ({why})"));
            let failure = failure.unwrap_or_default();
            format!("peer {peer}{failure}, whose votes on {transactions} from block {block} on are missing")
        });
        format!("transactions wait for {}", waits.collect::<Vec<_>>().join(", and for "))
    }

    fn publish_status(&self, is_finished: bool) {
        let member = &self.member;
        *self.peer.status.lock() = Status {
            rank: self.peer.seat.rank,
            received: member.received_height().checked_sub(1),
            resolved: member.resolved_height().checked_sub(1),
            judged: member.judged,
            deferred: member.deferred,
            open: member.undecided().count() as u64,
            waiting_on: self.waits(),
            is_finished,
        };
    }

    /// One checkpoint holds the resolved blocks, this peer's votes in them, and the open blocks.
    fn save(&mut self) -> Result<(), Error> {
        // Block 0 needs no vote, and a block that the keeper refused must not come back.
        if self.peer.store.tip().is_none() {
            return Ok(());
        }
        if self.arrivals.len() != self.member.open_blocks() {
            let block = self.member.resolved_height();
            self.member
                .trace
                .iter_mut()
                .for_each(|trace| trace.unmodelled(block, "it was refused"));
        } else if let Some(work) = self.member.save() {
            self.peer.store.defer(self.member.received_height() - 1, &work)?;
        }
        self.flush_trace()?;
        Ok(self.keeper.checkpoint()?)
    }

    /// Another peer may still lose its work, and need this one's votes again.
    fn serve_the_others(mut self) -> Result<(), Error> {
        let (peer, post) = (self.peer, &self.peer.post);
        let has_given_up = !self.arrivals.is_empty() && self.is_out_of_patience();
        self.note_progress();
        self.last_letters -= ASK_AFTER;
        while !peer.is_ending() && !has_given_up {
            self.read_letters()?;
            self.do_chores()?;
            if !peer.settings.stays {
                if self.are_letters_due() {
                    post.others().for_each(|rank| post.write(rank, |l| l.is_finished = true));
                }
                // A peer that has finished and cannot be reached has ended.
                let needs_us = |&rank: &usize| {
                    !self.finished.contains(rank)
                        || !(post.knows_we_finished(rank) || post.failure(rank).is_some())
                };
                let Some(rank) = post.others().find(needs_us) else { break };
                if self.is_out_of_patience() {
                    self.keeper.warn(format!("peer {rank} was not heard to finish"));
                    break;
                }
            }
            peer.bell.wait(TICK);
        }
        Ok(())
    }
}

impl From<OtherBlock> for Error {
    fn from(OtherBlock { voter, block }: OtherBlock) -> Self {
        ClusterError::OtherBlock { peer: voter, block }.into()
    }
}
