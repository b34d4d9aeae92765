//! Certificate policies (RFC 5280, section 6.1), which bind only where a CA demands one.

use std::collections::{BTreeMap, BTreeSet};

use x509_parser::extensions::ParsedExtension;

use super::Certificate;

/// The content of a DER object identifier.
type PolicyId = Vec<u8>;

const ANY_POLICY: &[u8] = &[0x55, 0x1d, 0x20, 0x00];

/// What one certificate says about policies. Each number counts the certificates that may follow
/// before its rule sets in.
#[derive(Clone, Debug, Default)]
pub(super) struct PolicyRules {
    asserted: BTreeSet<PolicyId>,
    /// From the issuer's policy to the subject's equivalents.
    mappings: BTreeMap<PolicyId, Vec<PolicyId>>,
    require_policy_after: Option<u32>,
    forbid_mapping_after: Option<u32>,
    forbid_any_policy_after: Option<u32>,
}

impl PolicyRules {
    /// `None` if the extension is malformed, or is not about policies.
    pub fn absorb(&mut self, extension: &ParsedExtension) -> Option<()> {
        match extension {
            ParsedExtension::CertificatePolicies(policies) => {
                self.asserted = policies.iter().map(|it| it.policy_id.as_bytes().into()).collect();
                return (self.asserted.len() == policies.len()).then_some(());
            }
            ParsedExtension::PolicyMappings(list) => {
                for mapping in &list.mappings {
                    let from = mapping.issuer_domain_policy.as_bytes().into();
                    let to = mapping.subject_domain_policy.as_bytes().into();
                    self.mappings.entry(from).or_default().push(to);
                }
            }
            ParsedExtension::PolicyConstraints(constraints) => {
                self.require_policy_after = constraints.require_explicit_policy;
                self.forbid_mapping_after = constraints.inhibit_policy_mapping;
            }
            ParsedExtension::InhibitAnyPolicy(rule) => {
                self.forbid_any_policy_after = Some(rule.skip_certs);
            }
            _ => return None,
        }
        Some(())
    }

    fn maps_any_policy(&self) -> bool {
        self.mappings
            .iter()
            .any(|(from, to)| from == ANY_POLICY || to.iter().any(|it| it == ANY_POLICY))
    }
}

/// Whether a chain, leaf first, has a policy in common wherever it must.
///
/// Any policy will do for Fabric, so the RFC's tree shrinks to the set of policies that the next
/// certificate may assert. The root's own extensions do not count.
pub(super) fn are_consistent(chain: &[&Certificate]) -> bool {
    let [leaf, intermediates @ .., _root] = chain else { return true };
    let (mut until_required, mut until_no_mapping, mut until_no_any) =
        (u32::MAX, u32::MAX, u32::MAX);
    let mut acceptable = BTreeSet::from([ANY_POLICY]);
    for ca in intermediates.iter().rev() {
        let rules = &ca.extensions.policies;
        let is_self_issued = ca.issuer == ca.subject;
        let held = narrowed(&acceptable, rules, until_no_any > 0 || is_self_issued);
        if until_no_mapping > 0 && !rules.asserted.is_empty() && rules.maps_any_policy() {
            return false;
        }
        acceptable = mapped(held, rules, until_no_mapping > 0);
        for (counter, limit) in [
            (&mut until_required, rules.require_policy_after),
            (&mut until_no_mapping, rules.forbid_mapping_after),
            (&mut until_no_any, rules.forbid_any_policy_after),
        ] {
            *counter =
                counter.saturating_sub((!is_self_issued).into()).min(limit.unwrap_or(u32::MAX));
        }
    }
    let rules = &leaf.extensions.policies;
    let is_required = until_required <= 1 || rules.require_policy_after == Some(0);
    !is_required || !narrowed(&acceptable, rules, until_no_any > 0).is_empty()
}

/// The acceptable policies that a certificate asserts.
fn narrowed<'a>(
    acceptable: &BTreeSet<&'a [u8]>,
    rules: &'a PolicyRules,
    may_assert_any: bool,
) -> BTreeSet<&'a [u8]> {
    let named = rules.asserted.iter().map(Vec::as_slice).filter(|&policy| policy != ANY_POLICY);
    let mut held: BTreeSet<_> = named
        .filter(|policy| acceptable.contains(policy) || acceptable.contains(ANY_POLICY))
        .collect();
    if may_assert_any && rules.asserted.contains(ANY_POLICY) {
        held.extend(acceptable);
    }
    held
}

/// Replaces each mapped policy by its equivalents, or drops it where mapping is forbidden.
fn mapped<'a>(
    held: BTreeSet<&'a [u8]>,
    rules: &'a PolicyRules,
    may_map: bool,
) -> BTreeSet<&'a [u8]> {
    let mut next = held.clone();
    next.retain(|&policy| !rules.mappings.contains_key(policy));
    for (from, to) in &rules.mappings {
        if may_map && (held.contains(&from[..]) || held.contains(ANY_POLICY)) {
            next.extend(to.iter().map(Vec::as_slice));
        }
    }
    next
}
