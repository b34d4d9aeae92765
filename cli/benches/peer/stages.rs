//! Where our CPU time goes, and how far the stages that take one thread let a replay scale.

use std::path::Path;

use crate::bytes_in;
use crate::floor::Floor;
use crate::support::{Result, Run, fabreplay, median, number, print_heading, scratch};

/// The serial stages, by the thread or the lock that they share. These three run side by side.
const SERIAL_PATHS: [(&str, &[&str]); 3] = [
    ("The reading thread", &["read"]),
    ("The scheduler's lock", &["schedule"]),
    ("The committing thread", &["compare", "store", "checkpoint"]),
];
const PROJECTED_CORES: [f64; 5] = [2.0, 4.0, 8.0, 16.0, 32.0];

pub fn print(blocks: &Path, rounds: usize) -> Result<()> {
    let (mut runs, mut store_bytes) = (Vec::new(), 0);
    for _ in 0..rounds {
        let store = scratch()?;
        runs.push(Run::of(fabreplay("replay --timings --store").arg(store.path()).arg(blocks))?);
        store_bytes = bytes_in(store.path())?;
    }
    let transactions = runs[0].transactions()?;
    let floor = Floor::measure(blocks, transactions, store_bytes)?;

    let listed = runs[0].report["timings"]["stages"].as_array().ok_or("no stages")?;
    let mut stages = Vec::new();
    print_heading("CPU µs for each transaction", "Stage | Measured | Floor");
    for (index, stage) in listed.iter().enumerate() {
        let seconds = |run: &Run| number(&run.report["timings"]["stages"][index], "cpu_seconds");
        let each = median(runs.iter().map(seconds).collect::<Result<Vec<_>>>()?) * 1e6;
        let (name, each) = (stage["name"].as_str().ok_or("no name")?, each / transactions);
        let least = floor.of(name).map_or(String::new(), |least| format!("{least:.1}"));
        println!("| `{name}` | {each:.1} | {least} |");
        stages.push((name, each));
    }
    let whole = median(runs.iter().map(Run::cpu_microseconds_each).collect::<Result<Vec<_>>>()?);
    println!("| The whole process | {whole:.1} | {:.1} |", floor.total());
    print_projection(&stages, whole);
    Ok(())
}

fn print_projection(stages: &[(&str, f64)], whole: f64) {
    print_heading("What takes one thread at a time", "Path | CPU µs each | Share");
    let mut longest = 0.0_f64;
    for (path, its_stages) in SERIAL_PATHS {
        let its = stages.iter().filter(|(name, _)| its_stages.contains(name));
        let each: f64 = its.map(|(_, each)| each).sum();
        println!("| {path} | {each:.2} | {:.1}% |", 100.0 * each / whole);
        longest = longest.max(each);
    }
    print_heading("A projection, not a measurement", "Cores | Transactions a second, at most");
    for cores in PROJECTED_CORES {
        println!("| {cores} | {:.0} |", 1e6 / longest.max(whole / cores));
    }
}
