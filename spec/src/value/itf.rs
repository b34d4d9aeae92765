//! Reads the Informal Trace Format, the JSON in which Apalache writes a counter-example.

use serde_json::Value as Json;

use super::{State, Value};

pub(crate) fn states_from_itf(text: &str) -> Option<Vec<State>> {
    let trace: Json = serde_json::from_str(text).ok()?;
    trace["states"].as_array()?.iter().map(state).collect()
}

fn state(json: &Json) -> Option<State> {
    let variables = json.as_object()?.iter().filter(|(name, _)| *name != "#meta");
    variables.map(|(name, json)| Some((name.clone(), value(json)?))).collect()
}

fn value(json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => return None,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => Value::Int(number.as_i64()?),
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(_) => Value::sequence(values(json)?),
        Json::Object(fields) => match fields.iter().next() {
            Some((tag, digits)) if tag == "#bigint" => Value::Int(digits.as_str()?.parse().ok()?),
            Some((tag, items)) if tag == "#tup" => Value::sequence(values(items)?),
            Some((tag, items)) if tag == "#set" => Value::Set(values(items)?.into_iter().collect()),
            Some((tag, pairs)) if tag == "#map" => {
                let pair = |pair: &Json| Some((value(&pair[0])?, value(&pair[1])?));
                Value::Function(pairs.as_array()?.iter().map(pair).collect::<Option<_>>()?)
            }
            _ => {
                let fields = state(json)?.into_iter();
                Value::Function(fields.map(|(name, value)| (Value::Text(name), value)).collect())
            }
        },
    })
}

fn values(json: &Json) -> Option<Vec<Value>> {
    json.as_array()?.iter().map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_is_read() {
        let text = r##"{"states": [{"#meta": {"index": 0}, "x": {"#map": [
            [{"#bigint": "2"}, {"done": true, "ids": {"#set": [{"#tup": ["a", 1]}]}}]]}}]}"##;
        let states = states_from_itf(text).unwrap();
        assert_eq!(states[0].len(), 1);
        assert_eq!(states[0]["x"].to_string(), r#"(2 :> [done |-> TRUE, ids |-> {<<"a", 1>>}])"#);
    }
}
