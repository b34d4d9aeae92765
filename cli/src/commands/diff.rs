//! `fabreplay diff`.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::inspect::{self, Value};

use crate::exit::Failure;
use crate::ledger_args::LedgerFlags;
use crate::output::{self, facts};

/// Find the first block and transaction at which two copies part, and say which one is right
///
/// A copy that is only shorter agrees, and so do a peer's and an orderer's copy of one chain.
/// Copies that agree are not audited.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay diff peer0/production peer1.tar.gz")]
pub struct Diff {
    /// A store, or blocks (a data folder, a block file, an archive)
    #[arg(value_name = "A")]
    a: PathBuf,

    /// The same, of another node
    #[arg(value_name = "B")]
    b: PathBuf,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: LedgerFlags,
}

impl Diff {
    pub fn run(self) -> Result<Outcome, Failure> {
        let comparison =
            self.flags.open_by(None, |options| inspect::diff(&self.a, &self.b, options))?;
        comparison.warnings.iter().for_each(|warning| output::warn(warning));
        if self.json {
            let object = vec![
                ("outcome".into(), Value::Text(output::outcome(comparison.outcome).into())),
                (
                    "channels".into(),
                    facts::list_of(comparison.channels.iter().map(facts::with_summary)),
                ),
                ("warnings".into(), facts::sentences(&comparison.warnings)),
            ];
            facts::print(&object, true)?;
        } else {
            output::print(&facts::answers_as_text(&comparison.channels))?;
        }
        Ok(comparison.outcome)
    }
}
