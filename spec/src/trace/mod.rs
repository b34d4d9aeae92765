//! Has TLC check recorded runs against `Pipeline.tla`, `Deferred.tla` and `SnapshotCopy.tla`.

mod baseline;
mod cluster;
mod event;
mod moves;
mod numbering;
mod recording;
mod refusal;
mod run;
mod walk;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};

use self::event::{Event, FORMAT, Line};
use self::run::{Run, WINDOW_TRANSACTIONS};
use crate::{Error, Tlc};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What came of checking one channel's run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TraceReport {
    /// The trace. If the run was resumed, the last one that was checked.
    pub file: PathBuf,
    pub channel: String,
    pub conformance: Conformance,
    /// The transactions that were decided.
    pub transactions: u64,
    /// How often each action occurs.
    pub actions: BTreeMap<&'static str, u64>,
    /// How many times TLC was run.
    pub windows: u64,
}

/// Whether the model allows a run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conformance {
    /// It allows every event, from the run's start to its end.
    Conforms,
    /// `event`, on `line`, is the first that it does not allow.
    Rejected { line: u64, event: String, allowed: String },
    /// It allows the events that could be checked, which are not the whole run.
    Incomplete { reason: String },
}

impl TraceReport {
    fn new(file: &Path, channel: String) -> Self {
        TraceReport {
            file: file.to_owned(),
            channel,
            conformance: Conformance::Conforms,
            transactions: 0,
            actions: BTreeMap::new(),
            windows: 0,
        }
    }

    fn reject_after_end(&mut self, line: u64, event: &Event) {
        if !matches!(self.conformance, Conformance::Rejected { .. }) {
            let (event, allowed) = (event.to_string(), "nothing after the run's end".to_owned());
            self.conformance = Conformance::Rejected { line, event, allowed };
        }
    }
}

impl Tlc {
    /// Checks each run in the traces. A run that stops early and is resumed from its checkpoint
    /// by the next file is checked as one run with a crash. The traces of a cluster's peers are
    /// checked together, as one run, and that of a move alone.
    pub fn check_traces(&self, files: &[impl AsRef<Path>]) -> Result<Vec<TraceReport>, Error> {
        let files = files.iter().map(AsRef::as_ref);
        let (of_moves, files): (Vec<_>, Vec<_>) = files.partition(|f| starts_with(f, "move"));
        let (of_peers, of_pipelines): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|f| starts_with(f, "peer"));
        let mut reports = check_in_windows(self, &of_pipelines, WINDOW_TRANSACTIONS)?;
        reports.extend(cluster::check(self, &of_peers)?);
        for file in of_moves {
            reports.push(moves::check(self, file)?);
        }
        Ok(reports)
    }
}

/// Whether the first line has the field. What cannot be read is for the
/// pipeline's reader to report.
fn starts_with(file: &Path, field: &str) -> bool {
    let mut has_field = false;
    let first_only = |line, first: BTreeMap<String, IgnoredAny>| {
        has_field = first.contains_key(field);
        Err(unreadable(file, line, "nothing more is needed"))
    };
    // A pipe can be read only once.
    if file.is_file() {
        _ = read_lines(file, first_only);
    }
    has_field
}

pub(crate) fn check_in_windows(
    tlc: &Tlc,
    files: &[impl AsRef<Path>],
    window_transactions: usize,
) -> Result<Vec<TraceReport>, Error> {
    let (mut reports, mut stopped) = (Vec::<TraceReport>::new(), Vec::<Run>::new());
    for file in files.iter().map(AsRef::as_ref) {
        // The runs of this file, and the places in `reports` of those that have ended.
        let (mut open, mut ended) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        read_lines(file, |line, Line { run: number, event }| {
            let unreadable = |problem: &str| unreadable(file, line, problem);
            match event {
                Event::Start(_) if open.contains_key(&number) => {
                    return Err(unreadable("a run starts twice; give each trace as its own file"));
                }
                Event::Start(start) if start.format != FORMAT => {
                    return Err(unreadable("another release of fabreplay wrote this format"));
                }
                Event::Start(start) => {
                    let run = match stopped.iter().position(|run| run.is_resumed_by(&start)) {
                        Some(index) => {
                            let mut run = stopped.remove(index);
                            run.restart(file, line, start)?;
                            run
                        }
                        None => Run::new(tlc, file, start, window_transactions),
                    };
                    open.insert(number, run);
                }
                event => match (open.get_mut(&number), ended.get(&number)) {
                    (Some(run), _) => {
                        let is_last = matches!(event, Event::End { .. });
                        run.take(line, event)?;
                        if let Some(run) = is_last.then(|| open.remove(&number)).flatten() {
                            ended.insert(number, reports.len());
                            reports.push(run.finish(true)?);
                        }
                    }
                    (None, Some(&index)) => reports[index].reject_after_end(line, &event),
                    (None, None) => return Err(unreadable("its run has no Start before it")),
                },
            }
            Ok(())
        })?;
        for run in std::mem::replace(&mut stopped, open.into_values().collect()) {
            reports.push(run.finish(false)?);
        }
    }
    for run in stopped {
        reports.push(run.finish(false)?);
    }
    Ok(reports)
}

fn read_lines<L: DeserializeOwned>(
    file: &Path,
    mut take: impl FnMut(u64, L) -> Result<(), Error>,
) -> Result<(), Error> {
    let no_trace = |reason| Error::NoTrace { file: file.to_owned(), reason };
    let mut reader = BufReader::new(File::open(file).map_err(no_trace)?);
    let (mut bytes, mut is_empty) = (Vec::new(), true);
    for number in 1.. {
        bytes.clear();
        if reader.read_until(b'\n', &mut bytes).map_err(no_trace)? == 0 {
            break;
        }
        let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).trim_ascii();
        match serde_json::from_slice(text) {
            Ok(line) => take(number, line)?,
            Err(_) if text.is_empty() => continue,
            // A run that is killed leaves half a line.
            Err(error) if error.is_eof() && !is_empty && !bytes.ends_with(b"\n") => break,
            Err(error) => {
                let problem = error.to_string().replace(" at line 1 column", " at column");
                return Err(unreadable(file, number, &problem));
            }
        }
        is_empty = false;
    }
    if is_empty { Err(Error::EmptyTrace { file: file.to_owned() }) } else { Ok(()) }
}

fn unreadable(file: &Path, line: u64, problem: &str) -> Error {
    // The problem may quote the file.
    let problem = problem.replace(char::is_control, " ");
    Error::UnreadableTrace { file: file.to_owned(), line, problem }
}

/// A list that stays short.
fn some_of(items: &[impl Display]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = items.iter().take(SHOWN).map(ToString::to_string).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
