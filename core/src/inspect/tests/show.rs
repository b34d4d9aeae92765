use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::inspect::overview;

fn unjudged(path: &Path) -> Chain {
    Chain::open_without_replay(&[path.into()], &Options::default()).unwrap()
}

#[test]
fn channels_and_blocks_have_the_peers_heights_and_hashes() {
    let (source, options) = (fixture("two-channels/peer"), &Options::default());
    let store = store_of(&source);
    let expected = ["assets", "documents"].map(|name| {
        let all = rows(&format!("two-channels/{name}.commit-hashes.tsv"));
        format!("{name} {} {}", all.len(), all.last().unwrap()[2])
    });
    for path in [source, store.path().into()] {
        let channels = overview(&[path], options, false).unwrap().channels;
        assert_eq!(
            Vec::from_iter(channels.iter().map(|it| text(it, "channel height last_block_hash"))),
            expected
        );
    }
    let lone =
        unjudged(&fixture("two-channels/fetched/from-peer/assets_5.block")).block(None).unwrap();
    let row = &rows("two-channels/assets.commit-hashes.tsv")[5];
    assert_eq!(
        text(&lone, "block recorded_commit_hash hash data_hash_holds"),
        row.join(" ") + " true"
    );
}

#[test]
fn each_update_has_the_changes_of_its_label() {
    let source = fixture("codes-v2/peer");
    let store = store_of(&source);
    let config = unjudged(&source).configuration(None).unwrap();
    assert!(config == open(store.path()).configuration(None).unwrap());
    let (labels, mut out) = (rows("codes-v2/expected.tsv"), String::new());
    for update in items(&config, "updates") {
        let label = labels.iter().find(|row| row[0] == text(&update, "block")).unwrap();
        _ = writeln!(out, "{} ({})", text(&update, "block sequence"), label[4]);
        for change in items(&update, "changes") {
            let line = text(&change, "change kind path field before after");
            _ = writeln!(out, "  {}", line.chars().take(200).collect::<String>());
        }
    }
    insta::assert_snapshot!("updates", out);
}

#[test]
fn an_update_whose_predecessor_is_missing_names_what_it_sets() {
    let config = unjudged(&fixture("from-snapshot-v2/peer")).configuration(Some(59)).unwrap();
    assert_eq!(
        text(&config, "updates.0.sets.0.path updates.0.changes updates.1"),
        "/Channel/Orderer/BatchSize - -"
    );
}

#[test]
fn definitions_of_both_generations_are_the_same_by_verdicts_and_by_flags() {
    let source = fixture("legacy-v1/peer");
    let [judged, flagged] = [open(&source), unjudged(&source)].map(|chain| {
        let mut all = chain.definitions(None).unwrap();
        let was_judged = all.iter().all(|it| text(it, "judged") == "true");
        all.iter_mut().for_each(|it| it.retain(|(name, _)| name != "judged"));
        (was_judged, all)
    });
    assert!(judged.0 && !flagged.0 && judged.1 == flagged.1);
    let kinds: std::collections::BTreeSet<_> =
        judged.1.iter().map(|it| text(it, "lifecycle superseded")).collect();
    assert_eq!(Vec::from_iter(kinds), ["_lifecycle -", "lscc false", "lscc true"]);
}

#[test]
fn certificates_come_by_expiry_and_the_expired_are_only_a_warning() {
    let chain = open(&fixture("codes-v2/peer"));
    let all = chain.certificates(None, UNIX_EPOCH).unwrap();
    let expiry = |it: &Fields| text(it, "not_after").parse::<u64>().unwrap();
    assert!(all.iter().map(expiry).is_sorted() && chain.warnings().is_empty());
    for role in [
        "root-ca",
        "intermediate-ca",
        "tls-root-ca",
        "admin",
        "consenter-tls",
        "creator",
        "endorser",
        "orderer",
    ] {
        assert!(
            all.iter().any(|it| text(it, "roles").split(['[', ',', ' ', ']']).any(|it| it == role)),
            "{role}"
        );
    }
    let last = expiry(all.last().unwrap());
    let later = chain.certificates(None, UNIX_EPOCH + Duration::from_secs(last + 1)).unwrap();
    assert!(later.iter().all(|it| text(it, "expired") == "true"));
    assert!(
        chain.warnings()[0]
            .starts_with(&format!("{0} of these {0} certificates have expired", all.len()))
    );
    assert_eq!(chain.report().unwrap().outcome(), crate::Outcome::Clean);
}

#[test]
fn a_malformed_transaction_is_decoded_around_the_broken_part() {
    let source = codes().save();
    let chain = unjudged(source.path());
    for (target, paths, expected) in [
        ("24:7", "header.undecodable actions.0.result.response.status", "header extension 200"),
        (
            "24:24",
            "actions.0.result.sets.0.undecodable actions.0.proposal.function",
            "read-write set run",
        ),
        ("24:29", "actions.0.result.event.undecodable", "event"),
        ("24:35", "actions.1.proposal.function", "run"),
        ("25:1", "actions.0.result.undecodable", "chaincode result"),
        ("25:4", "undecodable creator.msp", "list of actions Org1MSP"),
        ("26:4", "type", "UNKNOWN_99"),
        ("79:11", "creator.undecodable", "identity"),
    ] {
        assert_eq!(
            text(&chain.transactions(&target.into()).unwrap()[0], paths),
            expected,
            "{target}"
        );
    }
}

#[test]
fn no_changed_byte_makes_a_question_panic() {
    let original = Ledger::read(&fixture("two-channels/peer/chains/chains/assets"));
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..60 {
        let mut ledger = original.clone();
        for envelope in ledger.blocks.iter_mut().flat_map(|block| &mut block.envelopes) {
            let place = random.usize(..envelope.len());
            envelope[place] = random.u8(..);
        }
        let source = ledger.save();
        let chain = unjudged(source.path());
        for (number, block) in ledger.blocks.iter().enumerate() {
            assert_eq!(
                items(&chain.block(Some(number as u64)).unwrap(), "transactions").len(),
                block.envelopes.len()
            );
            let target = format!("{number}:{}", block.envelopes.len() - 1)[..].into();
            assert_eq!(
                (chain.transactions(&target).unwrap().len(), chain.explain(&target).unwrap().len()),
                (1, 1)
            );
        }
        _ = chain.configuration(None);
        chain.definitions(None).unwrap();
        chain.certificates(None, UNIX_EPOCH).unwrap();
    }
}
