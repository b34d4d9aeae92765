//! `split` and `merge`, with a cluster in between.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{Site, parsed};
use crate::support::checkout;

pub fn fixture(name: &str) -> PathBuf {
    checkout().join("fixtures").join(name)
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into(), fs::read(entry.path()).unwrap())).collect()
}

impl Site {
    /// With a real peer's blocks as `ledger`, and those up to `block` replayed into `full`.
    pub fn replayed(recording: &Path, block: u64) -> Self {
        let site = Self::empty();
        symlink(recording.join("peer"), site.path("ledger")).unwrap();
        site.text(&format!("replay ledger --store full --through {block}"), 0);
        site
    }

    #[track_caller]
    pub fn assert_exports(&self, store: &str, recording: &Path, block: u64) {
        self.text(&format!("snapshot export {store} --at {block} --out {store}-{block}"), 0);
        let theirs = files_in(&recording.join(format!("snapshots/{block}")));
        assert!(files_in(&self.path(&format!("{store}-{block}"))) == theirs, "block {block}");
    }
}

#[test]
fn a_store_is_split_goes_on_as_a_cluster_and_is_merged_into_the_real_peers() {
    let recording = fixture("codes-v2");
    let site = Site::replayed(&recording, 50);
    let made = parsed(&site.text("split full --into 3 --at 42 --out stores --json", 0));
    assert_eq!(made["channels"].as_array().unwrap().len(), 4);
    assert!(site.text("cluster run ledger --store stores", 0).contains("after block 42"));
    assert!(site.text("merge stores --out merged", 0).contains("622 verdicts"));
    [14, 84].into_iter().for_each(|block| site.assert_exports("merged", &recording, block));
}

#[test]
fn a_merge_says_where_it_stops_and_why_it_refuses() {
    let site = Site::replayed(&fixture("mixed-v2"), 20).planned(2);
    site.text("split full --plan plan.toml --out a", 0);
    site.text("split full --plan plan.toml --at 12 --out b", 0);
    let text = site.text("merge a/peer-0 b/peer-1 --out low", 0);
    assert!(text.contains("is merged at block 12"), "{text}");
    assert!(site.text("merge a/peer-0 b/peer-0 --out no", 2).contains("overlap: both have"));

    site.text("generate mixed --transactions 30 --out other-chain", 0);
    site.text("replay other-chain --store other", 0);
    assert!(site.text("merge a/peer-0 other --out no", 2).contains("are of different chains"));
    assert!(site.text("split ledger --into 2 --out no", 2).contains("not a fabreplay store"));
    assert!(!site.path("no").exists());
}

#[test]
fn a_folder_of_the_wrong_kind_is_named_for_what_it_is() {
    let site = Site::replayed(&fixture("codes-v2"), 5);
    site.text("split full --into 2 --out parts", 0);
    site.text("snapshot export full --out snapshot", 0);
    for (line, cause) in [
        ("audit full", "this is a store"),
        ("report parts", "this is a cluster's folder"),
        ("audit snapshot", "this is a snapshot"),
        ("cluster run ledger --peers 2 --store full", "is one peer's store"),
    ] {
        assert!(site.text(line, 2).contains(cause), "{line}");
    }
}

#[test]
fn a_feeders_store_explains_only_what_it_knows() {
    let site = Site::replayed(&fixture("codes-v2"), 1);
    site.text("cluster run ledger --peers 2 --store parts --through 68", 0);
    let explain = |position| site.text(&format!("explain parts/feeder {position}"), 0);
    assert!(explain("8:1").contains("was read at 7:0 and overwritten by 8:0"));
    assert!(!explain("68:0").contains("also writes"));
}
