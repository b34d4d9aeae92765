//! Reads the records of one block file, and tells damage from a torn tail.

use std::io;
use std::path::Path;
use std::sync::Arc;

use fabreplay_crypto::sha256;

use super::input::Input;
use super::shape::{
    self, HASH_BYTES, MAX_BLOCK_BYTES, MAX_START_BYTES, MAX_VARINT_BYTES, Prefix, Shape,
};
use super::{Item, Location, shown};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_varint, varint_length};
use crate::ledger::{Block, BlockParts, Hash};

const SEARCH_CHUNK_BYTES: usize = 64 << 10;
/// Bytes that are made to look like many long records must not make the search quadratic. No other
/// file comes near this many steps for each byte.
const MAX_STEPS_PER_BYTE: u64 = 8;
/// Whole records end in a few zeros too, so fewer than this do not show an unfinished write.
const MIN_ZERO_FILL_BYTES: usize = 16;

/// What the files before this one have established.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    /// The number and hash of the last block read.
    pub last: Option<(u64, Hash)>,
    /// Nothing after the first damage is safe, so each later damage repeats this advice.
    cut: Option<String>,
}

impl Trail {
    pub fn damage(&mut self, at: Location, cause: &str) -> Item {
        let cut = self.cut.get_or_insert_with(|| {
            let name = shown(at.file.file_name().map_or(&at.file, Path::new));
            let place = format!("the safe place to cut is offset {} of {name}", at.offset);
            match self.last {
                Some((number, _)) => format!("{place}, after block {number}"),
                None => place,
            }
        });
        Item::Damage { what: format!("{cause}; {cut}"), at }
    }
}

pub(super) struct Records {
    pub input: Input,
    pub trail: Trail,
    file: Arc<Path>,
    /// Only the file that a node was appending to can be torn.
    is_last_file: bool,
    /// A whole block behind a wrong length, to follow the report of that.
    rescued: Option<(Vec<u8>, Location)>,
    effort: Effort,
}

/// The work spent on outlining records.
struct Effort {
    steps: u64,
}

impl Effort {
    fn is_spent(&self, bytes_seen: u64) -> bool {
        self.steps / MAX_STEPS_PER_BYTE > bytes_seen
    }

    fn measure(&mut self, bytes: &[u8], bytes_seen: u64) -> Shape {
        if self.is_spent(bytes_seen) {
            return Shape::Wrong;
        }
        shape::measure(bytes, &mut self.steps)
    }
}

impl Records {
    pub fn new(input: Input, file: Arc<Path>, is_last_file: bool, trail: Trail) -> Self {
        Self { input, trail, file, is_last_file, rescued: None, effort: Effort { steps: 0 } }
    }

    pub fn next_item(&mut self) -> io::Result<Option<Item>> {
        if let Some((body, at)) = self.rescued.take() {
            return Ok(Some(self.block(body, at)));
        }
        let at = Location { file: Arc::clone(&self.file), offset: self.input.offset() };
        let start = self.input.peek(MAX_VARINT_BYTES)?;
        if start.is_empty() {
            return Ok(self.input.take_fault().map(|fault| self.trail.damage(at, &fault)));
        }
        let prefix = Prefix::parse(start).ok();
        if let Some(prefix) = prefix
            && let Some(length) = prefix.body_bytes()
        {
            let (effort, seen) = (&mut self.effort, self.input.bytes_seen());
            let is_whole = |body: &[u8]| effort.measure(body, seen) == Shape::Whole(length);
            if let Some(body) = self.input.take_if(prefix.width, length, is_whole)? {
                return Ok(Some(self.block(body, at)));
            }
        }
        self.recover(prefix, at).map(Some)
    }

    fn block(&mut self, body: Vec<u8>, at: Location) -> Item {
        match Block::from_record_body(body) {
            Ok(block) => {
                self.trail.last = Some((block.number(), block.parts().hash()));
                Item::Block(block, at)
            }
            Err(error) => self.trail.damage(at, &error.to_string()),
        }
    }

