//! Files that are only appended to, and read back against a checksum.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64;

use super::error::During;
use super::{Result, StoreError};
use crate::ledger::proto::DecodeError;
use crate::ledger::proto::wire::{Reader, put_varint};
use crate::scratch::Scratch;

/// Large enough that system calls cost little, small enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 256 << 10;

/// Whether what is written must outlive a loss of power.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Durability {
    Synced,
    Temporary,
    /// Nothing is written.
    InMemory,
}

impl Durability {
    /// Waits until a file, or a folder's list of files, is on the disk.
    pub fn sync(self, path: &Path) -> Result<()> {
        match self {
            Self::Synced => File::open(path).and_then(|file| file.sync_all()).during("sync", path),
            Self::Temporary | Self::InMemory => Ok(()),
        }
    }
}

/// Where some bytes lie, and their checksum. An index keeps it, never the bytes themselves, so
/// that intact bytes in the wrong place do not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub offset: u64,
    length: u64,
    checksum: u64,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.length)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        put_varint(out, self.offset);
        put_varint(out, self.length);
        out.extend_from_slice(&self.checksum.to_le_bytes());
    }

    pub fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let (offset, length) = (reader.varint()?, reader.varint()?);
        Ok(Self { offset, length, checksum: u64::from_le_bytes(read_array(reader)?) })
    }
}

pub(super) fn read_array<const N: usize>(reader: &mut Reader) -> Result<[u8; N], DecodeError> {
    reader.take(N as u64)?.try_into().map_err(|_| DecodeError::Truncated)
}

/// Where the bytes of a file lie.
enum Medium {
    Disk(File),
    /// Each write, after its offset.
    Memory(RwLock<Vec<(u64, Box<[u8]>)>>),
}

impl Medium {
    /// In memory, the bytes must come from a single write, as those of an extent do.
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let writes = match self {
            Self::Disk(file) => return file.read_exact_at(bytes, offset),
            Self::Memory(writes) => writes.read(),
        };
        let before = &writes[..writes.partition_point(|(start, _)| *start <= offset)];
        let rest = before.last().and_then(|(start, write)| write.get((offset - start) as usize..));
        rest.unwrap_or_default().read_exact(bytes)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Disk(file) => return file.write_all_at(bytes, offset),
            Self::Memory(writes) => writes.write().push((offset, bytes.into())),
        }
        Ok(())
    }

    fn length(&self) -> io::Result<u64> {
        Ok(match self {
            Self::Disk(file) => file.metadata()?.len(),
            Self::Memory(writes) => {
                writes.read().last().map_or(0, |(start, write)| start + write.len() as u64)
            }
        })
    }

    fn on_disk(&self) -> io::Result<&File> {
        match self {
            Self::Disk(file) => Ok(file),
            Self::Memory(_) => Err(ErrorKind::Unsupported.into()),
        }
    }
}

pub(super) struct DataFile {
    file: Medium,
    pub path: PathBuf,
}

impl DataFile {
    pub fn create(path: PathBuf) -> Result<Arc<Self>> {
        let file = File::create_new(&path).during("create", &path)?;
        Ok(Arc::new(Self { file: Medium::Disk(file), path }))
    }

