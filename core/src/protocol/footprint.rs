//! What the scheduler needs to know of a block: the keys that each transaction touches.

use std::ops::Range;

/// Stands for a key, a chaincode's definition, or an id within one block. Two things with one
/// fingerprint are ordered as if they were the same, which costs time and nothing else.
pub(crate) type Fingerprint = u64;

/// The footprints of a block's transactions, packed into a few vectors.
#[derive(Debug, Default)]
pub(crate) struct Footprints {
    /// For each transaction, where its reads, writes and ranges end.
    ends: Vec<[usize; 3]>,
    reads: Vec<Fingerprint>,
    writes: Vec<Write>,
    ranges: Vec<Scan>,
    names: Vec<u8>,
}

#[derive(Debug)]
struct Write {
    key: Fingerprint,
    /// The namespace and name of a key that a range can cover.
    place: Option<(Fingerprint, Range<usize>)>,
}

#[derive(Debug)]
struct Scan {
    namespace: Fingerprint,
    start: Range<usize>,
    end: Option<Range<usize>>,
}

/// A namespace, and the name of a public key in it.
pub(super) type Place<'a> = (Fingerprint, &'a [u8]);

impl Footprints {
    pub fn read(&mut self, key: Fingerprint) {
        self.reads.push(key);
    }

    /// `place` is given for a public key, which a range can cover.
    pub fn write(&mut self, key: Fingerprint, place: Option<Place>) {
        let place = place.map(|(namespace, name)| (namespace, self.keep(name)));
        self.writes.push(Write { key, place });
    }

    /// `end` is not included, and `None` is the end of the namespace.
    pub fn scan(&mut self, namespace: Fingerprint, start: &[u8], end: Option<&[u8]>) {
        let (start, end) = (self.keep(start), end.map(|end| self.keep(end)));
        self.ranges.push(Scan { namespace, start, end });
    }

    /// What was added since the last call belongs to one transaction.
    pub fn end_transaction(&mut self) {
        self.ends.push([self.reads.len(), self.writes.len(), self.ranges.len()]);
    }

    #[cfg(test)]
    pub fn forget_reads(&mut self) {
        self.ends.iter_mut().for_each(|[reads, _, _]| *reads = 0);
    }

    #[cfg(test)]
    pub fn forget_ranges(&mut self) {
        self.ends.iter_mut().for_each(|[_, _, ranges]| *ranges = 0);
    }

    pub(super) fn transactions(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn reads_of(&self, tx: usize) -> impl Iterator<Item = Fingerprint> {
        self.reads[self.share(tx, 0)].iter().copied()
    }

    pub(super) fn writes_of(&self, tx: usize) -> impl Iterator<Item = Fingerprint> {
        self.writes[self.share(tx, 1)].iter().map(|write| write.key)
    }

    pub(super) fn places_written_by(&self, tx: usize) -> impl Iterator<Item = Place<'_>> {
        let places = self.writes[self.share(tx, 1)].iter().filter_map(|write| write.place.clone());
        places.map(|(namespace, name)| (namespace, &self.names[name]))
    }

    /// The start and the end of each range.
    pub(super) fn ranges_of(&self, tx: usize) -> impl Iterator<Item = (Place<'_>, Option<&[u8]>)> {
        self.ranges[self.share(tx, 2)].iter().map(|scan| {
            let end = scan.end.clone().map(|end| &self.names[end]);
            ((scan.namespace, &self.names[scan.start.clone()]), end)
        })
    }

    fn share(&self, tx: usize, kind: usize) -> Range<usize> {
        tx.checked_sub(1).map_or(0, |previous| self.ends[previous][kind])..self.ends[tx][kind]
    }

    fn keep(&mut self, name: &[u8]) -> Range<usize> {
        self.names.extend_from_slice(name);
        self.names.len() - name.len()..self.names.len()
    }
}
