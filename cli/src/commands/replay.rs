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
    #[arg(long, value_name = "DIR", required_unless_present = "in_memory")]
    store: Option<PathBuf>,

    /// Apply transactions by their recorded flags, checking none of their signatures. Blocks and
    /// commit hashes are still checked. Once a flag is trusted, the store is marked and the exit
    /// status is never 0
    #[arg(long)]
    trust_recorded: bool,

    #[command(flatten)]
    flags: RunFlags,
}

impl Replay {
    pub fn run(self) -> Result<Outcome, Failure> {
        self.flags.run(|sources, options| {
            let mut options = options.clone();
            options.trust_recorded = self.trust_recorded;
            match &self.store {
                Some(store) => fabreplay_core::replay(sources, store, &options),
                None => fabreplay_core::replay_in_memory(sources, &options),
            }
        })
    }
}
