//! Lists and sniffs the files under the user's paths.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::archive::{Failure, Format, Unpacker};
use super::compression::Bound;
use super::file::{Name, Place, SourceFile, folder_of};
use super::input::Input;
use super::sniff::{Content, sniff};
use super::spool::Spool;
use super::{ChainCopy, SourceError, shown, stream};

pub(super) struct Listing {
    pub files: Vec<SourceFile>,
    pub streams: Vec<ChainCopy>,
    pub skipped: Vec<String>,
    pub unread: Vec<String>,
    /// Real paths, so that neither a link nor a repeated argument leads anywhere twice.
    visited: HashSet<PathBuf>,
    spool: Spool,
    bound: Bound,
}

impl Listing {
    pub fn new(bound: Bound) -> Self {
        let (files, streams, skipped, unread, visited, spool) = Default::default();
        Self { files, streams, skipped, unread, visited, spool, bound }
    }

    pub fn add_argument(&mut self, path: &Path) -> Result<(), SourceError> {
        if path == Path::new("-") {
            return self.add_stream(path, Box::new(io::stdin()));
        }
        let metadata = fs::metadata(path).map_err(SourceError::io(path))?;
        if metadata.is_dir() {
            self.add_folder(path)
        } else if metadata.is_file() {
            let folder = folder_of(path).canonicalize().map_err(SourceError::io(path))?;
            self.add_file(path, &folder, metadata.len())
        } else {
            self.add_stream(path, Box::new(File::open(path).map_err(SourceError::io(path))?))
        }
    }

    pub fn add_stream(
        &mut self,
        path: &Path,
        reader: Box<dyn Read + Send>,
    ) -> Result<(), SourceError> {
        if !self.visited.insert(path.to_owned()) {
            return Ok(());
        }
        let mut input = Input::new(reader).map_err(SourceError::io(path))?;
        match sniff(&mut input, &Name::of(path)).map_err(SourceError::io(path))? {
            Content::Archive(format) => self.unpack(path, |unpacker| match format {
                Format::Tar => unpacker.streamed_tar(input),
                Format::Zip => Err(io::Error::other("a zip archive cannot be streamed").into()),
            })?,
            Content::Single(_) | Content::Unusable(_) => {
                self.unpack(path, |unpacker| unpacker.lone_file(input))?;
            }
            _ => match stream::open(path, input)? {
                Ok(copy) => self.streams.push(copy),
                Err(reason) => self.unread.push(reason),
            },
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), SourceError> {
        let real_folder = folder.canonicalize().map_err(SourceError::io(folder))?;
        if !self.visited.insert(real_folder.clone()) {
            return Ok(());
        }
        let mut entries: Vec<PathBuf> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(SourceError::io(folder))?;
        // Links last, so that a folder is known by its own name.
        entries.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
        for path in entries {
            let listed = self.files.len();
            match self.add_entry(&path, &real_folder) {
                // Once a broken archive has shown blocks, going on would pass off a part as the whole.
                Err(error @ SourceError::Archive { .. })
                    if self.files[listed..].iter().all(|file| file.start().is_none()) =>
                {
                    self.files.truncate(listed);
                    self.unread.push(error.to_string());
                }
                Err(SourceError::Io { path: failed, cause })
                    if failed == path && !Name::of(&path).says_blocks() =>
                {
                    // A running node deletes database files all the time.
                    if cause.kind() != io::ErrorKind::NotFound {
                        let may_hide_blocks = path.is_dir() && !path.ends_with("lost+found");
                        let list =
                            if may_hide_blocks { &mut self.unread } else { &mut self.skipped };
                        list.push(format!("{}: cannot be read: {cause}", shown(&path)));
                    }
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Pipes, sockets and devices in a folder are left alone: reading one might never end.
    fn add_entry(&mut self, path: &Path, real_folder: &Path) -> Result<(), SourceError> {
        let metadata = fs::metadata(path).map_err(SourceError::io(path))?;
        if metadata.is_dir() {
            self.add_folder(path)?;
        } else if metadata.is_file() {
            self.add_file(path, real_folder, metadata.len())?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, real_folder: &Path, size: u64) -> Result<(), SourceError> {
        if !self.visited.insert(real_folder.join(path.file_name().unwrap_or_default())) {
            return Ok(());
        }
        let file = SourceFile::sniffed(path, size, Place::Disk).map_err(SourceError::io(path))?;
        let Content::Archive(format) = file.content else {
            self.files.push(file);
            return Ok(());
        };
        self.unpack(path, |unpacker| {
            let input = file.open()?;
            match (format, input.is_compressed()) {
                (Format::Tar, false) => unpacker.plain_tar(),
                (Format::Tar, true) => unpacker.streamed_tar(input),
                (Format::Zip, false) => unpacker.zip(),
                (Format::Zip, true) => Err(io::Error::other("it is compressed twice").into()),
            }
        })
    }

    fn unpack(
        &mut self,
        archive: &Path,
        read: impl FnOnce(&mut Unpacker) -> Result<(), Failure>,
    ) -> Result<(), SourceError> {
        let mut unpacker =
            Unpacker { archive, spool: &mut self.spool, bound: self.bound, files: Vec::new() };
        let outcome = read(&mut unpacker);
        self.files.append(&mut unpacker.files);
        let path = archive.to_owned();
        outcome.map_err(|failure| match failure {
            Failure::Archive(cause) => SourceError::Archive { path, cause },
            Failure::Spool(cause) => SourceError::Unpack { path, cause },
        })
    }
}
