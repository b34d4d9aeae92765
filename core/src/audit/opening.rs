//! Gets one channel ready for questions, with what is known about it.

use std::path::{Path, PathBuf};

use super::pins::Pins;
use super::record::Record;
use super::run::{Keep, run};
use super::start::{open_snapshot, with_start_judged};
use super::{ChannelReport, Error, Job, Options};
use crate::store::{ChannelStore, ReadOnlyStore, Store};

/// Replays the sources into a store that goes when the channel is dropped.
pub(crate) fn open_source(
    sources: &[PathBuf],
    options: &Options,
) -> Result<(ChannelStore, ChannelReport), Error> {
    let store = Store::temporary()?;
    // A pin on a later block vouches for the earlier ones, but only if it is reached.
    let pinned = options.expect.iter().map(|pin| pin.block);
    let through = options.through.map(|through| pinned.fold(through, u64::max));
    let options = &Options { through, ..options.clone() };
    let mut report = run(Job::Replay, sources, Keep::OneChannelIn(&store), options)?;
    let mut channel = report.channels.remove(0);
    channel.unchecked.append(&mut report.unchecked);
    Ok((store.channel(&channel.channel, options.memory_bytes)?, channel))
}

/// Opens a store without changing it. The report tells of the runs that filled it.
pub(crate) fn open_store(
    path: &Path,
    options: &Options,
) -> Result<(ChannelStore, ChannelReport), Error> {
    let (snapshot, ref options) = open_snapshot(options)?;
    let store = ReadOnlyStore::open(path)?;
    let found = store.channel_names();
    let channel = match (&options.channel, &found[..]) {
        (_, []) => {
            let path = path.to_owned();
            return Err(Error::NoJudgedBlock { path, reason: None, has_findings: false });
        }
        (Some(wanted), _) if found.contains(wanted) => wanted.clone(),
        (Some(wanted), _) => return Err(Error::NoSuchChannel { wanted: wanted.clone(), found }),
        (None, [only]) => only.clone(),
        (None, _) => return Err(Error::several_channels(found)),
    };
    let store = store.into_channel(&channel, options.memory_bytes)?;

    let (tip, pins) = (store.tip(), Pins::new(&options.expect, &store)?);
    let last = tip.as_ref().map(|tip| tip.number);
    let mut record = Record::load(&store, &channel)?;
    record.check_settings(&channel, options, snapshot.as_ref())?;
    record.find_once(pins.findings(last, false));
    let report = record.report_on(&store, &channel, path);
    Ok((store, with_start_judged(pins.vouch_for(report), options)))
}
