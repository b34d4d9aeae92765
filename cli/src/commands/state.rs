//! `fabreplay state`.

use clap::Args;
use fabreplay_core::Outcome;

use crate::exit::Failure;
use crate::key_args::{KeyArgs, NOTATION_HELP};
use crate::ledger_args::LedgerArgs;
use crate::output;

const EXAMPLES: &str = r#"Examples:
  fabreplay state store basic asset1 --at 120
  fabreplay state store marbles --prefix '["color~name","blue"]'
  fabreplay state store marbles marble1 --collection prices"#;

/// Show keys and their values as of any block
///
/// The answer is what a peer holds once it has committed that block, by our own verdicts.
#[derive(Args)]
#[command(after_help = format!("{NOTATION_HELP}\n\n{EXAMPLES}"))]
pub struct State {
    #[command(flatten)]
    ledger: LedgerArgs,

    /// As of this block [default: the last]
    #[arg(long, value_name = "N")]
    at: Option<u64>,

    #[command(flatten)]
    keys: KeyArgs,
}

impl State {
    pub fn run(self) -> Result<Outcome, Failure> {
        let (ledger, keys) = (self.ledger.open(self.at)?, self.keys.keys());
        let state = ledger.state(&keys, self.at)?;
        output::print_state(&self.keys.question(&ledger, self.at), state)?;
        Ok(Outcome::Clean)
    }
}
