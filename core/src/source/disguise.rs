//! Names the forms in which blocks get saved by mistake, so that the user learns what went wrong.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::file::Name;
use super::sniff::blocks;

/// Enough characters of base64 or hex for a header and the tags after it.
const ENCODED_CHARS: usize = 400;
/// How the JSON of `configtxlator` and of the SDKs begins, or what its header holds.
const JSON_MARKS: [&str; 3] = [r#"{"data":{"data":["#, r#""previous_hash":"#, r#""previousHash":"#];

/// Why a file that starts like this cannot be read, if it was once a block or a block file.
pub(super) fn explain(start: &[u8], name: &Name) -> Option<String> {
    let converted = |sign: &str| {
        format!(
            "it went through a text conversion ({sign}), which has ruined it: copy the original \
             again as binary data"
        )
    };
    if blocks(&without_carriage_returns(start)).is_some() {
        return Some(converted("its line feeds became CR LF"));
    }
    let (text, is_utf16) = as_text(start)?;
    let compact: String = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    if compact.starts_with(['{', '[']) && JSON_MARKS.iter().any(|mark| compact.contains(mark)) {
        return Some(
            "it is a block as JSON, which does not keep the bytes that were hashed and signed: use \
             the binary block that it was decoded from"
                .to_owned(),
        );
    }
    let digits: String = compact.trim_start_matches('"').chars().take(ENCODED_CHARS).collect();
    if STANDARD.decode(&digits).is_ok_and(|bytes| blocks(&bytes).is_some()) {
        return Some("it holds blocks as base64: decode it first, with `base64 -d`".to_owned());
    }
    if hex::decode(&digits).is_ok_and(|bytes| blocks(&bytes).is_some()) {
        return Some("it holds blocks as hex: decode it first, with `xxd -r -p`".to_owned());
    }
    if name.says_blocks() && text.starts_with("version https://git-lfs.") {
        return Some("it is a Git LFS pointer: get the content with `git lfs pull`".to_owned());
    }
    // No real block is valid text. One that was made so keeps its small tags and its certificates.
    let has_tags = text.contains(|c| ('\x01'..='\x08').contains(&c));
    let was_block =
        text.contains("-----BEGIN CERTIFICATE") || (name.says_blocks() && !text.is_ascii());
    (has_tags && was_block).then(|| {
        converted(match (is_utf16, text.contains(char::REPLACEMENT_CHARACTER)) {
            (true, _) => "it is now UTF-16, as after `>` in PowerShell",
            (false, true) => "bytes became the replacement character EF BF BD",
            (false, false) => "it is now valid UTF-8, which no block is",
        })
    })
}

fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    let is_kept = |&index: &usize| !bytes[index..].starts_with(b"\r\n");
    (0..bytes.len()).filter(is_kept).map(|index| bytes[index]).collect()
}

/// The bytes as text, and whether that is UTF-16. They may end inside a character.
fn as_text(bytes: &[u8]) -> Option<(String, bool)> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            let valid = bytes.utf8_chunks().next()?.valid();
            return (bytes.len() - valid.len() < 4).then(|| (valid.to_owned(), false));
        }
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
    Some((String::from_utf16_lossy(&units), true))
}
