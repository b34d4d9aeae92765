//! `fabreplay generate`.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fabreplay_core::Outcome;
use fabreplay_core::workload::{GenerateError, Output, Settings, Workload, generate};
use indicatif::ProgressBar;

use crate::exit::Failure;
use crate::ordering_flags::{OrderingFlags, duration};
use crate::{output, size};

const EXAMPLES: &str = "\
Examples:
  fabreplay generate smallbank --transactions 100000 --out ledger
  fabreplay generate hot-keys --order reorder --early-abort --out reordered
  fabreplay generate ycsb --skew 1.2 --cross 0.1 --out - | fabreplay replay - --store store";

/// Make a signed ledger that a real peer accepts
///
/// Contracts are simulated on a peer that lags behind, so conflicts arise as they do on a network.
/// The same flags give the same bytes. A flag that is left out takes its value from the workload's
/// paper; docs/generate.md lists them. The ledger's private keys are no secret.
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Generate {
    /// The kind of traffic
    #[arg(value_parser = workload())]
    workload: Workload,

    /// A new or empty folder for an orderer's block files; `-` streams them to standard output
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// How many the clients submit, besides those that set up the channel [default: 10000]
    #[arg(long, value_name = "N")]
    transactions: Option<u64>,

    /// Fixes every key pair and every random choice [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Accounts, records or coins, divided between the chaincodes
    #[arg(long, value_name = "N", help_heading = "Data")]
    keys: Option<usize>,

    /// The size of a value, such as 10 or 1KiB
    #[arg(long, value_name = "SIZE", value_parser = size::parse, help_heading = "Data")]
    value_size: Option<usize>,

    /// The Zipf exponent by which keys are chosen; 0 is uniform
    #[arg(long, value_name = "S", help_heading = "Data")]
    skew: Option<f64>,

    /// Write every key before the traffic starts
    #[arg(long, help_heading = "Data")]
    preload: bool,

    /// How many copies of the contract are deployed
    #[arg(long, value_name = "N", help_heading = "Chaincodes")]
    chaincode_count: Option<usize>,

    /// The share of transactions that also call a second chaincode, from 0 to 1
    #[arg(long, value_name = "SHARE", help_heading = "Chaincodes")]
    cross: Option<f64>,

    /// A weight for each chaincode, such as 8,1,1 [default: even]
    #[arg(long, value_name = "WEIGHTS", value_delimiter = ',', help_heading = "Chaincodes")]
    load: Vec<f64>,

    /// Organisations, each with a peer that endorses
    #[arg(long, alias = "organizations", value_name = "N", help_heading = "Network")]
    organisations: Option<usize>,

    /// How many organisations the policy asks for
    #[arg(long, value_name = "N", help_heading = "Network")]
    endorsements: Option<usize>,

    /// Client certificates, spread over the organisations
    #[arg(long, value_name = "N", help_heading = "Network")]
    clients: Option<usize>,

    /// Transactions a second on the simulated clock
    #[arg(long, value_name = "N", help_heading = "Network")]
    rate: Option<f64>,

    /// How many blocks the endorsers are behind the orderer [default: 1]
    #[arg(long, value_name = "BLOCKS", help_heading = "Network")]
    lag: Option<usize>,

    /// Cut a block at this many transactions
    #[arg(long, value_name = "N", help_heading = "Block cutting")]
    block_transactions: Option<u32>,

    /// Cut a block before it would pass this size, such as 512KiB
    #[arg(long, value_name = "SIZE", value_parser = size::parse, help_heading = "Block cutting")]
    block_bytes: Option<usize>,

    /// Cut a block this long after its first transaction, such as 2s or 250ms
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Block cutting")]
    block_timeout: Option<Duration>,

    /// Cut a block before it would name more different keys than this [default: 16384 with
    /// --order reorder, otherwise no limit]
    #[arg(long, value_name = "N", help_heading = "Block cutting")]
    block_keys: Option<usize>,

    #[command(flatten)]
    ordering: OrderingFlags,

    /// smallbank: the share of transactions that write
    #[arg(long, value_name = "SHARE", help_heading = "For one workload")]
    write_share: Option<f64>,

    /// agreement: use random ids as keys, not rising timestamps
    #[arg(long, help_heading = "For one workload")]
    random_keys: bool,

    /// hot-keys: how many balances a transaction reads, and how many it writes
    #[arg(long, value_name = "N", help_heading = "For one workload")]
    accesses: Option<usize>,

    /// hot-keys: the share of accounts that are hot
    #[arg(long, value_name = "SHARE", help_heading = "For one workload")]
    hot_set: Option<f64>,

    /// hot-keys: the share of reads that go to hot accounts
    #[arg(long, value_name = "SHARE", help_heading = "For one workload")]
    hot_reads: Option<f64>,

    /// hot-keys: the share of writes that go to hot accounts
    #[arg(long, value_name = "SHARE", help_heading = "For one workload")]
    hot_writes: Option<f64>,

    /// fabcoin: have it validated by its own plug-in, which a stock peer lacks
    #[arg(long, help_heading = "For one workload")]
    plugin: bool,
}

