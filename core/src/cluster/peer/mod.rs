//! One sparse peer of a cluster, as a process runs it.
//!
//! Requests arrive on any thread and leave things in the inbox and the post. One thread, the
//! driver, takes them out, judges and commits.

mod driver;
mod inbox;
mod post;
mod reads;
mod results;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use self::inbox::Inbox;
use self::post::Post;
use self::results::ResultLog;
use super::lookahead::Bell;
use super::messages::{Delivery, Receipt, Status, encode};
use super::transport::{Line, check_order, check_version, open};
use super::{Division, Route, Settings, Transport};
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
        let store = Store::open_or_create(store)?;
        let store = store.channel(division.channel(), equipment.store_bytes())?;
        let resolved = store.tip().map(|tip| tip.number);
        Ok(Self {
            terms: OnceLock::new(),
            is_fed: sources.is_empty(),
            inbox: Inbox::default(),
            post: Post::new(rank, division.peers()),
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
    pub fn run(&self) -> Result<Report, Error> {
        let report = self.replay.run(&self.store, |keeper| driver::run(self, keeper));
        let why = match &report {
            Ok(report) => {
                let findings = report.channels.iter().flat_map(|channel| &channel.findings);
                findings.last().map_or("it has ended".into(), |last| last.message.clone())
            }
            Err(error) => error.to_string(),
        };
        self.results.end(why);
        report
    }

    /// Makes [`Self::run`] save its work and end.
    pub fn release(&self) {
        self.is_released.store(true, SeqCst);
        self.bell.ring();
    }

    /// Answers a request, from any thread. It may block for a moment.
    pub fn handle(&self, route: Route, request: &[u8]) -> Result<Vec<u8>, String> {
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
                    Some((first, _)) => self.results.from(first, &self.store, &self.seat),
                    None => Ok(self.results.none()),
                };
                return Ok(encode(&results.map_err(|error| error.to_string())?));
            }
            Route::Read => return self.read(open(request, division, rank)?.0).map(|r| encode(&r)),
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

    fn take_delivery(&self, request: &[u8]) -> Result<Receipt, String> {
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
    ) -> Result<Option<(M, &'r [u8])>, String> {
        let ((theirs, message), rest): ((Terms, M), _) =
            open(request, &self.division, self.seat.rank)?;
        let Some(ours) = self.terms.get() else { return Ok(None) };
        match theirs.difference(ours) {
            Some((flag, ours, theirs)) => {
                Err(format!("its {flag} is {ours}, and the caller's is {theirs}"))
            }
            None => Ok(Some((message, rest))),
        }
    }

    fn line(&self, rank: usize) -> Line<'_> {
        Line { transport: &*self.transport, division: &self.division, rank }
    }
}
