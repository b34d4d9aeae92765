//! `fabreplay cluster status`.

use std::thread;

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::cluster::{Refusal, status};

use super::flags::PlanArgs;
use crate::cluster::grpc::Client;
use crate::cluster::keys::Holder;
use crate::cluster::plan::Plan;
use crate::exit::Failure;
use crate::output;

/// Show how far each peer has come, and whose votes it waits for
///
/// The exit status is 3 if a peer does not answer.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay cluster status plan.toml")]
pub struct Status {
    #[command(flatten)]
    plan: PlanArgs,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Result<Outcome, Failure> {
        let plan = self.plan.read()?;
        let answers = ask_all(&plan, |client, rank| status(client, &plan.channel, rank))?;
        output::print(&output::cluster::statuses(&plan, &answers, self.json))?;
        Ok(if answers.iter().all(|(_, answer)| answer.is_ok()) {
            Outcome::Clean
        } else {
            Outcome::Incomplete
        })
    }
}

/// Each after its rank.
type Answers<T> = Vec<(usize, Result<T, Refusal>)>;

/// Asks those that are not on standby. All at once, so that the waits for silent peers do not add up.
pub fn ask_all<T: Send>(
    plan: &Plan,
    ask: impl Fn(&Client, usize) -> Result<T, Refusal> + Sync,
) -> Result<Answers<T>, Failure> {
    let (client, ask) = (&Client::new(plan, Holder::Feeder)?, &ask);
    Ok(thread::scope(|threads| {
        let ranks = (0..plan.peers.len()).filter(|&rank| !plan.peers[rank].standby);
        let calls = ranks.map(|rank| threads.spawn(move || (rank, ask(client, rank))));
        let calls: Vec<_> = calls.collect();
        calls.into_iter().map(|call| call.join().expect("a call does not panic")).collect()
    }))
}
