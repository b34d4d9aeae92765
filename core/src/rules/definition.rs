//! Chaincode definitions, read from the state before the block (`ValidationInfo`).

use std::rc::Rc;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use super::View;
use crate::channel::Policy;
use crate::ledger::proto::{
    ChaincodeData, CollectionPackage, Message, SignaturePolicy, StateData, StateMetadata,
    StateValue, ValidationInfo,
};
use crate::ledger::{KeyRef, Version};

pub(super) const LIFECYCLE: &str = "_lifecycle";
pub(super) const LSCC: &str = "lscc";
pub(super) const STANDARD_PLUGIN: &str = "vscc";

const METADATA_PREFIX: &str = "namespaces/metadata/";
const FIELDS_PREFIX: &str = "namespaces/fields/";
pub(super) const LSCC_COLLECTIONS_SUFFIX: &str = "~collection";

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
    pub set_at: Version,
}

pub(super) struct Collection {
    pub name: CompactString,
    pub policy: Option<Policy>,
    pub block_to_live: u64,
    pub set_at: Version,
}

/// The definitions that one block's transactions have needed so far.
#[derive(Default)]
pub(super) struct Definitions(HashMap<CompactString, Rc<Definition>>);

impl Definitions {
    pub fn get(&mut self, chaincode: &str, view: &impl View) -> Rc<Definition> {
        if let Some(known) = self.0.get(chaincode) {
            return known.clone();
        }
        self.0.entry(chaincode.into()).or_insert(Definition::read(chaincode, view).into()).clone()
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

impl Definition {
    fn read(chaincode: &str, view: &impl View) -> Self {
        if chaincode == LIFECYCLE {
            return Self { is_lifecycle: true, ..Self::default() };
        }
        let marker = format_compact!("{METADATA_PREFIX}{chaincode}");
        let Some(is_definition) = read(view, LIFECYCLE, &marker, |bytes, _| {
            Some(StateMetadata::decode(bytes).is_ok_and(|m| m.datatype == "ChaincodeDefinition"))
        }) else {
            let key = format_compact!("{chaincode}{LSCC_COLLECTIONS_SUFFIX}");
            return Self {
                validation: read(view, LSCC, chaincode, lscc_validation),
                is_lifecycle: false,
                collections: read(view, LSCC, &key, collections).unwrap_or_default(),
            };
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
            validation: validation.unwrap_or_else(|| read(view, LSCC, chaincode, lscc_validation)),
            is_lifecycle: true,
            collections: collections.unwrap_or_default(),
        }
    }

    pub fn collection(&self, name: &str) -> Option<&Collection> {
        self.collections.iter().find(|collection| collection.name == name)
    }
}

pub(super) fn read<T>(
    view: &impl View,
    namespace: &str,
    name: &str,
    parse: impl FnOnce(&[u8], Version) -> Option<T>,
) -> Option<T> {
    let entry = view.prior_live(KeyRef::public(namespace, name))?;
    parse(&entry.value?, entry.version)
}

fn field_bytes(stored: &[u8]) -> Option<&[u8]> {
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
            Some(Some(Validation { plugin: plugin.into(), policy, set_at }))
        }
        _ => Some(None),
    }
}

fn lscc_validation(bytes: &[u8], set_at: Version) -> Option<Validation> {
    let record = ChaincodeData::decode(bytes).ok()?;
    if record.vscc.is_empty() || record.policy.is_empty() {
        return None;
    }
    let policy = match SignaturePolicy::decode(record.policy) {
        Ok(policy) => Policy::from_signature_policy(&policy),
        Err(_) => Policy::from_application_policy_bytes(record.policy),
    };
    Some(Validation { plugin: record.vscc.into(), policy, set_at })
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
