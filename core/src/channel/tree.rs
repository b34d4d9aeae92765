//! The configuration tree as a flat set of named elements.

use std::collections::BTreeMap;
use std::fmt;

use super::ConfigError;
use crate::ledger::proto::{
    ConfigEnvelope, ConfigGroup, ConfigPolicy, ConfigValue, DecodeError, Envelope, Message,
};

pub(super) const ROOT: &str = "/Channel";

const MAX_NAME_BYTES: usize = 249;
/// Groups nest four deep in a configuration that is well formed.
const MAX_GROUP_DEPTH: usize = 16;

/// What a configuration transaction carries.
pub(super) struct Tree<'a> {
    pub sequence: u64,
    pub root: ConfigGroup<'a>,
    pub last_update: Option<Envelope<'a>>,
}

impl<'a> Tree<'a> {
    pub fn decode(config_envelope: &'a [u8]) -> Result<Self, ConfigError> {
        let ConfigEnvelope { config, last_update } = ConfigEnvelope::decode(config_envelope)
            .map_err(ConfigError::decoding("the configuration"))?;
        let config = config.unwrap_or_default();
        let root = config.channel_group.ok_or_else(|| ConfigError::Missing(ROOT.into()))?;
        Ok(Self { sequence: config.sequence, root, last_update })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Group,
    Value,
    Policy,
}

/// A group, a value and a policy may share a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ElementId {
    pub path: String,
    pub kind: Kind,
}

impl ElementId {
    pub fn root() -> Self {
        Self { path: ROOT.into(), kind: Kind::Group }
    }

    pub fn member(&self, kind: Kind, name: &str) -> Self {
        Self { path: format!("{}/{name}", self.path), kind }
    }

    /// The group at which this element's relative `mod_policy` starts.
    pub fn policy_scope(&self) -> &str {
        match (self.kind, self.path.rsplit_once('/')) {
            (Kind::Value | Kind::Policy, Some((group, _))) => group,
            _ => &self.path,
        }
    }
}

impl fmt::Display for ElementId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            Kind::Group => "group",
            Kind::Value => "value",
            Kind::Policy => "policy",
        };
        write!(f, "the {kind} {}", self.path)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    Group(&'a ConfigGroup<'a>),
    Value(&'a ConfigValue<'a>),
    Policy(&'a ConfigPolicy<'a>),
}

impl<'a> Element<'a> {
    pub fn version(self) -> u64 {
        match self {
            Self::Group(group) => group.version,
            Self::Value(value) => value.version,
            Self::Policy(policy) => policy.version,
        }
    }

    pub fn mod_policy(self) -> &'a str {
        match self {
            Self::Group(group) => group.mod_policy,
            Self::Value(value) => value.mod_policy,
            Self::Policy(policy) => policy.mod_policy,
        }
    }

    /// Only a group has any.
    pub fn members(self) -> Vec<(Kind, &'a str, Element<'a>)> {
        let Self::Group(group) = self else { return Vec::new() };
        let groups = group.groups.iter().map(|(&name, x)| (Kind::Group, name, Self::Group(x)));
        let values = group.values.iter().map(|(&name, x)| (Kind::Value, name, Self::Value(x)));
        let policies =
            group.policies.iter().map(|(&name, x)| (Kind::Policy, name, Self::Policy(x)));
        groups.chain(values).chain(policies).collect()
    }
}

pub(super) type Elements<'a> = BTreeMap<ElementId, Element<'a>>;

/// Every element under `root`, which is absent in an empty read or write set. Checks their names.
pub(super) fn elements<'a>(root: Option<&'a ConfigGroup<'a>>) -> Result<Elements<'a>, ConfigError> {
    let mut all = Elements::new();
    let mut pending = Vec::from_iter(root.map(|root| (ElementId::root(), Element::Group(root), 0)));
    while let Some((id, element, depth)) = pending.pop() {
        if depth > MAX_GROUP_DEPTH {
            return Err(ConfigError::decoding(&id.path)(DecodeError::TooDeep));
        }
        for (kind, name, member) in element.members() {
            if !is_legal_name(name) {
                return Err(ConfigError::IllegalName { group: id.path, name: name.into() });
            }
            pending.push((id.member(kind, name), member, depth + 1));
        }
        all.insert(id, element);
    }
    Ok(all)
}

pub(super) fn is_legal_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= MAX_NAME_BYTES
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
}

pub(super) fn is_legal_channel_id(id: &str) -> bool {
    is_legal_name(id)
        && id.starts_with(|first: char| first.is_ascii_lowercase())
        && !id.bytes().any(|byte| byte.is_ascii_uppercase())
}
