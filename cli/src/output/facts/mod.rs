//! The answers of `explain`, `show` and `diff`, which the core gives as trees of facts.

mod json;
mod text;

use fabreplay_core::inspect::{Answer, Fields, Value};
pub(super) use json::Item;
use json::json_of;
use text::text_of;

use super::joined;
use crate::exit::Failure;

/// Prints one object, or the same facts for a person.
pub fn print(facts: &Fields, as_json: bool) -> Result<(), Failure> {
    super::print(&if as_json { json_of(facts) + "\n" } else { text_of(facts, 0) })
}

/// Each summary, with its details under it.
pub fn answers_as_text(answers: &[Answer]) -> String {
    let text = |answer: &Answer| {
        let summary = joined(answer.summary.lines());
        format!("{summary}\n{}", text_of(&answer.details, 2))
    };
    answers.iter().map(text).collect::<Vec<_>>().join("\n")
}

pub fn with_summary(answer: &Answer) -> Fields {
    [vec![("summary".into(), Value::Text(answer.summary.clone()))], answer.details.clone()].concat()
}

pub fn list_of(items: impl IntoIterator<Item = Fields>) -> Value {
    Value::List(items.into_iter().map(Value::Fields).collect())
}

pub fn sentences(lines: &[String]) -> Value {
    Value::List(lines.iter().cloned().map(Value::Text).collect())
}
