//! The feeder's thread that takes each order through its phases.

use std::thread;
use std::time::{Duration, Instant};

use super::errand::{Errand, Halt, Halted};
use super::steps::Step;
use super::trace::{Event, MoveTrace};
use super::{MoveEnd, Office, Order, Phase};
use crate::cluster::feeder::Board;
use crate::cluster::{Division, Settings, Transport, release};
use crate::store::{Content, Parcel};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// The taker is close enough once a round of catching up is this short, or after so many.
const SHORT_ROUND: Duration = Duration::from_millis(250);
const MAX_ROUNDS: usize = 8;

pub(in crate::cluster) struct Mover<'a> {
    pub office: &'a dyn Office,
    pub transport: &'a dyn Transport,
    pub board: &'a Board,
    pub settings: &'a Settings,
    pub channel: &'a str,
}

impl Mover<'_> {
    /// Ends once the blocks have, and no order is left. Gives a warning if one is.
    pub fn run(&self) -> Result<(), String> {
        loop {
            let is_last_look = {
                let state = self.board.state.lock();
                state.blocks_have_ended || state.is_ending()
            };
            match self.office.order()? {
                Some(order) => self.carry_out(order)?,
                None if is_last_look => return Ok(()),
                None => thread::sleep(LOOK_EVERY),
            }
        }
    }

    fn carry_out(&self, order: Order) -> Result<(), String> {
        let mut job = Move { errand: Errand::new(self, order), trace: None, fenced: None };
        let end = match job.persist(Move::attempt) {
            Ok(()) => MoveEnd::Done,
            Err(Halt::Cancelled) => job.undo(MoveEnd::Cancelled),
            Err(Halt::Failed(why)) if job.errand.can_be_cancelled => job.undo(MoveEnd::Failed(why)),
            Err(Halt::Failed(why) | Halt::Suspended(why) | Halt::Again(why)) => {
                MoveEnd::Suspended(why)
            }
        };
        let order = &job.errand.order;
        let leaver = match end {
            MoveEnd::Done => order.giver_retires.then_some(order.giver),
            MoveEnd::Suspended(_) => None,
            MoveEnd::Cancelled | MoveEnd::Failed(_) => order.taker_is_new.then_some(order.taker),
        };
        self.office.close(order, &end)?;
        leaver.inspect(|&rank| _ = release(self.transport, self.channel, rank));
        if let MoveEnd::Suspended(why) = end { Err(why) } else { Ok(()) }
    }
}

pub(super) struct Move<'a> {
    pub errand: Errand<'a>,
    trace: Option<MoveTrace>,
    /// When this feeder asked for the fences.
    fenced: Option<Instant>,
}

