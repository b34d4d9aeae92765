//! Gives generated streams to a real peer and to `fabreplay`, and compares what they decide.
//!
//! `just differential` runs it; `docs/generate.md` says how.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Write, stdout};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output as Finished};
use std::{fs, io};

use clap::Parser;
use fabreplay_core::Code;
use fabreplay_core::workload::{Excerpt, Order, Output, Recording, Settings, Workload, generate};
use tempfile::TempDir;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// Compare fabreplay with a real peer on generated streams
#[derive(Parser)]
struct Campaign {
    /// One seed, or FIRST..LAST with both included
    #[arg(value_parser = seeds)]
    seeds: RangeInclusive<u64>,
    /// The workloads to run for each seed, or `all`
    #[arg(long, default_value = "mixed", value_parser = workloads)]
    workloads: std::vec::Vec<Workload>,
    /// Transactions in each stream
    #[arg(long, default_value_t = 4000)]
    transactions: u64,
    /// Generate as `generate --order reorder` does
    #[arg(long)]
    reorder: bool,
    /// Generate as `generate --early-abort` does
    #[arg(long)]
    early_abort: bool,
    /// A folder with Fabric's bin/ and config/
    #[arg(long, env = "FABRIC_HOME")]
    fabric_home: PathBuf,
    /// The program that feeds blocks to a peer
    #[arg(long)]
    oracle: PathBuf,
    /// The fabreplay binary under test
    #[arg(long)]
    fabreplay: PathBuf,
    /// Where a difference is kept once it is cut down
    #[arg(long, default_value = "cli/tests/differences")]
    keep: PathBuf,
}

fn seeds(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a number or a rising range, such as 1..50".into()),
    }
}

fn workloads(text: &str) -> Result<Vec<Workload>, String> {
    if text == "all" {
        return Ok(Workload::ALL.into());
    }
    let named = |name| Workload::ALL.iter().copied().find(|workload| workload.name() == name);
    text.split(',').map(|name| named(name).ok_or(format!("no workload is named {name}"))).collect()
}

/// Block boundaries, lag and contention decide which rules meet, so `mixed` varies them by seed.
fn shape(workload: Workload, seed: u64, transactions: u64) -> Settings {
    let mut settings = Settings::new(workload);
    (settings.seed, settings.transactions) = (seed, transactions);
    if workload == Workload::Mixed {
        let by_seed = |choices: &[usize]| choices[(seed % choices.len() as u64) as usize];
        settings.lag = by_seed(&[1, 0]);
        settings.organisations = by_seed(&[3, 2, 4]);
        settings.block.transactions = by_seed(&[25, 10, 100, 5, 40]) as u32;
        settings.keys = by_seed(&[48, 12, 24, 96, 6, 48, 200]);
    }
    settings
}

/// What one side made of a stream.
struct Verdicts {
    /// Each transaction's block, index and code.
    codes: Vec<[String; 3]>,
    /// The last one, into which all earlier ones are chained.
    commit_hash: String,
}

impl Verdicts {
    fn valid(&self) -> usize {
        self.codes.iter().filter(|[.., code]| code == "VALID").count()
    }
}

/// One stream, with both sides' work on it in a folder that goes when this is dropped.
struct Trial {
    folder: TempDir,
    /// An error is what a side said when it gave up.
    peer: Result<Verdicts, String>,
    ours: Result<Verdicts, String>,
}

struct Difference {
    /// No later block is needed to show it.
    block: u64,
    description: String,
    /// We gave no answer, which is another kind of difference than a wrong one.
    gave_up: bool,
}

