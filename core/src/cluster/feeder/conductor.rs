//! Feeds a running cluster, and assembles from its results what a full peer would report.

use std::collections::VecDeque;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::board::{Board, Standing};
use super::liaison::Liaison;
use super::{Checked, FeederKey, Packer, Upcoming, with_checked_blocks};
use crate::audit::{Arrival, Equipment, Keeper, Scope, SingleReplay};
use crate::cluster::messages::BlockResult;
use crate::cluster::moving::Mover;
use crate::cluster::transport::Line;
use crate::cluster::{
    ClusterError, Division, NOTICE_AFTER, Settings, Status, Transport, release, status,
};
use crate::engine::{JudgedBlock, PreparedBlock};
use crate::ledger::{Code, Update};
use crate::rules::Verdict;
use crate::store::{ChannelStore, Store};
use crate::{Error, Options, Report};

/// Twice a peer's window, so that the feeder is not what holds a peer up.
const WINDOW_TRANSACTIONS: usize = 40_000;
const TICK: Duration = Duration::from_millis(100);

/// Sends the peers that have no source their blocks, sparse ones if there is a `key`, and gathers
/// every verdict and the commit hash into `store`. At the end it releases the peers, and gives the
/// last status of those that answer.
pub fn conduct(
    division: &Division,
    sources: &[PathBuf],
    store: &Path,
    key: Option<&FeederKey>,
    options: &Options,
    settings: &Settings,
    transport: &dyn Transport,
) -> Result<(Report, Vec<Status>), Error> {
    let packer = Packer::new(division, key)?;
    let replay = SingleReplay::new(division.channel(), sources, Scope::Gathered, options)?;
    let equipment = Equipment::new(options, 1)?;
    let store =
        &Store::open_or_create(store)?.channel(division.channel(), equipment.store_bytes())?;
    let tools = equipment.tools(store);

    let mut last_division = division.clone();
    let mut report = replay.run(store, |keeper| {
        let (board, terms) = (&Board::new(store.height(), division.clone()), &keeper.terms());
        let lead_a_term = |conductor: &mut Conductor| {
            let division = &board.begin_term();
            thread::scope(|threads| {
                let over = Over(board);
                for rank in division.members() {
                    let liaison = Liaison {
                        line: Line { transport, division, rank },
                        terms,
                        board,
                        packer,
                        copy: &replay.copy,
                        store,
                        crypto: tools.crypto,
                        receipt: None,
                        rereading: None,
                    };
                    threads.spawn(|| liaison.run());
                }
                conductor.run(division).inspect(|flow| {
                    if flow.is_continue() {
                        mem::forget(over);
                    }
                })
            })
        };
        let lead = |keeper: &mut Keeper, upcoming| {
            let mover = settings.office.as_deref().map(|office| Mover {
                office,
                transport,
                board,
                settings,
                channel: division.channel(),
            });
            let is_moving = &AtomicBool::new(mover.is_some());
            let mut conductor = Conductor {
                keeper,
                store,
                board,
                settings,
                is_moving,
                upcoming,
                open: VecDeque::new(),
                used: (0, 0),
                room: (WINDOW_TRANSACTIONS, tools.window_bytes),
                told: None,
            };
            conductor.lead_beside(mover, lead_a_term)
        };
        let ending = with_checked_blocks(keeper, (tools, packer, &board.bell), lead);
        last_division = board.state.lock().division.clone();
        ending
    })?;
    // Between them, the peers hold every chaincode.
    report.channels.iter_mut().for_each(|channel| channel.filter = None);
    let (channel, ranks) = (division.channel(), || last_division.members());
    let statuses = ranks().filter_map(|rank| status(transport, channel, rank).ok()).collect();
    ranks().for_each(|rank| _ = release(transport, channel, rank));
    Ok((report, statuses))
}

/// Ends the liaisons and the mover, however the conductor ends.
struct Over<'a>(&'a Board);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.state.lock().is_over = true;
    }
}

struct Conductor<'a, 'k> {
    keeper: &'a mut Keeper<'k>,
    store: &'a ChannelStore,
    board: &'a Board,
    settings: &'a Settings,
    /// Whether the mover's thread is still there.
    is_moving: &'a AtomicBool,
    upcoming: Upcoming,
    /// The blocks on the board.
    open: VecDeque<(Arc<Checked>, Arrival)>,
    /// Their transactions and bytes.
    used: (usize, usize),
    room: (usize, usize),
    /// The start of the last wait that the user was told of.
    told: Option<Instant>,
}

