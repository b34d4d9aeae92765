//! What the benchmarks share: ledgers, measured processes, medians and tables.

mod process;

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{io, thread};

use fabreplay_crypto::{Crypto, Mode};
use serde_json::Value;
use tempfile::TempDir;

pub use self::process::{Usage, measure};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// One whole process that judged a ledger.
pub struct Run {
    pub usage: Usage,
    pub report: Value,
}

impl Run {
    /// `command` must print a report when it is given `--json`.
    pub fn of(command: &mut Command) -> Result<Self> {
        let (output, usage) = measure(command.arg("--json"))?;
        Ok(Self { usage, report: serde_json::from_slice(&output)? })
    }

    /// The same, into a new store on disk.
    pub fn stored(command: &mut Command) -> Result<Self> {
        let store = scratch()?;
        Self::of(command.arg("--store").arg(store.path()))
    }

    pub fn commit_hash(&self) -> Result<&str> {
        Ok(self.report["channels"][0]["commit_hash"].as_str().ok_or("no commit hash")?)
    }

    pub fn agrees_with(&self, commit_hash: &str) -> Result<()> {
        let agrees = self.commit_hash()? == commit_hash;
        if agrees { Ok(()) } else { Err("the runs ended with different commit hashes".into()) }
    }

    /// A figure for each sparse peer of a `cluster run`.
    pub fn of_peers(&self, field: &str) -> Result<Vec<f64>> {
        let peers = self.report["peers"].as_array().ok_or("no peers")?;
        peers.iter().map(|peer| number(peer, field)).collect()
    }

    pub fn busiest_peer_cpu_seconds(&self) -> Result<f64> {
        Ok(self.of_peers("cpu_seconds")?.into_iter().fold(0.0, f64::max))
    }
}

pub fn number(object: &Value, field: &str) -> Result<f64> {
    Ok(object[field].as_f64().ok_or_else(|| format!("the JSON has no number {field:?}"))?)
}

/// `fabreplay` with these arguments, which spaces separate.
pub fn fabreplay(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabreplay"));
    command.args(arguments.split_whitespace());
    command
}

/// Four sparse peers and their feeder, each with the memory that a full peer has.
pub fn four_sparse_peers(blocks: &Path, flags: &str) -> Result<Run> {
    Run::stored(fabreplay(&format!("cluster run --peers=4 --memory=5GiB {flags}")).arg(blocks))
}

/// On the disk that the build is on, since the system's temporary folder may be in memory.
pub fn scratch() -> io::Result<TempDir> {
    TempDir::new_in(SCRATCH)
}

/// The block files that `generate` makes with these arguments. They are kept for the next run.
pub fn ledger(arguments: &str, transactions: u64) -> Result<PathBuf> {
    let folder = Path::new(SCRATCH).join(format!("{}-{transactions}", arguments.replace(' ', "")));
    if !folder.exists() {
        let unfinished = scratch()?;
        let mut generate =
            fabreplay(&format!("generate {arguments} --transactions={transactions}"));
        measure(generate.arg("--out").arg(unfinished.path()))?;
        // Or else writing them back would fall into the first run.
        for file in fs::read_dir(&unfinished)? {
            File::open(file?.path())?.sync_all()?;
        }
        fs::rename(unfinished.keep(), &folder)?;
    }
    Ok(folder)
}

pub fn print_machine() -> Result<()> {
    let field = |file: &str, name: &str| -> Result<String> {
        let text = fs::read_to_string(file)?;
        let line = text.lines().find(|line| line.starts_with(name));
        Ok(line.and_then(|line| line.split_once(':')).map_or("", |(_, value)| value.trim()).into())
    };
    let has_sha = field("/proc/cpuinfo", "flags")?.contains("sha_ni")
        || field("/proc/cpuinfo", "Features")?.contains("sha2");
    let kibibytes: f64 = field("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
    println!(
        "Machine: {} ({}), {} cores, {:.0} GiB, {} SHA extensions, P-256 by {}; load {}",
        field("/proc/cpuinfo", "model name")?,
        std::env::consts::ARCH,
        thread::available_parallelism()?,
        kibibytes / f64::from(1 << 20),
        if has_sha { "with" } else { "no" },
        Crypto::new(Mode::Auto, 0).backend(),
        fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default(),
    );
    Ok(())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The median of each figure. What is compared belongs in one round, where it meets the same machine.
pub fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| median(rounds.iter().map(|round| round[figure]))))
}

/// Starts a table in Markdown. Bars separate the columns' names.
pub fn print_heading(title: &str, columns: &str) {
    println!("\n{title}\n\n| {columns} |\n|---|{}", "--:|".repeat(columns.matches('|').count()));
}
