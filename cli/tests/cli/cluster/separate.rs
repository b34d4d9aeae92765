//! Peers and a feeder that are started one by one, as on several machines.

use std::fs;

use serde_json::Value;

use super::{Site, assert_all_of_mixed, parsed};

#[test]
fn a_peer_takes_its_rank_from_its_scheduler() {
    let site = Site::of_mixed().planned(3);
    let words = "cluster peer plan.toml --store stores";
    assert!(site.text(words, 2).contains("this peer has no rank"));
    assert!(site.text(&format!("{words} --rank 3"), 2).contains("there is no peer 3"));

    let variables = ["SLURM_PROCID", "JOB_COMPLETION_INDEX", "FABREPLAY_RANK"].into_iter().zip(0..);
    let peers: Vec<_> = variables
        .map(|(name, rank)| site.start_with(words, &[(name, format!("{rank}"))]))
        .collect();
    let feeder = site.start("cluster feed plan.toml ledger --store stores --json");
    assert_all_of_mixed(&parsed(&feeder.ends_with(0)));
    peers.into_iter().for_each(|peer| _ = peer.ends_with(0));
}

#[test]
fn peers_on_files_of_sparse_blocks_answer_reads_as_a_full_peer_does() {
    let site = Site::of_mixed().planned(3);
    site.text("cluster feed plan.toml ledger --out sparse", 0);
    let peers = [0, 1, 2].map(|rank| site.start_peer(rank, "sparse/peer-RANK --stay"));
    site.text("replay ledger --store full", 0);
    site.await_status("plan.toml", |peers| (0..3).all(|rank| peers[rank]["finished"] == true));

    let rows = |words: String| {
        let row =
            |key: &Value| ["key", "value", "value_base64", "block", "tx"].map(|f| key[f].clone());
        parsed(&site.text(&words, 0))["keys"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect::<Vec<_>>()
    };
    for (via, flags) in ["", " --at 50", " --limit 3"].into_iter().enumerate() {
        let expected = rows(format!("state full alpha --json{flags}"));
        assert!(!expected.is_empty());
        assert_eq!(
            rows(format!("cluster read plan.toml alpha --json --via {via}{flags}")),
            expected
        );
    }
    assert!(
        site.text("cluster read plan.toml alpha --at 105", 2).contains("not resolved block 105")
    );

    site.text("cluster stop plan.toml", 0);
    peers.into_iter().for_each(|peer| _ = peer.ends_with(0));
    assert!(site.text("cluster status plan.toml", 3).contains("does not answer"));
}

#[test]
fn a_peer_with_another_division_is_refused() {
    let site = Site::of_mixed().planned(2);
    let _peers = [0, 1].map(|rank| site.start_peer(rank, ""));
    site.edit("plan.toml", "other.toml", |plan| {
        plan.replace("chaincodes = [", "chaincodes = [] #")
    });
    let text = site.text("cluster feed other.toml ledger --store stores", 2);
    assert!(text.contains("its plan divides the chaincodes in another way"), "{text}");

    fs::write(site.path("plan.keys/feeder.seed"), "11".repeat(32)).unwrap();
    let text = site.text("cluster feed plan.toml ledger --store stores", 2);
    assert!(text.contains("the feeder's key is not the one"), "{text}");
}
