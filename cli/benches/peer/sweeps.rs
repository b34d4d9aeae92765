//! One setting at a time: cores, the size of blocks, and skew.

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use crate::replay;
use crate::support::{Result, Run, fabreplay, ledger, median, medians, print_heading};

const BLOCK_TRANSACTIONS: [u64; 4] = [10, 100, 500, 2_000];
const SKEWS: [f64; 5] = [0.0, 0.5, 1.0, 1.5, 2.0];

/// The process is confined with `taskset`, and starts a worker for each core that it finds.
pub fn threads(blocks: &Path, rounds: usize) -> Result<()> {
    let cores = allowed_cores()?;
    let all = thread::available_parallelism()?.get().min(cores.len());
    let counts: Vec<_> = (0..).map(|n| 1 << n).take_while(|&n| n < all).chain([all]).collect();
    let mut runs: Vec<Vec<Run>> = counts.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds {
        for (&count, runs) in counts.iter().zip(&mut runs) {
            let mut confined = Command::new("taskset");
            confined.arg("-c").arg(cores[..count].join(",")).arg(fabreplay("").get_program());
            runs.push(Run::stored(confined.arg("replay").arg(blocks))?);
        }
    }
    runs.iter().flatten().try_for_each(|run| run.agrees_with(runs[0][0].commit_hash()?))?;

    print_heading("Cores", "Cores | Transactions a second | CPU µs each | Times one core");
    let middle = |runs: &[Run], figure: fn(&Run) -> Result<f64>| {
        runs.iter().map(figure).collect::<Result<Vec<_>>>().map(median)
    };
    let of_one = middle(&runs[0], Run::per_second)?;
    for (count, runs) in counts.iter().zip(&runs) {
        let (speed, cpu) =
            (middle(runs, Run::per_second)?, middle(runs, Run::cpu_microseconds_each)?);
        println!("| {count} | {speed:.0} | {cpu:.1} | {:.2} |", speed / of_one);
    }
    Ok(())
}

fn allowed_cores() -> Result<Vec<String>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let mut cores = Vec::new();
    for range in list.ok_or("no list of cores")?.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend((first.parse::<usize>()?..=last.parse()?).map(|core| core.to_string()));
    }
    Ok(cores)
}

pub fn block_sizes(transactions: u64, rounds: usize) -> Result<()> {
    print_heading(
        &format!("Smallbank, {transactions} transactions"),
        "To a block | Transactions a second | CPU µs each",
    );
    for size in BLOCK_TRANSACTIONS {
        let arguments = format!("smallbank --block-transactions={size} --block-bytes=16MiB");
        let blocks = ledger(&arguments, transactions)?;
        let [speed, cpu] = medians(rounds, || {
            let run = replay(&blocks, "")?;
            Ok([run.per_second()?, run.cpu_microseconds_each()?])
        })?;
        println!("| {size} | {speed:.0} | {cpu:.1} |");
    }
    Ok(())
}

/// A single chaincode, so that the hottest key is as hot as the skew can make it.
pub fn skews(transactions: u64, rounds: usize) -> Result<()> {
    print_heading(
        &format!("Transactions a second, on {transactions} of Smallbank in one chaincode"),
        "Skew | Serial | Pipeline | Ratio",
    );
    for skew in SKEWS {
        let blocks = ledger(&format!("smallbank --chaincode-count=1 --skew={skew}"), transactions)?;
        let [serial, pipeline] = medians(rounds, || {
            let (serial, pipeline) = (replay(&blocks, "--engine=serial")?, replay(&blocks, "")?);
            pipeline.agrees_with(serial.commit_hash()?)?;
            Ok([serial.per_second()?, pipeline.per_second()?])
        })?;
        println!("| {skew} | {serial:.0} | {pipeline:.0} | {:.2} |", pipeline / serial);
    }
    Ok(())
}
