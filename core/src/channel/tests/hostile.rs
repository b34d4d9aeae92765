//! Damaged and oversized input.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::reference::{CHANNEL, config, inputs};
use crate::channel::x509::Certificate;
use crate::channel::{ChannelConfig, Policy, PolicyResult, Signer};
use crate::ledger::proto::{
    CombinedPrincipal, ConfigEnvelope, Message, OutOf, PrincipalMessage, RolePrincipal, Rule,
    RuleForm, SerializedIdentity, SignaturePolicy,
};

/// Calls `check` on seeded copies of `original` that differ from it in up to three bytes.
fn for_damaged(original: &[u8], check: impl Fn(&[u8])) {
    let settings = Config { cases: 400, rng_seed: RngSeed::Fixed(2), ..Config::default() };
    let edits = prop::collection::btree_map(0..original.len(), 1..=u8::MAX, 1..4);
    let outcome = TestRunner::new(settings).run(&(edits, any::<Index>()), |(edits, cut)| {
        let mut bytes = original.to_vec();
        edits.into_iter().for_each(|(at, flipped)| bytes[at] ^= flipped);
        check(&bytes);
        check(&original[..cut.index(original.len())]);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_damaged_certificate_is_never_valid() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let config = config("identities", "one root");
    let pem =
        SerializedIdentity::decode(inputs("identities", "many extensions")[0]).unwrap().id_bytes;
    let is_valid = |der: &[u8]| {
        let pem = format!("-----BEGIN X-----\n{}\n-----END X-----", BASE64_STANDARD.encode(der));
        let serialized = SerializedIdentity { msp_id: "A", id_bytes: pem.as_bytes() }.encode();
        config.identity(&serialized).validity().is_ok()
    };
    let der = Certificate::from_pem(pem).unwrap().der;
    assert!(is_valid(&der));
    for_damaged(&der, |der| assert!(!is_valid(der)));
}

/// Some bytes are covered by no signature and read by no rule, so damage may be harmless.
#[test]
fn a_damaged_update_is_refused_or_gives_the_same_tree() {
    let (before, update) =
        (config("updates", "before the updates"), inputs("updates", "a changed value")[0]);
    let expected = ConfigEnvelope::decode(update).unwrap().config;
    for_damaged(update, |bytes| {
        if before.updated(bytes).is_ok() {
            assert_eq!(ConfigEnvelope::decode(bytes).unwrap().config, expected);
        }
    });
}

#[test]
fn the_refusal_of_a_damaged_configuration_is_safe_to_print() {
    for_damaged(inputs("identities", "a revocation list in DER")[0], |bytes| {
        if let Err(error) = ChannelConfig::from_envelope(CHANNEL, bytes) {
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
        }
    });
}

#[test]
fn the_evidence_on_a_damaged_policy_is_safe_to_print() {
    let config = config("policies", "three organisations");
    let case = inputs("policies", "OR spends both");
    let identity = config.identity(case[1]);
    for_damaged(case[0], |bytes| {
        let signers = [Signer { identity: &identity, signature_holds: true }];
        let evidence = config.explain(&Policy::from_application_policy_bytes(bytes), &signers);
        assert!(!evidence.to_string().contains(char::is_control), "{evidence:?}");
    });
}

fn policy_of(rule: Rule, classification: i32, principal: &[u8]) -> Policy {
    let principals = vec![PrincipalMessage { classification, principal }];
    Policy::from_signature_policy(&SignaturePolicy { version: 0, rule: Some(rule), principals })
}

const FIRST_PRINCIPAL: Rule = Rule { form: Some(RuleForm::SignedBy(0)) };

#[test]
fn combined_principals_may_nest_to_any_depth() {
    let (mut classification, mut principal) = (0, RolePrincipal { msp_id: "A", role: 0 }.encode());
    for _ in 0..20_000 {
        let principals = vec![PrincipalMessage { classification, principal: &principal }];
        (classification, principal) = (4, CombinedPrincipal { principals }.encode());
    }
    let config = config("policies", "three organisations");
    let identity = config.identity(inputs("policies", "two peers")[1]);
    let signers = [Signer { identity: &identity, signature_holds: true }];
    let policy = policy_of(FIRST_PRINCIPAL, classification, &principal);
    assert_eq!(config.evaluate(&policy, &signers), PolicyResult::Met);
}

#[test]
fn the_evidence_on_a_huge_policy_stays_small() {
    let rule =
        Rule { form: Some(RuleForm::OutOf(OutOf { n: 2, rules: vec![FIRST_PRINCIPAL; 10_000] })) };
    let policy =
        policy_of(rule, 0, &RolePrincipal { msp_id: &"é".repeat(10_000), role: 0 }.encode());
    let evidence = config("policies", "three organisations").explain(&policy, &[]);
    assert_eq!(evidence.missing.len(), 1);
    assert!(postcard::to_stdvec(&evidence).unwrap().len() < 2_500);
}

#[test]
fn a_tree_that_is_nested_too_deeply_is_not_judged() {
    for depth in [20, 300] {
        let mut envelope = ConfigEnvelope::decode(inputs("layouts", "plain, V2_0")[0]).unwrap();
        let root = envelope.config.as_mut().unwrap().channel_group.as_mut().unwrap();
        (0..depth).fold(root, |group, _| group.groups.entry("a").or_default());
        let error = ChannelConfig::from_envelope(CHANNEL, &envelope.encode()).unwrap_err();
        assert!(error.cannot_judge(), "{error}");
    }
}
