//! The stored bytes are those of `docs/store-format.md`. A change here is a new format.

use xxhash_rust::xxh3::xxh3_64;

use super::contents::VALID;
use super::*;
use crate::ledger::KeyRef;

fn bytes(spaced_hex: &str) -> Vec<u8> {
    hex::decode(spaced_hex.split_whitespace().collect::<String>()).unwrap()
}

fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_small_block_is_stored_as_documented() {
    let update = |name, tx, value: Option<&[u8]>| Update {
        key: KeyRef::public("cc", name).to_key(),
        entry: Entry { value: value.map(Into::into), ..Entry::deleted(Version::new(7, tx)) },
    };
    let conflict = VerdictRecord {
        code: Code::MVCC_READ_CONFLICT,
        recorded: Some(Code::VALID),
        assumed: false,
        evidence: b"e".into(),
    };
    let block = MadeBlock {
        info: BlockInfo { number: 7, ..BlockInfo::default() },
        ids: vec![Some("ab".repeat(32)), Some("x".into())],
        verdicts: vec![VALID, conflict],
        updates: vec![
            update("ab", 0, Some(b"1")),
            update("a", 0, Some(b"2")),
            update("ab", 1, None),
        ],
    };
    let folder = tempfile::tempdir().unwrap();
    let channel = open(folder.path()).unwrap();
    commit(&channel, &block).unwrap();
    channel.checkpoint(b"").unwrap();
    drop(channel);
    let files = files_in(folder.path());

    let id = "ab".repeat(32);
    // The creator is empty, and this is how the SHA-256 of nothing begins.
    let signer = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4";
    let call = "00 00 00  00 00  00 00 00 00 00";
    let journal = bytes(&format!(
        "02  05 {id}  06 01 78
         01  00  14 {signer}  16 00 {call} 01 {call}  00
         00 00  05 0b 00 01 65"
    ));
    assert_eq!(files[Path::new("channel-0/journal")], journal);

    let state_page =
        bytes("00 0161 0700 02 0132  01 0162 0701 01 00  02 00 0700 02 0131  0000 0100");
    // The page's index follows it: its last record, its offset and length, and its checksum.
    let index = [bytes("01  02 6162 07 00  00 1a"), xxh3_64(&state_page).to_le_bytes().into()];
    let packed_id_page = bytes(&format!("00 20 {id} 07 00 00  0000 0100"));
    let text_id_page = bytes("00 09 0000000000000001 78 07 01 00  0000 0100");
    for part in [[state_page, index.concat()].concat(), packed_id_page, text_id_page] {
        assert!(tables_in(folder.path()).iter().any(|table| holds(&files[table], &part)));
    }

    let seal = String::from_utf8(files[Path::new("FABREPLAY")].clone()).unwrap();
    let (body, digest) = seal.split_at(seal.len() - 65);
    let start = "fabreplay store, format 1\n{\"mychannel\":{\"folder\":0,\"savepoint\":\"";
    assert!(body.starts_with(start), "{body}");
    assert_eq!(digest, format!("{}\n", blake3::hash(body.as_bytes())));
}
