//! Writes a snapshot's files, with the bytes that a peer gives them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use sha2::{Digest, Sha256};

use super::folder::BUFFER_BYTES;
use super::metadata::{ADDITIONAL, Additional, SIGNABLE, Signable, to_json};
use super::reader::FORMAT;
use super::{Metadata, Part, Record, Result, Row, SnapshotError};
use crate::ledger::Hash;
use crate::ledger::proto::wire::{put_length_prefixed, put_varint};
use crate::ledger::proto::{Message, SnapshotRecord};

pub(crate) struct Writer<'a> {
    folder: &'a Path,
    file_hashes: BTreeMap<String, String>,
}

impl<'a> Writer<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, file_hashes: BTreeMap::new() }
    }

    /// Takes the rows in the part's order, and counts them. A part with none has no files.
    pub fn write_part<E: From<SnapshotError>>(
        &mut self,
        part: Part,
        rows: impl Iterator<Item = Result<Row, E>>,
    ) -> Result<u64, E> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(0);
        }
        let [data_name, counts_name] = part.file_names();
        let mut data = Output::create(self.folder.join(&data_name), vec![FORMAT])?;
        let mut counts = Vec::<(CompactString, u64)>::new();
        let mut scratch = Vec::new();
        for row in rows {
            let row = row?;
            put_row(part, &row, &mut scratch, &mut data.buffer);
            if data.buffer.len() >= BUFFER_BYTES {
                data.flush()?;
            }
            match counts.last_mut() {
                Some((namespace, count)) if *namespace == row.namespace => *count += 1,
                _ => counts.push((row.namespace, 1)),
            }
        }
        self.file_hashes.insert(data_name, hex::encode(data.finish()?));

        let total = counts.iter().map(|(_, count)| count).sum();
        let mut bytes = vec![FORMAT];
        put_varint(&mut bytes, if part.is_state() { counts.len() as u64 } else { total });
        for (namespace, count) in counts.iter().filter(|_| part.is_state()) {
            put_length_prefixed(&mut bytes, namespace.as_bytes());
            put_varint(&mut bytes, *count);
        }
        let hash = Output::create(self.folder.join(&counts_name), bytes)?.finish()?;
        self.file_hashes.insert(counts_name, hex::encode(hash));
        Ok(total)
    }

    /// Writes the JSON files, and gives the snapshot's hash.
    pub fn finish(self, metadata: &Metadata) -> Result<Hash> {
        let signable = to_json(&Signable::new(metadata, self.file_hashes));
        let hash = Output::create(self.folder.join(SIGNABLE), signable)?.finish()?;
        let additional = to_json(&Additional {
            snapshot_hash: hex::encode(hash),
            last_block_commit_hash: metadata.commit_hash.map(hex::encode).unwrap_or_default(),
        });
        Output::create(self.folder.join(ADDITIONAL), additional)?.finish().map(|_| hash)
    }
}

fn put_row(part: Part, Row { key, record, .. }: &Row, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
    let Record { value, metadata, version } = record;
    if part.is_state() {
        let version = &version.unwrap_or_default().to_bytes();
        scratch.clear();
        SnapshotRecord { key, value, metadata, version }.write(scratch);
        return put_length_prefixed(out, scratch);
    }
    put_length_prefixed(out, key);
    if part == Part::CollectionHistory {
        put_length_prefixed(out, value);
    }
}

struct Output {
    path: PathBuf,
    file: File,
    hasher: Sha256,
    buffer: Vec<u8>,
}

impl Output {
    fn create(path: PathBuf, buffer: Vec<u8>) -> Result<Self> {
        let file = File::create_new(&path).map_err(SnapshotError::io("create", &path))?;
        Ok(Self { path, file, hasher: Sha256::new(), buffer })
    }

    fn flush(&mut self) -> Result<()> {
        self.hasher.update(&self.buffer);
        self.file.write_all(&self.buffer).map_err(SnapshotError::io("write", &self.path))?;
        self.buffer.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Hash> {
        self.flush()?;
        self.file.sync_all().map_err(SnapshotError::io("write", &self.path))?;
        Ok(self.hasher.finalize().into())
    }
}
