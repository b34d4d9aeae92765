//! Input that is not what it should be is named for what it is.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::build::*;
use super::*;
use crate::ledger::proto::{
    Config, ConfigEnvelope, ConfigGroup, ConfigValue, ConsensusType, Message, header_kind,
};
use crate::testing::{fixture, shared};

/// A real single block and a real block file.
fn originals() -> [Vec<u8>; 2] {
    let read = |path| fs::read(fixture("two-channels").join(path)).unwrap();
    let block_file = read("peer/chains/chains/assets/blockfile_000000.xz");
    [read("fetched/from-peer/assets_1.block"), liblzma::decode_all(&block_file[..]).unwrap()]
}

fn assert_named(bytes: &[u8], words: &str) {
    for name in ["saved", "blockfile_000000", "3.block"] {
        let refusal = refusal(folder([file(name, bytes)]).path());
        assert!(refusal.contains(name) && refusal.contains(words), "{refusal}");
    }
    assert!(piped(bytes).unwrap_err().to_string().contains(words));
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn text_conversions() {
    for bytes in originals() {
        let latin1: String = bytes.iter().map(|&byte| char::from(byte)).collect();
        let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
        assert_named(String::from_utf8_lossy(&bytes).as_bytes(), "EF BF BD");
        assert_named(latin1.as_bytes(), "valid UTF-8");
        assert_named(&utf16(&latin1), "UTF-16");
        assert_named(&lines.join(&b"\r\n"[..]), "CR LF");
    }
}

#[test]
fn base64_and_hex() {
    for bytes in originals() {
        let text = STANDARD.encode(&bytes);
        let lines: Vec<_> = text.as_bytes().chunks(76).collect();
        assert_named(&lines.join(&b'\n'), "as base64");
        assert_named(&utf16(&text), "as base64");
        assert_named(hex::encode(&bytes).as_bytes(), "as hex");
    }
}

#[test]
fn json() {
    assert_named(b"{\n\t\"data\": {\n\t\t\"data\": [\n\t\t\t{\"payload\": {}}]}}", "as JSON");
    assert_named(br#"{"header": {"number": "3", "previous_hash": "00"}}"#, "as JSON");
}

#[test]
fn a_git_lfs_pointer() {
    let pointer = file("blockfile_000000", "version https://git-lfs.github.com/spec/v1\n");
    assert!(refusal(folder([pointer]).path()).contains("Git LFS"));
}

#[test]
fn a_fabric_x_ledger() {
    let chain = |kind| {
        let value = &ConsensusType { kind, ..ConsensusType::default() }.encode();
        let values = [("ConsensusType", ConfigValue { value, ..ConfigValue::default() })].into();
        let groups = [("Orderer", ConfigGroup { values, ..ConfigGroup::default() })].into();
        let channel_group = Some(ConfigGroup { groups, ..ConfigGroup::default() });
        let config = Some(Config { sequence: 0, channel_group });
        let data = ConfigEnvelope { config, last_update: None }.encode();
        Chain::of(&envelope("c", header_kind::CONFIG, &data), &[])
    };
    assert!(piped(&chain("etcdraft").records.concat()).is_ok());
    for bytes in [chain("arma").records.concat(), chain("arma").singles.remove(0)] {
        assert!(refusal(folder([file("ledger", bytes)]).path()).contains("Fabric-X"));
    }
}

#[test]
fn a_converted_file_in_a_series_is_damage() {
    let chain = Chain::new("c", 1);
    let ruined = String::from_utf8_lossy(&chain.records[3..].concat()).into_owned();
    let source = folder([chain.file("blockfile_000000", 0..3), file("blockfile_000001", ruined)]);
    assert_eq!(survey(source.path()), ["c: 0-2 damage@0"]);
    assert!(complaint(items(&found(source.path()).copies[0])).contains("text conversion"));
}

#[test]
fn the_public_ledger_that_a_text_conversion_ruined() {
    let Some(path) = shared("public-ledgers/text-mangled") else { return };
    let refusal = refusal(&path);
    assert!(refusal.contains("blockfile_000000, offset 0: it went through a text conversion"));
}
