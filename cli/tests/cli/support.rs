use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Output;

use assert_cmd::Command;
use liblzma::read::XzDecoder;
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_fabreplay");

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Runs in the checkout, so that fixtures have short paths.
pub fn fabreplay(arguments: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(checkout()).args(arguments);
    command
}

/// Standard output and then standard error, of a command that must exit with `status`.
#[track_caller]
pub fn text_of(command: &mut Command, status: i32) -> String {
    let Output { stdout, stderr, .. } = command.assert().code(status).get_output().clone();
    String::from_utf8([stdout, stderr].concat()).unwrap()
}

#[track_caller]
pub fn json_of(command: &mut Command, status: i32) -> Value {
    serde_json::from_slice(&command.arg("--json").assert().code(status).get_output().stdout)
        .unwrap()
}

/// The peer's first block file of a fixture, unpacked.
pub fn block_file(fixture: &str, channel: &str) -> Vec<u8> {
    let path = format!("fixtures/{fixture}/peer/chains/chains/{channel}/blockfile_000000.xz");
    let mut bytes = Vec::new();
    std::io::copy(&mut XzDecoder::new(File::open(checkout().join(path)).unwrap()), &mut bytes)
        .unwrap();
    bytes
}

pub fn saved(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("blockfile_000000");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// The real peer's commit hash and the block hash of a fixture's last block.
pub fn last_hashes(fixture: &str) -> (String, String) {
    let table = checkout().join(format!("fixtures/{fixture}/commit-hashes.tsv"));
    let table = fs::read_to_string(table).unwrap();
    let row: Vec<_> = table.lines().last().unwrap().split('\t').collect();
    (row[1].into(), row[2].into())
}
