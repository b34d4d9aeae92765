//! `fabreplay whatif`.

use std::time::Duration;

use clap::{Args, value_parser};
use fabreplay_core::Outcome;
use fabreplay_core::whatif::{Limit, Options, forecast};
use indicatif::ProgressBar;

use crate::exit::Failure;
use crate::ledger_args::{LedgerArgs, require_rising};
use crate::ordering_flags::{OrderingFlags, duration};
use crate::{output, size};

const EXAMPLES: &str = "Examples:
  fabreplay whatif store
  fabreplay whatif store --from 5000 --block-transactions 20,200 --order reorder --json";
const LIMITS: &str = "Limits to try, each by itself [default: a sweep of sizes and timeouts]";
/// Each value is two more runs through the ledger, with memory of their own.
const MAX_VALUES: usize = 64;

/// Predict the valid share under reordering, early abort, and other block sizes and timeouts
///
/// The ledger's transactions are sent again in a model, each from an endorser that lags as its own
/// did. Reordering and early abort are always tried; --order and --early-abort also apply them to
/// the limits. docs/tuning.md gives the model and its measured error.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Whatif {
    #[command(flatten)]
    ledger: LedgerArgs,

    /// Leave out the blocks before this one
    #[arg(long, value_name = "N")]
    from: Option<u64>,

    /// Leave out the blocks after this one
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Values of MaxMessageCount, such as 10,100
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = LIMITS)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    block_transactions: Vec<u32>,

    /// Values of PreferredMaxBytes, such as 512KiB,4MiB
    #[arg(long, value_name = "SIZE", value_delimiter = ',', help_heading = LIMITS)]
    #[arg(value_parser = block_bytes)]
    block_bytes: Vec<usize>,

    /// Values of BatchTimeout, such as 250ms,2s
    #[arg(long, value_name = "TIME", value_delimiter = ',', help_heading = LIMITS)]
    #[arg(value_parser = block_timeout)]
    block_timeout: Vec<Duration>,

    #[command(flatten)]
    ordering: OrderingFlags,
}

fn block_bytes(text: &str) -> Result<usize, String> {
    let bytes = Some(size::parse(text)?).filter(|bytes| (1..=100 << 20).contains(bytes));
    bytes.ok_or_else(|| "a block holds from one byte to 100MiB".into())
}

fn block_timeout(text: &str) -> Result<Duration, &'static str> {
    let timeouts = Duration::from_millis(1)..=Duration::from_secs(86_400);
    let timeout = Some(duration(text)?).filter(|timeout| timeouts.contains(timeout));
    timeout.ok_or("a timeout is from a millisecond to a day")
}

impl Whatif {
    pub fn run(self) -> Result<Outcome, Failure> {
        let options = self.options()?;
        let ledger = self.ledger.open(self.through)?;
        let (first, last) = ledger.blocks().into_inner();
        let blocks = self.through.unwrap_or(last).saturating_sub(self.from.unwrap_or(first));
        let bar = ProgressBar::new(blocks.saturating_add(1));
        let forecast = forecast(&ledger, &options, |blocks| bar.inc(blocks));
        bar.finish_and_clear();
        let layout = if self.json { output::whatif::json } else { output::whatif::text };
        output::print(&layout(ledger.report(), &forecast?))?;
        Ok(Outcome::Clean)
    }

    fn options(&self) -> Result<Options, Failure> {
        require_rising(self.from, self.through)?;
        let mut options = Options::default();
        (options.from, options.through) = (self.from, self.through);
        (options.order, options.early_abort) = (self.ordering.order, self.ordering.early_abort);
        let limits: Vec<_> = (self.block_transactions.iter().copied().map(Limit::Transactions))
            .chain(self.block_bytes.iter().copied().map(Limit::Bytes))
            .chain(self.block_timeout.iter().copied().map(Limit::Timeout))
            .collect();
        if limits.len() > MAX_VALUES {
            let message = format!("{} limits are too many to try at once", limits.len());
            return Err(Failure::new(message, Some(format!("give at most {MAX_VALUES}"))));
        }
        if !limits.is_empty() {
            options.limits = limits;
        }
        Ok(options)
    }
}
