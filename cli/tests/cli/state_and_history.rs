use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{PROGRAM, block_file, fabreplay, json_of, saved, text_of};

const CODES: &str = "fixtures/codes-v2/peer";

fn store_of(source: &str) -> TempDir {
    let store = TempDir::new().unwrap();
    text_of(fabreplay(&["replay", source, "--store"]).arg(store.path()), 0);
    store
}

/// `line` is a command and what follows its LEDGER, with no space inside an argument.
fn ask(store: &TempDir, line: &str) -> assert_cmd::Command {
    let (command, arguments) = line.split_once(' ').unwrap();
    let mut command = fabreplay(&[command]);
    command.arg(store.path()).args(arguments.split(' '));
    command
}

fn transcript(store: &TempDir, lines: &[&str], status: i32) -> String {
    let answer = |line| format!("$ {line}\n{}\n", text_of(&mut ask(store, line), status));
    lines.iter().copied().map(answer).collect()
}

#[test]
fn answers_for_a_person_and_for_a_script() {
    let store = store_of(CODES);
    let questions = [
        r#"state ranges --prefix ["own","ann"]"#,
        r#"state ranges ["own","ann","2"] --at 15"#,
        "state both --prefix s --limit 3 --at 34",
        "state either bin",
        "state private --collection brief --at 44",
        "history both s4 --failed --through 32",
        "history both s4 --oldest-first --from 32 --limit 2",
        "history private --collection brief --from 44",
        "state privat",
        "history private k --collection breif",
    ];
    insta::assert_snapshot!("text", transcript(&store, &questions, 0));
    let in_json = questions[..8].iter().map(|line| format!("{line} --json")).collect::<Vec<_>>();
    let in_json: Vec<_> = in_json.iter().map(String::as_str).collect();
    insta::assert_snapshot!("json", transcript(&store, &in_json, 0));
}

#[test]
fn mistakes_exit_2_and_say_what_to_do() {
    let mistakes = [
        "state both --at 85",
        "history both --from 9 --through 8",
        "state both --channel other",
        r"state both DOMAIN\user",
        r#"state both ["own",ann]"#,
        "state private --collection brief --hash 12ab",
        "state private --collection brief --prefix a",
    ];
    insta::assert_snapshot!("errors", transcript(&store_of(CODES), &mistakes, 2));
    let several = text_of(&mut fabreplay(&["state", "fixtures/two-channels/peer", "cc"]), 2);
    assert!(several.contains(r#"["assets", "documents"]"#) && several.contains("--channel"));
}

#[test]
fn a_source_gives_the_answers_of_its_store() {
    let store = store_of(CODES);
    for (command, bound) in [("state", "--at"), ("history", "--through")] {
        assert_eq!(
            text_of(&mut fabreplay(&[command, CODES, "both", bound, "33"]), 0),
            text_of(&mut ask(&store, &format!("{command} both {bound} 33")), 0)
        );
    }
}

#[test]
fn every_key_is_found_as_it_is_shown_and_no_byte_reaches_the_terminal_raw() {
    let store = store_of(CODES);
    let (table, listed) = (
        text_of(&mut ask(&store, "state either"), 0),
        json_of(&mut ask(&store, "state either"), 0),
    );
    let in_json = text_of(&mut ask(&store, "history either --failed --json"), 0);
    let in_text = text_of(&mut ask(&store, "history either --failed"), 0);
    for text in [&table, &in_json, &in_text] {
        assert!(!text.chars().any(|c| c.is_control() && c != '\n'));
    }
    let rows = table.lines().skip(1).filter(|line| !line.starts_with("    "));
    let shown = rows.map(|row| row.split("  ").next().unwrap());
    let unusual =
        shown.zip(listed["keys"].as_array().unwrap()).filter(|(key, _)| key.contains(['\\', '"']));
    let unusual: Vec<_> = unusual.collect();
    assert!(unusual.len() >= 4, "{table}");
    for (key, expected) in unusual {
        assert_eq!(json_of(ask(&store, "state either").arg(key), 0)["keys"], json!([expected]));
    }
    let binary = json_of(&mut ask(&store, "state either bin"), 0);
    let value = BASE64.decode(binary["keys"][0]["value_base64"].as_str().unwrap()).unwrap();
    assert_eq!(value, b"\x00\x01\x02\xff\xfe\x00\x80");
}

#[test]
fn a_private_key_is_found_by_its_name_or_by_its_hash() {
    // The SHA-256 of "p1".
    let hash = "f64551fcd6f07823cb87971cfb91446425da18286b3ab1ef935e0cbd7a69f68a";
    let store = store_of(CODES);
    let answer = |key: &str| {
        json_of(&mut ask(&store, &format!("state private {key} --collection shared --at 45")), 0)
    };
    assert_eq!(answer("p1")["keys"][0]["key_hash"], hash);
    assert_eq!(answer("p1"), answer(&format!("--hash {hash}")));
}

#[test]
fn a_limit_says_whether_it_cut_anything_off() {
    let store = store_of(CODES);
    let events = |limit: usize| {
        let answer = json_of(&mut ask(&store, &format!("history ranges --limit {limit}")), 0);
        (answer["events"].as_array().unwrap().clone(), answer["more"] == true)
    };
    let (all, _) = events(usize::MAX);
    assert!(all.len() > 101);
    for limit in [1, 100, 101, all.len() - 1, all.len()] {
        assert_eq!(events(limit), (all[..limit].to_vec(), limit < all.len()));
    }
}

#[test]
fn a_ledger_that_is_not_clean_is_answered_with_a_warning() {
    let answer = |command: &mut assert_cmd::Command| {
        let output = command.args(["_lifecycle", "--limit", "1", "--json"]).assert().code(0);
        let output = output.get_output();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        (answer, String::from_utf8(output.stderr.clone()).unwrap())
    };
    let (clean, warnings) = answer(&mut fabreplay(&["state", CODES]));
    assert_eq!((&clean["outcome"], &*warnings), (&json!("clean"), ""));

    let (assumed, warnings) = answer(&mut fabreplay(&["history", "fixtures/plugin-v2/peer"]));
    assert_eq!(assumed["outcome"], "incomplete");
    assert!(warnings.starts_with("warning: ") && warnings.contains("assumed"), "{warnings}");

    let mut bytes = block_file("codes-v2", "codes");
    // The id of transaction 16:27.
    let id = b"34b821cfbcc82d45c650a26bd183ec995d2b15878706572139d50c85396f381c";
    let in_block_16 = bytes.windows(id.len()).position(|window| window == id).unwrap();
    bytes[in_block_16] ^= 1;
    let (_folder, file) = saved(&bytes);
    let (cut_short, warnings) = answer(fabreplay(&["state"]).arg(file));
    assert_eq!((&cut_short["outcome"], &cut_short["block"]), (&json!("findings"), &json!(15)));
    assert!(
        warnings.contains("(data-hash)") && warnings.contains("as far as block 15"),
        "{warnings}"
    );
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let store = store_of(CODES);
    let mut history = Command::new(PROGRAM);
    // The versions of the configuration are more than a pipe holds.
    history.arg("history").arg(store.path()).arg("").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut history = history.spawn().unwrap();
    BufReader::new(history.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = history.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
