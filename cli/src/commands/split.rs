//! `fabreplay split`.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::regroup::{Shares, split};

use crate::cluster::plan::Plan;
use crate::exit::Failure;
use crate::regroup_flags::RegroupFlags;

const EXAMPLE: &str = "Example:
  fabreplay split store --into 3 --out stores
  fabreplay cluster run ledger --store stores";

/// Make the stores of sparse peers from one store, by copying and not by replaying
///
/// They are DIR/peer-0, DIR/peer-1 and so on, and from a full store also DIR/feeder. Each goes on
/// under `replay`, and all together under `cluster run --store DIR`.
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Split {
    /// A full or a sparse store; it is not changed
    store: PathBuf,

    /// How many stores, with about the same load each
    #[arg(long, value_name = "N", required_unless_present = "plan")]
    into: Option<usize>,

    /// Divide the chaincodes as this plan of `cluster plan` does
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,

    /// As of this block [default: the last]
    #[arg(long, value_name = "N")]
    at: Option<u64>,

    #[command(flatten)]
    flags: RegroupFlags,
}

impl Split {
    pub fn run(self) -> Result<Outcome, Failure> {
        let plan = self.plan.map(|path| Plan::read(&path)?.division()).transpose()?;
        let shares = match (&plan, self.into) {
            (Some(plan), Some(wanted)) if wanted != plan.peers() => {
                let cause = format!("the plan has {} peers, and not {wanted}", plan.peers());
                return Err(Failure::new(cause, Some("leave out --into".into())));
            }
            (Some(plan), _) => Shares::Planned(plan),
            (None, peers) => Shares::Balanced(peers.expect("one of the two is required")),
        };
        self.flags.run(self.at, |out, options| split(&self.store, shares, out, options))
    }
}
