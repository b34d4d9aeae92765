//! Policies: whose signatures something needs, and whether it has them.

mod catalog;
mod evaluate;
mod evidence;
mod principal;
mod rule;

use std::sync::Arc;

pub(super) use self::catalog::Catalog;
pub(super) use self::evaluate::Judge;
pub(crate) use self::evidence::{PolicyEvidence, SignatureOutcome};
use self::rule::Rule;
use super::Identity;
use crate::ledger::proto::{ApplicationPolicy, ApplicationPolicyForm, Message, SignaturePolicy};

/// One signature offered to a policy, already verified.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signer<'a> {
    pub identity: &'a Identity,
    /// Ignored for an Idemix identity, whose signature is unknown.
    pub signature_holds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PolicyResult {
    Met,
    NotMet,
    /// The answer hinges on an Idemix identity.
    Unknown,
}

/// A policy that belongs to no configuration: paths and MSP ids are looked up at each evaluation.
/// Cheap to clone. One that is malformed is never met.
#[derive(Clone, Debug)]
pub(crate) struct Policy(Form);

#[derive(Clone, Debug)]
enum Form {
    Rule(Arc<Rule>),
    Path(Arc<str>),
    Unusable(Arc<str>),
}

impl Policy {
    pub fn from_application_policy_bytes(bytes: &[u8]) -> Self {
        match ApplicationPolicy::decode(bytes) {
            Ok(policy) => Self::from_application_policy(&policy),
            Err(error) => Self::unusable(&format!("it does not decode: {error}")),
        }
    }

    pub fn from_application_policy(policy: &ApplicationPolicy) -> Self {
        match &policy.form {
            Some(ApplicationPolicyForm::Signature(policy)) => Self::from_signature_policy(policy),
            Some(ApplicationPolicyForm::Path(path)) => Self::at_path(path),
            None => Self::unusable("it is empty"),
        }
    }

    /// The policy's version is ignored.
    pub fn from_signature_policy(policy: &SignaturePolicy) -> Self {
        match Rule::compile(policy) {
            Ok(rule) => Self(Form::Rule(Arc::new(rule))),
            Err(fault) => Self::unusable(&format!("it {fault}")),
        }
    }

    /// A serialized signature policy in Fabric's policy language, if it is well formed.
    pub fn describe(bytes: &[u8]) -> Option<String> {
        Some(Rule::compile(&SignaturePolicy::decode(bytes).ok()?).ok()?.to_string())
    }

    /// A policy that is never met. `why` completes "the policy is unusable: ".
    pub fn unusable(why: &str) -> Self {
        Self(Form::Unusable(why.into()))
    }

    /// The same for a policy and its clones, and for no other while one of them lives.
    pub fn address(&self) -> usize {
        match &self.0 {
            Form::Rule(rule) => Arc::as_ptr(rule).addr(),
            Form::Path(text) | Form::Unusable(text) => Arc::as_ptr(text).addr(),
        }
    }

    pub(super) fn at_path(path: &str) -> Self {
        Self(Form::Path(path.into()))
    }

    /// Members of at least `count` of these MSPs.
    pub(super) fn members_of(count: usize, msp_ids: &[&str]) -> Self {
        Self(Form::Rule(Arc::new(Rule::members_of(count, msp_ids))))
    }
}
