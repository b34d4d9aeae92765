//! `spec check`. The crate in `spec/` runs the whole quick tier.

use fabreplay_spec::testing::pinned_jar;

use crate::support::{fabreplay, text_of};

fn spec_check(arguments: &[&str], status: i32) -> String {
    let mut command = fabreplay(&["spec", "check"]);
    command.env("FABREPLAY_TLC", pinned_jar()).env_remove("FABREPLAY_APALACHE");
    text_of(command.args(arguments), status)
}

#[test]
fn the_table_has_a_row_for_each_check_and_counts_what_was_not_run() {
    let text = spec_check(&["serial"], 0);
    let rows: Vec<Vec<_>> = text.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["Check", "Bounds", "States", "Time", "Properties"]);
    assert_eq!(rows[1][..5], ["Serial/examples", "11", "worked", "ledgers", "11"]);
    assert!(text.contains("ok: ExamplesHold\n\nPassed 1 of 1.\nNot run: 1 of --tier apalache."));
}

#[test]
fn a_counter_example_is_told_step_by_step() {
    let text = spec_check(&["Pipeline/fate-edges", "--steps"], 0);
    assert!(text.contains("ok, violates CodesAreSerial as it must"), "{text}");
    assert!(text.contains(". Decide\n"), "{text}");
    assert!(text.contains(r#"results[2].code becomes "MVCC_READ_CONFLICT""#), "{text}");
}

#[test]
fn what_cannot_be_run_exits_2() {
    assert!(spec_check(&["Pipe"], 2).contains("hint: name one of Serial, Pipeline"));
    assert!(spec_check(&["--tier", "apalache"], 2).contains("Apalache was not run"));
    let absent = spec_check(&["--tier", "apalache", "--apalache", "no/apalache-mc"], 2);
    assert!(absent.contains("hint: use bin/apalache-mc"), "{absent}");
}
