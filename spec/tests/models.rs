//! Runs the quick tier of checks. `just verify` and `just apalache` run the others.

use fabreplay_spec::testing::{pinned_jar, pinned_tlc};
use fabreplay_spec::{Expectation, Tier, checks};

fn assert_all_pass(selected: fn(Expectation) -> bool) {
    let quick = checks().filter(|check| check.tier() == Tier::Quick);
    let mut failures = String::new();
    for check in quick.filter(|check| selected(check.expectation())) {
        let report = pinned_tlc().check(check).unwrap_or_else(|error| panic!("{error}"));
        println!("{}: {:?} states in {:.1?}", check.name(), report.states, report.time);
        if !report.passed {
            let found = report.counterexample.map_or("no violation".into(), |run| run.to_string());
            failures += &format!("{}: expected {:?}\n{found}\n", check.name(), check.expectation());
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_model_has_its_properties_at_small_bounds() {
    assert_all_pass(|expectation| expectation == Expectation::Holds);
}

#[test]
fn every_repair_is_needed_and_every_interesting_state_is_reached() {
    assert_all_pass(|expectation| expectation != Expectation::Holds);
}

/// `just verify` runs this alone, to fetch the jar.
#[test]
fn the_pinned_jar_is_fetched_and_has_its_checksum() {
    assert!(pinned_jar().is_file());
}
