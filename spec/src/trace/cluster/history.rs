//! Reads one peer's trace, as far as it can be checked.

use std::path::Path;

use super::event::{Division, Event, Line};
use crate::Error;
use crate::trace::event::FORMAT;
use crate::trace::{read_lines, unreadable};

/// The model holds the whole ledger, and a step costs TLC time in proportion to that.
const MAX_TRANSACTIONS: usize = 300;
const MAX_PEERS: usize = 64;

pub(super) struct Step<'a> {
    pub file: &'a Path,
    pub line: u64,
    pub peer: usize,
    pub clock: u64,
    pub event: Event,
}

/// The first block that is not checked, and why.
pub(super) type Limit = Option<(u64, String)>;

pub(super) fn lower(limit: &mut Limit, block: u64, reason: impl FnOnce() -> String) {
    if limit.as_ref().is_none_or(|(known, _)| block < *known) {
        *limit = Some((block, reason()));
    }
}

pub(super) struct History<'a> {
    pub file: &'a Path,
    pub peer: usize,
    pub division: Division,
    /// Without the first `Join`, and without checkpoints that a crash prevented.
    pub steps: Vec<Step<'a>>,
    pub limit: Limit,
    /// The resolved height at which its last process ended in good order.
    pub end: Option<u64>,
    /// The first block that it has not taken, and the transactions before that.
    taken: (u64, usize),
}

impl<'a> History<'a> {
    pub fn read(file: &'a Path) -> Result<Self, Error> {
        let mut history = None;
        read_lines(file, |line, Line { peer, clock, event }| {
            let outcome = match &mut history {
                None => Self::begin(file, peer, event).map(|begun| history = Some(begun)),
                Some(history) => history.add(Step { file, line, peer, clock, event }),
            };
            outcome.map_err(|problem| unreadable(file, line, problem))
        })?;
        let mut history = history.ok_or(Error::EmptyTrace { file: file.to_owned() })?;
        history.end = history.steps.last().and_then(|last| match last.event {
            Event::End { height } => Some(height),
            _ => None,
        });
        Ok(history)
    }

    fn begin(file: &'a Path, peer: usize, event: Event) -> Result<Self, &'static str> {
        let Event::Join(join) = event else { return Err("the peer has no Join before it") };
        if join.format != FORMAT {
            return Err("another release of fabreplay wrote this format");
        }
        let division = join.division;
        let highest = division.owners.values().copied().fold(peer.max(division.others), usize::max);
        if division.peers > MAX_PEERS || highest >= division.peers {
            return Err("it names a peer that the cluster does not have");
        }
        let limit =
            (join.height > 0).then(|| (0, format!("peer {peer} began with a filled store")));
        Ok(Self { file, peer, division, steps: Vec::new(), limit, end: None, taken: (0, 0) })
    }

    fn add(&mut self, mut step: Step<'a>) -> Result<(), &'static str> {
        if step.peer != self.peer {
            return Err("it is another peer's; give each trace as its own file");
        }
        // A file's own order counts first, whatever its clocks say.
        step.clock = step.clock.max(self.steps.last().map_or(0, |last| last.clock));
        match &step.event {
            Event::Join(join) if join.division != self.division => {
                return Err("the peer has another plan from here on");
            }
            Event::Join(join) => {
                self.steps.pop_if(|last| {
                    matches!(&last.event, Event::Commit { saved, .. } if *saved != join.saved)
                });
                self.steps.push(Step { event: Event::Crash, ..step });
            }
            Event::TakeBlock { block, .. } if block.block >= self.taken.0 => {
                self.taken = (block.block.saturating_add(1), self.taken.1 + block.txs.len().max(1));
                if self.taken.1 > MAX_TRANSACTIONS {
                    let reason =
                        || format!("a cluster is checked for {MAX_TRANSACTIONS} transactions");
                    lower(&mut self.limit, block.block, reason);
                }
            }
            Event::Unmodelled { block, reason } => {
                lower(&mut self.limit, *block, || reason.escape_debug().to_string());
            }
            _ => {}
        }
        if step.event.keep_blocks_before(self.limit.as_ref().map_or(u64::MAX, |limit| limit.0)) {
            self.steps.push(step);
        }
        Ok(())
    }
}