    /// Accounts for bytes that are not a sound record, and moves past them.
    #[cold]
    fn recover(&mut self, prefix: Option<Prefix>, at: Location) -> io::Result<Item> {
        if let Some((width, length)) = self.find_whole_body(prefix)? {
            let cause = wrong_length(prefix.filter(|prefix| prefix.width == width), length);
            self.rescued = self.input.take_if(width, length, |_| true)?.zip(Some(at.clone()));
            return Ok(self.trail.damage(at, &cause));
        }
        let excess = shape::excess(self.input.peek(MAX_START_BYTES + MAX_VARINT_BYTES)?);
        let begun_bytes = self.unfinished_bytes(prefix)?;
        let Search { next_block, content_end } = self.search()?;
        let passed = self.input.offset() - at.offset;
        let content = content_end - at.offset;
        let is_unfinished = begun_bytes.is_some_and(|begun| content <= begun as u64);
        let bytes = if content == 0 { "zero bytes" } else { "bytes" };

        let cause = if let Some(number) = next_block {
            let resumes = self.input.offset();
            format!("{passed} {bytes} are not a block (block {number} follows at offset {resumes})")
        } else if let Some(fault) = self.input.take_fault() {
            fault
        } else if !is_unfinished {
            format!("the last {passed} bytes are neither a block nor the beginning of the next one")
        } else {
            let tail = match content {
                0 => format!("the file ends in {passed} zero bytes"),
                _ => format!("the file ends in {passed} bytes of an unfinished block"),
            };
            if self.is_last_file {
                return Ok(self.torn_tail(at, &tail));
            }
            format!("{tail}, and it is not the last file")
        };
        let excess = excess.map_or(String::new(), |excess| format!(": by its start, {excess}"));
        Ok(self.trail.damage(at, &(cause + &excess)))
    }

    fn torn_tail(&self, at: Location, tail: &str) -> Item {
        let last = self.trail.last.map(|(number, _)| format!("; the last good block is {number}"));
        let what = format!(
            "{tail}, as after a crash or in a copy of a running node{}; the safe place to cut is \
             offset {}",
            last.unwrap_or_default(),
            at.offset
        );
        Item::TornTail { at, what }
    }

    /// Looks for a whole body behind a prefix that does not fit it. Returns the prefix's width and
    /// the body's length.
    fn find_whole_body(&mut self, prefix: Option<Prefix>) -> io::Result<Option<(usize, usize)>> {
        // A changed continuation bit moves the prefix's apparent end, so try the other widths too.
        let apparent = prefix.map(|prefix| prefix.width);
        let others = (1..=varint_length(MAX_BLOCK_BYTES as u64)).filter(|&w| Some(w) != apparent);
        for width in apparent.into_iter().chain(others) {
            if let Some(length) = self.body_length(width)?
                && (Some(width) == apparent || width == varint_length(length as u64))
                && self.ends_credibly(width, length)?
            {
                return Ok(Some((width, length)));
            }
        }
        Ok(None)
    }

    /// The length that the body `width` bytes ahead gives itself.
    fn body_length(&mut self, width: usize) -> io::Result<Option<usize>> {
        let mut wanted = MAX_START_BYTES;
        loop {
            self.input.peek(width + wanted)?;
            let seen = self.input.bytes_seen();
            let body = self.input.peek(width + wanted)?.get(width..).unwrap_or_default();
            if shape::header(&mut Reader(body)).is_err() {
                return Ok(None);
            }
            match self.effort.measure(body, seen) {
                Shape::Whole(length) => return Ok(Some(length)),
                Shape::Short(needs) if body.len() == wanted && needs <= MAX_BLOCK_BYTES as u64 => {
                    wanted = (needs as usize).max(2 * wanted).min(MAX_BLOCK_BYTES);
                }
                _ => return Ok(None),
            }
        }
    }

    /// Almost any bytes have the outline of a body. A real one is followed by another or by the end.
    fn ends_credibly(&mut self, width: usize, length: usize) -> io::Result<bool> {
        let bytes = self.input.peek(width + length + MAX_START_BYTES)?;
        let (body, after) = bytes[width..].split_at(length);
        if !after.is_empty() && after.iter().all(|&byte| byte == 0) {
            // Zeros also complete the outline of a block that was never finished.
            self.effort.steps += length as u64;
            return Ok(BlockParts::from_record_body(body).is_ok_and(|block| {
                !block.slots.is_empty() && sha256(&block.envelopes) == block.header.data_hash
            }));
        }
        let mut next = Reader(after);
        let next_header = next.varint().and_then(|_| shape::header(&mut next));
        Ok(next_header != Err(DecodeError::Malformed))
    }

    /// If the record here is a true beginning of the next block, with at most zeros for the rest,
    /// the length of that beginning.
    fn unfinished_bytes(&mut self, prefix: Option<Prefix>) -> io::Result<Option<usize>> {
        let declared = prefix.filter(|prefix| prefix.declared <= MAX_BLOCK_BYTES as u64);
        let record_bytes = declared.map_or(0, |prefix| prefix.width + prefix.declared as usize);
        let wanted = record_bytes + MIN_ZERO_FILL_BYTES;
        self.input.peek(wanted)?;
        if self.effort.is_spent(self.input.bytes_seen()) {
            return Ok(None);
        }
        let bytes = self.input.peek(wanted)?;
        let begun = without_trailing_zeros(bytes);
        let zeros = bytes.len() - begun.len();
        self.effort.steps += zeros as u64;
        let is_incomplete =
            declared.is_none() || bytes.len() < record_bytes || zeros >= MIN_ZERO_FILL_BYTES;
        let is_unfinished = begun.is_empty()
            || (is_incomplete && begins_next(begun, self.trail.last, &mut self.effort.steps));
        Ok(is_unfinished.then_some(begun.len()))
    }

