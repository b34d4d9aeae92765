//! How a command ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use fabreplay_core::{Error, Outcome, SnapshotError};

pub const HELP: &str = "\
Exit status:
  0  all that was asked for was checked and holds
  1  a finding: something is wrong
  2  could not run
  3  no finding, but something could not be judged";

/// Why a command could not run, and what to try.
pub struct Failure {
    message: String,
    hint: Option<String>,
    status: u8,
}

impl Failure {
    pub fn new(message: impl Display, hint: Option<String>) -> Self {
        Self { message: message.to_string(), hint, status: 2 }
    }

    /// For a command that stops because something is wrong with the ledger.
    pub fn finding(message: impl Display, hint: Option<String>) -> Self {
        Self { status: 1, ..Self::new(message, hint) }
    }

    /// The status is a shell's for that signal, which a scheduler does not take for a result.
    pub fn signalled(signal: u8, hint: &str) -> Self {
        let cause = format!("signal {signal} ended the run early");
        Self { status: 128 + signal, ..Self::new(cause, Some(hint.into())) }
    }
}

/// For a process that passes it on to another.
impl From<Failure> for String {
    fn from(Failure { message, hint, .. }: Failure) -> Self {
        message + &hint.map_or(String::new(), |hint| format!("; {hint}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NoJudgedBlock { has_findings: true, .. }
            | Error::Snapshot(SnapshotError::LedgerInDoubt { .. }) => {
                Self::finding(&error, error.hint())
            }
            _ => Self::new(&error, error.hint()),
        }
    }
}

pub fn finish(result: Result<Outcome, Failure>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Outcome::Clean) => 0,
        Ok(Outcome::Findings) => 1,
        Ok(Outcome::Incomplete) => 3,
        Err(Failure { message, hint, status }) => {
            let hint = hint.map_or(String::new(), |hint| format!("hint: {hint}\n"));
            _ = write!(io::stderr(), "error: {message}\n{hint}");
            status
        }
    })
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |cause| Error::Output { path: path.into(), cause }.into()
}
