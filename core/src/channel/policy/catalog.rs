//! The named policies of a configuration.
//!
//! Follows Fabric v3.1.5, `common/policies/policy.go`.

use std::sync::Arc;

use foldhash::HashMap;

use super::rule::{Quorum, Rule};
use crate::channel::ConfigError;
use crate::channel::tree::ROOT;
use crate::ledger::proto::{
    ConfigGroup, ImplicitMetaPolicy, Message, PolicyMessage, SignaturePolicy,
};

/// Every policy in and below one group, by its path from that group.
#[derive(Debug, Default)]
pub(in crate::channel) struct Catalog {
    group_path: String,
    rules: HashMap<String, Arc<Rule>>,
}

impl Catalog {
    /// The tree's names and depth must already have been checked.
    pub fn compile(root: &ConfigGroup) -> Result<Self, ConfigError> {
        Self::of_group(root, ROOT.into())
    }

    fn of_group(group: &ConfigGroup, group_path: String) -> Result<Self, ConfigError> {
        let mut subgroups = Vec::new();
        for (&name, subgroup) in &group.groups {
            subgroups.push((name, Self::of_group(subgroup, format!("{group_path}/{name}"))?));
        }
        let mut rules = HashMap::default();
        for (&name, element) in &group.policies {
            let path = format!("the policy {group_path}/{name}");
            let message =
                element.policy.as_ref().ok_or_else(|| ConfigError::Missing(path.clone()))?;
            rules.insert(name.to_owned(), Arc::new(compile_policy(message, &subgroups, &path)?));
        }
        for (name, below) in subgroups {
            rules.extend(
                below.rules.into_iter().map(|(path, rule)| (format!("{name}/{path}"), rule)),
            );
        }
        Ok(Self { group_path, rules })
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    #[inline]
    pub(super) fn get(&self, path: &str) -> Option<&Arc<Rule>> {
        if !path.starts_with('/') {
            return self.rules.get(path);
        }
        // Fabric skips the byte after the group's own path without looking at it.
        self.rules.get(path.strip_prefix(&self.group_path)?.get(1..)?)
    }
}

fn compile_policy(
    message: &PolicyMessage,
    subgroups: &[(&str, Catalog)],
    path: &str,
) -> Result<Rule, ConfigError> {
    const SIGNATURE: i32 = 1;
    const IMPLICIT_META: i32 = 3;
    let malformed = |fault| ConfigError::Malformed { path: path.into(), fault };
    match message.kind {
        SIGNATURE => {
            match SignaturePolicy::decode(message.value).map_err(ConfigError::decoding(path))? {
                policy if policy.version == 0 => Rule::compile(&policy).map_err(malformed),
                _ => Err(malformed("has a version other than 0")),
            }
        }
        IMPLICIT_META => {
            let meta =
                ImplicitMetaPolicy::decode(message.value).map_err(ConfigError::decoding(path))?;
            let groups = subgroups
                .iter()
                .map(|&(name, ref below)| (name.to_owned(), below.get(meta.sub_policy).cloned()));
            Ok(Rule::Meta { quorum: Quorum::from_number(meta.rule), groups: groups.collect() })
        }
        _ => Err(malformed("is neither a signature policy nor an implicit meta policy")),
    }
}
