//! `fabreplay report`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::report::{Figures, Selection};
use fabreplay_core::scratch::{Scratch, replace_file};

use crate::exit::{Failure, unwritable};
use crate::ledger_args::{LedgerArgs, require_rising};
use crate::output::report::{Format, is_report};
use crate::output::{self, escaped};

const EXAMPLES: &str = "Examples:
  fabreplay report store --out report.html
  fabreplay report /var/hyperledger/production --channel trade --from 5000
  fabreplay report store --json --top 100";

/// Enough of a file to tell a report by.
const START_BYTES: u64 = 64;

/// Report what a ledger loses and where its bytes go, with advice
///
/// The audit's result, rates over time, codes by chaincode and function, hot keys, conflicts, block
/// fill, bytes and spare endorsements. As HTML it is one file with charts, and needs no network.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// The file to write; it replaces an earlier report and nothing else [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// [default: text on standard output; for a file html, unless it ends in .txt or .json]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// Leave the blocks before this one out of the figures
    #[arg(long, value_name = "N")]
    from: Option<u64>,

    /// Leave out the blocks after this one
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    /// List this many keys, chaincodes, and functions of each chaincode
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,

    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Report {
    pub fn run(self) -> Result<Outcome, Failure> {
        let Self { from, through, .. } = self;
        require_rising(from, through)?;
        let file = self.out.as_deref().filter(|path| *path != Path::new("-"));
        let format = self.format.or(self.json.then_some(Format::Json));
        let format = format.unwrap_or(file.map_or(Format::Text, Format::of_file));
        // A wrong path must not cost a whole replay.
        file.map(|path| Destination::of(path).map_err(unwritable(path))).transpose()?;

        let ledger = self.ledger.open(through)?;
        let figures = Figures::of(&ledger, Selection { from, through, top: self.top as usize })?;
        let report = format.render(ledger.report(), &figures);
        let Some(path) = file else { return output::print(&report).map(|()| Outcome::Clean) };
        let destination = Destination::of(path).map_err(unwritable(path))?;
        let is_file = matches!(destination, Destination::File(_));
        destination.write(&report).map_err(unwritable(path))?;
        if is_file {
            output::print(&format!("Wrote {}\n", escaped(&path.to_string_lossy())))?;
        }
        Ok(Outcome::Clean)
    }
}

enum Destination {
    /// It appears whole, or not at all.
    File(PathBuf),
    /// A pipe or a device.
    Stream(PathBuf),
}

impl Destination {
    /// Refuses to replace anything but a report, and so any part of a ledger.
    fn of(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|it| !it.is_file() && !it.is_dir()) {
            return Ok(Self::Stream(path.into()));
        }
        if existing.is_some() {
            let mut start = Vec::new();
            File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
            if !start.is_empty() && !is_report(&start) {
                return Err(io::Error::other("it exists and is no report, so it is left as it is"));
            }
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        Scratch::beside(&path).map(|_| Self::File(path))
    }

    fn write(self, report: &str) -> io::Result<()> {
        match self {
            Self::Stream(path) => fs::write(path, report),
            Self::File(path) => replace_file(&path, report.as_bytes()),
        }
    }
}
