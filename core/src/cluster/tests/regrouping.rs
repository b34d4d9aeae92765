//! A store is split, goes on as a cluster, and is merged.

use std::fs;
use std::path::Path;

use super::{Site, Supply};
use crate::cluster::Division;
use crate::regroup::tests::{assert_exports, assert_same_store};
use crate::regroup::{Shares, merge, split};
use crate::testing::{blocks_of, fixture, shared};
use crate::{Options, Outcome, replay};

impl Site {
    /// Three peers and their feeder, whose stores are split from a replay up to `block`.
    pub(super) fn split_at(ledger: &Path, block: u64) -> Self {
        let site = Self::new(&blocks_of(&ledger.join("peer")), 3);
        let (full, options) =
            (site.path("full"), Options { through: Some(block), ..Options::default() });
        replay(&site.sources(), &full, &options).unwrap();
        split(&full, Shares::Balanced(3), &site.path("split"), &Options::default()).unwrap();
        for name in ["peer-0", "peer-1", "peer-2", "feeder"] {
            let to = site.path(if name == "feeder" { "ledger" } else { name });
            fs::rename(site.path("split").join(name), to).unwrap();
        }
        let stores: Vec<_> = (0..3).map(|rank| site.path(&format!("peer-{rank}"))).collect();
        let division = Division::of_stores(&stores, None).unwrap().unwrap();
        Self { division: division.fed_by(site.key.public()), ..site }
    }

    /// The peers' stores, merged, give each snapshot that the real peer took.
    pub(super) fn assert_merges_into(&self, ledger: &Path) {
        let merged = self.path("merged");
        let made = merge(&[self.folder.path().into()], &merged, &Options::default()).unwrap();
        assert_eq!((made.channels[0].outcome(), &made.warnings[..]), (Outcome::Clean, &[][..]));
        let snapshots = fs::read_dir(ledger.join("snapshots")).unwrap();
        assert!(snapshots.map(|entry| assert_exports(&merged, &entry.unwrap().path())).count() > 1);
    }
}

fn check(ledger: &Path, half: u64, supply: Supply) {
    let site = Site::split_at(ledger, half);
    let report = site.run(supply);
    assert_eq!((report.outcome(), report.resumed_after), (Outcome::Clean, Some(half)));
    assert_eq!(report.commit_hashes_compared, report.blocks - 1);
    site.assert_merges_into(ledger);
}

#[test]
fn codes_is_split_goes_on_and_is_merged() {
    check(&fixture("codes-v2"), 42, Supply::SentSparse);
}

#[test]
fn mixed_is_split_goes_on_and_is_merged() {
    check(&fixture("mixed-v2"), 52, Supply::ReadFull);
}

#[test]
fn smallbank_is_split_goes_on_and_is_merged() {
    let Some(ledger) = shared("ledgers/smallbank-v2") else { return };
    check(&ledger, 151, Supply::SentSparse);
}

#[test]
fn a_split_makes_the_stores_that_the_cluster_would_have_filled() {
    let made = Site::split_at(&fixture("codes-v2"), 84);
    let blocks = blocks_of(made.source.path());
    let filled = Site { division: made.division.clone(), ..Site::new(&blocks, 3) };
    filled.run(Supply::ReadFull);
    for store in ["peer-0", "peer-1", "peer-2", "ledger"] {
        assert_same_store(&made.path(store), &filled.path(store));
    }
}
