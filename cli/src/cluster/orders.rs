//! The files in a cluster's folder through which `cluster move` and the feeder talk.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use fabreplay_core::cluster::{MoveEnd, MoveProgress, Order, Phase};
use fabreplay_core::scratch::replace_file;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const ORDER: &str = "move.json";
const NEWS: &str = "move.progress.json";
const CANCEL: &str = "move.cancel";
const PAUSE: &str = "move.pause";

/// A move that is not finished.
#[derive(Clone, Serialize, Deserialize)]
pub struct Filed {
    pub order: Order,
    /// Where the taker listens, unless `cluster run` is to choose.
    pub address: Option<String>,
    pub is_stepwise: bool,
}

/// The last that the feeder has said of a move.
#[derive(Clone, Serialize, Deserialize)]
pub struct News {
    pub order: Order,
    pub progress: MoveProgress,
    pub end: Option<MoveEnd>,
}

/// An error is a sentence.
pub struct Orders(pub PathBuf);

impl Orders {
    pub fn pending(&self) -> Result<Option<Filed>, String> {
        read(&self.0.join(ORDER))
    }

    /// Gives false if another is pending.
    pub fn place(&self, filed: &Filed) -> Result<bool, String> {
        let path = self.0.join(ORDER);
        let place = || {
            let mut draft = NamedTempFile::new_in(&self.0)?;
            draft.write_all(&json(filed)?)?;
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&path).map_err(io::Error::from)
        };
        match place() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            placed => placed.map(|_| true).map_err(unwritable(&path)),
        }
    }

    pub fn update(&self, filed: &Filed) -> Result<(), String> {
        let path = self.0.join(ORDER);
        json(filed).and_then(|bytes| replace_file(&path, &bytes)).map_err(unwritable(&path))
    }

    pub fn remove(&self) -> Result<(), String> {
        _ = fs::remove_file(self.0.join(CANCEL));
        let path = self.0.join(ORDER);
        let removed = fs::remove_file(&path).and_then(|()| File::open(&self.0)?.sync_all());
        removed.map_err(unwritable(&path))
    }

    pub fn cancel(&self, order: &Order) -> Result<(), String> {
        let path = self.0.join(CANCEL);
        replace_file(&path, order.id.to_string().as_bytes()).map_err(unwritable(&path))
    }

    pub fn is_cancelled(&self, order: &Order) -> bool {
        read(&self.0.join(CANCEL)) == Ok(Some(order.id))
    }

    /// Nothing rests on it, so it does not wait for the disk.
    pub fn post(&self, news: &News) {
        let (path, next) = (self.0.join(NEWS), self.0.join(NEWS).with_extension("next"));
        _ = json(news)
            .and_then(|bytes| fs::write(&next, bytes))
            .and_then(|()| fs::rename(next, path));
    }

    pub fn news_of(&self, order: &Order) -> Option<News> {
        read::<News>(&self.0.join(NEWS)).ok()?.filter(|news| news.order.id == order.id)
    }

    /// Names the phase in a file, and waits until that is removed.
    pub fn pause_at(&self, phase: Phase) {
        let path = self.0.join(PAUSE);
        _ = json(&phase).and_then(|bytes| replace_file(&path, &bytes));
        while path.exists() {
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Shows that a feeder is running, for as long as the file is open.
    pub fn attend(&self) -> io::Result<File> {
        let folder = File::open(&self.0)?;
        folder.lock_shared().map(|()| folder)
    }

    pub fn is_attended(&self) -> bool {
        let probe = File::open(&self.0).map(|folder| folder.try_lock());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }
}

fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec_pretty(value)?)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, String> {
    let read = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    };
    read.map_err(|error| format!("cannot read {path:?}: {error}"))
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot write {path:?}: {error}")
}
