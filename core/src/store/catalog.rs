//! Documents in sled, each found by its BLAKE3 digest: the savepoint, indexes of tables, notes.
//!
//! sled meets damage by quietly going back in time, and after a full disk it can reopen with half
//! of a batch. So nothing here relies on its atomicity, and every document is checked when read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, mem, thread};

use serde::{Deserialize, Serialize};

use super::error::During;
use super::file::{Durability, names_in, temporary_folder};
use super::{Result, StoreError};
use crate::scratch::{Scratch, unless_ending};

/// With larger values sled's memory grows past its cache, and its nodes leave its log.
const PAGE_BYTES: usize = 2048;
const CACHE_BYTES: u64 = 1 << 20;
/// sled's threads can hold its lock for a moment after it was closed.
const LOCK_ATTEMPTS: usize = 1000;
const LOCK_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    fn page_key(self, page: u32) -> Vec<u8> {
        [&self.0[..], &page.to_be_bytes()].concat()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

pub(super) struct Catalog {
    /// A channel in memory has none, and saves nothing.
    db: Option<sled::Db>,
    pub path: PathBuf,
    /// Where `db` really lies, if it is a copy. It comes after `db`, so that it outlives it.
    _copy: Option<Scratch>,
}

impl Catalog {
    /// The caller holds the store's lock.
    pub fn open(path: PathBuf) -> Result<Self> {
        // A kill while sled opens leaves such a file, and sled then calls itself corrupt.
        for name in names_in(&path)?.iter().filter(|name| name.ends_with(".generating")) {
            let litter = path.join(name);
            fs::remove_file(&litter).during("remove", &litter)?;
        }
        let config = sled::Config::new().path(&path).cache_capacity(CACHE_BYTES);
        let config = config.flush_every_ms(None);
        for _ in 0..LOCK_ATTEMPTS {
            match open_sled(&config) {
                Ok(db) => return Ok(Self { db: Some(db), path, _copy: None }),
                Err(sled::Error::Io(error)) if error.to_string().contains("acquire lock") => {
                    thread::sleep(LOCK_PAUSE);
                }
                Err(error) => return Err(translate(error, "open", &path)),
            }
        }
        Err(StoreError::InUse { path })
    }

    /// sled locks its files and writes to them even to read, so a reader opens a copy.
    pub fn open_copy(path: PathBuf) -> Result<Self> {
        let copy = temporary_folder()?;
        copy_folder(&path, copy.path())?;
        match Self::open(copy.path().to_owned()) {
            Ok(mut opened) => Ok(Self { db: opened.db.take(), path, _copy: Some(copy) }),
            Err(StoreError::Damaged { detail, .. }) => Err(StoreError::damaged(&path, detail)),
            Err(error) => Err(error),
        }
    }

    pub fn none(path: PathBuf) -> Self {
        Self { db: None, path, _copy: None }
    }

    fn db(&self) -> &sled::Db {
        self.db.as_ref().expect("a channel in memory has no documents")
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        let mut document = Vec::new();
        for page in self.db().scan_prefix(digest.0).values() {
            document.extend_from_slice(&page.map_err(|e| translate(e, "read", &self.path))?);
        }
        if Digest::of(&document) != digest {
            let detail = format!("document {} is missing or altered", String::from(digest));
            return Err(StoreError::damaged(&self.path, detail));
        }
        Ok(document)
    }

    pub fn put(&self, document: &[u8]) -> Result<Digest> {
        let digest = Digest::of(document);
        for (number, page) in (0..).zip(document.chunks(PAGE_BYTES)) {
            self.written(self.db().insert(digest.page_key(number), page))?;
        }
        Ok(digest)
    }

    pub fn sync(&self, durability: Durability) -> Result<()> {
        self.written(self.db().flush())?;
        // On Linux sled only starts the write-back of a range, which a loss of power can undo.
        durability.sync(&self.path.join("db"))
    }

    /// Makes the files that sled creates on its first opening durable.
    pub fn sync_creation(&self, durability: Durability) -> Result<()> {
        durability.sync(&self.path.join("conf"))?;
        durability.sync(&self.path)
    }

    /// Removes every other document.
    pub fn retain(&self, live: &HashSet<Digest>) -> Result<()> {
        let mut after = Vec::new();
        while let Some((key, _)) =
            self.db().get_gt(&after).map_err(|error| translate(error, "read", &self.path))?
        {
            after = match key.first_chunk().map(|digest| Digest(*digest)) {
                Some(digest) if live.contains(&digest) => digest.page_key(u32::MAX),
                _ => self.written(self.db().remove(&key)).map(|_| key.to_vec())?,
            };
        }
        Ok(())
    }

    fn written<T>(&self, result: sled::Result<T>) -> Result<T> {
        result.map_err(|error| {
            // Closing sled after a failed write can hang, so this handle keeps it open for good.
            mem::forget(self.db().clone());
            translate(error, "write", &self.path)
        })
    }
}

impl Drop for Catalog {
    fn drop(&mut self) {
        // sled panics if the disk fails while it closes. All that a checkpoint names is there by now.
        _ = catch_unwind(AssertUnwindSafe(|| drop(self.db.take())));
    }
}

/// An opening that fails closes sled again, which may panic.
fn open_sled(config: &sled::Config) -> sled::Result<sled::Db> {
    catch_unwind(AssertUnwindSafe(|| unless_ending(|| config.open()))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map_or("sled has failed", String::as_str);
        let code = text.split_once("Os { code: ").and_then(|(_, rest)| rest.split(',').next());
        Err(match code.and_then(|code| code.parse().ok()) {
            Some(code) => sled::Error::Io(io::Error::from_raw_os_error(code)),
            None => sled::Error::ReportableBug(text.into()),
        })
    })
}

/// Unlike `fs::copy`, it leaves permissions behind, which may forbid writing.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for name in names_in(from)? {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            fs::create_dir(&to).during("create", &to)?;
            copy_folder(&from, &to)?;
        } else {
            let mut original = File::open(&from).during("open", &from)?;
            let mut copy = File::create_new(&to).during("create", &to)?;
            io::copy(&mut original, &mut copy).during("copy the store's catalog to", &to)?;
        }
    }
    Ok(())
}

fn translate(error: sled::Error, action: &'static str, path: &Path) -> StoreError {
    use io::ErrorKind::{InvalidData, UnexpectedEof};
    match error {
        sled::Error::Io(cause) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            StoreError::Io { action, path: path.to_owned(), cause }
        }
        _ => StoreError::damaged(path, "sled cannot read its files"),
    }
}
