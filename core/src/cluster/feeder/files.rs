//! Sparse blocks as files, for peers that read them in their own time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Checked, FeederKey, Packer, with_checked_blocks};
use crate::audit::{Equipment, Scope, SingleReplay, unwritable};
use crate::cluster::Division;
use crate::cluster::lookahead::Bell;
use crate::engine::JudgedBlock;
use crate::rules::{Filter, Verdict};
use crate::store::Store;
use crate::workload::block_files::{BlockFiles, FILE_BYTES};
use crate::{Error, Options, Report};

/// Writes each peer's sparse blocks into `out/peer-N`, up to the first block that is not sound.
/// The report is about the blocks: it has no verdicts.
pub fn feed_files(
    division: &Division,
    sources: &[PathBuf],
    key: &FeederKey,
    out: &Path,
    options: &Options,
) -> Result<Report, Error> {
    let packer = Packer::new(division, Some(key))?;
    let scope = Scope::Sparse(Filter::only(&[]));
    let replay = SingleReplay::new(division.channel(), sources, scope, options)?;
    let equipment = Equipment::new(options, 1)?;
    let store = Store::temporary()?.channel(division.channel(), equipment.store_bytes())?;
    let folders = (0..division.peers()).map(|rank| out.join(format!("peer-{rank}")));
    let folders = folders.map(|path| match BlockFiles::create(&path, FILE_BYTES) {
        Ok(files) => Ok((files, path)),
        Err(cause) => Err(unwritable(&path)(cause)),
    });
    let mut folders = folders.collect::<Result<Vec<_>, _>>()?;

    let bell = &Bell::default();
    replay.run(&store, |keeper| {
        with_checked_blocks(
            keeper,
            (equipment.tools(&store), packer, bell),
            |keeper, mut upcoming| {
                while !keeper.has_stopped() && !upcoming.has_ended() {
                    let Some((Checked { prepared, packing }, arrival)) = upcoming.next_if(|_| true)
                    else {
                        bell.wait(Duration::from_secs(1));
                        continue;
                    };
                    let mut block = JudgedBlock::unjudged(&prepared);
                    if packing.is_some() {
                        block.verdicts =
                            vec![Verdict::NOT_VALIDATED; prepared.transactions().len()];
                        block.contents = prepared.contents();
                    }
                    let is_accepted = keeper.take(block, arrival)?.is_continue();
                    let Some(packing) = packing.filter(|_| is_accepted) else { continue };
                    for (rank, (files, path)) in folders.iter_mut().enumerate() {
                        let mut record = Vec::new();
                        let block = (prepared.parts(), prepared.transactions());
                        packing.write(block, (division, rank), &mut record);
                        files.append_record(&record).map_err(unwritable(path))?;
                    }
                }
                Ok(())
            },
        )
    })
}
