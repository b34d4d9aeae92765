//! `fabreplay cluster`.

mod feed;
mod flags;
mod keys;
mod moves;
mod peer;
mod plan;
mod read;
mod run;
mod status;
mod stop;

use clap::Subcommand;
use fabreplay_core::Outcome;

use crate::exit::Failure;

/// Sparse peers that share a channel's chaincodes, on one machine or many
#[derive(Subcommand)]
pub enum ClusterCommand {
    Run(run::Run),
    Plan(plan::MakePlan),
    Keys(keys::MakeKeys),
    Peer(peer::RunPeer),
    Feed(feed::Feed),
    Move(moves::Move),
    Status(status::Status),
    Read(read::Read),
    Stop(stop::Stop),
}

impl ClusterCommand {
    /// These have their own handling of signals: a member has work to save first.
    pub fn is_part_of_a_run(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Peer(_) | Self::Move(_))
    }

    pub fn run(self) -> Result<Outcome, Failure> {
        match self {
            Self::Run(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Keys(command) => command.run(),
            Self::Peer(command) => command.run(),
            Self::Feed(command) => command.run(),
            Self::Move(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Read(command) => command.run(),
            Self::Stop(command) => command.run(),
        }
    }
}
