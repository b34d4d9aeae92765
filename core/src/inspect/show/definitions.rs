//! Chaincode definitions, from `_lifecycle` and from `lscc`.

use std::collections::{BTreeMap, BTreeSet};

use super::config_values::malformed_policy;
use crate::Error;
use crate::channel::Policy;
use crate::inspect::value::{list, named, undecodable};
use crate::inspect::{Chain, Fields, Value};
use crate::ledger::proto::{
    ApplicationPolicy, ApplicationPolicyForm, ChaincodeData, CollectionPackage, EndorsementInfo,
    Message, SignaturePolicy, StateData, StateValue, ValidationInfo,
};
use crate::ledger::{Change, KeyRef, Version};
use crate::query::Keys;
use crate::rules::{
    FIELDS_PREFIX, LIFECYCLE, LSCC, LSCC_COLLECTIONS_SUFFIX, defined_by, field_bytes,
};

/// The keys of one chaincode under one of the two, by name.
#[derive(Default)]
struct Record {
    values: BTreeMap<Vec<u8>, (Version, Vec<u8>)>,
    has_unjudged_write: bool,
}

/// By chaincode and namespace.
#[derive(Default)]
struct Records(BTreeMap<(String, String), Record>);

impl Chain {
    /// The definitions as of block `at`, by default the last. In blocks that were not judged, every
    /// write counts that is not recorded as invalid, and a field that none of them sets is unknown.
    pub fn definitions(&self, at: Option<u64>) -> Result<Vec<Fields>, Error> {
        let (last, mut records) = (self.as_of(at)?, Records::default());
        if let Some(ledger) = self.judged.as_ref().filter(|it| *it.blocks().start() <= last) {
            let at = last.min(*ledger.blocks().end());
            for namespace in [LIFECYCLE, LSCC] {
                for state in ledger.state(&Keys::with_prefix(namespace, &[]), Some(at))? {
                    let state = state?;
                    let key = KeyRef { namespace, collection: None, name: &state.key };
                    records.set(key, Some(&state.value), state.version, false);
                }
            }
        }
        for block in self.unjudged_blocks(last)? {
            let block = block?;
            for entry in self.entries(&block)?.iter().filter(|entry| !entry.is_known_invalid()) {
                for (key, change) in entry.sets.iter().flat_map(|set| set.changes()) {
                    match change {
                        Change::Value(value) => records.set(key, Some(value), entry.position, true),
                        Change::Delete => records.set(key, None, entry.position, true),
                        Change::Metadata(_) => {}
                    }
                }
            }
        }
        Ok(records.rows())
    }
}

impl Records {
    fn set(&mut self, key: KeyRef, value: Option<&[u8]>, by: Version, is_unjudged: bool) {
        let Some(chaincode) = defined_by(key) else { return };
        let record = self.0.entry((chaincode.into(), key.namespace.into())).or_default();
        match value {
            Some(value) => record.values.insert(key.name.into(), (by, value.into())),
            None => record.values.remove(key.name),
        };
        record.has_unjudged_write |= is_unjudged;
    }

    fn rows(mut self) -> Vec<Fields> {
        // Collections that `lscc` has kept of a chaincode define nothing by themselves.
        self.0.retain(|(name, namespace), record| match &namespace[..] {
            LSCC => record.get(name).is_some(),
            _ => !record.values.is_empty(),
        });
        let moved: BTreeSet<_> = self
            .0
            .keys()
            .filter(|(_, namespace)| namespace == LIFECYCLE)
            .map(|(name, _)| name)
            .collect();
        let rows = self.0.iter().map(|((name, namespace), record)| {
            let is_old = namespace == LSCC;
            let heading = fields! {
                "chaincode": &name[..],
                "lifecycle": &namespace[..],
                "set_by": record.values.values().map(|(by, _)| *by).max(),
                "judged": !record.has_unjudged_write,
                "superseded": is_old.then(|| moved.contains(name)),
            };
            [heading, if is_old { record.of_lscc(name) } else { record.of_lifecycle(name) }]
                .concat()
        });
        rows.collect()
    }
}

impl Record {
    fn get(&self, key: &str) -> Option<&[u8]> {
        self.values.get(key.as_bytes()).map(|(_, value)| &value[..])
    }

    fn of_lifecycle(&self, name: &str) -> Fields {
        let stored = |field| self.get(&format!("{FIELDS_PREFIX}{name}/{field}"));
        let bytes = |field| stored(field).and_then(field_bytes);
        let sequence =
            stored("Sequence").and_then(|it| match StateData::decode(it).ok()?.value? {
                StateValue::Integer(sequence) => Some(sequence),
                _ => None,
            });
        let endorsement = bytes("EndorsementInfo").and_then(|it| EndorsementInfo::decode(it).ok());
        let validation = bytes("ValidationInfo").and_then(|it| ValidationInfo::decode(it).ok());
        let (endorsement, validation) = (endorsement.as_ref(), validation.as_ref());
        let policy = |bytes| {
            let read = ApplicationPolicy::decode(bytes).ok().and_then(|it| application_policy(&it));
            read.unwrap_or_else(|| malformed_policy(bytes))
        };
        fields! {
            "sequence": sequence,
            "version": endorsement.map(|it| it.version),
            "init_required": endorsement.map(|it| it.init_required),
            "endorsement_plugin": endorsement.map(|it| it.plugin),
            "validation_plugin": validation.map(|it| it.plugin),
            "endorsement_policy": validation.map(|it| policy(it.parameter)),
            "collections": bytes("Collections").map(collections),
        }
    }

    fn of_lscc(&self, name: &str) -> Fields {
        let bytes = self.get(name).unwrap_or_default();
        let Ok(data) = ChaincodeData::decode(bytes) else {
            return undecodable("definition", bytes);
        };
        let policy = |bytes: &[u8]| {
            (!bytes.is_empty())
                .then(|| Policy::describe(bytes).unwrap_or_else(|| malformed_policy(bytes)))
        };
        fields! {
            "version": named(data.version),
            "endorsement_plugin": named(data.escc),
            "validation_plugin": named(data.vscc),
            "endorsement_policy": policy(data.policy),
            "instantiation_policy": policy(data.instantiation_policy),
            "collections": self.get(&format!("{name}{LSCC_COLLECTIONS_SUFFIX}")).map(collections),
        }
    }
}

fn signature_policy(policy: &SignaturePolicy) -> String {
    let bytes = policy.encode();
    Policy::describe(&bytes).unwrap_or_else(|| malformed_policy(&bytes))
}

fn application_policy(policy: &ApplicationPolicy) -> Option<String> {
    Some(match policy.form.as_ref()? {
        ApplicationPolicyForm::Signature(policy) => signature_policy(policy),
        ApplicationPolicyForm::Path(path) => (*path).into(),
    })
}

fn collections(bytes: &[u8]) -> Value {
    let Ok(package) = CollectionPackage::decode(bytes) else {
        return list([undecodable("collections", bytes)]);
    };
    list(package.collections.iter().filter_map(|it| it.fixed.as_ref()).map(|it| {
        fields! {
            "name": it.name,
            "members": it.members.as_ref().and_then(|it| it.policy.as_ref()).map(signature_policy),
            "endorsement_policy": it.endorsement_policy.as_ref().and_then(application_policy),
            "block_to_live": it.block_to_live,
            "required_peers": it.required_peers,
            "maximum_peers": it.maximum_peers,
            "member_only_read": it.member_only_read,
            "member_only_write": it.member_only_write,
        }
    }))
}
