//! What to generate: the workloads, their defaults, and which settings go together.

use std::fmt;
use std::time::Duration;

use crate::ordering::{BatchLimits, Order};

/// A kind of traffic. `docs/generate.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// Six banking operations on accounts with two balances.
    Smallbank,
    /// Reads and rewrites two large records.
    Ycsb,
    /// Moves money between two accounts.
    Transfer,
    /// Inserts large JSON documents.
    Agreement,
    /// Reads and writes several balances, of which a few are popular.
    HotKeys,
    /// Mints and spends coins.
    Fabcoin,
    /// Valid and invalid transactions of every kind, at high contention.
    Mixed,
}

impl Workload {
    /// Every workload.
    pub const ALL: &[Self] = {
        use Workload::*;
        &[Smallbank, Ycsb, Transfer, Agreement, HotKeys, Fabcoin, Mixed]
    };

    /// Its name, which is also that of its channel.
    pub fn name(self) -> &'static str {
        match self {
            Self::Smallbank => "smallbank",
            Self::Ycsb => "ycsb",
            Self::Transfer => "transfer",
            Self::Agreement => "agreement",
            Self::HotKeys => "hot-keys",
            Self::Fabcoin => "fabcoin",
            Self::Mixed => "mixed",
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Everything that decides the bytes of a generated ledger. Start from [`Settings::new`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The kind of traffic.
    pub workload: Workload,
    /// Fixes every key pair and every random choice.
    pub seed: u64,
    /// How many the clients submit, not counting those that set up or configure the channel.
    pub transactions: u64,
    /// Accounts, records or coins, divided evenly between the chaincodes.
    pub keys: usize,
    /// The bytes in a value.
    pub value_size: usize,
    /// The exponent of the Zipf distribution from which keys are chosen. Zero is uniform.
    pub skew: f64,
    /// Write every key before the traffic starts. Otherwise a key is absent until first written.
    pub preload: bool,
    /// How many copies of the contract are deployed.
    pub chaincode_count: usize,
    /// The share of transactions that also call a second chaincode.
    pub cross: f64,
    /// The relative load on each chaincode. Empty is even.
    pub load: Vec<f64>,
    /// Application organisations.
    pub organisations: usize,
    /// How many organisations the policy asks for, and how many endorse.
    pub endorsements: usize,
    /// Client certificates, spread over the organisations.
    pub clients: usize,
    /// Transactions per second on the simulated clock.
    pub rate: f64,
    /// How many of the newest blocks the endorsers have not yet committed.
    pub lag: usize,
    /// When blocks are cut.
    pub block: BatchLimits,
    /// Also cut a block before it would name more different keys than this. Reordering has a limit
    /// of 16,384 unless one is set here.
    pub block_keys: Option<usize>,
    /// How the orderer arranges each block.
    pub order: Order,
    /// Drop a transaction as soon as an endorser or the orderer sees that its reads are out of date.
    pub early_abort: bool,
    /// Smallbank: the share of transactions that write.
    pub write_share: f64,
    /// Agreement: use random ids as keys, not rising timestamps.
    pub random_keys: bool,
    /// Hot keys: how many balances a transaction reads, and how many it writes.
    pub accesses: usize,
    /// Hot keys: the share of accounts that are hot.
    pub hot_set: f64,
    /// Hot keys: the chance that a read is of a hot account.
    pub hot_reads: f64,
    /// Hot keys: the chance that a write is to a hot account.
    pub hot_writes: f64,
    /// Fabcoin: name its own validation plug-in in the definition. A stock peer lacks it.
    pub plugin: bool,
}

/// A setting that is out of range, or does not go with another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{setting} {problem}")]
#[non_exhaustive]
pub struct SettingError {
    /// The field of [`Settings`], such as `cross` or `block.bytes`.
    pub setting: &'static str,
    /// What is wrong with it, as the rest of a sentence.
    pub problem: String,
}

/// Each bound keeps a slip of the finger from exhausting memory or the simulated clock.
const MAX_KEYS: usize = 100_000_000;
const MAX_VALUE_BYTES: usize = 8 << 20;
const MAX_CHAINCODES: usize = 1000;
const MAX_ORGANISATIONS: usize = 100;
const MAX_CLIENTS: usize = 1_000_000;
const MAX_ACCESSES: usize = 1000;
const MAX_LAG: usize = 1000;
/// A peer takes no message of more than 100 MiB.
const MAX_BLOCK_BYTES: usize = 96 << 20;

impl Settings {
    /// The workload as its paper ran it.
    pub fn new(workload: Workload) -> Self {
        let base = Self {
            workload,
            seed: 0,
            transactions: 10_000,
            keys: 100_000,
            value_size: 10,
            skew: 0.0,
            preload: false,
            chaincode_count: 1,
            cross: 0.0,
            load: Vec::new(),
            organisations: 4,
            endorsements: 2,
            clients: 8,
            rate: 2048.0,
            lag: 1,
            block: BatchLimits::default(),
            block_keys: None,
            order: Order::Arrival,
            early_abort: false,
            write_share: 5.0 / 6.0,
            random_keys: false,
            accesses: 8,
            hot_set: 0.01,
            hot_reads: 0.4,
            hot_writes: 0.1,
            plugin: false,
        };
        let block = |transactions, mebibytes: usize, seconds| BatchLimits {
            transactions,
            bytes: mebibytes << 20,
            timeout: Duration::from_secs(seconds),
        };
        match workload {
            Workload::Smallbank => Self { chaincode_count: 8, ..base },
            Workload::Ycsb => Self { chaincode_count: 8, value_size: 1024, skew: 0.5, ..base },
            Workload::Transfer => Self { endorsements: 1, ..base },
            Workload::Agreement => Self {
                value_size: 2730,
                organisations: 2,
                endorsements: 1,
                rate: 878.0,
                block: block(1200, 16, 3),
                ..base
            },
            Workload::HotKeys => Self {
                keys: 10_000,
                organisations: 2,
                clients: 4,
                block: block(1024, 2, 1),
                ..base
            },
            Workload::Fabcoin => Self {
                organisations: 5,
                endorsements: 1,
                rate: 3560.0,
                block: block(10_000, 2, 2),
                ..base
            },
            Workload::Mixed => Self {
                keys: 48,
                chaincode_count: 3,
                cross: 0.2,
                organisations: 3,
                block: block(25, 2, 2),
                ..base
            },
        }
    }

    /// Refuses what cannot be generated, and a setting that the workload would ignore.
    pub fn check(&self) -> Result<(), SettingError> {
        self.check_relevance()?;
        self.check_ranges()?;
        self.check_combinations()
    }

    /// Refuses a setting, named as its field is, that the workload would ignore.
    pub fn check_applies(&self, setting: &'static str) -> Result<(), SettingError> {
        use Workload::*;
        let applies = match setting {
            "keys" => self.workload != Agreement,
            "value_size" | "cross" => self.workload != Fabcoin,
            "skew" => matches!(self.workload, Smallbank | Ycsb | Transfer | Mixed),
            "preload" => matches!(self.workload, Smallbank | Ycsb | Transfer | HotKeys),
            "write_share" => self.workload == Smallbank,
            "random_keys" => self.workload == Agreement,
            "accesses" | "hot_set" | "hot_reads" | "hot_writes" => self.workload == HotKeys,
            "plugin" => self.workload == Fabcoin,
            _ => true,
        };
        require(applies, setting, || format!("does not apply to {}", self.workload))
    }

    fn check_relevance(&self) -> Result<(), SettingError> {
        let usual = Self::new(self.workload);
        macro_rules! if_changed {
            ($($setting:ident)+) => {$(
                if self.$setting != usual.$setting {
                    self.check_applies(stringify!($setting))?;
                }
            )+};
        }
        if_changed!(keys value_size cross skew preload write_share random_keys);
        if_changed!(accesses hot_set hot_reads hot_writes plugin);
        Ok(())
    }

    fn check_ranges(&self) -> Result<(), SettingError> {
        within("keys", self.keys, 1, MAX_KEYS)?;
        within("value_size", self.value_size, 1, MAX_VALUE_BYTES)?;
        within("skew", self.skew, 0.0, 100.0)?;
        within("chaincode_count", self.chaincode_count, 1, MAX_CHAINCODES)?;
        within("cross", self.cross, 0.0, 1.0)?;
        self.load.iter().try_for_each(|&weight| within("load", weight, 1e-6, 1e9))?;
        within("organisations", self.organisations, 1, MAX_ORGANISATIONS)?;
        within("clients", self.clients, 1, MAX_CLIENTS)?;
        within("rate", self.rate, 0.001, 1e9)?;
        within("lag", self.lag, 0, MAX_LAG)?;
        within("block.transactions", self.block.transactions, 1, u32::MAX)?;
        within("block.bytes", self.block.bytes, 1, MAX_BLOCK_BYTES)?;
        self.block_keys.map_or(Ok(()), |keys| within("block_keys", keys, 1, MAX_KEYS))?;
        let timeouts = Duration::from_millis(1)..=Duration::from_secs(86_400);
        require(timeouts.contains(&self.block.timeout), "block.timeout", || {
            format!("must be from a millisecond to a day, not {:?}", self.block.timeout)
        })?;
        within("write_share", self.write_share, 0.0, 1.0)?;
        within("accesses", self.accesses, 1, MAX_ACCESSES)?;
        within("hot_set", self.hot_set, 0.0, 1.0)?;
        within("hot_reads", self.hot_reads, 0.0, 1.0)?;
        within("hot_writes", self.hot_writes, 0.0, 1.0)
    }

    fn check_combinations(&self) -> Result<(), SettingError> {
        let Self { chaincode_count: chaincodes, organisations, endorsements, .. } = *self;
        require((1..=organisations).contains(&endorsements), "endorsements", || {
            format!("must be from 1 to the {organisations} organisations, not {endorsements}")
        })?;
        require(self.cross == 0.0 || chaincodes > 1, "cross", || {
            "must be 0 unless the chaincode count is 2 or more".into()
        })?;
        require([0, chaincodes].contains(&self.load.len()), "load", || {
            format!("has {} weights for {chaincodes} chaincodes; give one each", self.load.len())
        })?;
        let least = chaincodes * if self.workload == Workload::HotKeys { self.accesses } else { 2 };
        require(self.keys >= least, "keys", || {
            format!("must be at least {least}: {} for each chaincode", least / chaincodes)
        })?;
        let shares = [self.hot_reads, self.hot_writes];
        require(self.hot_set > 0.0 || shares == [0.0; 2], "hot_set", || {
            "must be above 0 unless no read or write is hot".into()
        })?;
        require(self.hot_set < 1.0 || shares == [1.0; 2], "hot_set", || {
            "must be below 1 unless every read and write is hot".into()
        })?;
        // Workloads that write more values at once get smaller ones, so that a block holds them.
        let (values, smallest) = match self.workload {
            Workload::HotKeys => (self.accesses, 1),
            Workload::Agreement => (1, super::contracts::SMALLEST_AGREEMENT),
            Workload::Mixed => (4, 1),
            _ => (1, 1),
        };
        within("value_size", self.value_size, smallest, MAX_VALUE_BYTES / values)
    }

    /// The names under which the contract is deployed.
    pub(super) fn chaincodes(&self) -> Vec<String> {
        (0..self.chaincode_count).map(|index| format!("{}{index}", self.workload)).collect()
    }

    /// The number of keys that fall to one chaincode.
    pub(super) fn keys_of(&self, chaincode: usize) -> usize {
        self.keys / self.chaincode_count + usize::from(chaincode < self.keys % self.chaincode_count)
    }
}

fn require(
    holds: bool,
    setting: &'static str,
    problem: impl FnOnce() -> String,
) -> Result<(), SettingError> {
    if holds { Ok(()) } else { Err(SettingError { setting, problem: problem() }) }
}

fn within<T: PartialOrd + fmt::Display>(
    setting: &'static str,
    value: T,
    least: T,
    most: T,
) -> Result<(), SettingError> {
    require(least <= value && value <= most, setting, || {
        format!("must be from {least} to {most}, not {value}")
    })
}
