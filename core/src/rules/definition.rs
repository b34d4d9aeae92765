//! Chaincode definitions, read from the state before the block (`ValidationInfo`).

use std::rc::Rc;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use super::View;
use crate::channel::{ApplicationCapabilities, Policy};
use crate::ledger::proto::{
    ChaincodeData, CollectionPackage, Message, SignaturePolicy, StateData, StateMetadata,
    StateValue, ValidationInfo,
};
use crate::ledger::{Key, KeyRef, Version};

pub(crate) const LIFECYCLE: &str = "_lifecycle";
pub(crate) const LSCC: &str = "lscc";
pub(crate) const STANDARD_PLUGIN: &str = "vscc";

pub(crate) const METADATA_PREFIX: &str = "namespaces/metadata/";
pub(crate) const FIELDS_PREFIX: &str = "namespaces/fields/";
pub(crate) const LSCC_COLLECTIONS_SUFFIX: &str = "~collection";

#[derive(Default)]
pub(super) struct Definition {
    /// Missing for a chaincode that cannot be used, and for `_lifecycle` itself.
    pub validation: Option<Validation>,
    /// Only under `_lifecycle` are there implicit collections and collection policies.
    pub is_lifecycle: bool,
    pub collections: Vec<Collection>,
}

pub(super) struct Validation {
    pub plugin: CompactString,
    pub policy: Policy,
    /// Compared only below V2_0, and so known only from `lscc`.
    pub version: CompactString,
    pub set_at: Version,
}

pub(super) struct Collection {
    pub name: CompactString,
    pub policy: Option<Policy>,
    pub block_to_live: u64,
    pub set_at: Version,
}

/// The definitions that one block's transactions have needed so far.
pub(super) struct Definitions {
    has_lifecycle: bool,
    known: HashMap<CompactString, Rc<Definition>>,
}

impl Definitions {
    pub fn new(capabilities: ApplicationCapabilities) -> Self {
        Self { has_lifecycle: capabilities.v2_0, known: HashMap::default() }
    }

    pub fn get(&mut self, chaincode: &str, view: &impl View) -> Rc<Definition> {
        if let Some(known) = self.known.get(chaincode) {
            return known.clone();
        }
        let definition = match self.has_lifecycle {
            true => Definition::read(chaincode, view),
            false => Definition::of_lscc(chaincode, strict_policy_bytes, view),
        };
        self.known.entry(chaincode.into()).or_insert(definition.into()).clone()
    }
}

/// The chaincode whose definition the key belongs to, if any.
pub(crate) fn defined_by(key: KeyRef<'_>) -> Option<&str> {
    if key.collection.is_some() || ![LIFECYCLE, LSCC].contains(&key.namespace) {
        return None;
    }
    let name = str::from_utf8(key.name).ok()?;
    if key.namespace == LSCC {
        return Some(name.strip_suffix(LSCC_COLLECTIONS_SUFFIX).unwrap_or(name));
    }
    let field_owner = || Some(name.strip_prefix(FIELDS_PREFIX)?.rsplit_once('/')?.0);
    name.strip_prefix(METADATA_PREFIX).or_else(field_owner)
}

/// Every key that [`Definition::read`] may read for the chaincode.
pub(crate) fn definition_keys(chaincode: &str) -> Vec<Key> {
    if chaincode == LIFECYCLE {
        return Vec::new();
    }
    let keys = [
        (LIFECYCLE, format!("{METADATA_PREFIX}{chaincode}")),
        (LIFECYCLE, format!("{FIELDS_PREFIX}{chaincode}/ValidationInfo")),
        (LIFECYCLE, format!("{FIELDS_PREFIX}{chaincode}/Collections")),
        (LSCC, chaincode.to_owned()),
        (LSCC, format!("{chaincode}{LSCC_COLLECTIONS_SUFFIX}")),
    ];
    keys.iter().map(|(namespace, name)| KeyRef::public(namespace, name).to_key()).collect()
}

