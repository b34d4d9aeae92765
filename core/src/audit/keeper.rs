//! Takes one copy through an engine, and decides for each block whether the store gets it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{self, Path};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use super::chain::{Chain, Soundness};
use super::compare::{Comparison, compare_envelopes, wrong_flag_count};
use super::feed::{Arrival, Feed, Link, same_chain};
use super::forks::Trail;
use super::pins::Pins;
use super::record::{Note, Record, to_json};
use super::spellings::{self, Spelled};
use super::{ChannelReport, Error, Job, Options};
use crate::channel::ChannelConfig;
use crate::engine::{Intake, JudgedBlock, PreparedBlock, Tools, Trace, TraceFile};
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Code, Hash, KeyRef, Version};
use crate::rules::Caveat;
use crate::source::{ChainCopy, Layout};
use crate::store::{BlockCommit, BlockInfo, ChannelStore, StoreError, VerdictRecord};

struct Keeper<'a> {
    job: Job,
    copy: &'a ChainCopy,
    options: &'a Options,
    store: &'a ChannelStore,
    trace: Option<&'a Trace<'a>>,
    chain: Chain,
    comparison: Comparison,
    pins: Pins,
    record: Record,
    /// How many of the record's notes the store has.
    notes_stored: usize,
    /// About this run and its source, and not about the stored blocks.
    passing_notes: Vec<Note>,
    last_block: Option<(u64, Hash)>,
    /// The file of that block, if this run has seen it.
    last_file: Option<Arc<Path>>,
    commit_hash: Option<Hash>,
    trail: Trail,
    /// Past an obstacle blocks get no verdicts, but are still checked. This is the last so far.
    checked_to: Option<u64>,
    has_stopped: bool,
}

/// Checks what the copy has beyond the store's last block.
pub(super) fn check_copy(
    job: Job,
    copy: &ChainCopy,
    options: &Options,
    tools: Tools,
    trace_file: Option<&TraceFile>,
) -> Result<ChannelReport, Error> {
    let (store, tip) = (tools.store, tools.store.tip());
    let mut record = Record::load(store, &copy.channel)?;
    record.tally.state_db = options.state_db.unwrap_or(record.tally.state_db);
    let mut keeper = Keeper {
        job,
        copy,
        options,
        store,
        trace: None,
        chain: Chain::resuming(tip.as_ref().map_or(0, |tip| tip.config_block)),
        comparison: Comparison::default(),
        pins: Pins::new(&options.expect, store)?,
        notes_stored: record.notes.len(),
        record,
        passing_notes: Vec::new(),
        last_block: tip.as_ref().map(|tip| (tip.number, tip.hash)),
        last_file: None,
        commit_hash: tip.as_ref().and_then(|tip| tip.commit_hash),
        trail: Trail::default(),
        checked_to: None,
        has_stopped: false,
    };
    let (sender, arrivals) = mpsc::channel();
    let mut feed = Feed::new(copy, tip.as_ref().map_or(0, |tip| tip.number), options, sender)?;
    let intake = match &tip {
        Some(tip) => keeper.resume(&mut feed, tip)?,
        None => Intake::new(),
    };
    let intake = intake.on(keeper.record.tally.state_db);
    let trace = trace_file.map(|file| file.start(&copy.channel, height(store), &intake));
    keeper.trace = trace.as_ref();
    let tools = Tools { trace: keeper.trace, ..tools };
    if !keeper.has_stopped {
        options.engine.run(&mut feed, intake, tools, |block: JudgedBlock| {
            let flow =
                keeper.take(block, arrivals.recv().expect("the feed announces each block"))?;
            keeper.has_stopped = flow.is_break();
            Ok(flow)
        })?;
    }
    keeper.finish(feed, tip.map(|tip| tip.number))
}

fn height(store: &ChannelStore) -> u64 {
    store.tip().map_or(0, |tip| tip.number.saturating_add(1))
}

