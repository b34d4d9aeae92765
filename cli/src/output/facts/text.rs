//! Facts for a person: a line for each, and a table for a list of like ones. What is absent or
//! empty is left out.

use std::fmt::Write;

use fabreplay_core::inspect::{Fields, Value};

use crate::notation::{show_bytes, show_key};
use crate::output::answer::rfc_3339;
use crate::output::escaped;

/// Without its last column. A wider table is laid out a row at a time.
const MAX_TABLE_WIDTH: usize = 130;
const STEP: usize = 2;
const NOTHING: &str = "-";

pub fn text_of(facts: &Fields, indent: usize) -> String {
    let shown: Vec<_> = facts.iter().filter(|(_, value)| !is_empty(value)).collect();
    let beside = shown.iter().filter(|(_, value)| lines(value).is_some());
    let width = beside.map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut out = String::new();
    for (name, value) in shown {
        let mut label = label(name);
        let Some(lines) = lines(value) else {
            _ = write!(out, "{:indent$}{label}\n{}", "", nested(value, indent + STEP));
            continue;
        };
        for line in lines {
            _ = writeln!(out, "{:indent$}{:width$}  {line}", "", std::mem::take(&mut label));
        }
    }
    out
}

fn label(name: &str) -> String {
    name.replace('_', " ")
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::List(items) => items.is_empty(),
        Value::Fields(fields) => fields.iter().all(|(_, value)| is_empty(value)),
        _ => false,
    }
}

fn scalar(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => NOTHING.into(),
        Value::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) => number.to_string(),
        Value::Text(text) => escaped(text),
        Value::Bytes(bytes) => show_bytes(bytes),
        Value::Key(key) => show_key(key),
        Value::Time(seconds, nanos) => rfc_3339((*seconds, *nanos))
            .unwrap_or_else(|| format!("{seconds} s and {nanos} ns after 1970")),
        Value::Position(position) => position.to_string(),
        Value::List(_) | Value::Fields(_) => return None,
    };
    Some(if text.is_empty() { "\"\"".into() } else { text })
}

/// One for a plain value, and one for each in a list of them, unless they are numbers.
fn lines(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::List(items) => {
            let lines: Vec<_> = items.iter().map(scalar).collect::<Option<_>>()?;
            let are_numbers = items.iter().all(|item| matches!(item, Value::Number(_)));
            Some(if are_numbers { vec![lines.join(", ")] } else { lines })
        }
        _ => scalar(value).map(|line| vec![line]),
    }
}

fn nested(value: &Value, indent: usize) -> String {
    match value {
        Value::Fields(fields) => text_of(fields, indent),
        Value::List(items) => table(items, indent).unwrap_or_else(|| {
            let item =
                |item| format!("{:indent$}- {}", "", nested(item, indent + STEP).trim_start());
            items
                .iter()
                .map(|it| if is_empty(it) { format!("{:indent$}-\n", "") } else { item(it) })
                .collect()
        }),
        _ => scalar(value).unwrap_or_default() + "\n",
    }
}

fn table(items: &[Value], indent: usize) -> Option<String> {
    let rows =
        items.iter().map(|item| if let Value::Fields(fields) = item { Some(fields) } else { None });
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    let names = || rows[0].iter().map(|(name, _)| name);
    if rows.iter().any(|row| !row.iter().map(|(name, _)| name).eq(names())) {
        return None;
    }
    let mut columns = Vec::new();
    for (index, name) in names().enumerate() {
        let values = || rows.iter().map(|row| &row[index].1);
        if !values().all(is_empty) {
            let cell = |value| {
                if is_empty(value) { Some(NOTHING.into()) } else { Some(lines(value)?.join(", ")) }
            };
            columns.push(
                [Some(label(name))]
                    .into_iter()
                    .chain(values().map(cell))
                    .collect::<Option<Vec<String>>>()?,
            );
        }
    }
    let (last, columns) = columns.split_last()?;
    let width = |cells: &Vec<String>| {
        cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0) + STEP
    };
    let widths: Vec<_> = columns.iter().map(width).collect();
    if widths.iter().sum::<usize>() > MAX_TABLE_WIDTH {
        return None;
    }
    let mut out = String::new();
    for (row, last) in last.iter().enumerate() {
        _ = write!(out, "{:indent$}", "");
        columns
            .iter()
            .zip(&widths)
            .for_each(|(cells, width)| _ = write!(out, "{:width$}", cells[row]));
        _ = writeln!(out, "{last}");
    }
    Some(out)
}
