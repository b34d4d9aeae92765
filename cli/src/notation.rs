//! Keys and values as text that is safe to print, loses nothing, and can be typed back.
//!
//! Text stands for itself, with backslash escapes. A composite key is a list: `["type","a","b"]`.

use std::fmt::Write;

const LIST_START: &str = "[\"";
const EMPTY_KEY: &str = "\"\"";
/// What Fabric puts in front of a composite key, and after each of its parts.
const SEPARATOR: u8 = 0;
const ESCAPES: &str = r"write \\ for a backslash, \xNN for a byte, or \u{N} for a character";
const LIST: &str = r#"write a composite key as ["type","attribute"], or a plain [ as \x5b"#;

/// The object type and then the attributes, if the key is a composite one.
pub fn composite_parts(key: &[u8]) -> Option<Vec<&str>> {
    let inner = key.strip_prefix(&[SEPARATOR])?.strip_suffix(&[SEPARATOR])?;
    Some(str::from_utf8(inner).ok()?.split(char::from(SEPARATOR)).collect())
}

/// It never has two spaces in a row outside quotes, so those can end a column.
pub fn show_key(key: &[u8]) -> String {
    if let Some(parts) = composite_parts(key) {
        let quoted = |part: &str| format!("\"{}\"", escape(part.as_bytes()).replace('"', "\\\""));
        return format!("[{}]", parts.into_iter().map(quoted).collect::<Vec<_>>().join(","));
    }
    let text = show_bytes(key).replace("  ", r" \x20");
    match text.as_str() {
        "" => EMPTY_KEY.into(),
        EMPTY_KEY => text.replacen('"', r"\x22", 1),
        _ if text.starts_with(LIST_START) => text.replacen('[', r"\x5b", 1),
        _ => text,
    }
}

pub fn show_bytes(bytes: &[u8]) -> String {
    let mut text = escape(bytes);
    if text.ends_with(' ') {
        text.replace_range(text.len() - 1.., r"\x20");
    }
    if text.starts_with(' ') {
        text.replace_range(..1, r"\x20");
    }
    text
}

/// Whether the character can neither steer a terminal nor hide.
pub fn is_harmless(c: char) -> bool {
    matches!(c, ' '..='~') || c.escape_debug().len() == 1
}

fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\\' | '\n' | '\r' | '\t' => text.extend(c.escape_default()),
                _ if is_harmless(c) => text.push(c),
                _ if c.is_ascii() => _ = write!(text, r"\x{:02x}", u32::from(c)),
                _ => text.extend(c.escape_unicode()),
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(text, r"\x{byte:02x}"));
    }
    text
}

/// The reverse of [`show_key`]. A list with fewer attributes is a prefix of the longer ones.
pub fn parse_key(text: &[u8]) -> Result<Vec<u8>, &'static str> {
    if text == EMPTY_KEY.as_bytes() {
        return Ok(Vec::new());
    }
    if !text.starts_with(LIST_START.as_bytes()) {
        let mut key = Vec::new();
        return unescape(text, None, &mut key).map(|_| key);
    }
    let (mut key, mut rest) = (vec![SEPARATOR], &text[1..]);
    loop {
        let start = key.len();
        rest = rest.trim_ascii_start().strip_prefix(b"\"").ok_or(LIST)?;
        rest = unescape(rest, Some(b'"'), &mut key)?;
        if key[start..].contains(&SEPARATOR) {
            return Err("a part of a composite key cannot hold a zero byte");
        }
        key.push(SEPARATOR);
        match rest.trim_ascii() {
            [b',', more @ ..] => rest = more,
            [b']'] => return Ok(key),
            _ => return Err(LIST),
        }
    }
}

/// Reads up to the closing `quote`, if there is to be one, and returns what follows.
fn unescape<'a>(
    mut text: &'a [u8],
    quote: Option<u8>,
    out: &mut Vec<u8>,
) -> Result<&'a [u8], &'static str> {
    loop {
        text = match text {
            [] if quote.is_some() => return Err(LIST),
            [] => return Ok(text),
            [b'\\', rest @ ..] => read_escape(rest, out).ok_or(ESCAPES)?,
            [byte, rest @ ..] if Some(*byte) == quote => return Ok(rest),
            [byte, rest @ ..] => {
                out.push(*byte);
                rest
            }
        }
    }
}

