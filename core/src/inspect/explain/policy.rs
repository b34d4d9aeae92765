//! A policy that the endorsements did not meet.

use super::{Case, Cause, key_in_words};
use crate::Error;
use crate::channel::{IdentityProblem, PolicyEvidence, SignatureOutcome};
use crate::inspect::identity::flaw_of;
use crate::inspect::value::{Fields, key_fields, list, named};
use crate::ledger::{KeyRef, Transaction, Version};
use crate::rules::PolicyOrigin;

impl Case<'_> {
    pub(super) fn unmet_policy(
        &self,
        chaincode: &str,
        origin: &PolicyOrigin,
        evidence: &PolicyEvidence,
    ) -> Result<Cause, Error> {
        let (scope, whose, set_by) = self.owner(chaincode, origin)?;
        let judged = self.block.judged.as_ref();
        let config_block =
            judged.map(|(info, _)| info.config_block).filter(|_| evidence.path.is_some());
        let mut words = format!("It does not meet {whose}");
        words.extend(set_by.map(|version| format!(", set by {version}")));
        if let Some((path, block)) = evidence.path.as_ref().zip(config_block) {
            words += &format!(", which is {path} in the configuration of block {block}");
        }
        if !self.entry.chaincode.is_empty() && chaincode != self.entry.chaincode {
            let invoked = self.entry.chaincode;
            words = format!("It invokes {invoked:?}, and also writes to {chaincode:?}. {words}");
        }
        let (fault, retry) = fault(evidence);
        let (collection, key) = match origin {
            PolicyOrigin::Collection { name, .. } | PolicyOrigin::ImplicitCollection { name } => {
                (Some(&name[..]), None)
            }
            PolicyOrigin::Key { key, .. } => (None, Some(key_fields(key.as_ref()))),
            _ => (None, None),
        };
        let policy = fields! {
            "rule": evidence.policy.as_deref().ok(),
            "unusable": evidence.policy.as_ref().err().cloned(),
            "set_by": set_by,
            "path": evidence.path.clone(),
            "config_block": config_block,
        };
        let owner =
            key.unwrap_or_else(|| fields! { "chaincode": chaincode, "collection": collection });
        let order = evidence.passing_order.as_ref();
        let facts = fields! {
            "policy": [fields! { "scope": scope }, owner, policy].concat(),
            "endorsements": list(self.endorsements(evidence)),
            "missing": list(evidence.missing.iter().filter(|_| order.is_none()).cloned()),
            "passing_order": order.map(|order| list(order.iter().map(|index| index + 1))),
        };
        Ok(Cause { words: format!("{words}. {fault}"), facts, retry })
    }

    /// The policy's scope, its name in words, and the transaction that set it.
    fn owner(
        &self,
        chaincode: &str,
        origin: &PolicyOrigin,
    ) -> Result<(&str, String, Option<Version>), Error> {
        let of_collection = |name| format!("the policy of collection {name:?} in {chaincode:?}");
        Ok(match origin {
            PolicyOrigin::Channel => {
                ("channel", format!("the channel's policy for {chaincode:?}"), None)
            }
            PolicyOrigin::Instantiation => {
                ("instantiation", "the instantiation policy".into(), None)
            }
            PolicyOrigin::Chaincode { set_at } => {
                ("chaincode", format!("the policy of chaincode {chaincode:?}"), Some(*set_at))
            }
            PolicyOrigin::Collection { name, set_at } => {
                ("collection", of_collection(name), Some(*set_at))
            }
            PolicyOrigin::ImplicitCollection { name } => ("collection", of_collection(name), None),
            PolicyOrigin::Key { key, version } => {
                let whose = format!("the policy of {}", key_in_words(key.as_ref()));
                ("key", whose, self.setter_of_metadata(key.as_ref(), *version)?)
            }
        })
    }

    /// A write keeps the key's metadata, so the setter is the oldest of a run of versions. One from
    /// before a snapshot is not known.
    fn setter_of_metadata(&self, key: KeyRef, version: Version) -> Result<Option<Version>, Error> {
        let oldest = self.versions_of(key, |versions| {
            let mut versions = versions.skip_while(|it| it.version > version).peekable();
            let metadata = versions.peek()?.metadata.clone();
            versions.take_while(|it| it.metadata == metadata).last().map(|it| it.version)
        })?;
        Ok(oldest.filter(|oldest| Some(oldest.block) > self.chain.snapshot_block()))
    }

    fn endorsements(&self, evidence: &PolicyEvidence) -> Vec<Fields> {
        let signed = self.entry.bytes.map(|bytes| Transaction::decode(bytes).action.endorsements);
        // The old validator drops some endorsements first, and an instantiation has none.
        let signed = signed.filter(|signed| signed.len() == evidence.signatures.len());
        let rows = evidence.signatures.iter().enumerate().map(|(index, signature)| {
            let flaw = || {
                signed.as_ref().and_then(|all| flaw_of(all[index].signature, all[index].endorser))
            };
            let (outcome, why) = match signature.outcome {
                SignatureOutcome::Counted => ("counted", None),
                SignatureOutcome::BadSignature => (
                    "bad-signature",
                    Some(
                        flaw()
                            .unwrap_or("it is not this endorser's signature over this response")
                            .into(),
                    ),
                ),
                SignatureOutcome::Repeat { of } => {
                    ("repeat", Some(format!("the same signer as number {}", of + 1)))
                }
                SignatureOutcome::Refused(problem) => (refusal(problem), Some(problem.to_string())),
                SignatureOutcome::WrongRole => (
                    "wrong-role",
                    Some("the policy asks for another role, OU or identity of its MSP".into()),
                ),
                SignatureOutcome::NotAskedFor if evidence.policy.is_err() => {
                    ("not-asked-for", None)
                }
                SignatureOutcome::NotAskedFor => {
                    ("not-asked-for", Some("the policy does not name its MSP".into()))
                }
                SignatureOutcome::Surplus => {
                    ("surplus", Some("an earlier endorsement took its place".into()))
                }
                SignatureOutcome::Unchecked => {
                    ("unchecked", Some("an Idemix signature cannot be checked".into()))
                }
            };
            fields! {
                "number": index + 1,
                "msp": named(&signature.msp_id),
                "name": named(&signature.name),
                "outcome": outcome,
                "why": why,
            }
        });
        rows.collect()
    }
}

