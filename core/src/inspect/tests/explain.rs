use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::*;
use crate::inspect::{explain_code, parse_code};
use crate::{Code, Error, StateDb};

/// Each invalid transaction under its label, with the first `per_code` of each code.
fn causes(name: &str, options: &Options, per_code: usize) -> String {
    let source = Ledger::read(&fixture(&format!("{name}/peer"))).save();
    let chain = Chain::open(&[source.path().into()], options).unwrap();
    let (mut out, mut counts) = (String::new(), BTreeMap::<_, usize>::new());
    for row in rows(&format!("{name}/expected.tsv")).iter().filter(|row| row[3] != "VALID") {
        let count = counts.entry(&row[3]).or_default();
        *count += 1;
        if *count > per_code {
            continue;
        }
        let Answer { summary, details } = explained(&chain, &format!("{}:{}", row[0], row[1]));
        let (heading, cause) = summary.split_once('\n').unwrap();
        assert!(heading.contains(&row[3]), "{row:?}: {summary}");
        _ = writeln!(
            out,
            "{}:{} {} ({})\n  {}",
            row[0],
            row[1],
            row[3],
            row[4],
            cause.replace('\n', "\n  ")
        );
        for endorsement in items(&details, "endorsements") {
            _ = writeln!(
                out,
                "    {}",
                text(&endorsement, "number name outcome why").trim_end_matches(" -")
            );
        }
    }
    out
}

#[test]
fn every_invalid_transaction_has_a_cause_that_fits_its_label() {
    insta::assert_snapshot!("codes", causes("codes-v2", &Options::default(), usize::MAX));
}

#[test]
fn the_old_validator_and_couchdb_have_their_causes_too() {
    insta::assert_snapshot!("legacy", causes("legacy-v1", &Options::default(), 3));
    let on_couchdb = Options { state_db: Some(StateDb::CouchDb), ..Options::default() };
    insta::assert_snapshot!("couchdb", causes("couchdb-v2", &on_couchdb, 3));
}

#[test]
fn a_store_finds_every_use_of_every_id_by_its_beginning() {
    let store = store_of(&fixture("codes-v2/peer"));
    let chain = open(store.path());
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows("codes-v2/expected.tsv").into_iter().filter(|row| row[2] != "-") {
        uses.entry(row[2].clone()).or_default().insert(format!("{}:{}", row[0], row[1]));
    }
    let found = |id: &str| -> BTreeSet<_> {
        chain.find(&id.into()).unwrap().iter().map(|position| position.to_string()).collect()
    };
    // 22:15 has no id in its header, and uses up the one that it should have had.
    uses.values_mut().find(|uses| uses.contains("23:3")).unwrap().insert("22:15".into());
    for (id, expected) in &uses {
        assert_eq!(&found(id), expected, "{id}");
        if id.len() == 64 && id.bytes().all(|byte| !byte.is_ascii_uppercase()) {
            let pasted = format!(" [{}...]", id[..21].to_uppercase());
            assert_eq!([&found(&id[..21]), &found(&pasted)], [expected; 2], "{id}");
        }
    }
    assert!(uses.values().any(|uses| uses.len() == 4));
    assert!(matches!(chain.explain(&"a".into()), Err(Error::AmbiguousId { .. })));
    for absent in ["", "...", "xyz", "8:99"] {
        assert!(
            matches!(chain.explain(&absent.into()), Err(Error::NotInChannel { .. })),
            "{absent}"
        );
    }
    assert!(matches!(chain.explain(&"85:0".into()), Err(Error::NoSuchBlock { last: 84, .. })));
}

#[test]
fn without_the_earlier_blocks_the_flags_name_the_same_winner_or_none() {
    let (whole, mut cut) = (codes().save(), codes());
    cut.blocks.drain(..10);
    let cut = cut.save();
    let (whole, cut) = (open(whole.path()), open(cut.path()));
    let (mut inside, mut outside) = (0, 0);
    for row in rows("codes-v2/expected.tsv").iter().filter(|row| row[3].ends_with("READ_CONFLICT"))
    {
        if !(10..19).contains(&row[0].parse().unwrap()) {
            continue;
        }
        let target = format!("{}:{}", row[0], row[1]);
        let (judged, unjudged) = (explained(&whole, &target), explained(&cut, &target));
        assert_eq!(text(&unjudged.details, "code recorded_code"), format!("- {}", row[3]));
        match get(&judged.details, "conflict.winner.position") {
            Value::Position(winner) if winner.block >= 10 => {
                let facts = "conflict.key conflict.version_read conflict.winner.txid";
                assert_eq!(
                    text(&unjudged.details, facts),
                    text(&judged.details, facts),
                    "{target}"
                );
                inside += 1;
            }
            _ => {
                assert!(unjudged.summary.contains("outside the input"), "{}", unjudged.summary);
                outside += 1;
            }
        }
    }
    assert!(inside >= 15 && outside >= 5, "{inside} and {outside}");
}

#[test]
fn a_ledger_from_a_snapshot_says_what_lies_before_it() {
    let options =
        Options { from_snapshot: Some(fixture("codes-v2/snapshots/45")), ..Options::default() };
    let chain = Chain::open(&[fixture("from-snapshot-v2/peer")], &options).unwrap();
    let repeat = explained(&chain, "46:0");
    assert!(repeat.summary.contains("snapshot of block 45"), "{}", repeat.summary);
    let uses = chain.explain(&text(&repeat.details, "txid")[..].into()).unwrap();
    assert_eq!(
        (text(&uses[0].details, "snapshot_block"), &uses[1..]),
        ("45".into(), &[repeat][..])
    );
    let stale = explained(&chain, "46:2");
    assert!(!stale.summary.contains("never its version"), "{}", stale.summary);
    assert_eq!(text(&explained(&chain, "47:0").details, "policy.scope policy.set_by"), "key -");
}

#[test]
fn a_wrong_flag_and_an_assumed_one_are_said_to_be_so() {
    let mut ledger = codes();
    ledger.blocks[8].slot(crate::ledger::Slot::Flags)[1] = 0;
    let answer = explained(&open(ledger.save().path()), "8:1");
    assert!(
        answer.summary.ends_with("records VALID for it, which is not what Fabric's rules give.")
    );

    let chain = open(&fixture("plugin-v2/peer"));
    let answer = explained(&chain, "4:0");
    assert!(
        answer.summary.contains("\"auditcheck\"") && answer.summary.contains("was assumed"),
        "{answer:?}"
    );
}

#[test]
fn a_code_is_read_by_number_or_by_name() {
    for code in (0..=u8::MAX).map(Code) {
        assert_eq!(parse_code(&code.0.to_string()), Some(code));
        assert_eq!(parse_code(&code.to_string().to_lowercase()), Some(code));
        assert_eq!(explain_code(code).summary.contains("no such code"), code.name().is_none());
    }
    assert_eq!(["256", "-1", "", "mvcc"].map(parse_code), [None; 4]);
    let helps = |code| text(&explain_code(Code(code)).details, "retry_helps") == "true";
    assert_eq!((0..=u8::MAX).filter(|&code| helps(code)).collect::<Vec<_>>(), [11, 12, 17, 18]);
}