impl Conductor<'_, '_> {
    /// Each move that the mover decides ends one term, and starts the next.
    fn lead_beside(
        &mut self,
        mover: Option<Mover>,
        lead_a_term: impl Fn(&mut Self) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let (board, is_moving) = (self.board, self.is_moving);
        thread::scope(|threads| {
            let mover = threads.spawn(move || {
                let unfinished = mover.and_then(|mover| mover.run().err());
                is_moving.store(false, SeqCst);
                board.bell.ring();
                unfinished
            });
            while lead_a_term(self)?.is_continue() {}
            if let Some(why) = mover.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                self.keeper.warn(format!("a move is not finished: {why}"));
            }
            Ok(())
        })
    }

    /// Until the run ends, or goes on under another division.
    fn run(&mut self, division: &Division) -> Result<ControlFlow<()>, Error> {
        while !self.keeper.has_stopped() {
            let is_moving = self.is_moving.load(SeqCst);
            if !self.board.state.lock().goes_on_under(division) {
                return Ok(Continue(()));
            } else if self.open.is_empty() && self.upcoming.has_ended() {
                self.board.state.lock().blocks_have_ended = true;
                if !is_moving {
                    break;
                }
            }
            self.save_for_a_move()?;
            self.post_blocks();
            if self.assemble_next()? || self.pass_on_unsound_block()? {
                if self.store.checkpoint_is_due() {
                    self.keeper.checkpoint()?;
                }
            } else if self.open.is_empty() {
                self.board.bell.wait(TICK);
            } else if let Some(obstacle) = self.obstacle() {
                self.let_the_peers_finish()?;
                return self.check_the_rest(&obstacle).map(Break);
            } else if let Some(whom) = self.wait_for(|peer| peer.results.is_empty())? {
                let height = self.store.height();
                return self
                    .check_the_rest(&format!("stopped before block {height}, waiting for {whom}"))
                    .map(Break);
            }
        }
        self.let_the_peers_finish().map(Break)
    }

    fn save_for_a_move(&mut self) -> Result<(), Error> {
        if self.board.state.lock().to_save.is_some_and(|block| block < self.store.height()) {
            self.keeper.checkpoint()?;
            self.board.state.lock().to_save = None;
        }
        Ok(())
    }

    fn post_blocks(&mut self) {
        while self.used.0 < self.room.0
            && self.used.1 < self.room.1
            && let Some((block, arrival)) =
                self.upcoming.next_if(|(next, _)| next.packing.is_some())
        {
            let block = Arc::new(block);
            self.used.0 += block.prepared.transactions().len();
            self.used.1 += block.prepared.size_bytes();
            let mut state = self.board.state.lock();
            if self.open.is_empty() {
                state.last_news = Instant::now();
            }
            state.blocks.push_back(block.clone());
            self.open.push_back((block, arrival));
        }
    }

    /// Commits the oldest open block, if every peer has resolved it.
    fn assemble_next(&mut self) -> Result<bool, Error> {
        let state = self.board.state.lock();
        let results: Option<Vec<_>> =
            state.peers.iter().map(|(&rank, p)| Some((rank, p.results.front()?.clone()))).collect();
        drop(state);
        let Some(results) = results else { return Ok(false) };
        let Some((block, arrival)) = self.open.pop_front() else { return Ok(false) };
        let prepared = &block.prepared;
        let (verdicts, updates) = merge(prepared, &results)?;
        let judged = JudgedBlock::new(prepared, verdicts, &updates, prepared.contents());
        if self.keeper.take(judged, arrival)?.is_continue() {
            self.used.0 -= prepared.transactions().len();
            self.used.1 -= prepared.size_bytes();
            // Only now, since a peer that wants an older block has it checked against the store.
            let mut state = self.board.state.lock();
            state.height += 1;
            state.blocks.pop_front();
            state.peers.values_mut().for_each(|peer| _ = peer.results.pop_front());
        }
        Ok(true)
    }

    /// No peer is sent a block that cannot be judged. The keeper says what is wrong with it.
    fn pass_on_unsound_block(&mut self) -> Result<bool, Error> {
        let is_next = self.open.is_empty();
        let unsound = self.upcoming.next_if(|(next, _)| is_next && next.packing.is_none());
        let Some((block, arrival)) = unsound else { return Ok(false) };
        _ = self.keeper.take(JudgedBlock::unjudged(&block.prepared), arrival)?;
        Ok(true)
    }

    /// As a full peer does past an obstacle, so that damage and pins further on are still seen.
    fn check_the_rest(&mut self, obstacle: &str) -> Result<(), Error> {
        self.board.state.lock().is_over = true;
        self.keeper.give_up_verdicts(obstacle);
        while !(self.keeper.has_stopped() || (self.open.is_empty() && self.upcoming.has_ended())) {
            let unposted = || self.upcoming.next_if(|_| true).map(|(b, at)| (Arc::new(b), at));
            match self.open.pop_front().or_else(unposted) {
                Some((block, arrival)) => {
                    _ = self.keeper.take(JudgedBlock::unjudged(&block.prepared), arrival)?;
                }
                None => self.board.bell.wait(TICK),
            }
        }
        Ok(())
    }

    fn obstacle(&self) -> Option<String> {
        let state = self.board.state.lock();
        let mut behind = state.peers.iter().filter(|(_, peer)| peer.results.is_empty());
        behind.find_map(|(rank, peer)| {
            Some(format!("peer {rank} has ended: {}", peer.obstacle.as_ref()?))
        })
    }

    /// Waits a moment for the peers that are `behind`. Names them once patience has run out.
    fn wait_for(&mut self, is_behind: impl Fn(&Standing) -> bool) -> Result<Option<String>, Error> {
        self.board.bell.wait(TICK);
        let mut state = self.board.state.lock();
        state.failure.take().map_or(Ok(()), Err)?;
        let (since, held_up) = (state.last_news, state.last_news.elapsed());
        if held_up < NOTICE_AFTER.min(self.settings.patience) {
            return Ok(None);
        }
        // A peer that is silent is the likely reason why the others are behind.
        let is_any_silent = state.peers.values().any(|peer| peer.silence.is_some());
        let awaited = state.peers.iter().filter_map(|(rank, peer)| match &peer.silence {
            Some(cause) => Some(format!("peer {rank} ({cause})")),
            None => (!is_any_silent && is_behind(peer)).then(|| format!("peer {rank}")),
        });
        let whom = awaited.collect::<Vec<_>>().join(" and ");
        drop(state);
        if whom.is_empty() {
            return Ok(None);
        }
        if held_up < self.settings.patience && self.told.replace(since) != Some(since) {
            (self.settings.notice)(&format!("waiting for {whom}"));
        }
        Ok(Some(whom).filter(|_| held_up >= self.settings.patience))
    }

    /// A peer may still lose what it has not saved, so all must have saved before any is released.
    fn let_the_peers_finish(&mut self) -> Result<(), Error> {
        let mut state = self.board.state.lock();
        (state.end, state.last_news) = (Some(state.height), Instant::now());
        drop(state);
        if self.store.tip().is_some() {
            self.keeper.checkpoint()?;
        }
        while !self.board.state.lock().peers.values().all(|peer| peer.is_finished) {
            if let Some(whom) = self.wait_for(|peer| !peer.is_finished)? {
                self.keeper.warn(format!("{whom} did not confirm that all is saved"));
                break;
            }
        }
        Ok(())
    }
}