impl Trial {
    /// `None` also when the peer gave no answer to differ from.
    fn difference(&self) -> Option<Difference> {
        let gave_up = self.ours.is_err();
        let anywhere = |description| Some(Difference { block: u64::MAX, description, gave_up });
        let (peer, ours) = match (self.peer.as_ref().ok()?, &self.ours) {
            (peer, Ok(ours)) => (peer, ours),
            (_, Err(message)) => return anywhere(format!("fabreplay gave up: {message}")),
        };
        let unequal = peer.codes.iter().zip(&ours.codes).find(|(peer, ours)| peer != ours);
        if let Some(([block, tx, theirs], [.., own])) = unequal {
            let description = format!("{block}:{tx} is {theirs} for the peer and {own} for us");
            return Some(Difference {
                block: block.parse().unwrap_or(u64::MAX),
                description,
                gave_up,
            });
        }
        let end =
            |side: &Verdicts| format!("{} codes, hash {}", side.codes.len(), side.commit_hash);
        let (theirs, own) = (end(peer), end(ours));
        anywhere(format!("the peer ends at {theirs}, and we at {own}")).filter(|_| theirs != own)
    }
}

impl Campaign {
    fn run(&self) -> Result<bool> {
        let (mut streams, mut failures, mut codes) = (0, 0, BTreeMap::<String, u64>::new());
        for seed in self.seeds.clone() {
            for &workload in &self.workloads {
                let mut settings = shape(workload, seed, self.transactions);
                settings.order = if self.reorder { Order::Reorder } else { Order::Arrival };
                settings.early_abort = self.early_abort;
                let (mut generated, mut valid) = (0, 0);
                let trial = self.trial(|folder| {
                    let summary = generate(&settings, Output::Folder(folder), |_| {})?;
                    generated = summary.codes.values().sum::<u64>() as usize;
                    valid = summary.codes[&Code::VALID] as usize;
                    Ok(())
                })?;
                streams += 1;
                write!(stdout(), "{workload} seed {seed}: ")?;
                match (trial.difference(), trial.peer) {
                    (None, Ok(peer))
                        if peer.codes.len() != generated || peer.commit_hash.len() != 64 =>
                    {
                        let kept = trial.folder.keep();
                        writeln!(stdout(), "both sides stopped early\n  see {}", kept.display())?;
                    }
                    (None, Ok(peer)) if peer.valid() != valid => {
                        writeln!(
                            stdout(),
                            "{valid} valid were predicted, and {} are",
                            peer.valid()
                        )?;
                    }
                    (None, Ok(peer)) => {
                        writeln!(
                            stdout(),
                            "{} codes, {valid} valid as predicted, and commit hash {} agree",
                            peer.codes.len(),
                            peer.commit_hash
                        )?;
                        peer.codes
                            .into_iter()
                            .for_each(|[.., code]| *codes.entry(code).or_default() += 1);
                        continue;
                    }
                    (Some(difference), _) => {
                        writeln!(
                            stdout(),
                            "{}\n  see {}",
                            difference.description,
                            trial.folder.keep().display()
                        )?;
                        if let Err(error) = self.cut_down(&settings, &difference) {
                            writeln!(stdout(), "  it could not be cut down: {error}")?;
                        }
                    }
                    (None, Err(message)) => {
                        writeln!(stdout(), "{message}\n  see {}", trial.folder.keep().display())?;
                    }
                }
                failures += 1;
            }
        }
        let transactions: u64 = codes.values().sum();
        writeln!(
            stdout(),
            "\n{} of {streams} streams agree, on {transactions} transactions with {} codes:",
            streams - failures,
            codes.len()
        )?;
        for (code, count) in &codes {
            writeln!(stdout(), "{count:>9} {code}")?;
        }
        Ok(failures == 0)
    }

