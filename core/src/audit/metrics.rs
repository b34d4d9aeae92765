//! Keeps the file that `--metrics` names up to date.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use super::output::{OutputFile, unwritable};
use super::{Error, Progress};
use crate::meters::{Meters, PROMETHEUS_FIRST_BYTES};
use crate::scratch::{Scratch, replace_file};

const WRITE_EVERY: Duration = Duration::from_secs(1);

pub(super) struct MetricsFile {
    output: OutputFile,
    /// Where links lead, unless that is no plain file and so cannot be replaced.
    plain: Option<PathBuf>,
}

impl MetricsFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let output = OutputFile::open(path, PROMETHEUS_FIRST_BYTES)?;
        let plain = output.is_plain().then(|| fs::canonicalize(path)).transpose();
        let plain = plain.map_err(unwritable(path))?;
        plain.as_deref().map(Scratch::beside).transpose().map_err(unwritable(path))?;
        Ok(Self { output, plain })
    }

    /// Writes the file each second while `work` runs, and at its end. A run that fails before its
    /// first transaction leaves the file as it was.
    pub fn during<T>(
        &self,
        (meters, progress): (&Meters, &Progress),
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let write = &|is_running| self.write(&meters.reading().to_prometheus(progress, is_running));
        let result = thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(WRITE_EVERY) == Err(RecvTimeoutError::Timeout) {
                    if progress.transactions() > 0 {
                        // The run goes on: if the cause lasts, the last write reports it.
                        _ = write(true);
                    }
                }
            });
            work()
        });
        let has_run = result.is_ok() || progress.transactions() > 0;
        let written = if has_run { write(false) } else { Ok(()) };
        result.and_then(|value| written.map(|()| value))
    }

    fn write(&self, text: &str) -> Result<(), Error> {
        let written = match &self.plain {
            Some(path) => replace_file(path, text.as_bytes()),
            None => self.output.handle()?.write_all(text.as_bytes()),
        };
        written.map(|()| self.output.keep()).map_err(unwritable(&self.output.path))
    }
}
