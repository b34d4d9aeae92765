//! The pages that a taker has been sent, in a file, each after its length in 8 bytes.
//!
//! Nothing waits for the disk: what a loss of power spoils fails the digest, and is copied again.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::ledger::Hash;
use crate::store::{Cursor, Page, StoreError};

const LENGTH_BYTES: u64 = 8;

pub(super) struct Pages {
    path: PathBuf,
    file: File,
    /// Up to the end of the last whole page.
    length: u64,
    pub cursor: Cursor,
}

impl Pages {
    /// Keeps the pages that are whole and follow each other.
    pub fn open(path: PathBuf) -> Result<Self, StoreError> {
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file =
            file.map_err(|cause| StoreError::Io { action: "open", path: path.clone(), cause })?;
        let mut pages = Self { path, file, length: 0, cursor: Cursor::Start };
        while let Ok(bytes) = pages.read(pages.length)
            && let Some(page) = Page::decode(&bytes).filter(|page| page.from == pages.cursor)
        {
            pages.length += LENGTH_BYTES + bytes.len() as u64;
            pages.cursor = page.to;
        }
        pages.file.set_len(pages.length).map_err(pages.failed("shorten"))?;
        Ok(pages)
    }

    /// Drops a page that is not the next.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        let Some(page) = Page::decode(bytes).filter(|page| page.from == self.cursor) else {
            return Ok(());
        };
        let length = (bytes.len() as u64).to_le_bytes();
        (self.file.set_len(self.length))
            .and_then(|()| self.file.write_all(&length))
            .and_then(|()| self.file.write_all(bytes))
            .map_err(self.failed("write"))?;
        (self.length, self.cursor) = (self.length + LENGTH_BYTES + bytes.len() as u64, page.to);
        Ok(())
    }

    pub fn clear(&mut self) -> Result<(), StoreError> {
        (self.length, self.cursor) = (0, Cursor::Start);
        self.file.set_len(0).map_err(self.failed("shorten"))
    }

    pub fn digest(&self) -> Result<Hash, StoreError> {
        let mut hasher = blake3::Hasher::new();
        self.bodies().try_for_each(|body| body.map(|body| _ = hasher.update(&body)))?;
        Ok(hasher.finalize().into())
    }

    /// As the file has them now.
    pub fn bodies(&self) -> impl Iterator<Item = Result<Vec<u8>, StoreError>> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let read = (offset < self.length).then(|| self.read(offset))?;
            offset = read.as_ref().map_or(u64::MAX, |it| offset + LENGTH_BYTES + it.len() as u64);
            Some(read.map_err(self.failed("read")).map(|mut bytes| {
                let body = Page::decode(&bytes).map_or(0, |page| page.body.len());
                bytes.drain(..bytes.len() - body);
                bytes
            }))
        })
    }

    fn read(&self, offset: u64) -> io::Result<Vec<u8>> {
        let mut length = [0; LENGTH_BYTES as usize];
        self.file.read_exact_at(&mut length, offset)?;
        let length = u64::from_le_bytes(length);
        if length > self.file.metadata()?.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset + LENGTH_BYTES).map(|()| bytes)
    }

    fn failed(&self, action: &'static str) -> impl FnOnce(io::Error) -> StoreError + use<> {
        let path = self.path.clone();
        move |cause| StoreError::Io { action, path, cause }
    }
}
