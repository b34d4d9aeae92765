//! Records fresh traces with `--trace`, and has `trace check` judge them, whole and damaged.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use assert_cmd::Command;
use fabreplay_spec::testing::pinned_jar;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::support::{fabreplay, text_of};

const CODES: &str = "fixtures/codes-v2/peer";
const STALE: &str = "MVCC_READ_CONFLICT";

/// The first blocks of `codes-v2`, with its first conflicts.
static SHORT: LazyLock<Events> =
    LazyLock::new(|| record(&mut fabreplay(&["audit", CODES, "--through", "8"])));

#[derive(Clone)]
struct Events(Vec<Value>);

impl Events {
    fn text(&self) -> String {
        self.0.iter().map(|event| format!("{event}\n")).collect()
    }

    /// The index of the first event that has these fields.
    fn find(&self, fields: Value) -> usize {
        let fields = fields.as_object().unwrap();
        let has_fields = |event: &Value| fields.iter().all(|(name, value)| event[name] == *value);
        self.0.iter().position(has_fields).unwrap_or_else(|| panic!("no event has {fields:?}"))
    }

    fn of_block(&self, action: &str, block: u64) -> usize {
        self.find(json!({"action": action, "block": block}))
    }

    fn of_batch_with(&self, action: &str, tx: &Value) -> usize {
        let has_tx = |event: &Value| event["batch"].as_array().unwrap().contains(tx);
        self.0.iter().position(|event| event["action"] == action && has_tx(event)).unwrap()
    }

    fn without(&self, index: usize) -> Self {
        Self([&self.0[..index], &self.0[index + 1..]].concat())
    }

    fn moving_back(&self, from: usize, to: usize) -> Self {
        let mut events = self.clone();
        events.0[to..=from].rotate_right(1);
        events
    }

    /// Gives what the model allowed instead.
    #[track_caller]
    fn assert_rejected_at(&self, index: usize, event: &str) -> String {
        let text = check(&[&self.text()], 1);
        let place = format!(": rejected\n  line {}: {event}", index + 1);
        assert!(text.contains(&place), "expected {place}, got {text}");
        text.split_once("the model allows: ").unwrap().1.to_owned()
    }
}

