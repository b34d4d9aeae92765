//! Runs TLC and Apalache, and judges their answers against what a check expects.

mod apalache;
mod tlc;
mod tlc_output;

use std::process::Output;
use std::time::Duration;

pub use apalache::Apalache;
pub(crate) use tlc::Effort;
pub use tlc::Tlc;

use crate::{Counterexample, Expectation};

/// What a checker answered.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// Whether that is the answer the check expects.
    pub passed: bool,
    /// The distinct states that TLC visited. Apalache does not count states.
    pub states: Option<u64>,
    pub time: Duration,
    pub counterexample: Option<Counterexample>,
}

impl Report {
    fn new(
        expectation: Expectation,
        counterexample: Option<Counterexample>,
        states: Option<u64>,
        time: Duration,
    ) -> Self {
        let violated = counterexample.as_ref().map(Counterexample::property);
        let passed = match expectation {
            Expectation::Holds => violated.is_none(),
            Expectation::Violates(name) | Expectation::Reaches(name) => violated == Some(name),
        };
        Report { passed, states, time, counterexample }
    }
}

fn all_text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

/// The end of a checker's output, which is where it says what went wrong.
fn last_lines(text: &str) -> String {
    const SHOWN: usize = 30;
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("@!@!@")).collect();
    lines[lines.len().saturating_sub(SHOWN)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counterexample::Ending;

    fn passes(expectation: Expectation, violated: Option<&str>) -> bool {
        let run = violated.map(|property| Counterexample {
            property: property.to_owned(),
            steps: Vec::new(),
            ending: Ending::BadState,
        });
        Report::new(expectation, run, None, Duration::ZERO).passed
    }

    #[test]
    fn a_check_that_must_fail_passes_only_on_the_named_property() {
        assert!(passes(Expectation::Violates("Agree"), Some("Agree")));
        assert!(!passes(Expectation::Violates("Agree"), Some("deadlock")));
        assert!(!passes(Expectation::Reaches("NeverEvicts"), None));
        assert!(!passes(Expectation::Holds, Some("Agree")));
    }
}
