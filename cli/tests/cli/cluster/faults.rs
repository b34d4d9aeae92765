//! Processes that are killed, and peers that never come.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Running, Site, assert_all_of_mixed, eventually, parsed};

/// With this, a run lasts long enough to be hit in the middle.
const SLOWLY: &str = "--blocking --vote-delay 30";

fn has_resolved(block: u64) -> impl Fn(&Value) -> bool {
    move |peers| peers[0]["resolved"].as_u64() >= Some(block)
}

#[test]
fn each_member_survives_kill_9() {
    let site = Site::of_mixed().planned(3);
    let feed = || site.start("cluster feed plan.toml ledger --store stores --json");
    // A small budget makes for checkpoints, so that the peers lose different amounts of work.
    let start = |rank| site.start_peer(rank, &format!("--memory 136M --threads 2 {SLOWLY}"));
    let (mut peers, feeder) = ([0, 1, 2].map(|rank| Some(start(rank))), feed());
    site.await_status("plan.toml", has_resolved(10));
    drop(feeder);
    for rank in [1, 0] {
        peers[rank] = None;
        peers[rank] = Some(start(rank));
    }
    let feeder = feed();
    for (rank, block) in [(2, 20), (0, 30)] {
        site.await_status("plan.toml", has_resolved(block));
        peers[rank] = None;
        peers[rank] = Some(start(rank));
    }
    assert_all_of_mixed(&parsed(&feeder.ends_with(0)));
    peers.into_iter().flatten().for_each(|peer| _ = peer.ends_with(0));
}

/// The processes that this one has started, by Linux's list of all.
fn children_of(parent: &Running) -> Vec<Pid> {
    let stats = fs::read_dir("/proc").unwrap().flatten();
    let stats = stats.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
    let children = stats.filter_map(|stat| {
        let (id, parent_id) =
            (stat.split(' ').next()?, stat.rsplit(')').next()?.split(' ').nth(2)?);
        Pid::from_raw(id.parse().ok()?).filter(|_| parent_id == parent.process.id().to_string())
    });
    children.collect()
}

#[test]
fn a_run_starts_a_killed_peer_again() {
    let site = Site::of_mixed();
    let run = site.start(&format!("cluster run ledger --store s --peers 3 --json {SLOWLY}"));
    site.await_status("s", has_resolved(10));
    assert!(site.text("cluster run ledger --store s", 2).contains("in use"));
    kill_process(children_of(&run)[1], Signal::KILL).unwrap();
    eventually(|| run.errors().contains("was ended by signal 9, and starts again").then_some(()));
    let report = parsed(&run.ends_with(0));
    assert_all_of_mixed(&report);
    let restarts = report["peers"].as_array().unwrap().iter().map(|peer| peer["restarts"].as_u64());
    assert_eq!(restarts.sum::<Option<u64>>(), Some(1));
}

#[test]
fn the_peers_of_a_killed_run_save_their_work_and_end() {
    let site = Site::of_mixed();
    let run = site.start(&format!("cluster run ledger --store s --peers 2 {SLOWLY}"));
    site.await_status("s", has_resolved(10));
    drop(run);
    site.await_status("s", |peers| (0..2).all(|rank| peers[rank]["error"].is_string()));
    for rank in 0..2 {
        let words = format!("state s/peer-{rank} _lifecycle --at 9");
        eventually(|| site.command(&words).output().unwrap().status.success().then_some(()));
    }
    assert_all_of_mixed(&parsed(&site.text("cluster run ledger --store s --json", 0)));
}

#[test]
fn with_a_peer_gone_the_others_say_whom_they_wait_for_and_lose_nothing() {
    let site = Site::of_mixed().planned(3);
    let mut peers = vec![site.start_peer(0, "ledger"), site.start_peer(1, "ledger")];
    let waits_for_2 = |peer: &Value| {
        peer["waiting_on"]
            .as_array()
            .is_some_and(|waits| waits.iter().any(|wait| wait["peer"] == 2))
    };
    let status =
        site.await_status("plan.toml", |peers| waits_for_2(&peers[0]) && waits_for_2(&peers[1]));
    assert!(status[0]["received"].as_u64() > status[0]["resolved"].as_u64(), "{status}");
    let text = site.text("cluster status plan.toml", 3);
    assert!(text.contains("waits for peer") && text.contains("does not answer"), "{text}");

    kill_process(Pid::from_child(&peers[1].process), Signal::TERM).unwrap();
    assert!(peers.remove(1).ends_with(143).contains("it was told to end"));
    let text = site.start_peer(1, "ledger --patience 1").ends_with(3);
    assert!(text.contains("going on after block") && text.contains("peer 2 (127."), "{text}");

    peers.extend([1, 2].map(|rank| site.start_peer(rank, "ledger")));
    peers.into_iter().for_each(|peer| _ = peer.ends_with(0));
    assert_all_of_mixed(&parsed(&site.text("cluster run ledger --store stores --json", 0)));
}