impl Keeper<'_> {
    fn resume(&mut self, feed: &mut Feed, tip: &BlockInfo) -> Result<Intake, Error> {
        let mut known = same_chain(self.copy, self.store, false)?;
        match feed.catch_up(self.store, tip)? {
            Some((block, location)) => {
                self.last_file = (block.number() == tip.number).then(|| location.file.clone());
                known.push((block, location));
            }
            None if self.copy.first_block > Some(tip.number) => {}
            None => _ = same_chain(self.copy, self.store, true)?,
        }
        self.comparison.resume(&known, tip.recorded_commit_hash.clone());
        self.has_stopped = self.pins.any_is_wrong();
        let stored = self.store.latest(KeyRef::CHANNEL_CONFIG)?.and_then(|entry| entry.value);
        let config = ChannelConfig::from_envelope(&self.copy.channel, &stored.unwrap_or_default());
        config.map(Intake::resuming).map_err(|error| Error::UnreadableRecord {
            channel: self.copy.channel.clone(),
            what: "configuration",
            cause: error.to_string(),
        })
    }

    fn take(
        &mut self,
        block: JudgedBlock,
        arrival: Arrival,
    ) -> Result<ControlFlow<()>, StoreError> {
        let prepared = block.prepared;
        let soundness = self.chain.check(prepared, &arrival.link);
        let faults = arrival.findings.into_iter().chain(soundness.finding.clone());
        let faults: Vec<_> = faults.map(Note::Finding).collect();
        let is_refused = !self.pins.check(prepared, soundness.is_faulty) || !faults.is_empty();
        let must_stop = is_refused && self.job == Job::Replay;
        let holes = match self.copy.layout {
            Layout::SingleBlocks => Vec::new(),
            _ => self.comparison.find_holes(prepared.parts(), &arrival.location.file),
        };
        let holes = holes.into_iter().chain(wrong_flag_count(prepared, &soundness));
        let faults: Vec<_> = faults.into_iter().chain(holes.map(Note::Finding)).collect();
        if self.job == Job::Audit {
            self.trail.push(&prepared.hash);
        }
        let is_past_obstacle = self.checked_to.is_some();
        let unknown_config = unknown_config(prepared).filter(|_| !soundness.is_faulty);
        let undecided = undecided(&block).filter(|_| !is_past_obstacle);
        if must_stop || is_past_obstacle || unknown_config.is_some() || undecided.is_some() {
            let goes_on = !must_stop && unknown_config.is_none();
            let obstacles = unknown_config.into_iter().chain(undecided).map(Note::Unchecked);
            self.passing_notes.extend(faults.into_iter().chain(obstacles));
            self.checked_to = Some(prepared.number());
            return Ok(if goes_on { Continue(()) } else { Break(()) });
        }
        self.record.notes.extend(faults);
        if soundness.is_faulty && soundness.finding.is_none() {
            self.record.tally.consequences += 1;
        }
        if arrival.link == Link::AfterGap {
            self.record.tally.state_is_lost = true;
            (self.commit_hash, self.comparison.previous_commit_hash) = (None, None);
        }
        if self.record.tally.first_block.is_none() {
            self.record.tally.first_block = Some((prepared.number(), prepared.hash));
            self.passing_notes.extend(self.scope_note(prepared));
        }
        self.follow_file(arrival.location.file);
        self.record.tally.blocks += 1;
        self.last_block = Some((prepared.number(), prepared.hash));
        self.commit(block, &soundness)?;
        Ok(Continue(()))
    }

    /// Notes where each block file ends, so that an export can name those that it replaces.
    fn follow_file(&mut self, file: Arc<Path>) {
        let ended = self.last_file.replace(file.clone()).filter(|last| *last != file);
        if let (Some(ended), Some((last, _)), Layout::BlockFiles) =
            (ended, self.last_block, self.copy.layout)
        {
            let path = path::absolute(&ended).unwrap_or_else(|_| ended.to_path_buf());
            self.record.notes.push(Note::FinishedFile(last, path.to_string_lossy().into()));
        }
    }

    /// Extends our chain of commit hashes, and holds the block against its record.
    fn compare(&mut self, block: &JudgedBlock, soundness: &Soundness) -> Result<(), StoreError> {
        let number = block.prepared.number();
        let codes: Vec<_> = block.verdicts.iter().map(|verdict| verdict.code).collect();
        let mut bytes = CommitBytes::assemble(&codes, block.updates);
        let ours = match number {
            1 => Some(&[][..]),
            _ => self.commit_hash.as_ref().map(|hash| &hash[..]),
        };
        let previous = [ours, self.comparison.previous_commit_hash.as_deref()];
        let mut assumed = None;
        match spellings::settle(block, &bytes, previous, self.store, &mut self.record)? {
            Spelled::AsWritten => {}
            Spelled::Otherwise(respelled) => bytes = respelled,
            Spelled::Unknown(recorded) => assumed = Some(recorded),
        }
        self.commit_hash = assumed.or(ours.map(|previous| bytes.chained_to(previous)));
        let hashes = Some((&bytes, self.commit_hash)).filter(|_| assumed.is_none());
        self.comparison.compare(block, hashes, soundness, &mut self.record);

        let tally = &mut self.record.tally;
        if tally.state_is_lost || soundness.may_be_edited {
            tally.state_unknown_from.get_or_insert(number);
        }
        Ok(())
    }

    fn commit(&mut self, mut block: JudgedBlock, soundness: &Soundness) -> Result<(), StoreError> {
        let (prepared, number) = (block.prepared, block.prepared.number());
        let Some(contents) = block.contents.take() else {
            compare_envelopes(prepared, soundness, &mut self.record);
            return Ok(());
        };
        self.compare(&block, soundness)?;

        let (parts, flags) = (prepared.parts(), prepared.parts().recorded_flags());
        let verdicts = block.verdicts.iter().enumerate().map(|(index, verdict)| {
            self.record.count(Version::new(number, index as u64), verdict);
            VerdictRecord {
                code: verdict.code,
                recorded: flags.map(|flags| Code(flags[index])),
                assumed: verdict.is_assumed(),
                evidence: verdict.evidence(),
            }
        });
        let verdicts: Vec<_> = verdicts.collect();
        let info = BlockInfo {
            number,
            hash: prepared.hash,
            previous_hash: parts.header.previous_hash.into(),
            data_hash: parts.header.data_hash.into(),
            commit_hash: self.commit_hash,
            recorded_commit_hash: parts.recorded_commit_hash().map(Into::into),
            size_bytes: prepared.size_bytes() as u64,
            transactions: verdicts.len() as u64,
            config_block: self.chain.config_block,
        };
        self.trace.inspect(|trace| trace.exposing(number, block.updates));
        self.store.commit(BlockCommit {
            info,
            contents,
            verdicts: &verdicts,
            updates: block.updates,
        })?;
        self.trace.inspect(|trace| trace.committed(number));
        self.options.progress.transactions.fetch_add(verdicts.len() as u64, Relaxed);
        if self.store.checkpoint_is_due() { self.checkpoint() } else { Ok(()) }
    }

    fn checkpoint(&mut self) -> Result<(), StoreError> {
        // An audit stores blocks in spite of a wrong pin, so the store must remember that.
        if self.job == Job::Audit {
            self.record.find_once(self.pins.wrong());
        }
        let new_notes = &self.record.notes[self.notes_stored..];
        new_notes.iter().for_each(|note| self.store.add_note(&to_json(note)));
        self.notes_stored = self.record.notes.len();
        self.store.checkpoint(&to_json(&self.record.tally))?;
        self.trace.inspect(|trace| trace.checkpointed(height(self.store)));
        Ok(())
    }

    /// Why a chain that starts with this block gets no verdicts.
    fn scope_note(&self, first: &PreparedBlock) -> Option<Note> {
        if first.is_judged {
            return None;
        }
        if first.config.as_ref().is_some_and(|config| config.is_system_channel()) {
            return Some(Note::Warning(
                "this is an ordering system channel, which has no verdicts: only its hashes, \
                 signatures and configuration were checked"
                    .into(),
            ));
        }
        let (start, remedy) = match (&self.copy.joined_from, first.number()) {
            (_, 0) => {
                ("block 0 has no usable configuration".into(), "a sound genesis block".into())
            }
            (Some(from), _) => (
                format!("this peer joined from a snapshot at block {}", from.last_block),
                "that snapshot (--from-snapshot), or the blocks before it".into(),
            ),
            (None, number) => (
                format!("the blocks start at {number}"),
                format!("the blocks from 0 to {}, or a snapshot (--from-snapshot)", number - 1),
            ),
        };
        Some(Note::Unchecked(format!(
            "{start}, so no transaction got a verdict; that needs {remedy}. Hashes were checked, \
             and signatures only after a configuration block"
        )))
    }

    fn finish(mut self, feed: Feed, resumed_after: Option<u64>) -> Result<ChannelReport, Error> {
        // The feed reads ahead, so after a stop it tells of blocks that were never reached.
        let Feed { mut findings, torn_tail, failure, .. } = feed;
        if self.has_stopped {
            findings.clear();
        }
        let kept =
            if self.job == Job::Audit { &mut self.record.notes } else { &mut self.passing_notes };
        let is_cut_off = !findings.is_empty();
        kept.extend(findings.into_iter().map(Note::Finding));
        if self.store.tip().is_some_and(|tip| Some(tip.number) != resumed_after) {
            self.checkpoint()?;
        }
        self.trace.inspect(|trace| trace.ended(height(self.store)));
        if let Some(failure) = failure.filter(|_| !self.has_stopped) {
            return Err(failure.into());
        }

        let last = self.last_block.map(|(number, _)| number);
        let is_refused = self.has_stopped
            && self.passing_notes.iter().any(|note| matches!(note, Note::Finding(_)));
        self.record.notes.extend(self.passing_notes);
        let checked_to = self.checked_to.or(last);
        self.record.find_once(self.pins.findings(checked_to, is_refused || is_cut_off));
        if !self.has_stopped && !is_cut_off {
            self.record.notes.extend(ending_notes(checked_to, torn_tail, self.options.through));
        }
        let report = self.record.into_report();
        Ok(self.pins.vouch_for(ChannelReport {
            channel: self.copy.channel.clone(),
            path: self.copy.path.clone(),
            last_block: self.last_block,
            resumed_after,
            commit_hash: self.commit_hash,
            trail: self.trail,
            ..report
        }))
    }
}

