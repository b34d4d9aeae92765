//! Measures what sparse peers gain: the CPU time of the busiest of four, against a full peer's on
//! the same blocks; and the wall time of deferring, against blocking, when votes are late.
//!
//! Usage: `just bench-cluster [TRANSACTIONS] [--rounds N]`. The ledgers are kept in `target/tmp`.

mod support;

use std::path::Path;

use clap::Parser;
use support::{
    Result, Run, fabreplay, four_sparse_peers, ledger, medians, number, print_heading,
    print_machine,
};

const LOADS: [(&str, &str); 5] = [
    ("No cross-chaincode calls", "smallbank"),
    ("10% cross-chaincode", "smallbank --cross=0.1"),
    ("50% cross-chaincode", "smallbank --cross=0.5"),
    ("100% cross-chaincode", "smallbank --cross=1"),
    ("One chaincode has half the load", "smallbank --load=7,1,1,1,1,1,1,1"),
];
/// Blocking waits once for every block, so only so many are timed.
const LATE_BLOCKS: u64 = 300;
const DELAYS_MS: [u64; 3] = [0, 5, 20];

#[derive(Parser)]
struct Arguments {
    /// In each ledger
    #[arg(default_value_t = 300_000)]
    transactions: u64,

    /// Each figure is the median of this many
    #[arg(long, default_value = "3")]
    rounds: std::num::NonZeroUsize,

    /// Only one of the two tables
    #[arg(long, value_parser = ["loads", "votes"])]
    only: Option<String>,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Arguments { transactions, rounds, only, .. } = Arguments::parse();
    print_machine()?;
    if only.as_deref() != Some("votes") {
        print_heading(
            &format!("CPU time as a share of a full peer's, on {transactions} transactions"),
            "Load | Full peer | Busiest, full blocks | Feeder | Busiest, sparse blocks | Feeder | \
             Busiest's transactions | Deferred",
        );
        for (name, arguments) in LOADS {
            compare_cpu(name, &ledger(arguments, transactions)?, rounds.get())?;
        }
    }
    if only.as_deref() != Some("loads") {
        compare_waiting(&ledger(LOADS[1].1, transactions)?, rounds.get())?;
    }
    Ok(())
}

fn compare_cpu(name: &str, blocks: &Path, rounds: usize) -> Result<()> {
    let [seconds, shares @ ..] = medians(rounds, || {
        let alone = Run::stored(fabreplay("replay").arg(blocks))?;
        let full = four_sparse_peers(blocks, "--blocks=full")?;
        let sparse = four_sparse_peers(blocks, "--blocks=sparse")?;
        full.agrees_with(alone.commit_hash()?).and(sparse.agrees_with(alone.commit_hash()?))?;
        let (seconds, judged) = (alone.usage.cpu_seconds, sparse.of_peers("judged")?);
        let transactions = number(&alone.report["channels"][0], "transactions")?;
        Ok([
            seconds,
            full.busiest_peer_cpu_seconds()? / seconds,
            number(&full.report, "feeder_cpu_seconds")? / seconds,
            sparse.busiest_peer_cpu_seconds()? / seconds,
            number(&sparse.report, "feeder_cpu_seconds")? / seconds,
            judged.iter().copied().fold(0.0, f64::max) / transactions,
            sparse.of_peers("deferred")?.iter().sum::<f64>() / judged.iter().sum::<f64>(),
        ])
    })?;
    let shares = shares.map(|share| format!("{share:.2}")).join(" | ");
    println!("| {name} | {seconds:.2} s | {shares} |");
    Ok(())
}

fn compare_waiting(blocks: &Path, rounds: usize) -> Result<()> {
    print_heading(
        &format!("Wall time for {LATE_BLOCKS} blocks, {}", LOADS[1].0),
        "Votes are late by | Deferring | Blocking | Ratio",
    );
    for delay in DELAYS_MS {
        let flags = format!("--through={LATE_BLOCKS} --vote-delay={delay}");
        let [deferring, blocking] = medians(rounds, || {
            let deferring = four_sparse_peers(blocks, &flags)?;
            let blocking = four_sparse_peers(blocks, &format!("{flags} --blocking"))?;
            blocking.agrees_with(deferring.commit_hash()?)?;
            Ok([deferring.usage.wall_seconds, blocking.usage.wall_seconds])
        })?;
        let ratio = blocking / deferring;
        println!("| {delay} ms | {deferring:.2} s | {blocking:.2} s | {ratio:.1} |");
    }
    Ok(())
}
