//! The expected results are those of Go's `google.golang.org/protobuf`.

use super::*;

fn bytes(spaced_hex: &str) -> Vec<u8> {
    hex::decode(spaced_hex.replace(' ', "")).unwrap()
}

#[test]
fn unknown_fields_and_wrong_wire_types_are_skipped() {
    for skipped in ["08 05", "0d 01020304", "09 0102030405060708", "7a 01 ff", "1b 23 08 01 24 1c"]
    {
        let input = bytes(&format!("0a 01 61 {skipped}"));
        assert_eq!(Envelope::decode(&input).unwrap().payload, b"a", "{skipped}");
    }
}

#[test]
fn broken_wire_data_is_refused() {
    let eleven_byte_varint = "08 ffffffffffffffffff 02";
    let field_number_too_large = "8080808010 00";
    for broken in [
        "00 00",
        "0e",
        "0f",
        "0c",
        "1b 24",
        "1b",
        "0a 02 61",
        eleven_byte_varint,
        field_number_too_large,
    ] {
        assert!(Envelope::decode(&bytes(broken)).is_err(), "{broken}");
    }
}

#[test]
fn padded_varints_are_accepted() {
    assert_eq!(Envelope::decode(&bytes("8a00 8100 61")).unwrap().payload, b"a");
}

#[test]
fn the_last_scalar_wins_and_messages_merge() {
    let input = bytes("0a 01 61 12 02 0807 0a 00 12 02 1009");
    let version = Some(VersionMessage { block: 7, tx: 9 });
    assert_eq!(Read::decode(&input), Ok(Read { key: "", version }));
}

#[test]
fn an_empty_message_differs_from_an_absent_one() {
    assert_eq!(Read::decode(&bytes("12 00")).unwrap().version, Some(VersionMessage::default()));
    assert_eq!(Read::decode(&[]).unwrap().version, None);
}

#[test]
fn overwritten_text_must_still_be_utf8() {
    assert_eq!(Read::decode(&bytes("0a 01 ff 0a 01 61")), Err(DecodeError::NotUtf8));
}

#[test]
fn a_oneof_merges_only_an_unbroken_run_of_one_member() {
    let out_of = |n, count| Some(RuleForm::OutOf(OutOf { n, rules: vec![Rule::default(); count] }));
    for (input, form) in [
        ("08 00", Some(RuleForm::SignedBy(0))),
        ("12 02 0802 12 02 1200", out_of(2, 1)),
        ("12 02 0802 08 00 12 02 1200", out_of(0, 1)),
        ("12 02 0802 0a 00", out_of(2, 0)),
    ] {
        assert_eq!(Rule::decode(&bytes(input)).unwrap().form, form, "{input}");
    }
    assert_eq!(Rule { form: Some(RuleForm::SignedBy(0)) }.encode(), bytes("08 00"));
}

#[test]
fn a_later_map_entry_replaces_the_earlier() {
    let input = bytes("1a 07 0a0161 1202 0805 1a 03 0a0161");
    assert_eq!(ConfigGroup::decode(&input).unwrap().values["a"], ConfigValue::default());
}

#[test]
fn a_long_embedded_message_gets_a_long_length() {
    let header = Some(Header { channel_header: &[7; 200], signature_header: &[] });
    let encoded = Payload { header, data: b"d" }.encode();
    assert_eq!(encoded, [&bytes("0a cb01 0a c801")[..], &[7; 200], &bytes("12 01 64")].concat());
}

#[test]
fn endless_nesting_is_an_error_and_not_a_crash() {
    let mut group = Vec::new();
    for _ in 0..5_000 {
        let mut outer = Vec::new();
        wire::put_nested_field(&mut outer, 2, |entry| wire::put_bytes_field(entry, 2, &group));
        group = outer;
    }
    assert_eq!(ConfigGroup::decode(&group), Err(DecodeError::TooDeep));
}
