//! Chaincode definitions, and the writes with which `_lifecycle` commits one.

use super::policy::reopen;
use super::{Policy, Role, RwSet, Signers, msp_id, public};
use crate::ledger::proto::{
    CollectionConfig, CollectionMembers, CollectionPackage, EndorsementInfo, Message, StateData,
    StateMetadata, StateValue, StaticCollection, ValidationInfo,
};
use crate::ledger::{Key, Version};
use crate::rules::{LIFECYCLE, STANDARD_PLUGIN};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    pub name: String,
    pub sequence: i64,
    pub policy: Policy,
    pub plugin: &'static str,
    pub collections: Vec<Collection>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Collection {
    pub name: String,
    /// Zero keeps the data for ever.
    pub block_to_live: u64,
    pub policy: Option<Policy>,
}

/// The key that an endorser reads before it runs a chaincode, so that a redefinition conflicts.
pub(crate) fn sequence_key(chaincode: &str) -> Key {
    field_key(chaincode, "Sequence")
}

fn field_key(chaincode: &str, field: &str) -> Key {
    public(LIFECYCLE, &["namespaces/fields/", chaincode, "/", field].concat())
}

impl Definition {
    /// A first definition, with the standard validator and no collections.
    pub fn new(name: &str, policy: Policy) -> Self {
        let name = name.into();
        Self { name, sequence: 1, policy, plugin: STANDARD_PLUGIN, collections: Vec::new() }
    }

    /// What committing this definition does. `replaces` is the version of its [`sequence_key`].
    pub fn commit(&self, replaces: Option<Version>) -> RwSet {
        let endorsement = EndorsementInfo { version: "1", init_required: false, plugin: "escc" };
        let endorsement = endorsement.encode();
        let validation = ValidationInfo { plugin: self.plugin, parameter: &self.policy.encode() };
        let validation = validation.encode();
        let collections: Vec<_> = self.collections.iter().map(Collection::encode).collect();
        let collections = collections.iter().map(|c| CollectionConfig { fixed: Some(reopen(c)) });
        let collections = CollectionPackage { collections: collections.collect() }.encode();
        let fields = [
            ("Sequence", StateValue::Integer(self.sequence)),
            ("EndorsementInfo", StateValue::Bytes(&endorsement)),
            ("ValidationInfo", StateValue::Bytes(&validation)),
            ("Collections", StateValue::Bytes(&collections)),
        ];

        let mut rwset = RwSet::default();
        rwset.read(sequence_key(&self.name), replaces);
        let names = fields.iter().map(|(name, _)| *name).collect();
        let metadata = StateMetadata { datatype: "ChaincodeDefinition", fields: names };
        let metadata_key = public(LIFECYCLE, &format!("namespaces/metadata/{}", self.name));
        rwset.write(metadata_key, metadata.encode());
        for (field, value) in fields {
            rwset.write(field_key(&self.name, field), StateData { value: Some(value) }.encode());
        }
        rwset
    }
}

impl Collection {
    fn encode(&self) -> Vec<u8> {
        // Membership decides who holds the plaintext, which no block shows.
        let members = Signers::OutOf(1, vec![Signers::One(msp_id(0), Role::Member)]).encode();
        let policy = self.policy.as_ref().map(Policy::encode);
        StaticCollection {
            name: &self.name,
            members: Some(CollectionMembers { policy: Some(reopen(&members)) }),
            maximum_peers: 1,
            block_to_live: self.block_to_live,
            endorsement_policy: policy.as_deref().map(reopen),
            ..StaticCollection::default()
        }
        .encode()
    }
}
