//! Temporary folders and unfinished output, which go however a run ends.
//!
//! They go when they are dropped. After Ctrl-C, [`remove_all`] removes them. After a kill, the next
//! run that makes one in the same place does: it tells them by a lock that nobody holds.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use parking_lot::{Mutex, RwLock};
use tempfile::Builder;

const PREFIX: &str = ".fabreplay-partial-";
const ATTEMPTS: usize = 10;

/// The holders of this process.
static HOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Shared by the steps of [`unless_ending`], and taken for good by [`remove_all`].
static ENDING: RwLock<()> = RwLock::new(());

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
        let (holder, lock) = unless_ending(|| new_holder(parent))?;
        let scratch = Self { path: holder.join("content"), holder, _lock: lock };
        fs::create_dir(&scratch.path).map(|()| scratch)
    }

    pub fn beside(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        // The whole error would name the holder, which means nothing to a user.
        Self::new_in(path.parent().unwrap_or(&path)).map_err(|error| error.kind().into())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs a step that gives the content its real name, and must not meet [`remove_all`] halfway.
    pub fn move_out<T>(&self, step: impl FnOnce(&Path) -> T) -> T {
        unless_ending(|| step(&self.path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        unless_ending(|| {
            remove(&self.holder);
            HOLDERS.lock().retain(|holder| *holder != self.holder);
        });
    }
}

/// For a process that is about to end. Any thread that then makes or drops a folder waits for good.
pub fn remove_all() {
    mem::forget(ENDING.write());
    HOLDERS.lock().iter().for_each(|holder| remove(holder));
}

/// Runs a step wholly before [`remove_all`], or never. Every step that makes a folder's missing
/// parents needs this, or it would bring a removed holder back.
pub(crate) fn unless_ending<T>(step: impl FnOnce() -> T) -> T {
    let _not_ending = ENDING.read_recursive();
    step()
}

/// Other threads may still be adding files. Once the holder has another name, they cannot.
fn remove(holder: &Path) {
    let doomed = holder.with_added_extension("gone");
    let path = if fs::rename(holder, &doomed).is_ok() { &doomed } else { holder };
    _ = (0..ATTEMPTS).find(|_| fs::remove_dir_all(path).is_ok());
}

fn new_holder(parent: &Path) -> io::Result<(PathBuf, File)> {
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
            HOLDERS.lock().push(holder.path().into());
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
    unless_ending(|| fs::create_dir_all(&path))?;
    path.ancestors().skip(1).take(new).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// Writes a file whole or not at all, and for good. One that was there passes on its permissions.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let scratch = Scratch::beside(path)?;
    let draft = scratch.path().join("draft");
    let mut file = File::create_new(&draft)?;
    file.write_all(bytes)?;
    if let Ok(old) = fs::metadata(path) {
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()?;
    scratch.move_out(|_| fs::rename(&draft, path))?;
    File::open(scratch.holder.parent().unwrap_or(path))?.sync_all()
}
