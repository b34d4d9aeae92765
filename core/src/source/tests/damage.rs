//! Damage and torn tails in block files.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::build::*;
use super::*;
use crate::ledger::proto::wire::put_varint;
use crate::source::input::Input;

fn read(bytes: &[u8]) -> Vec<Item> {
    let input = Input::new(Box::new(Cursor::new(bytes.to_vec()))).unwrap();
    BlockReader::from_stream(Path::new("file").into(), input).map(Result::unwrap).collect()
}

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_varint(&mut bytes, value);
    bytes
}

fn with_prefix(chain: &Chain, number: usize, prefix: &[u8]) -> Vec<u8> {
    let mut records = chain.records.clone();
    records[number] = [prefix, &chain.bodies[number]].concat();
    records.concat()
}

fn both_kinds() -> [Chain; 2] {
    [Chain::new("c", 1), Chain::from_orderer("c", 1)]
}

#[test]
fn a_cut_anywhere_in_the_last_record_is_a_torn_tail() {
    for chain in both_kinds() {
        let (bytes, last) = (chain.records.concat(), chain.offset(5));
        for cut in last + 1..bytes.len() {
            assert_eq!(outline(read(&bytes[..cut])), format!("0-4 torn@{last}"), "{cut}");
        }
        let what = complaint(read(&bytes[..last + 9]));
        assert!(what.contains("last good block is 4") && what.ends_with(&format!("offset {last}")));
    }
}

#[test]
fn zeros_at_the_end_are_a_torn_tail() {
    let chain = Chain::new("c", 1);
    let (bytes, last) = (chain.records.concat(), chain.offset(5));
    for zeros in [1, 7, 200_000] {
        let filled = [&bytes[..], &vec![0; zeros]].concat();
        assert_eq!(outline(read(&filled)), format!("0-5 torn@{}", bytes.len()));
    }
    // The file grew to its new size, but only part of the record reached the disk.
    for written in 1..chain.records[5].len() - 30 {
        let mut filled = bytes.clone();
        filled[last + written..].fill(0);
        assert_eq!(outline(read(&filled)), format!("0-4 torn@{last}"), "{written}");
    }
}

#[test]
fn a_tail_that_does_not_begin_the_next_block_is_damage() {
    let (chain, other) = (Chain::new("c", 1), Chain::new("c", 2));
    let (bytes, end) = (chain.records[..4].concat(), chain.offset(4));
    let after_zeros = [&[0; 100][..], b"x"].concat();
    for tail in [b"some text", &chain.records[5][..99], &other.records[4][..99], &after_zeros] {
        assert_eq!(outline(read(&[&bytes, tail].concat())), format!("0-3 damage@{end}"));
    }
}

#[test]
fn only_the_last_file_can_be_torn() {
    let chain = Chain::new("c", 1);
    let cut = file("blockfile_000000", &chain.records.concat()[..chain.offset(3) - 5]);
    let source = folder([cut, chain.file("blockfile_000001", 3..6)]);
    assert_eq!(survey(source.path()), [format!("c: 0-1 damage@{} 3-5", chain.offset(2))]);

    let begun = file("blockfile_000001", &chain.records[3][..3]);
    let source = folder([chain.file("blockfile_000000", 0..3), begun]);
    assert_eq!(survey(source.path()), ["c: 0-2 torn@0"]);
}

#[test]
fn a_wrong_length_is_damage_and_its_block_still_arrives() {
    for chain in both_kinds() {
        for (number, before, after) in [(0, "", "0-5"), (3, "0-2 ", "3-5"), (5, "0-4 ", "5")] {
            let right = chain.bodies[number].len() as u64;
            let lengths = [0, 1, right - 1, right + 1, right + 5000, 500 << 20, u64::MAX];
            let mut prefixes = lengths.map(varint).to_vec();
            let [low, high] = varint(right)[..] else { panic!("the length takes two bytes") };
            prefixes.push(vec![low, high | 0x80, 0]);
            prefixes
                .extend((0..16).map(|bit| {
                    (u16::from_le_bytes([low, high]) ^ 1 << bit).to_le_bytes().to_vec()
                }));
            for prefix in prefixes {
                let copies = piped(&with_prefix(&chain, number, &prefix)).unwrap().copies;
                let expected = format!("{before}damage@{} {after}", chain.offset(number));
                assert_eq!(outline(items(&copies[0])), expected, "{prefix:x?}");
            }
        }
    }
}

#[test]
fn damage_names_its_cause_and_the_place_to_cut() {
    let chain = Chain::new("c", 1);
    let (length, offset) = (chain.bodies[2].len(), chain.offset(2));
    assert_eq!(
        complaint(read(&with_prefix(&chain, 2, &varint(9999)))),
        format!(
            "the record's length says 9999 bytes, but its block takes {length}; the safe place to \
             cut is offset {offset} of file, after block 1"
        )
    );
    let padded = [chain.records[2][0], chain.records[2][1] | 0x80, 0];
    assert!(complaint(read(&with_prefix(&chain, 2, &padded))).contains("written in 3 bytes"));
}

