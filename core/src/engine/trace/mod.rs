//! Records a run of the pipeline as the actions of `spec/Pipeline.tla`, one JSON object a line.
//!
//! Each step on the dirty state is taken and recorded under one lock, so the order of the lines is
//! the order in which things happened. Between steps, threads interleave as they always do.

mod describe;
mod event;
mod member;
mod witness;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::Serialize;

pub(super) use describe::{decision, prepared, vote};
pub(super) use event::{Event, Look, Moment};
pub(crate) use member::MemberTrace;
use member::ToldVote;
pub(super) use witness::{Endorsements, Witness};

pub(crate) use self::event::{Entry as TracedEntry, FORMAT as TRACE_FORMAT};
use self::event::{FORMAT, KeyName, Position};
use super::intake::{Intake, Received, Reconfiguration};
use crate::ledger::{Update, Version};
use crate::protocol::Batch;

/// A traced pipeline holds no more than this, which bounds what the checker has to hold.
pub(super) const WINDOW_TRANSACTIONS: usize = 200;
pub(super) const PREPARE_TRANSACTIONS: usize = 32;
/// Small enough that several workers share so narrow a window.
pub(super) const JUDGE_TRANSACTIONS: usize = 8;

/// Takes the runs of any number of channels, side by side.
pub(crate) struct TraceFile {
    /// After a failure nothing more is written, so a trace never has a hole.
    out: Mutex<io::Result<BufWriter<File>>>,
    runs: AtomicU64,
}

/// One run of the pipeline.
pub(crate) struct Trace<'a> {
    file: &'a TraceFile,
    run: u64,
    progress: Mutex<Progress>,
}

struct Progress {
    next_block: u64,
    /// The height of the last checkpoint.
    durable: u64,
    is_modelled: bool,
    /// Looks change nothing, so those between two other events go in two lines for each reader.
    looks: Vec<Looks>,
}

struct Looks {
    reader: Version,
    dirty: Vec<Look>,
    store: Vec<Look>,
}

impl TraceFile {
    pub const FIRST_BYTES: &str = r#"{"run":"#;

    pub fn new(file: File) -> Self {
        Self { out: Mutex::new(Ok(BufWriter::new(file))), runs: AtomicU64::new(0) }
    }

    /// `height` is the number of the first block that the store lacks.
    pub fn start(&self, channel: &str, height: u64, intake: &Intake) -> Trace<'_> {
        let progress =
            Progress { next_block: height, durable: height, is_modelled: true, looks: Vec::new() };
        let trace =
            Trace { file: self, run: self.runs.fetch_add(1, Relaxed), progress: progress.into() };
        trace.record(Event::Start {
            format: FORMAT,
            channel,
            height,
            config: intake.config_sequence(),
            window: WINDOW_TRANSACTIONS + PREPARE_TRANSACTIONS,
        });
        trace
    }

    /// Tells whether every event was written.
    pub fn finish(self) -> io::Result<()> {
        self.out.into_inner()?.flush()
    }

    fn write(&self, act: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut out = self.out.lock();
        if let Ok(Err(failure)) = out.as_mut().map(act) {
            *out = Err(failure);
        }
    }
}