impl Definition {
    fn read(chaincode: &str, view: &impl View) -> Self {
        if chaincode == LIFECYCLE {
            return Self { is_lifecycle: true, ..Self::default() };
        }
        let marker = format_compact!("{METADATA_PREFIX}{chaincode}");
        let Some(is_definition) = read(view, LIFECYCLE, &marker, |bytes, _| {
            Some(StateMetadata::decode(bytes).is_ok_and(|m| m.datatype == "ChaincodeDefinition"))
        }) else {
            return Self::of_lscc(chaincode, lenient_policy_bytes, view);
        };
        if !is_definition {
            return Self::default();
        }
        let field = |name| format_compact!("{FIELDS_PREFIX}{chaincode}/{name}");
        let validation = read(view, LIFECYCLE, &field("ValidationInfo"), |bytes, set_at| {
            lifecycle_validation(field_bytes(bytes)?, set_at)
        });
        let collections = read(view, LIFECYCLE, &field("Collections"), |bytes, set_at| {
            collections(field_bytes(bytes)?, set_at)
        });
        Self {
            validation: validation
                .unwrap_or_else(|| Self::of_lscc(chaincode, lenient_policy_bytes, view).validation),
            is_lifecycle: true,
            collections: collections.unwrap_or_default(),
        }
    }

    fn of_lscc(chaincode: &str, policy: fn(&[u8]) -> Policy, view: &impl View) -> Self {
        let validation = read(view, LSCC, chaincode, |bytes, set_at| {
            let record = ChaincodeData::decode(bytes).ok()?;
            (!record.vscc.is_empty() && !record.policy.is_empty()).then(|| Validation {
                plugin: record.vscc.into(),
                policy: policy(record.policy),
                version: record.version.into(),
                set_at,
            })
        });
        let key = format_compact!("{chaincode}{LSCC_COLLECTIONS_SUFFIX}");
        let collections = read(view, LSCC, &key, collections).unwrap_or_default();
        Self { validation, is_lifecycle: false, collections }
    }

    pub fn collection(&self, name: &str) -> Option<&Collection> {
        self.collections.iter().find(|collection| collection.name == name)
    }
}

fn read<T>(
    view: &impl View,
    namespace: &str,
    name: &str,
    parse: impl FnOnce(&[u8], Version) -> Option<T>,
) -> Option<T> {
    let entry = view.prior_live(KeyRef::public(namespace, name))?;
    parse(&entry.value?, entry.version)
}

pub(crate) fn field_bytes(stored: &[u8]) -> Option<&[u8]> {
    match StateData::decode(stored).ok()?.value? {
        StateValue::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

/// `None` when the definition says nothing at all, and so leaves the matter to `lscc`.
fn lifecycle_validation(bytes: &[u8], set_at: Version) -> Option<Option<Validation>> {
    let ValidationInfo { plugin, parameter } = ValidationInfo::decode(bytes).ok()?;
    match (plugin.is_empty(), parameter.is_empty()) {
        (true, true) => None,
        (false, false) => {
            let policy = Policy::from_application_policy_bytes(parameter);
            Some(Some(Validation { plugin: plugin.into(), policy, version: "".into(), set_at }))
        }
        _ => Some(None),
    }
}

/// How V2_0 reads the policy in an `lscc` record.
fn lenient_policy_bytes(bytes: &[u8]) -> Policy {
    match SignaturePolicy::decode(bytes) {
        Ok(policy) => Policy::from_signature_policy(&policy),
        Err(_) => Policy::from_application_policy_bytes(bytes),
    }
}

/// Below V2_0 every policy is a signature policy, and its version counts.
pub(super) fn strict_policy(policy: &SignaturePolicy) -> Policy {
    match policy.version {
        0 => Policy::from_signature_policy(policy),
        _ => Policy::unusable("its version is not 0"),
    }
}

pub(super) fn strict_policy_bytes(bytes: &[u8]) -> Policy {
    SignaturePolicy::decode(bytes)
        .map_or_else(|_| Policy::unusable("it does not decode"), |policy| strict_policy(&policy))
}

fn collections(bytes: &[u8], set_at: Version) -> Option<Vec<Collection>> {
    let listed = CollectionPackage::decode(bytes).ok()?.collections;
    let collections = listed.into_iter().filter_map(|config| config.fixed).map(|config| {
        let policy = config.endorsement_policy.filter(|policy| policy.form.is_some());
        Collection {
            name: config.name.into(),
            policy: policy.as_ref().map(Policy::from_application_policy),
            block_to_live: config.block_to_live,
            set_at,
        }
    });
    Some(collections.collect())
}
