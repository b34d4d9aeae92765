//! The channel's configuration, and the updates that led to it.

use std::collections::BTreeMap;

use super::config_changes::changes;
use super::config_values::{policy, value};
use crate::Error;
use crate::inspect::identity::who;
use crate::inspect::value::{IntoValue, list, named, undecodable};
use crate::inspect::{Chain, Fields, Value};
use crate::ledger::proto::{
    ConfigEnvelope, ConfigGroup, ConfigUpdate, ConfigUpdateEnvelope, Message, Payload,
    SignatureHeader, header_kind,
};
use crate::ledger::{KeyRange, KeyRef, Transaction};

pub(super) const GROUP: &str = "group";
pub(super) const VALUE: &str = "value";
const POLICY: &str = "policy";

/// A group, a value or a policy.
pub(super) struct Element<'a> {
    pub version: u64,
    pub mod_policy: &'a str,
    /// Of a value or a policy.
    pub bytes: &'a [u8],
    pub content: Value,
}

/// By path and kind. A group comes just before all that it holds.
pub(super) type Elements<'a> = BTreeMap<(Vec<&'a str>, &'static str), Element<'a>>;

pub(super) fn elements<'a>(root: Option<&ConfigGroup<'a>>) -> Elements<'a> {
    let mut all = Elements::new();
    let mut pending = Vec::from_iter(root.map(|root| (vec!["Channel"], root)));
    while let Some((path, group)) = pending.pop() {
        let below = |name| [&path[..], &[name]].concat();
        for (&name, it) in &group.values {
            let (version, mod_policy, bytes) = (it.version, it.mod_policy, it.value);
            all.insert(
                (below(name), VALUE),
                Element { version, mod_policy, bytes, content: value(name, bytes) },
            );
        }
        for (&name, it) in &group.policies {
            let (version, mod_policy) = (it.version, it.mod_policy);
            let bytes = it.policy.as_ref().map_or(&[][..], |policy| policy.value);
            let content = it.policy.as_ref().map(policy).into_value();
            all.insert((below(name), POLICY), Element { version, mod_policy, bytes, content });
        }
        pending.extend(group.groups.iter().map(|(&name, group)| (below(name), group)));
        let (version, mod_policy) = (group.version, group.mod_policy);
        all.insert(
            (path, GROUP),
            Element { version, mod_policy, bytes: &[], content: Value::Null },
        );
    }
    all
}

pub(super) fn path_text(path: &[&str]) -> String {
    format!("/{}", path.join("/"))
}

pub(super) fn configuration(root: &ConfigGroup) -> Fields {
    let all = elements(Some(root));
    let of_kind = |wanted, content: fn(Value) -> Fields| {
        list(all.iter().filter(|((_, kind), _)| *kind == wanted).map(|((path, _), it)| {
            let place = fields! {
                "path": path_text(path),
                "version": it.version,
                "mod_policy": named(it.mod_policy),
            };
            [place, content(it.content.clone())].concat()
        }))
    };
    fields! {
        "groups": of_kind(GROUP, |_| Fields::new()),
        "policies": of_kind(POLICY, |rule| fields! { "rule": rule }),
        "values": of_kind(VALUE, |value| fields! { "value": value }),
    }
}

/// A signed update: who signed it, what it sets, and what it only requires to be current.
pub(super) fn update_of(data: &[u8]) -> Fields {
    let Ok(signed) = ConfigUpdateEnvelope::decode(data) else { return undecodable("update", data) };
    let Ok(update) = ConfigUpdate::decode(signed.config_update) else {
        return undecodable("update", data);
    };
    let (read, written) = (elements(update.read_set.as_ref()), elements(update.write_set.as_ref()));
    let row = |((path, kind), it): (&(Vec<&str>, &str), &Element)| {
        fields! { "path": path_text(path), "kind": *kind, "version": it.version }
    };
    let is_set =
        |(id, it): &(&_, &Element)| read.get(*id).is_none_or(|read| read.version != it.version);
    let signers = signed
        .signatures
        .iter()
        .map(|it| who(SignatureHeader::decode(it.signature_header).unwrap_or_default().creator));
    fields! {
        "signers": list(signers),
        "reads": list(read.iter().map(row)),
        "sets": list(written.iter().filter(is_set).map(row)),
    }
}

