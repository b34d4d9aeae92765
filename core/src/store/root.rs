//! The store's folder: its lock, its list of channels, and the seal whose replacement commits.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::catalog::Digest;
use super::error::During;
use super::file::{Durability, names_in, temporary_folder};
use super::{ChannelStore, Result, StoreError};
use crate::scratch::{Scratch, create_lasting_folder};

const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "fabreplay store, format ";
const SEAL: &str = "FABREPLAY";
const NEXT_SEAL: &str = "FABREPLAY.next";
const FOLDER_PREFIX: &str = "channel-";

/// Where a channel lies, and its last checkpoint.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sealed {
    /// Folders are numbered, so that a name from a ledger never becomes a path.
    folder: u64,
    savepoint: Digest,
}

type Seal = BTreeMap<String, Sealed>;

/// A folder of channels, locked for as long as it or any of them is open.
#[derive(Clone)]
pub(crate) struct Store(Arc<Root>);

struct Root {
    path: PathBuf,
    durability: Durability,
    is_read_only: bool,
    channels: Mutex<Channels>,
    lock: Lock,
    _removed_on_drop: Option<Scratch>,
}

struct Channels {
    seal: Seal,
    open_folders: HashSet<u64>,
    next_folder: u64,
    /// A replacement of the seal failed, so the disk may hold either one.
    seal_is_in_doubt: bool,
}

impl Store {
    /// Where a sparse peer keeps a move that is under way.
    pub const MOVE_FOLDER: &str = "moving";
    pub const MOVE_MEMO: &str = "memo.json";

    /// Whether the store may still have the chaincodes that it had before a move.
    pub fn is_in_move(path: &Path) -> bool {
        path.join(Self::MOVE_FOLDER).join(Self::MOVE_MEMO).exists()
    }

    pub fn open_or_create(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(StoreError::NotAStore { path: path.to_owned() });
        }
        create_lasting_folder(path).during("create", path)?;
        Self::open(path.to_owned(), Durability::Synced, None)
    }

    /// A store that is removed once it and its channels are dropped.
    pub fn temporary() -> Result<Self> {
        let folder = temporary_folder()?;
        Self::open(folder.path().to_owned(), Durability::Temporary, Some(folder))
    }

    /// A store with no folder. Its channels keep no history, and end when they are dropped.
    pub fn in_memory() -> Self {
        // No file can be made or removed under this path.
        let path = PathBuf::from("/dev/null");
        Self(Arc::new(Root::new(path, Durability::InMemory, Seal::new(), Lock(None), None)))
    }

    fn open(path: PathBuf, durability: Durability, temporary: Option<Scratch>) -> Result<Self> {
        let lock = lock(&path, File::try_lock)?;
        let names = names_in(&path)?;
        let seal = if names.iter().any(|name| name == SEAL) {
            read_seal(&path)?
        } else if names.iter().all(|name| name == NEXT_SEAL || name == "lost+found") {
            write_seal(&path, &Seal::new(), durability)?;
            Seal::new()
        } else {
            return Err(StoreError::NotAStore { path });
        };

        for folder in names.iter().filter_map(|name| folder_number(name)) {
            if !seal.values().any(|sealed| sealed.folder == folder) {
                let litter = folder_path(&path, folder);
                fs::remove_dir_all(&litter).during("remove", &litter)?;
            }
        }
        Ok(Self(Arc::new(Root::new(path, durability, seal, lock, temporary))))
    }

    /// Whether the channel has had a checkpoint.
    pub fn has_channel(&self, name: &str) -> bool {
        self.0.channels.lock().seal.contains_key(name)
    }

    pub fn has_channel_other_than(&self, name: &str) -> bool {
        self.0.channels.lock().seal.keys().any(|other| other != name)
    }

    /// Opens the channel, or starts it empty. It keeps about `memory_bytes` in memory at most.
    pub fn channel(&self, name: &str, memory_bytes: usize) -> Result<ChannelStore> {
        ChannelStore::open(self.lease(name, false)?, memory_bytes)
    }

    /// An empty channel beside the one of that name, of which nothing lasts unless it is installed.
    pub fn staged_channel(&self, name: &str, memory_bytes: usize) -> Result<ChannelStore> {
        ChannelStore::open(self.lease(name, true)?, memory_bytes)
    }

    /// Puts a staged channel, with all that was committed to it, in place of the one of its name.
    pub fn install(&self, staged: ChannelStore) -> Result<()> {
        let savepoint = staged.final_savepoint()?;
        staged.lease().seal(&mut self.0.channels.lock(), savepoint)
    }

    fn lease(&self, name: &str, staged: bool) -> Result<Lease> {
        let mut channels = self.0.channels.lock();
        let sealed = channels.seal.get(name).copied().filter(|_| !staged);
        let folder = sealed.map_or(channels.next_folder, |sealed| sealed.folder);
        let path = folder_path(&self.0.path, folder);
        if !channels.open_folders.insert(folder) {
            return Err(StoreError::InUse { path });
        }
        channels.next_folder = channels.next_folder.wrapping_add(sealed.is_none().into());
        let savepoint = sealed.map(|sealed| sealed.savepoint);
        Ok(Lease { root: self.0.clone(), name: name.to_owned(), folder, staged, path, savepoint })
    }
}

