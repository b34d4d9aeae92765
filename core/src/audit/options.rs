//! What a caller can ask of a run, and see of it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fabreplay_crypto::Mode;

use super::Scope;
use crate::engine::Engine;
use crate::ledger::{Hash, StateDb};
use crate::meters::Meters;
use crate::rules::{Filter, Plugins};
use crate::store::BlockInfo;

/// The settings of a replay or an audit. Start from the default and assign to its fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The only channel to work on. By default, every channel that is found.
    pub channel: Option<String>,
    /// The last block to work on.
    pub through: Option<u64>,
    /// Block hashes that are known from elsewhere. They need a single channel.
    pub expect: Vec<Pin>,
    /// The folder of a Fabric snapshot to start from. It decides the channel.
    pub from_snapshot: Option<PathBuf>,
    /// The hash that the snapshot at the start must have. It needs a single channel.
    pub expect_snapshot: Option<Hash>,
    /// The peers' state database. By default the store's, or else the snapshot's, or else LevelDB.
    pub state_db: Option<StateDb>,
    /// Makes this a sparse peer, which judges and stores only these chaincodes. By default, those
    /// that the store has, or else all.
    pub chaincodes: Option<Vec<String>>,
    /// Makes a replay apply each transaction by its recorded flag, and check none of its signatures.
    /// Once a flag is trusted the result is never clean, and the store keeps that mark. An audit
    /// refuses it.
    pub trust_recorded: bool,
    /// Holds the state of each copy that is not kept in memory, in place of a temporary folder.
    /// The run fails if it outgrows `memory_bytes`.
    pub in_memory: bool,
    /// How the work is ordered.
    pub engine: Engine,
    /// Whose arithmetic checks hashes and signatures.
    pub crypto: Mode,
    /// The number of workers. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The budget for caches, tables and blocks in flight. The process needs some more.
    pub memory_bytes: usize,
    /// Where to write each transaction's code, as a table. It needs a single channel.
    pub verdicts: Option<PathBuf>,
    /// Where to record the pipeline's steps, for checking against its TLA+ model.
    pub trace: Option<PathBuf>,
    /// A file to keep up to date with the run's own figures, in Prometheus's text format.
    pub metrics: Option<PathBuf>,
    /// Takes the same figures, for the command line.
    #[doc(hidden)]
    pub meters: Option<Arc<Meters>>,
    /// The validation plug-ins that can be run.
    pub plugins: Plugins,
    /// Kept up to date during the run, for another thread to watch.
    pub progress: Arc<Progress>,
    /// A cluster's word, in place of `chaincodes`.
    pub(crate) scope: Option<Scope>,
}

impl Options {
    /// What the run is to hold, unless that is left to the store.
    pub(super) fn scope(&self) -> Option<Scope> {
        self.scope.clone().or_else(|| Some(Scope::Sparse(Filter::only(self.chaincodes.as_ref()?))))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            channel: None,
            through: None,
            expect: Vec::new(),
            from_snapshot: None,
            expect_snapshot: None,
            state_db: None,
            chaincodes: None,
            scope: None,
            trust_recorded: false,
            in_memory: false,
            engine: Engine::default(),
            crypto: Mode::default(),
            threads: None,
            memory_bytes: 1 << 30,
            verdicts: None,
            trace: None,
            metrics: None,
            meters: None,
            plugins: Plugins::default(),
            progress: Arc::default(),
        }
    }
}

/// The hash that a block must have. It parses from `BLOCK:HASH`, in hex or base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin {
    /// The block's number.
    pub block: u64,
    /// The hash of its header.
    pub hash: Hash,
}

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (block, hash) = text.trim().split_once(':').ok_or("write it as BLOCK:HASH")?;
        let block = block.parse().map_err(|_| format!("{block:?} is not a block number"))?;
        Ok(Self { block, hash: parse_hash(hash)? })
    }
}

/// Reads a hash in hexadecimal, or in the base64 that `peer channel getinfo` prints.
pub fn parse_hash(text: &str) -> Result<Hash, String> {
    use base64::Engine;

    let text = text.trim();
    let bytes = hex::decode(text).ok().filter(|bytes| bytes.len() == size_of::<Hash>());
    let bytes = bytes.or_else(|| base64::engine::general_purpose::STANDARD.decode(text).ok());
    let hash = bytes.and_then(|bytes| bytes.try_into().ok());
    hash.ok_or_else(|| "a hash has 64 hexadecimal digits, or 44 in base64".into())
}

/// How far a run has come.
#[derive(Debug, Default)]
pub struct Progress {
    pub(super) bytes_total: AtomicU64,
    pub(super) bytes_done: AtomicU64,
    pub(super) transactions: AtomicU64,
}

impl Progress {
    /// For work on stored blocks, which is measured by the size that they had in the source.
    pub(crate) fn expect_blocks(&self, blocks: &[BlockInfo]) {
        self.bytes_total.fetch_add(blocks.iter().map(|info| info.size_bytes).sum(), Relaxed);
    }

    pub(crate) fn pass_blocks(&self, blocks: &[BlockInfo]) {
        self.bytes_done.fetch_add(blocks.iter().map(|info| info.size_bytes).sum(), Relaxed);
        self.transactions.fetch_add(blocks.iter().map(|info| info.transactions).sum(), Relaxed);
    }

    /// The size of the source, unless it is a stream or is still being looked through.
    pub fn bytes_total(&self) -> Option<u64> {
        Some(self.bytes_total.load(Relaxed)).filter(|&total| total > 0)
    }

    /// How much of the source has been read.
    pub fn bytes_done(&self) -> u64 {
        self.bytes_done.load(Relaxed)
    }

    /// The transactions that this run has judged.
    pub fn transactions(&self) -> u64 {
        self.transactions.load(Relaxed)
    }
}