/// What a configuration transaction carries.
pub(super) struct ConfigAt {
    pub block: u64,
    time: Option<(i64, i32)>,
    bytes: Vec<u8>,
}

impl ConfigAt {
    pub fn root(&self) -> Option<ConfigGroup<'_>> {
        ConfigEnvelope::decode(&self.bytes).ok()?.config?.channel_group
    }

    fn sequence(&self) -> Option<u64> {
        Some(ConfigEnvelope::decode(&self.bytes).ok()?.config?.sequence)
    }

    /// Without the configuration just before, only the update itself says what it touched.
    fn update(&self, earlier: Option<&Self>) -> Fields {
        let last_update = ConfigEnvelope::decode(&self.bytes).ok().and_then(|it| it.last_update);
        let payload = last_update.and_then(|it| Payload::decode(it.payload).ok());
        let mut update = payload.map(|it| update_of(it.data)).unwrap_or_default();
        let earlier =
            earlier.filter(|it| it.sequence().and_then(|n| n.checked_add(1)) == self.sequence());
        let roots = earlier.and_then(Self::root).zip(self.root());
        let changes =
            roots.map(|(old, new)| list(changes(&elements(Some(&old)), &elements(Some(&new)))));
        update.retain(|(name, _)| name != "reads" && (name != "sets" || changes.is_none()));
        let heading =
            fields! { "block": self.block, "sequence": self.sequence(), "time": self.time };
        [heading, update, fields! { "changes": changes }].concat()
    }
}

impl Chain {
    /// The configuration in force after block `at`, by default the last, and what each update up
    /// to there changed.
    pub fn configuration(&self, at: Option<u64>) -> Result<Fields, Error> {
        let (mut updates, mut current) = (Vec::new(), None);
        self.each_config(self.as_of(at)?, |config| {
            updates.push(config.update(current.as_ref()));
            current = Some(config);
        })?;
        let current = current.ok_or_else(|| self.lacks("configuration in these blocks".into()))?;
        let whole = current.root().map_or_else(
            || undecodable("configuration", &current.bytes),
            |root| configuration(&root),
        );
        Ok(fields! {
            "config_block": current.block,
            "sequence": current.sequence(),
            "configuration": whole,
            "updates": list(updates),
        })
    }

    /// Those that were applied, and then those of the blocks that were not judged.
    pub(super) fn each_config(
        &self,
        last: u64,
        mut take: impl FnMut(ConfigAt),
    ) -> Result<(), Error> {
        if let Some(store) = self.store() {
            let key = KeyRef::CHANNEL_CONFIG;
            let range = KeyRange { namespace: key.namespace, start: key.name, end: None };
            let versions = store.history(range, None)?.map(|version| Ok(version?.1.version));
            let versions = versions.collect::<Result<Vec<_>, Error>>()?;
            for version in versions.into_iter().rev().filter(|version| version.block <= last) {
                let time = self.with_entry(version, |entry| entry.time)?.flatten();
                let bytes = store.as_of(key, version.block)?.and_then(|entry| entry.value);
                take(ConfigAt {
                    block: version.block,
                    time,
                    bytes: bytes.unwrap_or_default().to_vec(),
                });
            }
        }
        for block in self.unjudged_blocks(last)? {
            let block = block?;
            if block.transaction_count() == 1
                && let [entry] = &self.entries(&block)?[..]
                && entry.kind == header_kind::CONFIG
                && !entry.is_known_invalid()
            {
                let bytes = Transaction::decode_headers_only(entry.bytes.unwrap_or_default()).data;
                take(ConfigAt { block: block.number, time: entry.time, bytes: bytes.into() });
            }
        }
        Ok(())
    }
}