#[test]
fn reading_resumes_at_the_next_whole_record() {
    let chain = Chain::new("c", 1);
    let (before, after) = (chain.records[..2].concat(), chain.records[3..].concat());
    let record = &chain.records[2];
    let mut middles = vec![vec![0; 70_000], vec![0xff; 65_530], b"text".to_vec()];
    middles.extend([&record[..1], &record[..100], &record[40..]].map(<[u8]>::to_vec));
    for middle in middles {
        let bytes = [&before[..], &middle, &after].concat();
        assert_eq!(outline(read(&bytes)), format!("0-1 damage@{} 3-5", before.len()));
    }
}

#[test]
fn no_changed_bit_passes_for_a_torn_tail_or_goes_unseen() {
    for chain in both_kinds() {
        let bytes = chain.records.concat();
        for bit in chain.offset(4) * 8..bytes.len() * 8 {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            let items = read(&changed);
            let is_damaged = items.iter().any(|item| matches!(item, Item::Damage { .. }));
            let body = |item: &Item| match item {
                Item::Block(block, _) => Some(block.parts().to_record_body()),
                _ => None,
            };
            let bodies: Vec<_> = items.iter().filter_map(body).collect();
            assert!(is_damaged || (bodies.len() == 6 && bodies != chain.bodies), "bit {bit}");
        }
    }
}

#[test]
fn a_series_keeps_a_file_whose_start_is_ruined() {
    let chain = Chain::new("c", 1);
    let mut bytes = chain.records.concat();
    bytes[..50].fill(0xaa);
    let source = folder([file("blockfile_000000", bytes), file("blockfile_000001", "junk here")]);
    assert_eq!(survey(source.path()), ["c: damage@0 1-5 damage@0"]);
}

#[test]
fn broken_compression_is_damage_even_between_records() {
    let chain = Chain::new("c", 1);
    let (front, back) = (chain.records[..3].concat(), chain.records[3..].concat());
    for (name, pack) in [("xz", xz as fn(&[u8]) -> Vec<u8>), ("gzip", gzip), ("zstd", zstd)] {
        let whole = [pack(&front), pack(&back)].concat();
        assert_eq!(outline(read(&whole)), "0-5", "{name}");

        let cut = &whole[..pack(&front).len() + 8];
        assert_eq!(outline(read(cut)), format!("0-2 damage@{}", front.len()), "{name}");
        assert!(complaint(read(cut)).starts_with(&format!("the {name} data is cut short")));

        let mut wrong_checksum = whole;
        *wrong_checksum.last_mut().unwrap() ^= 1;
        assert!(complaint(read(&wrong_checksum)).contains("corrupt"), "{name}");
    }
}

#[test]
fn a_failing_disk_is_an_error_and_not_damage() {
    struct Failing;
    impl std::io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the disk failed"))
        }
    }
    let bytes = Chain::new("c", 1).records.concat();
    for stored in [xz(&bytes), gzip(&bytes), zstd(&bytes), bytes] {
        let half = Cursor::new(stored[..stored.len() / 2].to_vec());
        let input = Input::new(Box::new(std::io::Read::chain(half, Failing))).unwrap();
        let mut reader = BlockReader::from_stream(Path::new("file").into(), input);
        let stop = reader.find(|item| !matches!(item, Ok(Item::Block(..))));
        assert!(matches!(stop, Some(Err(SourceError::Io { .. }))), "{stop:?}");
        assert!(reader.next().is_none());
    }
}

type Splice = (Index, usize, Vec<u8>);

fn splices() -> impl Strategy<Value = Vec<Splice>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0x20), Just(0x80), Just(0xff)];
    prop::collection::vec((any::<Index>(), 0..12usize, prop::collection::vec(byte, 0..12)), 1..5)
}

fn spliced(mut bytes: Vec<u8>, splices: &[Splice]) -> Vec<u8> {
    for (at, removed, inserted) in splices {
        let at = at.index(bytes.len());
        bytes.splice(at..(at + removed).min(bytes.len()), inserted.iter().copied());
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_bytes_never_panic(form in 0..8usize, splices in splices()) {
        let chain = Chain::new("c", 1);
        let files = [chain.file("blockfile_000000", 0..6)];
        let plain = &files[0].1;
        let forms: [&dyn Fn() -> Vec<u8>; 8] = [
            &|| plain.clone(),
            &|| chain.singles[1].clone(),
            &|| xz(plain),
            &|| gzip(plain),
            &|| zstd(plain),
            &|| tar(&files),
            &|| gzip(&tar(&files)),
            &|| zip(&files),
        ];
        let source = folder([file("blockfile_000000", spliced(forms[form](), &splices))]);
        match discover(&[source.path().to_owned()]) {
            Ok(found) => prop_assert!(found.copies.iter().all(|copy| !items(copy).is_empty())),
            Err(error) => prop_assert!(error.to_string().contains("blockfile_000000"), "{error}"),
        }
    }

    #[test]
    fn damage_in_one_record_spares_those_two_away(splices in splices()) {
        let chain = Chain::new("c", 1);
        let mut records = chain.records.clone();
        records[2] = spliced(records[2].clone(), &splices);
        let outline = outline(read(&records.concat()));
        prop_assert!(outline.starts_with("0-") && outline.ends_with("-5"), "{outline}");
    }
}
