//! A file for each command.

mod audit;
mod cluster;
mod completions;
mod diff;
mod explain;
mod export;
mod generate;
mod history;
mod man;
mod merge;
mod replay;
mod report;
mod show;
mod snapshot;
mod spec;
mod split;
mod state;
mod trace;
mod whatif;

use clap::Subcommand;
use fabreplay_core::Outcome;

use crate::exit::Failure;

#[derive(Subcommand)]
pub enum Command {
    Audit(audit::Audit),
    Generate(generate::Generate),
    Replay(replay::Replay),
    Explain(explain::Explain),
    Show(show::Show),
    Export(export::Export),
    Diff(diff::Diff),
    State(state::State),
    History(history::History),
    Report(report::Report),
    #[command(subcommand)]
    Snapshot(snapshot::SnapshotCommand),
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    Split(split::Split),
    Merge(merge::Merge),
    Whatif(whatif::Whatif),
    Spec(spec::Spec),
    Trace(trace::Trace),
    Completions(completions::Completions),
    Man(man::Man),
}

impl Command {
    pub fn run(self) -> Result<Outcome, Failure> {
        if !matches!(&self, Self::Cluster(command) if command.is_part_of_a_run()) {
            crate::signals::end_tidily()?;
        }
        match self {
            Self::Audit(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::State(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Cluster(command) => command.run(),
            Self::Split(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Whatif(command) => command.run(),
            Self::Spec(command) => command.run(),
            Self::Trace(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}
