//! Blocks inside archives.

use std::fs;

use super::build::*;
use super::*;

fn ledger() -> Files {
    let (a, b) = (Chain::new("a", 1), Chain::new("b", 1));
    let mut files = vec![
        file("peer/index/000001.log", [7; 9000]),
        file("peer/chaincodes/basic.tar.gz", gzip(&tar(&[file("metadata.json", "{}")]))),
        file("peer/a/blockfile_000001.zst", zstd(&a.records[3..].concat())),
        a.file("peer/a/blockfile_000000", 0..3),
    ];
    files.extend(b.fetched("fetched/#.pb", 0..6));
    files
}

fn every_form(files: &Files) -> [Vec<u8>; 5] {
    let plain = tar(files);
    [gzip(&plain), xz(&plain), zstd(&plain), plain, zip(files)]
}

#[test]
fn an_archive_reads_as_its_folder_does() {
    for bytes in every_form(&ledger()) {
        let source = folder([file("backup", bytes)]);
        assert_eq!(survey(source.path()), ["a: 0-5", "b: 0-5"]);
        let Discovery { copies, skipped, .. } = found(source.path());
        assert_eq!(copies[0].path, source.path().join("backup/peer/a"));
        assert_eq!(skipped, [""; 0]);
    }
}

#[test]
fn a_tar_archive_or_a_single_block_can_be_piped() {
    let outlines = |bytes: &[u8]| -> Vec<_> {
        piped(bytes).unwrap().copies.iter().map(|copy| outline(items(copy))).collect()
    };
    assert_eq!(outlines(&gzip(&tar(&ledger()))), ["0-5", "0-5"]);
    assert_eq!(outlines(&Chain::new("c", 1).singles[4]), ["4"]);
    assert!(piped(&zip(&ledger())).unwrap_err().to_string().contains("cannot be streamed"));
}

#[test]
fn an_archive_that_breaks_off_among_blocks_is_refused() {
    let large = Chain::of(&envelope("c", 3, &[1; 3000]), &[b"signature"]);
    let plain = tar(&[large.file("blockfile_000000", 0..6)]);
    let mut wrong_checksum = gzip(&plain);
    *wrong_checksum.last_mut().unwrap() ^= 1;
    for bytes in [&plain[..20_000], &gzip(&plain[..20_000]), &wrong_checksum] {
        let source = folder([file("backup", bytes), large.file("other/blockfile_000000", 0..6)]);
        assert!(refusal(source.path()).starts_with("cannot read the archive "));
    }
}

#[test]
fn a_broken_archive_that_shows_no_blocks_counts_as_unread_unless_it_was_named() {
    let source =
        folder([file("old.zip", &zip(&ledger())[..99]), Chain::new("c", 1).file("c", 0..6)]);
    assert_eq!(found(source.path()).unread, [refusal(&source.path().join("old.zip"))]);
}

#[test]
fn entry_names_cannot_lead_out_of_the_archive() {
    let chain = Chain::new("c", 1);
    let files = vec![chain.file("../../out/blockfile_000000", 0..3), chain.file("/out/next", 3..6)];
    for bytes in every_form(&files) {
        let source = folder([file("backup", bytes)]);
        assert_eq!(survey(source.path()), ["c: 0-5"]);
        assert_eq!(found(source.path()).copies[0].path, source.path().join("backup/out"));
        assert_eq!(fs::read_dir(source.path()).unwrap().count(), 1);
    }
}

#[test]
fn two_entries_under_one_name_are_both_read() {
    let (peer, orderer) = (Chain::new("c", 1), Chain::from_orderer("c", 1));
    let files = [peer.fetched("#.block", 0..6), orderer.fetched("#.block", [2])].concat();
    assert_eq!(survey(folder([file("backup", tar(&files))]).path()), ["c: 0-5", "c: 0-2"]);
}

#[test]
fn an_archive_that_expands_too_far_is_refused() {
    let files = vec![file("blockfile_000000", vec![0; 2 << 20])];
    for bytes in [gzip(&tar(&files)), zip(&files)] {
        let source = folder([file("bomb", bytes)]);
        let mut listing = Listing::new(Bound { free_bytes: 1 << 20, ratio: 200 });
        let error = listing.add_argument(&source.path().join("bomb")).unwrap_err();
        assert!(error.to_string().ends_with("more than 200 times its size"), "{error}");
    }
}

#[test]
fn an_archive_inside_another_is_named() {
    let source = folder([file("outer", tar(&[file("inner", zip(&ledger()))]))]);
    assert!(refusal(source.path()).contains("outer/inner: an archive inside another"));
}
