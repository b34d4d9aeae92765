//! Repeats the figures of `docs/tuning.md`, through `just bench-reorder`, `just fabric-plus-plus`
//! and `just whatif-accuracy`.

use std::error::Error;
use std::hint::black_box;
use std::io;
use std::time::{Duration, Instant};

use clap::Parser;
use fabreplay_core::Code;
use fabreplay_core::query::Ledger;
use fabreplay_core::shapes::Shape;
use fabreplay_core::whatif::{Limit, Options, Prediction, forecast};
use fabreplay_core::workload::{Order, Output, Settings, Workload, generate};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Experiment {
    /// Time the reordering of hard blocks of 1,024 transactions
    Blocks,
    /// Measure the gain on the workloads of the Fabric++ paper
    Paper {
        #[arg(default_value_t = 20_480)]
        transactions: u64,
    },
    /// Compare what `whatif` predicts with what `generate` then gets
    Accuracy {
        #[arg(default_value_t = 10_000)]
        transactions: u64,
        /// Only the runs whose name contains this
        #[arg(default_value = "")]
        only: String,
    },
}

fn main() -> Result<()> {
    match Experiment::parse() {
        Experiment::Blocks => blocks(),
        Experiment::Paper { transactions } => paper(transactions),
        Experiment::Accuracy { transactions, only } => accuracy(transactions, &only),
    }
}

fn blocks() -> Result<()> {
    const RUNS: usize = 15;
    const BOUND: Duration = Duration::from_millis(50);
    println!("| Block of 1,024 | Valid | Fastest | Median |\n|---|--:|--:|--:|");
    let mut slowest = Duration::ZERO;
    for shape in Shape::all(1024) {
        let mut times = [(); RUNS].map(|()| {
            let start = Instant::now();
            black_box(shape.reorder());
            start.elapsed()
        });
        times.sort();
        let (name, valid, median) = (shape.name, shape.reorder(), times[RUNS / 2]);
        println!("| {name} | {valid} | {:.1?} | {median:.1?} |", times[0]);
        slowest = slowest.max(median);
    }
    if slowest >= BOUND { Err(format!("a block took {slowest:.1?}").into()) } else { Ok(()) }
}

/// The valid share of what was submitted, and the share that reached a block.
fn shares(settings: &Settings) -> Result<(f64, f64)> {
    let summary = generate(settings, Output::Stream(&mut io::sink()), |_| {})?;
    let in_ledger = summary.codes.values().sum::<u64>();
    let submitted = (in_ledger + summary.aborted.total()) as f64;
    Ok((summary.codes[&Code::VALID] as f64 / submitted, in_ledger as f64 / submitted))
}

fn paper(transactions: u64) -> Result<()> {
    /// The share of the 2,048 calls a second that the paper's peers could commit.
    const CAPACITY: f64 = 1000.0 / 2048.0;
    let mut hot_keys = Settings::new(Workload::HotKeys);
    hot_keys.transactions = transactions;
    let mut runs = Vec::new();
    for write_share in [0.05, 0.5, 0.95] {
        for skew in [0.0, 0.6, 1.0, 1.4, 2.0] {
            let mut bank = Settings::new(Workload::Smallbank);
            (bank.transactions, bank.chaincode_count) = (transactions, 1);
            (bank.block, bank.organisations, bank.clients) = (hot_keys.block, 2, 4);
            (bank.write_share, bank.skew) = (write_share, skew);
            runs.push((format!("Smallbank, {}% writes, skew {skew}", 100.0 * write_share), bank));
        }
    }
    runs.push(("Hot keys".into(), hot_keys));
    println!("| Workload | Lag 0: valid | Gain | Lag 1: valid | Gain | Gain at full load |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, mut settings) in runs {
        let mut at_full_load = 0.0;
        print!("| {name} |");
        for lag in [0, 1] {
            (settings.lag, settings.order, settings.early_abort) = (lag, Order::Arrival, false);
            let (plain, _) = shares(&settings)?;
            (settings.order, settings.early_abort) = (Order::Reorder, true);
            let (both, in_ledger) = shares(&settings)?;
            print!(" {:.1}% → {:.1}% | {:.2} |", 100.0 * plain, 100.0 * both, both / plain);
            at_full_load = both * (CAPACITY / in_ledger).min(1.0) / (plain * CAPACITY);
        }
        println!(" {at_full_load:.2} |");
    }
    Ok(())
}

/// Each is named by its flags of `generate`.
fn accuracy_runs() -> Vec<(&'static str, Settings)> {
    use Workload::*;
    let with = |workload, change: fn(&mut Settings)| {
        let mut settings = Settings::new(workload);
        change(&mut settings);
        settings
    };
    let mut runs = Vec::from_iter(Workload::ALL.iter().map(|&it| (it.name(), Settings::new(it))));
    runs.extend([
        ("smallbank --skew 1", with(Smallbank, |s| s.skew = 1.0)),
        ("smallbank --skew 2 --lag 0", with(Smallbank, |s| (s.skew, s.lag) = (2.0, 0))),
        (
            "smallbank --keys 4000 --preload --cross 0.3 --lag 4",
            with(Smallbank, |s| (s.keys, s.preload, s.cross, s.lag) = (4000, true, 0.3, 4)),
        ),
        ("ycsb --skew 0.9 --lag 2", with(Ycsb, |s| (s.skew, s.lag) = (0.9, 2))),
        ("transfer --keys 1000 --rate 80", with(Transfer, |s| (s.keys, s.rate) = (1000, 80.0))),
        ("hot-keys --lag 0", with(HotKeys, |s| s.lag = 0)),
        (
            "hot-keys --accesses 4 --block-transactions 50 --lag 3",
            with(HotKeys, |s| (s.accesses, s.block.transactions, s.lag) = (4, 50, 3)),
        ),
        ("fabcoin --keys 300", with(Fabcoin, |s| s.keys = 300)),
        ("mixed --keys 200 --lag 0", with(Mixed, |s| (s.keys, s.lag) = (200, 0))),
    ]);
    runs
}

fn accuracy(transactions: u64, only: &str) -> Result<()> {
    const BOUND_POINTS: f64 = 5.0;
    let mut options = Options::default();
    options.limits = [5, 25, 250, 1000].map(Limit::Transactions).into();
    println!("| Plain run | Valid | Reorder | Early abort | Both | 5 | 25 | 250 | 1,000 |");
    println!("|---|{}", "--:|".repeat(8));
    let mut worst = 0.0_f64;
    for (name, mut plain) in accuracy_runs().into_iter().filter(|run| run.0.contains(only)) {
        plain.transactions = transactions;
        let folder = tempfile::tempdir()?;
        generate(&plain, Output::Folder(folder.path()), |_| {})?;
        let ledger = Ledger::open(&[folder.path().into()], &Default::default())?;
        let forecast = forecast(&ledger, &options, |_| {})?;
        print!("| `{name}` | {:.1} |", 100.0 * forecast.recorded.valid_share());
        for Prediction { setting, tally, .. } in forecast.predictions {
            let mut settings = plain.clone();
            (settings.order, settings.early_abort) = (setting.order, setting.early_abort);
            if let Some(Limit::Transactions(count)) = setting.limit {
                settings.block.transactions = count;
            }
            let (predicted, real) = (100.0 * tally.valid_share(), 100.0 * shares(&settings)?.0);
            print!(" {real:.1} ({:+.1}) |", predicted - real);
            worst = worst.max((predicted - real).abs());
        }
        println!();
    }
    println!("\nThe largest error is {worst:.1} points.");
    if worst > BOUND_POINTS { Err("that is more than five".into()) } else { Ok(()) }
}
