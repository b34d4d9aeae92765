//! Facts for a script.

use fabreplay_core::inspect::{Fields, Value};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use crate::notation::composite_parts;
use crate::output::answer::json::{Bytes, to_json};
use crate::output::answer::rfc_3339;

pub fn json_of(facts: &Fields) -> String {
    to_json(&Object(facts))
}

struct Object<'a>(&'a Fields);

/// Bytes in a field take its name, with `_base64` after it unless they are text.
impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in self.0 {
            let (Value::Bytes(bytes) | Value::Key(bytes)) = value else {
                map.serialize_entry(name, &Item(value))?;
                continue;
            };
            Bytes { name, bytes, is_hash: false }.add_to(&mut map)?;
            if let Some(parts) = composite_parts(bytes).filter(|_| name == "key") {
                map.serialize_entry("composite", &parts)?;
            }
        }
        map.end()
    }
}

pub(in crate::output) struct Item<'a>(pub &'a Value);

impl Serialize for Item<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_none(),
            Value::Flag(flag) => flag.serialize(serializer),
            Value::Number(number) => number.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Bytes(bytes) | Value::Key(bytes) => {
                Bytes { name: "value", bytes, is_hash: false }.serialize(serializer)
            }
            Value::Time(seconds, nanos) => rfc_3339((*seconds, *nanos)).serialize(serializer),
            Value::Position(at) => serializer.collect_map([("block", at.block), ("tx", at.tx)]),
            Value::List(items) => serializer.collect_seq(items.iter().map(Item)),
            Value::Fields(fields) => Object(fields).serialize(serializer),
        }
    }
}