/// A store that is only read: nothing in its folder changes, and other readers may have it too.
pub(crate) struct ReadOnlyStore(Store);

impl ReadOnlyStore {
    /// Whether the path has a seal, sound or not.
    pub fn is_at(path: &Path) -> bool {
        path.join(SEAL).is_file()
    }

    pub fn open(path: &Path) -> Result<Self> {
        let lock = lock(path, File::try_lock_shared)?;
        let root = Root::new(path.to_owned(), Durability::Temporary, read_seal(path)?, lock, None);
        Ok(Self(Store(Arc::new(Root { is_read_only: true, ..root }))))
    }

    pub fn channel_names(&self) -> Vec<String> {
        self.0.0.channels.lock().seal.keys().cloned().collect()
    }

    /// Opens one of [`Self::channel_names`], and lets writers in again: the channel has its files
    /// open by then, and no writer changes bytes that a checkpoint has named.
    pub fn into_channel(self, name: &str, memory_bytes: usize) -> Result<ChannelStore> {
        assert!(self.0.has_channel(name), "a reader cannot start a channel");
        let (channel, root) = (self.0.channel(name, memory_bytes)?, &self.0.0);
        root.lock.0.iter().try_for_each(File::unlock).during("unlock", &root.path)?;
        Ok(channel)
    }
}

/// The sole right to a channel's folder. A folder that the seal does not name goes with it.
pub(super) struct Lease {
    root: Arc<Root>,
    name: String,
    folder: u64,
    staged: bool,
    pub path: PathBuf,
    /// Where the channel stood when it was opened.
    pub savepoint: Option<Digest>,
}

impl Lease {
    pub fn durability(&self) -> Durability {
        self.root.durability
    }

    pub fn is_read_only(&self) -> bool {
        self.root.is_read_only
    }

    /// Makes the folder's own entry in the store durable.
    pub fn sync_creation(&self) -> Result<()> {
        self.root.durability.sync(&self.root.path)
    }

    /// Makes `savepoint` the one that the channel reopens at, unless the channel is staged.
    pub fn publish(&self, savepoint: Digest) -> Result<()> {
        if self.staged {
            return Ok(());
        }
        let mut channels = self.root.channels.lock();
        if channels.seal.get(&self.name).is_some_and(|sealed| sealed.folder != self.folder) {
            return Err(StoreError::InUse { path: self.root.path.clone() });
        }
        self.seal(&mut channels, savepoint)
    }

