//! `explain`, `show`, `export` and `diff`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{PROGRAM, block_file, checkout, fabreplay, json_of, saved, text_of};

const ASSETS: &str = "fixtures/two-channels/peer/chains/chains/assets";

/// `STORE` in a line stands for `store`.
fn transcript(store: &TempDir, lines: &[&str], status: i32) -> String {
    let store = store.path().to_str().unwrap();
    let answer = |line: &&str| {
        let arguments: Vec<_> =
            line.split(' ').map(|word| if word == "STORE" { store } else { word }).collect();
        format!(
            "$ {line}\n{}\n",
            text_of(&mut fabreplay(&arguments), status).replace(store, "STORE")
        )
    };
    lines.iter().map(answer).collect()
}

#[test]
fn answers_for_a_person_and_for_a_script() {
    let store = TempDir::new().unwrap();
    text_of(fabreplay(&["replay", "fixtures/codes-v2/peer", "--store"]).arg(store.path()), 0);
    let questions = [
        "explain 11",
        "explain STORE 8:1 16:28 68:0 14:1",
        "show STORE",
        "show fixtures/two-channels/fetched/from-peer/assets_5.block --block",
        "show fixtures/two-channels/peer --channel assets --definitions",
        "show fixtures/codes-v2/peer --no-replay --tx 25:1",
        "diff STORE fixtures/from-snapshot-v2/peer",
    ];
    insta::assert_snapshot!("text", transcript(&store, &questions, 0));
    let as_json = questions.map(|line| format!("{line} --json"));
    insta::assert_snapshot!("json", transcript(&store, &as_json.each_ref().map(String::as_str), 0));

    let repeated = json_of(fabreplay(&["explain"]).arg(store.path()).arg("22:1"), 0);
    let id = &repeated["transactions"][0]["txid"].as_str().unwrap()[..8];
    let uses = json_of(fabreplay(&["explain"]).arg(store.path()).arg(id), 0);
    let places = uses["transactions"].as_array().unwrap().iter().map(|it| &it["position"]);
    let places: Vec<_> = places.map(|it| format!("{}:{}", it["block"], it["tx"])).collect();
    assert_eq!(places, ["22:0", "22:1", "22:2", "23:0"]);

    let mistakes = [
        "explain STORE",
        "explain STORE 8:99",
        "explain STORE 85:0",
        "explain STORE 0x12",
        "explain STORE ab",
        "show fixtures/two-channels/peer --config",
        "show fixtures/two-channels/fetched/from-peer/assets_6.block --config",
        "export STORE reads writes",
        "export STORE blocks --from 5 --through 4",
        "export fixtures/from-snapshot-v2/peer state",
        "diff STORE fixtures/plugin-v2/peer",
    ];
    insta::assert_snapshot!("errors", transcript(&store, &mistakes, 2));
}

#[test]
fn copies_that_part_exit_1_and_a_look_at_the_wrong_one_warns() {
    let mut bytes = block_file("two-channels", "assets");
    // The last block ends with its flags, an empty slot, and the commit hash.
    let flag = bytes.len() - 37;
    assert_eq!(bytes[flag + 1..][..4], [0, 34, 0x0a, 32]);
    bytes[flag] = 22;
    let (_folder, doctored) = saved(&bytes);
    let result = json_of(fabreplay(&["diff"]).arg(&doctored).arg(ASSETS), 1);
    let (channel, difference) = (&result["channels"][0], &result["channels"][0]["difference"]);
    assert_eq!(
        [&result["outcome"], &channel["right"], &difference["block"], &difference["in_a"]],
        [&json!("findings"), &json!("B"), &json!(7), &json!("BAD_RWSET")]
    );
    assert!(
        text_of(fabreplay(&["diff", ASSETS]).arg(&doctored), 1)
            .contains("\nA is right. B is wrong at block 7")
    );
    for (command, rest) in
        [("show", &[][..]), ("show", &["--block"]), ("explain", &["7:0"]), ("export", &["blocks"])]
    {
        let text = text_of(fabreplay(&[command]).arg(&doctored).args(rest), 0);
        assert!(text.contains("the ledger has 1 finding"), "{text}");
    }
}

