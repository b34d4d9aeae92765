//! Answers for a script: one object, with a line for each key or event.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use fabreplay_core::query::{Event, KeyState, Metadata, Origin};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::{Layout, Question, rfc_3339};
use crate::notation::{composite_parts, is_harmless};
use crate::output::json::outcome;

pub(super) struct List<'a, T> {
    question: &'a Question<'a>,
    name: &'static str,
    item: fn(&Question, &T) -> String,
    is_empty: bool,
}

impl<'a> List<'a, KeyState> {
    pub fn of_keys(question: &'a Question) -> Self {
        Self { question, name: "keys", item: key_state, is_empty: true }
    }
}

impl<'a> List<'a, Event> {
    pub fn of_events(question: &'a Question) -> Self {
        Self { question, name: "events", item: event, is_empty: true }
    }
}

impl<T> Layout<T> for List<'_, T> {
    fn start(&self) -> String {
        let Question { report, block, chaincode, collection, .. } = self.question;
        format!(
            r#"{{"channel":{},"outcome":"{}","block":{block},"chaincode":{},"collection":{},"{}":["#,
            to_json(&report.channel),
            outcome(report.outcome()),
            to_json(chaincode),
            to_json(collection),
            self.name
        )
    }

    fn add(&mut self, items: &[T], out: &mut String) {
        for item in items {
            out.push_str(if std::mem::take(&mut self.is_empty) { "\n" } else { ",\n" });
            out.push_str(&(self.item)(self.question, item));
        }
    }

    fn end(&self, _: u64, has_more: bool) -> String {
        format!("\n],\"more\":{has_more}}}\n")
    }
}

#[derive(Serialize)]
struct Row<'a> {
    block: u64,
    tx: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<&'static str>,
    #[serde(flatten)]
    key: Bytes<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    composite: Option<Vec<&'a str>>,
    #[serde(flatten)]
    value: Option<Bytes<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metadata: Vec<MetadataEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endorsement_policy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_after: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transaction: Option<Transaction<'a>>,
}

#[derive(Serialize)]
struct MetadataEntry<'a> {
    name: &'a str,
    value_base64: String,
}

#[derive(Serialize)]
struct Transaction<'a> {
    id: Option<&'a str>,
    code: String,
    assumed: bool,
    reason: Option<&'a str>,
    time: Option<String>,
    creator_msp: Option<&'a str>,
    chaincode: Option<&'a str>,
    #[serde(flatten)]
    function: Option<Bytes<'a>>,
}

/// One field, whose name says how to read it: `NAME`, `NAME_base64` or `NAME_hash`.
pub struct Bytes<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub is_hash: bool,
}

impl Bytes<'_> {
    pub fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let Self { name, bytes, is_hash } = self;
        match str::from_utf8(bytes) {
            _ if *is_hash => map.serialize_entry(&format!("{name}_hash"), &hex::encode(bytes)),
            Ok(text) => map.serialize_entry(name, text),
            Err(_) => map.serialize_entry(&format!("{name}_base64"), &BASE64.encode(bytes)),
        }
    }
}

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(1))?;
        self.add_to(&mut map)?;
        map.end()
    }
}

impl<'a> Row<'a> {
    fn new(
        question: &Question,
        (block, tx): (u64, Option<u64>),
        (key, value): (&'a [u8], Option<&'a [u8]>),
        metadata: &'a Metadata,
    ) -> Self {
        let is_hash = question.collection.is_some();
        let entries = metadata.entries.iter();
        Self {
            block,
            tx,
            action: None,
            key: Bytes { name: "key", bytes: key, is_hash },
            composite: composite_parts(key).filter(|_| !is_hash),
            value: value.map(|bytes| Bytes { name: "value", bytes, is_hash }),
            metadata: entries
                .map(|(name, value)| MetadataEntry { name, value_base64: BASE64.encode(value) })
                .collect(),
            endorsement_policy: metadata.endorsement_policy(),
            expires_after: None,
            transaction: None,
        }
    }
}

fn key_state(question: &Question, state: &KeyState) -> String {
    let position = (state.version.block, Some(state.version.tx));
    let row = Row::new(question, position, (&state.key, Some(&state.value)), &state.metadata);
    to_json(&Row { expires_after: state.expires_after, ..row })
}

fn event(question: &Question, event: &Event) -> String {
    let bytes = (&event.key[..], event.value.as_deref());
    to_json(&Row {
        action: Some(event.action.name()),
        expires_after: event.expires_after,
        transaction: event.origin.as_deref().map(transaction),
        ..Row::new(question, (event.block, event.tx), bytes, &event.metadata)
    })
}

fn transaction(origin: &Origin) -> Transaction<'_> {
    let function = origin.function.as_deref();
    Transaction {
        id: origin.id.as_deref(),
        code: origin.code.to_string(),
        assumed: origin.assumed,
        reason: origin.reason.as_deref(),
        time: origin.time.and_then(rfc_3339),
        creator_msp: origin.creator_msp.as_deref(),
        chaincode: origin.chaincode.as_deref(),
        function: function.map(|bytes| Bytes { name: "function", bytes, is_hash: false }),
    }
}

/// On one line.
pub fn to_json(value: &impl Serialize) -> String {
    harmless(serde_json::to_string(value).expect("an answer is plain data"))
}

/// JSON itself lets some characters through that could steer a terminal.
pub fn harmless(json: String) -> String {
    let is_harmless = |c| c == '\n' || is_harmless(c);
    if json.chars().all(is_harmless) {
        return json;
    }
    json.chars().fold(String::new(), |mut out, c| {
        if is_harmless(c) {
            out.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, r"\u{unit:04x}"));
        }
        out
    })
}
