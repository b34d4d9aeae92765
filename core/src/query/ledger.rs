//! One channel of a store or of a source, open for reading.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::audit::{open_source, open_store};
use crate::store::{ChannelStore, ReadOnlyStore};
use crate::{ChannelReport, Error, Options};

/// One channel, ready for questions. Its answers follow our own verdicts, not the recorded ones.
pub struct Ledger {
    store: ChannelStore,
    report: ChannelReport,
    blocks: RangeInclusive<u64>,
    pub(super) memory_bytes: usize,
}

impl Ledger {
    /// Opens a store, which is never changed, or replays sources into a temporary one.
    ///
    /// Where there are several channels, `options` must name one. Of the other options, a store
    /// heeds only the pins and the memory budget, and refuses a snapshot or a state database other
    /// than its own.
    pub fn open(paths: &[PathBuf], options: &Options) -> Result<Self, Error> {
        let (store, report) = match paths.iter().find(|path| ReadOnlyStore::is_at(path)) {
            Some(path) if paths.len() == 1 => open_store(path, options)?,
            Some(path) => return Err(Error::StoreAmongSources { path: path.clone() }),
            None => open_source(paths, options)?,
        };
        let (Some(first), Some(tip)) = (store.first_block()?, store.tip()) else {
            let has_findings = !report.findings.is_empty();
            let findings = report.findings.into_iter().map(|finding| finding.message);
            let reason = findings.chain(report.unchecked).chain(report.warnings).next();
            return Err(Error::NoJudgedBlock { path: report.path, reason, has_findings });
        };
        Ok(Self { store, report, blocks: first..=tip.number, memory_bytes: options.memory_bytes })
    }

    /// What the replay of the source found, or the runs that filled the store.
    pub fn report(&self) -> &ChannelReport {
        &self.report
    }

    /// From the first block whose state is known to the last.
    pub fn blocks(&self) -> RangeInclusive<u64> {
        self.blocks.clone()
    }

    /// Each chaincode in which a key was ever written, with those of its collections in which one
    /// was. The channel's configuration is under the empty name.
    pub fn chaincodes(&self) -> BTreeMap<String, Vec<String>> {
        let mut chaincodes = BTreeMap::<_, Vec<_>>::new();
        for (chaincode, collection) in self.store.partitions() {
            chaincodes.entry(chaincode).or_default().extend(collection);
        }
        chaincodes
    }

    pub(crate) fn store(&self) -> &ChannelStore {
        &self.store
    }

    /// Refuses a sparse store that lacks this chaincode, or with `None` any chaincode.
    pub(crate) fn require_state_of(&self, chaincode: Option<&str>) -> Result<(), Error> {
        let lacking = self.report.filter.as_ref().filter(|f| chaincode.is_none_or(|c| !f.holds(c)));
        lacking.map_or(Ok(()), |filter| {
            let needed = chaincode.map_or("a full peer's".into(), |name| format!("{name:?}"));
            Err(Error::NotHeld { held: filter.to_string(), needed })
        })
    }

    /// Refuses a block from before the chaincode's state, or with `None` any, was copied here.
    pub(crate) fn require_history(&self, chaincode: Option<&str>, block: u64) -> Result<(), Error> {
        let first = self.report.missing_history.known_from(chaincode).filter(|&f| block < f);
        let what = chaincode.map_or("some chaincodes".into(), |name| format!("{name:?}"));
        first.map_or(Ok(()), |first| Err(Error::HistoryMissing { what, first }))
    }

    /// The block `at` if the ledger has it, and by default the last.
    pub(crate) fn block_or_last(&self, at: Option<u64>) -> Result<u64, Error> {
        let (first, last) = self.blocks().into_inner();
        let wanted = at.unwrap_or(last);
        match self.store.block(wanted)? {
            Some(_) => Ok(wanted),
            None => {
                let channel = self.report.channel.clone();
                Err(Error::NoSuchBlock { channel, wanted, first, last })
            }
        }
    }
}
