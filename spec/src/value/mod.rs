//! TLA+ values: what a checker prints, and what we write into a generated module.

mod itf;
mod parse;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub(crate) use itf::states_from_itf;
pub(crate) use parse::{parse_state, parse_value};

/// The value of each variable.
pub type State = BTreeMap<String, Value>;

/// As in TLA+ itself, records and sequences are functions.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Text(String),
    /// A model value, or the name of something that a module defines.
    Name(String),
    Set(BTreeSet<Value>),
    Function(BTreeMap<Value, Value>),
}

impl Value {
    pub(crate) fn sequence(items: impl IntoIterator<Item = Value>) -> Value {
        Value::Function((1..).map(Value::Int).zip(items).collect())
    }

    pub(crate) fn int(&self) -> Option<i64> {
        if let Value::Int(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn members(&self) -> Option<impl Iterator<Item = &Value>> {
        if let Value::Set(members) = self { Some(members.iter()) } else { None }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        self.at(&Value::Text(name.to_owned()))
    }

    /// An item of a sequence, counting from 1.
    pub(crate) fn item(&self, index: i64) -> Option<&Value> {
        self.at(&Value::Int(index))
    }

    fn at(&self, argument: &Value) -> Option<&Value> {
        if let Value::Function(function) = self { function.get(argument) } else { None }
    }

    fn is_record(function: &BTreeMap<Value, Value>) -> bool {
        let is_name = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.chars().all(|c| c.is_ascii_alphanumeric())
        };
        function.keys().all(|key| matches!(key, Value::Text(text) if is_name(text)))
    }

    fn is_sequence(function: &BTreeMap<Value, Value>) -> bool {
        function.keys().zip(1..).all(|(key, index)| *key == Value::Int(index))
    }

    fn is_blank(&self) -> bool {
        match self {
            Value::Bool(false) | Value::Int(0) => true,
            Value::Set(members) => members.is_empty(),
            Value::Function(function) => function.is_empty(),
            _ => false,
        }
    }
}

/// Prints TLA+. The alternate form `{:#}` is for people: it leaves out the fields of a record
/// that are zero, false or empty.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(true) => f.write_str("TRUE"),
            Value::Bool(false) => f.write_str("FALSE"),
            Value::Int(number) => write!(f, "{number}"),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Name(name) => f.write_str(name),
            Value::Set(members) => list(f, ["{", ", ", "}"], members, Value::fmt),
            Value::Function(function) if Value::is_sequence(function) => {
                list(f, ["<<", ", ", ">>"], function.values(), Value::fmt)
            }
            Value::Function(function) if Value::is_record(function) => {
                let brief = f.alternate();
                let fields = function.iter().filter(|(_, value)| !(brief && value.is_blank()));
                list(f, ["[", ", ", "]"], fields, |(field, value), f| {
                    if let Value::Text(field) = field {
                        write!(f, "{field} |-> ")?;
                    }
                    value.fmt(f)
                })
            }
            Value::Function(function) => {
                list(f, ["(", " @@ ", ")"], function, |(key, value), f| {
                    key.fmt(f)?;
                    f.write_str(" :> ")?;
                    value.fmt(f)
                })
            }
        }
    }
}

fn list<T>(
    f: &mut fmt::Formatter<'_>,
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = T>,
    print: impl Fn(T, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            f.write_str(separator)?;
        }
        print(item, f)?;
    }
    f.write_str(close)
}
