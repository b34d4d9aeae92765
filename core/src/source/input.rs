//! The unpacked bytes of one file, with as much look-ahead as the caller asks for.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::compression::{Bound, Compression};

/// The most that is reserved on the word of a length alone. Beyond it, memory grows only as bytes
/// really arrive.
const MAX_RESERVED_BYTES: usize = 32 << 20;
/// With no more than this read ahead, a record is read straight into its own buffer.
const SMALL_LOOKAHEAD_BYTES: usize = 16;
const PACKED_BUFFER_BYTES: usize = 32 << 10;

pub(super) struct Input {
    supply: Supply,
    /// `ahead[used..]` has been read and not consumed.
    ahead: Vec<u8>,
    used: usize,
    offset: u64,
}

struct Supply {
    reader: Box<dyn Read + Send>,
    packed: Option<(Compression, Arc<Meter>)>,
    /// A file that grows is read up to where it first ended.
    ended: bool,
    unpacked_bytes: u64,
    fault: Option<String>,
}

impl Supply {
    /// Appends `count` bytes, or all that are left. Files fill spare capacity without zeroing it.
    fn append(&mut self, count: usize, out: &mut Vec<u8>) -> io::Result<()> {
        if self.ended {
            return Ok(());
        }
        match ((&mut self.reader).take(count as u64).read_to_end(out), &self.packed) {
            (Ok(read), None) => self.ended = read < count,
            (Ok(read), Some((_, meter))) => {
                self.ended = read < count;
                self.unpacked_bytes += read as u64;
                Bound::STANDARD.check(self.unpacked_bytes, meter.bytes.load(Ordering::Relaxed))?;
            }
            // An error that did not come from the file is the decoder's verdict on its bytes.
            (Err(error), Some((format, meter))) if !meter.has_failed.load(Ordering::Relaxed) => {
                self.ended = true;
                let format = format.name();
                self.fault = Some(format!("the {format} data is cut short or corrupt ({error})"));
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }
}

impl Input {
    pub fn new(mut reader: Box<dyn Read + Send>) -> io::Result<Self> {
        let mut ahead = Vec::new();
        (&mut reader).take(Compression::MAGIC_BYTES as u64).read_to_end(&mut ahead)?;
        let packed = Compression::of(&ahead).map(|format| (format, Arc::<Meter>::default()));
        if let Some((format, meter)) = &packed {
            let reader_from_start = Cursor::new(std::mem::take(&mut ahead)).chain(reader);
            let metered = Metered { reader: reader_from_start, meter: Arc::clone(meter) };
            reader = format.decoder(BufReader::with_capacity(PACKED_BUFFER_BYTES, metered))?;
        }
        let supply = Supply { reader, packed, ended: false, unpacked_bytes: 0, fault: None };
        Ok(Self { supply, ahead, used: 0, offset: 0 })
    }

    /// How many unpacked bytes have been consumed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many unpacked bytes have been looked at.
    pub fn bytes_seen(&self) -> u64 {
        self.offset + self.buffered() as u64
    }

    /// How far reading has come in the file as it is stored.
    pub fn stored_offset(&self) -> u64 {
        self.supply
            .packed
            .as_ref()
            .map_or(self.offset, |(_, meter)| meter.bytes.load(Ordering::Relaxed))
    }

    pub fn is_compressed(&self) -> bool {
        self.supply.packed.is_some()
    }

    /// Why unpacking stopped before the true end, if it did.
    pub fn fault(&self) -> Option<&str> {
        self.supply.fault.as_deref()
    }

    /// The fault, for a caller that is to report it once.
    pub fn take_fault(&mut self) -> Option<String> {
        self.supply.fault.take()
    }

    fn buffered(&self) -> usize {
        self.ahead.len() - self.used
    }

    /// The next `count` bytes; fewer only at the end.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let buffered = self.buffered();
        if buffered < count {
            // Moving no more than was consumed keeps the total linear.
            if self.used >= buffered {
                self.ahead.drain(..self.used);
                self.used = 0;
            }
            self.supply.append(count - buffered, &mut self.ahead)?;
        }
        Ok(&self.ahead[self.used..][..count.min(self.buffered())])
    }

    /// Consumes bytes that `peek` has shown.
    pub fn advance(&mut self, count: usize) {
        debug_assert!(count <= self.buffered());
        self.used += count;
        self.offset += count as u64;
    }

    /// Passes over `skip` peeked bytes and takes the `count` after them, provided that they are all
    /// there and `accept` agrees. Otherwise nothing is consumed.
    pub fn take_if(
        &mut self,
        skip: usize,
        count: usize,
        accept: impl FnOnce(&[u8]) -> bool,
    ) -> io::Result<Option<Vec<u8>>> {
        let buffered = self.buffered();
        if buffered > SMALL_LOOKAHEAD_BYTES || buffered > skip + count {
            let bytes = &self.peek(skip + count)?[skip..];
            let taken = (bytes.len() == count && accept(bytes)).then(|| bytes.to_vec());
            self.advance(taken.as_ref().map_or(0, |_| skip + count));
            return Ok(taken);
        }
        let mut bytes = Vec::with_capacity(count.min(MAX_RESERVED_BYTES));
        bytes.extend_from_slice(&self.ahead[self.used + skip..]);
        self.supply.append(count - bytes.len(), &mut bytes)?;
        if bytes.len() == count && accept(&bytes) {
            self.ahead.clear();
            self.used = 0;
            self.offset += (skip + count) as u64;
            return Ok(Some(bytes));
        }
        self.ahead.extend_from_slice(&bytes[buffered - skip..]);
        Ok(None)
    }

    /// All that is left, up to `limit` bytes.
    pub fn take_rest(&mut self, expected: usize, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(expected.min(MAX_RESERVED_BYTES));
        bytes.extend_from_slice(&self.ahead[self.used..]);
        self.used = self.ahead.len();
        self.supply.append(limit.saturating_sub(bytes.len()), &mut bytes)?;
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }
}

/// What has happened underneath a decoder.
#[derive(Default)]
struct Meter {
    bytes: AtomicU64,
    has_failed: AtomicBool,
}

struct Metered<R> {
    reader: R,
    meter: Arc<Meter>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let result = self.reader.read(out);
        self.meter.has_failed.store(result.is_err(), Ordering::Relaxed);
        self.meter.bytes.fetch_add(*result.as_ref().unwrap_or(&0) as u64, Ordering::Relaxed);
        result
    }
}
