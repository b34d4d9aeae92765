//! The flags that `replay` and `audit` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use fabreplay_core::workload::fabcoin;
use fabreplay_core::{CryptoMode, Engine, Error, Options, Outcome, Pin, Report};

use crate::exit::Failure;
use crate::output::timings::Timings;
use crate::start_flags::StartFlags;
use crate::{output, size};

const MIN_MEMORY_BYTES: usize = 16 << 20;
const MAX_THREADS: u64 = 1024;

#[derive(Args)]
pub struct RunFlags {
    /// A peer's or an orderer's data folder, block files, single blocks or archives; `-` is a
    /// block file on standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// Work on this channel only [default: every channel found]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Stop after this block
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    /// Require block N to have this hash, in hex or base64; may be repeated
    #[arg(long, value_name = "N:HASH")]
    expect: Vec<Pin>,

    #[command(flatten)]
    start: StartFlags,

    /// Judge and store only these chaincodes, as a sparse peer [default: the store's, or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = chaincode_name)]
    chaincodes: Option<Vec<String>>,

    /// Write each transaction's code to a tab-separated file
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,

    /// Record every step of the pipeline, for `fabreplay trace check`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    /// Hold the state in memory, with no history and no store on disk
    #[arg(long, conflicts_with = "store")]
    in_memory: bool,

    /// The validation plug-in NAME is bound to Fabric's standard logic; may be repeated
    #[arg(long, value_name = "NAME")]
    standard_plugin: Vec<String>,

    /// How the work is ordered
    #[arg(long, value_enum, default_value = "pipeline", help_heading = "Tuning")]
    engine: EngineFlag,

    /// Whose arithmetic checks hashes and signatures
    #[arg(long, value_enum, default_value = "auto", help_heading = "Tuning")]
    crypto: CryptoFlag,

    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Tuning")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_THREADS))]
    threads: Option<u64>,

    /// The budget for caches, tables and blocks in flight
    #[arg(long, value_name = "SIZE", default_value = "1GiB", help_heading = "Tuning")]
    #[arg(value_parser = memory_budget)]
    memory: usize,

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
}

#[derive(Clone, Copy, ValueEnum)]
enum CryptoFlag {
    /// The fastest that this processor can run
    Auto,
    /// Our tables, without vector instructions
    Portable,
    /// Libraries alone
    Library,
}

pub fn memory_budget(text: &str) -> Result<usize, String> {
    let enough = Some(size::parse(text)?).filter(|&bytes| bytes >= MIN_MEMORY_BYTES);
    enough.ok_or_else(|| format!("give at least {}MiB, with its unit", MIN_MEMORY_BYTES >> 20))
}

fn chaincode_name(text: &str) -> Result<String, &'static str> {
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
            output::with_progress(&options.progress, || job(&self.sources, &options));
        let report = report?;
        let timings =
            options.meters.map(|meters| Timings { reading: meters.reading(), speed: &speed });
        output::print(&match (self.json, timings) {
            (true, None) => output::json(&report),
            (true, Some(timings)) => output::json_with_timings(&report, Some(timings.json())),
            (false, None) => output::summary(&report, &speed),
            (false, Some(timings)) => output::summary(&report, &speed) + &timings.text(),
        })?;
        Ok(report.outcome())
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.channel.clone_from(&self.channel);
        options.through = self.through;
        self.start.apply(&mut options);
        options.chaincodes.clone_from(&self.chaincodes);
        options.expect.clone_from(&self.expect);
        options.verdicts.clone_from(&self.verdicts);
        options.trace.clone_from(&self.trace);
        options.threads = self.threads.and_then(|threads| NonZeroUsize::new(threads as usize));
        options.memory_bytes = self.memory;
        options.in_memory = self.in_memory;
        options.metrics.clone_from(&self.metrics);
        options.meters = self.timings.then(Arc::default);
        options.engine = match self.engine {
            EngineFlag::Pipeline => Engine::Pipeline,
            EngineFlag::Serial => Engine::Serial,
        };
        options.crypto = match self.crypto {
            CryptoFlag::Auto => CryptoMode::Auto,
            CryptoFlag::Portable => CryptoMode::Portable,
            CryptoFlag::Library => CryptoMode::Library,
        };
        options.plugins = options.plugins.with(fabcoin::PLUGIN_NAME, fabcoin::FabcoinPlugin);
        for name in &self.standard_plugin {
            options.plugins = options.plugins.with_standard(name);
        }
        options
    }
}
