//! Chooses the copies to check, gives each a store, and runs them side by side.

use std::cmp::Reverse;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use parking_lot::Mutex;

use super::copy::{TraceOutput, check_compatible, check_copy};
use super::feed::same_chain;
use super::metrics::MetricsFile;
use super::output::require_distinct_outputs;
use super::record::Record;
use super::start::{check_from_start, open_snapshot};
use super::verdicts::VerdictTable;
use super::{ChannelReport, Equipment, Error, FindingKind, Job, Options, Report, forks};
use crate::ledger::StateDb;
use crate::meters;
use crate::snapshot_format::{Snapshot, SnapshotError};
use crate::source::{ChainCopy, Discovery, discover};
use crate::store::{ChannelStore, Store};

struct Run<'a> {
    job: Job,
    options: &'a Options,
    snapshot: Option<Snapshot>,
    equipment: Equipment,
    kept: Option<Store>,
    /// For the copies that are only checked.
    scratch: Option<Store>,
    verdicts: Mutex<Option<VerdictTable>>,
    trace: Option<TraceOutput>,
}

/// Where the best copy of each channel is left.
#[derive(Clone, Copy)]
pub(super) enum Keep<'a> {
    Nowhere,
    In(&'a Path),
    /// For questions, which are put to a single channel.
    OneChannelIn(&'a Store),
}

pub(super) fn run(
    job: Job,
    sources: &[PathBuf],
    keep: Keep,
    options: &Options,
) -> Result<Report, Error> {
    check_compatible(job, options, &options.scope().unwrap_or_default())?;
    require_distinct_outputs(options)?;
    // A block past the one that its cluster has agreed on would keep the move from ever ending.
    if let Keep::In(path) = keep
        && Store::is_in_move(path)
    {
        return Err(Error::StoreInMove { path: path.into() });
    }
    let is_chosen = options.channel.is_some();
    let (snapshot, mut options) = open_snapshot(options)?;
    if options.metrics.is_some() {
        options.meters.get_or_insert_default();
    }
    let options = &options;
    let mut found = discover(sources)?;
    let ((unchecked, warnings), mut copies) = (left_out(&mut found, is_chosen), found.copies);
    select(&mut copies, options)?;
    let channels: Vec<_> = copies.chunk_by(|a, b| a.channel == b.channel).collect();
    if matches!(keep, Keep::OneChannelIn(_)) && channels.len() > 1 {
        let found = channels.iter().map(|copies| copies[0].channel.clone()).collect();
        return Err(Error::several_channels(found));
    }
    let to_read = channels.iter().flat_map(|all| if job == Job::Audit { all } else { &all[..1] });
    let total_bytes: Option<u64> = to_read.map(|copy| copy.size_bytes).sum();
    options.progress.bytes_total.store(total_bytes.unwrap_or(0), Relaxed);

    let needs_scratch =
        matches!(keep, Keep::Nowhere) || (job == Job::Audit && copies.len() > channels.len());
    let scratch = || if options.in_memory { Ok(Store::in_memory()) } else { Store::temporary() };
    let verdicts = options.verdicts.as_deref().map(VerdictTable::open);
    let run = Run {
        job,
        options,
        snapshot,
        verdicts: Mutex::new(verdicts.transpose()?),
        equipment: Equipment::new(options, channels.len())?,
        kept: match keep {
            Keep::Nowhere => None,
            Keep::In(path) => Some(Store::open_or_create(path)?),
            Keep::OneChannelIn(store) => Some(store.clone()),
        },
        scratch: needs_scratch.then(scratch).transpose()?,
        trace: options.trace.as_deref().map(TraceOutput::open).transpose()?,
    };
    if run.trace.is_some() && channels.len() > 1 {
        channels.iter().try_for_each(|copies| run.refuse_early(&copies[0]))?;
    }
    let check_all = || {
        let check =
            |copies: &&_| meters::measure(options.meters.clone(), || run.check_channel(copies));
        in_lanes(&channels, run.equipment.lanes, check).into_iter().collect::<Result<Vec<_>, _>>()
    };
    let reports = match options.metrics.as_ref().zip(options.meters.as_ref()) {
        Some((path, meters)) => {
            MetricsFile::open(path)?.during((meters, &options.progress), check_all)?
        }
        None => check_all()?,
    };
    run.trace.map(TraceOutput::finish).transpose()?;
    Ok(Report { channels: reports.concat(), unchecked, warnings })
}

/// The copies that a run would find and choose from, each channel's best first.
pub(crate) fn best_copies(sources: &[PathBuf], options: &Options) -> Result<Discovery, Error> {
    let (_, options) = open_snapshot(options)?;
    let mut found = discover(sources)?;
    select(&mut found.copies, &options).map(|()| found)
}

/// What counts as unchecked, and what is only a warning. What cannot be read cannot say which channel
/// it is, so it counts unless the user chose one.
pub(super) fn left_out(found: &mut Discovery, is_chosen: bool) -> (Vec<String>, Vec<String>) {
    let (unread, skipped) = (take(&mut found.unread), take(&mut found.skipped));
    if is_chosen { (Vec::new(), [unread, skipped].concat()) } else { (unread, skipped) }
}

/// Keeps the channels that were asked for, each with its best copy first.
pub(super) fn select(copies: &mut Vec<ChainCopy>, options: &Options) -> Result<(), Error> {
    copies.sort_by_cached_key(|copy| {
        let start = copy.first_block.unwrap_or(u64::MAX);
        (copy.channel.clone(), start, Reverse(copy.has_flags), Reverse(copy.size_bytes))
    });
    let mut found: Vec<_> = copies.iter().map(|copy| copy.channel.clone()).collect();
    found.dedup();
    if let Some(wanted) = &options.channel {
        copies.retain(|copy| copy.channel == *wanted);
        let none = || Error::NoSuchChannel { wanted: wanted.clone(), found };
        return if copies.is_empty() { Err(none()) } else { Ok(()) };
    }
    match (found.len(), &options.verdicts, &options.expect[..]) {
        (2.., Some(_), _) => Err(Error::SeveralChannels { what: "a table of verdicts", found }),
        (2.., _, [_, ..]) => Err(Error::SeveralChannels { what: "an expected hash", found }),
        (2.., ..) if options.expect_snapshot.is_some() => {
            Err(Error::SeveralChannels { what: "an expected snapshot", found })
        }
        _ => Ok(()),
    }
}

/// Maps the items on `lanes` threads of their own, since an engine blocks the thread that runs it.
fn in_lanes<T: Sync, R: Send>(items: &[T], lanes: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (waiting, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let lane = || {
        let next = || waiting.lock().next();
        while let Some((index, item)) = next() {
            let result = work(item);
            done.lock().push((index, result));
        }
    };
    thread::scope(|scope| {
        (1..lanes).for_each(|_| _ = scope.spawn(lane));
        lane();
    });
    let mut results = done.into_inner();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

impl Run<'_> {
    /// What a stored channel would refuse only after another had begun to replace the trace.
    fn refuse_early(&self, copy: &ChainCopy) -> Result<(), Error> {
        let kept = self.kept.as_ref().filter(|kept| kept.has_channel(&copy.channel));
        let Some(kept) = kept else { return Ok(()) };
        let store = kept.channel(&copy.channel, self.equipment.store_bytes())?;
        let record = Record::load(&store, &copy.channel)?;
        if store.tip().is_some() {
            record.check_settings(&copy.channel, self.options, None)?;
        }
        if self.job == Job::Replay {
            check_compatible(self.job, self.options, record.scope())?;
        }
        same_chain(copy, &store, false).map(drop)
    }

    fn check_channel(&self, copies: &[ChainCopy]) -> Result<Vec<ChannelReport>, Error> {
        let (best, others) = (&copies[0], &copies[1..]);
        let store_bytes = self.equipment.store_bytes()
            / if self.job == Job::Audit { copies.len().min(2) } else { 1 };
        let open_scratch = || {
            let scratch = self.scratch.as_ref().expect("an audit has a store for every copy");
            scratch.staged_channel(&best.channel, store_bytes)
        };
        let (mut options, mut replaced_tip) = (self.options.clone(), None);
        let store = match &self.kept {
            Some(kept) if self.job == Job::Audit && kept.has_channel(&best.channel) => {
                let existing = kept.channel(&best.channel, store_bytes)?;
                same_chain(best, &existing, false)?;
                options.state_db = Some(self.settings_of(&existing, &best.channel)?);
                replaced_tip = existing.tip();
                kept.staged_channel(&best.channel, store_bytes)?
            }
            Some(kept) => kept.channel(&best.channel, store_bytes)?,
            None => open_scratch()?,
        };
        let mut reports = vec![self.check(best, &store, &options)?];
        self.verdicts.lock().take().map(|table| table.write(&store)).transpose()?;

        let is_unbroken = reports[0].is_unbroken();
        for other in others {
            if self.job == Job::Replay {
                reports[0].warnings.push(other.not_read());
                continue;
            }
            let mut report = self.check(other, &open_scratch()?, &options)?;
            forks::compare(&mut report, &reports);
            reports.push(report);
        }
        if let (Some(kept), Some(old)) = (&self.kept, replaced_tip) {
            let reaches = store.block(old.number)?.is_some_and(|new| new.hash == old.hash);
            if reports[0].findings.iter().any(|finding| finding.kind == FindingKind::Pin) {
                let note = "the store was left as it is: this copy does not meet a pin";
                reports[0].warnings.push(note.into());
            } else if reaches && is_unbroken {
                kept.install(store)?;
            } else {
                reports[0].warnings.push(format!(
                    "the store was left as it is: this copy is broken or lacks its last block, {}",
                    old.number
                ));
            }
        }
        Ok(reports)
    }

    /// An audit that is to replace a channel needs the same start. Gives the state database.
    fn settings_of(&self, existing: &ChannelStore, channel: &str) -> Result<StateDb, Error> {
        let record = Record::load(existing, channel)?;
        record.check_settings(channel, self.options, self.snapshot.as_ref())?;
        match (record.tally.snapshot, &self.snapshot) {
            (Some((block, _)), None) => {
                Err(SnapshotError::StartNeeded { channel: channel.into(), block }.into())
            }
            _ => Ok(record.tally.state_db),
        }
    }

    fn check(
        &self,
        copy: &ChainCopy,
        store: &ChannelStore,
        options: &Options,
    ) -> Result<ChannelReport, Error> {
        check_from_start(self.job, copy, (options, self.snapshot.as_ref()), store, || {
            check_copy(self.job, copy, options, self.equipment.tools(store), self.trace.as_ref())
        })
    }
}