/// Under a configuration that cannot be judged, not even later signatures can be.
fn unknown_config(block: &PreparedBlock) -> Option<String> {
    let (number, problem) = (block.number(), block.unknown_config.as_ref()?);
    Some(format!("stopped before block {number}, whose configuration cannot be judged: {problem}"))
}

/// What keeps this block, and so every later one, from getting verdicts.
fn undecided(block: &JudgedBlock) -> Option<String> {
    let number = block.prepared.number();
    block.verdicts.iter().enumerate().find_map(|(index, verdict)| {
        match verdict.caveat.as_deref()? {
            Caveat::Undecided(doubt) => Some(format!(
                "verdicts stop before block {number}: transaction {number}:{index} depends on \
                 {doubt}, which cannot be checked offline. Going on needs a peer's flags, which \
                 say what it decided. Later blocks had only their hashes and signatures checked"
            )),
            _ => None,
        }
    })
}

fn ending_notes(last: Option<u64>, torn_tail: Option<String>, through: Option<u64>) -> Vec<Note> {
    let Some(last) = last else {
        return vec![Note::Unchecked("no block was checked: the source starts later".into())];
    };
    let torn = torn_tail.map(|text| format!("{text}; the last whole block is {last}"));
    let elsewhere =
        through.filter(|&through| through != last).map(|through| match through < last {
            true => format!("the store already had blocks up to {last}, beyond {through}"),
            false => format!("the blocks end at {last}, before {through}"),
        });
    torn.into_iter().chain(elsewhere).map(Note::Warning).collect()
}
