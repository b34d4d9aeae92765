//! Follows one channel's run, and has TLC check it a window at a time.
//!
//! A window ends after an eviction. The next one starts from the store as of that block, and
//! first repeats the events of the blocks that were still in flight.

use std::collections::BTreeSet;
use std::path::Path;

use super::baseline::Baseline;
use super::event::{Decide, Event, Look, Position, Prepare, Start};
use super::recording::Recording;
use super::walk::Walk;
use super::{Conformance, TraceReport, refusal};
use crate::{Error, Tlc};

/// A step costs TLC time in proportion to the window, and a window costs a start of Java.
pub(super) const WINDOW_TRANSACTIONS: usize = 700;
/// Ends a run that never evicts. A peer's window holds far fewer events.
const WINDOW_EVENTS: usize = 2_000_000;

pub(super) struct Numbered {
    pub line: u64,
    pub event: Event,
}

pub(super) struct Run<'a> {
    tlc: &'a Tlc,
    window_transactions: usize,
    window_blocks: u32,
    baseline: Baseline,
    events: Vec<Numbered>,
    /// The height of the last checkpoint.
    durable: u64,
    /// The first block that the model does not describe.
    unmodelled: Option<u64>,
    report: TraceReport,
}

impl<'a> Run<'a> {
    pub fn new(tlc: &'a Tlc, file: &Path, start: Start, window_transactions: usize) -> Self {
        Run {
            tlc,
            window_transactions,
            window_blocks: start.window,
            baseline: Baseline::new(start.height, start.config),
            events: Vec::new(),
            durable: start.height,
            unmodelled: None,
            report: TraceReport::new(file, start.channel),
        }
    }

    /// Whether `start` goes on from this run, which stopped early. A start beyond the last
    /// recorded checkpoint may follow one that the crash kept out of the trace.
    pub fn is_resumed_by(&self, start: &Start) -> bool {
        self.report.channel == start.channel
            && self.report.conformance == Conformance::Conforms
            && (1..=self.durable).contains(&start.height)
    }

    /// The crash and the start that follows it are the model's Restart.
    pub fn restart(&mut self, file: &Path, line: u64, start: Start) -> Result<(), Error> {
        let (height, config) = (start.height, start.config);
        self.check_window()?;
        if !self.is_rejected() {
            self.report.file = file.to_owned();
            self.window_blocks = self.window_blocks.max(start.window);
            self.take(line, Event::Start(start))?;
            self.check_window()?;
        }
        if height < self.baseline.height {
            self.baseline = Baseline::new(height, config);
        } else {
            self.baseline.advance(height, self.events.iter().map(|numbered| &numbered.event));
        }
        self.events.clear();
        Ok(())
    }

    pub fn take(&mut self, line: u64, mut event: Event) -> Result<(), Error> {
        let limit = self.unmodelled;
        if self.is_rejected() || !event.keep_blocks(|block| limit.is_none_or(|end| block < end)) {
            return Ok(());
        }
        match &event {
            Event::Unmodelled { block, reason } => {
                self.stop_at(*block, reason);
                return Ok(());
            }
            Event::End { .. } if limit.is_some() => return Ok(()),
            Event::ReadStore { looks, .. } => looks.iter().for_each(|l| self.baseline.learn(l)),
            Event::Decide(_) => self.report.transactions += 1,
            _ => {}
        }
        *self.report.actions.entry(event.action()).or_default() += 1;
        if let Event::Checkpoint { block } = event {
            let is_news = block >= self.durable;
            self.durable = self.durable.max(block.saturating_add(1));
            // Earlier windows have shown that the block was committed.
            if is_news && block < self.baseline.height {
                return Ok(());
            }
        }
        let evicted = if let Event::Evict { block } = event { Some(block) } else { None };
        self.events.push(Numbered { line, event });
        match evicted {
            Some(block) if self.is_due(block) => self.move_on(block.saturating_add(1)),
            _ if self.events.len() >= WINDOW_EVENTS => {
                self.stop_at(self.baseline.height, "too many of its events are in flight at once");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// `has_ended` tells whether the run's last line was read.
    pub fn finish(mut self, has_ended: bool) -> Result<TraceReport, Error> {
        self.check_window()?;
        if self.report.conformance == Conformance::Conforms {
            if !has_ended {
                let reason = "the trace stops before the run's end".to_owned();
                self.report.conformance = Conformance::Incomplete { reason };
            } else if self.report.transactions == 0 {
                let reason = "the run judged no transaction".to_owned();
                self.report.conformance = Conformance::Incomplete { reason };
            }
        }
        Ok(self.report)
    }

    fn is_rejected(&self) -> bool {
        matches!(self.report.conformance, Conformance::Rejected { .. })
    }

    fn stop_at(&mut self, block: u64, reason: &str) {
        if self.unmodelled.is_none_or(|known| block < known) {
            self.unmodelled = Some(block);
            self.events.retain_mut(|numbered| numbered.event.keep_blocks(|b| b < block));
            let reason = format!("not checked from block {block} on: {}", reason.escape_debug());
            self.report.conformance = Conformance::Incomplete { reason };
        }
    }

    /// Waits until more is behind than in flight, so that no event is repeated often.
    fn is_due(&self, evicted: u64) -> bool {
        let (mut behind, mut in_flight) = (0, 0);
        for numbered in &self.events {
            if let Event::Prepare(Prepare { block, txs, .. }) = &numbered.event {
                *(if *block <= evicted { &mut behind } else { &mut in_flight }) += txs.len().max(1);
            }
        }
        behind >= self.window_transactions.max(in_flight)
    }

    fn move_on(&mut self, height: u64) -> Result<(), Error> {
        self.check_window()?;
        self.baseline.advance(height, self.events.iter().map(|numbered| &numbered.event));
        let decided = self.events.iter().filter_map(|numbered| match &numbered.event {
            Event::Decide(Decide { tx, .. }) => Some(*tx),
            _ => None,
        });
        let decided: BTreeSet<Position> = decided.collect();
        // Looks have been checked, and may have seen blocks that are now behind. Only a miss in
        // the dirty state is still needed, by the look in the store that is yet to follow it.
        self.events.retain_mut(|Numbered { event, .. }| match event {
            Event::ReadStore { .. } => false,
            Event::ReadDirty { tx, .. } if decided.contains(tx) => false,
            Event::ReadDirty { looks, .. } => {
                looks.iter_mut().for_each(|look| forget_before(look, height));
                true
            }
            _ => event.keep_blocks(|block| block >= height),
        });
        Ok(())
    }

    fn check_window(&mut self) -> Result<(), Error> {
        if self.is_rejected() || self.events.is_empty() {
            return Ok(());
        }
        let recording =
            Recording::new(&self.baseline, &self.events, self.window_blocks, self.durable);
        let walk = Walk { model: "PipelineTrace", recording: ("Recording", &recording.module) };
        let explain = |allowed: &_| refusal::explain(allowed, &self.events, &recording);
        if let Some(rejection) =
            walk.follow(self.tlc, self.events.len(), &self.report.file, explain)?
        {
            self.report.conformance = rejection;
        }
        self.report.windows += 1;
        Ok(())
    }
}

/// Turns what was seen of blocks that a window leaves out into the miss that it will see.
fn forget_before(look: &mut Look, height: u64) {
    match look {
        Look::Prior { saw, .. } | Look::Latest { saw, .. } => {
            saw.take_if(|entry| entry.version.0 < height);
        }
        Look::Id { saw, .. } => _ = saw.take_if(|first| first.0 < height),
        Look::Scan { saw, .. } => saw.retain(|(_, entry)| entry.version.0 >= height),
    }
}
