//! PEM, read as Go's `encoding/pem` reads it.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"\n-----END ";
const DASHES: &[u8] = b"-----";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// The label and the content of the first block that is well formed.
pub(super) fn first_block(mut text: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    loop {
        let end = text.windows(END.len()).position(|window| window == END)?;
        let before = &text[..end];
        text = &text[end + END.len()..];
        if let Some(block) = block_ending(before, text) {
            return Some(block);
        }
    }
}

/// The block whose end marker lies between `before` and `after`.
fn block_ending<'a>(before: &'a [u8], after: &[u8]) -> Option<(&'a [u8], Vec<u8>)> {
    let begin = before.windows(BEGIN.len()).rposition(|window| window == BEGIN)?;
    if begin > 0 && before[begin - 1] != b'\n' {
        return None;
    }
    let mut lines = before[begin + BEGIN.len()..].split(|&byte| byte == b'\n').peekable();
    let opening = lines.next()?;
    let label =
        without_blanks(opening.strip_suffix(b"\r").unwrap_or(opening)).strip_suffix(DASHES)?;
    if !is_end_of_line(after.strip_prefix(label)?.strip_prefix(DASHES)?) {
        return None;
    }
    while lines.next_if(|line| line.contains(&b':')).is_some() {
        // Headers must be followed by content.
        lines.peek()?;
    }
    let digits: Vec<u8> =
        lines.flatten().copied().filter(|byte| !b" \t\r".contains(byte)).collect();
    Some((label, BASE64.decode(digits).ok()?))
}

fn is_blank(byte: &&u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn without_blanks(line: &[u8]) -> &[u8] {
    &line[..line.len() - line.iter().rev().take_while(is_blank).count()]
}

fn is_end_of_line(text: &[u8]) -> bool {
    let rest = &text[text.iter().take_while(is_blank).count()..];
    matches!(rest, [] | [b'\n', ..] | [b'\r', b'\n', ..])
}
