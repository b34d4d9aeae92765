//! A folder in which one of the jobs runs, and the check of what it has made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::support::{PROGRAM, block_file, checkout};

/// Each leaves its result at `work/out`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Replay,
    /// Into a store that has the first blocks, and so must be opened.
    Resume,
    Export,
    Split,
    Merge,
}

impl Job {
    pub const ALL: [Self; 5] = [Self::Replay, Self::Resume, Self::Export, Self::Split, Self::Merge];

    pub fn line(self) -> &'static str {
        match self {
            Self::Replay | Self::Resume => {
                "replay ledger --store work/out --memory 136M --threads 2"
            }
            Self::Export => "snapshot export full --out work/out",
            Self::Split => "split full --into 2 --out work/out",
            Self::Merge => "merge parts --out work/out",
        }
    }

    /// The store that it reads.
    pub fn input(self) -> Option<&'static str> {
        match self {
            Self::Replay => None,
            Self::Resume => Some("work/out"),
            Self::Export | Self::Split => Some("full"),
            Self::Merge => Some("parts/peer-0"),
        }
    }

    pub fn fills_a_store(self) -> bool {
        matches!(self, Self::Replay | Self::Resume)
    }
}

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub fn files_in(folder: &Path) -> Files {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match fs::read(entry.path()) {
            Ok(bytes) => _ = files.insert(name, bytes),
            Err(_) => {
                files.extend(files_in(&entry.path()).into_iter().map(|(p, b)| (name.join(p), b)));
            }
        }
    }
    files
}

pub fn write_files(folder: &Path, files: &Files) {
    for (name, bytes) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), bytes).unwrap();
    }
}

pub fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub struct Site {
    folder: TempDir,
    half_store: Files,
}

impl Site {
    pub fn new() -> Self {
        let mut site = Self { folder: TempDir::new().unwrap(), half_store: Files::new() };
        fs::write(site.path("ledger"), block_file("codes-v2", "codes")).unwrap();
        site.empty("tmp");
        site.succeed("replay ledger --store full --through 45");
        site.half_store = files_in(&site.path("full"));
        site.succeed("replay ledger --store full");
        site.succeed("split full --into 2 --out parts");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn empty(&self, name: &str) {
        _ = fs::remove_dir_all(self.path(name));
        fs::create_dir(self.path(name)).unwrap();
    }

    pub fn set_up(&self, job: Job) {
        self.empty("work");
        if job == Job::Resume {
            write_files(&self.path("work/out"), &self.half_store);
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(line.split(' ')).current_dir(&self.folder).env("TMPDIR", self.path("tmp"));
        command
    }

    fn attempt(&self, line: &str) -> Result<(), String> {
        let output = self.command(line).output().unwrap();
        output.status.success().then_some(()).ok_or_else(|| format!("{line}: {}", errors(&output)))
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) {
        self.attempt(line).unwrap();
    }

    /// Whatever lies in the folders for output and for temporary files, besides the result.
    pub fn litter(&self) -> Vec<PathBuf> {
        let entries =
            ["work", "tmp"].into_iter().flat_map(|it| fs::read_dir(self.path(it)).unwrap());
        entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("out")).collect()
    }

    /// Takes the result on to a snapshot, which must be the real peer's, commit hash and all. The
    /// error is that of a command that refused it.
    pub fn check_result(&self, job: Job) -> Result<(), String> {
        self.empty("check");
        let store = if job == Job::Split { "check/merged" } else { "work/out" };
        let snapshot = if job == Job::Export { "work/out" } else { "check/snapshot" };
        if job == Job::Split {
            self.attempt("merge work/out --out check/merged")?;
        }
        if job != Job::Export {
            self.attempt(&format!("snapshot export {store} --out {snapshot}"))?;
        }
        let peers = files_in(&checkout().join("fixtures/codes-v2/snapshots/84"));
        assert!(files_in(&self.path(snapshot)) == peers, "{job:?} gave another snapshot");
        Ok(())
    }
}
