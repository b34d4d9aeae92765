use std::fs;

use tempfile::TempDir;

use crate::support::{block_file, fabreplay, json_of, last_hashes, saved, text_of};

const CODES: &str = "fixtures/codes-v2/peer";

/// A summary, up to the time that it took.
fn untimed(summary: &str) -> &str {
    summary.rsplit_once(" in ").unwrap().0
}

#[test]
fn a_clean_audit_for_a_person_and_for_a_script() {
    insta::assert_snapshot!("summary", untimed(&text_of(&mut fabreplay(&["audit", CODES]), 0)));
    insta::assert_snapshot!("json", text_of(&mut fabreplay(&["audit", CODES, "--json"]), 0));
}

#[test]
fn a_flipped_flag_exits_1() {
    let mut bytes = block_file("codes-v2", "codes");
    // A record ends with the flags, an empty slot, and the commit hash with its lengths and tag.
    let last_flag = bytes.len() - (1 + 1 + 35);
    bytes[last_flag] ^= 1;
    let (_folder, file) = saved(&bytes);
    let report = json_of(fabreplay(&["audit"]).arg(&file), 1);
    let [finding] = &report["channels"][0]["findings"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!((&finding["kind"], &finding["block"]), (&"verdict".into(), &84.into()));
    let place = format!("block 84, transaction {} (verdict): recorded as", finding["tx"]);
    assert!(text_of(fabreplay(&["audit"]).arg(&file), 1).contains(&place));
}

#[test]
fn a_pin_holds_or_exits_1() {
    let hash = last_hashes("codes-v2").1;
    let pinned = json_of(&mut fabreplay(&["audit", CODES, "--expect", &format!("84:{hash}")]), 0);
    assert_eq!(pinned["channels"][0]["pinned"], true);
    for block in [83, 85] {
        let wrong =
            json_of(&mut fabreplay(&["audit", CODES, "--expect", &format!("{block}:{hash}")]), 1);
        assert_eq!(wrong["channels"][0]["findings"][0]["kind"], "pin");
    }
}

#[test]
fn an_unknown_plugin_exits_3_unless_the_user_vouches_for_it() {
    let audit = || fabreplay(&["audit", "fixtures/plugin-v2/peer"]);
    assert!(text_of(&mut audit(), 3).contains("the validation plug-in \"auditcheck\""));
    let trusting = text_of(audit().args(["--standard-plugin", "auditcheck"]), 0);
    assert!(trusting.contains(r#""auditcheck" was taken on trust"#), "{trusting}");
}

#[test]
fn a_replay_reads_standard_input_and_goes_on_later() {
    let store = TempDir::new().unwrap();
    let replay = |through| {
        let mut command = fabreplay(&["replay", "-", "--through", through, "--store"]);
        json_of(command.arg(store.path()).write_stdin(block_file("codes-v2", "codes")), 0)
    };
    assert_eq!(replay("40")["channels"][0]["last_block"], 40);
    let second = &replay("84")["channels"][0];
    assert_eq!((&second["resumed_after"], &second["transactions"]), (&40.into(), &622.into()));
    assert_eq!(second["commit_hash"], last_hashes("codes-v2").0);
}

#[test]
fn what_cannot_run_exits_2_and_says_what_to_do() {
    let two = "fixtures/two-channels/peer";
    let pin = format!("1:{}", "0".repeat(64));
    let cases: [&[&str]; 9] = [
        &["audit", "nowhere"],
        &["audit", "cli/src"],
        &["audit", two, "--channel", "other"],
        &["audit", two, "--expect", &pin],
        &["audit", two, "--verdicts", "nowhere/verdicts.tsv"],
        &["audit", CODES, "--verdicts", "nowhere/verdicts.tsv"],
        &["audit", CODES, "--expect", "84"],
        &["audit", CODES, "--memory", "512"],
        &["replay", CODES, "--store", "fixtures"],
    ];
    let transcript =
        |case: &[&str]| format!("$ {}\n{}", case.join(" "), text_of(&mut fabreplay(case), 2));
    insta::assert_snapshot!("errors", cases.map(transcript).join("\n"));
}

#[test]
fn the_table_of_verdicts_never_takes_the_place_of_a_source_file() {
    let bytes = block_file("plugin-v2", "plugin");
    let (folder, file) = saved(&bytes);
    text_of(fabreplay(&["audit"]).arg(folder.path()).arg("--verdicts").arg(&file), 2);
    assert_eq!(fs::read(file).unwrap(), bytes);
}
