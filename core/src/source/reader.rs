//! Streams the blocks of one copy, file after file.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, mem};

use super::file::SourceFile;
use super::input::Input;
use super::records::{Records, Trail};
use super::shape::{self, MAX_BLOCK_BYTES, MAX_ENTRIES};
use super::sniff::Content;
use super::{Item, Layout, Location, SourceError};
use crate::ledger::Block;
use crate::ledger::proto::wire::{Reader, Value};

/// Yields blocks and damage in the order in which they lie. An `Err` is a failure to read, and
/// the last item.
pub(crate) struct BlockReader {
    files: Arc<[SourceFile]>,
    layout: Layout,
    /// The file being read, or else the next one.
    index: usize,
    open: Option<(Arc<Path>, Records)>,
    trail: Trail,
    put_back: VecDeque<Item>,
    finished_bytes: u64,
}

impl BlockReader {
    pub(super) fn new(files: Arc<[SourceFile]>, layout: Layout, skip_before: u64) -> Self {
        let is_needless = |pair: &&[SourceFile]| match (pair[0].start(), pair[1].start()) {
            (Some(this), Some(next)) => this.number < next.number && next.number <= skip_before,
            _ => false,
        };
        let index = files.windows(2).take_while(is_needless).count();
        let finished_bytes = files[..index].iter().map(|file| file.size_bytes).sum();
        let (trail, put_back) = Default::default();
        Self { files, layout, index, open: None, trail, put_back, finished_bytes }
    }

    pub(super) fn from_stream(path: Arc<Path>, input: Input) -> Self {
        let records = Records::new(input, Arc::clone(&path), true, Trail::default());
        Self { open: Some((path, records)), ..Self::new(Arc::new([]), Layout::Stream, 0) }
    }

    pub(super) fn put_back(&mut self, items: Vec<Item>) {
        self.put_back = items.into();
    }

    /// Progress towards the copy's `size_bytes`.
    pub fn bytes_done(&self) -> u64 {
        let in_file = self.open.as_ref().map_or(0, |(_, records)| records.input.stored_offset());
        // A file may have grown since it was measured.
        let limit = self.files.get(self.index).map_or(u64::MAX, |file| file.size_bytes);
        self.finished_bytes + in_file.min(limit)
    }

    fn next_item(&mut self) -> Result<Option<Item>, SourceError> {
        loop {
            if let Some((path, records)) = &mut self.open {
                if let Some(item) = records.next_item().map_err(SourceError::io(path))? {
                    return Ok(Some(item));
                }
                self.trail = mem::take(&mut records.trail);
                self.finish_file();
            }
            let Some(file) = self.files.get(self.index) else { return Ok(None) };
            let at = Location { file: Arc::clone(&file.path), offset: 0 };
            let item = match (&file.content, self.layout) {
                (_, Layout::SingleBlocks) => {
                    match read_single(file).map_err(SourceError::io(&file.path))? {
                        Ok(block) => Item::Block(block, at),
                        Err(what) => Item::Damage { at, what },
                    }
                }
                (Content::Unusable(why), _) if self.trail.last.is_some() => {
                    self.trail.damage(at, why)
                }
                (Content::Unusable(why), _) => Item::Damage { at, what: why.clone() },
                _ => {
                    let input = file.open().map_err(SourceError::io(&file.path))?;
                    let is_last = self.index + 1 == self.files.len();
                    let trail = mem::take(&mut self.trail);
                    let records = Records::new(input, Arc::clone(&at.file), is_last, trail);
                    self.open = Some((at.file, records));
                    continue;
                }
            };
            self.finish_file();
            return Ok(Some(item));
        }
    }

    fn finish_file(&mut self) {
        let file = self.files.get(self.index);
        self.finished_bytes =
            file.map_or(self.bytes_done(), |f| self.finished_bytes + f.size_bytes);
        self.open = None;
        self.index += 1;
    }
}

impl Iterator for BlockReader {
    type Item = Result<Item, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.put_back.pop_front().map(Ok).or_else(|| self.next_item().transpose());
        if matches!(next, Some(Err(_))) {
            self.open = None;
            self.index = self.files.len();
        }
        next
    }
}

impl fmt::Debug for BlockReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockReader").field("bytes_done", &self.bytes_done()).finish()
    }
}

/// The inner error says what is wrong with the file.
fn read_single(file: &SourceFile) -> io::Result<Result<Block, String>> {
    let advise = |cause: &str| format!("{cause}; fetch the block again, or remove the file");
    match &file.content {
        Content::Single(_) => {}
        Content::Unusable(why) => return Ok(Err(why.clone())),
        _ => return Ok(Err(advise("it does not begin as a block does"))),
    }
    let mut input = file.open()?;
    let bytes = input.take_rest(file.size_bytes as usize, MAX_BLOCK_BYTES + 1)?;
    let block = if let Some(fault) = input.take_fault() {
        Err(fault)
    } else if bytes.len() > MAX_BLOCK_BYTES {
        Err(shape::too_large())
    } else if let Some(flaw) = flaw_in_outline(&bytes) {
        Err(flaw)
    } else {
        Block::from_protobuf(bytes).map_err(|error| format!("it is not a whole block: {error}"))
    };
    Ok(block.map_err(|cause| advise(&cause)))
}

/// What protobuf would accept in a single block, and no node writes.
fn flaw_in_outline(block: &[u8]) -> Option<String> {
    if fields(block).filter(|(number, _)| *number == 1).count() > 1 {
        // Protobuf would merge them into one block that never existed.
        return Some("it holds several blocks run together, where each needs its own file".into());
    }
    let entries = |wanted| {
        let lists = fields(block).filter_map(move |field| match field {
            (number, Value::Bytes(list)) if number == wanted => Some(list),
            _ => None,
        });
        lists.flat_map(fields)
    };
    let (data, metadata) = (2, 3);
    if [data, metadata].into_iter().any(|list| entries(list).nth(MAX_ENTRIES as usize).is_some()) {
        return Some(shape::too_many_entries());
    }
    // Protobuf would skip it, and every later slot would take the place of the one before.
    let is_stray = |field| !matches!(field, (1, Value::Bytes(_)));
    entries(metadata).any(is_stray).then(|| "its metadata has a field that is not a slot".into())
}

fn fields(message: &[u8]) -> impl Iterator<Item = (u32, Value<'_>)> {
    let mut reader = Reader(message);
    std::iter::from_fn(move || reader.field().ok().flatten())
}
