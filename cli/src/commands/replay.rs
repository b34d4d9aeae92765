//! `fabreplay replay`.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::Outcome;

use crate::exit::Failure;
use crate::run_flags::RunFlags;

/// Judge a ledger's transactions, and commit them to a store
///
/// A second run goes on from where the store stands. It stops before a block that fails its
/// hashes or signatures.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay replay /var/hyperledger/production --store store")]
pub struct Replay {
    /// The folder for the state, history and verdicts; it is made if need be
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    #[command(flatten)]
    flags: RunFlags,
}

impl Replay {
    pub fn run(self) -> Result<Outcome, Failure> {
        self.flags.run(|sources, options| fabreplay_core::replay(sources, &self.store, options))
    }
}
