//! Which paths open, what is then known of them, and that reading changes nothing.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::ledger::Slot;
use crate::store::Store;
use crate::testing::{self, fixture};
use crate::{Error, FindingKind, Outcome, Pin, StoreError, audit, replay};

fn store_of(source: &Path, through: Option<u64>) -> TempDir {
    let store = TempDir::new().unwrap();
    replay(&[source.into()], store.path(), &Options { through, ..Options::default() }).unwrap();
    store
}

fn refusal(paths: &[&Path], options: &Options) -> Error {
    let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
    Ledger::open(&paths, options).err().unwrap()
}

/// Each file with its bytes, and each folder with none.
fn contents(path: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let inside = fs::read_dir(path).into_iter().flatten();
    let inside = inside.flat_map(|entry| contents(&entry.unwrap().path()));
    inside.chain([(path.into(), fs::read(path).ok())]).collect()
}

#[test]
fn readers_share_a_read_only_store_and_leave_even_its_litter() {
    let store = store_of(&fixture("codes-v2/peer"), None);
    let channel = store.path().join("channel-0");
    fs::write(channel.join("999999.table"), "left by a killed run").unwrap();
    let mut journal = fs::File::options().append(true).open(channel.join("journal")).unwrap();
    journal.write_all(b"half a record").unwrap();
    let before = contents(store.path());
    let allow = |mode| {
        before
            .keys()
            .for_each(|path| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap());
    };
    allow(0o555);
    let expected = whole_state(&open(&fixture("codes-v2/peer")), None);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(whole_state(&open(store.path()), None) == expected));
        }
    });
    allow(0o755);
    assert!(contents(store.path()) == before);
}

#[test]
fn a_reader_keeps_its_view_while_the_store_goes_on_and_is_replaced() {
    let source = [fixture("codes-v2/peer")];
    let store = store_of(&source[0], Some(45));
    let reader = open(store.path());
    replay(&source, store.path(), &Options::default()).unwrap();
    audit(&source, Some(store.path()), &Options::default()).unwrap();
    let later = open(store.path());
    assert_eq!((reader.blocks(), later.blocks()), (0..=45, 0..=84));
    assert!(whole_state(&reader, None) == whole_state(&later, Some(45)));
    let options = HistoryOptions { through: Some(45), failed: true, ..HistoryOptions::default() };
    for (_, keys) in scopes(&reader) {
        assert!(history(&reader, &keys, &options) == history(&later, &keys, &options));
    }
}

#[test]
fn a_store_that_is_being_written_is_in_use() {
    let store = store_of(&fixture("codes-v2/peer"), Some(3));
    let _writer = Store::open_or_create(store.path()).unwrap();
    let error = refusal(&[store.path()], &Options::default());
    assert!(matches!(error, Error::Store(StoreError::InUse { .. })), "{error}");
}

#[test]
fn no_store_is_made_where_there_is_none() {
    let folder = TempDir::new().unwrap();
    for path in [folder.path(), &folder.path().join("missing")] {
        assert!(matches!(refusal(&[path], &Options::default()), Error::Source(_)));
    }
    assert_eq!(contents(folder.path()).len(), 1);
}

#[test]
fn one_of_several_channels_must_be_named() {
    let source = fixture("two-channels/peer");
    let store = store_of(&source, None);
    let naming = |name: &str| Options { channel: Some(name.into()), ..Options::default() };
    for path in [&source, store.path()] {
        assert!(matches!(refusal(&[path], &Options::default()), Error::SeveralChannels { .. }));
        assert!(matches!(refusal(&[path], &naming("other")), Error::NoSuchChannel { .. }));
        assert_eq!(Ledger::open(&[path.into()], &naming("documents")).unwrap().blocks(), 0..=13);
    }
    let both = refusal(&[&source, store.path()], &naming("documents"));
    assert!(matches!(both, Error::StoreAmongSources { .. }));
}

#[test]
fn blocks_that_give_no_state_are_refused_with_the_reason() {
    let source = fixture("from-snapshot-v2/peer");
    let error = refusal(&[&source], &Options::default()).to_string();
    assert!(error.contains("no judged block") && error.contains("snapshot at block 45"), "{error}");
    let store = store_of(&source, None);
    assert!(matches!(refusal(&[store.path()], &Options::default()), Error::NoJudgedBlock { .. }));
}

#[test]
fn a_store_remembers_its_findings_and_answers_by_our_verdicts() {
    let mut tampered = testing::Ledger::read(&fixture("codes-v2/peer"));
    tampered.blocks[84].slot(Slot::Flags)[0] ^= 1;
    let store = store_of(tampered.save().path(), None);
    let (ledger, honest) = (open(store.path()), open(&fixture("codes-v2/peer")));
    let report = ledger.report();
    let findings: Vec<_> = report.findings.iter().map(|f| (f.kind, f.block, f.tx)).collect();
    assert_eq!(findings, [(FindingKind::Verdict, 84, Some(0))]);
    assert_eq!((report.transactions, report.commit_hash), (622, honest.report().commit_hash));
    assert!(whole_state(&ledger, None) == whole_state(&honest, None));
}

#[test]
fn pins_are_held_against_a_store() {
    let store = store_of(&fixture("codes-v2/peer"), Some(3));
    let (_, hash) = open(store.path()).report().last_block.unwrap();
    for (block, outcome) in [(3, Outcome::Clean), (2, Outcome::Findings), (4, Outcome::Findings)] {
        let options = Options { expect: vec![Pin { block, hash }], ..Options::default() };
        let ledger = Ledger::open(&[store.path().into()], &options).unwrap();
        assert_eq!(ledger.report().outcome(), outcome);
        assert_eq!(ledger.report().last_is_pinned, block == 3);
    }
}

#[test]
fn a_block_that_the_ledger_lacks_is_refused() {
    let mut with_gap = testing::Ledger::read(&fixture("codes-v2/peer"));
    with_gap.blocks.remove(80);
    let store = TempDir::new().unwrap();
    audit(&[with_gap.save().path().into()], Some(store.path()), &Options::default()).unwrap();
    let (ledger, keys) = (open(store.path()), Keys::with_prefix("", b""));
    for block in [80, 85, u64::MAX] {
        let error = ledger.state(&keys, Some(block)).err().unwrap();
        assert!(matches!(error, Error::NoSuchBlock { first: 0, last: 84, .. }), "{error}");
        let from = HistoryOptions { from: Some(block), ..HistoryOptions::default() };
        assert!(ledger.history(&keys, &from).is_err());
    }
}
