//! Endorsement policies, as their authors write them.

use super::{Role, msp_id};
use crate::ledger::proto::{
    ApplicationPolicy, ApplicationPolicyForm, Message, OutOf, PrincipalMessage, RolePrincipal,
    Rule, RuleForm, SignaturePolicy,
};

/// A signature policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Signers {
    /// One holder of a role in the MSP with this id.
    One(String, Role),
    OutOf(usize, Vec<Signers>),
}

/// The policy of a chaincode or of a collection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Signers(Signers),
    /// A path in the channel's configuration.
    Channel(&'static str),
}

impl Signers {
    /// Any `n` of the peers of the organisations with these indexes.
    pub fn peers(n: usize, organisations: impl IntoIterator<Item = usize>) -> Self {
        let peers = organisations.into_iter().map(|index| Self::One(msp_id(index), Role::Peer));
        Self::OutOf(n, peers.collect())
    }

    /// As a `SignaturePolicyEnvelope`.
    pub fn encode(&self) -> Vec<u8> {
        let mut roles = Vec::new();
        let rule = Some(self.rule(&mut roles));
        let by_role = |principal| PrincipalMessage { classification: 0, principal };
        let principals = roles.iter().map(Vec::as_slice).map(by_role).collect();
        SignaturePolicy { version: 0, rule, principals }.encode()
    }

    fn rule(&self, roles: &mut Vec<Vec<u8>>) -> Rule {
        let form = match self {
            Self::One(msp_id, role) => {
                roles.push(RolePrincipal { msp_id, role: *role as i32 }.encode());
                RuleForm::SignedBy(roles.len() as i32 - 1)
            }
            Self::OutOf(n, parts) => {
                let rules = parts.iter().map(|part| part.rule(roles)).collect();
                RuleForm::OutOf(OutOf { n: *n as i32, rules })
            }
        };
        Rule { form: Some(form) }
    }
}

impl Policy {
    /// As an `ApplicationPolicy`.
    pub fn encode(&self) -> Vec<u8> {
        let envelope;
        let form = match self {
            Self::Signers(signers) => {
                envelope = signers.encode();
                ApplicationPolicyForm::Signature(reopen(&envelope))
            }
            Self::Channel(path) => ApplicationPolicyForm::Path(path),
        };
        ApplicationPolicy { form: Some(form) }.encode()
    }
}

/// Borrows a message from bytes that we encoded, to embed it in another.
pub(super) fn reopen<'a, M: Message<'a>>(bytes: &'a [u8]) -> M {
    M::decode(bytes).expect("what was just encoded decodes")
}