fn refusal(problem: IdentityProblem) -> &'static str {
    match problem {
        IdentityProblem::Revoked => "revoked",
        IdentityProblem::UnknownCa => "unknown-ca",
        IdentityProblem::UnknownMsp => "unknown-msp",
        _ => "invalid-identity",
    }
}

/// What the endorsements lack, and the advice if more of them are not the answer.
fn fault(evidence: &PolicyEvidence) -> (String, Option<&'static str>) {
    const REDEFINE: Option<&str> =
        Some("No. No endorsements meet this policy, so it must be changed.");
    let rule = match &evidence.policy {
        Ok(rule) => rule,
        Err(why) => return (format!("That policy is unusable: {why}."), REDEFINE),
    };
    if let Some(order) = &evidence.passing_order {
        let order: Vec<_> = order.iter().map(|index| (index + 1).to_string()).collect();
        let words = format!(
            "It needs {rule}. Only the order of the endorsements made it fail: a peer gives each \
             place to the first that fits, and never goes back. The order {} would pass.",
            order.join(", ")
        );
        return (
            words,
            Some("Yes, as a new transaction with the endorsements in the passing order."),
        );
    }
    let counted = evidence.signatures.iter().filter(|it| it.outcome == SignatureOutcome::Counted);
    let tally = match (evidence.signatures.len(), counted.count()) {
        (0, _) => "It has no endorsement".into(),
        (1, 0) => "Its one endorsement did not count".into(),
        (1, _) => "Its one endorsement counted".into(),
        (all, counted) => format!("Of its {all} endorsements, {counted} counted"),
    };
    if evidence.missing.is_empty() {
        return (format!("It needs {rule}, which asks for more signers than it lists."), REDEFINE);
    }
    let mut words =
        format!("It needs {rule}. {tally}, and none was left for {}.", evidence.missing.join(", "));
    let is_named_twice = |principal: &String| rule.matches(&principal[..]).count() > 1;
    if rule.contains("OR(") && evidence.missing.iter().any(is_named_twice) {
        words += " An endorsement fills one place only, and an OR uses up one for each of its \
                  parts that it can, even once it is met.";
    }
    (words, None)
}
