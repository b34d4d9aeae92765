//! The answers of `state` and `history`, which are printed as they are read.

pub(super) mod json;
mod text;

use std::io::{self, Write};

use fabreplay_core::query::{Event, KeyState};
use fabreplay_core::{ChannelReport, Error};
use time::OffsetDateTime;

use super::written;
use crate::exit::Failure;

/// So many are read before they are printed, and their columns line up.
const ITEMS_AT_ONCE: usize = 100;

pub struct Question<'a> {
    pub report: &'a ChannelReport,
    /// The last block that the answer covers.
    pub block: u64,
    pub chaincode: &'a str,
    pub collection: Option<&'a str>,
    pub limit: Option<u64>,
    pub json: bool,
}

trait Layout<T> {
    fn start(&self) -> String {
        String::new()
    }

    fn add(&mut self, items: &[T], out: &mut String);

    /// `has_more` says that the limit cut the answer short.
    fn end(&self, count: u64, has_more: bool) -> String;
}

pub fn print_state(
    question: &Question,
    keys: impl Iterator<Item = Result<KeyState, Error>>,
) -> Result<(), Failure> {
    match question.json {
        true => print_all(json::List::of_keys(question), keys, question.limit),
        false => print_all(text::Table::new(question), keys, question.limit),
    }
}

pub fn print_history(
    question: &Question,
    events: impl Iterator<Item = Result<Event, Error>>,
) -> Result<(), Failure> {
    match question.json {
        true => print_all(json::List::of_events(question), events, question.limit),
        false => print_all(text::Log::new(question), events, question.limit),
    }
}

fn print_all<T>(
    mut layout: impl Layout<T>,
    mut items: impl Iterator<Item = Result<T, Error>>,
    limit: Option<u64>,
) -> Result<(), Failure> {
    let (mut out, mut text, mut count) = (io::stdout().lock(), layout.start(), 0);
    loop {
        let room = limit.map_or(u64::MAX, |limit| limit - count).min(ITEMS_AT_ONCE as u64);
        let some = items.by_ref().take(room as usize).collect::<Result<Vec<_>, _>>()?;
        count += some.len() as u64;
        layout.add(&some, &mut text);
        if some.len() < ITEMS_AT_ONCE {
            let has_more = Some(count) == limit && items.next().transpose()?.is_some();
            return super::print(&(text + &layout.end(count, has_more)));
        }
        if let Err(error) = out.write_all(text.as_bytes()) {
            return written(Err(error));
        }
        text.clear();
    }
}

/// In UTC, unless a client gave a time that RFC 3339 cannot express.
pub(super) fn rfc_3339((seconds, nanos): (i64, i32)) -> Option<String> {
    let time = OffsetDateTime::from_unix_timestamp(seconds).ok()?;
    let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.to_hms());
    let (month, fraction) = (u8::from(month), format!(".{nanos:09}"));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    ((0..=9999).contains(&year) && (0..1_000_000_000).contains(&nanos)).then(|| {
        format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}Z")
    })
}

#[test]
fn times_are_in_rfc_3339() {
    assert_eq!(rfc_3339((0, 0)).unwrap(), "1970-01-01T00:00:00Z");
    assert_eq!(rfc_3339((1_709_210_096, 120_000)).unwrap(), "2024-02-29T12:34:56.00012Z");
    for time in [(i64::MAX, 0), (-62_167_219_201, 0), (0, -1), (0, 1_000_000_000)] {
        assert_eq!(rfc_3339(time), None);
    }
}
