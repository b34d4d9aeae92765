//! Ledgers that real nodes wrote.

use std::fs;

use super::*;
use crate::testing::{blocks_of, fixture, shared};

#[test]
fn blocks_have_the_hashes_that_the_peer_recorded() {
    for (ledger, table) in [
        ("codes-v2/peer", "codes-v2/commit-hashes.tsv"),
        ("bft-v3/orderer", "bft-v3/commit-hashes.tsv"),
        ("two-channels/fetched/from-peer", "two-channels/assets.commit-hashes.tsv"),
        ("two-channels/peer/chains/chains/documents", "two-channels/documents.commit-hashes.tsv"),
    ] {
        let table = fs::read_to_string(fixture(table)).unwrap();
        let recorded: Vec<_> = table.lines().skip(1).filter_map(|l| l.split('\t').nth(2)).collect();
        let blocks = blocks_of(&fixture(ledger));
        let hashes: Vec<_> = blocks.iter().map(|block| hex::encode(block.parts().hash())).collect();
        assert_eq!(hashes, recorded, "{ledger}");
    }
}

#[test]
fn every_copy_of_every_channel_is_found() {
    let root = fixture("two-channels");
    let Discovery { copies, skipped, .. } = found(&root);
    let describe = |copy: &ChainCopy| {
        let path = copy.path.strip_prefix(&root).unwrap().display();
        format!("{} {path} {:?} flags={}", copy.channel, copy.layout, copy.has_flags)
    };
    assert_eq!(
        copies.iter().map(describe).collect::<Vec<_>>(),
        [
            "assets fetched/from-orderer SingleBlocks flags=false",
            "assets fetched/from-peer SingleBlocks flags=true",
            "assets orderer/chains/assets BlockFiles flags=false",
            "assets peer/chains/chains/assets BlockFiles flags=true",
            "documents orderer/chains/documents BlockFiles flags=false",
            "documents peer/chains/chains/documents BlockFiles flags=true",
        ]
    );
    let [note] = &skipped[..] else { panic!("{skipped:?}") };
    assert!(note.contains("from-orderer") && note.contains("taken from another copy"), "{note}");
}

#[test]
fn a_partial_copy_keeps_its_own_files_and_borrows_the_rest() {
    let copies = found(&fixture("two-channels/fetched")).copies;
    let own: Vec<_> = (items(&copies[0]).into_iter())
        .filter(|item| matches!(item, Item::Block(_, at) if at.file.starts_with(&copies[0].path)))
        .collect();
    assert_eq!(outline(own), "0 4-5 7");
    assert_eq!(outline(items(&copies[0])), "0-7");
    assert_eq!(survey(&fixture("two-channels/fetched/from-orderer")), ["assets: 0 4-5 7"]);
}

#[test]
fn a_peer_that_joined_from_a_snapshot_is_a_copy_of_its_own() {
    let copies = discover(&[fixture("codes-v2/peer"), fixture("from-snapshot-v2")]).unwrap().copies;
    let [whole, joined] = &copies[..] else { panic!("{copies:?}") };
    let last_block_hash = blocks_of(&whole.path)[45].parts().hash().to_vec();
    assert_eq!(whole.joined_from, None);
    assert_eq!(joined.joined_from, Some(JoinedFrom { last_block: 45, last_block_hash }));
    assert_eq!((whole.first_block, joined.first_block), (Some(0), Some(46)));
}

#[test]
fn reading_can_start_at_a_later_file_and_progress_ends_at_the_size() {
    let copy = found(&fixture("two-channels/peer/chains/chains/documents")).copies.remove(0);
    let mut reader = copy.read(11).unwrap();
    let first_file = fs::metadata(copy.path.join("blockfile_000000.xz")).unwrap();
    assert_eq!(reader.bytes_done(), first_file.len());
    assert_eq!(outline(reader.by_ref().map(Result::unwrap)), "11-13");
    assert_eq!(Some(reader.bytes_done()), copy.size_bytes);
    assert!(
        matches!(copy.read(10).unwrap().next(), Some(Ok(Item::Block(b, _))) if b.number() == 0)
    );
}

#[test]
fn a_folder_without_blocks_is_refused() {
    assert!(refusal(&fixture("codes-v2/snapshots")).starts_with("no readable blocks in "));
    assert!(refusal(&fixture("absent")).starts_with("cannot read "));
}

#[test]
fn public_ledgers_have_the_blocks_that_their_list_gives() {
    let Some(root) = shared("public-ledgers") else { return };
    let list = fs::read_to_string(root.join("README.md")).unwrap();
    let mut checked = 0;
    for row in list.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()) {
        let count = |column: usize| row.get(column)?.split(' ').next()?.parse::<usize>().ok();
        let Some(expected) = count(6).zip(count(7)) else { continue };
        let mut copies = found(&root.join(row[1])).copies;
        copies.retain(|copy| copy.channel != "system-channel");
        assert_eq!(copies.len(), 1 + usize::from(row[9].contains("the same chain")), "{}", row[1]);
        for copy in copies {
            let blocks = blocks_of(&copy.path);
            let transactions = blocks.iter().map(|block| block.parts().envelopes.len()).sum();
            assert_eq!((blocks.len(), transactions), expected, "{}", row[1]);
            assert!(blocks.is_sorted_by_key(Block::number), "{}", row[1]);
        }
        checked += 1;
    }
    assert_eq!(checked, 26);
}
