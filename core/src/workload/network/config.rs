//! The channel's configuration tree, and updates to it.

use std::collections::BTreeMap;

use super::{Organisation, Role, Signers};
use crate::ledger::proto::{
    BatchSize, Capabilities, Capability, Config, ConfigGroup, ConfigPolicy, ConfigUpdate,
    ConfigValue, ConsensusType, HashingStructure, ImplicitMetaPolicy, Message, PolicyMessage,
    TextList, TextValue,
};
use crate::ordering::BatchLimits;

/// Nothing listens there. A peer that is to pull these blocks needs the address overridden.
const ORDERER_ADDRESS: &str = "127.0.0.1:7050";
const ABSOLUTE_MAX_BYTES: u32 = 99 << 20;
const MOD_POLICY: &str = "Admins";

/// How many organisations must satisfy their own policy of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quorum {
    Any = 0,
    All = 1,
    Majority = 2,
}

/// A value or a policy, encoded.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Value(Vec<u8>),
    Signers(Vec<u8>),
    Quorum(Vec<u8>),
}

impl Content {
    pub fn quorum(quorum: Quorum, sub_policy: &str) -> Self {
        Self::Quorum(ImplicitMetaPolicy { sub_policy, rule: quorum as i32 }.encode())
    }
}

/// Every value and policy with its version, by its path below `/Channel`. Groups are implied.
#[derive(Debug, Default)]
pub(super) struct Tree {
    sequence: u64,
    elements: BTreeMap<String, (u64, Content)>,
}

impl Tree {
    /// The usual configuration of a Raft channel that both Fabric 2.5 and 3.1 run.
    pub fn new(members: &[Organisation], ordering: &Organisation, limits: BatchLimits) -> Self {
        let mut tree = Self::default();
        tree.add_value("HashingAlgorithm", TextValue { text: "SHA256" });
        tree.add_value("BlockDataHashingStructure", HashingStructure { width: u32::MAX });
        tree.add_group("", "V2_0");

        tree.add_group("Application/", "V2_5");
        for name in ["Endorsement", "LifecycleEndorsement"] {
            let majority = Content::quorum(Quorum::Majority, "Endorsement");
            tree.add(&format!("Application/{name}"), majority);
        }
        members.iter().for_each(|member| tree.add_organisation("Application", member));

        tree.add_group("Orderer/", "V2_0");
        tree.add("Orderer/BlockValidation", Content::quorum(Quorum::Any, "Writers"));
        let raft = ConsensusType { kind: "etcdraft", ..ConsensusType::default() };
        tree.add_value("Orderer/ConsensusType", raft);
        let size = BatchSize {
            max_message_count: limits.transactions,
            absolute_max_bytes: ABSOLUTE_MAX_BYTES,
            preferred_max_bytes: limits.bytes as u32,
        };
        tree.add_value("Orderer/BatchSize", size);
        let timeout = format!("{}s", limits.timeout.as_secs_f64());
        tree.add_value("Orderer/BatchTimeout", TextValue { text: &timeout });
        tree.add_organisation("Orderer", ordering);
        let endpoints = TextList { items: vec![ORDERER_ADDRESS] };
        tree.add_value(&format!("Orderer/{}/Endpoints", ordering.msp_id()), endpoints);
        tree
    }

    pub fn config(&self) -> Config<'_> {
        let mut root = ConfigGroup { mod_policy: MOD_POLICY, ..ConfigGroup::default() };
        for (path, (version, content)) in &self.elements {
            place(&mut root, path, *version, content);
        }
        Config { sequence: self.sequence, channel_group: Some(root) }
    }

    /// Replaces an element, and returns the `ConfigUpdate` that asks for that.
    pub fn replace(&mut self, channel_id: &str, path: &str, content: Content) -> Vec<u8> {
        let element = self.elements.get_mut(path).expect("changes name elements of the tree");
        *element = (element.0 + 1, content);
        self.sequence += 1;
        let (mut read_set, mut write_set) = Default::default();
        parent_of(&mut read_set, path);
        place(&mut write_set, path, element.0, &element.1);
        let (read_set, write_set) = (Some(read_set), Some(write_set));
        ConfigUpdate { channel_id, read_set, write_set, ..ConfigUpdate::default() }.encode()
    }

    fn add_group(&mut self, prefix: &str, capability: &str) {
        let names = BTreeMap::from([(capability, Capability {})]);
        self.add_value(&format!("{prefix}Capabilities"), Capabilities { names });
        let policies =
            [("Readers", Quorum::Any), ("Writers", Quorum::Any), ("Admins", Quorum::Majority)];
        for (name, quorum) in policies {
            self.add(&format!("{prefix}{name}"), Content::quorum(quorum, name));
        }
    }

    fn add_organisation(&mut self, group: &str, organisation: &Organisation) {
        let id = organisation.msp_id();
        self.add(&format!("{group}/{id}/MSP"), Content::Value(organisation.msp_config(&[])));
        for (name, role) in [
            ("Readers", Role::Member),
            ("Writers", Role::Member),
            ("Admins", Role::Admin),
            ("Endorsement", Role::Peer),
        ] {
            let signers = Signers::OutOf(1, vec![Signers::One(id.into(), role)]);
            self.add(&format!("{group}/{id}/{name}"), Content::Signers(signers.encode()));
        }
    }

    fn add_value<'a>(&mut self, path: &str, value: impl Message<'a>) {
        self.add(path, Content::Value(value.encode()));
    }

    fn add(&mut self, path: &str, content: Content) {
        self.elements.insert(path.into(), (0, content));
    }
}

/// Makes the groups on the way to an element, and returns the last with the element's name.
fn parent_of<'g, 'a>(
    group: &'g mut ConfigGroup<'a>,
    path: &'a str,
) -> (&'g mut ConfigGroup<'a>, &'a str) {
    let Some((name, rest)) = path.split_once('/') else { return (group, path) };
    let empty = ConfigGroup { mod_policy: MOD_POLICY, ..ConfigGroup::default() };
    parent_of(group.groups.entry(name).or_insert(empty), rest)
}

fn place<'a>(root: &mut ConfigGroup<'a>, path: &'a str, version: u64, content: &'a Content) {
    let (group, name) = parent_of(root, path);
    let mod_policy = MOD_POLICY;
    let policy = match content {
        Content::Value(value) => {
            group.values.insert(name, ConfigValue { version, value, mod_policy });
            return;
        }
        Content::Signers(value) => PolicyMessage { kind: 1, value },
        Content::Quorum(value) => PolicyMessage { kind: 3, value },
    };
    group.policies.insert(name, ConfigPolicy { version, policy: Some(policy), mod_policy });
}