    /// Keeps the peer's ledger of the fewest transactions on which the two sides still differ.
    fn cut_down(&self, settings: &Settings, difference: &Difference) -> Result<()> {
        let try_out = |excerpt: &Excerpt| self.trial(|folder| Ok(excerpt.write(folder)?));
        let recording = Recording::new(settings)?;
        let still_differs = |excerpt: &Excerpt| {
            let found = try_out(excerpt)?.difference();
            Ok::<_, Box<dyn Error>>(found.is_some_and(|found| found.gave_up == difference.gave_up))
        };
        let excerpt = recording.shrink(difference.block, still_differs)?;
        let trial = try_out(&excerpt)?;
        let small = trial.difference().ok_or("the difference does not repeat")?;

        let hash = trial.peer.as_ref().map_or("", |peer| &peer.commit_hash);
        let case = self.keep.join(format!("{}-{}-{hash:.8}", settings.workload, settings.seed));
        fs::create_dir_all(&case)?;
        let ledgers = trial.folder.path().join("oracle/peer/ledgersData/chains/chains");
        for file in fs::read_dir(ledgers.join(settings.workload.name()))? {
            let file = file?;
            fs::copy(file.path(), case.join(file.file_name()))?;
        }
        writeln!(stdout(), "  with only {:?}, {}", excerpt.places(), small.description)?;
        writeln!(stdout(), "  kept as a test in {}", case.display())?;
        Ok(())
    }

    fn trial(&self, write: impl FnOnce(&Path) -> Result<()>) -> Result<Trial> {
        let folder = TempDir::with_prefix("differential-")?;
        let blocks = folder.path().join("blocks");
        write(&blocks)?;
        let peer = self.ask_peer(&blocks, &folder.path().join("oracle"))?;
        let ours = self.ask_fabreplay(&blocks, folder.path())?;
        Ok(Trial { folder, peer, ours })
    }

    fn ask_peer(&self, blocks: &Path, out: &Path) -> Result<Result<Verdicts, String>> {
        let mut oracle = Command::new(&self.oracle);
        oracle.env("FABRIC_HOME", &self.fabric_home).args([blocks, out]).arg("--no-history");
        let finished = finish(&mut oracle)?;
        match finished.status.code() {
            Some(0) => {}
            Some(1) => return Ok(Err(complaint(&finished))),
            _ => return Err(complaint(&finished).into()),
        }
        let hashes = columns(&out.join("commit-hashes.tsv"), [1])?;
        let [commit_hash] = hashes.into_iter().next_back().ok_or("the peer has no block")?;
        Ok(Ok(Verdicts { codes: columns(&out.join("codes.tsv"), [0, 1, 2])?, commit_hash }))
    }

    fn ask_fabreplay(&self, blocks: &Path, scratch: &Path) -> Result<Result<Verdicts, String>> {
        let verdicts = scratch.join("verdicts.tsv");
        let mut replay = Command::new(&self.fabreplay);
        replay.arg("replay").arg(blocks).arg("--store").arg(scratch.join("store"));
        let finished = finish(replay.arg("--verdicts").arg(&verdicts).arg("--json"))?;
        if !finished.status.success() {
            return Ok(Err(complaint(&finished)));
        }
        let summary: serde_json::Value = serde_json::from_slice(&finished.stdout)?;
        let commit_hash = summary["channels"][0]["commit_hash"].as_str().unwrap_or("-").into();
        Ok(Ok(Verdicts { codes: columns(&verdicts, [0, 1, 3])?, commit_hash }))
    }
}

fn finish(command: &mut Command) -> Result<Finished> {
    let program = command.get_program().display().to_string();
    Ok(command.output().map_err(|error| format!("cannot run {program}: {error}"))?)
}

fn complaint(finished: &Finished) -> String {
    format!("{} ({})", String::from_utf8_lossy(&finished.stderr).trim(), finished.status)
}

/// Some columns of a tab-separated file, without its header line.
fn columns<const N: usize>(path: &Path, wanted: [usize; N]) -> io::Result<Vec<[String; N]>> {
    let row = |line: &str| wanted.map(|index| line.split('\t').nth(index).unwrap_or("").into());
    Ok(fs::read_to_string(path)?.lines().skip(1).map(row).collect())
}

fn main() -> ExitCode {
    match Campaign::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
