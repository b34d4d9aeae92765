//! Takes one copy of a channel through an engine.

use std::path::Path;

use super::keeper::Keeper;
use super::output::{OutputFile, unwritable};
use super::{ChannelReport, Error, Job, Options, Scope};
use crate::engine::{Engine, JudgedBlock, Tools, TraceFile};
use crate::source::ChainCopy;

/// An earlier trace stays until a run has passed every refusal, and has a step to record.
pub(super) struct TraceOutput {
    output: OutputFile,
    file: TraceFile,
}

impl TraceOutput {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let output = OutputFile::open(path, TraceFile::FIRST_BYTES)?;
        Ok(Self { file: TraceFile::new(output.handle()?), output })
    }

    fn begin(&self) -> Result<&TraceFile, Error> {
        self.output.replace().map(|()| &self.file)
    }

    pub fn finish(self) -> Result<(), Error> {
        self.output.replace()?;
        self.file.finish().map_err(unwritable(&self.output.path))
    }
}

/// Refuses settings that do not go together. The scope may come from them or from a store.
pub(super) fn check_compatible(job: Job, options: &Options, scope: &Scope) -> Result<(), Error> {
    let (traces, trusts) = (options.trace.is_some(), options.trust_recorded);
    Err(if traces && options.engine != Engine::Pipeline {
        Error::SerialTrace
    } else if traces && !scope.is_full() {
        Error::SparseTrace
    } else if trusts && job == Job::Audit {
        Error::CannotTrust("in an audit, which exists to check them")
    } else if trusts && traces {
        Error::CannotTrust("in a traced run, since the model judges every transaction")
    } else if trusts && !scope.is_full() {
        Error::CannotTrust("by a sparse peer, which has no commit hash to hold them against")
    } else {
        return Ok(());
    })
}

/// Checks what the copy has beyond the store's last block.
pub(super) fn check_copy(
    job: Job,
    copy: &ChainCopy,
    options: &Options,
    tools: Tools,
    trace_output: Option<&TraceOutput>,
) -> Result<ChannelReport, Error> {
    let mut keeper = Keeper::new(job, copy, options, tools.store)?;
    check_compatible(job, options, keeper.scope())?;
    let (mut feed, arrivals) = keeper.open_feed(None)?;
    let intake = keeper.intake()?.trusting(options.trust_recorded);
    let trace_file = trace_output.map(TraceOutput::begin).transpose()?;
    let trace = trace_file.map(|file| file.start(&copy.channel, tools.store.height(), &intake));
    keeper.trace = trace.as_ref();
    let tools = Tools { trace: keeper.trace, ..tools };
    if !keeper.has_stopped() {
        options.engine.run(&mut feed, intake, tools, |block: JudgedBlock| {
            let flow =
                keeper.take(block, arrivals.recv().expect("the feed announces each block"))?;
            if tools.store.checkpoint_is_due() {
                keeper.checkpoint()?;
            }
            Ok(flow)
        })?;
    }
    keeper.finish(feed.ending)
}
