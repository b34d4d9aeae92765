//! Times `fabreplay replay` and a real peer on the same blocks, turn by turn.
//!
//! Usage: `just bench [FOLDER]`, where the folder holds one channel's block files.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, io, thread};

use liblzma::read::XzDecoder;
use serde_json::Value;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 3;
const OUR_RUNS_PER_ROUND: usize = 5;
const DEFAULT_BLOCKS: &str = "../shared/ledgers/smallbank-v2/peer/chains/chains/smallbank";
const PEER_ORACLE: &str = "../shared/peer-oracle/peer-oracle";

struct Run {
    seconds: f64,
    transactions: u64,
    commit_hash: String,
}

fn main() -> Result<()> {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let named = env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let blocks = unpack(named.as_deref().unwrap_or(DEFAULT_BLOCKS).as_ref())?;

    let (mut ours, mut peers) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        for _ in 0..OUR_RUNS_PER_ROUND {
            ours.push(run_fabreplay(blocks.path())?);
        }
        if env::var_os("FABRIC_HOME").is_some() {
            peers.push(run_peer(blocks.path())?);
        }
    }
    if ours.iter().chain(&peers).any(|run| run.commit_hash != ours[0].commit_hash) {
        return Err("the runs did not all end with the same commit hash".into());
    }
    println!("{} transactions, {} cores", ours[0].transactions, thread::available_parallelism()?);
    let ours = print_median("fabreplay", &mut ours);
    if peers.is_empty() {
        println!("no ratio: set FABRIC_HOME to a folder with Fabric's bin/ and config/");
    } else {
        let peer = print_median("peer", &mut peers);
        println!("ratio of the medians: {:.1}", peer / ours);
    }
    Ok(())
}

/// On the disk that the build is on, since the system's temporary folder may be in memory.
fn scratch() -> io::Result<TempDir> {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))
}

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

/// The whole process, from its start until it has synced a new store and ended.
fn run_fabreplay(blocks: &Path) -> Result<Run> {
    let store = scratch()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabreplay"));
    command.args(["replay", "--json"]).arg(blocks).arg("--store").arg(store.path());
    let start = Instant::now();
    let output = output_of(&mut command)?;
    let seconds = start.elapsed().as_secs_f64();
    let channel = &serde_json::from_slice::<Value>(&output)?["channels"][0];
    Ok(Run {
        seconds,
        transactions: channel["transactions"].as_u64().ok_or("no count of transactions")?,
        commit_hash: channel["commit_hash"].as_str().ok_or("no commit hash")?.into(),
    })
}

/// From the first block served to the last commit: the peer's start and its joining are free.
fn run_peer(blocks: &Path) -> Result<Run> {
    let folder = scratch()?;
    let out = folder.path().join("out");
    output_of(Command::new(PEER_ORACLE).arg(blocks).arg(&out))?;
    let timing: Value = serde_json::from_slice(&fs::read(out.join("timing.json"))?)?;
    let hashes = fs::read_to_string(out.join("commit-hashes.tsv"))?;
    Ok(Run {
        seconds: timing["wall_seconds"].as_f64().ok_or("no time")?,
        transactions: timing["transactions"].as_u64().ok_or("no count of transactions")?,
        commit_hash: hashes.split_whitespace().last().ok_or("no commit hash")?.into(),
    })
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(output.stdout)
}

fn print_median(name: &str, runs: &mut [Run]) -> f64 {
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let (best, median, worst) = (&runs[0], &runs[runs.len() / 2], &runs[runs.len() - 1]);
    println!(
        "{name:<10} median {:.3} s of {} runs ({:.3} to {:.3}), {:.0} transactions a second",
        median.seconds,
        runs.len(),
        best.seconds,
        worst.seconds,
        median.transactions as f64 / median.seconds
    );
    median.seconds
}
