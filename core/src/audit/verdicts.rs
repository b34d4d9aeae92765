//! The table of verdicts that `--verdicts` writes.

use std::io::{BufWriter, Write};
use std::path::Path;

use super::Error;
use super::output::{OutputFile, unwritable};
use crate::store::ChannelStore;

const HEADER: &str = "block\ttx\ttxid\tcode\n";

pub(super) struct VerdictTable(OutputFile);

impl VerdictTable {
    pub fn open(path: &Path) -> Result<Self, Error> {
        OutputFile::open(path, HEADER).map(Self)
    }

    pub fn write(self, store: &ChannelStore) -> Result<(), Error> {
        let failed = || unwritable(&self.0.path);
        self.0.replace()?;
        let mut out = BufWriter::new(self.0.handle()?);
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
