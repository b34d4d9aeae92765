//! Signed block streams, made by running Fabric's execute and order phases offline.
//!
//! ```
//! use fabreplay_core::workload::{Output, Settings, Workload, generate};
//!
//! let mut settings = Settings::new(Workload::Transfer);
//! settings.transactions = 150;
//! let mut stream = Vec::new();
//! let summary = generate(&settings, Output::Stream(&mut stream), |_| {})?;
//! assert_eq!(summary.blocks, 4); // Genesis, the definition, and two blocks of transfers.
//! # Ok::<(), fabreplay_core::workload::GenerateError>(())
//! ```

pub(crate) mod block_files;
mod clients;
mod contracts;
mod mixed;
pub(crate) mod network;
mod plain;
mod pruning;
mod random;
mod recording;
mod run;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod script;
mod settings;
pub(crate) mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use block_files::{BlockFiles, FILE_BYTES, record};
use contracts::Application;
pub use contracts::fabcoin;
// For `just differential`, and not part of the stable interface.
#[doc(hidden)]
pub use recording::{Excerpt, Recording};
pub use settings::{SettingError, Settings, Workload};
use simulation::SimulationError;

use crate::ledger::{Block, Code, Hash};
pub use crate::ordering::{Aborts, BatchLimits, Order};

/// Where blocks go.
pub enum Output<'a> {
    /// An orderer's block files, directly in a new or empty folder.
    Folder(&'a Path),
    /// The records of those files, one after another.
    Stream(&'a mut dyn Write),
}

/// What was generated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The channel's name.
    pub channel: String,
    /// The number of blocks, with the genesis block.
    pub blocks: u64,
    /// Their total size.
    pub bytes: u64,
    /// It fixes every block's header and transactions.
    pub last_block_hash: Hash,
    /// How many transactions a peer will give each code.
    pub codes: BTreeMap<Code, u64>,
    /// Those that reordering and early abort kept out of the ledger.
    pub aborted: Aborts,
}

/// Why a ledger was not generated, or not to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GenerateError {
    /// Nothing was written.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The output could not be written.
    #[error(transparent)]
    Output(#[from] io::Error),
    /// The generator refused one of its own calls or blocks, which is a fault in it.
    #[error("the generator failed on its own work: {0}")]
    Internal(String),
}

impl From<SimulationError> for GenerateError {
    fn from(error: SimulationError) -> Self {
        Self::Internal(error.0)
    }
}

/// Writes a ledger that depends on the settings alone. `progress` is told how many transactions
/// each block holds, once it is written.
pub fn generate(
    settings: &Settings,
    output: Output,
    mut progress: impl FnMut(usize),
) -> Result<Summary, GenerateError> {
    type Writer<'a> = Box<dyn FnMut(&Block) -> io::Result<()> + 'a>;

    settings.check()?;
    let mut write: Writer = match output {
        Output::Folder(folder) => {
            let mut files = BlockFiles::create(folder, FILE_BYTES)?;
            Box::new(move |block| files.append(block))
        }
        Output::Stream(stream) => {
            Box::new(|block| stream.write_all(&record(block)).and_then(|()| stream.flush()))
        }
    };
    run_workload(settings, &mut |block, _| {
        write(block).map(|()| progress(block.parts().envelopes.len()))
    })
}

/// The contract that every chaincode of the workload runs.
#[cfg(test)]
pub(crate) fn contract_of(settings: &Settings) -> Box<dyn simulation::Contract> {
    Application::of(settings).map_or(Box::new(mixed::Script), |application| application.contract)
}

fn run_workload(settings: &Settings, sink: run::Sink) -> Result<Summary, GenerateError> {
    match Application::of(settings) {
        Some(application) => plain::run(settings, application, sink),
        None => mixed::run(settings, sink),
    }
}
