//! Tiered compaction: which tables to merge, and the thread that does it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use super::page::{NEWEST, Place};
use super::records::{Records, Versions};
use super::table::{Shelf, Table, TableWriter};
use crate::meters::{self, Stage, during};
use crate::store::Result;

/// A record is rewritten once each time that the tree grows by about this factor.
const TABLES_PER_MERGE: usize = 4;

/// The tables to merge, given the sizes of all from the oldest on: as many of the newest as can be
/// taken while the first of them is at most two sevenths of the whole.
pub(super) fn choose(sizes: &[u64]) -> Option<Range<usize>> {
    let last_start = sizes.len().checked_sub(TABLES_PER_MERGE)?;
    let is_outgrown = |&start: &usize| 7 * sizes[start] <= 2 * sizes[start..].iter().sum::<u64>();
    (0..=last_start).find(is_outgrown).map(|start| start..sizes.len())
}

/// A merge under way. Dropping it abandons the work.
pub(super) struct Merge {
    /// Its inputs' places in the tree's list, which meanwhile only grows at the end.
    pub inputs: Range<usize>,
    shelf: Arc<Shelf>,
    abandoned: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<Option<Table>>>>,
}

impl Merge {
    pub fn start(shelf: &Arc<Shelf>, tables: &[Arc<Table>], inputs: Range<usize>) -> Self {
        let abandoned = Arc::new(AtomicBool::new(false));
        let job = (shelf.clone(), tables[inputs.clone()].to_vec(), abandoned.clone());
        let thread = thread::spawn(meters::carried(move || {
            during(Stage::Merge, || merge(&job.0, &job.1, &job.2))
        }));
        Self { inputs, shelf: shelf.clone(), abandoned, thread: Some(thread) }
    }

    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the merged table. There is none if the merge was abandoned in time.
    pub fn wait(&mut self) -> Result<Option<Table>> {
        let Some(thread) = self.thread.take() else { return Ok(None) };
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.abandoned.store(true, Relaxed);
        if let Ok(Some(table)) = self.wait() {
            self.shelf.remove(table.number);
        }
    }
}

fn merge(shelf: &Shelf, tables: &[Arc<Table>], abandoned: &AtomicBool) -> Result<Option<Table>> {
    let mut writer = TableWriter::create(shelf)?;
    for section in tables.iter().flat_map(|table| table.runs.keys()).collect::<BTreeSet<_>>() {
        let runs = tables.iter().filter_map(|table| table.runs.get(section));
        let cursors = runs.filter_map(|run| run.seek(Place::new(&[], NEWEST)).transpose());
        let mut records = Records::new(cursors.collect::<Result<_>>()?, Versions::All, None);
        writer.add_run(section, |run| {
            while let Some(record) = records.next()?.filter(|_| !abandoned.load(Relaxed)) {
                run.push(record)?;
            }
            Ok(())
        })?;
        if abandoned.load(Relaxed) {
            return Ok(None);
        }
    }
    writer.finish().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_stay_few_and_are_seldom_rewritten() {
        const FLUSHES: u64 = 4096;
        let (mut sizes, mut rewritten) = (Vec::new(), 0);
        for _ in 0..FLUSHES {
            sizes.push(1);
            while let Some(inputs) = choose(&sizes) {
                let merged = sizes.drain(inputs).sum();
                sizes.push(merged);
                rewritten += merged;
            }
            // Strict tiers of four would have six levels here, with up to three tables in each.
            assert!(sizes.len() <= 18, "{sizes:?}");
        }
        assert!(rewritten <= 6 * FLUSHES, "{rewritten}");
    }
}