fn workload() -> impl TypedValueParser<Value = Workload> {
    PossibleValuesParser::new(Workload::ALL.iter().map(|workload| workload.name())).try_map(
        |name| {
            Workload::ALL
                .iter()
                .copied()
                .find(|known| known.name() == name)
                .ok_or("no such workload")
        },
    )
}

impl Generate {
    pub fn run(self) -> Result<Outcome, Failure> {
        let settings = self.settings().map_err(|error| self.failure(error))?;
        let is_stream = self.out.as_os_str() == "-";
        if is_stream && io::stdout().is_terminal() {
            let hint = "pipe them into `fabreplay replay -`, or give --out a folder";
            return Err(Failure::new("blocks are not text for a terminal", Some(hint.into())));
        }
        let mut stdout = io::stdout();
        let out = if is_stream { Output::Stream(&mut stdout) } else { Output::Folder(&self.out) };
        // The reader of a stream may be drawing a bar of its own.
        let bar =
            if is_stream { ProgressBar::hidden() } else { ProgressBar::new(settings.transactions) };
        let result = generate(&settings, out, |transactions| bar.inc(transactions as u64));
        bar.finish_and_clear();
        match result {
            Ok(summary) if is_stream => {
                _ = io::stderr().write_all(output::generated(&summary).as_bytes())
            }
            Ok(summary) => output::print(&output::generated(&summary))?,
            // The reader has all that it wants, as with `replay - --through N`.
            Err(GenerateError::Output(error)) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => return Err(self.failure(error)),
        }
        Ok(Outcome::Clean)
    }

    fn settings(&self) -> Result<Settings, GenerateError> {
        let mut settings = Settings::new(self.workload);
        // A default gives way to a flag that implies another value.
        if !self.load.is_empty() {
            settings.chaincode_count = self.load.len();
        }
        if self.chaincode_count.unwrap_or(settings.chaincode_count) == 1 {
            settings.cross = 0.0;
        }
        settings.endorsements = settings.endorsements.min(self.organisations.unwrap_or(usize::MAX));

        macro_rules! take {
            ($($flag:ident)+) => {$(
                if let Some(value) = self.$flag {
                    settings.check_applies(stringify!($flag)).map_err(GenerateError::Setting)?;
                    settings.$flag = value;
                }
            )+};
        }
        take!(transactions seed keys value_size skew chaincode_count cross organisations);
        take!(endorsements clients rate lag write_share accesses hot_set hot_reads hot_writes);
        settings.load.clone_from(&self.load);
        settings.preload = self.preload;
        settings.random_keys = self.random_keys;
        settings.plugin = self.plugin;
        settings.block_keys = self.block_keys;
        settings.order = self.ordering.order;
        settings.early_abort = self.ordering.early_abort;
        let block = &mut settings.block;
        block.transactions = self.block_transactions.unwrap_or(block.transactions);
        block.bytes = self.block_bytes.unwrap_or(block.bytes);
        block.timeout = self.block_timeout.unwrap_or(block.timeout);
        Ok(settings)
    }

    fn failure(&self, error: GenerateError) -> Failure {
        match error {
            GenerateError::Setting(error) => {
                let flag = error.setting.replace(['_', '.'], "-");
                let hint = "`fabreplay generate --help` describes each flag";
                Failure::new(format!("--{flag} {}", error.problem), Some(hint.into()))
            }
            GenerateError::Output(error) if self.out.as_os_str() == "-" => {
                Failure::new(format!("cannot write to standard output: {error}"), None)
            }
            GenerateError::Output(error) => {
                let error =
                    if self.out.is_file() { "it is a file".into() } else { error.to_string() };
                let hint =
                    "give --out a new or empty folder that you may write to, with room in it";
                Failure::new(format!("cannot write to {:?}: {error}", self.out), Some(hint.into()))
            }
            error => Failure::new(error, Some("please report this, with the command line".into())),
        }
    }
}
