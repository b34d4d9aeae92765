//! Exported rows, as CSV and as JSON Lines.
//!
//! DuckDB takes a table's types from its first rows. So every row has every field, every time has
//! the same form, and absent text is empty in JSON: of a field that starts with nothing but nulls,
//! DuckDB 2.0 silently drops all later values.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use clap::ValueEnum;
use fabreplay_core::inspect::{Column, Content, Value};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::answer::json::to_json;
use super::answer::rfc_3339;
use crate::notation::{show_bytes, show_key};

/// With their full-width forms, which some spreadsheets take for the same.
const FORMULA_STARTS: &str = "=+-@＝＋－＠";

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// With a header line; keys and values are written as `state` shows them
    Csv,
    /// JSON Lines: an object for each row, with exact text
    #[value(alias = "ndjson")]
    Jsonl,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
        }
    }

    pub fn header(self, columns: &[Column]) -> String {
        match self {
            Self::Csv => {
                columns.iter().map(|column| column.name).collect::<Vec<_>>().join(",") + "\n"
            }
            Self::Jsonl => String::new(),
        }
    }

    pub fn add_row(self, columns: &[Column], row: &[Value], out: &mut String) {
        match self {
            Self::Csv => {
                for (index, value) in row.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    add_cell(value, out);
                }
            }
            Self::Jsonl => out.push_str(&to_json(&Line { columns, row })),
        }
        out.push('\n');
    }
}

fn time_in_full(seconds: i64, nanos: i32) -> Option<String> {
    let whole_seconds = rfc_3339((seconds, nanos)).and_then(|_| rfc_3339((seconds, 0)))?;
    Some(format!("{}.{nanos:09}Z", whole_seconds.trim_end_matches('Z')))
}

/// Text is always quoted, which also tells an empty one from none.
fn add_cell(value: &Value, out: &mut String) {
    match value {
        Value::Flag(flag) => _ = write!(out, "{flag}"),
        Value::Number(number) => _ = write!(out, "{number}"),
        Value::Time(seconds, nanos) => out.extend(time_in_full(*seconds, *nanos)),
        _ => {
            if let Some(text) = cell_text(value) {
                _ = write!(out, "\"{}\"", without_formulas(text).replace('"', "\"\""));
            }
        }
    }
}

fn cell_text(value: &Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(show_bytes(text.as_bytes())),
        Value::Bytes(bytes) => Some(show_bytes(bytes)),
        Value::Key(key) if key.is_empty() => Some(String::new()),
        Value::Key(key) => Some(show_key(key)),
        Value::List(items) => {
            let words = items.iter().filter_map(cell_text).map(|word| word.replace(' ', r"\x20"));
            Some(words.collect::<Vec<_>>().join(" "))
        }
        _ => None,
    }
}

/// Escapes what would start a formula, also after a semicolon, at which some spreadsheets split a
/// line whatever its quotes. A plain negative number is no formula.
fn without_formulas(text: String) -> String {
    let is_number = || text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite);
    if !(text.starts_with(|c| FORMULA_STARTS.contains(c)) || text.contains(';')) || is_number() {
        return text;
    }
    let (mut out, mut is_at_start) = (String::new(), true);
    for c in text.chars() {
        match is_at_start && FORMULA_STARTS.contains(c) {
            true if c.is_ascii() => _ = write!(out, r"\x{:02x}", u32::from(c)),
            true => out.extend(c.escape_unicode()),
            false => out.push(c),
        }
        is_at_start = c == ';' || (is_at_start && matches!(c, ' ' | '"'));
    }
    out
}

struct Line<'a> {
    columns: &'a [Column],
    row: &'a [Value],
}

impl Serialize for Line<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (column, value) in self.columns.iter().zip(self.row) {
            let mut binary = String::new();
            match value {
                Value::Bytes(bytes) | Value::Key(bytes) => {
                    let text = str::from_utf8(bytes).inspect_err(|_| binary = BASE64.encode(bytes));
                    map.serialize_entry(column.name, text.unwrap_or_default())?;
                }
                Value::Time(seconds, nanos) => {
                    map.serialize_entry(column.name, &time_in_full(*seconds, *nanos))?
                }
                Value::Null if column.content != Content::Other => {
                    map.serialize_entry(column.name, "")?
                }
                _ => map.serialize_entry(column.name, &super::facts::Item(value))?,
            }
            if column.content == Content::Bytes {
                map.serialize_entry(&format_args!("{}_base64", column.name), &binary)?;
            }
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notation::parse_key;

    #[test]
    fn a_cell_starts_no_formula_and_loses_nothing() {
        for (key, cell) in [
            ("=1+1", r"\x3d1+1"),
            ("+1", r"\x2b1"),
            ("-1+cmd", r"\x2d1+cmd"),
            ("-inf", r"\x2dinf"),
            ("@SUM(A1)", r"\x40SUM(A1)"),
            ("＝1", r"\u{ff1d}1"),
            ("\t=1", r"\t=1"),
            (" =1", r"\x20=1"),
            ("a;=1;\"@b", r#"a;\x3d1;"\x40b"#),
            ("a-b=c\r\n=d", r"a-b=c\r\n=d"),
            ("-12.5", "-12.5"),
            ("\0t\0;=\0", r#"["t",";\x3d"]"#),
        ] {
            let mut out = String::new();
            add_cell(&Value::Key(key.into()), &mut out);
            assert_eq!(out, format!("\"{}\"", cell.replace('"', "\"\"")));
            assert_eq!(parse_key(cell.as_bytes()).unwrap(), key.as_bytes());
        }
    }
}
