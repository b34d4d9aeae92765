//! Takes one copy of a channel through an engine.

use super::keeper::Keeper;
use super::{ChannelReport, Error, Job, Options};
use crate::engine::{JudgedBlock, Tools, TraceFile};
use crate::source::ChainCopy;

/// Checks what the copy has beyond the store's last block.
pub(super) fn check_copy(
    job: Job,
    copy: &ChainCopy,
    options: &Options,
    tools: Tools,
    trace_file: Option<&TraceFile>,
) -> Result<ChannelReport, Error> {
    let mut keeper = Keeper::new(job, copy, options, tools.store)?;
    if trace_file.is_some() && !keeper.scope().is_full() {
        return Err(Error::SparseTrace);
    }
    let (mut feed, arrivals) = keeper.open_feed(None)?;
    let intake = keeper.intake()?;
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
