//! `fabreplay history`.

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::query::HistoryOptions;

use crate::exit::Failure;
use crate::key_args::{KeyArgs, NOTATION_HELP};
use crate::ledger_args::{LedgerArgs, require_rising};
use crate::output;

const EXAMPLES: &str = "Examples:
  fabreplay history store basic asset1 --failed
  fabreplay history store basic --prefix asset --oldest-first --from 100 --limit 20";

/// List what happened to a key or to all with a prefix, and who did it
///
/// Writes, deletes, changes of metadata, and the purging and expiry of private data, newest first.
#[derive(Args)]
#[command(after_help = format!("{NOTATION_HELP}\n\n{EXAMPLES}"))]
pub struct History {
    #[command(flatten)]
    ledger: LedgerArgs,

    /// Also list what invalid transactions tried to change, and why they failed
    #[arg(long)]
    failed: bool,

    /// List in ledger order
    #[arg(long)]
    oldest_first: bool,

    /// Leave out the blocks before this one
    #[arg(long, value_name = "N")]
    from: Option<u64>,

    /// Leave out the blocks after this one
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    #[command(flatten)]
    keys: KeyArgs,
}

impl History {
    pub fn run(self) -> Result<Outcome, Failure> {
        require_rising(self.from, self.through)?;
        let mut options = HistoryOptions::default();
        options.from = self.from;
        options.through = self.through;
        options.oldest_first = self.oldest_first;
        options.failed = self.failed;
        let (ledger, keys) = (self.ledger.open(self.through)?, self.keys.keys());
        let events = ledger.history(&keys, &options)?;
        output::print_history(&self.keys.question(&ledger, self.through), events)?;
        Ok(Outcome::Clean)
    }
}
