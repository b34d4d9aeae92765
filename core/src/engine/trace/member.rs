//! Records one member of a cluster as the actions of `spec/Deferred.tla`.
//!
//! A restarted member adds to the same file. Each line has a logical clock, which letters carry
//! along, so the files of all members can be merged into one order.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::describe;
use super::event::{Endorsement, Entry, FORMAT, KeyName, Position, Prepare, Read, digest};
use crate::engine::{PreparedBlock, Saved};
use crate::ledger::Version;
use crate::rules::{Decision, Duty, Seat};

const FIRST_BYTES: &str = r#"{"peer":"#;

#[derive(Serialize)]
#[serde(tag = "action")]
enum Event<'a> {
    Join {
        format: u64,
        channel: &'a str,
        peers: usize,
        owners: &'a BTreeMap<String, usize>,
        others: usize,
        height: u64,
        saved: &'a str,
    },
    TakeBlock {
        #[serde(flatten)]
        block: Prepare,
        judges: Vec<bool>,
    },
    Vote {
        tx: Position,
        #[serde(flatten)]
        vote: ToldVote,
    },
    Receive {
        tx: Position,
        voter: usize,
    },
    Decide {
        tx: Position,
        code: String,
        updates: Vec<(KeyName, Entry)>,
    },
    Commit {
        height: u64,
        txs: Vec<Position>,
        saved: &'a str,
    },
    Unmodelled {
        block: u64,
        reason: &'static str,
    },
    End {
        height: u64,
    },
}

/// A vote's code, with the results of arithmetic that the model takes as inputs.
#[derive(Serialize)]
pub(in crate::engine) struct ToldVote {
    pub code: String,
    pub assumed: bool,
    pub endorsements: BTreeMap<String, Endorsement>,
    pub summaries: Vec<Option<Vec<Read>>>,
}

pub(crate) struct MemberTrace {
    peer: usize,
    file: File,
    unwritten: Vec<u8>,
    clock: u64,
    /// The number of blocks that the store has, whole or in part, and a digest of that checkpoint.
    saved: (u64, String),
    /// What was saved before this process began is judged again without a word, but for these.
    restored: (u64, HashSet<Version>),
    /// Since the last checkpoint.
    decided: Vec<Position>,
}

/// Tells a checkpoint from every other of the same peer.
fn name_checkpoint(resolved_height: u64, open_blocks: Option<&[u8]>) -> String {
    format!("{resolved_height}+{}", open_blocks.map(digest).unwrap_or_default())
}

impl MemberTrace {
    /// `open_blocks` are the bytes of the store's [`Saved`].
    pub fn join(
        path: &Path,
        (channel, seat): (&str, &Seat),
        resolved_height: u64,
        open_blocks: Option<&[u8]>,
    ) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let clock = resume(&file, resolved_height == 0)?;
        let Saved { blocks, deferred, .. } =
            open_blocks.and_then(Saved::decode).unwrap_or_default();
        let height = resolved_height + blocks.len() as u64;
        let saved = name_checkpoint(resolved_height, open_blocks);
        let mut trace = Self {
            peer: seat.rank,
            file,
            unwritten: Vec::new(),
            clock,
            saved: (height, saved.clone()),
            restored: (height, deferred.into_iter().collect()),
            decided: Vec::new(),
        };
        let (peers, owners, others) = (seat.owners.peers, &seat.owners.by_name, seat.owners.others);
        let (format, saved) = (FORMAT, &saved);
        trace.record(Event::Join { format, channel, peers, owners, others, height, saved });
        trace.flush().map(|()| trace)
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// A letter with this clock has arrived.
    pub fn observe(&mut self, clock: u64) {
        self.clock = self.clock.max(clock);
    }

