//! Which policies a transaction's endorsers had to meet, asked after it was judged.

use smallvec::SmallVec;

use super::definition::{Definitions, LIFECYCLE, STANDARD_PLUGIN, strict_policy};
use super::endorsement::EndorsementCheck;
use super::legacy::{SYSTEM_CHAINCODES, namespaces_to_validate};
use super::{PolicyOrigin, View};
use crate::channel::{ChannelConfig, Policy};
use crate::ledger::Transaction;

/// It remembers definitions, so it serves until the configuration or one of those changes.
pub(crate) struct Demands(Definitions);

impl Demands {
    pub fn new(config: &ChannelConfig) -> Self {
        Self(Definitions::new(config.capabilities()))
    }

    /// Looks only at the invoked chaincode and the sets. `None` if no endorsers would have done,
    /// or if the verdict was assumed and a plug-in may have asked for something else.
    pub fn of(
        &mut self,
        tx: &Transaction,
        is_assumed: bool,
        config: &ChannelConfig,
        view: &impl View,
    ) -> Option<Vec<Policy>> {
        let capabilities = config.capabilities();
        let is_legacy = !capabilities.v2_0;
        let namespaces: SmallVec<[&str; 2]> = match is_legacy {
            true => namespaces_to_validate(tx, capabilities).ok()?,
            false => tx.endorsed_namespaces().map(|(namespace, _)| namespace).collect(),
        };
        let mut policies = Vec::new();
        for namespace in namespaces {
            let definition = self.0.get(namespace, view);
            let policy = match &definition.validation {
                _ if is_legacy && SYSTEM_CHAINCODES.contains(&namespace) => {
                    config.any_member_policy()
                }
                Some(validation) if is_assumed && validation.plugin != STANDARD_PLUGIN => {
                    return None;
                }
                Some(validation) => &validation.policy,
                None if !is_legacy && namespace == LIFECYCLE => config.lifecycle_policy(),
                None => return None,
            };
            let check = EndorsementCheck {
                namespace,
                config,
                signers: &[],
                policy,
                origin: PolicyOrigin::Channel,
                collections: definition.is_lifecycle.then_some(&*definition),
                key_policy: if is_legacy { strict_policy } else { Policy::from_signature_policy },
            };
            let set = tx.action.namespaces.iter().find(|set| set.name == namespace);
            policies.extend(check.policies(set.filter(|_| !is_legacy || capabilities.v1_3), view)?);
        }
        Some(policies)
    }
}