/// Every transaction needs a verdict from some peer, and the same code from all that have one.
fn merge(
    block: &PreparedBlock,
    results: &[(usize, Arc<BlockResult>)],
) -> Result<(Vec<Verdict>, Vec<Update>), ClusterError> {
    let number = block.number();
    let mut verdicts = vec![Verdict::NOT_VALIDATED; block.transactions().len()];
    let disagreement = |tx| ClusterError::Disagreement { block: number, tx };
    for &(peer, ref result) in results {
        if result.hash != block.hash {
            return Err(ClusterError::OtherBlock { peer, block: number });
        }
        for (tx, code, evidence) in &result.verdicts {
            let known = verdicts.get_mut(*tx).ok_or(disagreement(*tx))?;
            if known.code == Code::NOT_VALIDATED {
                *known = Verdict::restore(Code(*code), evidence).ok_or(disagreement(*tx))?;
            } else if known.code != Code(*code) {
                return Err(disagreement(*tx));
            }
        }
    }
    match verdicts.iter().position(|verdict| verdict.code == Code::NOT_VALIDATED) {
        Some(tx) => Err(disagreement(tx)),
        None => {
            Ok((verdicts, results.iter().flat_map(|(_, r)| r.updates.iter().cloned()).collect()))
        }
    }
}
