//! `fabreplay cluster run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;

use clap::Args;
use fabreplay_core::cluster::{ClusterError, Division, FeederKey, Settings, Survey, conduct};
use fabreplay_core::{Error, Options, Outcome};

use super::flags::{Blocks, VotingFlags, one_channel};
use crate::cluster::folder;
use crate::cluster::grpc::Client;
use crate::cluster::keys::Holder;
use crate::cluster::office::FeedersOffice;
use crate::cluster::orders::Orders;
use crate::cluster::plan::Plan;
use crate::cluster::supervisor::{Life, Supervisor, listen};
use crate::exit::Failure;
use crate::judge_flags::{JudgeFlags, argument};
use crate::output::{self, cluster::Conducted};
use crate::source_flags::SourceFlags;

/// The chaincodes are divided by the load of this many transactions.
const SAMPLE_TRANSACTIONS: u64 = 20_000;

/// Replay a ledger with sparse peers, each a process on this machine
///
/// It divides the chaincodes, starts the peers on loopback, feeds them, and reports as a full peer
/// does. A peer that is killed starts again, and a second run goes on from the stores.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay cluster run ledger --peers 4 --store stores")]
#[command(mut_arg("channel", one_channel))]
pub struct Run {
    #[command(flatten)]
    source: SourceFlags,

    /// The folder for the stores: peer-0, peer-1 and so on, and feeder
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// How many peers [default: those of the stores, or of the plan]
    #[arg(long, value_name = "N")]
    peers: Option<usize>,

    /// Divide the chaincodes as this plan does [default: as the stores do, or by the first blocks]
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,

    /// What each peer gets
    #[arg(long, value_enum, default_value = "sparse")]
    blocks: Blocks,

    /// Record each peer's steps for `fabreplay trace check`; run.jsonl gives run.peer-0.jsonl
    /// and so on. The stores must be new
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    #[command(flatten)]
    voting: VotingFlags,

    #[command(flatten)]
    judge: JudgeFlags,
}

impl Run {
    pub fn run(self) -> Result<Outcome, Failure> {
        folder::require_no_store(&self.store)?;
        let key = FeederKey::generate()?;
        let earlier = self.earlier_plan()?;
        let division = self.divide(earlier.as_ref(), &self.options(&self.judge))?;
        let division = division.fed_by(key.public());
        // This also refuses the folder of a run that is under way, before its plan is replaced.
        division.check_stores(|rank| folder::peer(&self.store, rank))?;
        let (sockets, addresses): (Vec<_>, Vec<_>) =
            (0..division.peers()).map(|_| listen()).collect::<Result<_, _>>()?;
        let mut plan = Plan::of_division(&division, addresses.into_iter());
        plan.feeder_key = Some(hex::encode(key.public()));
        if let Some(Plan { tls: true, keys, .. }) = earlier {
            (plan.tls, plan.keys) = (true, keys);
        }
        plan.save_in(&self.store)?;

        let judge = self.judge.shared_by(division.members().count() + 1);
        let (options, client) =
            (self.options(&judge), Arc::new(Client::new(&plan, Holder::Feeder)?));
        let peers = Supervisor::new(client.clone(), sockets, Box::new(self.arguments(&judge)));
        let office = FeedersOffice::new(&self.store, plan, client, Some(peers.clone()));
        let settings = Settings { office: Some(office.clone()), ..self.voting.settings() };
        let key = Some(&key).filter(|_| self.blocks == Blocks::Sparse);
        let (sources, store) = (&self.source.sources, folder::feeder(&self.store));
        let ((conducted, lives), speed) = output::with_progress(&options.progress, || {
            division.members().for_each(|rank| peers.start(rank));
            let conducted = conduct(&division, sources, &store, key, &options, &settings, &*peers);
            (conducted, peers.end_all())
        });
        let division = office.division()?;
        let (report, statuses) = conducted.map_err(|error| blame(error, &lives))?;
        Conducted { report, division, statuses, lives }.print(&speed, self.source.json)
    }

    fn options(&self, judge: &JudgeFlags) -> Options {
        let mut options = judge.options();
        self.source.apply(&mut options);
        options
    }

