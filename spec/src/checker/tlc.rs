use std::fs::File;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use super::tlc_output::TlcOutput;
use super::{Report, all_text, last_lines};
use crate::files::Scratch;
use crate::{Check, Error, Tier};

/// The TLC model checker: a jar, run by the `java` on the `PATH`.
#[derive(Debug, Clone)]
pub struct Tlc {
    jar: PathBuf,
}

/// What a run of TLC should be tuned for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// A few seconds, in which Java's optimising compiler would cost more than it saves.
    Brief,
    /// One worker, which also makes a counter-example the same each time.
    OneCore,
    AllCores,
}

impl Effort {
    fn java_options(self) -> &'static [&'static str] {
        match self {
            Effort::Brief => &["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
            Effort::OneCore | Effort::AllCores => &["-XX:+UseParallelGC"],
        }
    }
}

impl Tlc {
    pub fn new(jar: &Path) -> Result<Self, Error> {
        let readable = File::open(jar).and_then(|_| path::absolute(jar));
        readable
            .map(|jar| Tlc { jar })
            .map_err(|reason| Error::NoJar { jar: jar.to_owned(), reason })
    }

    /// Runs a check of the tier [`Tier::Quick`] or [`Tier::Large`].
    pub fn check(&self, check: &Check) -> Result<Report, Error> {
        let started = Instant::now();
        let temporal = check.temporal_properties();
        // Before release 1.7.4, several workers can miss a violation of liveness.
        let effort = match check.tier() {
            Tier::Large if temporal.is_empty() => Effort::AllCores,
            Tier::Large => Effort::OneCore,
            _ => Effort::Brief,
        };
        let output = self.run(&Scratch::new()?, check.module, &check.config_path(), effort, &[])?;
        let counterexample = output.counterexample(&temporal).map_err(|output| {
            Error::NoAnswer { checker: "TLC", subject: check.name().to_owned(), output }
        })?;
        let states = output.distinct_states();
        Ok(Report::new(check.expectation(), counterexample, states, started.elapsed()))
    }

    pub(crate) fn run(
        &self,
        scratch: &Scratch,
        module: &str,
        config: &str,
        effort: Effort,
        options: &[&str],
    ) -> Result<TlcOutput, Error> {
        let home = scratch.path().display();
        let output = Command::new("java")
            .current_dir(scratch.path())
            .args(effort.java_options())
            // A fold takes stack in proportion to the length of a block.
            .args(["-Xss512m", "-Duser.language=en", "-Duser.country=US"])
            .args([format!("-Duser.home={home}"), format!("-Djava.io.tmpdir={home}")])
            .arg("-cp")
            .arg(&self.jar)
            .args(["tlc2.TLC", "-tool", "-cleanup", "-checkpoint", "0", "-config", config])
            .args(["-workers", if effort == Effort::AllCores { "auto" } else { "1" }])
            .args(options)
            .arg(module)
            .output()
            .map_err(Error::NoJava)?;
        let text = all_text(&output);
        if text.contains("ClassNotFoundException: tlc2.TLC") {
            let output = last_lines(&text).lines().last().unwrap_or_default().to_owned();
            return Err(Error::NotTlc { jar: self.jar.clone(), output });
        }
        Ok(TlcOutput::new(output.status.code(), text))
    }
}