    pub fn in_memory(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { file: Medium::Memory(RwLock::default()), path })
    }

    /// Opens a file of which a checkpoint has recorded `length` bytes.
    pub fn open(path: PathBuf, length: u64, writable: bool) -> Result<Arc<Self>> {
        let file = match File::options().read(true).write(writable).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(StoreError::damaged(&path, "the file is missing"));
            }
            opened => opened.during("open", &path)?,
        };
        let found = file.metadata().during("read", &path)?.len();
        if found < length {
            return Err(StoreError::damaged(&path, format!("it has {found} of {length} bytes")));
        }
        Ok(Arc::new(Self { file: Medium::Disk(file), path }))
    }

    /// Reads an extent whose offset counts from `base`.
    pub fn read(&self, base: u64, extent: Extent) -> Result<Vec<u8>> {
        let offset = base.saturating_add(extent.offset);
        let damaged = |problem| {
            let detail = format!("the {} bytes at offset {offset} {problem}", extent.length);
            StoreError::damaged(&self.path, detail)
        };
        // A length is only believed as far as the file goes, so it cannot exhaust memory.
        if extent.length > BUFFER_BYTES as u64 && extent.length > self.length()? {
            return Err(damaged("are missing"));
        }
        let mut bytes = vec![0; extent.length as usize];
        match self.file.read_exact_at(&mut bytes, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(damaged("are missing")),
            Err(error) => Err(error).during("read", &self.path),
            Ok(()) if xxh3_64(&bytes) != extent.checksum => Err(damaged("fail their checksum")),
            Ok(()) => Ok(bytes),
        }
    }

    pub fn sync(&self, durability: Durability) -> Result<()> {
        match durability {
            Durability::Synced => {
                self.file.on_disk().and_then(File::sync_data).during("sync", &self.path)
            }
            Durability::Temporary | Durability::InMemory => Ok(()),
        }
    }

    pub fn undecodable(&self) -> StoreError {
        StoreError::damaged(&self.path, "a record does not decode")
    }

    fn length(&self) -> Result<u64> {
        self.file.length().during("read", &self.path)
    }
}

pub(super) struct Appender {
    pub file: Arc<DataFile>,
    written: u64,
    buffer: Vec<u8>,
}

impl Appender {
    /// Appends after the first `length` bytes, and drops any that follow them.
    pub fn new(file: Arc<DataFile>, length: u64) -> Result<Self> {
        if file.length()? > length {
            file.file
                .on_disk()
                .and_then(|file| file.set_len(length))
                .during("shorten", &file.path)?;
        }
        Ok(Self::unchanged(file, length))
    }

    /// Leaves the file as it is, for one that is only read.
    pub fn unchanged(file: Arc<DataFile>, length: u64) -> Self {
        Self { file, written: length, buffer: Vec::new() }
    }

    pub fn length(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// Appends what `fill` adds to the buffer that it is given.
    pub fn append(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> Result<Extent> {
        let (offset, start) = (self.length(), self.buffer.len());
        fill(&mut self.buffer);
        let added = &self.buffer[start..];
        let extent = Extent { offset, length: added.len() as u64, checksum: xxh3_64(added) };
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(extent)
    }

    /// Appends bytes of another file as they are. Their checksums travel in the indexes.
    pub fn append_from(&mut self, source: &DataFile, offset: u64, length: u64) -> Result<()> {
        self.flush()?;
        let mut buffer = vec![0; length.min(BUFFER_BYTES as u64) as usize];
        for done in (0..length).step_by(BUFFER_BYTES) {
            let piece = &mut buffer[..(length - done).min(BUFFER_BYTES as u64) as usize];
            source.file.read_exact_at(piece, offset + done).during("read", &source.path)?;
            self.file.file.write_all_at(piece, self.written).during("write", &self.file.path)?;
            self.written += piece.len() as u64;
        }
        Ok(())
    }

    /// Makes everything that was appended readable.
    pub fn flush(&mut self) -> Result<()> {
        self.file.file.write_all_at(&self.buffer, self.written).during("write", &self.file.path)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        self.buffer.shrink_to(2 * BUFFER_BYTES);
        Ok(())
    }

    pub fn sync(&mut self, durability: Durability) -> Result<()> {
        self.flush()?;
        self.file.sync(durability)
    }
}

pub(super) fn temporary_folder() -> Result<Scratch> {
    let parent = std::env::temp_dir();
    Scratch::new_in(&parent).during("create a folder in", &parent)
}

/// The names in a folder.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).during("list", folder)?;
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<io::Result<_>>().during("list", folder)
}
