//! TLC holds the traces of three processes against `Deferred.tla`.

use std::fs;

use fabreplay_spec::testing::pinned_jar;
use serde_json::Value;

use super::{Site, eventually, parsed};
use crate::support::text_of;

#[test]
fn a_run_with_deferred_transactions_and_a_kill_conforms_and_doctored_ones_do_not() {
    let site = Site::empty();
    site.text(
        "generate mixed --transactions 40 --keys 6 --block-transactions 8 --cross 0.5 --out ledger",
        0,
    );
    let site = site.planned(3);
    let start = |rank| site.start_peer(rank, "ledger --trace trace-RANK");
    let events = || {
        let text = fs::read_to_string(site.path("trace-0")).unwrap_or_default();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(parsed)
            .collect::<Vec<_>>()
    };

    // Without peer 2, peer 0 has to save transactions as deferred. It is then killed.
    let (first, second) = (start(0), start(1));
    let saves_open_work = |event: &Value| {
        event["action"] == "Commit" && event["txs"].as_array().is_some_and(|txs| !txs.is_empty())
    };
    site.await_status("plan.toml", |peers| peers[0]["open"].as_u64() > Some(0));
    eventually(|| events().iter().any(saves_open_work).then_some(()));
    drop(first);
    [start(0), second, start(2)].into_iter().for_each(|peer| _ = peer.ends_with(0));

    let check = |status| {
        let mut command = site.command("trace check trace-0 trace-1 trace-2");
        text_of(command.env("FABREPLAY_TLC", pinned_jar()), status)
    };
    let text = check(0);
    assert!(
        text.contains("conforms") && text.contains("Crash 1") && text.contains("Restart 1"),
        "{text}"
    );

    let events = events();
    let last = |action: &str| events.iter().rposition(|event| event["action"] == action).unwrap();
    let doctored = |doctor: &dyn Fn(&mut Vec<Value>)| {
        let mut events = events.clone();
        doctor(&mut events);
        fs::write(
            site.path("trace-0"),
            events.iter().map(|e| format!("{e}\n")).collect::<String>(),
        )
        .unwrap();
        check(1)
    };
    assert!(doctored(&|all| _ = all.remove(last("Receive"))).contains("before the vote of peer"));
    assert!(
        doctored(&|all| all[last("Decide")]["code"] = "BAD_PAYLOAD".into()).contains("the verdict")
    );
}