    fn seal(&self, channels: &mut Channels, savepoint: Digest) -> Result<()> {
        let mut seal = channels.seal.clone();
        let before = seal.insert(self.name.clone(), Sealed { folder: self.folder, savepoint });
        let written = write_seal(&self.root.path, &seal, self.root.durability);
        channels.seal_is_in_doubt = written.is_err();
        written?;
        channels.seal = seal;
        if let Some(before) = before {
            self.root.remove_if_unused(channels, before.folder);
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut channels = self.root.channels.lock();
        channels.open_folders.remove(&self.folder);
        self.root.remove_if_unused(&channels, self.folder);
    }
}

impl Root {
    fn new(
        path: PathBuf,
        durability: Durability,
        seal: Seal,
        lock: Lock,
        temporary: Option<Scratch>,
    ) -> Self {
        let last_folder = seal.values().map(|sealed| sealed.folder).max();
        let channels = Mutex::new(Channels {
            seal,
            open_folders: HashSet::new(),
            next_folder: last_folder.map_or(0, |last| last.wrapping_add(1)),
            seal_is_in_doubt: false,
        });
        Self { path, durability, is_read_only: false, channels, lock, _removed_on_drop: temporary }
    }

    fn remove_if_unused(&self, channels: &Channels, folder: u64) {
        let is_sealed = channels.seal.values().any(|sealed| sealed.folder == folder);
        if !is_sealed && !channels.open_folders.contains(&folder) && !channels.seal_is_in_doubt {
            // What stays behind is removed when the store is next opened.
            _ = fs::remove_dir_all(folder_path(&self.path, folder));
        }
    }
}

/// Closing the file would not end the lock while a child process, which another thread is just
/// starting, has a copy of it.
struct Lock(Option<File>);

impl Drop for Lock {
    fn drop(&mut self) {
        _ = self.0.iter().try_for_each(File::unlock);
    }
}

/// Locking the folder itself leaves no trace in one that turns out not to be ours.
fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Lock> {
    let folder = File::open(path).during("open", path)?;
    match try_lock(&folder) {
        Ok(()) => Ok(Lock(Some(folder))),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse { path: path.to_owned() }),
        Err(TryLockError::Error(error)) => Err(error).during("lock", path),
    }
}

fn folder_path(store: &Path, folder: u64) -> PathBuf {
    store.join(format!("{FOLDER_PREFIX}{folder}"))
}

fn folder_number(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(FOLDER_PREFIX)?;
    digits.parse().ok().filter(|number: &u64| number.to_string() == digits)
}

fn write_seal(store: &Path, seal: &Seal, durability: Durability) -> Result<()> {
    let channels = serde_json::to_string(seal).expect("numbers and strings always serialize");
    let body = format!("{FORMAT_PREFIX}{FORMAT}\n{channels}\n");
    let digest = String::from(Digest::of(body.as_bytes()));
    let next = store.join(NEXT_SEAL);
    fs::write(&next, format!("{body}{digest}\n")).during("write", &next)?;
    durability.sync(&next)?;
    fs::rename(&next, store.join(SEAL)).during("rename", &next)?;
    durability.sync(store)
}

fn read_seal(store: &Path) -> Result<Seal> {
    let path = store.join(SEAL);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::IsADirectory => {
            return Err(StoreError::NotAStore { path: store.to_owned() });
        }
        read => read.during("read", &path)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let format = lines.first().and_then(|line| line.strip_prefix(FORMAT_PREFIX));
    if let Some(found) = format.and_then(|number| number.trim_end().parse().ok())
        && found > FORMAT
    {
        return Err(StoreError::NewerFormat { path: store.to_owned(), found, supported: FORMAT });
    }
    let digest_line = |body: &[&str]| String::from(Digest::of(body.concat().as_bytes())) + "\n";
    match lines[..] {
        [first, channels, digest] if digest == digest_line(&[first, channels]) => {
            serde_json::from_str(channels).map_err(|e| StoreError::damaged(&path, e.to_string()))
        }
        _ => Err(StoreError::damaged(&path, "it does not match its digest")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_the_locks_file_does_not_keep_a_closed_store_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open_or_create(folder.path()).unwrap();
        let _inherited = store.0.lock.0.as_ref().unwrap().try_clone().unwrap();
        assert!(matches!(Store::open_or_create(folder.path()), Err(StoreError::InUse { .. })));
        drop(store);
        Store::open_or_create(folder.path()).unwrap();
    }
}
