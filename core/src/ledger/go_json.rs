//! JSON as Go's `encoding/json` reads it into a map and writes it out again.
//!
//! The Rust crates refuse bad UTF-8 and lone surrogates, which Go replaces, and stop at a far lower
//! depth. Nothing here recurses, since a value may be nested ten thousand deep.

use std::collections::BTreeMap;
use std::io::Write;

const MAX_DEPTH: usize = 10_000;

/// A parsed document whose outermost value is an object.
pub(super) struct Object {
    /// Children are named by their index. The first is the outermost.
    nodes: Vec<Node>,
}

enum Node {
    Word(&'static str),
    Number(f64),
    Text(String),
    Array(Vec<usize>),
    Object(BTreeMap<String, usize>),
}

impl Object {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        input.eat(b'{').then_some(())?;
        let (mut nodes, mut open) = (vec![Node::Object(BTreeMap::new())], vec![0]);
        let mut is_first = true;
        while let Some(&parent) = open.last() {
            if input.eat(if matches!(nodes[parent], Node::Array(_)) { b']' } else { b'}' }) {
                open.pop();
                is_first = false;
                continue;
            }
            (is_first || input.eat(b',')).then_some(())?;
            let index = nodes.len();
            match &mut nodes[parent] {
                Node::Object(members) => {
                    members.insert(input.text()?, index);
                    input.eat(b':').then_some(())?;
                }
                Node::Array(elements) => elements.push(index),
                _ => unreachable!("only arrays and objects are opened"),
            }
            let node = input.value()?;
            is_first = matches!(node, Node::Array(_) | Node::Object(_));
            open.extend(is_first.then_some(index));
            (open.len() <= MAX_DEPTH).then_some(())?;
            nodes.push(node);
        }
        input.skip_space();
        input.0.is_empty().then_some(Self { nodes })
    }

