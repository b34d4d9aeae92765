//! Repeats the figures of `docs/tuning.md`, through `just bench-reorder`, `just fabric-plus-plus`
//! and `just whatif-accuracy`.

use std::error::Error;
use std::hint::black_box;
use std::io;
use std::time::Duration;

use clap::Parser;
use cpu_time::ThreadTime;
use fabreplay_core::Code;
use fabreplay_core::query::Ledger;
use fabreplay_core::shapes::Shape;
use fabreplay_core::whatif::{Limit, Options, Prediction, Setting, forecast};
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
            // CPU time, which other work on the machine hardly changes.
            let start = ThreadTime::now();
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

/// Of all that was submitted.
struct Shares {
    valid: f64,
    in_ledger: f64,
}

fn shares(settings: &Settings) -> Result<Shares> {
    let summary = generate(settings, Output::Stream(&mut io::sink()), |_| {})?;
    let in_ledger = summary.codes.values().sum::<u64>();
    let of_all = |count| count as f64 / (in_ledger + summary.aborted.total()) as f64;
    Ok(Shares { valid: of_all(summary.codes[&Code::VALID]), in_ledger: of_all(in_ledger) })
}

impl Shares {
    /// On peers like the paper's, which commit about 1,000 of the 2,048 calls that come in a second.
    fn valid_per_second(&self) -> f64 {
        self.valid * (1000.0 / self.in_ledger).min(2048.0)
    }
}

fn paper(transactions: u64) -> Result<()> {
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
    println!("| Workload | Lag 0: valid | Gain | Lag 1: valid | Gain | Valid a second | Gain |");
    println!("|---|{}", "--:|".repeat(6));
    for (name, mut settings) in runs {
        print!("| {name} |");
        for lag in [0, 1] {
            (settings.lag, settings.order, settings.early_abort) = (lag, Order::Arrival, false);
            let plain = shares(&settings)?;
            (settings.order, settings.early_abort) = (Order::Reorder, true);
            let both = shares(&settings)?;
            let (before, after) = (100.0 * plain.valid, 100.0 * both.valid);
            print!(" {before:.1}% → {after:.1}% | {:.2} |", after / before);
            if lag == 1 {
                let (before, after) = (plain.valid_per_second(), both.valid_per_second());
                println!(" {before:.0} → {after:.0} | {:.2} |", after / before);
            }
        }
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

/// Every prediction of a plain `whatif` but the timeouts, with some limits on bytes; and some sizes
/// under both techniques.
fn questions() -> [Options; 2] {
    let (mut plain, mut both) = (Options::default(), Options::default());
    plain.limits.retain(|limit| !matches!(limit, Limit::Timeout(_)));
    plain.limits.extend([64 << 10, 8 << 20].map(Limit::Bytes));
    both.limits = [10, 500].map(Limit::Transactions).into();
    (both.order, both.early_abort) = (Order::Reorder, true);
    [plain, both]
}

/// The valid share that `generate` gets, and by how much the prediction exceeds it, in points.
fn outcome(plain: &Settings, Prediction { setting, tally, .. }: &Prediction) -> Result<(f64, f64)> {
    let mut settings = plain.clone();
    (settings.order, settings.early_abort) = (setting.order, setting.early_abort);
    match setting.limit {
        Some(Limit::Transactions(count)) => settings.block.transactions = count,
        Some(Limit::Bytes(bytes)) => settings.block.bytes = bytes,
        Some(other) => return Err(format!("{other:?} cannot be checked").into()),
        None => {}
    }
    let real = 100.0 * shares(&settings)?.valid;
    Ok((real, 100.0 * tally.valid_share() - real))
}

fn accuracy(transactions: u64, only: &str) -> Result<()> {
    const BOUND_POINTS: f64 = 5.0;
    println!("| Plain run | Valid | Under the settings | Largest error | At |");
    println!("|---|--:|--:|--:|---|");
    let (mut worst, mut count) = (0.0_f64, 0);
    for (name, mut plain) in accuracy_runs().into_iter().filter(|run| run.0.contains(only)) {
        plain.transactions = transactions;
        let folder = tempfile::tempdir()?;
        generate(&plain, Output::Folder(folder.path()), |_| {})?;
        let ledger = Ledger::open(&[folder.path().into()], &Default::default())?;
        let (mut recorded, mut outcomes) = (0.0, Vec::<(Setting, (f64, f64))>::new());
        for options in questions() {
            let forecast = forecast(&ledger, &options, |_| {})?;
            recorded = 100.0 * forecast.recorded.valid_share();
            for prediction in &forecast.predictions {
                if outcomes.iter().all(|(setting, _)| *setting != prediction.setting) {
                    outcomes.push((prediction.setting, outcome(&plain, prediction)?));
                }
            }
        }
        let reals = outcomes.iter().map(|(_, (real, _))| *real);
        let (least, most) = (reals.clone().fold(100.0, f64::min), reals.fold(0.0, f64::max));
        outcomes.sort_by(|(_, (_, a)), (_, (_, b))| b.abs().total_cmp(&a.abs()));
        let (at, (_, error)) = outcomes[0];
        println!("| `{name}` | {recorded:.1} | {least:.1} to {most:.1} | {error:+.1} | {at:?} |");
        (worst, count) = (worst.max(error.abs()), count + outcomes.len());
    }
    println!("\nThe largest error of {count} predictions is {worst:.1} points.");
    if worst > BOUND_POINTS { Err("that is more than five".into()) } else { Ok(()) }
}
