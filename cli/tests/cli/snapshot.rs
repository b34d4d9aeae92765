use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{checkout, fabreplay, json_of, last_hashes, text_of};

const CODES: &str = "fixtures/codes-v2/peer";
const JOINED: &str = "fixtures/from-snapshot-v2/peer";
const SNAPSHOT: &str = "fixtures/codes-v2/snapshots/45";
/// From the peer's `_snapshot_additional_metadata.json`.
const SNAPSHOT_HASH: &str = "a49695c0c8dd6d3717ef00bf232e7c5d1f6fffbc231567fdc9be8aa01a3f0e50";

fn export(ledger: &str, at: &str, out: &Path) -> assert_cmd::Command {
    let mut command = fabreplay(&["snapshot", "export", ledger, "--at", at, "--out"]);
    command.arg(out);
    command
}

/// The peer's snapshot with another value for the last public key.
fn changed_snapshot() -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in fs::read_dir(checkout().join(SNAPSHOT)).unwrap().map(Result::unwrap) {
        let mut bytes = fs::read(file.path()).unwrap();
        if file.file_name() == "public_state.data" {
            let key = bytes.windows(6).rposition(|window| window == b"zzz\x12\x01n").unwrap();
            bytes[key + 5] = b'\x1b';
        }
        fs::write(folder.path().join(file.file_name()), bytes).unwrap();
    }
    folder
}

#[test]
fn an_export_is_the_peers_snapshot_and_is_never_written_twice() {
    let scratch = TempDir::new().unwrap();
    let out = scratch.path().join("new/45");
    assert_eq!(json_of(&mut export(CODES, "45", &out), 0)["snapshot"]["hash"], SNAPSHOT_HASH);
    assert!(text_of(&mut export(CODES, "14", &out), 2).contains("nothing is ever overwritten"));
    let text = text_of(fabreplay(&["snapshot", "verify"]).arg(&out), 0);
    assert!(text.contains(SNAPSHOT_HASH) && text.contains("only that the snapshot is consistent"));
}

