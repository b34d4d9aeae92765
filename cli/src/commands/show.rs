//! `fabreplay show`.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::{ArgGroup, Args};
use fabreplay_core::inspect::{self, Chain, Fields, Target, Value};
use fabreplay_core::{Error, Outcome};

use crate::chain_flags::{ChainFlags, ask};
use crate::exit::Failure;
use crate::output::{self, facts};

const EXAMPLES: &str = "Examples:
  fabreplay show /var/hyperledger/production --no-replay
  fabreplay show fetched.block --block
  fabreplay show store --tx 9f2c41 --json
  fabreplay show store --config --at 120";

/// The flags whose answer can be as of any block.
const DATED: [&str; 3] = ["config", "definitions", "certificates"];
/// What fits on a line of a terminal. JSON has the rest.
const CERTIFICATE_COLUMNS: [&str; 6] =
    ["not_after", "expired", "msps", "roles", "last_signed_in", "name"];

/// Look inside a ledger: channels, blocks, transactions, configuration, chaincodes, certificates
///
/// With no flag to say what, it lists the channels and their heights.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").args(["block", "tx"]).args(DATED))]
#[command(group = ArgGroup::new("dated").args(DATED))]
pub struct Show {
    /// A store, or blocks (data folders, block files, single blocks, archives)
    #[arg(required = true, value_name = "LEDGER")]
    paths: Vec<PathBuf>,

    /// A block, with its computed hashes [default: the last]
    #[arg(long, value_name = "N")]
    block: Option<Option<u64>>,

    /// A transaction, fully decoded: BLOCK:INDEX, an id, or the beginning of one
    #[arg(long, value_name = "TX")]
    tx: Option<String>,

    /// The channel's configuration, and what each update changed
    #[arg(long)]
    config: bool,

    /// The chaincode definitions
    #[arg(long)]
    definitions: bool,

    /// The certificates in the configuration and those that signed, by expiry date
    #[arg(long)]
    certificates: bool,

    /// As of this block [default: the last]
    #[arg(long, value_name = "N", requires = "dated", conflicts_with_all = ["block", "tx"])]
    at: Option<u64>,

    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: ChainFlags,
}

impl Show {
    pub fn run(self) -> Result<Outcome, Failure> {
        let target = self.tx.as_deref().map(Target::from);
        let is_overview = !(self.block.is_some()
            || target.is_some()
            || self.config
            || self.definitions
            || self.certificates);
        let (mut answer, warnings) = if is_overview {
            self.channels()?
        } else {
            let through =
                self.at.or(self.block.flatten()).or(target.as_ref().and_then(Target::block));
            let chain = self.flags.open(&self.paths, through)?;
            let (answer, warnings) = ask(&chain, || self.answer(&chain, target.as_ref()))?;
            (
                [vec![("channel".into(), Value::Text(chain.channel().into()))], answer].concat(),
                warnings,
            )
        };
        if self.json {
            answer.push(("warnings".into(), facts::sentences(&warnings)));
        }
        facts::print(&answer, self.json).map(|()| Outcome::Clean)
    }

    fn channels(&self) -> Result<(Fields, Vec<String>), Failure> {
        let check = !self.flags.no_replay;
        let overview = self
            .flags
            .ledger
            .open_by(None, |options| inspect::overview(&self.paths, options, check))?;
        let caveats = overview.reports.iter().flat_map(|report| {
            output::caveats(report)
                .into_iter()
                .map(|it| format!("channel {:?}: {it}", report.channel))
        });
        let warnings: Vec<_> = caveats.chain(overview.warnings).collect();
        warnings.iter().for_each(|warning| output::warn(warning));
        self.flags.ledger.require_pins(overview.reports.iter().all(|report| report.pins_hold()))?;
        Ok((vec![("channels".into(), facts::list_of(overview.channels))], warnings))
    }

    fn answer(&self, chain: &Chain, target: Option<&Target>) -> Result<Fields, Error> {
        let (name, mut items) = match (self.block, target) {
            (Some(number), _) => return chain.block(number),
            _ if self.config => return chain.configuration(self.at),
            (_, Some(target)) => ("transactions", chain.transactions(target)?),
            _ if self.definitions => ("definitions", chain.definitions(self.at)?),
            _ => ("certificates", chain.certificates(self.at, SystemTime::now())?),
        };
        if self.certificates && !self.json {
            let place = |name: &str| CERTIFICATE_COLUMNS.iter().position(|column| *column == name);
            for fields in &mut items {
                fields.retain(|(name, _)| place(name).is_some());
                fields.sort_by_key(|(name, _)| place(name));
            }
        }
        let none = (items.is_empty() && !self.json).then(|| Value::Text("none".into()));
        Ok(vec![(name.into(), none.unwrap_or_else(|| facts::list_of(items)))])
    }
}
