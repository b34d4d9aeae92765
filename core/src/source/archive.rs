//! Lists the files in a tar or zip archive, and keeps the bytes of those that may hold blocks.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord};

use super::compression::{Bound, Compression};
use super::file::{Name, Place, SourceFile};
use super::input::Input;
use super::sniff::{Content, SNIFF_BYTES, sniff};
use super::spool::Spool;
use super::tar_fence::Fence;

const COPY_CHUNK_BYTES: u64 = 256 << 10;
const MAX_ENTRY_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Tar,
    Zip,
}

impl Format {
    pub fn of(start: &[u8]) -> Option<Self> {
        const TAR_MAGIC_OFFSET: usize = 257;
        let tar_magic = start.get(TAR_MAGIC_OFFSET..).unwrap_or_default();
        if start.starts_with(b"PK\x03\x04") {
            Some(Self::Zip)
        } else if tar_magic.starts_with(b"ustar\0") || tar_magic.starts_with(b"ustar  \0") {
            Some(Self::Tar)
        } else {
            None
        }
    }
}

#[derive(Debug)]
pub(super) enum Failure {
    Archive(io::Error),
    Spool(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Archive(error)
    }
}

pub(super) struct Unpacker<'a> {
    pub archive: &'a Path,
    pub spool: &'a mut Spool,
    pub bound: Bound,
    pub files: Vec<SourceFile>,
}

