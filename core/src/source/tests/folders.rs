//! Which files make one copy.

use std::fs;

use super::build::*;
use super::*;

fn surveyed(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<String> {
    survey(folder(files).path())
}

#[test]
fn files_are_known_by_content_and_strays_pass_in_silence() {
    let (a, b) = (Chain::new("a", 1), Chain::new("b", 1));
    let mut files = b.fetched("deep/er/x#", 0..6);
    files.extend([
        (String::from("z.txt"), gzip(&a.records[..2].concat())),
        a.file("y.bin", 2..6),
        file("README", "two  spaces ".repeat(500)),
        file("index/LOCK", ""),
        file("deep/er/._x0.block", b"\0\x05\x16\x07"),
        file("._blockfile_000000", b"\0\x05\x16\x07"),
        file("deep/er/update.pb", envelope("b", 2, b"update")),
    ]);
    let source = folder(files);
    assert_eq!(survey(source.path()), ["a: 0-5", "b: 0-5"]);
    assert_eq!(found(source.path()).skipped, [""; 0]);
}

#[test]
fn folders_of_block_files_join_where_the_hashes_link() {
    let (chain, other) = (Chain::new("c", 1), Chain::new("c", 2));
    let first = chain.file("old/blockfile_000000", 0..3);
    let with = |second| surveyed([first.clone(), second]);
    assert_eq!(with(chain.file("new/blockfile_000001", 3..6)), ["c: 0-5"]);
    assert_eq!(with(other.file("new/blockfile_000001", 3..6)), ["c: 3-5", "c: 0-2"]);
    assert_eq!(with(chain.file("new/blockfile_000000", 0..6)), ["c: 0-5", "c: 0-2"]);
    let orderer = Chain::from_orderer("c", 1);
    assert_eq!(with(orderer.file("new/blockfile_000001", 3..6)), ["c: 3-5", "c: 0-2"]);
}

#[test]
fn a_gap_or_a_break_in_one_folder_stays_in_the_copy() {
    let (chain, other) = (Chain::new("c", 1), Chain::new("d", 2));
    let first = chain.file("blockfile_000000", 0..2);
    assert_eq!(surveyed([first.clone(), chain.file("blockfile_000002", 4..6)]), ["c: 0-1 4-5"]);
    assert_eq!(surveyed([first.clone(), chain.file("later", 4..6)]), ["c: 0-1 4-5"]);
    assert_eq!(surveyed([first, other.file("blockfile_000001", 0..3)]), ["c: 0-1 0-2"]);
}

#[test]
fn a_backup_beside_a_block_file_is_a_copy_with_its_own_path() {
    let chain = Chain::new("c", 1);
    let source = folder([
        chain.file("blockfile_000000", 0..6),
        chain.file("blockfile_000000.bak", 0..4),
        file("blockfile_000000.xz", xz(&chain.records[..5].concat())),
    ]);
    assert_eq!(survey(source.path()), ["c: 0-5", "c: 0-3", "c: 0-4"]);
    assert!(found(source.path()).copies.is_sorted_by(|a, b| a.path < b.path));
}

#[test]
fn single_blocks_may_repeat_and_overlap() {
    let chain = Chain::new("c", 1);
    let repeated = [chain.fetched("#.pb", 0..6), chain.fetched("again-#.pb", 2..4)];
    assert_eq!(surveyed(repeated.concat()), ["c: 0-5"]);
    let overlapping = [chain.fetched("a/#", 0..3), chain.fetched("b/#", 2..6)];
    assert_eq!(surveyed(overlapping.concat()), ["c: 0-5"]);
    assert_eq!(surveyed(chain.fetched("#/block", 0..6)), ["c: 0-5"]);
    let twice = [chain.fetched("a/#", 0..6), chain.fetched("b/#", 0..6)];
    assert_eq!(surveyed(twice.concat()), ["c: 0-5", "c: 0-5"]);
}

#[test]
fn two_chains_of_one_channel_are_never_mixed() {
    let (one, two) = (Chain::new("c", 1), Chain::new("c", 2));
    let apart = [one.fetched("a/#", 0..3), two.fetched("b/#", 3..6)];
    assert_eq!(surveyed(apart.concat()), ["c: 0-2", "c: 3-5"]);

    let names = |order: [usize; 6]| order.map(|n| format!("{}", n * 7 % 12));
    let named = |chain: &Chain, order| names(order).into_iter().zip(chain.singles.clone());
    let mixed = named(&one, [0, 1, 2, 3, 4, 5]).chain(named(&two, [11, 10, 9, 8, 7, 6]));
    let source = folder(mixed);
    assert_eq!(survey(source.path()), ["c: 0-5", "c: 0-5"]);
    for copy in found(source.path()).copies {
        let data_hash = |item| match item {
            Item::Block(block, _) => block.parts().header.data_hash.to_vec(),
            other => panic!("{other:?}"),
        };
        let hashes: Vec<_> = items(&copy).into_iter().map(data_hash).collect();
        assert!(hashes.iter().all(|hash| *hash == hashes[0]));
    }
}

#[test]
fn a_repeat_with_other_bytes_is_read_too() {
    let chain = Chain::new("c", 1);
    let mut edited = chain.singles[3].clone();
    *edited.last_mut().unwrap() ^= 1;
    let source = folder([chain.fetched("#.block", 0..6), vec![file("edited", edited)]].concat());
    assert_eq!(survey(source.path()), ["c: 0-5", "c: 0-3"]);
    let last = items(&found(source.path()).copies[1]).pop();
    assert!(matches!(last, Some(Item::Block(_, at)) if at.file.ends_with("edited")));
}

#[test]
fn a_bad_single_block_among_good_ones_is_damage() {
    let chain = Chain::new("c", 1);
    let cut = &chain.singles[2][..200];
    let run_together = chain.singles[2..4].concat();
    for bad in [cut, &cut[..30], b"Error: not found", &xz(&chain.singles[2])[..40], &run_together] {
        let mut files = chain.fetched("c_#.pb", 0..6);
        files[2].1 = bad.to_vec();
        assert_eq!(surveyed(files), ["c: 0-1 damage@0 3-5"]);
    }
}

#[test]
fn empty_files_are_a_warning_at_most() {
    let chain = Chain::new("c", 1);
    let source = folder([
        chain.file("c/blockfile_000000", 0..6),
        file("c/blockfile_000001", ""),
        file("unused/blockfile_000000", ""),
    ]);
    assert_eq!(survey(source.path()), ["c: 0-5"]);
    let [warning] = &found(source.path()).skipped[..] else { panic!("one warning") };
    assert!(warning.contains("unused: it is empty"), "{warning}");
    assert!(refusal(&source.path().join("unused")).contains("it is empty"));
}

#[test]
fn a_channel_without_a_harmless_name_takes_its_folder_s() {
    for name in ["", "../../etc", "\x1b[2J"] {
        let files = [Chain::new(name, 1).file("chains/named/blockfile_000000", 0..6)];
        assert_eq!(surveyed(files), ["named: 0-5"]);
    }
}

#[test]
fn file_names_are_escaped_in_messages() {
    let at = Location { file: Path::new("é\x1b[2J\n").into(), offset: 7 };
    assert_eq!(at.to_string(), r"é\u{1b}[2J\n, offset 7");
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_nothing_is_found_twice() {
    use std::os::unix::fs::symlink;

    let elsewhere = folder([Chain::new("b", 1).file("blockfile_000000", 0..6)]);
    let source = folder([Chain::new("a", 1).file("a/blockfile_000000", 0..6)]);
    let root = source.path();
    symlink(root, root.join("a/loop")).unwrap();
    symlink(elsewhere.path(), root.join("b")).unwrap();
    symlink("nowhere", root.join("dangling")).unwrap();
    assert_eq!(survey(root), ["a: 0-5", "b: 0-5"]);
    let overlapping = [root.join("a/blockfile_000000"), root.to_owned(), root.join("a")];
    assert_eq!(discover(&overlapping).unwrap().copies.len(), 2);

    symlink("nowhere", root.join("a/blockfile_000001")).unwrap();
    assert!(refusal(root).starts_with("cannot read "));
}

#[test]
fn a_file_that_grows_after_discovery_is_read_to_its_new_end() {
    let chain = Chain::new("c", 1);
    let source = folder([chain.file("blockfile_000000", 0..3)]);
    let copy = found(source.path()).copies.remove(0);
    fs::write(source.path().join("blockfile_000000"), chain.records.concat()).unwrap();
    assert_eq!(outline(items(&copy)), "0-5");
}

#[test]
fn a_stream_is_read_once() {
    fn can_cross_threads<T: Send + Sync, R: Send>(_: &T, _: &R) {}

    let bytes = Chain::new("c", 1).records.concat();
    let copy = piped(&bytes).unwrap().copies.remove(0);
    assert_eq!((copy.layout, copy.has_flags, copy.size_bytes), (Layout::Stream, true, None));
    let mut reader = copy.read(0).unwrap();
    can_cross_threads(&copy, &reader);
    assert_eq!(outline(reader.by_ref().map(Result::unwrap)), "0-5");
    assert_eq!(reader.bytes_done(), bytes.len() as u64);
    assert!(copy.read(0).unwrap_err().hint().is_some_and(|hint| hint.contains("save")));
}
