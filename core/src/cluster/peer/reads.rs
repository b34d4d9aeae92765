//! Answers reads for any chaincode. The store keeps every version, so a read needs no lock.

use super::Peer;
use crate::Error;
use crate::cluster::Route;
use crate::cluster::messages::{Reach, Read, Row};
use crate::ledger::{Entry, KeyRange};
use crate::store::StoreError;

/// A range is answered in pages of about this size.
const PAGE_BYTES: usize = 1 << 20;

impl Peer {
    pub(super) fn read(&self, read: Read) -> Result<Vec<Row>, String> {
        let (namespace, block) = (&*read.key.namespace, read.block);
        if !self.seat.holds(namespace) {
            let owner = self.division.owners.of(namespace);
            let answer = self.line(owner).call(Route::Read, &read);
            return answer
                .map_err(|why| format!("{namespace:?} is at its fellow: {}", why.by(owner)));
        }
        // Only a resolved block is in the store, so nothing that is deferred can show.
        let is_resolved = block < self.store.height();
        if !is_resolved || self.store.block(block).map_err(|e| e.to_string())?.is_none() {
            return Err(format!("it has not resolved block {block}"));
        }
        if let Some(first) = self.known_from(Some(namespace)).filter(|first| block < *first) {
            return Err(Error::HistoryMissing { what: format!("{namespace:?}"), first }.to_string());
        }
        self.look_up(&read).map_err(|error| error.to_string())
    }

    fn look_up(&self, Read { block, key, range }: &Read) -> Result<Vec<Row>, StoreError> {
        let row = |name: &[u8], entry: Entry| {
            let value = entry.value.as_deref().filter(|_| entry.is_live_in(block + 1))?;
            Some(Row { key: name.into(), value: value.into(), version: entry.version })
        };
        let Some(Reach { end, limit }) = range else {
            let entry = self.store.as_of(key.as_ref(), *block)?;
            return Ok(entry.and_then(|entry| row(&key.name, entry)).into_iter().collect());
        };
        let range = KeyRange { namespace: &key.namespace, start: &key.name, end: end.as_deref() };
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for found in self.store.scan_as_of(range, key.collection.as_deref(), *block)? {
            if rows.len() >= *limit || bytes >= PAGE_BYTES {
                break;
            }
            let (name, entry) = found?;
            rows.extend(row(&name, entry).inspect(|row| bytes += row.key.len() + row.value.len()));
        }
        Ok(rows)
    }
}
