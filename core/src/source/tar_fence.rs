//! Keeps the tar library from reading a name or other header of any length into memory.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

/// Between one entry's content and the next one's.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The offset up to which an archive may be read.
pub(super) struct Fence(Cell<u64>);

impl Fence {
    pub fn new() -> Self {
        Self(MAX_HEADER_BYTES.into())
    }

    /// Allows the content that ends at `offset`, and the headers after it.
    pub fn move_beyond(&self, offset: u64) {
        self.0.set(offset.saturating_add(MAX_HEADER_BYTES));
    }

    pub fn around<R>(&self, inner: R) -> Fenced<'_, R> {
        Fenced { inner, offset: 0, fence: self }
    }
}

pub(super) struct Fenced<'a, R> {
    pub inner: R,
    offset: u64,
    fence: &'a Fence,
}

impl<R: Read> Read for Fenced<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let room = self.fence.0.get().saturating_sub(self.offset);
        if room == 0 {
            return Err(io::Error::other("a name or header in it is longer than any path"));
        }
        let read = (&mut self.inner).take(room).read(out)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl<R: Seek> Seek for Fenced<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to).inspect(|&offset| self.offset = offset)
    }
}
