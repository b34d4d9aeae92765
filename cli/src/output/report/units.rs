//! Numbers, times and names as a report spells them.

use std::time::Duration;

use fabreplay_core::report::Subject;
use indicatif::{HumanBytes, HumanCount};

use crate::notation::{show_bytes, show_key};
use crate::output::answer::rfc_3339;

/// A ledger can hold names of any length, and a report must stay small.
const MAX_NAME_CHARS: usize = 120;

pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// Only none is 0%, and only all is 100%.
pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole as f64 {
        _ if whole == 0 => "-".into(),
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        ..0.05 => "<0.1%".into(),
        99.95..100.0 => ">99.9%".into(),
        share => format!("{share:.1}%"),
    }
}

/// To three figures or so.
pub fn decimal(number: f64) -> String {
    let digits = match number {
        100.0.. => return count(number.round() as u64),
        10.0.. => 1,
        0.1.. => 2,
        _ => 4,
    };
    format!("{number:.digits$}").trim_end_matches('0').trim_end_matches('.').into()
}

pub fn mean(sum: u64, items: u64) -> String {
    decimal(sum as f64 / items.max(1) as f64)
}

pub fn duration(time: Duration) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];
    let seconds = time.as_secs_f64();
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= *unit).unwrap_or((1e-3, "ms"));
    format!("{} {name}", decimal(seconds / unit))
}

pub fn instant(millis: i64) -> Option<String> {
    rfc_3339((millis.div_euclid(1000), millis.rem_euclid(1000) as i32 * 1_000_000))
}

pub fn clipped(mut text: String, max_chars: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(max_chars) {
        text.replace_range(end.., "…");
    }
    text
}

pub fn name(bytes: &[u8]) -> String {
    clipped(show_bytes(bytes), MAX_NAME_CHARS)
}

/// In the notation that `state` and `history` take.
pub fn subject(subject: &Subject) -> String {
    let key = |bytes: &[u8]| clipped(show_key(bytes), MAX_NAME_CHARS);
    match subject {
        Subject::Key { collection: None, key: bytes, .. } => key(bytes),
        Subject::Key { collection: Some(collection), key, .. } => {
            let hash = clipped(hex::encode(key), MAX_NAME_CHARS);
            format!("hash {hash} in {}", name(collection.as_bytes()))
        }
        Subject::Range { start, end, .. } => {
            format!("range {} to {}", key(start.as_bytes()), key(end.as_bytes()))
        }
    }
}

#[test]
fn rounding_hides_neither_a_loss_nor_a_digit() {
    let shares = [(0, 0), (0, 9), (1, 9000), (1, 3), (8999, 9000), (9, 9)];
    let shares = shares.map(|(part, whole)| percent(part, whole));
    assert_eq!(shares, ["-", "0%", "<0.1%", "33.3%", ">99.9%", "100%"]);
    let numbers = [0.0, 0.004, 2.5, 10.0, 99.99, 100.0, 20_480.4].map(decimal);
    assert_eq!(numbers, ["0", "0.004", "2.5", "10", "100", "100", "20,480"]);
    let times = [50, 2000, 90_000].map(Duration::from_millis).map(duration);
    assert_eq!(times, ["50 ms", "2 s", "1.5 min"]);
    assert_eq!([2, 3].map(|most| clipped("東京都".into(), most)), ["東京…", "東京都"]);
}
