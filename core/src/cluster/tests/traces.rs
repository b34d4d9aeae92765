//! TLC holds the traces of a real cluster against `Deferred.tla`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use fabreplay_spec::testing::pinned_tlc;
use fabreplay_spec::{Conformance, TraceReport};
use serde_json::Value;

use super::{Site, Supply};
use crate::testing::generated;
use crate::workload::{Settings, Workload};

/// Peer 0 begins alone, saves what it has deferred, and starts again beside the other two.
fn traced_run() -> (Site, Vec<PathBuf>) {
    let mut settings = Settings::new(Workload::Mixed);
    (settings.transactions, settings.keys, settings.block.transactions) = (40, 6, 8);
    (settings.chaincode_count, settings.cross) = (3, 0.5);
    let mut site = Site { is_traced: true, ..Site::new(&generated(&settings), 3) };
    let patience = std::mem::replace(&mut site.settings.patience, Duration::from_secs(2));
    site.run_alone([0], Supply::ReadFull);
    site.settings.patience = patience;
    site.run(Supply::SentSparse);
    let files = (0..3).map(|rank| site.path(&format!("trace-{rank}"))).collect();
    (site, files)
}

fn check(files: &[PathBuf]) -> TraceReport {
    pinned_tlc().check_traces(files).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

#[test]
fn a_run_with_a_restart_conforms_and_doctored_ones_do_not() {
    let (_site, files) = traced_run();
    let report = check(&files);
    assert_eq!(report.conformance, Conformance::Conforms);
    let actions = ["Commit", "Crash", "Decide", "End", "Receive", "Restart", "TakeBlock", "Vote"];
    assert!(report.actions.keys().eq(&actions), "{report:?}");
    assert!(matches!(check(&files[1..]).conformance, Conformance::Incomplete { .. }));

    let text = fs::read_to_string(&files[0]).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let last = |action: &str| lines.iter().rposition(|line| line["action"] == action).unwrap();
    let assert_rejected = |doctor: &dyn Fn(&mut Vec<Value>), event: &str, reason: &str| {
        let mut lines = lines.clone();
        doctor(&mut lines);
        fs::write(&files[0], lines.iter().map(|l| format!("{l}\n")).collect::<String>()).unwrap();
        let report = check(&files);
        let Conformance::Rejected { event: found, allowed, .. } = &report.conformance else {
            panic!("{event}: {report:?}");
        };
        assert!(found.starts_with(event) && allowed.contains(reason), "{report:?}");
        assert_eq!(report.file, files[0]);
    };
    assert_rejected(&|all| _ = all.remove(last("Receive")), "Decide", "before the vote of peer");
    assert_rejected(
        &|all| all[last("Decide")]["code"] = "BAD_PAYLOAD".into(),
        "Decide",
        "the verdict",
    );
    assert_rejected(&|all| all[last("Vote")]["code"] = "NIL_TXACTION".into(), "Vote", "the vote");
    assert_rejected(&|all| all[last("Join")]["height"] = 1.into(), "Restart", "the last commit");
}
