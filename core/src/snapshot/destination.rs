//! A folder that appears whole or not at all, and never in place of anything.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use crate::scratch::{Scratch, create_lasting_folder};
use crate::snapshot_format::SnapshotError;

/// A place for a new folder. Choose it before a long replay, so that a wrong path costs no time.
#[derive(Debug)]
pub struct Destination {
    given: PathBuf,
    /// Absolute, and with no link as its last part, since it is the target of a rename.
    target: PathBuf,
}

impl Destination {
    /// Nothing may be at `path` but an empty folder. Nothing is made yet.
    pub fn new(path: &Path) -> Result<Self, SnapshotError> {
        let failed = SnapshotError::io("create", path);
        let target = match fs::symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => path::absolute(path),
            Err(error) => Err(error),
            Ok(_) if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) => {
                fs::canonicalize(path)
            }
            Ok(_) => return Err(SnapshotError::Occupied { path: path.to_owned() }),
        };
        let destination = Self { given: path.to_owned(), target: target.map_err(failed)? };
        match destination.can_be_replaced() {
            true => Ok(destination),
            false => Err(SnapshotError::Irreplaceable { path: destination.given }),
        }
    }

    /// A rename over the current folder would work, and leave the user's shell in a deleted one.
    fn can_be_replaced(&self) -> bool {
        let place = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
        place(&self.target).is_none_or(|own| {
            Some(own) != place(".".as_ref()) && place(self.parent()).is_none_or(|p| p.0 == own.0)
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.given
    }

    fn parent(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    /// A hidden folder beside the destination, which goes when it is dropped. It is as private as
    /// the empty folder that it is to replace.
    pub(crate) fn stage(&self) -> Result<Scratch, SnapshotError> {
        let stage = || {
            create_lasting_folder(self.parent())?;
            let staged = Scratch::new_in(self.parent())?;
            if let Ok(existing) = fs::metadata(&self.target) {
                fs::set_permissions(staged.path(), existing.permissions())?;
            }
            Ok(staged)
        };
        stage().map_err(SnapshotError::io("create a folder in", self.parent()))
    }

    /// The files in `staged` must be on the disk. A rename fails on a folder that has content.
    pub(crate) fn publish(&self, staged: Scratch) -> Result<(), SnapshotError> {
        let sync = |folder: &Path| File::open(folder)?.sync_all();
        let rename = |folder: &Path| fs::rename(folder, &self.target);
        let renamed = sync(staged.path()).and_then(|()| staged.move_out(rename));
        renamed.map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
                SnapshotError::Occupied { path: self.given.clone() }
            }
            _ => SnapshotError::io("put a folder at", &self.given)(error),
        })?;
        sync(self.parent()).map_err(SnapshotError::io("write", self.parent()))
    }
}