#[test]
fn an_empty_folder_stays_private_and_the_current_one_is_refused() {
    let (out, ledger) = (TempDir::new().unwrap(), checkout().join(CODES));
    let export = |out| export(ledger.to_str().unwrap(), "3", out);
    assert!(text_of(export(".".as_ref()).current_dir(&out), 2).contains("a new folder inside it"));
    fs::set_permissions(&out, PermissionsExt::from_mode(0o700)).unwrap();
    text_of(&mut export(out.path()), 0);
    assert_eq!(fs::metadata(&out).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_joined_peer_vouches_for_a_later_snapshot_only_with_its_first() {
    let later = "fixtures/codes-v2/snapshots/79";
    let verify = || fabreplay(&["snapshot", "verify", later, "--against", JOINED]);
    assert!(text_of(&mut verify(), 3).contains("--from-snapshot"));
    let conclusion = |pins: &[&str], status| {
        let text = text_of(verify().args(["--from-snapshot", SNAPSHOT]).args(pins), status);
        text.lines().last().unwrap().to_owned()
    };
    let unpinned = conclusion(&[], 0);
    assert!(unpinned.contains("snapshot at block 45, which is not pinned"), "{unpinned}");
    assert!(unpinned.contains("No pin (--expect)"), "{unpinned}");
    let last = format!("84:{}", last_hashes("codes-v2").1);
    let pinned = conclusion(&["--expect-snapshot", SNAPSHOT_HASH, "--expect", &last], 0);
    assert!(pinned.ends_with("snapshot at block 45, which is pinned."), "{pinned}");
    conclusion(&["--expect-snapshot", &"0".repeat(64)], 1);
}

#[test]
fn a_failed_pin_exits_1_with_no_export_and_no_answer() {
    let (scratch, wrong) = (TempDir::new().unwrap(), "0".repeat(64));
    let (out, wrong_block) = (scratch.path().join("out"), format!("60:{wrong}"));
    for pin in [["--expect", &wrong_block], ["--expect-snapshot", &wrong]] {
        let state = fabreplay(&["state", JOINED, "ranges", "--at", "50"]);
        let history = fabreplay(&["history", JOINED, "ranges"]);
        for mut command in [export(JOINED, "50", &out), state, history] {
            command.args(["--from-snapshot", SNAPSHOT]).args(pin).assert().code(1).stdout("");
        }
        assert!(!out.exists());
    }
}

#[test]
fn an_export_warns_of_assumed_verdicts_and_is_refused_after_a_finding() {
    let warnings = |ledger, at, status: i32| {
        let out = TempDir::new().unwrap();
        let output = export(ledger, at, out.path()).assert().code(status).get_output().clone();
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(warnings(CODES, "14", 0), "");
    assert!(warnings("fixtures/plugin-v2/peer", "7", 0).contains("the recorded flag was assumed"));
    assert!(warnings("fixtures/couchdb-v2/peer", "10", 1).contains("--state-db couchdb"));
}

#[test]
fn a_difference_for_a_person_and_for_a_script() {
    let changed = changed_snapshot();
    let path = changed.path().to_str().unwrap();
    let verify = ["snapshot", "verify", path, "--against", CODES];
    let compare = ["snapshot", "compare", SNAPSHOT, path, "--against", CODES];
    let texts = [&verify[..], &compare].map(|arguments| text_of(&mut fabreplay(arguments), 1));
    insta::assert_snapshot!("differences", texts.join("\n").replace(path, "CHANGED"));
    let report = json_of(&mut fabreplay(&compare), 1);
    insta::assert_snapshot!("difference_json", format!("{:#}", report["differences"]));
}

#[test]
fn a_ledger_of_other_channels_is_refused_with_a_fitting_hint() {
    let verify = ["snapshot", "verify", SNAPSHOT, "--against", "fixtures/two-channels/peer"];
    assert!(text_of(&mut fabreplay(&verify), 2).contains("a ledger of the snapshot's channel"));
}

#[test]
fn a_broken_snapshot_exits_1_and_no_snapshot_exits_2() {
    let broken = changed_snapshot();
    let verify = |status| text_of(fabreplay(&["snapshot", "verify"]).arg(broken.path()), status);
    fs::write(broken.path().join("_snapshot_signable_metadata.json"), "{").unwrap();
    assert!(verify(1).contains("not as a peer writes it"));
    fs::remove_file(broken.path().join("_snapshot_signable_metadata.json")).unwrap();
    assert!(verify(2).contains("is not a snapshot"));
}

#[test]
fn an_audit_from_a_snapshot_says_whether_it_was_pinned() {
    assert!(text_of(&mut fabreplay(&["audit", JOINED]), 3).contains("--from-snapshot"));
    let audit = || fabreplay(&["audit", JOINED, "--from-snapshot", SNAPSHOT]);
    assert!(text_of(&mut audit(), 0).contains(&format!("{SNAPSHOT_HASH} (block 45, not pinned)")));
    let pinned = &json_of(audit().args(["--expect-snapshot", SNAPSHOT_HASH]), 0)["channels"][0];
    assert_eq!(pinned["snapshot"]["pinned"], true);
    assert_eq!(pinned["commit_hash"], last_hashes("from-snapshot-v2").0);
    let wrong = json_of(audit().args(["--expect-snapshot", &"0".repeat(64)]), 1);
    assert_eq!(wrong["channels"][0]["findings"][0]["kind"], "pin");
}

#[test]
fn a_question_can_start_from_a_snapshot() {
    let keys =
        |arguments: &[&str]| json_of(fabreplay(&["state"]).args(arguments), 0)["keys"].take();
    let from_genesis = keys(&[CODES, "ranges"]);
    assert!(from_genesis[0].is_object());
    assert_eq!(keys(&[JOINED, "ranges", "--from-snapshot", SNAPSHOT]), from_genesis);
}

#[test]
fn a_couchdb_ledger_needs_its_flag() {
    let audit = || fabreplay(&["audit", "fixtures/couchdb-v2/peer"]);
    assert!(text_of(&mut audit(), 1).contains("try --state-db couchdb"));
    text_of(audit().args(["--state-db", "couchdb"]), 0);
}

#[test]
fn a_real_peer_joins_from_an_export() {
    let oracle = checkout().join("../shared/peer-oracle/peer-oracle");
    if std::env::var_os("FABRIC_HOME").is_none() || !oracle.exists() {
        // The test runner would swallow `eprintln!` from a test that passes.
        _ = writeln!(io::stderr(), "skipped the real peer: it needs FABRIC_HOME and {oracle:?}");
        return;
    }
    let scratch = TempDir::new().unwrap();
    let (snapshot, out) = (scratch.path().join("51"), scratch.path().join("peer"));
    text_of(&mut export("fixtures/mixed-v2/orderer", "51", &snapshot), 0);
    let blocks = checkout().join("fixtures/mixed-v2/orderer/chains/mixed");
    let mut peer = Command::new(oracle);
    peer.args([&blocks, &out]).arg("--join-from-snapshot").arg(snapshot).args(["--snapshot", "77"]);
    assert!(peer.status().unwrap().success());

    let hashes = fs::read_to_string(out.join("commit-hashes.tsv")).unwrap();
    assert_eq!(hashes.lines().last().unwrap(), format!("104\t{}", last_hashes("mixed-v2").0));
    let mut verify = fabreplay(&["snapshot", "verify", "--against", "fixtures/mixed-v2/peer"]);
    text_of(verify.arg(out.join("snapshots/completed/mixed/77")), 0);
}
