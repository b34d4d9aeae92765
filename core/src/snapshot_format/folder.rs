//! A snapshot's folder, and whether its files are those that its metadata lists.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use fabreplay_crypto::sha256;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::metadata::{ADDITIONAL, Additional, SIGNABLE, Signable, hash_from};
use super::reader::Rows;
use super::{Metadata, Part, Result, SnapshotError};

/// A real one has about a thousand.
const MAX_JSON_BYTES: u64 = 1 << 20;
pub(super) const BUFFER_BYTES: usize = 1 << 18;
/// Reaches `snapshots/completed/CHANNEL/BLOCK` from a peer's data folder.
const SEARCH_DEPTH: usize = 4;
const SEARCH_WIDTH: usize = 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A snapshot of which only the metadata has been read, and nothing is believed yet.
#[derive(Debug)]
pub struct Snapshot {
    metadata: Metadata,
    file_hashes: BTreeMap<String, String>,
    /// What is wrong with the JSON files, though they can be used.
    problems: Vec<String>,
}

impl Snapshot {
    /// Reads the metadata in a folder that a peer's snapshot or an export made.
    pub fn open(folder: &Path) -> Result<Self> {
        fs::metadata(folder).map_err(SnapshotError::io("read", folder))?;
        let path = folder.join(SIGNABLE);
        let Some((signable, bytes)) = read_json::<Signable>(&path)? else {
            let inside = find_inside(folder, SEARCH_DEPTH);
            return Err(SnapshotError::NotASnapshot { path: folder.to_owned(), inside });
        };
        let unusable = |field| SnapshotError::damaged(&path, format!("has an impossible {field}"));
        let metadata = signable.to_metadata().map_err(unusable)?;
        let mut snapshot = Self {
            metadata: Metadata { path: folder.to_owned(), hash: sha256(&[&bytes]), ..metadata },
            file_hashes: signable.snapshot_files_raw_hashes,
            problems: Vec::new(),
        };
        let result = snapshot.read_additional(&bytes);
        snapshot.problems.extend(damage(result)?);
        Ok(snapshot)
    }

    /// What the snapshot says of itself.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn read_additional(&mut self, signable: &[u8]) -> Result<()> {
        let path = self.metadata.path.join(ADDITIONAL);
        let (Additional { snapshot_hash, last_block_commit_hash }, _) =
            read_json(&path)?.ok_or_else(|| SnapshotError::damaged(&path, "is missing"))?;
        self.metadata.commit_hash = hash_from(&last_block_commit_hash);
        if self.metadata.commit_hash.is_none() && !last_block_commit_hash.is_empty() {
            return Err(SnapshotError::damaged(&path, "has an impossible last_block_commit_hash"));
        }
        if snapshot_hash == hex::encode(self.metadata.hash) {
            return Ok(());
        }
        let text = String::from_utf8_lossy(signable).replace("\r\n", "\n");
        let original = text.trim_start_matches('\u{feff}').trim_end().as_bytes();
        let cause = match snapshot_hash == hex::encode(sha256(&[original])) {
            true => ": an editor or a transfer as text has changed its line ends or its encoding",
            false => "",
        };
        let problem = format!("does not have the hash that {ADDITIONAL} gives{cause}");
        Err(SnapshotError::damaged(&self.metadata.path.join(SIGNABLE), problem))
    }

    /// Holds every file against its hash, and says what is wrong.
    pub(crate) fn check_hashes(&self) -> Result<Vec<String>> {
        let mut problems = self.problems.clone();
        let known = Part::ALL.map(Part::file_names).concat();
        // A name from the list is never opened, since it could lead anywhere.
        if let Some(name) = self.file_hashes.keys().find(|name| !known.contains(name)) {
            let path = self.metadata.path.join(SIGNABLE);
            problems.push(format!("{path:?} lists {name:?}, which is no file of a snapshot"));
        }
        for name in known {
            problems.extend(damage(self.check_hash(&name))?);
        }
        Ok(problems)
    }

    fn check_hash(&self, name: &str) -> Result<()> {
        let path = self.metadata.path.join(name);
        let problem = match (open_file(&path)?, self.file_hashes.get(name)) {
            (None, None) => return Ok(()),
            (None, Some(_)) => "is missing",
            (Some(_), None) => "is not listed in the metadata, and a peer would load it unchecked",
            (Some(file), Some(listed)) => match hash_of(file, &path)? == *listed {
                true => return Ok(()),
                false => "does not have the hash that the metadata lists",
            },
        };
        Err(SnapshotError::damaged(&path, problem))
    }

    /// Whatever the files hold, listed or not. The rows end after an error.
    pub(crate) fn rows(&self, part: Part) -> Rows<'_> {
        Rows::new(&self.metadata, part)
    }
}

/// Tells a snapshot that is wrong from one that could not be read.
fn damage(result: Result<()>) -> Result<Option<String>> {
    match result {
        Err(error @ SnapshotError::Damaged { .. }) => Ok(Some(error.to_string())),
        other => other.map(|()| None),
    }
}

/// Refuses a pipe or a device, which may never end.
pub(super) fn open_file(path: &Path) -> Result<Option<File>> {
    match fs::metadata(path) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Ok(kind) if !kind.is_file() => Err(SnapshotError::damaged(path, "is not a plain file")),
        _ => File::open(path).map(Some).map_err(SnapshotError::io("read", path)),
    }
}

fn hash_of(file: File, path: &Path) -> Result<String> {
    let (mut input, mut hasher) = (BufReader::with_capacity(BUFFER_BYTES, file), Sha256::new());
    loop {
        let bytes = input.fill_buf().map_err(SnapshotError::io("read", path))?;
        hasher.update(bytes);
        match bytes.len() {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => input.consume(count),
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<(T, Vec<u8>)>> {
    let Some(file) = open_file(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(MAX_JSON_BYTES).read_to_end(&mut bytes).map_err(SnapshotError::io("read", path))?;
    if bytes.len() as u64 == MAX_JSON_BYTES {
        return Err(SnapshotError::damaged(path, "is far larger than any that a peer writes"));
    }
    match serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes)) {
        Ok(parsed) => Ok(Some((parsed, bytes))),
        Err(error) => {
            let problem =
                format!("is not as a peer writes it: {}", error.to_string().escape_debug());
            Err(SnapshotError::damaged(path, problem))
        }
    }
}

fn find_inside(folder: &Path, depth: usize) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok().filter(|_| depth > 0)?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.take(SEARCH_WIDTH).map(|entry| entry.path()).find_map(|path| {
        if path.join(SIGNABLE).is_file() { Some(path) } else { find_inside(&path, depth - 1) }
    })
}