    /// Of the outermost object's members.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let members = if let Node::Object(members) = &self.nodes[0] { Some(members) } else { None };
        members.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    pub fn encode(&self) -> Vec<u8> {
        enum Step<'a> {
            Child { name: Option<&'a String>, node: usize },
            Close(u8),
        }
        let (mut out, mut steps) = (Vec::new(), vec![Step::Child { name: None, node: 0 }]);
        while let Some(step) = steps.pop() {
            let (name, node) = match step {
                Step::Child { name, node } => (name, node),
                Step::Close(bracket) => {
                    out.push(bracket);
                    continue;
                }
            };
            if !matches!(out.last(), None | Some(b'[' | b'{')) {
                out.push(b',');
            }
            if let Some(name) = name {
                put_text(&mut out, name.as_bytes());
                out.push(b':');
            }
            match &self.nodes[node] {
                Node::Word(word) => out.extend_from_slice(word.as_bytes()),
                Node::Number(number) => out.extend_from_slice(number_text(*number).as_bytes()),
                Node::Text(text) => put_text(&mut out, text.as_bytes()),
                Node::Array(all) => {
                    out.push(b'[');
                    steps.push(Step::Close(b']'));
                    steps.extend(all.iter().rev().map(|&node| Step::Child { name: None, node }));
                }
                Node::Object(all) => {
                    out.push(b'{');
                    steps.push(Step::Close(b'}'));
                    let members = all.iter().rev();
                    steps.extend(members.map(|(n, &node)| Step::Child { name: Some(n), node }));
                }
            }
        }
        out
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|&&b| is_wanted(b)).count());
        self.0 = rest;
        taken
    }

    fn skip_space(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn take(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn eat(&mut self, mark: u8) -> bool {
        self.skip_space();
        self.take(&[mark])
    }

    /// An array or an object is only opened.
    fn value(&mut self) -> Option<Node> {
        if self.eat(b'{') {
            return Some(Node::Object(BTreeMap::new()));
        }
        match self.0.first()? {
            b'[' => self.take(b"[").then_some(Node::Array(Vec::new())),
            b'"' => self.text().map(Node::Text),
            b'-' | b'0'..=b'9' => self.number().map(Node::Number),
            _ => (["true", "false", "null"].into_iter())
                .find(|word| self.take(word.as_bytes()))
                .map(Node::Word),
        }
    }

    /// One that is too large for a float fails the whole document.
    fn number(&mut self) -> Option<f64> {
        let start = self.0;
        let digits = |input: &mut Self| input.take_while(|b| b.is_ascii_digit()).first().copied();
        self.take(b"-");
        if !self.take(b"0") {
            digits(self)?;
        }
        if self.take(b".") {
            digits(self)?;
        }
        if self.take(b"e") || self.take(b"E") {
            _ = self.take(b"+") || self.take(b"-");
            digits(self)?;
        }
        let text = str::from_utf8(&start[..start.len() - self.0.len()]).ok()?;
        text.parse().ok().filter(|number: &f64| number.is_finite())
    }

    fn text(&mut self) -> Option<String> {
        self.eat(b'"').then_some(())?;
        let mut text = String::new();
        loop {
            for chunk in self.take_while(|b| b >= b' ' && b != b'"' && b != b'\\').utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
            }
            if self.take(b"\"") {
                return Some(text);
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Option<char> {
        if let [b'\\', letter, rest @ ..] = self.0
            && let Some(index) = b"\"\\/bfnrt".iter().position(|known| known == letter)
        {
            self.0 = rest;
            return Some(b"\"\\/\x08\x0c\n\r\t"[index].into());
        }
        let first = self.code_unit()?;
        let mut ahead = Input(self.0);
        let units = [first].into_iter().chain(ahead.code_unit());
        let decoded = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
        if decoded.len_utf16() == 2 {
            *self = ahead;
        }
        Some(decoded)
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.0.strip_prefix(b"\\u")?.split_at_checked(4)?;
        let mut unit = [0; 2];
        hex::decode_to_slice(digits, &mut unit).ok()?;
        self.0 = rest;
        Some(u16::from_be_bytes(unit))
    }
}

/// A JSON string, escaped as Go does since 1.22.
pub(crate) fn put_text(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' => out.extend([b'\\', c as u8]),
                '\x08' => out.extend(b"\\b"),
                '\x0c' => out.extend(b"\\f"),
                '\n' => out.extend(b"\\n"),
                '\r' => out.extend(b"\\r"),
                '\t' => out.extend(b"\\t"),
                '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    _ = write!(out, "\\u{:04x}", u32::from(c));
                }
                _ => out.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        chunk.invalid().iter().for_each(|_| out.extend(b"\\ufffd"));
    }
    out.push(b'"');
}

fn number_text(number: f64) -> String {
    // CouchDB drops the sign of a negative zero.
    if number == 0.0 {
        return "0".into();
    }
    // Between two shortest spellings Go takes the even one. Rust does so only at a given precision.
    let shortest = format!("{:e}", number.abs());
    let precision = shortest.find('e').unwrap_or_default().saturating_sub(2);
    let even = format!("{:.precision$e}", number.abs());
    let text = if even.parse() == Ok(number.abs()) { even } else { shortest };
    let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
    let exponent: isize = exponent.parse().expect("an exponent is a number");

    let (sign, digits) = (if number < 0.0 { "-" } else { "" }, mantissa.replace('.', ""));
    let places = exponent.unsigned_abs();
    match exponent {
        ..-6 | 21.. => format!("{sign}{mantissa}e{exponent:+}"),
        -6..0 => format!("{sign}0.{}{digits}", "0".repeat(places - 1)),
        _ if digits.len() > places + 1 => {
            format!("{sign}{}.{}", &digits[..=places], &digits[places + 1..])
        }
        _ => format!("{sign}{digits:0<0$}", places + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(bytes: &[u8]) -> Option<String> {
        Object::parse(bytes).map(|object| String::from_utf8(object.encode()).unwrap())
    }

    /// The expected values are what Go gives. The CouchDB ledger's snapshots cover many more.
    #[test]
    fn objects_come_out_as_from_go() {
        let cases: [(&[u8], &str); 5] = [
            (br#" {"b":[{},[],"["],"a":1,"a":{"x":null}} "#, r#"{"a":{"x":null},"b":[{},[],"["]}"#),
            (br#"{"n":2.98023223876953125e-8}"#, r#"{"n":2.9802322387695312e-8}"#),
            (br#"{"n":[1e20,-12.5,1e-999]}"#, r#"{"n":[100000000000000000000,-12.5,0]}"#),
            (br#"{"s":"\ud83d\ude00\ud83d\u0041\/"}"#, "{\"s\":\"\u{1f600}\u{fffd}A/\"}"),
            (b"{\"s\":\"\xe2\x82<\"}", "{\"s\":\"\u{fffd}\u{fffd}\\u003c\"}"),
        ];
        for (given, expected) in cases {
            assert_eq!(rewritten(given).as_deref(), Some(expected));
        }
    }

    #[test]
    fn anything_else_is_no_object() {
        let values = ["1,", "[1,]", "[,1]", "[1 2]", "[}", "01", "1.", "-", "1e999", r#""\x""#, ""];
        for value in values {
            assert_eq!(rewritten(format!("{{\"a\":{value}}}").as_bytes()), None, "{value}");
        }
        for document in ["", "null", "[]", "{", "{}x", "{\"a\":\"\n\"}", "\u{feff}{}"] {
            assert_eq!(rewritten(document.as_bytes()), None, "{document}");
        }
    }

    #[test]
    fn nesting_ends_where_it_does_in_go() {
        let nested = |arrays| format!("{{\"a\":{}{}}}", "[".repeat(arrays), "]".repeat(arrays));
        assert_eq!(rewritten(nested(9_999).as_bytes()), Some(nested(9_999)));
        assert_eq!(rewritten(nested(10_000).as_bytes()), None);
    }
}
