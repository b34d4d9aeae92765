//! A policy as a tree that is known to be well formed.

use std::fmt;
use std::sync::Arc;

use super::principal::Principal;
use crate::channel::msp::Role;
use crate::ledger::proto::{self, RuleForm, SignaturePolicy};

/// It nests no deeper than the protobuf decoder allows, which bounds every recursion over it.
#[derive(Debug)]
pub(super) enum Rule {
    SignedBy(Arc<Principal>),
    /// The rules share the signers: each signer serves at most one.
    OutOf {
        count: usize,
        rules: Vec<Rule>,
    },
    /// An implicit meta policy, over one policy of each subgroup, which may lack it. Each of
    /// those has all the signers to itself.
    Meta {
        quorum: Quorum,
        groups: Vec<(String, Option<Arc<Rule>>)>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Quorum {
    Any,
    All,
    Majority,
    /// What Fabric makes of a rule number that it does not know.
    None,
}

impl Quorum {
    pub fn from_number(number: i32) -> Self {
        match number {
            0 => Self::Any,
            1 => Self::All,
            2 => Self::Majority,
            _ => Self::None,
        }
    }

    pub fn is_reached(self, met: usize, groups: usize) -> bool {
        match self {
            _ if groups == 0 => true,
            Self::Any => met > 0,
            Self::All => met == groups,
            Self::Majority => met > groups / 2,
            Self::None => met == 0,
        }
    }
}

impl Rule {
    /// The error says what the policy does wrong, without a subject.
    pub fn compile(policy: &SignaturePolicy) -> Result<Self, &'static str> {
        let principals: Vec<_> =
            policy.principals.iter().map(Principal::read).map(Arc::new).collect();
        Self::compile_node(policy.rule.as_ref().ok_or("has no rule")?, &principals)
    }

    fn compile_node(
        rule: &proto::Rule,
        principals: &[Arc<Principal>],
    ) -> Result<Self, &'static str> {
        match rule.form.as_ref().ok_or("has an empty rule")? {
            RuleForm::SignedBy(index) => {
                let principal =
                    usize::try_from(*index).ok().and_then(|index| principals.get(index));
                principal
                    .cloned()
                    .map(Self::SignedBy)
                    .ok_or("names a principal that it does not list")
            }
            RuleForm::OutOf(gate) => {
                let rules = gate.rules.iter().map(|rule| Self::compile_node(rule, principals));
                let count = usize::try_from(gate.n).unwrap_or(0);
                Ok(Self::OutOf { count, rules: rules.collect::<Result<_, _>>()? })
            }
        }
    }

    pub fn members_of(count: usize, msp_ids: &[&str]) -> Self {
        let member = |&id: &&str| Principal::Role { msp_id: id.into(), role: Role::Member };
        let rules = msp_ids.iter().map(member).map(Arc::new).map(Self::SignedBy).collect();
        Self::OutOf { count, rules }
    }

    pub fn has_principal(&self, wanted: &impl Fn(&Principal) -> bool) -> bool {
        match self {
            Self::SignedBy(principal) => wanted(principal),
            Self::OutOf { rules, .. } => rules.iter().any(|rule| rule.has_principal(wanted)),
            Self::Meta { groups, .. } => {
                groups.iter().flat_map(|(_, rule)| rule).any(|rule| rule.has_principal(wanted))
            }
        }
    }
}

/// Fabric's policy language, as far as that goes.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::SignedBy(principal) => return principal.fmt(f),
            Self::OutOf { count, rules } => {
                match (*count, &rules[..]) {
                    (1, [only]) => return only.fmt(f),
                    (_, []) => write!(f, "OutOf({count}")?,
                    (1, _) => f.write_str("OR(")?,
                    _ if *count == rules.len() => f.write_str("AND(")?,
                    _ => write!(f, "OutOf({count}, ")?,
                }
                for (index, rule) in rules.iter().enumerate() {
                    write!(f, "{}{rule}", comma(index))?;
                }
            }
            Self::Meta { quorum, groups } => {
                write!(f, "{}(", format!("{quorum:?}").to_uppercase())?;
                for (index, (name, rule)) in groups.iter().enumerate() {
                    match rule {
                        Some(rule) => write!(f, "{}{name}: {rule}", comma(index))?,
                        None => write!(f, "{}{name}: no such policy", comma(index))?,
                    }
                }
            }
        }
        f.write_str(")")
    }
}
