//! Clusters of real processes, on loopback.

mod faults;
mod limits;
mod move_faults;
mod moves;
mod plans;
mod regrouping;
mod run;
mod separate;
mod tls;
mod traces;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Child};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PROGRAM, block_file, checkout, fabreplay, last_hashes, text_of};

const MIXED: &str = "fixtures/mixed-v2/peer";

/// A folder with a ledger and a plan for it. Commands run there.
struct Site(TempDir);

/// A process that does not outlive its test.
struct Running {
    process: Child,
    log: PathBuf,
}

impl Site {
    fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn of_mixed() -> Self {
        let site = Self::empty();
        fs::write(site.path("ledger"), block_file("mixed-v2", "mixed")).unwrap();
        site
    }

    /// Each plan has a loopback address to itself, so that tests never meet at a port.
    fn planned(self, peers: usize) -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(2);
        let [.., high, low] = process::id().to_be_bytes();
        let host = format!("127.{high}.{low}.{}", NEXT.fetch_add(1, Relaxed));
        self.text(
            &format!("cluster plan ledger --peers {peers} --out plan.toml --hosts {host}"),
            0,
        );
        self
    }

    /// On the plan's own host, at a port that the plan does not use.
    fn spare_address(&self) -> String {
        let plan: toml::Table =
            fs::read_to_string(self.path("plan.toml")).unwrap().parse().unwrap();
        let (host, _) = plan["peer"][0]["address"].as_str().unwrap().split_once(':').unwrap();
        format!("{host}:7099")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn edit(&self, from: &str, to: &str, edit: impl FnOnce(String) -> String) {
        fs::write(self.path(to), edit(fs::read_to_string(self.path(from)).unwrap())).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = fabreplay(&words.split(' ').collect::<Vec<_>>());
        command.current_dir(self.0.path()).timeout(Duration::from_secs(300));
        command
    }

    #[track_caller]
    fn text(&self, words: &str, status: i32) -> String {
        text_of(&mut self.command(words), status)
    }

    fn start(&self, words: &str) -> Running {
        self.start_with(words, &[])
    }

    fn start_with(&self, words: &str, environment: &[(&str, String)]) -> Running {
        let (file, log) = tempfile::NamedTempFile::new_in(&self.0).unwrap().keep().unwrap();
        let mut command = process::Command::new(PROGRAM);
        command.args(words.split(' ')).current_dir(&self.0).envs(environment.iter().cloned());
        command.stdout(file).stderr(File::create(log.with_extension("err")).unwrap());
        Running { process: command.spawn().unwrap(), log }
    }

    /// With `RANK` in `more` standing for the rank.
    fn start_peer(&self, rank: usize, more: &str) -> Running {
        let words = format!("cluster peer plan.toml --store stores --rank RANK {more}");
        self.start(words.replace("RANK", &rank.to_string()).trim_end())
    }

    /// Gives the peers' statuses once they pass the test.
    #[track_caller]
    fn await_status(&self, plan: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let output = self.command(&format!("cluster status {plan} --json")).output().unwrap();
            let status: Value = serde_json::from_slice(&output.stdout).ok()?;
            Some(status["peers"].clone()).filter(&test)
        })
    }
}

impl Running {
    fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn errors(&self) -> String {
        fs::read_to_string(self.log.with_extension("err")).unwrap()
    }

    /// Gives standard output.
    #[track_caller]
    fn ends_with(mut self, status: i32) -> String {
        let ended = eventually(|| self.process.try_wait().unwrap());
        assert_eq!(ended.code(), Some(status), "{}{}", self.output(), self.errors());
        self.output()
    }
}

/// This is `kill -9`.
impl Drop for Running {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

#[track_caller]
fn assert_all_of_mixed(report: &Value) {
    let channel = &report["channels"][0];
    assert_eq!(channel["commit_hash"], last_hashes("mixed-v2").0);
    assert_eq!((&channel["transactions"], &channel["compared"]), (&2572.into(), &2572.into()));
}

/// The real peer's codes, as `--verdicts` lists them.
fn expected_verdicts(fixture: &str) -> Vec<String> {
    let table = fs::read_to_string(checkout().join(format!("fixtures/{fixture}/expected.tsv")));
    table
        .unwrap()
        .lines()
        .map(|row| row.split('\t').take(4).collect::<Vec<_>>().join("\t"))
        .collect()
}
