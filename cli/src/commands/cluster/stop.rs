//! `fabreplay cluster stop`.

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::cluster::release;

use super::flags::PlanArgs;
use super::status::ask_all;
use crate::exit::Failure;
use crate::output::{self, escaped};

/// Tell every peer to save its work and end
///
/// The exit status is 3 if a peer does not answer.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay cluster stop plan.toml")]
pub struct Stop {
    #[command(flatten)]
    plan: PlanArgs,
}

impl Stop {
    pub fn run(self) -> Result<Outcome, Failure> {
        let plan = self.plan.read()?;
        let answers = ask_all(&plan, |client, rank| release(client, &plan.channel, rank))?;
        let lines = answers.iter().map(|(rank, answer)| match answer {
            Ok(()) => format!("peer {rank} is ending\n"),
            Err(why) => format!("peer {rank} does not answer: {}\n", escaped(&why.to_string())),
        });
        output::print(&lines.collect::<String>())?;
        Ok(if answers.iter().all(|(_, answer)| answer.is_ok()) {
            Outcome::Clean
        } else {
            Outcome::Incomplete
        })
    }
}
