//! Tells when DuckDB would take a column of text for numbers, dates or UUIDs, and be wrong.
//!
//! Neither format can declare a type, and the only ways to steer the guess are to add, move or
//! respell a row. So the rows stay as they are, and the user is told.

use std::collections::BTreeSet;

use fabreplay_core::inspect::{Column, Content, Value};

use super::rows::Format;

/// DuckDB samples 20,480 lines, and one of them may be the header.
const SAMPLED_ROWS: u64 = 20_479;
/// More may not fit in 64 bits.
const MAX_DIGITS: usize = 18;
/// Nothing longer is a number or a time.
const MAX_SHAPE_BYTES: usize = 64;

pub struct TypeGuess {
    format: Format,
    rows: u64,
    /// The columns that have had no plain text so far, with the shapes of their first values.
    open: Vec<(usize, &'static str, BTreeSet<String>)>,
    /// Those in which a later value has another shape.
    pub wrong: Vec<&'static str>,
}

impl TypeGuess {
    pub fn new(format: Format, columns: &[Column]) -> Self {
        let text = columns.iter().enumerate().filter(|(_, it)| it.content != Content::Other);
        let open = text.map(|(index, it)| (index, it.name, BTreeSet::new())).collect();
        Self { format, rows: 0, open, wrong: Vec::new() }
    }

    pub fn add_row(&mut self, row: &[Value]) {
        self.rows += 1;
        self.open.retain_mut(|(index, name, sampled)| {
            let text = match &row[*index] {
                Value::Text(text) => text.as_bytes(),
                Value::Bytes(bytes) | Value::Key(bytes) => bytes,
                _ => &[],
            };
            if text.is_empty() && matches!(self.format, Format::Csv) {
                return true;
            }
            let shape = shape(text, self.format);
            if self.rows <= SAMPLED_ROWS {
                return shape.map(|shape| sampled.insert(shape)).is_some();
            }
            let fits = shape.is_some_and(|shape| sampled.contains(&shape));
            if !fits && !sampled.is_empty() {
                self.wrong.push(name);
            }
            fits
        });
    }
}

/// The same for two values of one type, such as `0-0-0` for a date. Plain text has none.
fn shape(text: &[u8], format: Format) -> Option<String> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_SHAPE_BYTES)?;
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
    let is_flag =
        ["true", "false", "t", "f", "yes", "no"].iter().any(|it| it.eq_ignore_ascii_case(text));
    match format {
        Format::Jsonl if is_uuid => return Some("uuid".into()),
        Format::Csv if is_flag => return Some("flag".into()),
        // JSON tells a number from a string.
        Format::Jsonl if text.parse::<f64>().is_ok() => return None,
        _ => {}
    }
    let mut shape = String::new();
    for run in text
        .trim_start_matches('-')
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit())
    {
        match run[0] {
            b'0'..=b'9' => shape.push(if run.len() > MAX_DIGITS { '9' } else { '0' }),
            sign if b"+-./: eETZ".contains(&sign) => shape.push(sign.into()),
            _ => return None,
        }
    }
    shape.starts_with(['0', '9']).then_some(shape)
}

#[cfg(test)]
mod tests {
    use fabreplay_core::inspect::Table;

    use super::*;

    fn is_wrong(format: Format, [first, usual, last]: [&str; 3]) -> bool {
        let columns = Table::Events.columns();
        let mut guess = TypeGuess::new(format, &columns);
        let mut row = vec![Value::Null; columns.len()];
        let usual = std::iter::repeat_n(usual, SAMPLED_ROWS as usize);
        for payload in [first].into_iter().chain(usual).chain([last]) {
            row[columns.len() - 1] = Value::Bytes(payload.into());
            guess.add_row(&row);
        }
        guess.wrong == ["payload"]
    }

    /// Whether DuckDB 2.0.1 failed on such a file or changed its last value, in CSV and in JSON.
    #[test]
    fn it_foresees_what_duckdb_does() {
        const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";
        for (values, expected) in [
            (["1", "12", "-345"], [false, false]),
            (["1", "12", "text"], [true, false]),
            (["1", "12", "1.5"], [true, false]),
            (["1", "12", "99999999999999999999"], [true, false]),
            (["text", "12", "text"], [false, false]),
            (["", "", "text"], [false, false]),
            (["true", "false", "text"], [true, false]),
            (["2024-01-01", "2024-01-02", "text"], [true, true]),
            (["", "2024-01-02", "text"], [true, false]),
            ([UUID, UUID, "text"], [false, true]),
        ] {
            let foreseen = [Format::Csv, Format::Jsonl].map(|format| is_wrong(format, values));
            assert_eq!(foreseen, expected, "{values:?}");
        }
    }
}
