//! `fabreplay cluster run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{self, Path, PathBuf};
use std::{fs, process};

use clap::Args;
use fabreplay_core::cluster::{ClusterError, Division, FeederKey, Survey, conduct};
use fabreplay_core::{Error, Options, Outcome};
use tempfile::NamedTempFile;

use super::flags::{Blocks, VotingFlags, one_channel};
use crate::cluster::folder;
use crate::cluster::grpc::Client;
use crate::cluster::keys::Holder;
use crate::cluster::plan::{Address, Plan};
use crate::cluster::supervisor::{Life, Supervisor};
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
    /// and so on
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    #[command(flatten)]
    voting: VotingFlags,

    #[command(flatten)]
    judge: JudgeFlags,
}

impl Run {
    pub fn run(self) -> Result<Outcome, Failure> {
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
            (plan.tls, plan.keys) = (true, keys.map(|keys| path::absolute(&keys).unwrap_or(keys)));
        }
        self.publish(&plan)?;

        let judge = self.judge.shared_by(division.peers() + 1);
        let (options, client) = (self.options(&judge), Client::new(&plan, Holder::Feeder)?);
        let peers = sockets.into_iter().zip((0..).map(|rank| self.arguments(rank, &judge)));
        let key = Some(&key).filter(|_| self.blocks == Blocks::Sparse);
        let (sources, store) = (&self.source.sources, folder::feeder(&self.store));
        let ((conducted, lives), speed) = output::with_progress(&options.progress, || {
            Supervisor::with_peers(&client, peers.collect(), |peers| {
                conduct(&division, sources, &store, key, &options, &self.voting.settings(), peers)
            })
        });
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
        self.plan.clone().or(last).map(|path| Plan::read(&path)).transpose()
    }

    fn divide(&self, plan: Option<&Plan>, options: &Options) -> Result<Division, Failure> {
        let stored =
            match Division::of_stores(&folder::peers(&self.store), options.channel.as_deref()) {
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
        match self.peers.filter(|&wanted| wanted != division.peers()) {
            Some(wanted) => Err(Failure::new(
                format!("the cluster has {} peers, and not {wanted}", division.peers()),
                Some("leave out --peers, or use a new folder and no plan".into()),
            )),
            None => Ok(division),
        }
    }

    /// For the peers, and for `cluster status`.
    fn publish(&self, plan: &Plan) -> Result<(), Error> {
        let path = folder::plan(&self.store);
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.store)?;
            let mut file = NamedTempFile::new_in(&self.store)?;
            file.write_all(plan.to_toml(&[]).as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|cause| Error::Output { path: path.clone(), cause })
    }

    fn arguments(&self, rank: usize, judge: &JudgeFlags) -> Vec<OsString> {
        let mut arguments = ["cluster", "peer", "--stay"].map(OsString::from).to_vec();
        arguments.push(argument("rank", rank.to_string()));
        arguments.push(argument("child-of", process::id().to_string()));
        arguments.push(argument("store", &self.store));
        arguments.extend(self.trace.as_ref().map(|path| argument("trace", trace_of(path, rank))));
        arguments.extend([self.voting.arguments(), judge.arguments()].concat());
        // Full blocks need not pass through the feeder, unless they come from a pipe.
        let is_on_disk =
            |path: &PathBuf| path != Path::new("-") && (path.is_file() || path.is_dir());
        let reads = self.blocks == Blocks::Full && self.source.sources.iter().all(is_on_disk);
        let through = self.source.through.filter(|_| reads);
        arguments.extend(through.map(|block| argument("through", block.to_string())));
        arguments.extend(["--".into(), folder::plan(&self.store).into()]);
        arguments.extend(self.source.sources.iter().filter(|_| reads).map(Into::into));
        arguments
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

fn listen() -> Result<(TcpListener, Address), Failure> {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|socket| socket.local_addr().map(|at| (socket, Address::loopback(at.port()))));
    bound.map_err(|error| Failure::new(format!("cannot listen on loopback: {error}"), None))
}

fn trace_of(path: &Path, rank: usize) -> PathBuf {
    let extension = path.extension().map(|known| format!(".{}", known.display()));
    path.with_extension(format!("peer-{rank}{}", extension.unwrap_or_default()))
}
