//! A temporary file for blocks that cannot be read twice where they lie.
//!
//! It has no name, so nothing in an archive chooses a path, and nothing is left after a crash.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Spool {
    /// Made when it is first needed.
    file: Option<Arc<Mutex<File>>>,
    length: u64,
}

impl Spool {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let mut file = file.lock();
        file.seek(SeekFrom::Start(self.length))?;
        file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// What has been appended since the spool had the length `start`.
    pub fn since(&self, start: u64) -> Extent {
        Extent { file: self.file.clone(), start, end: self.length }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Extent {
    file: Option<Arc<Mutex<File>>>,
    start: u64,
    end: u64,
}

impl Read for Extent {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Some(file) = &self.file else { return Ok(0) };
        let mut file = file.lock();
        file.seek(SeekFrom::Start(self.start))?;
        let read = (&mut *file).take(self.end - self.start).read(out)?;
        self.start += read as u64;
        Ok(read)
    }
}
