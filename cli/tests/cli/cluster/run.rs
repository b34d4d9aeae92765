//! `cluster run` gives what a full peer gives.

use std::fs;

use super::{MIXED, Site, assert_all_of_mixed, expected_verdicts, parsed};
use crate::support::{block_file, checkout, fabreplay, json_of, last_hashes, text_of};

#[test]
fn the_codes_and_the_commit_hash_are_the_real_peers() {
    for (fixture, flags) in [
        ("codes-v2", "--peers 1"),
        ("codes-v2", "--peers 8"),
        ("codes-v2", "--peers 3 --blocks full"),
        ("mixed-v2", "--peers 2 --blocking"),
        ("bft-v3", "--peers 2"),
        ("legacy-v1", "--peers 3"),
    ] {
        let site = Site::empty();
        let mut command = site.command(&format!("cluster run --store s --verdicts table {flags}"));
        let report = json_of(command.arg(checkout().join(format!("fixtures/{fixture}/peer"))), 0);
        assert_eq!(
            report["channels"][0]["commit_hash"],
            last_hashes(fixture).0,
            "{fixture} {flags}"
        );
        let table = fs::read_to_string(site.path("table")).unwrap();
        assert_eq!(
            table.lines().collect::<Vec<_>>(),
            expected_verdicts(fixture),
            "{fixture} {flags}"
        );
    }
}

#[test]
fn the_report_is_a_full_peers_with_the_load_of_each_peer() {
    let site = Site::empty();
    let run = |words: &[&str], store: &str| {
        let mut command = fabreplay(words);
        command.args([MIXED, "--store"]).arg(site.path(store));
        command
    };
    let full = json_of(&mut run(&["replay"], "full"), 0);
    let mut report = json_of(&mut run(&["cluster", "run", "--peers=3"], "cluster"), 0);
    let fields = report.as_object_mut().unwrap();
    assert!(fields.remove("feeder_cpu_seconds").unwrap().as_f64() > Some(0.0));
    for peer in fields.remove("peers").unwrap().as_array().unwrap() {
        assert!((1..2572).contains(&peer["judged"].as_u64().unwrap()), "{peer}");
        assert!(peer["deferred"].as_u64() <= peer["judged"].as_u64(), "{peer}");
        assert!(peer["cpu_seconds"].as_f64() > Some(0.0), "{peer}");
    }
    assert_eq!(report, full);

    let full = text_of(&mut run(&["replay"], "full-2"), 0);
    let text = text_of(&mut run(&["cluster", "run", "--peers=3"], "cluster-2"), 0);
    let (channel, peers) = text.split_once("Peers, since").unwrap();
    assert!(full.starts_with(channel) && peers.contains("load  deferred"), "{text}");
}

#[test]
fn a_second_run_goes_on_with_the_stores_own_division() {
    let site = Site::of_mixed();
    site.text("cluster run ledger --store s --peers 3 --through 40", 0);
    fs::remove_file(site.path("s/cluster.toml")).unwrap();
    let refusal = site.text("cluster run ledger --store s --peers 2", 2);
    assert!(refusal.contains("the cluster has 3 peers, and not 2"), "{refusal}");

    let report = parsed(&site.text("cluster run ledger --store s --blocks full --json", 0));
    assert_all_of_mixed(&report);
    assert_eq!(report["channels"][0]["resumed_after"], 40);

    fs::remove_dir_all(site.path("s/feeder")).unwrap();
    assert_all_of_mixed(&parsed(&site.text("cluster run ledger --store s --json", 0)));
}

#[test]
fn a_pipe_needs_a_plan() {
    let site = Site::of_mixed().planned(2);
    let piped = |flags: &str| {
        let mut command = site.command(&format!("cluster run - --store s {flags}"));
        command.write_stdin(block_file("mixed-v2", "mixed"));
        command
    };
    assert!(text_of(&mut piped("--peers 2"), 2).contains("pass that with --plan"));
    assert_all_of_mixed(&json_of(&mut piped("--plan plan.toml --blocks full"), 0));
}

#[test]
fn a_changed_transaction_is_the_finding_that_it_is_for_a_full_peer() {
    let (site, mut bytes) = (Site::empty(), block_file("mixed-v2", "mixed"));
    let middle = bytes.len() / 2;
    let name = middle + bytes[middle..].windows(7).position(|text| text == b"Org1MSP").unwrap();
    bytes[name] = b'o';
    fs::write(site.path("ledger"), bytes).unwrap();
    let full = json_of(&mut site.command("replay ledger --store full"), 1);
    for blocks in ["sparse", "full"] {
        let words =
            format!("cluster run ledger --peers 2 --store {blocks}-store --blocks {blocks}");
        assert_eq!(json_of(&mut site.command(&words), 1)["channels"], full["channels"], "{blocks}");
    }
}

#[test]
fn a_peer_that_cannot_start_ends_the_run_with_its_reason() {
    let site = Site::of_mixed();
    let text = site.text("cluster run ledger --store s --peers 2 --trace missing/run.jsonl", 2);
    assert!(
        text.contains("cannot write \"missing/run.peer-") && text.contains("cannot go on"),
        "{text}"
    );
}

#[test]
fn a_lost_store_catches_up_and_another_plan_spoils_nothing() {
    let site = Site::of_mixed().planned(2);
    site.text("cluster run ledger --store s --peers 3 --through 20", 0);
    let plan = fs::read(site.path("s/cluster.toml")).unwrap();
    let refusal = site.text("cluster run ledger --store s --plan plan.toml", 2);
    assert!(refusal.contains("do not make one cluster"), "{refusal}");
    assert_eq!(fs::read(site.path("s/cluster.toml")).unwrap(), plan);

    fs::remove_dir_all(site.path("s/peer-2")).unwrap();
    site.text("cluster run ledger --store s --through 21", 0);
    fs::remove_dir_all(site.path("s/peer-0")).unwrap();
    assert_all_of_mixed(&parsed(&site.text("cluster run ledger --store s --json", 0)));
}

#[test]
fn a_table_of_verdicts_replaces_nothing_of_the_cluster() {
    let site = Site::empty();
    let run = |flags: &str, status| {
        let mut command = site.command(&format!("cluster run --store s --peers 2 {flags}"));
        text_of(command.arg(checkout().join(MIXED)), status)
    };
    run("--through 9", 0);
    for file in ["s/peer-0/channel-0/journal", "s/feeder/FABREPLAY", "s/cluster.toml"] {
        assert!(run(&format!("--through 9 --verdicts {file}"), 2).contains("left as"), "{file}");
    }
    run("--through 12", 0);
}