impl Unpacker<'_> {
    /// The entries of an uncompressed tar file are read where they lie.
    pub fn plain_tar(&mut self) -> Result<(), Failure> {
        let file = File::open(self.archive)?;
        let (size, fence) = (file.metadata()?.len(), Fence::new());
        let mut archive = tar::Archive::new(fence.around(file));
        self.tar_entries(archive.entries_with_seek()?, &fence, Some(size))
    }

    pub fn streamed_tar(&mut self, input: Input) -> Result<(), Failure> {
        let (input, fence) = (BoundedInput { input, bound: self.bound }, Fence::new());
        let mut archive = tar::Archive::new(fence.around(input));
        self.tar_entries(archive.entries()?, &fence, None)?;
        // The compression's checksum comes after the last entry.
        io::copy(&mut archive.into_inner().inner, &mut io::sink())?;
        Ok(())
    }

    /// Keeps a stream that is one file.
    pub fn lone_file(&mut self, input: Input) -> Result<(), Failure> {
        self.add(self.archive.to_owned(), &mut BoundedInput { input, bound: self.bound }, None)
    }

    /// `plain_size` is the archive's, if it can be read at any offset.
    fn tar_entries<R: Read>(
        &mut self,
        entries: tar::Entries<R>,
        fence: &Fence,
        plain_size: Option<u64>,
    ) -> Result<(), Failure> {
        for entry in entries {
            let mut entry = entry?;
            let path = self.entry_path(&entry.path_bytes())?;
            let kind = entry.header().entry_type();
            let (offset, size) = (entry.raw_file_position(), entry.size());
            let stored = if kind.is_gnu_sparse() { entry.header().entry_size()? } else { size };
            fence.move_beyond(offset.saturating_add(stored));
            if kind.is_hard_link() || kind.is_symlink() {
                self.add_link(path);
            } else if kind.is_gnu_sparse() {
                // The holes of a sparse entry expand without any bytes being read.
                self.bound.check(self.spool.length().saturating_add(size), offset)?;
                self.add(path, &mut entry, None)?;
            } else if kind.is_file() || kind.is_contiguous() {
                self.add(path, &mut entry, plain_size.map(|_| (offset, size)))?;
                if plain_size.is_some_and(|end| offset.saturating_add(size) > end) {
                    return Err(io::Error::other("it ends in the middle of a file").into());
                }
            }
        }
        Ok(())
    }

    pub fn zip(&mut self) -> Result<(), Failure> {
        let file = File::open(self.archive)?;
        let packed = file.metadata()?.len();
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file, &mut buffer).map_err(io::Error::other)?;
        let mut records = archive.entries(&mut buffer);
        let mut unpacked = 0u64;
        while let Some(record) = records.next_entry().map_err(io::Error::other)? {
            let path = self.entry_path(record.file_path().as_ref())?;
            if record.mode().is_symlink() {
                self.add_link(path);
            } else if !record.is_dir() {
                unpacked = unpacked.saturating_add(record.uncompressed_size_hint());
                self.bound.check(unpacked, packed)?;
                let entry = archive.get_entry(record.wayfinder()).map_err(io::Error::other)?;
                let bytes = zip_decoder(&record, entry.reader())?;
                // This reader holds the entry to the size that it declares, and to its checksum.
                self.add(path, &mut entry.verifying_reader(bytes), None)?;
            }
        }
        Ok(())
    }

    /// The entry's name below the archive's own. It serves only to group files and to name them.
    fn entry_path(&self, raw: &[u8]) -> io::Result<PathBuf> {
        if raw.len() > MAX_ENTRY_PATH_BYTES {
            return Err(io::Error::other("a name in it is longer than any path"));
        }
        let name = String::from_utf8_lossy(raw).replace('\\', "/");
        let parts = Path::new(&name).components();
        let inside: PathBuf = parts.filter(|part| matches!(part, Component::Normal(_))).collect();
        Ok(self.archive.join(inside))
    }

    fn add_link(&mut self, path: PathBuf) {
        if Name::of(&path).says_blocks() {
            let why = "it is a link, which is not followed in an archive: unpack the archive";
            self.add_without_bytes(path, Content::Unusable(why.to_owned()));
        }
    }

    fn add_without_bytes(&mut self, path: PathBuf, content: Content) {
        let place = Place::Spool(self.spool.since(self.spool.length()));
        self.files.push(SourceFile { path: path.into(), size_bytes: 0, content, place });
    }

    /// `in_place` is the entry's offset and size, if it can be read from the archive itself.
    fn add(
        &mut self,
        path: PathBuf,
        entry: &mut dyn Read,
        in_place: Option<(u64, u64)>,
    ) -> Result<(), Failure> {
        if let Some((offset, size)) = in_place {
            let place = Place::Within { archive: self.archive.into(), offset };
            self.files.push(SourceFile::sniffed(&path, size, place)?);
            return Ok(());
        }
        let name = Name::of(&path);
        let mut start = Vec::new();
        entry.take(SNIFF_BYTES as u64).read_to_end(&mut start)?;
        if Compression::of(&start).is_none() && !name.says_blocks() {
            let content = sniff(&mut Input::new(Box::new(Cursor::new(start.clone())))?, &name)?;
            if !matches!(content, Content::Records(_) | Content::Single(_)) {
                self.add_without_bytes(path, content);
                return Ok(());
            }
        }
        let from = self.spool.length();
        let copied = self.copy(start, entry);
        // A file that breaks off is still listed: it shows that the archive held blocks.
        let place = Place::Spool(self.spool.since(from));
        self.files.push(SourceFile::sniffed(&path, self.spool.length() - from, place)?);
        copied
    }

    fn copy(&mut self, mut chunk: Vec<u8>, rest: &mut dyn Read) -> Result<(), Failure> {
        while !chunk.is_empty() {
            self.spool.append(&chunk).map_err(Failure::Spool)?;
            chunk.clear();
            rest.take(COPY_CHUNK_BYTES).read_to_end(&mut chunk)?;
        }
        Ok(())
    }
}

fn zip_decoder<'a>(
    record: &ZipFileHeaderRecord,
    packed: impl Read + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    match record.compression_method() {
        _ if record.flags().is_encrypted() => Err(io::Error::other("it is encrypted")),
        CompressionMethod::STORE => Ok(Box::new(packed)),
        CompressionMethod::DEFLATE => Ok(Box::new(DeflateDecoder::new(packed))),
        other => {
            Err(io::Error::other(format!("its compression method, {other}, is not supported")))
        }
    }
}

/// Fails where the compression does, and where it expands beyond the bound.
struct BoundedInput {
    input: Input,
    bound: Bound,
}

impl Read for BoundedInput {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.bound.check(self.input.offset(), self.input.stored_offset())?;
        let read = self.input.peek(out.len())?.read(out)?;
        self.input.advance(read);
        if read == 0
            && !out.is_empty()
            && let Some(fault) = self.input.take_fault()
        {
            return Err(io::Error::other(fault));
        }
        Ok(read)
    }
}