    /// The one that was given, or else that of the run which left these stores.
    fn earlier_plan(&self) -> Result<Option<Plan>, Failure> {
        let last = Some(folder::plan(&self.store));
        let last = last.filter(|last| last.exists() && folder::has_peers(&self.store));
        let read = |path: PathBuf| Plan::read(&path)?.in_force(&self.store);
        self.plan.clone().or(last).map(read).transpose()
    }

    fn divide(&self, plan: Option<&Plan>, options: &Options) -> Result<Division, Failure> {
        // Only the plan knows the ranks on standby, and how far a move has come.
        let is_moving = || !matches!(Orders(self.store.clone()).pending(), Ok(None));
        let has_moves = plan.is_some_and(|plan| plan.moves > 0 || is_moving());
        let stored =
            match Division::of_stores(&folder::peers(&self.store), options.channel.as_deref()) {
                _ if has_moves => None,
                // With a store lost, the others do not tell the whole division.
                Err(Error::Cluster(ClusterError::NoDivision(_))) if plan.is_some() => None,
                stored => stored?.filter(|_| self.plan.is_none()),
            };
        let division = match (stored, plan, self.peers) {
            (Some(division), ..) => division,
            (None, Some(plan), _) => plan.division()?,
            (None, None, Some(peers)) => {
                let survey = Survey::of(&self.source.sources, options, SAMPLE_TRANSACTIONS)?;
                let proposal = survey.propose(peers)?;
                Division::new(&survey.channel, &proposal.chaincodes, proposal.others)?
            }
            (None, None, None) => {
                let cause = format!("{:?} has no cluster to go on with", self.store);
                return Err(Failure::new(cause, Some("give --peers or --plan".into())));
            }
        };
        let members = division.members().count();
        match self.peers.filter(|&wanted| wanted != members) {
            Some(wanted) => Err(Failure::new(
                format!("the cluster has {members} peers, and not {wanted}"),
                Some("leave out --peers, or use a new folder and no plan".into()),
            )),
            None => Ok(division),
        }
    }

    /// For the process of each rank.
    fn arguments(&self, judge: &JudgeFlags) -> impl Fn(usize) -> Vec<OsString> + use<> {
        let mut arguments = vec!["--stay".into()];
        arguments.push(argument("child-of", process::id().to_string()));
        arguments.push(argument("store", &self.store));
        arguments.extend([self.voting.arguments(), judge.arguments()].concat());
        // Full blocks need not pass through the feeder, unless they come from a pipe.
        let is_on_disk =
            |path: &PathBuf| path != Path::new("-") && (path.is_file() || path.is_dir());
        let reads = self.blocks == Blocks::Full && self.source.sources.iter().all(is_on_disk);
        let through = self.source.through.filter(|_| reads);
        arguments.extend(through.map(|block| argument("through", block.to_string())));
        arguments.extend(["--".into(), folder::plan(&self.store).into()]);
        arguments.extend(self.source.sources.iter().filter(|_| reads).map(Into::into));
        let trace = self.trace.clone();
        move |rank| {
            let mut own = vec!["cluster".into(), "peer".into(), argument("rank", rank.to_string())];
            own.extend(trace.as_ref().map(|path| argument("trace", trace_of(path, rank))));
            [own, arguments.clone()].concat()
        }
    }
}

/// A peer whose process has ended did not refuse anything.
fn blame(error: Error, lives: &[Life]) -> Failure {
    match &error {
        Error::Cluster(ClusterError::Refused { peer, cause })
            if lives[*peer].failure.as_ref() == Some(cause) =>
        {
            let hint = "mend what it has said above, if anything, and run again";
            Failure::new(format!("peer {peer} cannot go on: {cause}"), Some(hint.into()))
        }
        _ => error.into(),
    }
}

fn trace_of(path: &Path, rank: usize) -> PathBuf {
    let extension = path.extension().map(|known| format!(".{}", known.display()));
    path.with_extension(format!("peer-{rank}{}", extension.unwrap_or_default()))
}
