//! Streams the rows of one pair of files, and refuses what no peer would have written.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use compact_str::CompactString;

use super::folder::{BUFFER_BYTES, open_file};
use super::{Metadata, Part, Record, Result, Row, SnapshotError};
use crate::ledger::proto::wire::Reader;
use crate::ledger::proto::{CollectionPackage, Message, SnapshotRecord};
use crate::ledger::{KeyRef, Version};

/// The first byte of every binary file.
pub(super) const FORMAT: u8 = 1;
/// A peer takes no message of more than 100 MiB.
const MAX_FIELD_BYTES: u64 = 256 << 20;
const MAX_VARINT_BYTES: usize = 10;

pub(crate) struct Rows<'a> {
    metadata: &'a Metadata,
    part: Part,
    files: Option<Files>,
    previous: Option<Row>,
    has_ended: bool,
}

struct Files {
    data: Input,
    counts: Input,
    namespace: CompactString,
    namespaces_left: u64,
    rows_left: u64,
}

impl<'a> Rows<'a> {
    pub(super) fn new(metadata: &'a Metadata, part: Part) -> Self {
        Self { metadata, part, files: None, previous: None, has_ended: false }
    }

    fn open(&self) -> Result<Option<Files>> {
        let paths = self.part.file_names().map(|name| self.metadata.path.join(name));
        let missing = |path| Err(SnapshotError::damaged(path, "is missing"));
        let (data, mut counts) = match (Input::open(&paths[0])?, Input::open(&paths[1])?) {
            (Some(data), Some(counts)) => (data, counts),
            (None, None) if self.part != Part::PublicState => return Ok(None),
            (None, _) => return missing(&paths[0]),
            (_, None) => return missing(&paths[1]),
        };
        let count = counts.count()?;
        let (namespaces_left, rows_left) =
            if self.part.is_state() { (count, 0) } else { (0, count) };
        Ok(Some(Files { data, counts, namespace: "".into(), namespaces_left, rows_left }))
    }

    fn read(&mut self) -> Result<Option<Row>> {
        if self.files.is_none() {
            self.files = self.open()?;
        }
        let (part, Some(files)) = (self.part, &mut self.files) else { return Ok(None) };
        let row = files.row(part)?;
        if let Some(problem) = problem(part, self.metadata, self.previous.as_ref(), row.as_ref()) {
            return Err(files.data.damaged(problem));
        }
        let Some(row) = row else { return Ok(None) };
        let previous = self.previous.get_or_insert_default();
        previous.namespace.clone_from(&row.namespace);
        previous.key.clone_from(&row.key);
        Ok(Some(row))
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        let item = if self.has_ended { None } else { self.read().transpose() };
        self.has_ended = !matches!(item, Some(Ok(_)));
        item
    }
}

fn problem(
    part: Part,
    metadata: &Metadata,
    previous: Option<&Row>,
    row: Option<&Row>,
) -> Option<&'static str> {
    if part == Part::PublicState
        && previous.is_none()
        && row.map(Row::state_key) != Some(KeyRef::CHANNEL_CONFIG)
    {
        return Some("the first key is not the channel's configuration");
    }
    let row = row?;
    if previous.is_some_and(|previous| part.order(metadata.state_db, previous, row).is_ge()) {
        return Some("a key is repeated or out of order");
    }
    let block = match part {
        Part::TransactionIds => return str::from_utf8(&row.key).err().map(|_| "an id is not text"),
        Part::CollectionHistory => (row.collections_owner().map(|(_, block)| block))
            .filter(|_| CollectionPackage::decode(&row.record.value).is_ok()),
        Part::PublicState | Part::PrivateHashes => row.record.version.map(|version| version.block),
    };
    match block {
        None => Some("a record does not decode"),
        Some(block) if block > metadata.last_block => Some("a record is newer than the snapshot"),
        Some(_) => None,
    }
}

impl Files {
    fn row(&mut self, part: Part) -> Result<Option<Row>> {
        if self.rows_left == 0 {
            if self.namespaces_left == 0 {
                return self.counts.end().and_then(|()| self.data.end()).map(|()| None);
            }
            self.namespaces_left -= 1;
            let name = CompactString::from_utf8(self.counts.field()?).ok();
            self.namespace = (name.filter(|name| part.can_hold(name)))
                .ok_or_else(|| self.counts.damaged("a namespace has an impossible name"))?;
            self.rows_left = self.counts.count()?;
        }
        self.rows_left -= 1;
        let first = self.data.field()?;
        Ok(Some(match part {
            Part::TransactionIds => Row::plain(first, Vec::new()),
            Part::CollectionHistory => Row::plain(first, self.data.field()?),
            Part::PublicState | Part::PrivateHashes => {
                let SnapshotRecord { key, value, metadata, version } = Message::decode(&first)
                    .map_err(|_| self.data.damaged("a record does not decode"))?;
                let version = Version::from_bytes(version);
                let record = Record { value: value.into(), metadata: metadata.into(), version };
                Row { namespace: self.namespace.clone(), key: key.into(), record }
            }
        }))
    }
}

struct Input {
    path: PathBuf,
    file: BufReader<File>,
    offset: u64,
}

impl Input {
    fn open(path: &Path) -> Result<Option<Self>> {
        let Some(file) = open_file(path)? else { return Ok(None) };
        let file = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut input = Self { path: path.to_owned(), file, offset: 0 };
        match input.byte()? {
            Some(FORMAT) => Ok(Some(input)),
            _ => Err(input.damaged("it does not start as a snapshot's files do")),
        }
    }

    fn byte(&mut self) -> Result<Option<u8>> {
        let buffer = self.file.fill_buf().map_err(SnapshotError::io("read", &self.path))?;
        Ok(buffer.first().copied().inspect(|_| {
            self.file.consume(1);
            self.offset += 1;
        }))
    }

    fn number(&mut self) -> Result<u64> {
        let mut bytes = [0; MAX_VARINT_BYTES];
        for place in &mut bytes {
            *place = self.byte()?.ok_or_else(|| self.damaged("it ends too early"))?;
            if *place < 0x80 {
                break;
            }
        }
        Reader(&bytes).varint().map_err(|_| self.damaged("a number is too long"))
    }

    /// A peer lists no empty namespace, and writes no files for an empty part.
    fn count(&mut self) -> Result<u64> {
        Some(self.number()?).filter(|&count| count > 0).ok_or_else(|| self.damaged("a count is 0"))
    }

    /// Memory grows with the bytes that are really there, and not with the length that is claimed.
    fn field(&mut self) -> Result<Vec<u8>> {
        let length = self.number()?;
        if length > MAX_FIELD_BYTES {
            return Err(self.damaged(format_args!("a record claims {length} bytes")));
        }
        let mut bytes = Vec::with_capacity(BUFFER_BYTES.min(length as usize));
        let read = self.file.by_ref().take(length).read_to_end(&mut bytes);
        self.offset += read.map_err(SnapshotError::io("read", &self.path))? as u64;
        if bytes.len() as u64 == length {
            Ok(bytes)
        } else {
            Err(self.damaged("it ends too early"))
        }
    }

    fn end(&mut self) -> Result<()> {
        self.byte()?.map_or(Ok(()), |_| Err(self.damaged("it holds more than was counted")))
    }

    fn damaged(&self, problem: impl Display) -> SnapshotError {
        let problem = format!("is damaged at or before offset {}: {problem}", self.offset);
        SnapshotError::damaged(&self.path, problem)
    }
}
