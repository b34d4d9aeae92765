use std::path::{self, Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;
use std::{env, fs};

use super::{Report, all_text, last_lines};
use crate::catalog::Method;
use crate::counterexample::{Counterexample, Ending, Step};
use crate::files::Scratch;
use crate::value::states_from_itf;
use crate::{Check, Error};

const VIOLATION_EXIT: i32 = 12;
/// Where, in the scratch folder, Apalache leaves its counter-example.
const RUN_FOLDER: &str = "run";
const AFTER_THE_STEP: &str = "--tuning-options=search.invariantFilter=1->.*";

/// The Apalache model checker, run through its launcher `apalache-mc`.
#[derive(Debug, Clone)]
pub struct Apalache {
    program: PathBuf,
    version: String,
}

impl Apalache {
    pub fn new(program: &Path) -> Result<Self, Error> {
        let missing = |reason| Error::NoApalache { program: program.to_owned(), reason };
        // A bare name is looked up on the PATH; a path must survive the change of folder.
        let is_bare = program.components().count() == 1;
        let program = if is_bare { Ok(program.to_owned()) } else { path::absolute(program) };
        let mut apalache = Apalache { program: program.map_err(missing)?, version: String::new() };
        let output = apalache.run(&Scratch::new()?, &["version".to_owned()])?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        match stdout.lines().last() {
            Some(version) if output.status.success() => apalache.version = version.to_owned(),
            _ => return Err(no_answer("its version", &output)),
        }
        Ok(apalache)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Runs a check of the tier [`Tier::Apalache`](crate::Tier::Apalache).
    pub fn check(&self, check: &Check) -> Result<Report, Error> {
        let started = Instant::now();
        let scratch = Scratch::new()?;
        let of_length = |steps: u32| {
            vec![
                "check".to_owned(),
                format!("--config={}", check.config_path()),
                format!("--length={steps}"),
                format!("--run-dir={RUN_FOLDER}"),
                "--no-deadlock".to_owned(),
            ]
        };
        let mut arguments = match check.method {
            Method::Types => vec!["typecheck".to_owned()],
            Method::Bounded { steps } => of_length(steps),
            Method::Step => [of_length(1), vec![AFTER_THE_STEP.to_owned()]].concat(),
            Method::Explore => {
                let (subject, output) = (check.name().to_owned(), "it is a check for TLC".into());
                return Err(Error::NoAnswer { checker: "Apalache", subject, output });
            }
        };
        arguments.push(format!("{}.tla", check.module));
        let output = self.run(&scratch, &arguments)?;
        let counterexample = match output.status.code() {
            Some(0) if all_text(&output).contains("EXITCODE: OK") => None,
            Some(VIOLATION_EXIT) => {
                Some(violation(&scratch, check).ok_or_else(|| no_answer(check.name(), &output))?)
            }
            _ => return Err(no_answer(check.name(), &output)),
        };
        Ok(Report::new(check.expectation(), counterexample, None, started.elapsed()))
    }

    fn run(&self, scratch: &Scratch, arguments: &[String]) -> Result<Output, Error> {
        // The launcher limits the heap unless the user's own options do.
        let mut java_options = env::var_os("JVM_ARGS").unwrap_or_default();
        java_options.push(" -Duser.home=. -Xss64m");
        Command::new(&self.program)
            .current_dir(scratch.path())
            .env("JVM_ARGS", java_options)
            // It never removes the folder that it makes there.
            .env("TMPDIR", scratch.path())
            .args(arguments)
            .output()
            .map_err(|reason| Error::NoApalache { program: self.program.clone(), reason })
    }
}

/// Apalache names neither the invariant nor the actions, so every property is suspect.
fn violation(scratch: &Scratch, check: &Check) -> Option<Counterexample> {
    let itf = fs::read_to_string(scratch.path().join(RUN_FOLDER).join("violation.itf.json"));
    let states = states_from_itf(&itf.ok()?)?;
    let steps = states.into_iter().map(|state| Step { action: "Next".to_owned(), state });
    let property = check.properties().join(" or ");
    Some(Counterexample { property, steps: steps.collect(), ending: Ending::BadState })
}

fn no_answer(subject: &str, output: &Output) -> Error {
    let (subject, output) = (subject.to_owned(), last_lines(&all_text(output)));
    Error::NoAnswer { checker: "Apalache", subject, output }
}
