//! Against the answers of Fabric's own packages, described in `reference/README.md`.
//!
//! Fabric decides whether a case passes. The snapshots hold our reasons for those that do not.

use std::fmt::Write;
use std::io::Read;
use std::sync::LazyLock;

use fabreplay_crypto::{Crypto, Mode};

use crate::channel::msp::Standing;
use crate::channel::{ChannelConfig, ConfigError, Policy, PolicyResult, Signer};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/channel/tests/reference");
pub(super) const CHANNEL: &str = "test";

static INPUTS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let file = std::fs::File::open(format!("{FOLDER}/inputs.hex.xz")).unwrap();
    let mut text = String::new();
    liblzma::read::XzDecoder::new(file).read_to_string(&mut text).unwrap();
    text.lines().map(|line| hex::decode(line).unwrap()).collect()
});

static CRYPTO: LazyLock<Crypto> = LazyLock::new(|| Crypto::new(Mode::Auto, 8 << 20));

struct Case {
    kind: String,
    name: String,
    /// Each with whether its signature holds, where it is a signer.
    inputs: Vec<(&'static [u8], bool)>,
    answer: String,
}

fn cases(table: &str) -> Vec<Case> {
    let text = std::fs::read_to_string(format!("{FOLDER}/{table}.tsv")).unwrap();
    let input = |word: &str| {
        let line: usize = word.trim_end_matches('!').parse().unwrap();
        (&INPUTS[line][..], !word.ends_with('!'))
    };
    let case = |line: &str| {
        let [kind, name, inputs, answer] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let inputs = inputs.split(' ').map(input).collect();
        Case { kind: kind.into(), name: name.into(), inputs, answer: answer.into() }
    };
    text.lines().skip(1).map(case).collect()
}

/// The inputs of the first case with this name.
pub(super) fn inputs(table: &str, name: &str) -> Vec<&'static [u8]> {
    let case = cases(table).into_iter().find(|case| case.name == name).expect(name);
    case.inputs.into_iter().map(|(bytes, _)| bytes).collect()
}

pub(super) fn config(table: &str, name: &str) -> ChannelConfig {
    ChannelConfig::from_envelope(CHANNEL, inputs(table, name)[0]).unwrap()
}

/// An answer in the table's words, and our reason if it is a refusal.
type Answer = (String, Option<String>);

#[derive(Default)]
struct Replay {
    config: Option<ChannelConfig>,
    /// The same with a cache of its own, to meet identities in batches.
    twin: Option<ChannelConfig>,
    principals: Vec<(String, Policy)>,
}

impl Replay {
    fn answer(&mut self, case: &Case) -> Answer {
        let first = case.inputs[0].0;
        match case.kind.as_str() {
            "config" => acceptance(ChannelConfig::from_envelope(CHANNEL, first).map(|new| {
                self.config = Some(new);
                self.twin = ChannelConfig::from_envelope(CHANNEL, first).ok();
            })),
            "update" => acceptance(self.config().updated(first).map(drop)),
            "identity" => self.identity(first),
            "policy" => self.policy(first, &case.inputs[1..]),
            "principal" => {
                let policy = Policy::from_application_policy_bytes(first);
                match self.principals.iter_mut().find(|(name, _)| *name == case.name) {
                    Some((_, earlier)) => *earlier = policy,
                    None => self.principals.push((case.name.clone(), policy)),
                }
                ("-".into(), None)
            }
            other => panic!("{other}"),
        }
    }

    fn config(&self) -> &ChannelConfig {
        self.config.as_ref().unwrap()
    }

    fn identity(&self, serialized: &[u8]) -> Answer {
        let identity = self.config().identity(serialized);
        let batch = self.twin.as_ref().unwrap().identities(&[serialized, b"", serialized], &CRYPTO);
        for found in [&batch[0], &batch[2]] {
            assert_eq!(format!("{found:?}"), format!("{identity:?}"));
        }
        let mut words = vec![match (&identity.standing, identity.validity()) {
            (Standing::Unreadable(_), _) => "unreadable",
            (_, Err(_)) => "invalid",
            (_, Ok(())) => "valid",
        }];
        let signers = [Signer { identity: &identity, signature_holds: true }];
        for (name, policy) in &self.principals {
            if self.config().evaluate(policy, &signers) == PolicyResult::Met {
                words.push(name);
            }
        }
        (words.join(" "), identity.validity().err().map(|problem| problem.to_string()))
    }

    fn policy(&self, policy: &[u8], offered: &[(&[u8], bool)]) -> Answer {
        let (config, policy) = (self.config(), Policy::from_application_policy_bytes(policy));
        let identities: Vec<_> =
            offered.iter().map(|&(id, holds)| (config.identity(id), holds)).collect();
        let signers = super::recorded::signers(&identities);
        match config.evaluate(&policy, &signers) {
            PolicyResult::Met => return ("met".into(), None),
            result => assert_eq!(result, PolicyResult::NotMet),
        }
        let evidence = config.explain(&policy, &signers);
        assert_eq!(
            postcard::from_bytes(&postcard::to_stdvec(&evidence).unwrap()),
            Ok(evidence.clone())
        );
        if let Some(order) = &evidence.passing_order {
            let reordered: Vec<_> = order.iter().map(|&position| signers[position]).collect();
            assert_eq!(reordered.len(), signers.len());
            assert_eq!(config.evaluate(&policy, &reordered), PolicyResult::Met, "{evidence}");
        }
        ("not met".into(), Some(evidence.to_string()))
    }
}

fn acceptance(result: Result<(), ConfigError>) -> Answer {
    match result {
        Ok(()) => ("accepted".into(), None),
        Err(error) if error.cannot_judge() => ("not judged".into(), Some(error.to_string())),
        Err(error) => ("refused".into(), Some(error.to_string())),
    }
}

/// Checks every answer of a table, and gives our reasons.
fn replay(table: &str) -> String {
    let (mut replay, mut wrong, mut reasons) = (Replay::default(), String::new(), String::new());
    for case in cases(table) {
        let (Case { kind, name, .. }, (answer, reason)) = (&case, replay.answer(&case));
        if answer != case.answer {
            _ = writeln!(wrong, "{kind} {name}: Fabric: {}; we: {answer} {reason:?}", case.answer);
        }
        if let Some(reason) = reason.filter(|_| name != "random") {
            _ = writeln!(reasons, "{kind} {name}: {reason}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    reasons
}

#[test]
fn identities() {
    insta::assert_snapshot!(replay("identities"));
}

#[test]
fn policies() {
    insta::assert_snapshot!(replay("policies"));
}

#[test]
fn layouts() {
    insta::assert_snapshot!(replay("layouts"));
}

#[test]
fn updates() {
    insta::assert_snapshot!(replay("updates"));
}