impl Move<'_> {
    fn persist(&mut self, attempt: impl Fn(&mut Self) -> Halted<()>) -> Halted<()> {
        loop {
            match attempt(self) {
                Err(Halt::Again(what)) => self.errand.wait_for(&what)?,
                outcome => return outcome,
            }
        }
    }

    fn division(&self) -> Division {
        self.errand.mover.board.state.lock().division.clone()
    }

    /// The members, and then whichever of the two peers is none.
    fn involved(&self, division: &Division) -> Vec<usize> {
        let pair = [self.errand.order.giver, self.errand.order.taker].into_iter();
        division.members().chain(pair.filter(|&rank| !division.is_member(rank))).collect()
    }

    pub fn record(&self, event: impl FnOnce() -> Halted<Event>) -> Halted<()> {
        if let Some(trace) = self.trace.as_ref().filter(|trace| trace.is_whole()) {
            trace.record(&event()?).unwrap_or_else(|why| self.give_up_trace(&why));
        }
        Ok(())
    }

    /// A move that is decided must end, whatever becomes of its trace.
    fn give_up_trace(&self, why: &str) {
        (self.errand.mover.settings.notice)(&format!("the move goes on without its trace: {why}"));
    }

    pub fn parcel(&self, content: Content, through: u64) -> Parcel {
        Parcel { chaincodes: self.errand.order.chaincodes.clone(), through, content }
    }

    fn attempt(&mut self) -> Halted<()> {
        let (division, order) = (self.division(), &self.errand.order);
        if !order.fits(&division) {
            return Err(Halt::Failed("the order was given for another plan".into()));
        }
        let is_decided = order.number == division.moves();
        self.errand.can_be_cancelled = !is_decided;
        if let (None, Some(path)) = (&self.trace, &order.trace) {
            self.trace =
                MoveTrace::open(path, order.number).inspect_err(|why| self.give_up_trace(why)).ok();
            if self.trace.is_none() {
                self.keep(|order| order.trace = None)?;
            }
        }
        self.errand.go_on()?;
        if !is_decided {
            self.hand_over(&division)?;
        }
        self.complete(&self.division())
    }

    /// Everything up to the decision.
    fn hand_over(&mut self, before: &Division) -> Halted<()> {
        let Order { giver, taker, taker_is_new, .. } = self.errand.order;
        let involved = self.involved(before);
        self.errand.ask_all::<Option<u64>>(&involved, &Step::Look)?;
        let as_of = match self.errand.order.as_of {
            Some(block) => block,
            None => self.saved_by_both()?,
        };
        self.keep(|order| order.as_of = Some(as_of))?;
        let without_keys = self.errand.ask(giver, &Step::WithoutKeys, &[])?;
        self.errand.advance(|progress| progress.without_keys = without_keys);
        let (channel, members) = (before.channel().into(), before.members().collect());
        self.record(|| Ok(Event::Begin { channel, members, giver, taker, as_of }))?;

        let state = self.parcel(Content::State { with_common: taker_is_new }, as_of);
        let mut followed = self.copy(&state, (Phase::Copy, Phase::Check))?;
        self.record(|| Ok(Event::Install { versions: self.read(taker, &state, true)? }))?;
        self.errand.advance(|progress| progress.block = progress.block.max(Some(followed)));
        let last = match self.errand.order.last {
            Some(block) => block,
            None => {
                self.errand.enter(Phase::CatchUp);
                for _ in 0..MAX_ROUNDS {
                    let start = Instant::now();
                    followed = self.catch_up(followed, self.saved_by_both()?)?;
                    if start.elapsed() < SHORT_ROUND {
                        break;
                    }
                }
                self.fence(before, followed)?
            }
        };
        self.keep(|order| order.last = Some(last))?;

        self.errand.enter(Phase::Drain);
        let (after, office) = (before.after(&self.errand.order), self.errand.mover.office);
        self.errand
            .ask_all::<()>(&involved, &Step::Agree { last, plan: office.plan_for(&after) })?;
        involved.iter().try_for_each(|&peer| self.record(|| Ok(Event::Adopt { peer, last })))?;
        self.drain(before, last)?;
        self.catch_up(followed, last)?;
        let bequest = self.errand.send(giver, &Step::Bequest, &[])?;
        self.errand.ask::<()>(taker, &Step::Inherit { last }, &bequest)?;
        let all = self.parcel(Content::Versions, last);
        self.record(|| Ok(Event::Ledger { versions: self.read(giver, &all, false)? }))?;

        self.errand.go_on()?;
        // Even a write that failed may have reached the disk.
        self.errand.can_be_cancelled = false;
        office.publish(&after)?;
        self.errand.mover.board.switch_to(after);
        Ok(())
    }

    /// Everything after it.
    fn complete(&mut self, division: &Division) -> Halted<()> {
        let Order { taker, as_of: Some(as_of), last: Some(last), .. } = self.errand.order else {
            return Err(Halt::Failed("the order lacks the block of its hand-over".into()));
        };
        let (office, involved) = (self.errand.mover.office, self.involved(division));
        self.errand.enter(Phase::Switch);
        self.errand.ask_all::<()>(&involved, &Step::Adopt { plan: office.plan_for(division) })?;
        if let Some(since) = self.fenced.take() {
            let pause = Some(since.elapsed().as_secs_f64());
            self.errand.advance(|progress| progress.pause_seconds = pause);
        }
        self.record(|| Ok(Event::Switch { last }))?;

        if self.errand.order.with_history {
            self.errand.can_be_cancelled = true;
            let history = self.parcel(Content::History { as_of }, last);
            let copied = self.copy(&history, (Phase::CopyHistory, Phase::CheckHistory));
            self.errand.can_be_cancelled = false;
            match copied {
                Err(Halt::Cancelled) => self.keep(|order| order.with_history = false)?,
                other => _ = other?,
            }
        }
        self.errand.enter(Phase::Finish);
        let state = self.parcel(Content::State { with_common: false }, last);
        self.record(|| Ok(Event::Finish { versions: self.read(taker, &state, false)? }))?;
        self.errand.ask_all::<()>(&involved, &Step::Finish).map(drop)
    }

    /// Lifts the fences, which nobody has passed.
    fn undo(&mut self, end: MoveEnd) -> MoveEnd {
        self.errand.can_be_cancelled = false;
        let members: Vec<_> = self.division().members().collect();
        if self.errand.order.taker_is_new {
            _ = self.errand.send(self.errand.order.taker, &Step::Finish, &[]);
        }
        match self.persist(|job| job.errand.ask_all::<()>(&members, &Step::Finish).map(drop)) {
            Err(Halt::Suspended(why)) => MoveEnd::Suspended(why),
            // A peer that refuses the order has stored nothing of it.
            _ => end,
        }
    }

    fn keep(&mut self, change: impl FnOnce(&mut Order)) -> Halted<()> {
        let mut order = self.errand.order.clone();
        change(&mut order);
        if order != self.errand.order {
            self.errand.mover.office.keep(&order)?;
            self.errand.order = order;
        }
        Ok(())
    }

    /// The last block that the giver has resolved and saved, and so has a taker that is a member.
    fn saved_by_both(&self) -> Halted<u64> {
        let Order { giver, taker, taker_is_new, .. } = self.errand.order;
        let ranks = &[giver, taker][..if taker_is_new { 1 } else { 2 }];
        let saved = self.save(ranks)?.into_iter().min().flatten();
        saved.ok_or_else(|| Halt::Again("the first block".into()))
    }

    fn save(&self, ranks: &[usize]) -> Halted<Vec<Option<u64>>> {
        let saved: Vec<Option<u64>> = self.errand.ask_all(ranks, &Step::Save)?;
        for (&peer, block) in ranks.iter().zip(&saved) {
            block.map_or(Ok(()), |block| self.record(|| Ok(Event::Commit { peer, block })))?;
        }
        Ok(saved)
    }

    /// Gives the highest fence. That of a new peer comes last, so that it never holds it back.
    fn fence(&mut self, before: &Division, followed: u64) -> Halted<u64> {
        self.errand.enter(Phase::Fence);
        self.fenced.get_or_insert_with(Instant::now);
        // After a crash of its peers, a feeder may be ahead of them all.
        let assembled = self.errand.mover.board.state.lock().height.saturating_sub(1);
        let (involved, mut last) = (self.involved(before), followed.max(assembled));
        for ranks in <[_; 2]>::from(involved.split_at(before.members().count())) {
            let fences: Vec<(u64, Option<u64>)> =
                self.errand.ask_all(ranks, &Step::Fence { at_least: last })?;
            for (&peer, (block, taken)) in ranks.iter().zip(fences) {
                self.record(|| Ok(Event::Fence { peer, block, taken }))?;
                last = last.max(block);
            }
        }
        self.record(|| Ok(Event::FixHandOver { last })).map(|()| last)
    }

    /// Once every member and the feeder have this block on disk, no vote up to it is needed again.
    fn drain(&self, before: &Division, last: u64) -> Halted<()> {
        let (board, members) = (self.errand.mover.board, before.members().collect::<Vec<_>>());
        let block = format!("every peer to resolve block {last}");
        let is_last = |blocks: Vec<Option<u64>>| blocks.iter().all(|block| *block == Some(last));
        while !is_last(self.errand.ask_all(&members, &Step::Look)?) {
            self.errand.wait_for(&block)?;
        }
        board.ask_to_save(last);
        let is_saved = is_last(self.save(&members)?);
        while is_saved && board.state.lock().to_save.is_some() {
            self.errand.wait_for(&block)?;
        }
        if is_saved { Ok(()) } else { Err(Halt::Again(block)) }
    }
}
