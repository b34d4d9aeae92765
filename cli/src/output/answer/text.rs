//! Answers for a person.

use std::fmt::Write;

use fabreplay_core::query::{Event, KeyState, Metadata, Origin};
use fabreplay_core::{Code, Version};

use super::{Layout, Question, rfc_3339};
use crate::notation::{show_bytes, show_key};
use crate::output::text::{counted, escaped};

/// A longer key pushes only its own line out of the columns.
const MAX_KEY_WIDTH: usize = 64;
const INDENT: &str = "    ";

impl Question<'_> {
    fn key(&self, key: &[u8]) -> String {
        if self.collection.is_some() { hex::encode(key) } else { show_key(key) }
    }

    fn value(&self, value: &[u8]) -> String {
        if self.collection.is_some() { hex::encode(value) } else { show_bytes(value) }
    }

    fn closing_line(&self, count: String, when: &str, has_more: bool) -> String {
        let collection = self.collection.map(|name| format!("collection {name:?} of "));
        let Self { chaincode, block, report, .. } = self;
        format!(
            "{count} in {}chaincode {chaincode:?}, {when} block {block} of channel {:?}{}.\n",
            collection.unwrap_or_default(),
            report.channel,
            if has_more { "; there are more" } else { "" },
        )
    }
}

/// A row for each key.
pub(super) struct Table<'a> {
    question: &'a Question<'a>,
    /// Of the first two columns, once the heading is out.
    widths: Option<(usize, usize)>,
}

impl<'a> Table<'a> {
    pub fn new(question: &'a Question) -> Self {
        Self { question, widths: None }
    }
}

impl Layout<KeyState> for Table<'_> {
    fn add(&mut self, keys: &[KeyState], out: &mut String) {
        let question = self.question;
        let cells = |key: &KeyState| {
            [question.key(&key.key), key.version.to_string(), question.value(&key.value)]
        };
        let mut rows: Vec<_> = keys.iter().map(|key| (cells(key), Some(key))).collect();
        if self.widths.is_none() && !keys.is_empty() {
            let heading = match question.collection {
                Some(_) => ["key hash", "version", "value hash"],
                None => ["key", "version", "value"],
            };
            rows.insert(0, (heading.map(String::from), None));
        }
        let (key_width, version_width) = self.widths.get_or_insert_default();
        for ([key, version, _], _) in &rows {
            *key_width = key.chars().count().min(MAX_KEY_WIDTH).max(*key_width);
            *version_width = version.len().max(*version_width);
        }
        for ([key, version, value], state) in rows {
            _ = writeln!(out, "{key:key_width$}  {version:version_width$}  {value}");
            if let Some(state) = state {
                add_details(&state.metadata, state.expires_after, INDENT, out);
            }
        }
    }

    fn end(&self, count: u64, has_more: bool) -> String {
        self.question.closing_line(counted(count, "key", "keys"), "as of", has_more)
    }
}

/// A line for each transaction, and under it one for each key.
pub(super) struct Log<'a> {
    question: &'a Question<'a>,
    last_position: Option<(u64, Option<u64>)>,
    failed: u64,
}

impl<'a> Log<'a> {
    pub fn new(question: &'a Question) -> Self {
        Self { question, last_position: None, failed: 0 }
    }
}

impl Layout<Event> for Log<'_> {
    fn add(&mut self, events: &[Event], out: &mut String) {
        for event in events {
            let position = Some((event.block, event.tx));
            if std::mem::replace(&mut self.last_position, position) != position {
                _ = writeln!(out, "{}", heading(event));
            }
            let has_failed = event.origin.as_ref().is_some_and(|tx| tx.code != Code::VALID);
            self.failed += u64::from(has_failed);
            let tried = if has_failed { "tried to " } else { "" };
            let (action, key) = (event.action.name(), self.question.key(&event.key));
            let value = event.value.as_ref().map(|v| format!("  {}", self.question.value(v)));
            _ = writeln!(out, "{INDENT}{tried}{action}  {key}{}", value.unwrap_or_default());
            add_details(&event.metadata, event.expires_after, &INDENT.repeat(2), out);
        }
    }

    fn end(&self, count: u64, has_more: bool) -> String {
        let mut total = counted(count - self.failed, "change", "changes");
        if self.failed > 0 {
            total += &format!(" and {}", counted(self.failed, "failed attempt", "failed attempts"));
        }
        self.question.closing_line(total, "up to", has_more)
    }
}

fn heading(event: &Event) -> String {
    let Some(tx) = event.tx else { return format!("end of block {}", event.block) };
    let position = Version { block: event.block, tx };
    let Some(origin) = event.origin.as_deref() else {
        return format!("{position}  before the snapshot that this ledger starts from");
    };
    let Origin { id, code, assumed, reason, time, chaincode, function, creator_msp, .. } = origin;
    let shown = |text: &String| show_bytes(text.as_bytes());
    let function = function.as_deref().map(|function| format!(".{}", show_bytes(function)));
    let fields = [
        Some(position.to_string()),
        Some(format!("{code}{}", if *assumed { " (assumed)" } else { "" })),
        time.and_then(|(seconds, _)| rfc_3339((seconds, 0))),
        creator_msp.as_ref().map(shown),
        chaincode.as_ref().map(|name| shown(name) + &function.unwrap_or_default()),
        id.as_ref().map(shown),
    ];
    let reason = reason.as_ref().map(|reason| format!("\n{INDENT}because {}", escaped(reason)));
    fields.into_iter().flatten().collect::<Vec<_>>().join("  ") + &reason.unwrap_or_default()
}

fn add_details(metadata: &Metadata, expires_after: Option<u64>, indent: &str, out: &mut String) {
    let policy = metadata.endorsement_policy();
    if let Some(policy) = &policy {
        _ = writeln!(out, "{indent}endorsement policy  {}", escaped(policy));
    }
    // Where the policy is the only entry, its bytes would say nothing more.
    if policy.is_none() || metadata.entries.len() > 1 {
        for (name, value) in &metadata.entries {
            let entry = format!("{}  {}", show_key(name.as_bytes()), show_bytes(value));
            _ = writeln!(out, "{indent}metadata  {}", entry.trim_end());
        }
    }
    if let Some(block) = expires_after {
        _ = writeln!(out, "{indent}expires at the end of block {block}");
    }
}
