//! `fabreplay cluster peer`.

use std::net::{IpAddr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, io, thread};

use clap::Args;
use fabreplay_core::cluster::{Peer, Settings};
use fabreplay_core::{Error, Options, Outcome, Report};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::flags::{PlanArgs, VotingFlags};
use crate::cluster::folder;
use crate::cluster::grpc::{Client, Serving};
use crate::cluster::keys::Holder;
use crate::cluster::office::PeersOffice;
use crate::cluster::plan::{Address, Plan};
use crate::exit::Failure;
use crate::judge_flags::JudgeFlags;
use crate::output::{self, cluster::cpu_seconds};

/// Ours, a Kubernetes Indexed Job's, and Slurm's.
const RANK_VARIABLES: [&str; 3] = ["FABREPLAY_RANK", "JOB_COMPLETION_INDEX", "SLURM_PROCID"];
const LOOK_EVERY: Duration = Duration::from_millis(50);
const EXAMPLES: &str = "Examples:
  fabreplay cluster peer plan.toml --rank 0 --store stores
  fabreplay cluster peer plan.toml sparse/peer-2 --rank 2 --store stores";

/// Run one sparse peer of a plan
///
/// With no SOURCE it serves until a feeder has sent it all blocks. With one, it ends when every
/// peer has finished. SIGTERM and Ctrl-C make it save its work and end.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct RunPeer {
    #[command(flatten)]
    plan: PlanArgs,

    /// Full blocks, or this peer's sparse ones [default: what `cluster feed` sends]
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// The cluster's folder, in which this peer's store is peer-RANK
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// Which peer this is [default: $FABREPLAY_RANK, $JOB_COMPLETION_INDEX or $SLURM_PROCID]
    #[arg(long, value_name = "N")]
    rank: Option<usize>,

    /// Listen on this IP address, at the plan's port [default: the plan's address]
    #[arg(long, value_name = "IP")]
    listen: Option<IpAddr>,

    /// Go on answering after SOURCE has ended, until `cluster stop` or a feeder says so
    #[arg(long)]
    stay: bool,

    /// Stop after this block of SOURCE
    #[arg(long, value_name = "N", requires = "sources")]
    through: Option<u64>,

    /// Record this peer's steps, for `fabreplay trace check`; a restart adds to the file
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    /// The process of the `cluster run` that this one ends with. Standard input is then the
    /// listening socket, and the output is the CPU time.
    #[arg(long, value_name = "PID", hide = true)]
    child_of: Option<u32>,

    #[command(flatten)]
    voting: VotingFlags,

    #[command(flatten)]
    judge: JudgeFlags,
}

impl RunPeer {
    pub fn run(self) -> Result<Outcome, Failure> {
        let signal = on_signals()?;
        let (plan, rank) = (self.plan()?, self.rank.map_or_else(rank_from_environment, Ok)?);
        plan.division()?.require_rank(rank)?;
        self.listen.map(|ip| plan.allow_listening_on(ip)).transpose()?;
        let listener = self.listen_at(&plan.peers[rank].address)?;
        let mut options = self.judge.options();
        (options.through, options.trace) = (self.through, self.trace.clone());

        let is_orphan = || self.child_of.is_some_and(|parent| parent != parent_id());
        let must_end = || signal.load(SeqCst) != 0 || is_orphan();
        let run = || self.serve((rank, &listener), &options, &must_end);
        if self.child_of.is_some() {
            let outcome = run()?.map_or(Outcome::Clean, |report| report.outcome());
            return output::print(&cpu_seconds().to_string()).map(|()| outcome);
        }
        let (report, speed) = output::with_progress(&options.progress, run);
        let Some(report) = report? else {
            let text = format!("Peer {rank} is on standby, and has no chaincodes.\n");
            let text = if self.json { "{\"channels\": []}\n" } else { &text };
            return output::print(text).map(|()| Outcome::Clean);
        };
        match (output::print_report(&report, &speed, self.json)?, signal.load(SeqCst) as u8) {
            (Outcome::Incomplete, signal @ 1..) => {
                Err(Failure::signalled(signal, "its work is saved: start it again to go on"))
            }
            (outcome, _) => Ok(outcome),
        }
    }

