//! Temporary folders and unfinished output, which go however a run ends.
//!
//! They go when they are dropped. After Ctrl-C, [`remove_all`] removes them. After a kill, the next
//! run that makes one in the same place does: it tells them by a lock that nobody holds.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use parking_lot::Mutex;
use tempfile::Builder;

const PREFIX: &str = ".fabreplay-partial-";
const ATTEMPTS: usize = 10;

/// The holders of this process. Whoever makes or removes one, or moves something out, has the lock.
static HOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// An empty folder inside a hidden, private and locked one: its holder.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    holder: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let (holder, lock) = new_holder(parent)?;
        let scratch = Self { path: holder.join("content"), holder, _lock: lock };
        fs::create_dir(&scratch.path).map(|()| scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs a step that gives the content its real name, and must not meet [`remove_all`] halfway.
    pub fn move_out<T>(&self, step: impl FnOnce(&Path) -> T) -> T {
        let _holders = HOLDERS.lock();
        step(&self.path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.holder);
        HOLDERS.lock().retain(|holder| *holder != self.holder);
    }
}

/// For a process that is about to end. Any thread that then makes or drops a folder waits for good.
pub fn remove_all() {
    let holders = HOLDERS.lock();
    for holder in holders.iter() {
        // Other threads may still be adding files.
        _ = (0..ATTEMPTS).find(|_| fs::remove_dir_all(holder).is_ok());
    }
    mem::forget(holders);
}

fn new_holder(parent: &Path) -> io::Result<(PathBuf, File)> {
    let mut holders = HOLDERS.lock();
    // Until it is locked, another run may take it for abandoned.
    for _ in 0..ATTEMPTS {
        let private = Permissions::from_mode(0o700);
        let holder = Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = match File::open(&holder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        // Where the file system has no locks, nothing is taken for abandoned either.
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && holder.path().exists() {
            holders.push(holder.path().into());
            return Ok((holder.keep(), lock));
        }
    }
    Err(io::Error::other("other runs keep removing it"))
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_holder = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_holder
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            // On a shared disk, another host's lock may not show here. Its run must then fail, and
            // not publish what is half removed.
            let doomed = entry.path().with_added_extension("gone");
            _ = fs::rename(entry.path(), &doomed).and_then(|()| fs::remove_dir_all(doomed));
        }
    }
}

/// As `fs::create_dir_all`, and waits until each new folder's name is on the disk.
pub(crate) fn create_lasting_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let new = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(&path)?;
    path.ancestors().skip(1).take(new).try_for_each(|parent| File::open(parent)?.sync_all())
}