    /// Call it before anything that was recorded can be seen outside.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&std::mem::take(&mut self.unwritten))
    }

    pub fn ended(&mut self, height: u64) {
        self.record(Event::End { height });
    }

    /// The store is about to take a checkpoint. The next `Join` tells whether it did.
    pub fn saving(&mut self, (resolved, received): (u64, u64), open_blocks: Option<&[u8]>) {
        let saved = name_checkpoint(resolved, open_blocks);
        // Until its blocks are taken again, the store keeps the last checkpoint.
        if received >= self.saved.0 && saved != self.saved.1 {
            let txs = std::mem::take(&mut self.decided);
            self.record(Event::Commit { height: received, txs, saved: &saved });
            self.saved = (received, saved);
        }
    }

    pub fn unmodelled(&mut self, block: u64, reason: &'static str) {
        self.record(Event::Unmodelled { block, reason });
    }

    pub(in crate::engine) fn taken(&mut self, block: &PreparedBlock) {
        if block.config.as_ref().is_some_and(|config| !config.capabilities().v2_0) {
            self.unmodelled(block.number(), describe::LEGACY_RULES);
        } else if block.number() >= self.restored.0 {
            let judges = block.roles.iter().map(|role| role.duty == Duty::Judge).collect();
            self.record(Event::TakeBlock { block: describe::with_voters(block), judges });
        }
    }

    pub(in crate::engine) fn voted(&mut self, position: Version, vote: Option<ToldVote>) {
        match vote {
            Some(vote) => self.record_on(position, |tx| Event::Vote { tx, vote }),
            None => self.unmodelled(position.block, describe::OPEN_VERDICT),
        }
    }

    pub(in crate::engine) fn received(&mut self, position: Version, voter: usize) {
        self.record_on(position, |tx| Event::Receive { tx, voter });
    }

    pub(in crate::engine) fn decided(&mut self, position: Version, decision: &Decision) {
        self.decided.extend(self.is_news(position).then(|| Position::of(position)));
        let (code, updates) = (decision.verdict.code.to_string(), describe::updates(decision));
        self.record_on(position, |tx| Event::Decide { tx, code, updates });
    }

    fn is_news(&self, position: Version) -> bool {
        position.block >= self.restored.0 || self.restored.1.contains(&position)
    }

    fn record_on<'a>(&mut self, position: Version, event: impl FnOnce(Position) -> Event<'a>) {
        if self.is_news(position) {
            self.record(event(Position::of(position)));
        }
    }

    fn record(&mut self, event: Event) {
        #[derive(Serialize)]
        struct Line<'a> {
            peer: usize,
            clock: u64,
            #[serde(flatten)]
            event: Event<'a>,
        }
        self.clock = self.clock.saturating_add(1);
        let line = Line { peer: self.peer, clock: self.clock, event };
        serde_json::to_writer(&mut self.unwritten, &line).expect("an event is plain data");
        self.unwritten.push(b'\n');
    }
}

/// Drops half a line that a kill left, or the whole of a finished run whose store is gone. Gives
/// the last clock that remains.
fn resume(file: &File, is_store_empty: bool) -> io::Result<u64> {
    #[derive(Default, Deserialize)]
    struct Last {
        clock: u64,
        action: String,
    }
    let (mut reader, mut whole_bytes) = (BufReader::new(file), 0);
    let start = reader.fill_buf()?;
    if !start.iter().zip(FIRST_BYTES.as_bytes()).all(|(found, expected)| found == expected) {
        return Err(io::Error::other("it holds something other than a peer's trace"));
    }
    let (mut last, mut next) = (Vec::new(), Vec::new());
    while reader.read_until(b'\n', &mut next)? > 0 && next.ends_with(b"\n") {
        whole_bytes += next.len() as u64;
        last = std::mem::take(&mut next);
    }
    let last = if last.is_empty() { Last::default() } else { serde_json::from_slice(&last)? };
    let is_outdated = is_store_empty && last.action == "End";
    file.set_len(if is_outdated { 0 } else { whole_bytes })?;
    Ok(if is_outdated { 0 } else { last.clock })
}
