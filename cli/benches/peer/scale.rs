//! Ledgers whose ids and keys outgrow the memory budget.

use std::io;
use std::path::Path;
use std::process::Stdio;

use crate::support::{Result, Run, fabreplay, ledger, measure, print_heading, scratch};
use crate::{bytes_in, replay};

const BUDGETS_MIB: [u64; 4] = [128, 256, 512, 1024];
const CROWDED: [&str; 2] = ["smallbank --keys=5000000", "smallbank --clients=20000"];
const MIB: f64 = (1 << 20) as f64;

pub fn budgets(transactions: u64) -> Result<()> {
    print_heading(
        &format!("Memory, on {transactions} transactions"),
        "Ledger | `--memory` | Peak memory | CPU µs each",
    );
    for arguments in CROWDED {
        let (blocks, mut first) = (ledger(arguments, transactions)?, None);
        for budget in BUDGETS_MIB {
            let run = replay(&blocks, &format!("--memory={budget}MiB"))?;
            run.agrees_with(first.get_or_insert(run.commit_hash()?.to_owned()))?;
            let (peak, cpu) = (run.usage.peak_mebibytes, run.cpu_microseconds_each()?);
            println!("| `{arguments}` | {budget} MiB | {peak:.0} MiB | {cpu:.1} |");
        }
    }
    Ok(())
}

pub fn tenfold(transactions: u64) -> Result<()> {
    print_heading(
        "Smallbank through a pipe, with the default budget",
        "Transactions | Keys | CPU µs each | Peak memory | Blocks | Store | Blocks to store | Opens in",
    );
    let (small, large) = (streamed(transactions / 10)?, streamed(transactions)?);
    println!("\nThe larger costs {:.2} times as much for each transaction.", large / small);
    Ok(())
}

/// Prints a row, and gives the CPU time of each transaction.
fn streamed(transactions: u64) -> Result<f64> {
    // An account is two keys.
    let (store, accounts) = (scratch()?, (transactions / 4).max(8));
    let arguments = format!("generate smallbank --transactions={transactions} --keys={accounts}");
    let mut generate = fabreplay(&format!("{arguments} --out=-"));
    let mut generator = generate.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let blocks = generator.stdout.take().ok_or("no pipe")?;
    let run = Run::of(fabreplay("replay - --store").arg(store.path()).stdin(blocks));
    let summary = io::read_to_string(generator.stderr.take().ok_or("no pipe")?)?;
    let (status, run) = (generator.wait()?, run?);
    if !status.success() {
        return Err(format!("the generator failed: {summary}").into());
    }
    let (block_bytes, store_bytes) = (bytes_generated(&summary)?, bytes_in(store.path())? as f64);
    let cpu = run.cpu_microseconds_each()?;
    println!(
        "| {} | {} | {cpu:.1} | {:.0} MiB | {:.0} MiB | {:.0} MiB | {:.1} | {:.2} s |",
        run.transactions()?,
        2 * accounts,
        run.usage.peak_mebibytes,
        block_bytes / MIB,
        store_bytes / MIB,
        block_bytes / store_bytes,
        seconds_to_answer(store.path())?,
    );
    Ok(cpu)
}

/// From the summary's `blocks  10,002 (3.66 GiB)`.
fn bytes_generated(summary: &str) -> Result<f64> {
    let size = summary.split(['(', ')']).nth(1).and_then(|size| size.split_once(' '));
    let (amount, unit) = size.ok_or("no size in the generator's summary")?;
    let power = ["B", "KiB", "MiB", "GiB", "TiB"].iter().position(|known| *known == unit);
    Ok(amount.parse::<f64>()? * 1024_f64.powi(power.ok_or("an unknown unit")? as i32))
}

/// A whole process that opens the store and reads one key.
fn seconds_to_answer(store: &Path) -> Result<f64> {
    let (_, usage) = measure(fabreplay("state").arg(store).args(["smallbank0", "--limit=1"]))?;
    Ok(usage.wall_seconds)
}
