//! Us and real peers on the same blocks, turn by turn.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::replay;
use crate::support::{Result, Run, ledger, measure, median, number, print_heading, scratch};

const PEER_ORACLE: &str = "../shared/peer-oracle/peer-oracle";
const WORKLOADS: [&str; 4] = ["ycsb", "agreement", "hot-keys", "smallbank --clients=20000"];
const COLUMNS: &str =
    "Ledger | Program | Wall time | Transactions a second | CPU µs each | Peak memory | Ratio";

struct PeerRun {
    version: String,
    /// From the first block served to the last commit: the peer's start and its joining are free.
    wall_seconds: f64,
    cpu_seconds: f64,
    commit_hash: String,
}

pub fn one_ledger(blocks: &Path, rounds: usize) -> Result<()> {
    print_heading("Beside real peers", COLUMNS);
    compare("", blocks, rounds).map(|()| print_hint())
}

pub fn workloads(transactions: u64, rounds: usize) -> Result<()> {
    print_heading("Other workloads beside real peers", COLUMNS);
    for arguments in WORKLOADS {
        compare(&format!("`{arguments}`, "), &ledger(arguments, transactions)?, rounds)?;
    }
    print_hint();
    Ok(())
}

fn homes() -> Vec<PathBuf> {
    let listed = env::var_os("FABRIC_HOME").unwrap_or_default();
    env::split_paths(&listed).filter(|home| !home.as_os_str().is_empty()).collect()
}

fn print_hint() {
    if homes().is_empty() {
        println!("\nNo ratio: set FABRIC_HOME to a folder with Fabric's bin/ and config/.");
    }
}

/// Each peer runs once. Our runs are spread before, between and after theirs.
fn compare(name: &str, blocks: &Path, rounds: usize) -> Result<()> {
    let (homes, mut ours, mut peers) = (homes(), Vec::new(), Vec::new());
    for turn in 0..=homes.len() {
        while ours.len() < (rounds * (turn + 1)).div_ceil(homes.len() + 1) {
            ours.push(replay(blocks, "")?);
        }
        peers.extend(homes.get(turn).map(|home| run_peer(home, blocks)).transpose()?);
    }
    ours.iter().try_for_each(|run| run.agrees_with(ours[0].commit_hash()?))?;
    peers.iter().try_for_each(|peer| ours[0].agrees_with(&peer.commit_hash))?;

    let transactions = ours[0].transactions()?;
    let all = |figure: fn(&Run) -> f64| ours.iter().map(figure);
    let walls = all(|run| run.usage.wall_seconds);
    let seconds = median(walls.clone());
    println!(
        "| {name}{transactions} transactions | fabreplay | {seconds:.2} s ({:.2} to {:.2}) | {:.0} \
         | {:.1} | {:.0} MiB | |",
        walls.clone().fold(f64::INFINITY, f64::min),
        walls.fold(0.0, f64::max),
        transactions / seconds,
        median(all(|run| run.usage.cpu_seconds)) * 1e6 / transactions,
        median(all(|run| run.usage.peak_mebibytes)),
    );
    for PeerRun { version, wall_seconds, cpu_seconds, .. } in peers {
        println!(
            "| | Fabric {version} | {wall_seconds:.1} s | {:.0} | {:.0} | | {:.1} |",
            transactions / wall_seconds,
            cpu_seconds * 1e6 / transactions,
            wall_seconds / seconds,
        );
    }
    Ok(())
}

fn run_peer(home: &Path, blocks: &Path) -> Result<PeerRun> {
    let folder = scratch()?;
    let out = folder.path().join("out");
    let mut oracle = Command::new(env::var_os("PEER_ORACLE").unwrap_or(PEER_ORACLE.into()));
    measure(oracle.env("FABRIC_HOME", home).arg(blocks).arg(&out))?;
    let timing: Value = serde_json::from_slice(&fs::read(out.join("timing.json"))?)?;
    let hashes = fs::read_to_string(out.join("commit-hashes.tsv"))?;
    Ok(PeerRun {
        version: timing["peer_version"].as_str().ok_or("no version")?.into(),
        wall_seconds: number(&timing, "wall_seconds")?,
        cpu_seconds: number(&timing, "peer_cpu_seconds")?,
        commit_hash: hashes.split_whitespace().last().ok_or("no commit hash")?.into(),
    })
}
