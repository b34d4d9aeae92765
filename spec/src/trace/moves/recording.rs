//! Writes a move as the module `MoveRecording`. It translates, and judges nothing.
//!
//! The blocks between two that some event names become one. Peers count from 1. A key's value and
//! policy together are the model's value.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::Step;
use super::event::{Begin, Event, Place, Versions};
use super::slices::Slice;
use crate::trace::event::{Entry, Position};
use crate::trace::numbering::Numbers;
use crate::trace::recording::set;

pub(super) struct Recording {
    pub module: String,
    /// For each event of the module, its slice and the step that it comes from.
    pub origins: Vec<(usize, usize)>,
}

impl Recording {
    pub fn new(begin: &Begin, steps: &[Step], slices: &[Slice]) -> Self {
        let landmarks: BTreeSet<_> = steps.iter().flat_map(|step| step.event.blocks()).collect();
        let landmarks = &Vec::from_iter(landmarks);
        let end_key = slices.iter().map(|slice| slice.keys.len()).max().unwrap_or(0) + 1;
        let (mut heads, mut events, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        for (number, slice) in slices.iter().enumerate() {
            let mut path = Path::new(begin, slice, landmarks, end_key);
            heads.push(format!(
                "[first |-> {}, ledger |-> <<{}>>]",
                events.len() + 1,
                path.ledger()
            ));
            for (index, step) in steps.iter().enumerate() {
                path.translate(&step.event);
                origins.resize(events.len() + path.events.len(), (number, index));
            }
            path.events.push(r#"[action |-> "End"]"#.into());
            events.append(&mut path.events);
            origins.resize(events.len(), (number, 0));
        }
        let peers = |ranks: &[u8]| set(ranks.iter().map(|&rank| peer(rank).to_string()));
        let named = steps.iter().filter_map(|step| match step.event {
            Event::Commit { peer, .. } | Event::Fence { peer, .. } | Event::Adopt { peer, .. } => {
                Some(peer)
            }
            _ => None,
        });
        let founders = [&begin.members[..], &[begin.giver]].concat();
        let all: BTreeSet<_> = named.chain(founders.clone()).chain([begin.taker]).collect();
        let lines = [
            "---- MODULE MoveRecording ----".to_owned(),
            "EXTENDS RecordingWords".to_owned(),
            format!("RecordedPeers == {}", peers(&Vec::from_iter(all))),
            format!("RecordedFounders == {}", peers(&founders)),
            format!("RecordedRoute == <<{}, {}>>", peer(begin.giver), peer(begin.taker)),
            format!("RecordedKeys == 1..{end_key}"),
            format!("Slices == <<{}>>", heads.join(",\n")),
            format!("Events == <<{}>>", events.join(",\n")),
            "====\n".to_owned(),
        ];
        Self { module: lines.join("\n"), origins }
    }
}

fn peer(rank: u8) -> usize {
    usize::from(rank) + 1
}

/// One slice's way through the move.
struct Path<'a> {
    begin: &'a Begin,
    slice: &'a Slice<'a>,
    landmarks: &'a [u64],
    /// The model's blocks for each landmark. A lifetime needs three, since it cannot be shorter.
    stride: usize,
    /// Stands for all that follows the keys.
    end_key: usize,
    values: Numbers<(&'a str, Option<&'a str>)>,
    /// The model's transactions, each with its block. One with no version keeps a block from being empty.
    txs: Vec<(usize, Option<Position>)>,
    events: Vec<String>,

    heights: BTreeMap<u8, usize>,
    settled: BTreeSet<(u8, usize)>,
    /// The key up to which the last page went, and whether the taker has confirmed that.
    staged: (usize, bool),
    /// The giver's last block.
    last: u64,
    /// A feeder that starts again tells these again.
    told: BTreeSet<String>,
}

impl<'a> Path<'a> {
    fn new(begin: &'a Begin, slice: &'a Slice, landmarks: &'a [u64], end_key: usize) -> Self {
        let expires = slice.writes.values().flatten().any(|(_, it)| it.expires_after.is_some());
        let (stride, staged, last) = (if expires { 3 } else { 1 }, (0, true), begin.as_of);
        let (values, txs, events, heights, settled, told) = Default::default();
        let mut path = Self {
            begin,
            slice,
            landmarks,
            stride,
            end_key,
            values,
            txs,
            events,
            heights,
            settled,
            staged,
            last,
            told,
        };
        let writers = slice.writes.keys().map(|&version| (path.block_of(version), Some(version)));
        let mut txs: Vec<_> = writers.collect();
        let filled: BTreeSet<_> = txs.iter().map(|(block, _)| *block).collect();
        let blocks = 1..=(stride * landmarks.len()).max(filled.last().copied().unwrap_or(0));
        txs.extend(blocks.filter(|block| !filled.contains(block)).map(|block| (block, None)));
        txs.sort();
        path.txs = txs;
        path
    }

    /// The model's block that ends with the first landmark from this block on.
    fn end_of(&self, block: u64) -> usize {
        self.stride * (self.landmarks.partition_point(|&landmark| landmark < block) + 1)
    }

    fn block_of(&self, version: Position) -> usize {
        self.end_of(version.0) + 1 - self.stride
    }

    fn value_of(&mut self, entry: &'a Entry) -> usize {
        entry.value.as_deref().map_or(0, |value| self.values.of((value, entry.policy.as_deref())))
    }

