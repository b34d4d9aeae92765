//! Differences in state as `ledgerutil compare` writes them, which `ledgerutil identifytxs` reads.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Destination, Difference, LedgerutilFiles, Metadata, Part};
use crate::SnapshotError;
use crate::ledger::Version;
use crate::ledger::go_json::put_text;
use crate::scratch::Scratch;

const NAMES: [&str; 2] = ["all_pub_diffs_by_key.json", "all_pvt_diffs_by_key.json"];
const FIRST_DIFFS: &str = "first_diffs_by_height.json";

pub(super) struct Comparison {
    channel: String,
    destination: Destination,
    /// Public and private, each made for its first record.
    lists: [Option<List>; 2],
    staged: Option<Scratch>,
    earliest: Earliest,
}

impl Comparison {
    pub fn new(files: &LedgerutilFiles, of: &Metadata) -> Result<Self, SnapshotError> {
        let name = format!("{}_{}_comparison", of.channel, of.last_block);
        Ok(Self {
            channel: of.channel.clone(),
            destination: Destination::new(&files.folder.join(name))?,
            lists: [None, None],
            staged: None,
            earliest: Earliest { heap: Vec::new(), limit: files.first_diffs },
        })
    }

    pub fn add(&mut self, difference: &Difference) -> Result<(), SnapshotError> {
        let is_hashed = match difference.part {
            Part::PublicState => false,
            Part::PrivateHashes => true,
            Part::TransactionIds | Part::CollectionHistory => return Ok(()),
        };
        let staged = match &mut self.staged {
            Some(staged) => staged,
            none => none.insert(self.destination.stage()?),
        };
        let (index, failed) = (usize::from(is_hashed), unwritable(self.destination.path()));
        let list = self.lists[index].get_or_insert_with(|| List::new(staged, NAMES[index]));
        let record = encode(difference, is_hashed);
        list.push(&self.channel, &record).map_err(failed)?;

        let older = difference.sides.iter().flatten().filter_map(|side| side.version).min();
        self.earliest.offer(older, record);
        Ok(())
    }

    /// Gives the new folder, unless there was nothing to write.
    pub fn finish(self) -> Result<Option<PathBuf>, SnapshotError> {
        let Some(staged) = self.staged else { return Ok(None) };
        let failed = unwritable(self.destination.path());
        let mut first = List::new(&staged, FIRST_DIFFS);
        for record in self.earliest.into_sorted() {
            first.push(&self.channel, &record).map_err(&failed)?;
        }
        self.lists
            .into_iter()
            .flatten()
            .chain([first])
            .try_for_each(List::close)
            .map_err(failed)?;
        self.destination.publish(staged).map(|()| Some(self.destination.path().into()))
    }
}

/// The records with the lowest versions. One transaction often has several, and only a textbook
/// heap, which the standard library's is not, keeps and orders those as ledgerutil does.
struct Earliest {
    /// The latest on top.
    heap: Vec<(Option<Version>, Vec<u8>)>,
    limit: usize,
}

impl Earliest {
    fn offer(&mut self, version: Option<Version>, record: Vec<u8>) {
        let is_full = self.heap.len() >= self.limit;
        if is_full && self.heap.first().is_none_or(|latest| version > latest.0) {
            return;
        }
        let mut place = self.heap.len();
        self.heap.push((version, record));
        while place > 0 && version > self.heap[(place - 1) / 2].0 {
            self.heap.swap(place, (place - 1) / 2);
            place = (place - 1) / 2;
        }
        if is_full {
            self.take_latest();
        }
    }

    fn take_latest(&mut self) -> Vec<u8> {
        let (_, latest) = self.heap.swap_remove(0);
        let mut place = 0;
        loop {
            let children = 2 * place + 1..self.heap.len().min(2 * place + 3);
            let later = |a: usize, b: usize| if self.heap[b].0 > self.heap[a].0 { b } else { a };
            let next = children.fold(place, later);
            if next == place {
                return latest;
            }
            self.heap.swap(place, next);
            place = next;
        }
    }

    fn into_sorted(mut self) -> impl Iterator<Item = Vec<u8>> {
        let latest_first: Vec<_> = (0..self.heap.len()).map(|_| self.take_latest()).collect();
        latest_first.into_iter().rev()
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> SnapshotError {
    SnapshotError::io("write", path)
}

/// A file of records, which exists once it has one.
struct List {
    path: PathBuf,
    out: Option<BufWriter<File>>,
}

impl List {
    fn new(folder: &Scratch, name: &str) -> Self {
        Self { path: folder.path().join(name), out: None }
    }

    fn push(&mut self, channel: &str, record: &[u8]) -> io::Result<()> {
        let (out, lead) = match &mut self.out {
            Some(out) => (out, ",\n".into()),
            none => (
                none.insert(BufWriter::new(File::create_new(&self.path)?)),
                format!("{{\n\"ledgerid\":\"{channel}\",\n\"diffRecords\":[\n"),
            ),
        };
        out.write_all(lead.as_bytes())?;
        out.write_all(record)
    }

    fn close(self) -> io::Result<()> {
        let Some(mut out) = self.out else { return Ok(()) };
        out.write_all(b"]\n}\n")?;
        out.into_inner()?.sync_all()
    }
}

fn encode(difference: &Difference, is_hashed: bool) -> Vec<u8> {
    let shown = |bytes: &[u8]| if is_hashed { hex::encode(bytes).into() } else { bytes.to_vec() };
    let mut out = b"{".to_vec();
    let namespace = difference.namespace.as_bytes().to_vec();
    for (name, text) in [("namespace", namespace), ("key", shown(&difference.key))] {
        if !text.is_empty() {
            out.extend(format!("\"{name}\":").bytes());
            put_text(&mut out, &text);
            out.push(b',');
        }
    }
    out.extend(format!("\"hashed\":{is_hashed}").bytes());
    for (number, side) in (1..).zip(&difference.sides) {
        out.extend(format!(",\"snapshotrecord{number}\":").bytes());
        let Some(record) = side else {
            out.extend(b"null");
            continue;
        };
        let Version { block, tx } = record.version.unwrap_or_default();
        out.extend(b"{\"value\":");
        put_text(&mut out, &shown(&record.value));
        out.extend(format!(",\"blockNum\":{block},\"txNum\":{tx}}}").bytes());
    }
    out.extend(b"}\n");
    out
}
