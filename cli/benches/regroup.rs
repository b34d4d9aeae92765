//! Times growing by copy: a `split` against a copy of the store's folder, and a new peer that gets
//! one chaincode by `cluster move --state-only` against a replay.
//!
//! Usage: `just bench-regroup [TRANSACTIONS] [--peer-rate N] [--rounds N]`.

#[allow(dead_code, reason = "this benchmark needs only a part")]
mod support;

use std::io::Write;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;
use serde_json::Value;
use support::{
    Result, Run, fabreplay, ledger, measure, medians, number, print_heading, print_machine, scratch,
};

const BLOCK_TRANSACTIONS: u64 = 100;
/// These arrive while the move is made, at the workload's own rate.
const LATER_TRANSACTIONS: u64 = 60_000;
const RATE: f64 = 2048.0;
const PEERS: usize = 3;

#[derive(Parser)]
struct Arguments {
    /// In the store
    #[arg(default_value_t = 2_000_000)]
    transactions: u64,

    /// A real peer's transactions a second on this machine, from `just bench`
    #[arg(long)]
    peer_rate: Option<f64>,

    /// Each figure is the median of this many
    #[arg(long, default_value = "3")]
    rounds: std::num::NonZeroUsize,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Arguments { transactions, peer_rate, rounds, .. } = Arguments::parse();
    print_machine()?;
    let blocks = ledger("smallbank", transactions + LATER_TRANSACTIONS)?;
    // The first two blocks hold the configuration and the definitions.
    let (last, full) = (transactions / BLOCK_TRANSACTIONS + 1, scratch()?);
    let mut replay = fabreplay(&format!("replay --through={last} --store"));
    let replay = Run::of(replay.arg(full.path()).arg(&blocks))?;
    let stored = number(&replay.report["channels"][0], "transactions")?;
    let later = records_after(&blocks, last)?;

    let [copy, synced, split, joined, pause, bytes] = medians(rounds.get(), || {
        let folder = scratch()?;
        let [copied, stores] = ["copied", "stores"].map(|name| folder.path().join(name));
        let sync = || seconds(Command::new("sync").arg("--file-system").arg(folder.path()));
        sync()?;
        let copy = seconds(Command::new("cp").arg("-r").arg(full.path()).arg(copied))?;
        let synced = copy + sync()?;
        let mut split = fabreplay(&format!("split --into={PEERS} --out"));
        let split = seconds(split.arg(&stores).arg(full.path()))?;
        let (joined, moved) = join_under_load(&stores, &later, last)?;
        Ok([
            copy,
            synced,
            split,
            joined,
            number(&moved, "pause_seconds")?,
            number(&moved, "bytes")?,
        ])
    })?;

    print_heading(
        &format!("A store of {stored} transactions"),
        "Job | Seconds | Split's time as a multiple",
    );
    println!("| `split --into {PEERS}` | {split:.2} | |");
    println!("| `cp -r`, then `sync` | {synced:.2} | {:.1} |", split / synced);
    println!("| `cp -r` alone | {copy:.2} | {:.1} |", split / copy);
    print_heading("Until a new peer validates", "Way | Seconds | Multiple of the move's time");
    let mebibytes = bytes / f64::from(1 << 20);
    println!(
        "| `cluster move --state-only`: {mebibytes:.0} MiB, a pause of {pause:.2} s | {joined:.2} | |"
    );
    let replays = [
        ("Our replay", Some(replay.usage.wall_seconds)),
        ("A real peer's replay", peer_rate.map(|rate| stored / rate)),
    ];
    for (name, seconds) in replays {
        seconds.inspect(|seconds| println!("| {name} | {seconds:.1} | {:.0} |", seconds / joined));
    }
    Ok(())
}

fn seconds(command: &mut Command) -> Result<f64> {
    Ok(measure(command)?.1.wall_seconds)
}

/// From the command's start until the new peer has resolved a block with its own verdicts.
fn join_under_load(stores: &Path, later: &[Vec<u8>], last: u64) -> Result<(f64, Value)> {
    let mut run = fabreplay("cluster run - --memory=4GiB --store");
    let mut run = run.arg(stores).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let (input, is_over) = (run.stdin.take().ok_or("no pipe")?, AtomicBool::new(false));
    let resolves = |rank: usize, block: u64| -> Result<()> {
        while !is_over.load(Relaxed) {
            let status = fabreplay("cluster status --json").arg(stores).output()?.stdout;
            let peer = &serde_json::from_slice::<Value>(&status).unwrap_or_default()["peers"][rank];
            if peer["resolved"].as_u64() > Some(block) && peer["judged"].as_u64() > Some(0) {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err("the blocks ended before the move did".into())
    };
    let timed = || {
        resolves(0, last + 20)?;
        let start = Instant::now();
        let moved =
            Run::of(fabreplay("cluster move --to=new --state-only").arg(stores).arg("smallbank0"))?;
        resolves(PEERS, number(&moved.report, "givers_last_block")? as u64)?;
        Ok((start.elapsed().as_secs_f64(), moved.report))
    };
    let outcome = thread::scope(|threads| {
        threads.spawn(|| pour(later, input, &is_over));
        let outcome = timed();
        is_over.store(true, Relaxed);
        outcome
    });
    if run.wait()?.success() { outcome } else { Err("the cluster did not end clean".into()) }
}

fn pour(records: &[Vec<u8>], mut input: ChildStdin, is_over: &AtomicBool) {
    let start = Instant::now();
    for (index, record) in records.iter().enumerate() {
        let due = Duration::from_secs_f64((index as u64 * BLOCK_TRANSACTIONS) as f64 / RATE);
        thread::sleep(due.saturating_sub(start.elapsed()));
        if is_over.load(Relaxed) || input.write_all(record).is_err() {
            break;
        }
    }
    is_over.store(true, Relaxed);
}

/// A record is its length, and then the block, which starts with its number.
fn records_after(blocks: &Path, last: u64) -> Result<Vec<Vec<u8>>> {
    let files = fs::read_dir(blocks)?.map(|entry| Ok(entry?.path()));
    let (mut files, mut found) = (files.collect::<Result<Vec<_>>>()?, Vec::new());
    files.sort();
    while found.iter().all(|(number, _)| *number > last) {
        let bytes = fs::read(files.pop().ok_or("the ledger is too short")?)?;
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let mut block = rest;
            let length =
                prost::encoding::decode_varint(&mut block)? as usize + rest.len() - block.len();
            let record = rest.split_off(..length).ok_or("a block is cut short")?;
            found.push((prost::encoding::decode_varint(&mut block)?, record.to_vec()));
        }
    }
    found.sort_by_key(|(number, _)| *number);
    Ok(found.into_iter().filter(|(number, _)| *number > last).map(|(_, record)| record).collect())
}