    fn plan(&self) -> Result<Plan, Failure> {
        self.plan.read()?.in_force(&self.store)
    }

    /// After each move the peer opens again, under the new plan. Calls wait in the socket meanwhile.
    fn serve(
        &self,
        (rank, listener): (usize, &TcpListener),
        options: &Options,
        must_end: &(impl Fn() -> bool + Sync),
    ) -> Result<Option<Report>, Failure> {
        loop {
            let plan = self.plan()?;
            let mut client = Client::new(&plan, Holder::Peer(rank))?;
            client.vote_delay = self.voting.vote_delay();
            let office = PeersOffice { folder: self.store.clone(), plan: plan.clone(), rank };
            let settings = Settings {
                stays: self.stay || self.sources.is_empty(),
                plan_keeper: Some(Arc::new(office)),
                ..self.voting.settings()
            };
            let (division, store) = (plan.division()?, folder::peer(&self.store, rank));
            let (options, client) = (options.clone(), Arc::new(client));
            let peer =
                Peer::open(division, rank, &store, &self.sources, options, settings, client)?;
            let peer = Arc::new(peer);
            let serving = Serving::start(&peer, (&plan, rank), listener)?;
            let report = run_until(&peer, must_end)?;
            drop(serving);
            if !peer.must_open_again() {
                return Ok(report);
            }
            // The store is closed by this thread, once the last answer is given.
            let mut peer = peer;
            while let Err(in_use) = Arc::try_unwrap(peer) {
                thread::sleep(Duration::from_millis(1));
                peer = in_use;
            }
        }
    }

    fn listen_at(&self, address: &Address) -> Result<TcpListener, Failure> {
        let listener = match (self.child_of, self.listen) {
            (Some(_), _) => io::stdin().as_fd().try_clone_to_owned().map(TcpListener::from),
            (None, Some(ip)) => TcpListener::bind((ip, address.port)),
            (None, None) => TcpListener::bind((&*address.host, address.port)),
        };
        listener.map_err(|error| {
            let hint =
                "run this peer on its own host, give it a free port in the plan, or use --listen";
            Failure::new(format!("cannot listen at {address}: {error}"), Some(hint.into()))
        })
    }
}

fn rank_from_environment() -> Result<usize, Failure> {
    let hint =
        || Some(format!("give a number in --rank, or in one of {}", RANK_VARIABLES.join(", ")));
    let found = RANK_VARIABLES.iter().find_map(|name| Some((name, env::var_os(name)?)));
    let (name, value) = found.ok_or_else(|| Failure::new("this peer has no rank", hint()))?;
    let rank = value.to_str().and_then(|text| text.trim().parse().ok());
    rank.ok_or_else(|| Failure::new(format!("{name} is {value:?}, which is no rank"), hint()))
}

/// Holds 0 until SIGTERM or Ctrl-C leaves its number. A second Ctrl-C ends the process at once.
fn on_signals() -> Result<Arc<AtomicUsize>, Failure> {
    use signal_hook::flag::{register, register_conditional_default, register_usize};

    let (flag, is_second) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    register_conditional_default(SIGINT, is_second.clone())
        .and_then(|_| register(SIGINT, is_second))
        .and_then(|_| register_usize(SIGINT, flag.clone(), SIGINT as usize))
        .and_then(|_| register_usize(SIGTERM, flag.clone(), SIGTERM as usize))
        .map_err(|error| Failure::new(format!("cannot listen for signals: {error}"), None))?;
    Ok(flag)
}

fn run_until(peer: &Peer, must_end: impl Fn() -> bool + Send) -> Result<Option<Report>, Error> {
    thread::scope(|threads| {
        let (_running, ended) = mpsc::channel::<()>();
        threads.spawn(move || {
            while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                if must_end() {
                    return peer.release();
                }
            }
        });
        peer.run()
    })
}
