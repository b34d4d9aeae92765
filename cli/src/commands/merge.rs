//! `fabreplay merge`.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::regroup::merge;

use crate::exit::Failure;
use crate::regroup_flags::RegroupFlags;

/// Join the stores of sparse peers into one, by copying and not by replaying
///
/// It is made at the last block that all have resolved. If they hold every chaincode between them,
/// it is a full peer's store, with commit hashes.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay merge stores/peer-0 stores/peer-1 --out store")]
pub struct Merge {
    /// Stores of one chain with no chaincode in common, or a cluster's folder; they are not changed
    #[arg(required = true, value_name = "STORE")]
    stores: Vec<PathBuf>,

    #[command(flatten)]
    flags: RegroupFlags,
}

impl Merge {
    pub fn run(self) -> Result<Outcome, Failure> {
        self.flags.run(None, |out, options| merge(&self.stores, out, options))
    }
}
