//! Reads the state of a cluster as if it were one peer's, at one block.

use super::messages::{Reach, Read, Row};
use super::transport::Line;
use super::{ClusterError, Division, Route, Transport, status};
use crate::Error;
use crate::ledger::{KeyRange, KeyRef, Version, end_of_prefix};
use crate::workload::simulation::{Simulated, SimulationError, StateReader};

/// Asks one peer, which asks the owner of each chaincode. No commit waits for it.
pub struct Reader<'a> {
    line: Line<'a>,
    block: u64,
}

impl<'a> Reader<'a> {
    /// Reads through the peer `via`, as of block `at`, or else of the last that all have resolved.
    pub fn new(
        transport: &'a dyn Transport,
        division: &'a Division,
        via: usize,
        at: Option<u64>,
    ) -> Result<Self, Error> {
        division.seat(via)?;
        let resolved_by_all = || {
            division.members().try_fold(u64::MAX, |lowest, rank| {
                let status = status(transport, division.channel(), rank);
                let resolved = status.map_err(|why| why.by(rank))?.resolved;
                Ok::<_, Error>(lowest.min(resolved.ok_or(ClusterError::NothingResolved(rank))?))
            })
        };
        let block = at.map_or_else(resolved_by_all, Ok)?;
        Ok(Self { line: Line { transport, division, rank: via }, block })
    }

    /// The block after which it sees the state.
    pub fn block(&self) -> u64 {
        self.block
    }

    /// A public key, if it exists.
    pub fn get(&self, chaincode: &str, key: &[u8]) -> Result<Option<Row>, Error> {
        Ok(self.ask(KeyRef { namespace: chaincode, collection: None, name: key }, None)?.pop())
    }

    /// The first `limit` public keys from `start` on, and before `end`.
    pub fn range(
        &self,
        chaincode: &str,
        start: &[u8],
        end: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let mut rows: Vec<Row> = Vec::new();
        // A peer may answer with fewer than were asked for, to keep its answers small.
        while rows.len() < limit {
            let name = &rows.last().map_or(start.to_vec(), |last| [&last.key[..], &[0]].concat());
            let reach = Reach { end: end.map(Into::into), limit: limit - rows.len() };
            let page =
                self.ask(KeyRef { namespace: chaincode, collection: None, name }, Some(reach))?;
            if page.is_empty() {
                break;
            }
            rows.extend(page);
        }
        Ok(rows)
    }

    /// The first `limit` public keys that start with `prefix`.
    pub fn with_prefix(
        &self,
        chaincode: &str,
        prefix: &[u8],
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.range(chaincode, prefix, end_of_prefix(prefix).as_deref(), limit)
    }

    fn ask(&self, key: KeyRef, range: Option<Reach>) -> Result<Vec<Row>, Error> {
        let read = Read { block: self.block, key: key.to_key(), range };
        self.line.call(Route::Read, &read).map_err(|why| why.by(self.line.rank))
    }
}

impl StateReader for Reader<'_> {
    fn get(&self, key: KeyRef) -> Simulated<Option<(Version, Vec<u8>)>> {
        let row = self.ask(key, None).map_err(|error| SimulationError(error.to_string()))?.pop();
        Ok(row.map(|row| (row.version, row.value)))
    }

    fn scan(&self, range: KeyRange, limit: usize) -> Simulated<Vec<(String, Version)>> {
        let rows = self.range(range.namespace, range.start, range.end, limit);
        let rows = rows.map_err(|error| SimulationError(error.to_string()))?.into_iter();
        Ok(rows.map(|row| (String::from_utf8_lossy(&row.key).into(), row.version)).collect())
    }
}
