//! One configuration of a channel, ready to answer questions from any thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use fabreplay_crypto::Crypto;

use super::capabilities::ApplicationCapabilities;
use super::layout::{Batching, Layout};
use super::msp::{Identity, Membership};
use super::policy::{Catalog, Judge, Policy, PolicyEvidence, PolicyResult, Signer};
use super::tree::{self, Tree};
use super::{ConfigError, update};

const BLOCK_POLICY: &str = "/Channel/Orderer/BlockValidation";
const LIFECYCLE_POLICY: &str = "/Channel/Application/LifecycleEndorsement";

#[derive(Debug)]
pub(crate) struct ChannelConfig {
    channel_id: String,
    sequence: u64,
    /// The next update is applied to these bytes.
    envelope: Box<[u8]>,
    pub(super) layout: Layout,
    membership: Arc<Membership>,
    catalog: Catalog,
    block_policy: Policy,
    lifecycle_policy: Policy,
    any_member_policy: Policy,
    implicit_collection_policies: BTreeMap<String, Policy>,
}

impl ChannelConfig {
    /// Takes a configuration on trust, from a genesis block, a snapshot or a store. It must still
    /// be well formed. `config_envelope` is the data of a configuration transaction's payload.
    pub fn from_envelope(channel_id: &str, config_envelope: &[u8]) -> Result<Self, ConfigError> {
        if !tree::is_legal_channel_id(channel_id) {
            return Err(ConfigError::IllegalChannelId(channel_id.into()));
        }
        Self::build(channel_id, config_envelope, &Tree::decode(config_envelope)?, None)
    }

    /// The next configuration, if it follows from this one by the signed update that it carries.
    pub fn updated(&self, config_envelope: &[u8]) -> Result<Self, ConfigError> {
        let new_tree = Tree::decode(config_envelope)?;
        let doubt = update::check(self, &Tree::decode(&self.envelope)?, &new_tree)?;
        let new =
            Self::build(&self.channel_id, config_envelope, &new_tree, Some(&self.membership))?;
        self.layout.check_successor(&new.layout)?;
        doubt.map_or(Ok(new), |element| Err(ConfigError::HingesOnIdemix(element.to_string())))
    }

    fn build(
        channel_id: &str,
        envelope: &[u8],
        tree: &Tree,
        earlier_membership: Option<&Arc<Membership>>,
    ) -> Result<Self, ConfigError> {
        tree::elements(Some(&tree.root))?;
        let (layout, msps) = Layout::read(&tree.root)?;
        let membership = Membership::set_up(layout.level, &msps, earlier_membership)?;
        let catalog = Catalog::compile(&tree.root)?;

        let configured = |path: &str| catalog.has(path).then(|| Policy::at_path(path));
        let mut msp_ids: Vec<_> = layout.application_organisations().map(|(_, id)| id).collect();
        msp_ids.sort_unstable();
        let lifecycle_policy = configured(LIFECYCLE_POLICY)
            .unwrap_or_else(|| Policy::members_of(msp_ids.len() / 2 + 1, &msp_ids));
        let any_member_policy = Policy::members_of(1, &msp_ids);
        let implicit_collection_policies = layout
            .application_organisations()
            .map(|(path, id)| {
                let policy = configured(&format!("{path}/Endorsement"));
                (id.to_owned(), policy.unwrap_or_else(|| Policy::members_of(1, &[id])))
            })
            .collect();
        Ok(Self {
            channel_id: channel_id.into(),
            sequence: tree.sequence,
            envelope: envelope.into(),
            layout,
            membership,
            catalog,
            block_policy: Policy::at_path(BLOCK_POLICY),
            lifecycle_policy,
            any_member_policy,
            implicit_collection_policies,
        })
    }

    /// From now on it remembers no more judged identities than fit in so many bytes.
    pub fn limit_identities(&self, bytes: usize) {
        self.membership.limit_cache(bytes);
    }

    pub fn channel_id(&self) -> &str {
        &self.channel_id
    }

    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Whether this is an ordering service's own channel, which no peer joins.
    pub fn is_system_channel(&self) -> bool {
        self.layout.has_consortiums && self.layout.application.is_none()
    }

    pub fn capabilities(&self) -> ApplicationCapabilities {
        self.layout.application.unwrap_or_default()
    }

    pub fn batching(&self) -> Option<Batching> {
        self.layout.batching
    }

    /// What this configuration makes of a serialised identity. Repeated calls hit a cache.
    pub fn identity(&self, serialized: &[u8]) -> Arc<Identity> {
        self.membership.identity(serialized)
    }

    /// The same for many at once, which is faster if some are new.
    pub fn identities(&self, serialized: &[&[u8]], crypto: &Crypto) -> Vec<Arc<Identity>> {
        self.membership.identities(serialized, crypto)
    }

    /// Who must sign a block.
    pub fn block_policy(&self) -> &Policy {
        &self.block_policy
    }

    /// Who must endorse a write to `_lifecycle`: by default, most application organisations.
    pub fn lifecycle_policy(&self) -> &Policy {
        &self.lifecycle_policy
    }

    /// One member of any application organisation.
    pub fn any_member_policy(&self) -> &Policy {
        &self.any_member_policy
    }

    /// Who must endorse a write to the implicit collection of an application organisation.
    pub fn implicit_collection_policy(&self, msp_id: &str) -> Option<&Policy> {
        self.implicit_collection_policies.get(msp_id)
    }

    /// The signers' identities must come from this configuration.
    pub fn evaluate(&self, policy: &Policy, signers: &[Signer]) -> PolicyResult {
        self.judge().evaluate(policy, signers)
    }

    /// Why [`Self::evaluate`] gave its answer. Far slower, so meant for failures.
    pub fn explain(&self, policy: &Policy, signers: &[Signer]) -> PolicyEvidence {
        self.judge().explain(policy, signers)
    }

    fn judge(&self) -> Judge<'_> {
        Judge { catalog: &self.catalog, membership: &self.membership }
    }
}
