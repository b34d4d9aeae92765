//! Measures what sparse peers gain: the CPU time of the busiest of four, against a full peer's on
//! the same blocks; and the wall time of deferring, against blocking, when votes are late.
//!
//! Usage: `just bench-cluster [TRANSACTIONS]`. The ledgers are kept in `target/tmp`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROGRAM: &str = env!("CARGO_BIN_EXE_fabreplay");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DEFAULT_TRANSACTIONS: u64 = 200_000;
const ROUNDS: usize = 3;
const LOADS: [(&str, &str); 5] = [
    ("no cross-chaincode", "--cross=0"),
    ("10% cross-chaincode", "--cross=0.1"),
    ("50% cross-chaincode", "--cross=0.5"),
    ("100% cross-chaincode", "--cross=1"),
    ("one chaincode has half", "--load=7,1,1,1,1,1,1,1"),
];
/// Blocking waits once for every block, so only so many are timed.
const LATE_BLOCKS: &str = "--through=500";
const DELAYS_MS: [u64; 3] = [0, 5, 20];

struct Run {
    wall_seconds: f64,
    /// Of all its processes.
    cpu_seconds: f64,
    report: Value,
}

fn main() -> Result<()> {
    let count = env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let transactions = count.map_or(Ok(DEFAULT_TRANSACTIONS), |count| count.parse())?;
    println!("{transactions} transactions, {} cores", thread::available_parallelism()?);
    println!("CPU time as a share of a full peer's; medians of {ROUNDS} rounds");
    println!(
        "load | full peer | busiest, full blocks | feeder | busiest, sparse | feeder | deferred"
    );
    for (name, flag) in LOADS {
        compare_cpu(name, &ledger(transactions, flag)?)?;
    }
    println!("\nWall time with {}, {LATE_BLOCKS}\ndelay | deferring | blocking", LOADS[1].0);
    let blocks = ledger(transactions, LOADS[1].1)?;
    for delay in DELAYS_MS {
        let flag = &format!("--vote-delay={delay}");
        let [deferring, blocking] = medians(|| {
            let deferring = cluster(&blocks, &[LATE_BLOCKS, flag])?;
            let blocking = cluster(&blocks, &[LATE_BLOCKS, flag, "--blocking"])?;
            same_result(&deferring, &blocking)?;
            Ok([deferring.wall_seconds, blocking.wall_seconds])
        })?;
        println!(
            "{delay} ms | {deferring:.2} s | {blocking:.2} s, {:.1} times",
            blocking / deferring
        );
    }
    Ok(())
}

fn compare_cpu(name: &str, blocks: &Path) -> Result<()> {
    let [seconds, shares @ ..] = medians(|| {
        let alone = run(&["replay"], blocks, &[])?;
        let [full, sparse] =
            ["--blocks=full", "--blocks=sparse"].map(|flag| cluster(blocks, &[flag]));
        let (full, sparse) = (full?, sparse?);
        same_result(&alone, &full).and(same_result(&alone, &sparse))?;
        let busiest =
            |run| of_peers(run, "cpu_seconds").map(|all| all.into_iter().fold(0.0, f64::max));
        let feeder = |run: &Run| run.report["feeder_cpu_seconds"].as_f64().ok_or("no CPU time");
        let sum = |field| of_peers(&sparse, field).map(|all| all.into_iter().sum::<f64>());
        Ok([
            alone.cpu_seconds,
            busiest(&full)? / alone.cpu_seconds,
            feeder(&full)? / alone.cpu_seconds,
            busiest(&sparse)? / alone.cpu_seconds,
            feeder(&sparse)? / alone.cpu_seconds,
            sum("deferred")? / sum("judged")?,
        ])
    })?;
    println!("{name} | {seconds:.2} s | {}", shares.map(|share| format!("{share:.2}")).join(" | "));
    Ok(())
}

fn of_peers(run: &Run, field: &str) -> Result<Vec<f64>> {
    let peers = run.report["peers"].as_array().ok_or("no peers")?;
    peers.iter().map(|peer| peer[field].as_f64().ok_or(format!("no {field}").into())).collect()
}

fn medians<const N: usize>(round: impl Fn() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let mut rounds = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[ROUNDS / 2][column]
    }))
}

fn same_result(first: &Run, second: &Run) -> Result<()> {
    let [first, second] =
        [first, second].map(|run| run.report["channels"][0]["commit_hash"].as_str());
    if first.is_some() && first == second { Ok(()) } else { Err("the commit hashes differ".into()) }
}

fn ledger(transactions: u64, flag: &str) -> Result<PathBuf> {
    let folder = Path::new(SCRATCH).join(format!("cluster-{transactions}{flag}"));
    if !folder.exists() {
        let unfinished = TempDir::new_in(SCRATCH)?;
        let mut generate = Command::new(PROGRAM);
        generate.args(["generate", "smallbank", flag, &format!("--transactions={transactions}")]);
        output_of(generate.arg("--out").arg(unfinished.path()))?;
        fs::rename(unfinished.keep(), &folder)?;
    }
    Ok(folder)
}

fn cluster(blocks: &Path, flags: &[&str]) -> Result<Run> {
    // Each of the five processes gets the budget that the full peer has.
    run(&["cluster", "run", "--peers=4", "--memory=5GiB"], blocks, flags)
}

fn run(command: &[&str], blocks: &Path, flags: &[&str]) -> Result<Run> {
    let (store, mut process) = (TempDir::new_in(SCRATCH)?, Command::new(PROGRAM));
    process.args(command).arg(blocks).args(flags).args(["--json", "--store"]).arg(store.path());
    let (start, cpu_before) = (Instant::now(), cpu_of_children()?);
    let report = serde_json::from_slice(&output_of(&mut process)?)?;
    let (wall_seconds, cpu_seconds) =
        (start.elapsed().as_secs_f64(), cpu_of_children()? - cpu_before);
    Ok(Run { wall_seconds, cpu_seconds, report })
}

/// Fields 16 and 17 of Linux's `stat`, in hundredths of a second.
fn cpu_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / 100.0)
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
