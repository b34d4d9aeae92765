//! The table of verdicts that `--verdicts` writes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::Error;
use crate::store::ChannelStore;

const HEADER: &str = "block\ttx\ttxid\tcode\n";

pub(super) struct VerdictTable {
    path: PathBuf,
    file: File,
}

impl VerdictTable {
    /// Opens the file before the run, so that a wrong path costs no time. What it holds stays
    /// until there is a table to take its place.
    pub fn open(path: &Path, sources: &[PathBuf]) -> Result<Self, Error> {
        if would_overwrite_source(path, sources, HEADER) {
            return Err(Error::OutputInSource { path: path.into() });
        }
        let file = File::options().create(true).append(true).open(path);
        Ok(Self { file: file.map_err(unwritable(path))?, path: path.into() })
    }

    pub fn write(self, store: &ChannelStore) -> Result<(), Error> {
        let failed = || unwritable(&self.path);
        if self.file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            self.file.set_len(0).map_err(failed())?;
        }
        let mut out = BufWriter::new(&self.file);
        out.write_all(HEADER.as_bytes()).map_err(failed())?;
        for tx in store.transactions(0..=u64::MAX) {
            let tx = tx?;
            let id = tx.id.as_deref().filter(|_| !tx.id_is_derived).map_or("-".into(), as_cell);
            writeln!(out, "{}\t{}\t{id}\t{}", tx.position.block, tx.position.tx, tx.verdict.code)
                .map_err(failed())?;
        }
        out.flush().map_err(failed())
    }
}

/// An id can be any text, so it must not break a row or start a spreadsheet formula.
fn as_cell(id: &str) -> String {
    let guard = if id.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", id.escape_debug())
}

pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Output { path: path.into(), cause }
}

/// A file that starts with `header` is an earlier output, and may be replaced wherever it lies.
pub(super) fn would_overwrite_source(path: &Path, sources: &[PathBuf], header: &str) -> bool {
    let Ok(target) = fs::canonicalize(path) else { return false };
    let mut roots = sources.iter().filter_map(|source| fs::canonicalize(source).ok());
    if !target.is_file() || !roots.any(|root| target.starts_with(root)) {
        return false;
    }
    let mut start = Vec::new();
    let read =
        File::open(&target).and_then(|f| f.take(header.len() as u64).read_to_end(&mut start));
    read.is_err() || !header.as_bytes().starts_with(&start)
}
