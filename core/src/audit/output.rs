//! Files that a run writes beside its store.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Error, Options};
use crate::store::ReadOnlyStore;

/// Opened before the run, so that a wrong path costs no time. Until [`Self::replace`] the path
/// stays as it was found, so a run that is refused loses nothing and leaves nothing.
pub(super) struct OutputFile {
    pub path: PathBuf,
    file: File,
    is_new: bool,
    is_used: OnceLock<()>,
}

impl OutputFile {
    /// A file that starts with `header` is an earlier output. Nothing else is replaced.
    pub fn open(path: &Path, header: &str) -> Result<Self, Error> {
        if let Some(cause) = why_not(path, header) {
            return Err(unwritable(path)(io::Error::other(cause)));
        }
        let is_new = fs::symlink_metadata(path).is_err();
        let file =
            File::options().create(true).append(true).open(path).map_err(unwritable(path))?;
        Ok(Self { path: path.into(), file, is_new, is_used: OnceLock::new() })
    }

    /// It is not if the path names a pipe or a terminal.
    pub fn is_plain(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.is_file())
    }

    pub fn handle(&self) -> Result<File, Error> {
        self.file.try_clone().map_err(unwritable(&self.path))
    }

    /// Says that the path now holds this run's output.
    pub fn keep(&self) {
        _ = self.is_used.set(());
    }

    /// Empties the file, on the first call only.
    pub fn replace(&self) -> Result<(), Error> {
        let mut emptied = Ok(());
        self.is_used.get_or_init(|| {
            if self.is_plain() {
                emptied = self.file.set_len(0);
            }
        });
        emptied.map_err(unwritable(&self.path))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.is_new && self.is_used.get().is_none() {
            _ = fs::remove_file(&self.path);
        }
    }
}

pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Output { path: path.into(), cause }
}

/// One output would silently replace the other. A pipe or a device may take several.
pub(super) fn require_distinct_outputs(options: &Options) -> Result<(), Error> {
    let mut seen = Vec::new();
    for path in [&options.verdicts, &options.trace, &options.metrics].into_iter().flatten() {
        let Some(place) = place_of(path).filter(|it| it.is_file() || !it.exists()) else {
            continue;
        };
        if seen.contains(&place) {
            return Err(unwritable(path)(io::Error::other("another output has the same path")));
        }
        seen.push(place);
    }
    Ok(())
}

/// Where a path leads, even if its file is yet to be made.
fn place_of(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return fs::canonicalize(path).ok();
    }
    let path = std::path::absolute(path).ok()?;
    Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
}

/// A store's file may be empty or yet to come, and a new block file would join its ledger.
fn why_not(path: &Path, header: &str) -> Option<&'static str> {
    if path == Path::new("-") {
        return Some("standard output has the report; a pipe or /dev/stderr will do");
    }
    let place = place_of(path)?;
    if place.ancestors().skip(2).any(ReadOnlyStore::is_at) {
        return Some("it lies among a store's own files, which are left as they are");
    }
    if place.file_name()?.as_encoded_bytes().starts_with(b"blockfile_") {
        return Some("it has the name of a block file, so it is left as it is");
    }
    let is_earlier_output = || {
        let mut start = Vec::new();
        let read = |file: File| file.take(header.len() as u64).read_to_end(&mut start);
        File::open(&place).and_then(read).is_ok() && header.as_bytes().starts_with(&start)
    };
    (place.is_file() && !is_earlier_output())
        .then_some("it exists and is no earlier output of this kind, so it is left as it is")
}
