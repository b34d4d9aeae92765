//! The flags that several `cluster` commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use fabreplay_core::cluster::Settings;

use crate::cluster::plan::{Plan, parse_host};
use crate::exit::Failure;
use crate::judge_flags::argument;
use crate::output;

#[derive(Args)]
pub struct PlanArgs {
    /// What `cluster plan` wrote, or the folder of a `cluster run`
    #[arg(value_name = "PLAN")]
    plan: PathBuf,

    /// The peers' hosts, by rank, in place of the plan's
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_host)]
    #[arg(env = "FABREPLAY_HOSTS", hide_env_values = true)]
    hosts: Option<Vec<String>>,

    /// The folder of keys, in place of the plan's
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
}

impl PlanArgs {
    pub fn read(&self) -> Result<Plan, Failure> {
        let mut plan = Plan::read(&self.plan)?;
        plan.keys = self.keys.clone().or(plan.keys);
        self.hosts.as_ref().map(|hosts| plan.move_to(hosts)).transpose()?;
        Ok(plan)
    }
}

#[derive(Args)]
pub struct Patience {
    /// End as incomplete after waiting this long for a peer, with no progress
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    patience: u64,
}

impl Patience {
    pub fn settings(&self) -> Settings {
        let (patience, notice) = (Duration::from_secs(self.patience), Arc::new(output::warn));
        Settings { patience, notice, ..Settings::default() }
    }
}

#[derive(Args)]
pub struct VotingFlags {
    /// Take no block until the one before is decided, as the paper's first protocol does
    #[arg(long)]
    blocking: bool,

    /// Hold back every message between peers, to see what late votes cost
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 0, help_heading = "Tuning")]
    #[arg(value_parser = clap::value_parser!(u64).range(..=60_000))]
    vote_delay: u64,

    #[command(flatten)]
    patience: Patience,
}

impl VotingFlags {
    pub fn settings(&self) -> Settings {
        Settings { is_blocking: self.blocking, ..self.patience.settings() }
    }

    pub fn vote_delay(&self) -> Duration {
        Duration::from_millis(self.vote_delay)
    }

    /// The same flags, for a peer whose feeder is to be the first to give up.
    pub fn arguments(&self) -> Vec<OsString> {
        let Self { blocking, vote_delay, patience: Patience { patience } } = self;
        let mut arguments = Vec::from_iter(blocking.then(|| "--blocking".into()));
        arguments.push(argument("vote-delay", vote_delay.to_string()));
        arguments.push(argument("patience", patience.saturating_mul(2).to_string()));
        arguments
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Blocks {
    /// Only its own transactions, on the feeder's word that the block is sound
    Sparse,
    /// Whole blocks, which it checks itself
    Full,
}

/// A cluster works on one channel, whatever the source holds.
pub fn one_channel(flag: clap::Arg) -> clap::Arg {
    flag.help("The channel to work on [default: the plan's, or the only one]")
}
