//! Every code and every commit hash must be the real peer's.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{audit_one, rows};
use crate::store::Store;
use crate::testing::{Ledger, fixture, shared};
use crate::{CryptoMode, Engine, Options, Outcome, Plugins, audit, replay};

struct Recording {
    folder: PathBuf,
    channel: &'static str,
    /// Goes before the names of its tables.
    prefix: &'static str,
}

impl Recording {
    fn new(folder: PathBuf, channel: &'static str) -> Self {
        Self { folder, channel, prefix: "" }
    }

    /// The peer's copy and one with no flags, both unpacked so that each run is quick.
    fn copies(&self) -> [(TempDir, bool); 2] {
        let peer = Ledger::read(&self.folder.join("peer/chains/chains").join(self.channel));
        let orderer = self.folder.join("orderer/chains").join(self.channel);
        let bare =
            if orderer.exists() { Ledger::read(&orderer) } else { peer.clone().without_flags() };
        [(peer.save(), true), (bare.save(), false)]
    }

    fn table(&self, name: &str) -> Vec<Vec<String>> {
        rows(&self.folder.join(format!("{}{name}", self.prefix)))
    }

    fn check(&self, copy: &Path, has_flags: bool, mut options: Options) {
        let scratch = TempDir::new().unwrap();
        let (store, verdicts) = (scratch.path().join("store"), scratch.path().join("verdicts"));
        options.verdicts = Some(verdicts.clone());
        let report = replay(&[copy.into()], &store, &options).unwrap().channels.remove(0);
        assert_eq!(report.outcome(), Outcome::Clean, "{options:?}: {report:#?}");
        assert_eq!(report.compared, if has_flags { report.transactions } else { 0 });

        let (ours, expected) = (rows(&verdicts), self.table("expected.tsv"));
        assert_eq!(ours.len(), expected.len());
        for (ours, expected) in ours.iter().zip(&expected) {
            assert_eq!(ours[..], expected[..4], "{options:?}: {expected:?}");
        }
        let store = Store::open_or_create(&store).unwrap();
        let store = store.channel(self.channel, 1 << 24).unwrap();
        for row in self.table("commit-hashes.tsv") {
            let block = store.block(row[0].parse().unwrap()).unwrap().unwrap();
            let commit_hash = block.commit_hash.map_or("-".into(), hex::encode);
            assert_eq!([commit_hash, hex::encode(block.hash)], row[1..], "{options:?}: {row:?}");
        }
    }

    fn check_every_setting(&self) {
        for (copy, has_flags) in self.copies() {
            for engine in [Engine::Pipeline, Engine::Serial] {
                for threads in [1, 2, 8].map(NonZeroUsize::new) {
                    for crypto in [CryptoMode::Auto, CryptoMode::Portable, CryptoMode::Library] {
                        let options = Options { engine, threads, crypto, ..Options::default() };
                        self.check(copy.path(), has_flags, options);
                    }
                }
            }
        }
    }

    fn check_both_engines(&self, plugins: &Plugins) {
        for (copy, has_flags) in self.copies() {
            for engine in [Engine::Pipeline, Engine::Serial] {
                let options = Options { engine, plugins: plugins.clone(), ..Options::default() };
                self.check(copy.path(), has_flags, options);
            }
        }
    }
}

#[test]
fn every_setting_on_codes() {
    Recording::new(fixture("codes-v2"), "codes").check_every_setting();
}

#[test]
fn every_setting_on_mixed() {
    Recording::new(fixture("mixed-v2"), "mixed").check_every_setting();
}

#[test]
fn every_setting_on_bft() {
    Recording::new(fixture("bft-v3"), "bft").check_every_setting();
}

#[test]
fn every_setting_on_two_channels() {
    for (channel, prefix) in [("assets", "assets."), ("documents", "documents.")] {
        Recording { folder: fixture("two-channels"), channel, prefix }.check_every_setting();
    }
}

#[test]
fn every_setting_on_smallbank() {
    let Some(folder) = shared("ledgers/smallbank-v2") else { return };
    Recording::new(folder, "smallbank").check_every_setting();
}

#[test]
fn every_generation_of_the_validator() {
    Recording::new(fixture("legacy-v1"), "legacy").check_both_engines(&Plugins::default());
}

#[test]
fn a_plugin_that_is_known_to_be_the_standard_one() {
    let plugins = Plugins::default().with_standard("auditcheck");
    Recording::new(fixture("plugin-v2"), "plugin").check_both_engines(&plugins);
}

#[test]
fn an_unknown_plugin_is_assumed_or_ends_the_run() {
    let peer = audit_one(&fixture("plugin-v2/peer"), &Options::default());
    assert_eq!((peer.outcome(), peer.transactions), (Outcome::Incomplete, 60), "{peer:#?}");
    assert!(peer.assumed > 0 && peer.unchecked[0].contains("auditcheck"));
    let recorded = &rows(&fixture("plugin-v2/commit-hashes.tsv"))[13][1];
    assert_eq!(&hex::encode(peer.commit_hash.unwrap()), recorded);

    // Its chaincode is first invoked in block 4.
    let orderer = audit_one(&fixture("plugin-v2/orderer"), &Options::default());
    assert_eq!((orderer.outcome(), orderer.assumed), (Outcome::Incomplete, 0));
    assert_eq!(orderer.last_block.unwrap().0, 3);
}

#[test]
fn an_audit_checks_every_copy_of_every_channel() {
    let sources = ["two-channels/peer", "two-channels/orderer"].map(fixture);
    let report = audit(&sources, None, &Options::default()).unwrap();
    let seen: Vec<_> = report.channels.iter().map(|c| (&*c.channel, c.compared)).collect();
    assert_eq!(seen, [("assets", 20), ("assets", 0), ("documents", 18), ("documents", 0)]);
    assert_eq!(report.outcome(), Outcome::Clean);
}

#[test]
fn a_peer_that_joined_from_a_snapshot_is_incomplete_without_it() {
    let report = audit_one(&fixture("from-snapshot-v2/peer"), &Options::default());
    assert_eq!(
        (report.outcome(), report.blocks, report.transactions),
        (Outcome::Incomplete, 39, 0)
    );
    assert!(report.unchecked[0].contains("snapshot at block 45"), "{report:#?}");
}
