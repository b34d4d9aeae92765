//! Moves under load, in which the giver or the taker gets `kill -9` in every phase.
//!
//! `just moves` adds the runs that make it both, on each of three ledgers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use fabreplay_spec::testing::pinned_jar;
use serde_json::Value;

use super::regrouping::fixture;
use super::{Running, Site, eventually, parsed};
use crate::support::{checkout, text_of};

const PHASES: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Giver,
    Taker,
}

struct Cluster<'a> {
    site: &'a Site,
    peers: BTreeMap<usize, Running>,
    feeder: Option<Running>,
    /// The last block that the feeder may give, and how much further each new feeder goes.
    through: (u64, u64),
    /// Whether the giver or the taker has had deferred transactions when the move went on.
    has_deferred: bool,
    /// Whether a kill comes a moment into its phase, and not just before it.
    aims_inside: bool,
}

impl Cluster<'_> {
    /// Late votes keep transactions open.
    fn restart(&mut self, rank: usize) {
        self.peers.remove(&rank);
        let words = format!("cluster peer s --store s --rank {rank} --vote-delay 10");
        self.peers.insert(rank, self.site.start(&words));
    }

    /// Kills the feeder, and starts one with more blocks.
    fn feed_more(&mut self) {
        self.feeder = None;
        _ = fs::remove_file(self.site.path("s/move.pause"));
        self.through.0 += self.through.1;
        let words = format!("cluster feed plan.toml ledger --store s --through {}", self.through.0);
        self.feeder = Some(self.site.start(&words));
    }

    fn await_pause(&self) {
        eventually(|| self.site.path("s/move.pause").exists().then_some(()));
    }

    /// Without the bystander's votes, the two cannot resolve what they are given.
    fn pile_up_work(&mut self, pair: [usize; 2], bystander: usize) {
        let is_open = |peers: &Value| {
            let of_pair = |peer: &&Value| pair.iter().any(|rank| peer["rank"] == *rank);
            peers.as_array().unwrap().iter().filter(of_pair).any(|it| it["open"].as_u64() > Some(0))
        };
        let has_all = |peers: &Value| {
            let received = peers.as_array().unwrap().iter().filter(|peer| peer["rank"] == pair[0]);
            received.map(|peer| peer["received"].as_u64()).eq([Some(self.through.0)])
        };
        let status = self.site.await_status("s", |peers| is_open(peers) || has_all(peers));
        self.has_deferred |= is_open(&status);
        self.restart(bystander);
    }

    fn make_move(&mut self, words: &str, [giver, taker, bystander]: [usize; 3], victim: Victim) {
        let site = self.site;
        site.text(&format!("cluster move s {words} --stepwise --page-size 1K"), 3);
        self.feed_more();
        self.await_pause();
        (0..4).filter(|rank| *rank != bystander).for_each(|rank| self.restart(rank));
        self.pile_up_work([giver, taker], bystander);
        let mut phases = BTreeSet::new();
        let news = site.step_through("s", |phase| {
            if !phases.insert(phase.to_owned()) {
                return;
            }
            if matches!(phase, "catch-up" | "fence") {
                self.peers.remove(&bystander);
                self.feed_more();
                self.await_pause();
                self.pile_up_work([giver, taker], bystander);
                // The new feeder has begun at the top, and must come back to this phase.
                loop {
                    self.await_pause();
                    if fs::read_to_string(site.path("s/move.pause")).unwrap().contains(phase) {
                        break;
                    }
                    fs::remove_file(site.path("s/move.pause")).unwrap();
                }
            }
            // After the last phase the run may end, and never release a peer that starts late.
            if self.aims_inside && phase != "finish" {
                fs::remove_file(site.path("s/move.pause")).unwrap();
                thread::sleep(Duration::from_millis(
                    (self.through.0 + 7 * phases.len() as u64) % 25,
                ));
            }
            self.restart(if let Victim::Giver = victim { giver } else { taker });
        });
        assert_eq!((&news["end"], phases.len()), (&"done".into(), PHASES), "{phases:?}");
        let [as_of, last] = ["as_of", "last"].map(|field| news["order"][field].as_u64().unwrap());
        assert!(as_of < last && last <= self.through.0, "{news}");
        let members = std::mem::take(&mut self.peers).into_values().chain(self.feeder.take());
        members.for_each(|member| _ = member.ends_with(0));
    }
}

