//! Answers as plain data, for the caller to lay out.

use std::borrow::Cow;

use crate::ledger::{Code, KeyRef, Version};

/// A few sentences, and the facts behind them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// For a person. Text from the ledger is escaped, and the wording may change.
    pub summary: String,
    /// Fields are only ever added.
    pub details: Fields,
}

/// Named values, in the order in which to show them.
pub type Fields = Vec<(Cow<'static, str>, Value)>;

/// A fact. Its text and bytes may be the ledger's own, and are not safe to print as they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Absent, or not known.
    Null,
    /// Yes or no.
    Flag(bool),
    /// Wide enough for every integer in a block.
    Number(i128),
    /// A name, a sentence, or a hash in hexadecimal.
    Text(String),
    /// Bytes that may or may not be text.
    Bytes(Vec<u8>),
    /// A public key of the state, which may be a composite one.
    Key(Vec<u8>),
    /// Seconds and nanoseconds since 1970, which may be out of any range.
    Time(i64, i32),
    /// A transaction's place, or a key's version.
    Position(Version),
    /// Values of one kind.
    List(Vec<Value>),
    /// Values of several kinds.
    Fields(Fields),
}

/// `fields! { "name": value, ... }`
macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {
        vec![$((
            std::borrow::Cow::Borrowed($name),
            $crate::inspect::value::IntoValue::into_value($value),
        )),*]
    };
}

/// Not `From`, whose implementations would all be public.
pub(super) trait IntoValue {
    fn into_value(self) -> Value;
}

macro_rules! conversions {
    ($($($type:ty),+ => |$it:ident| $value:expr;)*) => {$($(
        impl IntoValue for $type {
            fn into_value(self) -> Value {
                let $it = self;
                $value
            }
        }
    )+)*};
}

conversions! {
    Value => |value| value;
    bool => |flag| Value::Flag(flag);
    u8, i32, u32, i64, u64, usize => |number| Value::Number(number as i128);
    &str => |text| Value::Text(text.into());
    String => |text| Value::Text(text);
    &[u8] => |bytes| Value::Bytes(bytes.into());
    Code => |code| Value::Text(code.to_string());
    (i64, i32) => |time| Value::Time(time.0, time.1);
    Version => |version| Value::Position(version);
    Fields => |fields| Value::Fields(fields);
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }
}

pub(super) fn list(items: impl IntoIterator<Item = impl IntoValue>) -> Value {
    Value::List(items.into_iter().map(IntoValue::into_value).collect())
}

/// Protobuf does not tell empty from absent.
pub(super) fn named(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn in_hex(bytes: impl AsRef<[u8]>) -> Option<String> {
    Some(hex::encode(bytes)).filter(|digits| !digits.is_empty())
}

/// The public key and the private one's hash, of which a key has one.
pub(super) fn key_or_hash(key: KeyRef) -> [Value; 2] {
    match key.collection {
        None => [Value::Key(key.name.into()), Value::Null],
        Some(_) => [Value::Null, Value::Text(hex::encode(key.name))],
    }
}

/// Likewise for what the key holds.
pub(super) fn value_or_hash(key: KeyRef, value: Option<&[u8]>) -> [Value; 2] {
    match key.collection {
        None => [value.into_value(), Value::Null],
        Some(_) => [Value::Null, value.map(hex::encode).into_value()],
    }
}

pub(super) fn key_fields(key: KeyRef) -> Fields {
    let [name, hash] = key_or_hash(key);
    fields! {
        "chaincode": key.namespace,
        "collection": key.collection,
        "key": name,
        "key_hash": hash,
    }
}

/// What stands in for bytes that are not the message that they should be.
pub(super) fn undecodable(what: &str, bytes: &[u8]) -> Fields {
    fields! { "undecodable": what, "bytes": bytes }
}
