//! Has TLC check the traces of a cluster's peers against `Deferred.tla`, merged by their clocks.

mod event;
mod history;
mod ledger;
mod recording;
mod refusal;

use std::path::Path;

use self::event::{Division, Event};
use self::history::{History, Limit, Step, lower};
use self::ledger::Ledger;
use super::baseline::Baseline;
use super::walk::Walk;
use super::{Conformance, TraceReport, unreadable};
use crate::{Error, Tlc};

pub(super) fn check(tlc: &Tlc, files: &[&Path]) -> Result<Option<TraceReport>, Error> {
    let histories = files.iter().map(|file| History::read(file)).collect::<Result<Vec<_>, _>>()?;
    let Some(History { file, division, .. }) = histories.first() else { return Ok(None) };
    let (division, mut report) =
        (division.clone(), TraceReport::new(file, division.channel.clone()));
    let mut limit = check_membership(&histories, &division)?;
    let end = histories.iter().map(|history| history.end).min().flatten();

    let mut steps = Vec::new();
    for history in histories {
        history.limit.into_iter().for_each(|(block, why)| lower(&mut limit, block, || why));
        steps.extend(history.steps);
    }
    steps.sort_by_key(|step| (step.clock, step.peer));
    let ledger = Ledger::gather(&mut steps);
    let (taken, described) = ledger.heights();
    // A block that every peer says it has resolved is checked, whatever is missing of it.
    let known = described.max(end.unwrap_or(0));
    if known < taken {
        lower(&mut limit, known, || "not every peer has taken it".into());
    }
    let checked = limit.as_ref().map_or(u64::MAX, |(block, _)| *block);
    steps.retain_mut(|step| step.event.keep_blocks_before(checked));
    report.conformance = match (limit, end) {
        (Some((block, why)), _) => incomplete(format!("not checked from block {block} on: {why}")),
        (_, None) => incomplete("a trace stops before its peer's end".into()),
        _ if taken == 0 => incomplete("no peer has taken the first block".into()),
        _ => Conformance::Conforms,
    };
    if taken.min(checked) > 0 {
        follow(tlc, &division, &ledger.into_events(taken.min(checked)), &steps, &mut report)?;
    }
    Ok(Some(report))
}

fn incomplete(reason: String) -> Conformance {
    Conformance::Incomplete { reason }
}

/// Nothing can be checked while a peer's trace is missing.
fn check_membership(histories: &[History], division: &Division) -> Result<Limit, Error> {
    for (index, history) in histories.iter().enumerate() {
        let is_repeat = histories[..index].iter().any(|earlier| earlier.peer == history.peer);
        if is_repeat || history.division != *division {
            return Err(unreadable(history.file, 1, "give one trace for each peer of one cluster"));
        }
    }
    let missing = (0..division.peers).find(|rank| histories.iter().all(|h| h.peer != *rank));
    Ok(missing.map(|rank| (0, format!("the trace of peer {rank} was not given"))))
}

fn follow(
    tlc: &Tlc,
    division: &Division,
    ledger: &[super::event::Event],
    steps: &[Step],
    report: &mut TraceReport,
) -> Result<(), Error> {
    let baseline = Baseline::new(0, None);
    let recording = recording::record(division, (&baseline, ledger), steps);
    let walk = Walk { model: "DeferredTrace", recording: ("ClusterRecording", &recording.module) };
    let rejection = walk.follow(tlc, steps.len(), &report.file, |allowed| {
        let index = usize::try_from(allowed.field("event")?.int()?).ok()?.checked_sub(1)?;
        let refused = steps.get(index).map(|step| &step.event);
        let allowed = refusal::explain(allowed, refused, &recording)?;
        let event =
            refused.map_or("the comparison with Serial at the end".into(), Event::to_string);
        let step = steps.get(index).or(steps.last())?;
        Some((step.file, Conformance::Rejected { line: step.line, event, allowed }))
    })?;
    if let Some((file, rejected)) = rejection {
        (report.file, report.conformance) = (file.to_owned(), rejected);
    }
    steps.iter().for_each(|step| *report.actions.entry(step.event.action()).or_default() += 1);
    (report.transactions, report.windows) = (report.actions.get("Decide").copied().unwrap_or(0), 1);
    Ok(())
}
