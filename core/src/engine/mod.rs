//! The drivers of the rules: the serial reference, the pipeline, and a member of a cluster.

mod claims;
mod committed;
mod dirty;
mod footprint;
mod intake;
mod member;
mod memory;
mod pipeline;
mod prepare;
mod results;
mod serial;
#[cfg(test)]
mod tests;
mod trace;
mod workbench;

use std::ops::ControlFlow;

use fabreplay_crypto::Crypto;

pub(crate) use committed::StoreReader;
pub(crate) use footprint::{Touch, touches};
pub(crate) use intake::{Intake, Received};
pub(crate) use member::{Ballot, Candidate, Member, OtherBlock, Saved};
#[cfg(test)]
pub(crate) use memory::MemoryOutcome;
pub(crate) use memory::MemoryPeer;
pub(crate) use prepare::{PREPARE_TRANSACTIONS, PreparedBlock, next_batch};
pub(crate) use trace::{MemberTrace, TRACE_FORMAT, Trace, TraceFile, TracedEntry};
pub(crate) use workbench::Workbench;

use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Block, Update};
use crate::meters::{Stage, during};
use crate::rules::{Plugins, Verdict};
use crate::store::{BlockContents, ChannelStore, StoreError};

/// How the work is ordered. All engines give the same results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Judges transactions of many blocks at once, beside the committer.
    #[default]
    Pipeline,
    /// One transaction after another, on one thread: the reference.
    Serial,
    /// The same, but the workers share each block's signatures, as in Fabric. For the benchmark.
    #[doc(hidden)]
    Lockstep,
}

/// What an engine works with.
#[derive(Clone, Copy)]
pub(crate) struct Tools<'a> {
    pub crypto: &'a Crypto,
    pub plugins: &'a Plugins,
    pub store: &'a ChannelStore,
    pub workers: &'a rayon::ThreadPool,
    /// The bytes of blocks that may be in flight.
    pub window_bytes: usize,
    /// The bytes of judged identities that a configuration may remember.
    pub identity_bytes: usize,
    /// Where the pipeline records its steps.
    pub trace: Option<&'a Trace<'a>>,
}

/// A block that is ready to commit. If it was not to be judged, it has no verdicts or contents.
pub(crate) struct JudgedBlock<'a> {
    pub prepared: &'a PreparedBlock,
    pub verdicts: Vec<Verdict>,
    /// In ledger order.
    pub updates: &'a [Update],
    pub contents: Option<BlockContents>,
    /// Those of `verdicts` and `updates`, if a worker has assembled them already.
    pub commit_bytes: Option<CommitBytes>,
}

impl<'a> JudgedBlock<'a> {
    pub fn new(
        prepared: &'a PreparedBlock,
        verdicts: Vec<Verdict>,
        updates: &'a [Update],
        contents: Option<BlockContents>,
    ) -> Self {
        Self { prepared, verdicts, updates, contents, commit_bytes: None }
    }

    /// The block's part of the commit hash.
    pub fn take_commit_bytes(&mut self) -> CommitBytes {
        self.commit_bytes.take().unwrap_or_else(|| commit_bytes(&self.verdicts, self.updates))
    }

    pub fn unjudged(prepared: &'a PreparedBlock) -> Self {
        Self::new(prepared, Vec::new(), &[], None)
    }
}

fn commit_bytes(verdicts: &[Verdict], updates: &[Update]) -> CommitBytes {
    let codes: Vec<_> = verdicts.iter().map(|verdict| verdict.code).collect();
    CommitBytes::assemble(&codes, updates)
}

/// Takes each block in order, and either puts it in the store or ends the run.
pub(crate) trait Commit: FnMut(JudgedBlock) -> Result<ControlFlow<()>, StoreError> {}
impl<F: FnMut(JudgedBlock) -> Result<ControlFlow<()>, StoreError>> Commit for F {}

impl Engine {
    /// Judges `blocks`, whose numbers must rise, on top of what the store holds.
    pub(crate) fn run(
        self,
        blocks: impl Iterator<Item = Block> + Send,
        mut intake: Intake,
        tools: Tools,
        commit: impl Commit,
    ) -> Result<(), StoreError> {
        let mut blocks = blocks.fuse();
        let received = std::iter::from_fn(move || {
            during(Stage::Read, || blocks.next().map(|block| intake.receive(block, tools.crypto)))
        });
        match self {
            Self::Pipeline => pipeline::run(received, tools, commit),
            Self::Serial => serial::run(received, tools, None, commit),
            Self::Lockstep => serial::run(received, tools, Some(tools.workers), commit),
        }
    }
}
