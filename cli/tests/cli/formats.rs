//! What the first release wrote, every later one must read. These fixtures are never made again.

use std::fs;

use fabreplay_spec::testing::pinned_jar;
use tempfile::TempDir;

use crate::faults::site::{files_in, write_files};
use crate::support::{checkout, fabreplay, json_of, text_of};

const FORMATS: &str = "fixtures/formats";
const BLOCKS: &str = "fixtures/two-channels/peer/chains/chains/assets";

#[test]
fn a_store_of_format_1_answers_and_goes_on() {
    let folder = TempDir::new().unwrap();
    let (store, snapshot) = (folder.path().join("store"), folder.path().join("snapshot"));
    write_files(&store, &files_in(&checkout().join(FORMATS).join("store-1")));
    let recorded = checkout().join("fixtures/two-channels");

    let mut export = fabreplay(&["snapshot", "export", "--at", "4", "--out"]);
    text_of(export.arg(&snapshot).arg(&store), 0);
    assert!(files_in(&snapshot) == files_in(&recorded.join("snapshots/assets/4")));

    let verdicts = folder.path().join("verdicts");
    let mut replay = fabreplay(&["replay", BLOCKS, "--store"]);
    let report = &json_of(replay.arg(&store).arg("--verdicts").arg(&verdicts), 0)["channels"][0];
    let table = |path, columns| -> Vec<Vec<String>> {
        let text = fs::read_to_string(path).unwrap();
        let row = |line: &str| line.split('\t').take(columns).map(Into::into).collect();
        text.lines().skip(1).map(row).collect()
    };
    assert_eq!(report["resumed_after"], 6);
    assert_eq!(report["commit_hash"], table(recorded.join("assets.commit-hashes.tsv"), 2)[7][1]);
    assert_eq!(table(verdicts, 4), table(recorded.join("assets.expected.tsv"), 4));
}

#[test]
fn a_plan_of_format_1_divides_a_store() {
    let folder = TempDir::new().unwrap();
    let (store, plan) = (format!("{FORMATS}/store-1"), format!("{FORMATS}/plan-1.toml"));
    let said =
        text_of(fabreplay(&["split", &store, "--plan", &plan, "--out"]).arg(folder.path()), 0);
    assert!(said.contains("peer-1") && !said.contains("peer-2"), "{said}");
    let mut replay = fabreplay(&["replay", BLOCKS, "--store"]);
    let report = json_of(replay.arg(folder.path().join("peer-1")), 0);
    assert_eq!(report["channels"][0]["chaincodes"], serde_json::json!({"all_but": ["basic"]}));
}

#[test]
fn a_trace_of_format_1_conforms() {
    let mut check = fabreplay(&["trace", "check", &format!("{FORMATS}/trace-1.jsonl")]);
    let said = text_of(check.env("FABREPLAY_TLC", pinned_jar()), 0);
    assert!(said.contains("channel assets: conforms") && said.contains(" 20 verdicts"), "{said}");
}
