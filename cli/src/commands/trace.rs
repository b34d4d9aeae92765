//! `fabreplay trace check`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use fabreplay_core::Outcome;
use fabreplay_spec::{Conformance, TraceReport};

use crate::checkers::TlcFlag;
use crate::exit::Failure;
use crate::output::{counted, escaped, print};

/// Runs that were recorded with --trace
#[derive(Args)]
pub struct Trace {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Have TLC check that recorded runs follow the TLA+ model
    ///
    /// If a run was killed, give its trace and then that of the run that resumed it.
    #[command(after_help = "Example:\n  fabreplay audit ledger --trace run.jsonl\n  \
                            fabreplay trace check run.jsonl --tlc tla2tools.jar")]
    Check {
        /// What --trace wrote
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,

        #[command(flatten)]
        tlc: TlcFlag,
    },
}

impl Trace {
    pub fn run(self) -> Result<Outcome, Failure> {
        let Action::Check { files, tlc } = self.action;
        let reports = tlc.open()?.check_traces(&files)?;
        print(&reports.iter().map(describe).collect::<String>())?;
        let any = |test: fn(&Conformance) -> bool| reports.iter().any(|r| test(&r.conformance));
        Ok(if any(|result| matches!(result, Conformance::Rejected { .. })) {
            Outcome::Findings
        } else if any(|result| *result != Conformance::Conforms) {
            Outcome::Incomplete
        } else {
            Outcome::Clean
        })
    }
}

fn describe(report: &TraceReport) -> String {
    let file = escaped(&report.file.to_string_lossy());
    let heading = format!("{file}, channel {}", escaped(&report.channel));
    let actions = report.actions.iter().map(|(action, count)| format!("{action} {count}"));
    let verdicts = Some(report.transactions).filter(|count| *count > 0);
    let verdicts = verdicts.map(|count| format!(" and {}", counted(count, "verdict", "verdicts")));
    let extent = format!(
        "  {}{} follow the model, in {}\n  {}\n",
        counted(report.actions.values().sum(), "event", "events"),
        verdicts.unwrap_or_default(),
        counted(report.windows, "window", "windows"),
        actions.collect::<Vec<_>>().join(", "),
    );
    match &report.conformance {
        Conformance::Rejected { line, event, allowed } => format!(
            "{heading}: rejected\n  line {line}: {event}\n  the model allows: {}\n",
            escaped(allowed)
        ),
        Conformance::Incomplete { reason } if report.windows == 0 => {
            format!("{heading}: incomplete, {reason}\n")
        }
        Conformance::Incomplete { reason } => format!("{heading}: incomplete, {reason}\n{extent}"),
        _ => format!("{heading}: conforms\n{extent}"),
    }
}