fn check_trace(site: &Site, name: &str, status: i32) -> String {
    let mut command = site.command(&format!("trace check {name}"));
    text_of(command.env("FABREPLAY_TLC", pinned_jar()), status)
}

/// Splits the first half in three. One chaincode then goes to a new peer, and another peer retires.
fn run(recording: &Path, [early, last]: [u64; 2], victim: Victim, aims_inside: bool) -> Site {
    let site = Site::replayed(recording, last / 2).planned(3);
    site.text("split full --plan plan.toml --out s", 0);
    fs::copy(site.path("plan.toml"), site.path("s/cluster.toml")).unwrap();
    site.edit("s/cluster.toml", "s/cluster.toml", |plan| plan.replace("plan.keys", "../plan.keys"));
    let plan: toml::Table = fs::read_to_string(site.path("plan.toml")).unwrap().parse().unwrap();
    let others = plan["others"].as_integer().unwrap() as usize;
    let chaincode = plan["peer"][others]["chaincodes"][0].as_str().unwrap();
    let [next, third] = [1, 2].map(|step| (others + step) % 3);

    let (peers, through) = (BTreeMap::new(), (last / 2, last / 14));
    let mut cluster =
        Cluster { site: &site, peers, feeder: None, through, has_deferred: false, aims_inside };
    let words = format!("{chaincode} --to new --address {} --trace grow", site.spare_address());
    cluster.make_move(&words, [others, 3, third], victim);
    cluster.make_move(
        &format!("--from {next} --to {third} --trace shrink"),
        [next, third, 3],
        victim,
    );
    assert!(cluster.has_deferred);

    site.text("cluster run ledger --store s", 0);
    site.text("merge s --out merged", 0);
    [early, last].into_iter().for_each(|block| site.assert_exports("merged", recording, block));
    let text = check_trace(&site, "grow shrink", 0);
    assert_eq!(text.matches("conforms").count(), 2, "{text}");
    drop(cluster);
    site
}

#[test]
fn the_taker_survives_kill_9_in_every_phase_and_a_wrong_copy_is_rejected() {
    let site = run(&fixture("mixed-v2"), [34, 104], Victim::Taker, false);
    let events: Vec<_> =
        fs::read_to_string(site.path("grow")).unwrap().lines().map(parsed).collect();
    let first = |action: &str| events.iter().find(|event| event["action"] == action).unwrap();
    let versions = |action| first(action)["versions"].as_array().unwrap();
    let as_of = first("Begin")["as_of"].as_u64();
    let is_live = |version: &&Value| version[1]["value"].is_string() && version[0][1].is_null();
    let later = |old: &Value| {
        let mut later = versions("Ledger").iter().filter(|it| it[1]["version"][0].as_u64() > as_of);
        later.find(|new| new[0] == old[0] && is_live(new))
    };
    let (old, new) = versions("Install")
        .iter()
        .filter(is_live)
        .find_map(|old| Some((old, later(old)?)))
        .unwrap();

    for (instead, action) in [(None, "Fetch"), (Some(new), "Install")] {
        let doctored = events.iter().cloned().map(|mut event| {
            if event["action"] == action {
                let all = event["versions"].as_array().unwrap().iter();
                let all = all.filter_map(|it| if it == old { instead } else { Some(it) });
                event["versions"] = all.cloned().collect();
            }
            format!("{event}\n")
        });
        fs::write(site.path("doctored"), doctored.collect::<String>()).unwrap();
        let (text, key) = (check_trace(&site, "doctored", 1), old[0][2].as_str().unwrap());
        assert!(
            text.contains(action) && text.contains(&format!("differs at the key {key}")),
            "{text}"
        );
    }
}

#[test]
fn the_giver_survives_kill_9_in_every_phase() {
    run(&fixture("codes-v2"), [14, 84], Victim::Giver, false);
}

#[test]
#[ignore = "`just moves` runs it"]
fn both_survive_kills_inside_each_phase() {
    run(&fixture("mixed-v2"), [34, 104], Victim::Giver, true);
    run(&fixture("codes-v2"), [14, 84], Victim::Taker, true);
}

#[test]
#[ignore = "it takes minutes, and needs ../shared: `just moves`"]
fn both_survive_on_smallbank() {
    let smallbank = checkout().join("../shared/ledgers/smallbank-v2");
    run(&smallbank, [150, 302], Victim::Taker, true);
    run(&smallbank, [150, 302], Victim::Giver, true);
}
