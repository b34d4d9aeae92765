//! `cluster move`, as its user meets it.

use std::fs;

use serde_json::Value;

use super::regrouping::fixture;
use super::{Running, Site, assert_all_of_mixed, eventually, parsed};
use crate::support::json_of;

const PLAN: &str = "format = 1\nchannel = \"mixed\"\n\
    [[peer]]\naddress = \"127.0.0.1:1\"\n\
    [[peer]]\naddress = \"127.0.0.1:2\"\nchaincodes = [\"beta\"]\n";

impl Site {
    /// A cluster of two in `s`, which has run up to block 30. Peer 1 has `beta`, and peer 0 the rest.
    fn begun() -> Self {
        let site = Self::of_mixed();
        fs::write(site.path("plan.toml"), PLAN).unwrap();
        site.text("cluster run ledger --store s --plan plan.toml --through 30", 0);
        site
    }

    /// Lets a stepwise move go on, after `act` has had each phase. Gives the feeder's last word.
    pub fn step_through(&self, folder: &str, mut act: impl FnMut(&str)) -> Value {
        let [pause, order, news] = ["pause", "json", "progress.json"]
            .map(|name| self.path(&format!("{folder}/move.{name}")));
        eventually(|| {
            if let Ok(phase) = fs::read_to_string(&pause) {
                act(phase.trim_matches('"'));
                if fs::read_to_string(&pause).is_ok_and(|now| now == phase) {
                    fs::remove_file(&pause).unwrap();
                }
            }
            let news = parsed(&fs::read_to_string(&news).ok().filter(|_| !order.exists())?);
            Some(news).filter(|news| !news["end"].is_null())
        })
    }

    fn watch(&self, words: &str) -> Running {
        let watcher = self.start(words);
        eventually(|| (!watcher.errors().is_empty()).then_some(()));
        watcher
    }
}

