//! Lists and sniffs the files under the user's paths.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::file::{Name, SourceFile, folder_of};
use super::input::Input;
use super::sniff::{Content, sniff};
use super::{ChainCopy, SourceError, shown, stream};

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<SourceFile>,
    pub streams: Vec<ChainCopy>,
    pub skipped: Vec<String>,
    /// Real paths, so that neither a link nor a repeated argument leads anywhere twice.
    visited: HashSet<PathBuf>,
}

pub(super) fn list(paths: &[PathBuf]) -> Result<Listing, SourceError> {
    let mut listing = Listing::default();
    for path in paths {
        listing.add_argument(path)?;
    }
    listing.files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}

impl Listing {
    fn add_argument(&mut self, path: &Path) -> Result<(), SourceError> {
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
        if self.visited.insert(path.to_owned()) {
            let input = Input::new(reader).map_err(SourceError::io(path))?;
            match stream::open(path, input)? {
                Ok(copy) => self.streams.push(copy),
                Err(reason) => self.skipped.push(reason),
            }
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
            match self.add_entry(&path, &real_folder) {
                Err(SourceError::Io { path: failed, cause })
                    if failed == path && !Name::of(&path).says_blocks() =>
                {
                    // A running node deletes database files all the time.
                    if cause.kind() != io::ErrorKind::NotFound {
                        self.skipped.push(format!("{}: cannot be read: {cause}", shown(&path)));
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
        let mut file =
            SourceFile { path: path.into(), size_bytes: size, content: Content::Unknown };
        let content = file.open().and_then(|mut input| sniff(&mut input, &file.name()));
        file.content = content.map_err(SourceError::io(path))?;
        self.files.push(file);
        Ok(())
    }
}