    /// Moves to the next whole record, or to the end.
    fn search(&mut self) -> io::Result<Search> {
        let mut content_end = self.input.offset();
        // The record at the current offset has been tried.
        let mut from = 1;
        loop {
            let offset = self.input.offset();
            let bytes = self.input.peek(SEARCH_CHUNK_BYTES + MAX_START_BYTES)?;
            if bytes.is_empty() {
                return Ok(Search { next_block: None, content_end });
            }
            let end = bytes.len().min(SEARCH_CHUNK_BYTES);
            let mut starts = (from..end).filter(|&index| bytes[index] != 0);
            let hit = starts.find_map(|index| Some((index, record_start(&bytes[index..])?)));
            let passed = hit.map_or(end, |(index, _)| index);
            match without_trailing_zeros(&bytes[..passed]).len() {
                0 => {}
                content => content_end = offset + content as u64,
            }
            self.input.advance(passed);
            from = usize::from(hit.is_some());
            if let Some((_, (width, length, number))) = hit {
                self.input.peek(width + length)?;
                let seen = self.input.bytes_seen();
                let body = &self.input.peek(width + length)?[width..];
                if self.effort.measure(body, seen) == Shape::Whole(length) {
                    return Ok(Search { next_block: Some(number), content_end });
                }
            }
        }
    }
}

struct Search {
    next_block: Option<u64>,
    /// The offset after the last byte passed that is not zero.
    content_end: u64,
}

/// The prefix's width, the body's length and the block's number, if a record may start here.
fn record_start(bytes: &[u8]) -> Option<(usize, usize, u64)> {
    let prefix = Prefix::parse(bytes).ok()?;
    let length = prefix.body_bytes()?;
    let header = shape::header(&mut Reader(&bytes[prefix.width..])).ok()?;
    Some((prefix.width, length, header.number))
}

/// Whether a node that had written the block `last` could have gone on with `bytes`, and stopped.
fn begins_next(bytes: &[u8], last: Option<(u64, Hash)>, steps: &mut u64) -> bool {
    let Ok(prefix) = Prefix::parse(bytes) else {
        return bytes.len() < varint_length(MAX_BLOCK_BYTES as u64);
    };
    let body = &bytes[prefix.width..];
    let agrees = |offset: usize, expected: &[u8]| {
        body.iter().skip(offset).zip(expected).all(|(found, expected)| found == expected)
    };
    let follows = last.is_none_or(|(number, hash)| {
        let mut next = Vec::new();
        put_varint(&mut next, number.wrapping_add(1));
        agrees(0, &next) && agrees(next.len() + 1 + HASH_BYTES + 1, &hash)
    });
    follows
        && prefix.body_bytes().is_some_and(|length| length > HASH_BYTES)
        && shape::header(&mut Reader(body)) != Err(DecodeError::Malformed)
        && matches!(shape::measure(body, steps), Shape::Short(needs) if needs <= prefix.declared)
}

fn wrong_length(prefix: Option<Prefix>, length: usize) -> String {
    match prefix {
        Some(Prefix { declared, width }) if declared == length as u64 => format!(
            "the record's length is written in {width} bytes, where a node writes it in {}",
            varint_length(declared)
        ),
        Some(Prefix { declared, .. }) => {
            format!("the record's length says {declared} bytes, but its block takes {length}")
        }
        None => format!("the record's length is garbled: its block takes {length} bytes"),
    }
}

fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |index| index + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_look_like_many_long_records_take_linear_work() {
        // Each decoy claims a megabyte of empty envelopes, and the zeros at the end supply them.
        let mut decoy = vec![0x80, 0x80, 0x40, 1];
        decoy.extend([HASH_BYTES as u8; 2 * (1 + HASH_BYTES)]);
        put_varint(&mut decoy, 1 << 19);
        let bytes = [decoy.repeat(2_000), vec![0; 1 << 20]].concat();
        let size = bytes.len() as u64;

        let input = Input::new(Box::new(io::Cursor::new(bytes))).unwrap();
        let mut records = Records::new(input, Path::new("decoys").into(), true, Trail::default());
        assert!(matches!(records.next_item(), Ok(Some(Item::Damage { .. }))));
        while records.next_item().unwrap().is_some() {}
        assert_eq!(records.input.offset(), size);
        assert!((size..12 * size).contains(&records.effort.steps), "{}", records.effort.steps);
    }
}
