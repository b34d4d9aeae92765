//! Only the plan's members get through.

use std::fs;

use super::{Site, assert_all_of_mixed, parsed};

#[test]
fn mutual_tls_admits_the_plans_members_alone() {
    let site = Site::of_mixed().planned(2);
    fs::copy(site.path("plan.toml"), site.path("plain.toml")).unwrap();
    site.edit("plan.toml", "plan.toml", |plan| plan.replace("tls = false", "tls = true"));
    let peers = [0, 1].map(|rank| site.start_peer(rank, ""));
    site.await_status("plan.toml", |peers| (0..2).all(|rank| peers[rank]["open"] == 0));

    let nobody_answers = |words: &str| {
        let text = site.text(words, 3);
        assert_eq!(text.matches("does not answer").count(), 2, "{text}");
    };
    let copy = |files: [&str; 2], to: &str| {
        for file in files {
            fs::copy(site.path("plan.keys").join(file), site.path(to).join(file)).unwrap();
        }
    };
    nobody_answers("cluster stop plain.toml");
    // A stranger, who knows the peers' certificates and calls itself the feeder.
    site.text("cluster keys plan.toml --keys stranger", 0);
    site.text("cluster keys plan.toml --keys wary", 0);
    copy(["peer-0.crt", "peer-1.crt"], "stranger");
    nobody_answers("cluster stop plan.toml --keys stranger");
    // The real feeder, which expects other peers.
    copy(["feeder.crt", "feeder.key"], "wary");
    nobody_answers("cluster stop plan.toml --keys wary");

    assert_all_of_mixed(&parsed(
        &site.text("cluster feed plan.toml ledger --store stores --json", 0),
    ));
    peers.into_iter().for_each(|peer| _ = peer.ends_with(0));
}

#[test]
fn off_loopback_nothing_starts_without_it() {
    let site = Site::of_mixed().planned(1);
    let peer = "cluster peer plan.toml --store stores --rank 0";
    for flag in ["--listen 0.0.0.0", "--hosts elsewhere.invalid"] {
        let text = site.text(&format!("{peer} {flag}"), 2);
        assert!(text.contains("off loopback") && text.contains("tls = true"), "{text}");
    }
}

#[test]
fn a_run_keeps_the_tls_of_its_plan() {
    let site = Site::of_mixed().planned(2);
    site.edit("plan.toml", "plan.toml", |plan| plan.replace("tls = false", "tls = true"));
    site.text("cluster run ledger --store s --plan plan.toml --through 5", 0);
    let run = site.start("cluster run ledger --store s --json --blocking --vote-delay 30");
    site.await_status("s", |peers| peers[0]["resolved"].as_u64() > Some(5));
    site.edit("s/cluster.toml", "plain.toml", |plan| plan.replace("tls = true", "tls = false"));
    assert_eq!(site.text("cluster stop plain.toml", 3).matches("does not answer").count(), 2);
    assert_all_of_mixed(&parsed(&run.ends_with(0)));
}
