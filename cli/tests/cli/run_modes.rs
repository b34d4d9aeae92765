//! `--in-memory`, `--trust-recorded`, `--timings` and `--metrics`, and what a refused run leaves.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{
    PROGRAM, block_file, checkout, fabreplay, json_of, last_hashes, saved, text_of,
};

const CODES: &str = "fixtures/codes-v2/peer";

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn in_memory_needs_no_folder() {
    let (_folder, file) = saved(&block_file("codes-v2", "codes"));
    for command in ["audit", "replay"] {
        let run = || fabreplay(&[command, text(&file), "--in-memory"]);
        let report = json_of(run().env("TMPDIR", "/nowhere"), 0);
        assert_eq!(report["channels"][0]["commit_hash"], last_hashes("codes-v2").0);
        assert!(text_of(run().args(["--store", "store"]), 2).contains("cannot be used with"));
    }
    assert!(text_of(&mut fabreplay(&["replay", CODES]), 2).contains("--store"));
}

#[test]
fn whatever_reads_a_trusted_store_says_so() {
    let folder = TempDir::new().unwrap();
    let (store, out) = (folder.path().join("store"), folder.path().join("snapshot"));
    let (store, out) = (text(&store), text(&out));
    let replay = || fabreplay(&["replay", CODES, "--store", store]);
    let said = text_of(replay().arg("--trust-recorded"), 3);
    assert!(said.contains("Not an audit") && !said.contains("Judged"), "{said}");
    assert_eq!(json_of(&mut replay(), 3)["channels"][0]["trusted_from"], 1);
    let readers: [(&[&str], i32); 10] = [
        (&["diff", CODES, store], 0),
        (&["show", store], 0),
        (&["state", store, "_lifecycle"], 0),
        (&["history", store, "_lifecycle", "--prefix", "namespaces"], 0),
        (&["explain", store, "40:0"], 0),
        (&["export", store, "transactions"], 0),
        (&["report", store], 0),
        (&["whatif", store], 0),
        (&["snapshot", "export", store, "--out", out], 0),
        (&["snapshot", "verify", out, "--against", store], 3),
    ];
    for (arguments, status) in readers {
        let said = text_of(&mut fabreplay(arguments), status);
        assert!(said.contains("--trust-recorded is no audit"), "{arguments:?}: {said}");
    }
    for command in ["report", "whatif"] {
        let saved = fabreplay(&[command, store]).output().unwrap().stdout;
        assert!(String::from_utf8(saved).unwrap().contains("Not an audit"), "{command}");
    }
}

#[test]
fn timings_name_each_stage_queue_and_cache() {
    let audit = || fabreplay(&["audit", CODES, "--timings"]);
    let printed = text_of(&mut audit(), 0);
    let timings = &json_of(&mut audit(), 0)["timings"];
    assert_eq!(timings["transactions"], 622);
    for (list, count) in [("stages", 13), ("queues", 3), ("caches", 3)] {
        let list = timings[list].as_array().unwrap();
        assert_eq!(list.len(), count);
        for name in list.iter().map(|item| item["name"].as_str().unwrap()) {
            assert!(printed.contains(&format!("\n  {name} ")), "{name}: {printed}");
        }
    }
    for stage in timings["stages"].as_array().unwrap().iter().filter(|s| s["name"] != "merge") {
        assert!(stage["cpu_seconds"].as_f64().unwrap() > 0.0, "{stage}");
    }
    let identities = &timings["caches"][0];
    assert!(identities["hits"].as_u64() > Some(622) && identities["misses"].as_u64() > Some(0));
    assert!(timings["queues"][2]["max"].as_u64() > Some(0));
}

