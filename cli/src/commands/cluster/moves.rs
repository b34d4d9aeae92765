//! `fabreplay cluster move`.

use std::fs::File;
use std::path::{self, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use clap::{ArgGroup, Args};
use fabreplay_core::cluster::{MoveEnd, Order};
use fabreplay_core::{Error, Outcome};

use crate::cluster::folder;
use crate::cluster::orders::{Filed, Orders};
use crate::cluster::plan::{Address, Plan};
use crate::exit::Failure;
use crate::output::{self, moved::Watch};
use crate::run_flags::chaincode_name;
use crate::size;

const LOOK_EVERY: Duration = Duration::from_millis(10);
const EXAMPLES: &str = "Examples:
  fabreplay cluster move stores assets,payments --to new --state-only
  fabreplay cluster move stores --from 2 --to 0       # retires peer 2
  fabreplay cluster move stores                       # watches the move under way";

/// Hand chaincodes to another peer, which may be new, while the cluster keeps committing
///
/// The cluster's feeder makes the move, and goes on with it after any crash. This command orders
/// it and shows its progress. The exit status is 3 if it is left for the cluster's next run.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").args(["chaincodes", "from"]).requires("to"))]
pub struct Move {
    /// The --store of `cluster run` or `cluster feed`
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Chaincodes of one peer
    #[arg(value_name = "A,B", value_delimiter = ',', value_parser = chaincode_name)]
    chaincodes: Vec<String>,

    /// Move all that this peer has, which retires it
    #[arg(long, value_name = "RANK")]
    from: Option<usize>,

    /// The peer that takes them: a rank, or `new`
    #[arg(long, value_name = "RANK|new", requires = "what", value_parser = parse_taker)]
    to: Option<Taker>,

    /// Where the new peer will listen [default under `cluster run`: a port on loopback]
    #[arg(long, value_name = "HOST:PORT", requires = "to")]
    #[arg(value_parser = |text: &str| Address::try_from(text.to_owned()))]
    address: Option<Address>,

    /// Leave the history out; the giver drops it all the same
    #[arg(long, requires = "to")]
    state_only: bool,

    /// Withdraw the move under way; after its hand-over, this gives up only the history
    #[arg(long, conflicts_with = "what")]
    cancel: bool,

    /// Record the move, for `fabreplay trace check`
    #[arg(long, value_name = "FILE", requires = "to")]
    trace: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    /// How much is sent at a time [default: 4MiB]
    #[arg(long, value_name = "SIZE", requires = "to", help_heading = "Tuning")]
    #[arg(value_parser = parse_page_size)]
    page_size: Option<usize>,

    /// The feeder names each phase in DIR/move.pause, and waits until that file is removed.
    #[arg(long, requires = "to", hide = true)]
    stepwise: bool,
}

#[derive(Clone, Copy)]
enum Taker {
    Rank(usize),
    New,
}

fn parse_taker(text: &str) -> Result<Taker, &'static str> {
    let rank = || text.parse().map(Taker::Rank).map_err(|_| "give a peer's rank, or `new`");
    if text == "new" { Ok(Taker::New) } else { rank() }
}

fn parse_page_size(text: &str) -> Result<usize, String> {
    let bytes = Some(size::parse(text)?).filter(|bytes| (1..=256 << 20).contains(bytes));
    bytes.ok_or("give a size from 1 byte to 256MiB".into())
}

impl Move {
    pub fn run(self) -> Result<Outcome, Failure> {
        let (orders, start) = (Orders(self.folder.clone()), Instant::now());
        let order = match self.to {
            Some(taker) => self.place(&orders, taker)?,
            None => {
                let hint = "name the chaincodes to move, and the peer that takes them with --to";
                let none = || {
                    Failure::new(
                        format!("{:?} has no move under way", self.folder),
                        Some(hint.into()),
                    )
                };
                orders.pending().map_err(plain)?.ok_or_else(none)?.order
            }
        };
        if self.cancel {
            orders.cancel(&order).map_err(plain)?;
        }
        let mut watch = Watch::new();
        let news = loop {
            let (is_attended, news) = (orders.is_attended(), orders.news_of(&order));
            match news {
                Some(news) if news.end.is_some() => break Some(news),
                _ if !is_attended => break None,
                Some(news) => watch.show(&news.progress),
                None => {}
            }
            thread::sleep(LOOK_EVERY);
        };
        drop(watch);
        for name in news.iter().flat_map(|news| &news.progress.without_keys) {
            output::warn(&format!("chaincode {name:?} has no keys so far: is the name right?"));
        }
        let outcome = match news.as_ref().and_then(|news| news.end.as_ref()) {
            Some(MoveEnd::Failed(why)) => {
                let cause = format!("nothing has moved: {}", output::escaped(why));
                return Err(Failure::new(
                    cause,
                    Some("mend that, and order the move again".into()),
                ));
            }
            Some(MoveEnd::Done) => Outcome::Clean,
            Some(MoveEnd::Cancelled) if self.cancel => Outcome::Clean,
            _ => Outcome::Incomplete,
        };
        let is_withdrawn = orders.is_cancelled(&order);
        let told = (news.as_ref(), is_withdrawn);
        output::print(&output::moved::describe(&order, told, start.elapsed(), self.json))?;
        Ok(outcome)
    }

    fn place(&self, orders: &Orders, taker: Taker) -> Result<Order, Failure> {
        let busy = || {
            let hint = "watch it with `cluster move DIR`, or withdraw it with --cancel";
            Failure::new("another move is under way", Some(hint.into()))
        };
        if !self.folder.is_dir() {
            let hint = "name the --store of `cluster run` or `cluster feed`, and not a plan";
            return Err(Failure::new(format!("{:?} is no folder", self.folder), Some(hint.into())));
        } else if !folder::plan(&self.folder).exists() {
            let hint = "start `cluster run` or `cluster feed` with it as --store";
            let cause = format!("no cluster has run in {:?}", self.folder);
            return Err(Failure::new(cause, Some(hint.into())));
        } else if orders.pending().map_err(plain)?.is_some() {
            return Err(busy());
        }
        let plan = Plan::read(&self.folder)?;
        let division = plan.division()?;
        let taker = match taker {
            Taker::Rank(rank) if self.address.is_some() => {
                let cause = format!("the plan has the address of peer {rank}");
                return Err(Failure::new(cause, Some("give --address only with --to new".into())));
            }
            Taker::Rank(rank) => division.require_rank(rank).map(|()| rank)?,
            Taker::New => plan.peers.len(),
        };
        self.address.clone().map(|address| plan.with_standby(address)).transpose()?;
        let mut order = match self.from {
            Some(giver) => Order::of_peer(&division, giver, taker)?,
            None => Order::of_chaincodes(&division, &self.chaincodes, taker)?,
        };
        order.with_history = !self.state_only;
        order.page_bytes = self.page_size.unwrap_or(order.page_bytes);
        if let Some(path) = &self.trace {
            let created = File::create_new(path).and_then(|_| path::absolute(path));
            order.trace =
                Some(created.map_err(|cause| Error::Output { path: path.clone(), cause })?);
        }
        let address = self.address.as_ref().or(plan.peers.get(taker).map(|peer| &peer.address));
        let address = address.map(Address::to_string);
        let filed = Filed { order, address, is_stepwise: self.stepwise };
        if orders.place(&filed).map_err(plain)? { Ok(filed.order) } else { Err(busy()) }
    }
}

fn plain(cause: String) -> Failure {
    Failure::new(cause, None)
}
