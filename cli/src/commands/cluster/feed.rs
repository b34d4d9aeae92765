//! `fabreplay cluster feed`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args};
use fabreplay_core::Outcome;
use fabreplay_core::cluster::{Settings, conduct, feed_files};

use super::flags::{Blocks, Patience, PlanArgs, one_channel};
use crate::cluster::folder;
use crate::cluster::grpc::Client;
use crate::cluster::keys::{Holder, Keys};
use crate::cluster::office::FeedersOffice;
use crate::exit::Failure;
use crate::judge_flags::JudgeFlags;
use crate::output::{self, cluster::Conducted};
use crate::source_flags::SourceFlags;

const EXAMPLES: &str = "Examples:
  fabreplay cluster feed plan.toml ledger --store stores
  fabreplay cluster feed plan.toml ledger --out sparse";

/// Check full blocks once, and give each peer of a plan its transactions
///
/// With --store it sends them to the running peers, gathers the verdicts and the commit hash, and
/// reports as a full peer does. With --out it writes files for the peers to read later.
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("channel", one_channel))]
#[command(group = ArgGroup::new("destination").args(["store", "out"]).required(true))]
pub struct Feed {
    #[command(flatten)]
    plan: PlanArgs,

    #[command(flatten)]
    source: SourceFlags,

    /// The cluster's folder, in which the verdicts and commit hashes go into `feeder`
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    /// Write each peer's sparse blocks into DIR/peer-RANK
    #[arg(long, value_name = "DIR", conflicts_with_all = ["blocks", "verdicts", "patience"])]
    out: Option<PathBuf>,

    /// What each peer is sent
    #[arg(long, value_enum, default_value = "sparse")]
    blocks: Blocks,

    #[command(flatten)]
    patience: Patience,

    #[command(flatten)]
    judge: JudgeFlags,
}

impl Feed {
    pub fn run(self) -> Result<Outcome, Failure> {
        let (mut plan, mut options) = (self.plan.read()?, self.judge.options());
        if let Some(folder) = &self.store {
            folder::require_no_store(folder)?;
            plan = plan.in_force(folder)?;
        }
        self.source.apply(&mut options);
        let (division, sources, as_json) =
            (plan.division()?, &self.source.sources, self.source.json);
        let signing_key = || Keys::of(&plan)?.signing_key();
        if let Some(out) = &self.out {
            let key = signing_key()?;
            let write = || feed_files(&division, sources, &key, out, &options);
            let (report, speed) = output::with_progress(&options.progress, write);
            return output::print_report(&report?, &speed, as_json);
        }
        let folder = self.store.as_ref().expect("one of the two is required");
        let store = folder::feeder(folder);
        let key = (self.blocks == Blocks::Sparse).then(signing_key).transpose()?;
        let client = Arc::new(Client::new(&plan, Holder::Feeder)?);
        let office = FeedersOffice::new(folder, plan, client.clone(), None);
        let settings = Settings { office: Some(office.clone()), ..self.patience.settings() };
        let (conducted, speed) = output::with_progress(&options.progress, || {
            conduct(&division, sources, &store, key.as_ref(), &options, &settings, &*client)
        });
        let ((report, statuses), division) = (conducted?, office.division()?);
        Conducted { report, division, statuses, lives: Vec::new() }.print(&speed, as_json)
    }
}
