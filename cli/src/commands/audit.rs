//! `fabreplay audit`.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::Outcome;

use crate::exit::Failure;
use crate::run_flags::RunFlags;

/// Judge every transaction again, and list all that is wrong with a ledger
///
/// Starts at the beginning, checks every copy of a channel that it finds, and carries on past
/// damage. It reads blocks, and not the peer's state database.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay audit /var/hyperledger/production --channel trade")]
pub struct Audit {
    /// Keep the state, history and verdicts in this folder
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Audit {
    pub fn run(self) -> Result<Outcome, Failure> {
        let store = self.store.as_deref();
        self.flags.run(|sources, options| fabreplay_core::audit(sources, store, options))
    }
}
