//! A damaged store gives an error or the right answers, never wrong ones.

use super::*;
use crate::store::StoreError;

type Files = BTreeMap<PathBuf, Vec<u8>>;

fn sound_store() -> (Files, Model) {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::default());
    extend(&open(folder.path()).unwrap(), &mut model, 0..1);
    extend(&open(folder.path()).unwrap(), &mut model, 1..3);
    (files_in(folder.path()), model)
}

/// Reads all of a store, and panics at a wrong answer. Returns whether it reported damage.
fn is_detected(files: &Files, model: &Model) -> bool {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), files);
    match open(folder.path()).and_then(|channel| model.check(&channel)) {
        Ok(()) => false,
        Err(
            StoreError::Damaged { .. }
            | StoreError::NewerFormat { .. }
            | StoreError::NotAStore { .. },
        ) => true,
        Err(error) => panic!("not reported as damage: {error}"),
    }
}

/// sled's files have bytes that nothing reads. In ours every byte counts.
fn is_sleds(path: &Path) -> bool {
    path.components().any(|part| part.as_os_str() == "sled")
}

/// Both ends of the bytes in use, and some places in between.
fn places_in(bytes: &[u8], count: usize, rng: &mut Rng) -> Vec<usize> {
    let used = bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1);
    [0, used - 1].into_iter().chain((0..count).map(|_| rng.usize(..used))).collect()
}

#[test]
fn a_changed_byte_in_any_file_is_detected_or_harmless() {
    let ((sound, model), rng) = (sound_store(), &mut Rng::with_seed(1));
    assert!(!is_detected(&sound, &model));
    for (path, bytes) in &sound {
        for place in places_in(bytes, if is_sleds(path) { 30 } else { 6 }, rng) {
            let mut files = sound.clone();
            files.get_mut(path).unwrap()[place] ^= 1 << rng.u8(..8);
            assert!(is_detected(&files, &model) || is_sleds(path), "{path:?} at {place}");
        }
    }
}

#[test]
fn a_short_or_missing_file_is_detected_or_harmless() {
    let ((sound, model), rng) = (sound_store(), &mut Rng::with_seed(2));
    for (path, bytes) in &sound {
        let mut files = sound.clone();
        for length in places_in(bytes, if is_sleds(path) { 10 } else { 1 }, rng) {
            files.insert(path.clone(), bytes[..length].to_vec());
            assert!(is_detected(&files, &model) || is_sleds(path), "{path:?} cut to {length}");
        }
        files.remove(path);
        assert!(is_detected(&files, &model) || is_sleds(path), "{path:?} removed");
    }
}

#[test]
fn intact_files_of_an_earlier_time_or_in_the_wrong_place_are_detected() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::default());
    extend(&open(folder.path()).unwrap(), &mut model, 0..1);
    let earlier = files_in(folder.path());
    extend(&open(folder.path()).unwrap(), &mut model, 1..2);
    let sound = files_in(folder.path());

    let mut files = sound.clone();
    files.retain(|path, _| !is_sleds(path));
    files.extend(earlier.into_iter().filter(|(path, _)| is_sleds(path)));
    assert!(is_detected(&files, &model));

    let mut tables = tables_in(folder.path());
    tables.sort_by_key(|table| sound[table].len());
    let mut files = sound.clone();
    files.insert(tables[0].clone(), sound[&tables[1]].clone());
    assert!(is_detected(&files, &model));
}

#[test]
fn a_store_that_does_not_open_loses_no_data() {
    let (folder, (mut files, _)) = (tempfile::tempdir().unwrap(), sound_store());
    files.insert("channel-0/sled/db".into(), Vec::new());
    files.retain(|path, _| !path.to_string_lossy().contains("snap."));
    write_files(folder.path(), &files);
    assert!(matches!(open(folder.path()), Err(StoreError::Damaged { .. })));
    let ours = |files: Files| files.into_iter().filter(|(path, _)| !is_sleds(path));
    assert!(ours(files_in(folder.path())).eq(ours(files)));
}

#[test]
fn after_a_failed_write_nothing_more_is_checkpointed() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::default());
    extend(&open(folder.path()).unwrap(), &mut model, 0..1);
    // A folder is in the way of the next table, or of the next seal.
    for obstacle in ["channel-0/000002.table", "FABREPLAY.next"] {
        let (channel, obstacle) = (open(folder.path()).unwrap(), folder.path().join(obstacle));
        fs::create_dir(&obstacle).unwrap();
        let failed = commit(&channel, &made_block(1, 1)).and_then(|()| channel.checkpoint(b"lost"));
        assert!(matches!(failed, Err(StoreError::Io { path, .. }) if path == obstacle));
        fs::remove_dir(&obstacle).unwrap();
        assert!(matches!(channel.checkpoint(b"lost"), Err(StoreError::Stopped { .. })));
        drop(channel);
        model.check(&open(folder.path()).unwrap()).unwrap();
    }
}