#[test]
fn a_new_peer_gets_only_the_state_and_says_so_when_asked_for_more() {
    let site = Site::begun();
    let text = site.text("cluster move s alpha --to new --state-only --stepwise", 3);
    assert!(text.contains("goes on when the cluster next runs"), "{text}");
    assert!(site.text("cluster move s beta --to 0", 2).contains("another move is under way"));

    let (run, mut watcher, mut checks) =
        (site.start("cluster run ledger --store s --through 60"), None, 0);
    site.step_through("s", |phase| match phase {
        "begin" => watcher = Some(site.watch("cluster move s")),
        "check" => {
            let path = site.path("s/peer-2/moving/state.pages");
            let mut pages = fs::read(&path).unwrap();
            pages[100] ^= 1;
            fs::write(path, pages).unwrap();
            checks += 1;
        }
        _ => {}
    });
    let text = watcher.unwrap().ends_with(0);
    assert!(
        text.contains(r#"Moved "alpha" from peer 0 to peer 2"#) && text.contains("left out"),
        "{text}"
    );
    assert!(checks == 1 && run.errors().contains("does not have its digest"), "{}", run.errors());
    run.ends_with(0);

    assert_all_of_mixed(&parsed(&site.text("cluster run ledger --store s --json", 0)));
    for question in ["state s/peer-2 alpha --at 20", "history s/peer-2 alpha --prefix k"] {
        let text = site.text(question, 2);
        assert!(text.contains("was not copied"), "{text}");
    }
    assert!(site.text("state s/peer-0 alpha", 2).contains("this needs \"alpha\""));
    site.text("merge s --out merged", 0);
    [62, 104]
        .into_iter()
        .for_each(|block| site.assert_exports("merged", &fixture("mixed-v2"), block));
    assert!(site.text("snapshot export merged --at 20 --out no", 2).contains("was not copied"));
}

#[test]
fn a_chaincode_comes_back_and_all_end_up_with_one_peer() {
    let site = Site::begun();
    let moves = [("alpha --to 1", 40), ("alpha --to 0", 50), ("--from 0 --to 1", 104)];
    for (words, through) in moves {
        site.text(&format!("cluster move s {words}"), 3);
        let run = format!("cluster run ledger --store s --blocks full --through {through} --json");
        assert_eq!(parsed(&site.text(&run, 0))["channels"][0]["warnings"], Value::Array(vec![]));
    }
    let report = parsed(&site.text("cluster run ledger --store s --json", 0));
    assert_all_of_mixed(&report);
    assert_eq!(report["peers"].as_array().unwrap().len(), 1);
    assert!(!site.path("s/peer-0").exists() && site.path("s/peer-0.retired-3").exists());

    site.text("replay ledger --store full", 0);
    let answer =
        |store| json_of(&mut site.command(&format!("history {store} alpha --prefix k")), 0);
    assert!(answer("s/peer-1")["events"] == answer("full")["events"]);
    assert!(answer("full")["events"].as_array().unwrap().len() > 100);
    site.text("merge s/peer-1 --out merged", 0);
    [34, 104]
        .into_iter()
        .for_each(|block| site.assert_exports("merged", &fixture("mixed-v2"), block));
}

#[test]
fn a_move_that_is_cancelled_at_its_fences_or_makes_no_sense_changes_nothing() {
    let site = Site::begun();
    for (words, cause) in [
        ("s alpha,beta --to new", "a move has one giver"),
        ("s beta --to 1", "has \"beta\" already"),
        ("s _lifecycle --to 1", "every peer holds"),
        ("s alpha --to 2", "there is no peer 2"),
        ("s --from 7 --to 0", "there is no peer 7"),
        ("s alpha --to new --address far:7061", "off loopback"),
        ("plan.toml alpha --to 1", "is no folder"),
        (". alpha --to 1", "no cluster has run"),
        ("s --cancel", "has no move under way"),
    ] {
        let text = site.text(&format!("cluster move {words}"), 2);
        assert!(text.contains(cause), "{text}");
    }
    site.text("cluster move s alpha,alhpa --to new --stepwise", 3);
    let (run, mut canceller) =
        (site.start("cluster run ledger --store s --json --blocking --vote-delay 5"), None);
    site.step_through("s", |phase| {
        if phase == "drain" {
            canceller = Some(site.watch("cluster move s --cancel"));
        }
    });
    let canceller = canceller.unwrap();
    eventually(|| canceller.errors().contains("\"alhpa\" has no keys").then_some(()));
    assert!(!canceller.errors().contains("\"alpha\" has no keys"));
    assert!(canceller.ends_with(0).contains("is cancelled"));
    assert_all_of_mixed(&parsed(&run.ends_with(0)));
    assert!(!site.path("s/peer-2").exists() && !site.path("s/peer-0/moving").exists());
    site.text("state s/peer-0 alpha --at 20", 0);
}

#[test]
fn peers_with_folders_of_their_own_learn_of_a_new_one_over_tls() {
    let site = Site::of_mixed().planned(2);
    site.edit("plan.toml", "plan.toml", |plan| plan.replace("tls = false", "tls = true"));
    site.text("cluster keys plan.toml", 0);
    let feeder = site.start("cluster feed plan.toml ledger --store s --through 50");
    eventually(|| site.path("s/cluster.toml").exists().then_some(()));
    let mover = site.watch(&format!(
        "cluster move s --from 0 --to new --address {} --json",
        site.spare_address()
    ));
    eventually(|| site.path("plan.keys/peer-2.crt").exists().then_some(()));
    eventually(|| mover.errors().contains("waiting for peer").then_some(()));

    let start = |rank: usize, plan| {
        site.start(&format!("cluster peer {plan} --store own-{rank} --rank {rank}"))
    };
    let peers = [start(0, "plan.toml"), start(1, "plan.toml"), start(2, "s")];
    assert_eq!(parsed(&mover.ends_with(0))["retired"], true);
    peers.into_iter().chain([feeder]).for_each(|member| _ = member.ends_with(0));

    // The plan that each is given is out of date, and its folder has the one in force.
    let _peers = [start(1, "plan.toml"), start(2, "plan.toml")];
    assert_all_of_mixed(&parsed(&site.text("cluster feed plan.toml ledger --store s --json", 0)));
}

#[test]
fn a_damaged_certificate_is_copied_again() {
    let site = Site::begun();
    site.text("cluster move s alpha --to new --stepwise", 3);
    let run = site.start("cluster run ledger --store s --through 31");
    site.step_through("s", |phase| {
        if phase == "check-history" {
            let path = site.path("s/peer-2/moving/signers.pages");
            let mut pages = fs::read(&path).unwrap();
            for at in 0..pages.len() {
                if pages[at..].starts_with(b"Org1MSP") {
                    pages[at + 3] = b'9';
                }
            }
            fs::write(path, pages).unwrap();
        }
    });
    assert!(run.errors().contains("does not have its digest"), "{}", run.errors());
    run.ends_with(0);
    let history = site.text("history s/peer-2 alpha --prefix k --json", 0);
    assert!(history.contains("Org1MSP") && !history.contains("Org9MSP"));
}

#[test]
fn a_move_that_is_cut_off_keeps_replay_out_and_outlives_its_trace() {
    let site = Site::begun();
    fs::create_dir(site.path("traces")).unwrap();
    site.text("cluster move s alpha --to 1 --stepwise --trace traces/move", 3);
    let run = site.start("cluster run ledger --store s --through 31");
    let pause = site.path("s/move.pause");
    eventually(|| match fs::read_to_string(&pause).ok()?.contains("switch") {
        true => Some(()),
        false => fs::remove_file(&pause).map(|()| None).unwrap(),
    });
    drop(run);
    for job in ["replay", "audit"] {
        let refusal = site.text(&format!("{job} ledger --store s/peer-1"), 2);
        assert!(refusal.contains("in the middle of a move"), "{refusal}");
    }
    for store in ["s/peer-0", "s/peer-1"] {
        let words = format!("state {store} _lifecycle --limit 1");
        eventually(|| site.command(&words).output().unwrap().status.success().then_some(()));
    }

    fs::remove_dir_all(site.path("traces")).unwrap();
    let run = site.start("cluster run ledger --store s --through 32");
    assert_eq!(site.step_through("s", |_| {})["end"], "done");
    assert!(run.errors().contains("goes on without its trace"), "{}", run.errors());
    run.ends_with(0);
    site.text("state s/peer-1 alpha --at 20", 0);
}
