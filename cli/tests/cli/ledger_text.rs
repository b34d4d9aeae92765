//! Text from a ledger stays text: it steers no terminal, starts no formula and names no file.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fabreplay, json_of, text_of};

const HOSTILE: &str = "=1+1;@x/../../\u{1b}[2J\u{9b}\u{202e}\r\n-\",\0";

fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (content, mut out) = (parts.concat(), vec![number << 3 | 2]);
    let mut length = content.len();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    [out, vec![length as u8], content].concat()
}

/// Block 7, with a transaction that has that text wherever any fits: as a conflict, and as valid.
fn hostile_block() -> Vec<u8> {
    let text = |number| field(number, &[HOSTILE.as_bytes()]);
    let (identity, chaincode) = ([text(1), text(2)].concat(), [text(1), text(2), text(3)].concat());
    let signer = [field(1, &[&identity]), text(2)].concat();
    let channel =
        [&b"\x08\x03"[..], &text(4), &text(5), &field(7, &[&field(2, &[&chaincode])])].concat();

    let (read, range, write) =
        (field(1, &[&text(1)]), field(2, &[&text(1), &text(2)]), field(3, &[&text(1), &text(3)]));
    let private = field(3, &[&text(1), &field(2, &[&field(2, &[&text(1), &text(3)])])]);
    let sets = field(2, &[&text(1), &field(2, &[&read, &range, &write]), &private]);
    let definition = field(3, &[&text(1), &field(3, &[&text(1), &text(2), &text(3), &text(4)])]);
    let lscc = field(2, &[&field(1, &[b"lscc"]), &field(2, &[&definition])]);
    let event = field(2, &[&text(1), &text(2), &text(3), &text(4)]);
    let result = [
        field(1, &[&sets, &lscc]),
        event,
        field(3, &[&text(2), &text(3)]),
        field(4, &[&chaincode]),
    ]
    .concat();
    let endorsed =
        field(2, &[&field(1, &[&field(2, &[&result])]), &field(2, &[&field(1, &[&identity])])]);
    let call = field(
        1,
        &[&field(1, &[&field(1, &[&field(2, &[&chaincode]), &field(3, &[&text(1), &text(1)])])])],
    );
    let data = field(2, &[&field(1, &[&field(1, &[&signer]), &field(2, &[&call, &endorsed])])]);
    let payload = field(1, &[&field(1, &[&field(1, &[&channel]), &field(2, &[&signer])]), &data]);
    let envelope = field(1, &[&payload, &text(2)]);

    let header = field(1, &[b"\x08\x07", &field(2, &[&[1; 32]]), &field(3, &[&[2; 32]])]);
    let metadata = field(3, &[&field(1, &[]), &field(1, &[]), &field(1, &[&[11, 0]])]);
    [header, field(2, &[&envelope, &envelope]), metadata].concat()
}

fn saved() -> (TempDir, String) {
    let parent = TempDir::new().unwrap();
    let folder = parent.path().join("=\u{1b}[2J\u{202e}");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("\u{1b}[31m\n.block"), hostile_block()).unwrap();
    (parent, folder.to_str().unwrap().into())
}

#[test]
fn nothing_that_is_printed_can_steer_a_terminal() {
    let (_parent, ledger) = saved();
    let ledger = &ledger[..];
    for (arguments, status) in [
        (&["explain", ledger, "7:0"][..], 0),
        (&["explain", ledger, "=1+1"], 0),
        (&["explain", ledger, "\u{1b}[2J"], 2),
        (&["show", ledger], 0),
        (&["show", ledger, "--block"], 0),
        (&["show", ledger, "--tx", "7:0"], 0),
        (&["show", ledger, "--definitions"], 0),
        (&["diff", ledger, ledger], 0),
        (&["audit", ledger], 1),
    ] {
        for form in [&[][..], &["--json"]] {
            let text = text_of(fabreplay(arguments).args(form), status);
            let is_safe = |c: char| c == '\n' || matches!(c, ' '..='~');
            assert!(
                text.chars().all(is_safe) && !text.contains("\n-\""),
                "{arguments:?}: {text:?}"
            );
            assert!(text.contains("[2J"), "{arguments:?}: {text}");
        }
    }
    let shown = json_of(&mut fabreplay(&["show", ledger, "--tx", "7:0"]), 0);
    let action = &shown["transactions"][0]["actions"][0];
    assert_eq!(
        [&action["proposal"]["function"], &action["result"]["sets"][0]["writes"][0]["value"]],
        [HOSTILE; 2]
    );
}

#[test]
fn an_export_starts_no_formula_and_names_no_file_after_the_ledger() {
    let (parent, ledger) = saved();
    let out = parent.path().join("out");
    for format in ["csv", "jsonl"] {
        text_of(fabreplay(&["export", &ledger, "--format", format, "--out"]).arg(&out), 0);
    }
    assert_eq!([parent.path(), &out].map(|it| fs::read_dir(it).unwrap().count()), [2, 10]);
    for (table, column) in
        [("transactions", "txid"), ("reads", "key"), ("writes", "value"), ("events", "name")]
    {
        let [csv, lines] = ["csv", "jsonl"]
            .map(|it| fs::read_to_string(out.join(table).with_extension(it)).unwrap());
        assert!(
            [&csv, &lines]
                .iter()
                .all(|text| text.chars().all(|c| c == '\n' || matches!(c, ' '..='~')))
        );
        assert_eq!(csv.lines().count(), lines.lines().count() + 1);
        const NO_VERSION: &str = "-1";
        let mut cells = csv.split([',', ';', '\n']).map(|cell| cell.trim_start_matches(['"', ' ']));
        assert!(
            csv.contains(r"\x3d1+1;\x40x")
                && !cells.any(|cell| cell.starts_with(['=', '+', '-', '@']) && cell != NO_VERSION),
            "{csv}"
        );
        assert_eq!(
            serde_json::from_str::<Value>(lines.lines().next().unwrap()).unwrap()[column],
            HOSTILE
        );
    }
}
