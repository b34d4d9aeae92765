//! Which folders open as stores, and how channels come and go in them.

use super::*;
use crate::store::StoreError;

#[test]
fn a_folder_or_file_that_holds_something_else_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let files = BTreeMap::from([("channel-0/thesis.tex".into(), b"years of work".to_vec())]);
    write_files(folder.path(), &files);
    for path in [folder.path(), &folder.path().join("channel-0/thesis.tex")] {
        let error = Store::open_or_create(path).err().unwrap();
        assert!(matches!(error, StoreError::NotAStore { .. }), "{error}");
        assert_eq!(files_in(folder.path()), files);
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let files = BTreeMap::from([
        ("FABREPLAY".into(), b"fabreplay store, format 2\n\xff anything".to_vec()),
        ("channel-0/journal".into(), b"records".to_vec()),
    ]);
    write_files(folder.path(), &files);
    let error = Store::open_or_create(folder.path()).err().unwrap();
    assert!(matches!(error, StoreError::NewerFormat { found: 2, supported: 1, .. }), "{error}");
    assert!(error.hint().unwrap().contains("upgrade"));
    assert_eq!(files_in(folder.path()), files);
}

#[test]
fn a_store_is_in_use_until_its_last_channel_is_closed() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::default());
    let store = Store::open_or_create(folder.path()).unwrap();
    let channel = store.channel(CHANNEL, TINY_MEMORY).unwrap();
    extend(&channel, &mut model, 0..1);
    assert!(matches!(store.channel(CHANNEL, TINY_MEMORY), Err(StoreError::InUse { .. })));
    drop(store);
    assert!(matches!(open(folder.path()), Err(StoreError::InUse { .. })));
    extend(&channel, &mut model, 1..2);
    drop(channel);
    model.check(&open(folder.path()).unwrap()).unwrap();
}

#[test]
fn any_name_is_a_channel_of_its_own_inside_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let (path, long) = (folder.path().join("a/store"), "x".repeat(5000));
    let names = ["", "..", "../../out", "/", "a\0b\n\"", "Case", "case", "FABREPLAY", &long];
    let store = Store::open_or_create(&path).unwrap();
    for name in names {
        let channel = store.channel(name, TINY_MEMORY).unwrap();
        assert!(!store.has_channel(name));
        channel.checkpoint(name.as_bytes()).unwrap();
    }
    drop(store);
    let store = Store::open_or_create(&path).unwrap();
    for name in names {
        assert!(store.has_channel(name));
        assert_eq!(store.channel(name, TINY_MEMORY).unwrap().summary().unwrap(), name.as_bytes());
    }
    assert!(files_in(folder.path()).keys().all(|file| file.starts_with("a/store")));
}

#[test]
fn a_staged_channel_replaces_the_old_one_only_when_installed() {
    let folder = tempfile::tempdir().unwrap();
    let (mut old, mut new) = (Model::default(), Model::default());
    extend(&open(folder.path()).unwrap(), &mut old, 0..2);
    let store = Store::open_or_create(folder.path()).unwrap();

    let staged = store.staged_channel(CHANNEL, TINY_MEMORY).unwrap();
    Model::default().check(&staged).unwrap();
    extend(&staged, &mut Model::default(), 3..4);
    drop(staged);
    let replaced = store.channel(CHANNEL, TINY_MEMORY).unwrap();
    old.check(&replaced).unwrap();

    let staged = store.staged_channel(CHANNEL, TINY_MEMORY).unwrap();
    extend(&staged, &mut new, 5..7);
    commit(&staged, &made_block(1, 7)).unwrap();
    new.add(made_block(1, 7));
    store.install(staged).unwrap();
    old.check(&replaced).unwrap();
    assert!(matches!(replaced.checkpoint(b"too late"), Err(StoreError::InUse { .. })));
    drop((replaced, store));

    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "the seal and one channel");
    new.check(&open(folder.path()).unwrap()).unwrap();
}

#[test]
fn a_temporary_store_goes_with_its_last_channel() {
    let channel = Store::temporary().unwrap().channel(CHANNEL, TINY_MEMORY).unwrap();
    extend(&channel, &mut Model::default(), 0..2);
    let path = channel.lease().path.parent().unwrap().to_owned();
    assert!(path.is_dir());
    drop(channel);
    assert!(!path.exists());
}
