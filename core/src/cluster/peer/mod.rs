//! One sparse peer of a cluster, as a process runs it.
//!
//! Requests arrive on any thread and leave things in the inbox and the post. One thread, the
//! driver, takes them out, judges and commits.

mod driver;
mod inbox;
mod moving;
mod post;
mod reads;
mod results;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use self::inbox::Inbox;
use self::moving::Moving;
use self::post::Post;
use self::results::ResultLog;
use super::lookahead::Bell;
use super::messages::{Delivery, Receipt, Results, Status, encode};
use super::transport::{Line, check_order, check_version, open};
use super::{Division, Refusal, Route, Settings, Transport};
use crate::audit::{Equipment, Scope, SingleReplay, Terms};
use crate::rules::Seat;
use crate::store::{ChannelStore, Store};
use crate::{Error, Options, Report};

/// A sparse peer with its store open.
pub struct Peer {
    division: Division,
    seat: Seat,
    settings: Settings,
    transport: Arc<dyn Transport>,
    replay: SingleReplay,
    equipment: Equipment,
    store: ChannelStore,
    /// Known once the run has read the store.
    terms: OnceLock<Terms>,
    /// Whether it has no source, and is sent its blocks.
    is_fed: bool,
    inbox: Inbox,
    post: Post,
    results: ResultLog,
    moving: Moving,
    status: Mutex<Status>,
    is_released: AtomicBool,
    /// Wakes the driver.
    bell: Bell,
}

impl Peer {
    /// `sources` hold full blocks, or its own sparse ones. With none, a feeder must send them.
    pub fn open(
        division: Division,
        rank: usize,
        store: &Path,
        sources: &[PathBuf],
        options: Options,
        settings: Settings,
        transport: Arc<dyn Transport>,
    ) -> Result<Self, Error> {
        let seat = division.seat(rank)?;
        let scope = Scope::Sparse(division.owners.filter(rank));
        let replay = SingleReplay::new(division.channel(), sources, scope, &options)?;
        let equipment = Equipment::new(&options, 1)?;
        let (path, root) = (store, Store::open_or_create(store)?);
        let store = root.channel(division.channel(), equipment.store_bytes())?;
        let moving = Moving::open((path, &root), &store, (&division, rank))?;
        let resolved = store.tip().map(|tip| tip.number);
        Ok(Self {
            terms: OnceLock::new(),
            is_fed: sources.is_empty(),
            inbox: Inbox::default(),
            post: Post::new(rank, &division),
            moving,
            results: ResultLog::default(),
            status: Mutex::new(Status { rank, received: resolved, resolved, ..Status::default() }),
            is_released: AtomicBool::new(false),
            bell: Bell::default(),
            division,
            seat,
            settings,
            transport,
            replay,
            equipment,
            store,
        })
    }

    /// Judges and commits until it has no more to do, and nobody needs its votes. Call it once.
    /// A peer on standby only answers, and has no report.
    pub fn run(&self) -> Result<Option<Report>, Error> {
        if !self.is_member() {
            self.stand_by();
            return Ok(None);
        }
        let report = self.replay.run(&self.store, |keeper| driver::run(self, keeper));
        self.moving.refuse_chores();
        let why = match &report {
            Ok(report) => {
                let findings = report.channels.iter().flat_map(|channel| &channel.findings);
                findings.last().map_or("it has ended".into(), |last| last.message.clone())
            }
            Err(error) => error.to_string(),
        };
        if report.is_err() || !self.has_new_plan() {
            self.results.end(why);
        }
        report.map(Some)
    }

    /// Whether it has ended only to be opened again, with the plan that its keeper now has.
    pub fn must_open_again(&self) -> bool {
        self.has_new_plan() && !self.is_released.load(SeqCst)
    }

    fn has_new_plan(&self) -> bool {
        self.moving.has_new_plan.load(SeqCst)
    }

    fn is_ending(&self) -> bool {
        self.has_new_plan() || self.is_released.load(SeqCst)
    }

    fn is_member(&self) -> bool {
        self.division.is_member(self.seat.rank)
    }

    /// Makes [`Self::run`] save its work and end.
    pub fn release(&self) {
        self.is_released.store(true, SeqCst);
        self.bell.ring();
    }

    /// Answers a request, from any thread. It may block for a moment.
    pub fn handle(&self, route: Route, request: &[u8]) -> Result<Vec<u8>, Refusal> {
        let (request, division, rank) = (check_version(request)?, &self.division, self.seat.rank);
        let answer = match route {
            Route::Letter => {
                if let Some((letter, _)) = self.open_on_terms(request)? {
                    self.post.deliver(letter)?;
                }
                Vec::new()
            }
            Route::Blocks => encode(&self.take_delivery(request)?),
            Route::Results => {
                let results = match self.open_on_terms(request)? {
                    Some((first, _)) => match self.known_from(None).filter(|from| first <= *from) {
                        Some(from) => Ok(Results::lacking_history(from)),
                        None => self.results.from(first, &self.store, &self.seat),
                    },
                    None => Ok(self.results.none()),
                };
                return Ok(encode(&results.map_err(|error| error.to_string())?));
            }
            Route::Read => return Ok(encode(&self.read(open(request, division, rank)?.0)?)),
            Route::Move => {
                let answer = self.take_step(request);
                self.bell.ring();
                return answer;
            }
            Route::Status => {
                check_order(request, division.channel(), rank)?;
                return Ok(encode(&*self.status.lock()));
            }
            Route::Release => {
                check_order(request, division.channel(), rank)?;
                self.release();
                Vec::new()
            }
        };
        self.bell.ring();
        Ok(answer)
    }

    fn take_delivery(&self, request: &[u8]) -> Result<Receipt, Refusal> {
        let (Delivery { end, height }, records) = self.open_on_terms(request)?.unwrap_or_default();
        let last = height.min(self.store.height()).checked_sub(1);
        let last = last.map_or(Ok(None), |last| self.store.block(last));
        let last = last.map_err(|error| error.to_string())?;
        let (wants, has_room) = self.inbox.deliver(records, end)?;
        Ok(Receipt {
            last_in_common: last.map(|block| (block.number, block.hash)),
            wants: Some(wants).filter(|_| self.is_fed),
            has_room,
            // To a request that was dropped, this would vouch for what was not compared.
            is_finished: end.is_some() && self.status.lock().is_finished,
        })
    }

    /// Opens a request on which verdicts rest. Until this peer knows its own terms it drops them,
    /// and the caller asks again.
    fn open_on_terms<'r, M: DeserializeOwned>(
        &self,
        request: &'r [u8],
    ) -> Result<Option<(M, &'r [u8])>, Refusal> {
        let ((theirs, message), rest): ((Terms, M), _) =
            open(request, &self.division, self.seat.rank)?;
        let Some(ours) = self.terms.get() else { return Ok(None) };
        match theirs.difference(ours) {
            Some((flag, ours, theirs)) => {
                Err(format!("its {flag} is {ours}, and the caller's is {theirs}").into())
            }
            None => Ok(Some((message, rest))),
        }
    }

    fn line(&self, rank: usize) -> Line<'_> {
        Line { transport: &*self.transport, division: &self.division, rank }
    }
}
