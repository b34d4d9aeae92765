//! Records a move, as the feeder sees it, for a check against `spec/SnapshotCopy.tla`.
//!
//! A feeder that starts again adds to the file, and may tell again what is there already.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Serialize;

use crate::engine::{TRACE_FORMAT, TracedEntry};
use crate::ledger::Key;
use crate::store::{Cursor, Page};

/// A namespace, a collection, and a name in hexadecimal, which keeps the order of a copy.
#[derive(Serialize)]
pub(super) struct KeyName(String, Option<String>, String);

impl KeyName {
    fn of(key: &Key) -> Self {
        let key = key.as_ref();
        Self(key.namespace.into(), key.collection.map(Into::into), hex::encode(key.name))
    }
}

/// Of the chaincodes that move.
#[derive(Default, Serialize)]
pub(super) struct Versions(Vec<(KeyName, TracedEntry)>);

impl Versions {
    pub fn in_page(bytes: &[u8]) -> Result<Self, String> {
        Self::of(Page::decode(bytes))
    }

    pub fn in_body(body: &[u8]) -> Result<Self, String> {
        Self::of(Some(Page { from: Cursor::Start, to: Cursor::End, body }))
    }

    fn of(page: Option<Page>) -> Result<Self, String> {
        let updates = page.and_then(|page| page.updates()).ok_or("a page does not decode")?;
        Ok(Self(
            updates.iter().map(|it| (KeyName::of(&it.key), TracedEntry::of(&it.entry))).collect(),
        ))
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }
}

/// Between two keys.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Place {
    Start,
    After(KeyName),
    /// Past the last key, with ids or definitions still to come.
    Rest,
    End,
}

impl Place {
    fn of(cursor: &Cursor) -> Self {
        match (cursor, cursor.key()) {
            (Cursor::Start, _) => Self::Start,
            (Cursor::End, _) => Self::End,
            (_, key) => key.map_or(Self::Rest, |key| Self::After(KeyName::of(&key))),
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "action")]
pub(super) enum Event {
    Begin { channel: String, members: Vec<usize>, giver: usize, taker: usize, as_of: u64 },
    Commit { peer: usize, block: u64 },
    Fetch { to: Place, versions: Versions },
    Staged { to: Place },
    Install { versions: Versions },
    CatchUp { first: u64, last: u64, versions: Versions },
    Fence { peer: usize, block: u64, taken: Option<u64> },
    FixHandOver { last: u64 },
    Adopt { peer: usize, last: u64 },
    Ledger { versions: Versions },
    Switch { last: u64 },
    Finish { versions: Versions },
}

impl Event {
    pub fn fetch(to: &Cursor, versions: Versions) -> Self {
        Self::Fetch { to: Place::of(to), versions }
    }

    pub fn staged(to: &Cursor) -> Self {
        Self::Staged { to: Place::of(to) }
    }
}

pub(super) struct MoveTrace {
    path: PathBuf,
    file: File,
    number: u64,
    has_failed: AtomicBool,
}

impl MoveTrace {
    /// Drops half a line that a kill left.
    pub fn open(path: &Path, number: u64) -> Result<Self, String> {
        let open = || {
            let file = File::options().append(true).create(true).open(path)?;
            let whole = memchr::memrchr(b'\n', &fs::read(path)?).map_or(0, |last| last + 1);
            file.set_len(whole as u64).map(|()| file)
        };
        Ok(Self {
            path: path.into(),
            file: open().map_err(unwritable(path))?,
            number,
            has_failed: false.into(),
        })
    }

    pub fn is_whole(&self) -> bool {
        !self.has_failed.load(Relaxed)
    }

    pub fn record(&self, event: &Event) -> Result<(), String> {
        #[derive(Serialize)]
        struct Line<'a> {
            r#move: u64,
            format: u64,
            #[serde(flatten)]
            event: &'a Event,
        }
        let line = Line { r#move: self.number, format: TRACE_FORMAT, event };
        let mut bytes = serde_json::to_vec(&line).expect("an event is plain data");
        bytes.push(b'\n');
        let written = (&self.file).write_all(&bytes);
        written
            .inspect_err(|_| self.has_failed.store(true, Relaxed))
            .map_err(unwritable(&self.path))
    }
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |cause| format!("cannot write {path:?}: {cause}")
}
