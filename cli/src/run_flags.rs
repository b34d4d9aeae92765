//! The flags that `replay` and `audit` share.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use fabreplay_core::{Engine, Error, Options, Outcome, Report};

use crate::exit::Failure;
use crate::judge_flags::JudgeFlags;
use crate::output::{self, timings::Timings};
use crate::source_flags::SourceFlags;

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    source: SourceFlags,

    /// Judge and store only these chaincodes, as a sparse peer [default: the store's, or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = chaincode_name)]
    chaincodes: Option<Vec<String>>,

    /// Record every step of the pipeline, for `fabreplay trace check`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Hold the state in memory, with no history and no store on disk
    #[arg(long, conflicts_with = "store")]
    in_memory: bool,

    #[command(flatten)]
    judge: JudgeFlags,

    /// How the work is ordered
    #[arg(long, value_enum, default_value = "pipeline", help_heading = "Tuning")]
    engine: EngineFlag,

    /// Also print the time in each stage, the depths of the queues and the hits of the caches
    #[arg(long, help_heading = "Tuning")]
    timings: bool,

    /// Keep those figures up to date in a file, in Prometheus's text format
    #[arg(long, value_name = "FILE", help_heading = "Tuning")]
    metrics: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineFlag {
    /// Many blocks at once
    Pipeline,
    /// One transaction after another: the reference
    Serial,
    #[value(hide = true)]
    Lockstep,
}

pub fn chaincode_name(text: &str) -> Result<String, &'static str> {
    let name = Some(text.trim()).filter(|name| !name.is_empty());
    name.map(Into::into).ok_or("a chaincode's name is missing")
}

impl RunFlags {
    /// Runs `job` behind a progress bar, and prints its report.
    pub fn run(
        self,
        job: impl FnOnce(&[PathBuf], &Options) -> Result<Report, Error>,
    ) -> Result<Outcome, Failure> {
        let options = self.options();
        let (report, speed) =
            output::with_progress(&options.progress, || job(&self.source.sources, &options));
        let (report, as_json) = (report?, self.source.json);
        let Some(meters) = options.meters else {
            return output::print_report(&report, &speed, as_json);
        };
        let timings = Timings { reading: meters.reading(), speed: &speed };
        output::print(&match as_json {
            true => output::json_with_timings(&report, timings.json()),
            false => output::summary(&report, &speed) + &timings.text(),
        })?;
        Ok(report.outcome())
    }

    fn options(&self) -> Options {
        let mut options = self.judge.options();
        self.source.apply(&mut options);
        options.chaincodes.clone_from(&self.chaincodes);
        options.trace.clone_from(&self.trace);
        options.in_memory = self.in_memory;
        options.metrics.clone_from(&self.metrics);
        options.meters = self.timings.then(Arc::default);
        options.engine = match self.engine {
            EngineFlag::Pipeline => Engine::Pipeline,
            EngineFlag::Serial => Engine::Serial,
            EngineFlag::Lockstep => Engine::Lockstep,
        };
        options
    }
}
