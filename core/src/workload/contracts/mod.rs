//! The papers' applications. Each is a contract, and the clients' choice of calls to it.

mod agreement;
mod balances;
pub mod fabcoin;
mod hot_keys;
mod smallbank;
mod transfer;
mod ycsb;

pub(super) use agreement::SMALLEST_AGREEMENT;

use super::network::Draft;
use super::random::Random;
use super::simulation::{Contract, Simulated, StateReader};
use super::{Settings, Workload};
use crate::rules::STANDARD_PLUGIN;

/// Keeps a transaction that opens keys near the size of an ordinary block.
const PRELOAD_BYTES: usize = 256 << 10;
const PRELOAD_KEYS: usize = 1000;

/// The clients of one chaincode.
pub(super) trait Caller {
    /// The arguments of the next call, which will go out in `draft`.
    fn call(
        &mut self,
        random: &mut Random,
        draft: &Draft,
        state: &dyn StateReader,
    ) -> Simulated<Vec<String>>;
}

pub(super) struct Application {
    pub contract: Box<dyn Contract>,
    /// One for each chaincode.
    pub callers: Vec<Box<dyn Caller>>,
    /// For each chaincode, the calls that must be committed before its traffic starts.
    pub setup: Vec<Vec<Vec<String>>>,
    pub plugin: &'static str,
    /// About how many keys of a chaincode may be read after they were written.
    pub live_keys: usize,
}

impl Application {
    /// `None` for `mixed`, which is more than an application.
    pub fn of(settings: &Settings) -> Option<Self> {
        Some(match settings.workload {
            Workload::Smallbank => smallbank::application(settings),
            Workload::Ycsb => ycsb::application(settings),
            Workload::Transfer => transfer::application(settings),
            Workload::Agreement => agreement::application(settings),
            Workload::HotKeys => hot_keys::application(settings),
            Workload::Fabcoin => fabcoin::application(settings),
            Workload::Mixed => return None,
        })
    }

    /// `caller` is given the number of keys that its chaincode has.
    fn new<C: Caller + 'static>(
        settings: &Settings,
        contract: impl Contract + 'static,
        caller: impl Fn(usize) -> C,
    ) -> Self {
        let keys = (0..settings.chaincode_count).map(|index| settings.keys_of(index));
        Self {
            contract: Box::new(contract),
            callers: keys.clone().map(|keys| Box::new(caller(keys)) as Box<dyn Caller>).collect(),
            setup: keys.map(|keys| preload(settings, keys)).collect(),
            plugin: STANDARD_PLUGIN,
            live_keys: settings.keys_of(0),
        }
    }
}

/// If the settings ask for it, calls `open FIRST END` that between them cover all keys.
fn preload(settings: &Settings, keys: usize) -> Vec<Vec<String>> {
    let step = (PRELOAD_BYTES / settings.value_size).clamp(1, PRELOAD_KEYS);
    let open = |first: usize| call("open", &[first, keys.min(first + step)]);
    (0..if settings.preload { keys } else { 0 }).step_by(step).map(open).collect()
}

fn call(function: &str, numbers: &[usize]) -> Vec<String> {
    [function.into()].into_iter().chain(numbers.iter().map(usize::to_string)).collect()
}
