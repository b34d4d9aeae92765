//! Decides for each judged block whether the store gets it, and keeps the record of that.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{self, Path};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};

use super::chain::{Chain, Soundness};
use super::compare::{Comparison, compare_envelopes, wrong_flag_count};
use super::feed::{Arrival, Ending, Feed, Link, same_chain};
use super::forks::Trail;
use super::pins::Pins;
use super::record::{Note, Record, to_json};
use super::spellings::{self, Spelled, Spellings};
use super::{ChannelReport, Error, Finding, Job, Options, Scope, Terms};
use crate::channel::ChannelConfig;
use crate::engine::{Intake, JudgedBlock, PreparedBlock, Trace};
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Code, Hash, KeyRef, Version};
use crate::rules::Seat;
use crate::source::{ChainCopy, Layout};
use crate::store::{BlockCommit, BlockInfo, ChannelStore, StoreError, VerdictRecord};

const LATER_BLOCKS: &str = "Later blocks had only their hashes and signatures checked";

pub(crate) struct Keeper<'a> {
    job: Job,
    copy: &'a ChainCopy,
    options: &'a Options,
    store: &'a ChannelStore,
    pub(super) trace: Option<&'a Trace<'a>>,
    chain: Chain,
    comparison: Comparison,
    pins: Pins,
    record: Record,
    /// How many of the record's notes the store has.
    notes_stored: usize,
    /// About this run and its source, and not about the stored blocks.
    passing_notes: Vec<Note>,
    resumed_after: Option<u64>,
    last_block: Option<(u64, Hash)>,
    /// The file of that block, if this run has seen it.
    last_file: Option<Arc<Path>>,
    commit_hash: Option<Hash>,
    trail: Trail,
    /// Past an obstacle blocks get no verdicts, but are still checked.
    is_past_obstacle: bool,
    /// The last of those so far.
    checked_to: Option<u64>,
    has_stopped: bool,
    /// Whether a block that was to be trusted had no flags.
    lacked_flags: bool,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(
        job: Job,
        copy: &'a ChainCopy,
        options: &'a Options,
        store: &'a ChannelStore,
    ) -> Result<Self, Error> {
        let (tip, mut record) = (store.tip(), Record::load(store, &copy.channel)?);
        record.adopt_settings(&copy.channel, options)?;
        let pins = Pins::new(&options.expect, store)?;
        let mut comparison = Comparison::after(&record);
        comparison.previous_commit_hash = tip.clone().and_then(|tip| tip.recorded_commit_hash);
        Ok(Self {
            job,
            copy,
            options,
            store,
            trace: None,
            chain: Chain::resuming(tip.as_ref().map_or(0, |tip| tip.config_block)),
            comparison,
            has_stopped: pins.any_is_wrong(),
            pins,
            notes_stored: record.notes.len(),
            record,
            passing_notes: Vec::new(),
            resumed_after: tip.as_ref().map(|tip| tip.number),
            last_block: tip.as_ref().map(|tip| (tip.number, tip.hash)),
            last_file: None,
            commit_hash: tip.and_then(|tip| tip.commit_hash),
            trail: Trail::default(),
            is_past_obstacle: false,
            checked_to: None,
            lacked_flags: false,
        })
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.record.tally.scope
    }

    pub fn terms(&self) -> Terms {
        Terms::of(&self.record.tally)
    }

    /// For a change that comes from no block. The caller makes it durable.
    pub fn record(&mut self) -> &mut Record {
        &mut self.record
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    /// What it found in the block that it stopped before.
    pub fn reason_to_stop(&self) -> Option<&str> {
        self.passing_notes.iter().rev().find_map(|note| match note {
            Note::Finding(Finding { message, .. }) | Note::Unchecked(message) => Some(&**message),
            _ => None,
        })
    }

    /// Reads the copy from after the store's last block, or after a later one that is at hand.
    pub fn open_feed(
        &mut self,
        at_hand: Option<(u64, Hash)>,
    ) -> Result<(Feed<'a>, Receiver<Arrival>), Error> {
        let (last, (sender, arrivals)) = (at_hand.or(self.last_block), mpsc::channel());
        let mut feed = Feed::new(self.copy, last.map_or(0, |last| last.0), self.options, sender)?;
        let Some(last) = last else { return Ok((feed, arrivals)) };
        let mut known = same_chain(self.copy, self.store, false)?;
        match feed.catch_up(self.store, last)? {
            Some((block, location)) => {
                let is_tip = Some(block.number()) == self.resumed_after;
                self.last_file = is_tip.then(|| location.file.clone());
                known.push((block, location));
            }
            None if self.copy.first_block > Some(last.0) => {}
            None => _ = same_chain(self.copy, self.store, true)?,
        }
        self.comparison.resume(&known);
        Ok((feed, arrivals))
    }

    /// For the blocks that follow the store's last.
    pub fn intake(&self) -> Result<Intake, Error> {
        let intake = match self.resumed_after {
            None => Intake::new(),
            Some(_) => Intake::resuming(self.stored_config()?),
        };
        let seat = self.scope().filter().map(|filter| Seat::alone(&filter));
        Ok(intake.on(self.record.tally.state_db).seated(seat))
    }

    fn stored_config(&self) -> Result<ChannelConfig, Error> {
        let stored = self.store.latest(KeyRef::CHANNEL_CONFIG)?.and_then(|entry| entry.value);
        let config = ChannelConfig::from_envelope(&self.copy.channel, &stored.unwrap_or_default());
        config.map_err(|error| Error::UnreadableRecord {
            channel: self.copy.channel.clone(),
            what: "configuration",
            cause: error.to_string(),
        })
    }

    /// Ends the run short of the source's end, for a reason that is no finding.
    pub fn stop(&mut self, unchecked: Option<String>) {
        self.has_stopped = true;
        self.passing_notes.extend(unchecked.map(Note::Unchecked));
    }

    /// From here on it takes blocks only to check their hashes and signatures.
    pub fn give_up_verdicts(&mut self, obstacle: &str) {
        self.is_past_obstacle = true;
        self.passing_notes.push(Note::Unchecked(format!("{obstacle}. {LATER_BLOCKS}")));
    }

    pub fn warn(&mut self, warning: String) {
        self.passing_notes.push(Note::Warning(warning));
    }

    /// Takes the next block. The caller chooses when to make that durable.
    pub fn take(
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
        let mut holes = self.comparison.find_holes(prepared.parts(), &arrival.location.file);
        // Single blocks may have been fetched from several nodes, of which some record less.
        if self.copy.layout == Layout::SingleBlocks {
            for Finding { block, message, .. } in holes.drain(..) {
                self.warn(format!("block {block}: {message}, so less of it was compared"));
            }
        }
        let holes = holes.into_iter().chain(wrong_flag_count(prepared, &soundness));
        let faults: Vec<_> = faults.into_iter().chain(holes.map(Note::Finding)).collect();
        if self.job == Job::Audit {
            self.trail.push(&prepared.hash);
        }
        let is_past_obstacle = self.is_past_obstacle;
        let unknown_config = unknown_config(prepared).filter(|_| !soundness.is_faulty);
        let undecided = undecided(&block).filter(|_| !is_past_obstacle);
        if must_stop || is_past_obstacle || unknown_config.is_some() || undecided.is_some() {
            let goes_on = !must_stop && unknown_config.is_none();
            let obstacles = unknown_config.into_iter().chain(undecided).map(Note::Unchecked);
            self.passing_notes.extend(faults.into_iter().chain(obstacles));
            (self.is_past_obstacle, self.checked_to) = (true, Some(prepared.number()));
            self.has_stopped = !goes_on;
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
        self.record.tally.stop = None;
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
    fn compare(
        &mut self,
        block: &mut JudgedBlock,
        soundness: &Soundness,
    ) -> Result<(), StoreError> {
        let number = block.prepared.number();
        // A commit hash covers every chaincode.
        let bytes = if self.scope().is_sparse() { None } else { self.extend_commit_hash(block)? };
        let hashes = bytes.as_ref().map(|bytes| (bytes, self.commit_hash));
        self.comparison.compare(block, hashes, soundness, &mut self.record);

        let tally = &mut self.record.tally;
        if tally.state_is_lost || soundness.may_be_edited {
            tally.state_unknown_from.get_or_insert(number);
        }
        Ok(())
    }

    /// Gives the block's part of the chain, unless the recorded hash had to be assumed.
    fn extend_commit_hash(
        &mut self,
        block: &mut JudgedBlock,
    ) -> Result<Option<CommitBytes>, StoreError> {
        let number = block.prepared.number();
        let mut bytes = block.take_commit_bytes();
        let ours = match number {
            1 => Some(&[][..]),
            _ => self.commit_hash.as_ref().map(|hash| &hash[..]),
        };
        let previous = [ours, self.comparison.previous_commit_hash.as_deref()];
        let mut assumed = None;
        let recorded = block.prepared.parts().recorded_commit_hash();
        let block = (number, recorded, || Spellings::of(block));
        match spellings::settle(block, &bytes, previous, self.store, &mut self.record)? {
            Spelled::AsWritten => {}
            Spelled::Otherwise(respelled) => bytes = respelled,
            Spelled::Unknown(recorded) => assumed = Some(recorded),
        }
        self.commit_hash = assumed.or(ours.map(|previous| bytes.chained_to(previous)));
        Ok(Some(bytes).filter(|_| assumed.is_none()))
    }

    fn commit(&mut self, mut block: JudgedBlock, soundness: &Soundness) -> Result<(), StoreError> {
        let (prepared, number) = (block.prepared, block.prepared.number());
        let Some(contents) = block.contents.take() else {
            compare_envelopes(prepared, soundness, &mut self.record);
            return Ok(());
        };
        self.compare(&mut block, soundness)?;
        self.record.note_chaincodes_in(prepared.transactions());
        self.note_trust(prepared);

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
        let updates = match self.scope() {
            Scope::Full | Scope::Sparse(_) => block.updates,
            Scope::Gathered => {
                let shared = block.updates.iter().filter(|u| prepared.holds(&u.key.namespace));
                &shared.cloned().collect::<Vec<_>>()
            }
        };
        self.store.commit(BlockCommit { info, contents, verdicts: &verdicts, updates })?;
        self.trace.inspect(|trace| trace.committed(number));
        let judged = verdicts.iter().filter(|verdict| verdict.code != Code::NOT_VALIDATED).count();
        self.options.progress.transactions.fetch_add(judged as u64, Relaxed);
        Ok(())
    }

    fn note_trust(&mut self, block: &PreparedBlock) {
        if block.is_trusted {
            self.record.tally.trusted_from.get_or_insert(block.number());
        } else if self.options.trust_recorded
            && block.parts().recorded_flags().is_none()
            && !block.has_config()
            && !std::mem::replace(&mut self.lacked_flags, true)
        {
            self.warn(format!(
                "block {} has no flags to trust, so it and any like it were judged in full",
                block.number()
            ));
        }
    }

    pub fn checkpoint(&mut self) -> Result<(), StoreError> {
        // An audit stores blocks in spite of a wrong pin, so the store must remember that.
        if self.job == Job::Audit {
            self.record.find_once(self.pins.wrong());
        }
        let new_notes = &self.record.notes[self.notes_stored..];
        new_notes.iter().for_each(|note| self.store.add_note(&to_json(note)));
        self.notes_stored = self.record.notes.len();
        self.store.checkpoint(&to_json(&self.record.tally))?;
        self.trace.inspect(|trace| trace.checkpointed(self.store.height()));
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

    /// The last checkpoint. With it goes the reason, if there is one, why the store ends here. That
    /// is no finding against its blocks, but whoever asks the store later must not take them for
    /// the whole ledger.
    fn save_at_end(&mut self, unmet_pins: &[Finding]) -> Result<(), StoreError> {
        let Some(tip) = self.store.tip().map(|tip| tip.number) else { return Ok(()) };
        let ahead = |it: &Finding| {
            (it.block > tip).then(|| format!("block {}, {}: {}", it.block, it.kind, it.message))
        };
        let noted = self.passing_notes.iter().find_map(|note| match note {
            Note::Finding(finding) => ahead(finding),
            Note::Unchecked(obstacle) => Some(obstacle.clone()),
            _ => None,
        });
        let stop = noted.or_else(|| unmet_pins.iter().find_map(ahead));
        let is_news = stop.is_some() && stop != self.record.tally.stop;
        if is_news {
            self.record.tally.stop.clone_from(&stop);
        }
        if Some(tip) != self.resumed_after {
            self.checkpoint()?;
        } else if is_news {
            self.store.checkpoint(&to_json(&self.record.tally))?;
        }
        // This run's own report has the reason in full.
        self.record.tally.stop.take_if(|_| stop.is_some());
        Ok(())
    }

    pub(super) fn finish(mut self, ending: Ending) -> Result<ChannelReport, Error> {
        // The feed reads ahead, so after a stop it tells of blocks that were never reached.
        let (Ending { mut findings, torn_tail, failure }, resumed_after) =
            (ending, self.resumed_after);
        if self.has_stopped {
            findings.clear();
        }
        let kept =
            if self.job == Job::Audit { &mut self.record.notes } else { &mut self.passing_notes };
        let is_cut_off = !findings.is_empty();
        kept.extend(findings.into_iter().map(Note::Finding));
        let last = self.last_block.map(|(number, _)| number);
        let is_refused = self.has_stopped
            && self.passing_notes.iter().any(|note| matches!(note, Note::Finding(_)));
        let checked_to = self.checked_to.or(last);
        let unmet_pins: Vec<_> = self.pins.findings(checked_to, is_refused || is_cut_off).collect();
        self.save_at_end(&unmet_pins)?;
        self.trace.inspect(|trace| trace.ended(self.store.height()));
        if let Some(failure) = failure.filter(|_| !self.has_stopped) {
            return Err(failure.into());
        }

        self.record.notes.extend(self.passing_notes);
        self.record.find_once(unmet_pins);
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
    (0..).zip(&block.verdicts).find_map(|(index, verdict)| {
        let obstacle = verdict.open_doubt()?.obstacle(Version::new(number, index));
        Some(format!("{obstacle}. {LATER_BLOCKS}"))
    })
}

fn ending_notes(last: Option<u64>, torn_tail: Option<String>, through: Option<u64>) -> Vec<Note> {
    let Some(last) = last else {
        return vec![Note::Unchecked("no block was checked: the source starts later".into())];
    };
    let elsewhere =
        through.filter(|&through| through != last).map(|through| match through < last {
            true => format!("the store already had blocks up to {last}, beyond {through}"),
            false => format!("the blocks end at {last}, before {through}"),
        });
    torn_tail.into_iter().chain(elsewhere).map(Note::Warning).collect()
}