    fn ledger(&mut self) -> String {
        let (slice, mut txs) = (self.slice, Vec::new());
        for (position, (block, version)) in (1..).zip(self.txs.clone()) {
            let writes = version.iter().flat_map(|version| &slice.writes[version]);
            let writes = writes.map(|&(key, entry)| {
                let expires = entry.expires_after.map(|last| self.end_of(last));
                let lifetime = expires.map_or(0, |last| last.saturating_sub(block + 1));
                format!("W({key}, {}, Keep, {lifetime})", self.value_of(entry))
            });
            txs.push(format!("Writer({position}, {block}, {})", set(writes)));
        }
        txs.join(", ")
    }

    /// Those of this slice's keys. One that the ledger lacks gets a position that is nobody's.
    fn versions(&mut self, all: &'a Versions) -> String {
        let (slice, mut members) = (self.slice, Vec::new());
        let bounds = slice.keys.first().zip(slice.keys.last());
        let is_near = |key| bounds.is_some_and(|(first, last)| *first <= key && key <= *last);
        for (key, entry) in all.iter().filter(|(key, _)| is_near(key)) {
            let key = slice.keys.partition_point(|own| *own <= key);
            let index = self.txs.iter().position(|(_, version)| *version == Some(entry.version));
            let position = index.unwrap_or(self.txs.len()) + 1;
            let expires = entry.expires_after.map_or(0, |last| self.end_of(last));
            let stored = match self.value_of(entry) {
                0 => "Absent".into(),
                value => format!("E({position}, {value}, 0, {expires})"),
            };
            members
                .push(format!("V({key}, {position}, {}, {stored})", self.block_of(entry.version)));
        }
        set(members)
    }

    fn key_at(&self, place: &Place) -> usize {
        match place {
            Place::Start => 0,
            Place::After(key) => self.slice.keys.partition_point(|own| *own <= key),
            Place::Rest => self.slice.keys.len(),
            Place::End => self.end_key,
        }
    }

    fn add(&mut self, action: &str, fields: String) {
        self.events.push(format!("[action |-> {action:?}{fields}]"));
    }

    fn add_once(&mut self, action: &str, fields: String) -> bool {
        let is_news = self.told.insert(format!("{action}{fields}"));
        if is_news {
            self.add(action, fields);
        }
        is_news
    }

    fn commit(&mut self, rank: u8, through: usize) {
        let height = self.heights.entry(rank).or_default();
        for block in std::mem::replace(height, through.max(*height)) + 1..=through {
            self.add("Commit", format!(", peer |-> {}, block |-> {block}", peer(rank)));
        }
    }

    fn settle(&mut self, action: &str, rank: u8, blocks: RangeInclusive<usize>) {
        for (tx, (block, _)) in (1..).zip(self.txs.clone()) {
            if blocks.contains(&block) && self.settled.insert((rank, tx)) {
                self.add(action, format!(", peer |-> {}, tx |-> {tx}", peer(rank)));
            }
        }
    }

    fn holds(&mut self, block: u64, versions: &'a Versions) {
        let fields =
            format!(", block |-> {}, versions |-> {}", self.end_of(block), self.versions(versions));
        self.add_once("Holds", fields);
    }

    fn translate(&mut self, event: &'a Event) {
        let Begin { giver, taker, as_of, ref members, .. } = *self.begin;
        let is_new = !members.contains(&taker);
        let at = |path: &Self, block| format!(", block |-> {}", path.end_of(block));
        let of = |rank| format!(", peer |-> {}", peer(rank));
        match *event {
            Event::Begin(ref begin) => _ = self.add_once("Begin", at(self, begin.as_of)),
            Event::Commit { peer, block } => {
                self.commit(peer, self.end_of(block));
                if peer == giver {
                    self.settle("Resolve", giver, 1..=self.end_of(block));
                }
            }
            Event::Fetch { ref to, ref versions } => {
                let (key, versions) = (self.key_at(to), self.versions(versions));
                if key != self.staged.0 || versions != "{}" {
                    self.add("Fetch", format!(", key |-> {key}, versions |-> {versions}"));
                    self.staged = (key, false);
                }
            }
            Event::Staged { ref to } => {
                let now = (self.key_at(to), true);
                if std::mem::replace(&mut self.staged, now) != now {
                    self.add("Staged", format!(", key |-> {}", now.0));
                }
            }
            Event::Install { ref versions } => {
                if self.add_once("Install", String::new()) && is_new {
                    self.heights.insert(taker, self.end_of(as_of));
                }
                self.holds(as_of, versions);
            }
            Event::CatchUp { first, last, ref versions } => {
                let (first, block) = (self.end_of(first.saturating_sub(1)) + 1, self.end_of(last));
                if is_new {
                    self.commit(taker, block);
                }
                self.settle("CatchUp", taker, first..=block);
                let versions = self.versions(versions);
                self.add_once(
                    "Followed",
                    format!(", first |-> {first}, block |-> {block}, versions |-> {versions}"),
                );
            }
            Event::Fence { peer, block, taken } => {
                self.commit(peer, taken.map_or(0, |taken| self.end_of(taken)));
                self.add_once("Fence", of(peer) + &at(self, block));
            }
            Event::FixHandOver { last } => {
                self.last = last;
                self.add_once("FixHandOver", at(self, last));
            }
            Event::Adopt { peer, last } => _ = self.add_once("Adopt", of(peer) + &at(self, last)),
            Event::Ledger { .. } => {}
            // The model goes on by one block, to show whose vote each member then counts.
            Event::Switch { last } => {
                self.add_once("Switch", at(self, last));
                let (last, next) = (self.end_of(last), self.end_of(last.saturating_add(1)));
                members.iter().chain([&taker]).for_each(|&rank| self.commit(rank, next));
                self.settle("Resolve", taker, last + 1..=next);
            }
            Event::Finish { ref versions } => {
                self.holds(self.last, versions);
                self.add_once("Compare", String::new());
                self.add_once("Finish", String::new());
            }
        }
    }
}
