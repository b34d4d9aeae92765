//! Has TLC check the trace of a move against `SnapshotCopy.tla`.

mod event;
mod recording;
mod slices;

use std::path::Path;

use self::event::{Begin, Event, Line, Place};
use self::recording::Recording;
use super::event::{FORMAT, Key};
use super::walk::Walk;
use super::{Conformance, TraceReport, read_lines, some_of, unreadable};
use crate::value::Value;
use crate::{Error, Tlc};

struct Step {
    line: u64,
    event: Event,
}

pub(super) fn check(tlc: &Tlc, file: &Path) -> Result<TraceReport, Error> {
    let steps = read(file)?;
    let has = |action| steps.iter().any(|step| step.event.action() == action);
    let begin = steps.iter().find_map(|step| match &step.event {
        Event::Begin(begin) => Some(begin),
        _ => None,
    });
    let mut report = TraceReport::new(file, begin.map_or("?".into(), |it| it.channel.clone()));
    let incomplete = |reason: &str| Conformance::Incomplete { reason: reason.into() };
    let Some(begin) = begin.filter(|_| has("Ledger")) else {
        report.conformance = incomplete("the trace stops before the hand-over");
        return Ok(report);
    };
    let Some(slices) = slices::cut(&steps, begin.as_of) else {
        report.conformance = incomplete("one key changes too often while it moves");
        return Ok(report);
    };
    if !has("Finish") {
        report.conformance = incomplete("the trace stops before the move's end");
    }
    let recording = Recording::new(begin, &steps, &slices);
    let walk = Walk { model: "SnapshotCopyTrace", recording: ("MoveRecording", &recording.module) };
    // A walk counts on two states more than events, and here there is one for each.
    let rejection = walk.follow(tlc, recording.origins.len() - 2, file, |allowed| {
        let index = usize::try_from(allowed.field("event")?.int()?).ok()?.checked_sub(1)?;
        let &(slice, step) = recording.origins.get(index)?;
        let Step { line, event } = &steps[step];
        let allowed = explain(allowed, event, &slices[slice].keys, begin)?;
        Some(Conformance::Rejected { line: *line, event: event.to_string(), allowed })
    })?;
    steps.iter().for_each(|step| *report.actions.entry(step.event.action()).or_default() += 1);
    Ok(TraceReport { conformance: rejection.unwrap_or(report.conformance), windows: 1, ..report })
}

/// Without the pages of a copy that was thrown away. One round of catching up is one step, since
/// each block that a step names costs time in every slice.
fn read(file: &Path) -> Result<Vec<Step>, Error> {
    let (mut steps, mut first, mut has_pages) = (Vec::<Step>::new(), None, false);
    read_lines(file, |line, Line { r#move, format, event }| {
        if format != FORMAT {
            return Err(unreadable(file, line, "another release of fabreplay wrote this format"));
        } else if *first.get_or_insert(r#move) != r#move {
            return Err(unreadable(file, line, "it is another move's; give each as its own file"));
        }
        if let Event::Staged { to } = &event
            && std::mem::replace(&mut has_pages, *to != Place::Start)
            && *to == Place::Start
        {
            steps.retain(|step| !matches!(step.event, Event::Fetch { .. } | Event::Staged { .. }));
        }
        match (steps.last_mut().map(|step| &mut step.event), event) {
            (
                Some(Event::CatchUp { last, versions, .. }),
                Event::CatchUp { first, last: later, versions: more },
            ) if last.checked_add(1) == Some(first) => {
                *last = later;
                versions.extend(more);
            }
            (_, event) => steps.push(Step { line, event }),
        }
        Ok(())
    })?;
    Ok(steps)
}

fn explain(allowed: &Value, event: &Event, keys: &[&Key], begin: &Begin) -> Option<String> {
    let name = |number: &Value| {
        let Key(namespace, collection, name) =
            keys.get(usize::try_from(number.int()? - 1).ok()?)?;
        let collection = collection.iter().map(|name| format!("/{name}")).collect::<String>();
        Some(format!("{name} in {namespace}{collection}"))
    };
    let differing: Vec<_> = allowed.field("keys")?.members()?.map(name).collect::<Option<_>>()?;
    let broken: Vec<_> = allowed.field("broken")?.members()?.filter_map(Value::text).collect();
    let due = match event {
        Event::CatchUp { .. } => "every write of those blocks, and no other".into(),
        Event::Finish { .. } => "the state after the giver's last block".into(),
        _ => format!("the state as of block {}", begin.as_of),
    };
    Some(match (&differing[..], &broken[..]) {
        ([], []) => event.rule().into(),
        ([], _) => format!("no end that breaks {}", some_of(&broken)),
        _ => format!("{due}; the taker's differs at the key {}", some_of(&differing)),
    })
}
