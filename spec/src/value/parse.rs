//! Reads values in the form that TLC prints them.

use std::collections::BTreeMap;

use super::{State, Value};

/// Reads `/\ x = 1 /\ y = {}`, or `x = 1` where there is only one variable.
pub(crate) fn parse_state(text: &str) -> Option<State> {
    let mut parser = Parser { rest: text };
    let mut state = State::new();
    while !parser.rest.trim_start().is_empty() {
        parser.eat("/\\");
        let variable = parser.word()?.to_owned();
        parser.expect("=")?;
        state.insert(variable, parser.value()?);
    }
    Some(state)
}

/// Reads the value with which `text` starts.
pub(crate) fn parse_value(text: &str) -> Option<Value> {
    Parser { rest: text }.value()
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn value(&mut self) -> Option<Value> {
        if self.eat("{") {
            Some(Value::Set(self.list(",", "}", Self::value)?))
        } else if self.eat("<<") {
            Some(Value::sequence(self.list::<_, Vec<_>>(",", ">>", Self::value)?))
        } else if self.eat("[") {
            Some(Value::Function(self.list(",", "]", Self::field)?))
        } else if self.eat("(") {
            Some(Value::Function(self.list::<_, BTreeMap<_, _>>("@@", ")", Self::pair)?))
        } else if self.eat("\"") {
            let (text, rest) = self.rest.split_once('"')?;
            self.rest = rest;
            Some(Value::Text(text.to_owned()))
        } else {
            self.atom()
        }
    }

    fn atom(&mut self) -> Option<Value> {
        let word = self.word()?;
        Some(match (word, word.parse()) {
            ("TRUE", _) => Value::Bool(true),
            ("FALSE", _) => Value::Bool(false),
            (_, Ok(low)) if self.eat("..") => {
                Value::Set((low..=self.word()?.parse().ok()?).map(Value::Int).collect())
            }
            (_, Ok(number)) => Value::Int(number),
            (name, Err(_)) => Value::Name(name.to_owned()),
        })
    }

    fn field(&mut self) -> Option<(Value, Value)> {
        let name = Value::Text(self.word()?.to_owned());
        self.expect("|->")?;
        Some((name, self.value()?))
    }

    fn pair(&mut self) -> Option<(Value, Value)> {
        let key = self.value()?;
        self.expect(":>")?;
        Some((key, self.value()?))
    }

    fn list<T, C: Default + Extend<T>>(
        &mut self,
        separator: &str,
        close: &str,
        item: fn(&mut Self) -> Option<T>,
    ) -> Option<C> {
        let mut items = C::default();
        while !self.eat(close) {
            items.extend([item(self)?]);
            self.eat(separator);
        }
        Some(items)
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let ends_word = |c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(token)?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tlc_prints_is_read_and_printed_back() {
        let printed = "/\\ a = [ on |-> TRUE,\n  keys |-> 1..3 ]\n/\\ b = (0 :> <<>> @@ 2 :> <<\"x\", -1, p1>>)";
        let state = parse_state(printed).unwrap();
        assert_eq!(state["a"].to_string(), "[keys |-> {1, 2, 3}, on |-> TRUE]");
        assert_eq!(state["b"].to_string(), "(0 :> <<>> @@ 2 :> <<\"x\", -1, p1>>)");
    }

    #[test]
    fn a_value_that_is_cut_short_is_refused() {
        for text in ["a = {1, 2", "a = [b |-> ", "a = \"x", "a = (1 :>)", "a"] {
            assert_eq!(parse_state(text), None, "{text}");
        }
    }
}