#[test]
fn metrics_are_there_during_the_run_and_final_after_it() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("run.prom");
    let arguments = ["replay", "-", "--in-memory", "--engine", "serial", "--metrics", text(&path)];
    let mut command = Command::new(PROGRAM);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&block_file("codes-v2", "codes")).unwrap();
    let has =
        |line: &str| fs::read_to_string(&path).is_ok_and(|all| all.lines().any(|l| l == line));
    let was_running = (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        has("fabreplay_running 1")
    });
    assert!(child.wait().unwrap().success() && was_running);
    assert!(has("fabreplay_running 0") && has("fabreplay_transactions_total 622"));

    let (metrics, mut family) = (fs::read_to_string(&path).unwrap(), "");
    for line in metrics.lines().filter(|line| !line.starts_with("# HELP ")) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["#", "TYPE", name, "counter" | "gauge"] => family = name,
            [name, value] => {
                assert_eq!(name.split('{').next(), Some(family));
                assert!(value.parse::<f64>().unwrap() >= 0.0);
            }
            _ => panic!("{line}"),
        }
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_refused_run_leaves_its_outputs_as_they_were() {
    let folder = TempDir::new().unwrap();
    let [sparse, full, old, new] = ["sparse", "full", "old", "new"].map(|n| folder.path().join(n));
    let replay = |source, store| fabreplay(&["replay", source, "--store", text(store)]);
    replay(CODES, &sparse).args(["--chaincodes", "any", "--through", "1"]).output().unwrap();
    text_of(replay(CODES, &full).args(["--through", "1"]), 0);
    let refusals: [(&Path, &[&str], &str); 3] = [
        (&sparse, &["--trust-recorded"], "cannot be trusted"),
        (&full, &["--state-db", "couchdb"], "as judged for"),
        (&full, &["--chaincodes", "any"], "sparse peer"),
    ];
    for flag in ["--trace", "--verdicts", "--metrics"] {
        _ = fs::remove_file(&old);
        text_of(replay(CODES, &full).args(["--through", "1", flag]).arg(&old), 0);
        let earlier = fs::read(&old).unwrap();
        assert!(!earlier.is_empty());
        for output in [&old, &new] {
            if flag == "--trace" {
                let said = text_of(replay(CODES, &sparse).arg(flag).arg(output), 2);
                assert!(said.contains("a sparse peer that is alone"), "{said}");
            }
            for (store, flags, cause) in refusals {
                let said = text_of(replay(CODES, store).args(flags).arg(flag).arg(output), 2);
                assert!(said.contains(cause), "{said}");
            }
        }
        assert_eq!(fs::read(&old).unwrap(), earlier);
    }
    assert!(!new.exists());
}

#[test]
fn metrics_never_take_the_place_of_a_source_file() {
    let bytes = block_file("plugin-v2", "plugin");
    let (folder, file) = saved(&bytes);
    text_of(fabreplay(&["audit"]).arg(folder.path()).arg("--metrics").arg(&file), 2);
    assert_eq!(fs::read(file).unwrap(), bytes);
}

#[test]
fn one_sparse_channel_among_several_leaves_an_earlier_trace() {
    let folder = TempDir::new().unwrap();
    let (store, trace) = (folder.path().join("store"), folder.path().join("trace"));
    let mut sparse = fabreplay(&["replay", CODES, "--chaincodes", "none", "--through", "1"]);
    text_of(sparse.arg("--store").arg(&store), 0);
    let earlier = fs::read(checkout().join("fixtures/formats/trace-1.jsonl")).unwrap();
    fs::write(&trace, &earlier).unwrap();
    let mut both = fabreplay(&["replay", CODES, "fixtures/bft-v3/peer", "--through", "2"]);
    let said = text_of(both.arg("--store").arg(&store).arg("--trace").arg(&trace), 2);
    assert!(said.contains("leave out --trace"), "{said}");
    assert_eq!(fs::read(trace).unwrap(), earlier);
}

#[test]
fn an_output_replaces_neither_the_store_nor_another_output() {
    let folder = TempDir::new().unwrap();
    let store = folder.path().join("store");
    let replay = || fabreplay(&["replay", CODES, "--store", text(&store), "--through", "2"]);
    text_of(&mut replay(), 0);
    for flag in ["--verdicts", "--trace", "--metrics"] {
        let said = text_of(replay().arg(flag).arg(store.join("channel-0/journal")), 2);
        assert!(said.contains("a store's own files"), "{said}");
        let (notes, block_file) = (folder.path().join("notes"), folder.path().join("blockfile_1"));
        fs::write(&notes, "mine").unwrap();
        for path in [&notes, &block_file] {
            assert!(text_of(replay().arg(flag).arg(path), 2).contains("left as it is"));
        }
        assert!(fs::read(&notes).unwrap() == b"mine" && !block_file.exists());
        assert!(text_of(replay().args([flag, "-"]), 2).contains("standard output"));
    }
    let (one, same) = (folder.path().join("out"), store.join("../out"));
    let said = text_of(replay().arg("--verdicts").arg(&one).arg("--metrics").arg(same), 2);
    assert!(said.contains("the same path") && !one.exists(), "{said}");
    text_of(replay().args(["--verdicts", "/dev/null", "--metrics", "/dev/null"]), 0);
    text_of(&mut fabreplay(&["report", text(&store)]), 0);
}

#[test]
fn whatever_calls_a_store_clean_says_that_its_run_was_stopped() {
    let store = TempDir::new().unwrap();
    let (store, pin) = (text(store.path()), format!("9999:{}", "0".repeat(64)));
    text_of(&mut fabreplay(&["replay", CODES, "--store", store, "--expect", &pin]), 1);
    let report = text_of(&mut fabreplay(&["report", store]), 0);
    assert!(report.contains("Clean as far as the store goes"), "{report}");
    let verify = ["snapshot", "verify", "fixtures/codes-v2/snapshots/45", "--against", store];
    let said = text_of(&mut fabreplay(&verify), 0);
    assert!(said.contains("could add no more"), "{said}");
}
