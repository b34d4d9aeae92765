//! `fabreplay export`.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use fabreplay_core::inspect::{Chain, Table};
use fabreplay_core::scratch::Scratch;
use fabreplay_core::{Error, Outcome};

use crate::chain_flags::{ChainFlags, ask, paths_and_words};
use crate::exit::{Failure, unwritable};
use crate::ledger_args::require_rising;
use crate::output::rows::Format;
use crate::output::type_guess::TypeGuess;
use crate::output::{self, counted, escaped};

const EXAMPLES: &str = "Examples:
  fabreplay export store transactions > transactions.csv
  fabreplay export /var/hyperledger/production --channel trade --format jsonl --out tables
  fabreplay export store state --through 5000";

const BYTES_AT_ONCE: usize = 64 << 10;

/// Write a ledger's blocks, transactions, reads, writes, events or state as CSV or JSON Lines
///
/// Invalid transactions are included, with their codes.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "fabreplay export [OPTIONS] <LEDGER>... [TABLE]...")]
pub struct Export {
    /// A store or blocks to replay, and then the tables: blocks, transactions, reads, writes, events
    /// or state; one for standard output, or any number with --out [default: all]
    #[arg(required = true, value_name = "LEDGER|TABLE")]
    arguments: Vec<PathBuf>,

    /// How the rows are written
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,

    /// Write a file for each table into this folder; none is ever replaced
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Leave out the blocks before this one; the state is always whole
    #[arg(long, value_name = "N", default_value = "0")]
    from: u64,

    /// Leave out the blocks after this one, and give the state as of it
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    #[command(flatten)]
    flags: ChainFlags,
}

fn table_named(name: &str) -> Result<Table, Failure> {
    Table::ALL.iter().copied().find(|table| table.name() == name).ok_or_else(|| {
        Failure::new(format!("{name:?} is no table, and no path before the tables"), table_hint())
    })
}

fn table_hint() -> Option<String> {
    let names: Vec<_> = Table::ALL.iter().map(|table| table.name()).collect();
    Some(format!("name one of {}, or give --out DIR for a file of each", names.join(", ")))
}

impl Export {
    pub fn run(self) -> Result<Outcome, Failure> {
        require_rising(Some(self.from), self.through)?;
        let (paths, names) = paths_and_words(&self.arguments, |word| table_named(word).is_ok());
        let tables = names.iter().map(|name| table_named(name)).collect::<Result<Vec<_>, _>>()?;
        match (&self.out, &tables[..]) {
            (Some(folder), _) => self.to_files(paths, &tables, folder)?,
            (None, &[table]) => {
                let chain = self.flags.open(paths, self.through)?;
                let (written, _) =
                    ask(&chain, || self.write(&chain, table, &mut io::stdout().lock()))?;
                output::written(written.map(drop))?;
            }
            (None, _) => return Err(Failure::new("standard output takes one table", table_hint())),
        }
        Ok(Outcome::Clean)
    }

    /// A file is named after its table and never after anything in the ledger. It appears whole.
    fn to_files(&self, paths: &[PathBuf], tables: &[Table], folder: &Path) -> Result<(), Failure> {
        let is_wanted = |table: &&Table| tables.is_empty() || tables.contains(table);
        let file = |&table: &Table| {
            (table, folder.join(table.name()).with_extension(self.format.extension()))
        };
        let files: Vec<_> = Table::ALL.iter().filter(is_wanted).map(file).collect();
        if let Some((_, taken)) = files.iter().find(|(_, path)| path.symlink_metadata().is_ok()) {
            return Err(unwritable(taken)(io::Error::other("it exists, and is left as it is")));
        }
        let chain = self.flags.open(paths, self.through)?;
        fs::create_dir_all(folder).map_err(unwritable(folder))?;
        let scratch = Scratch::new_in(folder).map_err(unwritable(folder))?;
        let write_file = |(table, path): &(Table, PathBuf)| {
            let mut partial = tempfile::Builder::new();
            partial.permissions(Permissions::from_mode(0o666));
            let mut file = partial.tempfile_in(scratch.path()).map_err(unwritable(path))?;
            let rows = match self.write(&chain, *table, &mut file) {
                Err(error @ Error::UnknownState { .. }) if tables.is_empty() => {
                    output::warn(&format!("{} is left out: {error}", path.display()));
                    return Ok(());
                }
                written => written?.map_err(unwritable(path))?,
            };
            file.persist_noclobber(path).map_err(|failed| unwritable(path)(failed.error))?;
            output::print(&format!(
                "{} in {}\n",
                counted(rows, "row", "rows"),
                escaped(&path.to_string_lossy())
            ))
        };
        ask(&chain, || files.iter().try_for_each(write_file)).map(drop)
    }

    /// Gives the number of rows. The inner error is that of `out`.
    fn write(
        &self,
        chain: &Chain,
        table: Table,
        out: &mut impl Write,
    ) -> Result<io::Result<u64>, Error> {
        let columns = table.columns();
        let (mut text, mut rows) = (self.format.header(&columns), 0);
        let mut guess = TypeGuess::new(self.format, &columns);
        let flow = chain.export(table, self.from..=self.through.unwrap_or(u64::MAX), |row| {
            rows += 1;
            guess.add_row(row);
            self.format.add_row(&columns, row, &mut text);
            if text.len() < BYTES_AT_ONCE {
                return Continue(());
            }
            let written = out.write_all(text.as_bytes());
            text.clear();
            written.map_or_else(Break, Continue)
        })?;
        for column in guess.wrong {
            output::warn(&format!(
                "DuckDB may guess a wrong type for {column:?} from the first rows of {}; read that \
                 table with sample_size = -1",
                table.name()
            ));
        }
        Ok(match flow {
            Break(error) => Err(error),
            Continue(()) => {
                out.write_all(text.as_bytes()).and_then(|()| out.flush()).map(|()| rows)
            }
        })
    }
}
