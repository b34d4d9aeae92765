//! All that reaches the terminal.

mod answer;
pub mod cluster;
pub mod facts;
mod generated;
mod json;
pub mod moved;
mod progress;
pub mod regrouped;
pub mod report;
pub mod rows;
pub mod snapshot;
pub mod snapshot_json;
mod summary;
mod text;
pub mod timings;
pub mod type_guess;
pub mod whatif;

use std::io::{self, ErrorKind, Write};

pub use answer::{Question, print_history, print_state};
use fabreplay_core::{Outcome, Report};
pub use generated::generated;
pub use json::{json_with_timings, outcome};
pub use progress::{Speed, with_progress};
pub use summary::{caveats, summary};
pub use text::{counted, escaped, escaped_lines, joined};

use crate::exit::Failure;

/// Prints the result of a run, and gives its outcome.
pub fn print_report(report: &Report, speed: &Speed, as_json: bool) -> Result<Outcome, Failure> {
    print(&if as_json { json::json(report) } else { summary::summary(report, speed) })?;
    Ok(report.outcome())
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    written(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// Writes a line to standard error.
pub fn warn(line: &str) {
    _ = writeln!(io::stderr(), "warning: {}", text::escaped(line));
}

pub fn written(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to standard output: {error}"), None))
        }
        _ => Ok(()),
    }
}