impl Trace<'_> {
    /// The store is about to get these updates.
    pub fn exposing(&self, block: u64, updates: &[Update]) {
        let keys = updates.iter().map(|update| KeyName::of(update.key.as_ref())).collect();
        self.record(Event::Expose { block, keys });
    }

    pub fn committed(&self, block: u64) {
        self.record(Event::Commit { block });
    }

    /// Flushes, so that the trace of a run that is killed reaches its last checkpoint.
    pub fn checkpointed(&self, height: u64) {
        let previous = std::mem::replace(&mut self.progress.lock().durable, height);
        // The store also takes a checkpoint to save findings, with no new block.
        if height != previous {
            self.record(Event::Checkpoint { block: height.saturating_sub(1) });
        }
        self.file.write(BufWriter::flush);
    }

    pub fn ended(&self, height: u64) {
        self.record(Event::End { height });
    }

    /// Intake has let the block in, after judging its configuration if it has one.
    pub(super) fn received(&self, received: &Received) {
        let block = received.block.number();
        let expected =
            std::mem::replace(&mut self.progress.lock().next_block, block.wrapping_add(1));
        match received.config.as_deref().filter(|_| received.is_judged) {
            None => self.unmodelled(block, "its transactions get no verdicts"),
            Some(_) if expected != block => self.unmodelled(expected, "it is missing"),
            Some(_) if received.block.parts().envelopes.is_empty() => {
                self.unmodelled(block, "it is empty");
            }
            Some(config) if !config.capabilities().v2_0 => {
                self.unmodelled(block, describe::LEGACY_RULES);
            }
            Some(_) => {}
        }
        if let Some(Reconfiguration { applied: Some(config), .. }) = received.reconfiguration {
            self.record(Event::Configure { block, config });
        }
    }

    pub(super) fn admitted(&self, block: u64) {
        self.record(Event::Admit { block });
    }

    pub(super) fn dispatched(&self, batch: &Batch) {
        self.record(Event::Dispatch { batch: batch.positions().map(Position::of).collect() });
    }

    pub(super) fn finished(&self, batch: &Batch) {
        self.record(Event::Finish { batch: batch.positions().map(Position::of).collect() });
    }

    /// Records the event, and takes the step before any other thread can record another.
    pub(super) fn step(&self, event: Event, step: impl FnOnce()) {
        let mut progress = self.progress.lock();
        progress.looks.drain(..).for_each(|looks| self.write_looks(looks));
        self.write(&event);
        step();
    }

    pub(super) fn record(&self, event: Event) {
        self.step(event, || ());
    }

    fn unmodelled(&self, block: u64, reason: &'static str) {
        let is_first = std::mem::replace(&mut self.progress.lock().is_modelled, false);
        if is_first {
            self.record(Event::Unmodelled { block, reason });
        }
    }

    fn in_dirty<T>(
        &self,
        reader: Version,
        look: impl FnOnce() -> T,
        tell: impl FnOnce(&T) -> Look,
    ) -> T {
        let pending = &mut self.progress.lock().looks;
        let saw = look();
        match pending.iter_mut().find(|looks| looks.reader == reader) {
            Some(looks) => looks.dirty.push(tell(&saw)),
            None => pending.push(Looks { reader, dirty: vec![tell(&saw)], store: Vec::new() }),
        }
        saw
    }

    /// A look in the store may be held back only behind the same look in the dirty state.
    fn in_store(&self, reader: Version, look: Look) {
        let pending = &mut self.progress.lock().looks;
        let index = pending.iter().position(|looks| looks.reader == reader);
        match index {
            Some(i) if pending[i].dirty.last().is_some_and(|last| last.asks_the_same(&look)) => {
                pending[i].store.push(look);
            }
            _ => {
                index.into_iter().for_each(|index| self.write_looks(pending.remove(index)));
                self.write_looks(Looks { reader, dirty: Vec::new(), store: vec![look] });
            }
        }
    }

    fn write_looks(&self, Looks { reader, dirty, store }: Looks) {
        let tx = Position::of(reader);
        if !dirty.is_empty() {
            self.write(&Event::ReadDirty { tx, looks: dirty });
        }
        if !store.is_empty() {
            self.write(&Event::ReadStore { tx, looks: store });
        }
    }

    fn write(&self, event: &Event) {
        #[derive(Serialize)]
        struct Line<'a> {
            run: u64,
            #[serde(flatten)]
            event: &'a Event<'a>,
        }
        self.file.write(|out| {
            serde_json::to_writer(&mut *out, &Line { run: self.run, event })?;
            out.write_all(b"\n")
        });
    }
}

/// Takes a step on the dirty state, and records it if there is a trace.
#[inline]
pub(super) fn step<'a>(
    trace: Option<&Trace>,
    event: impl FnOnce() -> Event<'a>,
    step: impl FnOnce(),
) {
    match trace {
        Some(trace) => trace.step(event(), step),
        None => step(),
    }
}
