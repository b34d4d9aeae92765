//! Times whole runs of `fabreplay replay`: beside real peers, and against each other.
//!
//! `just bench --help` lists the parts, and `docs/performance.md` explains them.

mod floor;
mod ideas;
mod real;
mod scale;
mod stages;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, io};

use clap::{Parser, ValueEnum};
use liblzma::read::XzDecoder;
use support::{Result, Run, fabreplay, ledger, number, print_machine, scratch};
use tempfile::TempDir;

/// FABRIC_HOME names real peers to compare with: folders with Fabric's bin/ and config/, separated
/// by colons. Generated ledgers are kept in target/tmp.
#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, default_values = ["ratio", "stages"])]
    parts: Vec<Part>,

    /// One channel's block files, in place of Smallbank for ratio, stages, threads and ideas
    #[arg(long, value_name = "FOLDER")]
    ledger: Option<PathBuf>,

    /// In each generated ledger [default: by the part]
    #[arg(long)]
    transactions: Option<u64>,

    /// Each of our figures is the median of this many runs
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Against real peers, on Smallbank
    Ratio,
    /// CPU time by stage against the floor, and what the serial stages allow on more cores
    Stages,
    /// Against real peers, on other workloads and with 20,000 clients
    Workloads,
    /// On 1, 2, 4 and more cores, up to all
    Threads,
    /// With 10 to 2,000 transactions to a block
    Blocks,
    /// The pipeline against the serial engine, at skews from 0 to 2
    Skew,
    /// What each idea is worth
    Ideas,
    /// Peak memory against small budgets
    Memory,
    /// Ten million transactions against one million, through a pipe
    Scale,
}

fn main() -> Result<()> {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let arguments = Arguments::parse();
    let unpacked = arguments.ledger.as_deref().map(unpack).transpose()?;
    let count = |default| arguments.transactions.unwrap_or(default);
    let blocks = |default| match &unpacked {
        Some(folder) => Ok(folder.path().to_owned()),
        None => ledger("smallbank", count(default)),
    };
    let rounds = arguments.rounds.get();
    print_machine()?;
    arguments.parts.iter().try_for_each(|part| match part {
        Part::Ratio => real::one_ledger(&blocks(300_000)?, rounds),
        Part::Stages => stages::print(&blocks(300_000)?, rounds),
        Part::Workloads => real::workloads(count(100_000), rounds),
        Part::Threads => sweeps::threads(&blocks(300_000)?, rounds),
        Part::Blocks => sweeps::block_sizes(count(50_000), rounds),
        Part::Skew => sweeps::skews(count(50_000), rounds),
        Part::Ideas => ideas::print(&blocks(50_000)?, rounds),
        Part::Memory => scale::budgets(count(300_000)),
        Part::Scale => scale::tenfold(count(10_000_000)),
    })
}

/// The whole process, from its start until it has synced a new store and ended.
fn replay(blocks: &Path, flags: &str) -> Result<Run> {
    Run::stored(fabreplay(&format!("replay {flags}")).arg(blocks))
}

impl Run {
    fn transactions(&self) -> Result<f64> {
        number(&self.report["channels"][0], "transactions")
    }

    fn per_second(&self) -> Result<f64> {
        Ok(self.transactions()? / self.usage.wall_seconds)
    }

    fn cpu_microseconds_each(&self) -> Result<f64> {
        Ok(self.usage.cpu_seconds * 1e6 / self.transactions()?)
    }
}

/// Of all the files below a folder.
fn bytes_in(folder: &Path) -> io::Result<u64> {
    let sizes = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            bytes_in(&entry.path())
        } else {
            Ok(entry.metadata()?.len())
        }
    });
    sizes.sum()
}

/// A copy in which no file is compressed.
fn unpack(folder: &Path) -> Result<TempDir> {
    let unpacked = scratch()?;
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        let mut output = File::create(unpacked.path().join(name.with_extension("")))?;
        match (File::open(entry.path())?, name.extension().is_some_and(|e| e == "xz")) {
            (input, true) => io::copy(&mut XzDecoder::new(input), &mut output)?,
            (mut input, false) => io::copy(&mut input, &mut output)?,
        };
        output.sync_all()?;
    }
    Ok(unpacked)
}