fn record(command: &mut Command) -> Events {
    let trace = NamedTempFile::new().unwrap();
    text_of(command.args(["--threads", "4", "--trace"]).arg(trace.path()), 0);
    let text = fs::read_to_string(trace).unwrap();
    Events(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn check(traces: &[&str], status: i32) -> String {
    check_with(traces, status, |command| command)
}

fn check_with(
    traces: &[&str],
    status: i32,
    adjust: impl FnOnce(&mut Command) -> &mut Command,
) -> String {
    let (folder, mut command) = (TempDir::new().unwrap(), fabreplay(&["trace", "check"]));
    for (index, trace) in traces.iter().enumerate() {
        let path = folder.path().join(format!("{index}.jsonl"));
        fs::write(&path, trace).unwrap();
        command.arg(path);
    }
    text_of(adjust(command.env("FABREPLAY_TLC", pinned_jar())), status)
}

fn name(tx: &Value) -> String {
    format!("{}:{}", tx[0], tx[1])
}

#[test]
fn a_trace_of_codes_v2_conforms() {
    let text = check(&[&record(&mut fabreplay(&["audit", CODES])).text()], 0);
    assert!(text.contains("channel codes: conforms") && text.contains(" 622 verdicts"), "{text}");
}

#[test]
fn a_trace_of_mixed_v2_conforms_in_several_windows() {
    let text = check(&[&record(&mut fabreplay(&["audit", "fixtures/mixed-v2/peer"])).text()], 0);
    assert!(text.contains("channel mixed: conforms") && text.contains(" 2,572 verdicts"), "{text}");
    assert!(text.contains(" windows\n"), "{text}");
}

/// The first trace is cut just after a checkpoint. The second is cut before its first, so a store
/// that still stands where it started is what that crash would have left.
#[test]
fn crashes_and_the_runs_that_resume_them_conform_and_take_every_action() {
    let replay = |store: &TempDir, through| {
        record(fabreplay(&["replay", CODES, "--through", through, "--store"]).arg(store.path()))
    };
    let (lost, kept) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut first = replay(&kept, "5");
    first.0.truncate(first.find(json!({"action": "End"})));
    replay(&lost, "5");
    let mut second = replay(&lost, "8");
    second.0.truncate(second.find(json!({"action": "Checkpoint"})));

    let text = check(&[&first.text(), &second.text(), &replay(&kept, "8").text()], 0);
    assert!(text.contains("Restart 2"), "{text}");
    assert_eq!(text.matches(": conforms").count(), 1, "{text}");
    let counts = text.lines().last().unwrap().split(',');
    let taken: BTreeSet<_> = counts.filter_map(|count| count.split_whitespace().next()).collect();
    // The model's opening comment lists its actions, for a block, a transaction and the store.
    let listed = include_str!("../../../spec/Pipeline.tla").lines();
    let listed = listed.filter(|line| line.starts_with("(*   "));
    let words = listed.flat_map(|line| line.split(|c: char| !c.is_alphabetic()));
    let actions: BTreeSet<_> = words.filter(|word| word.starts_with(char::is_uppercase)).collect();
    assert_eq!(actions.len(), 13);
    assert!(actions.is_subset(&taken), "{actions:?} are not all in {text}");
}

#[test]
fn a_dropped_event_is_missed_by_the_first_that_needs_it() {
    let commit = SHORT.without(SHORT.of_block("Commit", 3));
    let allowed = commit.assert_rejected_at(commit.of_block("Evict", 3), "Evict of block 3");
    assert!(allowed.contains("committed through 2"), "{allowed}");

    let prepare = SHORT.without(SHORT.of_block("Prepare", 3));
    prepare.assert_rejected_at(prepare.of_block("Admit", 3), "Admit of block 3");

    // Nothing waits for the last verdict but its batch.
    let last = SHORT.0.iter().rposition(|event| event["action"] == "Decide").unwrap();
    let (tx, decide) = (&SHORT.0[last]["tx"], SHORT.without(last));
    let allowed = decide.assert_rejected_at(decide.of_batch_with("Finish", tx), "Finish of ");
    assert!(allowed.contains(&format!("{} is running", name(tx))), "{allowed}");
}

#[test]
fn an_event_before_its_cause_is_rejected() {
    let (evict, commit) = (SHORT.of_block("Evict", 3), SHORT.of_block("Commit", 3));
    SHORT.moving_back(evict, commit).assert_rejected_at(commit, "Evict of block 3");

    let decide = SHORT.find(json!({"code": STALE}));
    let tx = &SHORT.0[decide]["tx"];
    let (dispatch, event) = (SHORT.of_batch_with("Dispatch", tx), format!("Decide {}", name(tx)));
    let allowed = SHORT.moving_back(decide, dispatch).assert_rejected_at(dispatch, &event);
    assert!(allowed.contains(&format!("{} is waiting", name(tx))), "{allowed}");

    let (end, evict) = (SHORT.0.len() - 1, SHORT.of_block("Evict", 8));
    SHORT.moving_back(end, evict).assert_rejected_at(evict + 1, "Evict of block 8");
}

#[test]
fn another_verdict_is_rejected() {
    for (given, forged) in [(STALE, "VALID"), ("VALID", "ENDORSEMENT_POLICY_FAILURE")] {
        let mut events = SHORT.clone();
        let index = events.0.iter().rposition(|event| event["code"] == given).unwrap();
        events.0[index]["code"] = forged.into();
        let event = format!("Decide {} as {forged}", name(&events.0[index]["tx"]));
        let allowed = events.assert_rejected_at(index, &event);
        assert!(allowed.starts_with(&format!("the verdict {given},")), "{allowed}");
    }
}

#[test]
fn a_trace_that_stops_early_exits_3() {
    let text = SHORT.text();
    let in_a_line = text.rfind(r#""action":"Commit""#).unwrap();
    // As an editor on Windows would save it.
    let cut = format!("\u{feff}{}", text[..in_a_line].replace('\n', "\r\n"));
    for trace in [&cut, text.lines().next().unwrap()] {
        let text = check(&[trace], 3);
        assert!(text.contains("incomplete, the trace stops before the run's end"), "{text}");
    }
}

#[test]
fn a_run_under_rules_that_the_model_lacks_exits_3() {
    let legacy = record(&mut fabreplay(&["audit", "fixtures/legacy-v1/peer", "--through", "5"]));
    let text = check(&[&legacy.text()], 3);
    assert!(text.contains("not checked from block 0 on: the model has the rules of"), "{text}");
}

#[test]
fn what_is_no_trace_exits_2() {
    let (whole, headless) = (SHORT.text(), SHORT.without(0).text());
    let cases = [
        ("", "0.jsonl is empty"),
        (" \n\n", "0.jsonl is empty"),
        ("block\ttx\n", "line 1, is not an event"),
        (&whole.replacen("Configure", "Guess", 1), "line 2, is not an event"),
        (&whole.replacen(r#""format":1"#, r#""format":2"#, 1), "another release"),
        (&headless, "has no Start"),
    ];
    let absent = check_with(&[], 2, |command| command.arg("absent.jsonl"));
    let texts = cases.map(|(trace, problem)| (check(&[trace], 2), problem));
    for (text, problem) in texts.into_iter().chain([(absent, "cannot read the trace absent")]) {
        assert!(text.contains(problem) && text.contains("hint: record one with"), "{text}");
    }
}

#[test]
fn a_missing_checker_exits_2() {
    let (trace, no_programs) = (SHORT.text(), TempDir::new().unwrap());
    let text = check_with(&[&trace], 2, |command| command.env("PATH", no_programs.path()));
    assert!(text.contains("cannot run `java`") && text.contains("hint: install Java"), "{text}");

    let text = check_with(&[&trace], 2, |command| command.env_remove("FABREPLAY_TLC"));
    assert!(text.contains("with --tlc or FABREPLAY_TLC"), "{text}");

    for (jar, problem) in [("absent.jar", "cannot read TLC's jar"), ("LICENSE", "is not TLC")] {
        let text = check_with(&[&trace], 2, |command| command.args(["--tlc", jar]));
        assert!(text.contains(problem) && text.contains("hint: get tla2tools.jar"), "{text}");
    }
}