#[test]
fn a_pin_that_fails_leaves_no_answer() {
    let lone = "fixtures/two-channels/fetched/from-peer/assets_7.block";
    let shown = json_of(&mut fabreplay(&["show", lone, "--block"]), 0);
    let pins =
        [(shown["hash"].as_str().unwrap(), 0), (shown["previous_hash"].as_str().unwrap(), 1)];
    for (ledger, (hash, status)) in
        [ASSETS, lone].into_iter().flat_map(|it| pins.map(|pin| (it, pin)))
    {
        for rest in
            [&["show", ledger][..], &["explain", ledger, "7:0"], &["export", ledger, "blocks"]]
        {
            let ended =
                fabreplay(rest).args(["--expect", &format!("7:{hash}")]).assert().code(status);
            assert_eq!(ended.get_output().stdout.is_empty(), status == 1, "{rest:?}");
        }
    }
}

#[test]
fn a_ledger_may_be_several_paths() {
    let singles: Vec<_> = (0..=7)
        .map(|n| format!("fixtures/two-channels/fetched/from-peer/assets_{n}.block"))
        .collect();
    for (command, word) in [("explain", "7:0"), ("export", "writes")] {
        let of_singles = text_of(fabreplay(&[command]).args(&singles).arg(word), 0);
        assert_eq!(of_singles, text_of(&mut fabreplay(&[command, ASSETS, word]), 0));
        text_of(fabreplay(&[command]).args(&singles), 2);
    }
    let misspelt = text_of(&mut fabreplay(&["export", ASSETS, "write"]), 2);
    assert!(misspelt.contains(r#""write" is no table"#), "{misspelt}");
}

#[test]
fn a_store_warns_of_the_damage_that_it_ends_at() {
    let (mut bytes, store) = (block_file("two-channels", "assets"), TempDir::new().unwrap());
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    let (_folder, damaged) = saved(&bytes);
    text_of(fabreplay(&["replay"]).arg(damaged).arg("--store").arg(store.path()), 1);
    for (command, rest) in [("show", &[][..]), ("state", &["_lifecycle"]), ("diff", &[ASSETS])] {
        let text = text_of(fabreplay(&[command]).arg(store.path()).args(rest), 0);
        assert!(text.contains("could add no more to the store: block 4, data-hash"), "{text}");
    }
}

#[test]
fn a_piped_block_file_is_read_like_a_saved_one() {
    let ask = |ledger| fabreplay(&["export", ledger, "writes"]);
    let piped = text_of(ask("-").write_stdin(block_file("two-channels", "assets")), 0);
    assert_eq!(piped, text_of(&mut ask(ASSETS), 0));
}

#[test]
fn an_export_writes_a_file_for_each_table_and_replaces_none() {
    let out = TempDir::new().unwrap();
    let export = |format| {
        let mut command = fabreplay(&["export", ASSETS, "--format", format, "--out"]);
        command.arg(out.path().join("tables"));
        command
    };
    text_of(&mut export("csv"), 0);
    text_of(&mut export("jsonl"), 0);
    let read = |name: &str| fs::read_to_string(out.path().join("tables").join(name)).unwrap();
    let mut samples = String::new();
    for table in ["blocks", "transactions", "reads", "writes", "events", "state"] {
        let (csv, lines) = (read(&format!("{table}.csv")), read(&format!("{table}.jsonl")));
        assert_eq!(csv.lines().count(), lines.lines().count() + 1, "{table}");
        let names = |line| {
            Vec::from_iter(
                serde_json::from_str::<Value>(line).unwrap().as_object().unwrap().keys().cloned(),
            )
        };
        assert!(
            lines.lines().all(|line| names(line) == names(lines.lines().next().unwrap())),
            "{table}"
        );
        assert!(!lines.contains(":null"), "{table}");
        let ends = [csv.lines().next(), csv.lines().skip(1).last(), lines.lines().last()];
        samples += &format!("{table}\n{}\n", ends.map(Option::unwrap_or_default).join("\n"));
    }
    insta::assert_snapshot!("tables", samples);

    fs::write(out.path().join("tables/state.csv"), "mine").unwrap();
    fs::remove_file(out.path().join("tables/blocks.csv")).unwrap();
    assert!(text_of(&mut export("csv"), 2).contains("it exists"));
    assert_eq!(
        (fs::read_dir(out.path().join("tables")).unwrap().count(), read("state.csv")),
        (11, "mine".into())
    );
}

#[test]
fn an_export_ends_quietly_when_its_reader_does() {
    let mut child = Command::new(PROGRAM);
    child.current_dir(checkout()).args([
        "export",
        "fixtures/codes-v2/peer",
        "writes",
        "--no-replay",
    ]);
    let mut child = child.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let header = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(
        (&header[..9], ended.status.code(), ended.stderr),
        ("block,tx,", Some(0), Vec::new())
    );
}
