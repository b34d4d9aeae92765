//! Times `state`, `history`, `snapshot export` and `report` on a large store, each as a process of
//! its own, so that opening the store counts.
//!
//! Usage: `just bench-queries [TRANSACTIONS]`. The store is kept in `target/tmp` for the next run.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, io, thread};

use fabreplay_core::workload::{Output, Settings, Workload, generate};
use serde_json::Value;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROGRAM: &str = env!("CARGO_BIN_EXE_fabreplay");
const CHAINCODE: &str = "smallbank0";
const DEFAULT_TRANSACTIONS: u64 = 1_000_000;
const RUNS: usize = 5;
/// Makes some keys very popular, and many transactions fail.
const SKEW: f64 = 0.8;

fn main() -> Result<()> {
    let count = env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let transactions = count.map_or(Ok(DEFAULT_TRANSACTIONS), |count| count.parse())?;
    let store = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("queries-{transactions}"));
    if !store.exists() {
        fill(&store, transactions)?;
    }
    let store = store.to_str().ok_or("the build folder's name is not UTF-8")?;

    let keys = answer(&["state", store, CHAINCODE])?;
    let last = keys["block"].as_u64().ok_or("no last block")?;
    let (middle, last) = ((last / 2).to_string(), last.to_string());
    let (usual, hot) = usual_and_hottest_key(store)?;
    println!("{transactions} transactions, {} cores", thread::available_parallelism()?);
    for (what, command, arguments) in [
        ("state, one key, middle block", "state", &[&hot, "--at", &middle][..]),
        ("state, every key, middle block", "state", &["--at", &middle]),
        ("history, a usual key", "history", &[&usual]),
        ("history, a usual key, --failed", "history", &[&usual, "--failed"]),
        ("history, the hottest key", "history", &[&hot]),
        ("history, the hottest key, --failed", "history", &[&hot, "--failed"]),
        ("history, every key, --limit 20", "history", &["--limit", "20"]),
    ] {
        let arguments = [&[command, store, CHAINCODE], arguments].concat();
        let listed = answer(&arguments)?[if command == "state" { "keys" } else { "events" }].take();
        let rows = listed.as_array().ok_or("no list")?.len();
        print_times(&format!("{what} ({rows} rows)"), |_| fabreplay(&arguments))?;
    }
    for (what, block) in
        [("snapshot export, middle block", middle), ("snapshot export, last block", last)]
    {
        print_times(what, |scratch| {
            let mut export = fabreplay(&["snapshot", "export", store, "--at", &block, "--out"]);
            export.arg(scratch.join("snapshot"));
            export
        })?;
    }
    let page = ["report", store, "--format", "html"];
    let bytes = output_of(&mut fabreplay(&page))?.len();
    print_times(&format!("report, as HTML ({bytes} bytes)"), |scratch| {
        let mut report = fabreplay(&page);
        report.arg("--out").arg(scratch.join("report.html"));
        report
    })
}

fn fabreplay(arguments: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments).stderr(Stdio::inherit());
    command
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(output.stdout)
}

fn answer(arguments: &[&str]) -> Result<Value> {
    Ok(serde_json::from_slice(&output_of(fabreplay(arguments).arg("--json"))?)?)
}

/// On the disk that the build is on, since the system's temporary folder may be in memory.
fn scratch() -> io::Result<TempDir> {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))
}

/// The blocks go through a pipe, since they are many times the size of the store.
fn fill(store: &Path, transactions: u64) -> Result<()> {
    eprintln!("generating and replaying {transactions} transactions");
    let mut settings = Settings::new(Workload::Smallbank);
    (settings.transactions, settings.chaincode_count, settings.skew) = (transactions, 1, SKEW);
    let scratch = scratch()?;
    let unfinished = scratch.path().join("store");
    let mut replay = fabreplay(&["replay", "-", "--store"]);
    let mut replay = replay.arg(&unfinished).stdin(Stdio::piped()).spawn()?;
    let mut pipe = replay.stdin.take().ok_or("no pipe")?;
    let generated = generate(&settings, Output::Stream(&mut pipe), |_| {});
    drop(pipe);
    if !replay.wait()?.success() {
        return Err("the replay failed".into());
    }
    generated?;
    Ok(fs::rename(unfinished, store)?)
}

/// The key in the middle of the state, and the one that the latest changes name most often.
fn usual_and_hottest_key(store: &str) -> Result<(String, String)> {
    let names = |list: &Value| -> Vec<String> {
        let rows = list.as_array().into_iter().flatten();
        rows.filter_map(|row| row["key"].as_str().map(String::from)).collect()
    };
    let keys = names(&answer(&["state", store, CHAINCODE])?["keys"]);
    let mut latest = names(&answer(&["history", store, CHAINCODE, "--limit", "50000"])?["events"]);
    latest.sort();
    let hottest = latest.chunk_by(|a, b| a == b).max_by_key(|changes| changes.len());
    let (usual, hottest) = keys.get(keys.len() / 2).zip(hottest).ok_or("the store has no keys")?;
    Ok((usual.clone(), hottest[0].clone()))
}

fn print_times(what: &str, command: impl Fn(&Path) -> Command) -> Result<()> {
    let mut seconds = Vec::new();
    for _ in 0..RUNS {
        let scratch = scratch()?;
        let start = Instant::now();
        output_of(&mut command(scratch.path()))?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("{what:<52} median {:.3} s, slowest {:.3} s", seconds[RUNS / 2], seconds[RUNS - 1]);
    Ok(())
}