fn read_escape<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (&kind, rest) = text.split_first()?;
    let (byte, rest) = match kind {
        b'\\' | b'"' => (kind, rest),
        b'0' => (0, rest),
        b'n' => (b'\n', rest),
        b'r' => (b'\r', rest),
        b't' => (b'\t', rest),
        b'x' => read_hex(rest, 2).map(|(number, rest)| (number as u8, rest))?,
        b'u' => {
            let (c, rest) = read_character(rest)?;
            out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(rest);
        }
        _ => return None,
    };
    out.push(byte);
    Some(rest)
}

/// What follows `\u`: digits in braces, or JSON's four digits, twice for a surrogate pair.
fn read_character(text: &[u8]) -> Option<(char, &[u8])> {
    if let Some(inside) = text.strip_prefix(b"{") {
        let (number, rest) = read_hex(inside, inside.iter().position(|&byte| byte == b'}')?)?;
        return Some((char::from_u32(number)?, &rest[1..]));
    }
    let (first, rest) = read_hex(text, 4)?;
    if let Some(c) = char::from_u32(first) {
        return Some((c, rest));
    }
    let (second, rest) = read_hex(rest.strip_prefix(br"\u")?, 4)?;
    Some((char::decode_utf16([first as u16, second as u16]).next()?.ok()?, rest))
}

fn read_hex(text: &[u8], length: usize) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_at_checked(length)?;
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_shown_readably() {
        for (key, shown) in [
            (&b"asset 1"[..], "asset 1"),
            ("Zürich 東京".as_bytes(), "Zürich 東京"),
            (b"\0color~name\0blue\0marble1\0", r#"["color~name","blue","marble1"]"#),
            (b"\0type\0\0\"a\",\\\0", r#"["type","","\"a\",\\"]"#),
            (b"[\"plain\"]", r#"\x5b"plain"]"#),
            (b"[0]", "[0]"),
            (b"", r#""""#),
            (b"\"\"", r#"\x22""#),
            (b" a  b ", r"\x20a \x20b\x20"),
            (b"\x1b[2J\r\n\x7f\xff", r"\x1b[2J\r\n\x7f\xff"),
            ("\u{9b}\u{202e}".as_bytes(), r"\u{9b}\u{202e}"),
            ("\0\u{10ffff}initialized".as_bytes(), r"\x00\u{10ffff}initialized"),
        ] {
            assert_eq!(show_key(key), shown);
        }
    }

    #[test]
    fn every_key_can_be_typed_as_it_is_shown() {
        let pieces = b"\0 \"\\[],x\n\xc2\x9b";
        let mut keys = vec![Vec::new()];
        for _ in 0..5 {
            let longer = |key: &Vec<u8>| pieces.map(|piece| [&key[..], &[piece]].concat());
            keys = keys.iter().flat_map(longer).collect();
            for key in &keys {
                let shown = show_key(key);
                assert!(shown.chars().all(is_harmless), "{shown:?}");
                assert_eq!(parse_key(shown.as_bytes()).as_ref(), Ok(key), "{shown}");
            }
        }
    }

    #[test]
    fn other_spellings_are_understood() {
        for text in [r#"["a", "b" ] "#, r"\0a\0b\0", r"\u0000a\u0000\x62\u{0}"] {
            assert_eq!(parse_key(text.as_bytes()).unwrap(), b"\0a\0b\0", "{text}");
        }
        assert_eq!(parse_key(br"\udbff\udfff").unwrap(), "\u{10ffff}".as_bytes());
        assert_eq!(parse_key(b"\xff").unwrap(), b"\xff");
    }

    #[test]
    fn a_slip_is_refused() {
        for text in [r"DOMAIN\user", r"\", r"\x4", r"\x+4", r"\u{}", r"\u{d800}", r"\udbff"] {
            assert_eq!(parse_key(text.as_bytes()), Err(ESCAPES), "{text}");
        }
        for text in [r#"["a""#, r#"["a"#, r#"["a",]"#, r#"["a",b]"#, r#"["a"]b"#] {
            assert_eq!(parse_key(text.as_bytes()), Err(LIST), "{text}");
        }
        assert!(parse_key(br#"["a\0b"]"#).is_err());
    }
}
