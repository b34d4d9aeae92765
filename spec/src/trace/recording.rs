//! Writes a window of a trace as the module `Recording`. It translates, and judges nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::event::{
    Change, Decide, Endorsement, Entry, Event, Key, Look, Part, Position, Prepare, Read, Start,
    Transaction,
};
use super::numbering::Numbering;
use super::run::Numbered;

/// A block further than this from a window's start is taken as one that does not exist.
const MAX_BLOCKS: u64 = 100_000;
/// The model has no such configuration.
const UNKNOWN_CONFIG: i64 = -2;
/// No scan gives this result.
const NEVER_FOUND: &str = "{Read(0, 0)}";
const ABSENT: &str = "Absent";

pub(super) struct Recording<'a> {
    pub module: String,
    pub numbering: Numbering<'a>,
    baseline: &'a Baseline,
    blocks: u64,
    transactions: usize,
    /// The sequence number of each block's new configuration.
    configs: BTreeMap<u64, u64>,
}

impl<'a> Recording<'a> {
    /// `durable` is the height of the last checkpoint, which may lie before the window.
    pub fn new(baseline: &'a Baseline, events: &'a [Numbered], window: u32, durable: u64) -> Self {
        let events = events.iter().map(|numbered| &numbered.event);
        let (mut recording, ledger) = Self::of_ledger(baseline, events.clone());
        let mut steps: Vec<_> = events.map(|event| recording.step(event, durable)).collect();
        steps.push(r#"[action |-> "Compare"]"#.to_owned());
        recording.module = recording.write(window, &ledger, &steps);
        recording
    }

    /// Numbers all that the events name, and gives the transactions of their blocks. The module
    /// is left to be written.
    pub fn of_ledger(
        baseline: &'a Baseline,
        events: impl Iterator<Item = &'a Event> + Clone,
    ) -> (Self, Vec<String>) {
        let events = || events.clone();
        let offsets = events().filter_map(|event| event.block()?.checked_sub(baseline.height));
        let mut recording = Recording {
            module: String::new(),
            numbering: Numbering::with_keys_of(events(), baseline),
            baseline,
            blocks: offsets.filter(|&offset| offset < MAX_BLOCKS).max().map_or(0, |last| last + 1),
            transactions: 0,
            configs: BTreeMap::new(),
        };
        let ledger = recording.ledger(events());
        (recording, ledger)
    }

    /// The number of the block that the model calls `block`. `None` is the one before block 0.
    pub fn real_block(&self, block: i64) -> Option<u64> {
        self.baseline.height.checked_add_signed(block - 1)
    }

    fn write(&mut self, window: u32, ledger: &[String], steps: &[String]) -> String {
        let (baseline, keys) = (self.baseline, self.numbering.keys.things().to_vec());
        let state: Vec<_> = keys.iter().map(|key| self.entry(baseline.live_entry(key))).collect();
        let ids = self.numbering.ids.things();
        let used = (1..).zip(ids).filter(|(_, id)| baseline.has_id(id)).map(|(n, _)| n.to_string());
        let lines = [
            "---- MODULE Recording ----".to_owned(),
            "EXTENDS RecordingWords".to_owned(),
            format!("RecordedPositions == 1..{}", self.transactions),
            format!("RecordedBlocks == 1..{}", self.blocks),
            format!("RecordedKeys == 1..{}", keys.len()),
            format!("RecordedIds == 1..{}", ids.len()),
            format!("RecordedStartIds == {}", set(used)),
            format!("RecordedWindow == {}", u64::from(window).min(MAX_BLOCKS)),
            format!("Every == 0..{}", self.numbering.digests.things().len()),
            format!("RecordedState == <<{}>>", state.join(",\n")),
            format!("RecordedLedger == <<{}>>", ledger.join(",\n")),
            format!("Events == <<{}>>", steps.join(",\n")),
            "====\n".to_owned(),
        ];
        lines.join("\n")
    }

    fn ledger(&mut self, events: impl Iterator<Item = &'a Event>) -> Vec<String> {
        let (mut blocks, mut decisions) = (BTreeMap::new(), BTreeMap::new());
        for event in events {
            match event {
                Event::Configure { block, config } => {
                    self.configs.entry(*block).or_insert(*config);
                    blocks.entry(*block).or_insert(None);
                }
                Event::Prepare(block) => {
                    blocks.entry(block.block).or_insert(None).get_or_insert(block);
                }
                Event::Decide(decision) => _ = decisions.entry(decision.tx).or_insert(decision),
                _ => {}
            }
        }
        let mut places = Vec::new();
        for (number, prepared) in blocks {
            let Some(block) = self.block(number) else { continue };
            for index in 0..prepared.map_or(1, |prepared| prepared.txs.len()) {
                let position = Position(number, index as u64);
                let place = format!("{}, {block}", self.numbering.versions.of(position));
                places.push((place, prepared, index, decisions.get(&position).copied()));
            }
        }
        self.transactions = places.len();
        let txs = places.into_iter().map(|(place, prepared, index, decision)| match prepared {
            Some(block) => {
                format!("T({place}, {})", self.transaction(block, &block.txs[index], decision))
            }
            // A configuration that has been judged, and not yet prepared.
            None => format!("T({place}, 0, TRUE, Valid, Valid, Valid, <<>>)"),
        });
        txs.collect()
    }

    /// The decision supplies the results of arithmetic, which the model takes as inputs.
    fn transaction(
        &mut self,
        block: &'a Prepare,
        tx: &'a Transaction,
        decision: Option<&'a Decide>,
    ) -> String {
        let id = tx.id.as_deref().map_or(0, |id| self.numbering.ids.of(id));
        // A creator that cannot be checked offline is judged by the recorded flag.
        let assumed = decision.filter(|d| d.assumed && d.code.0 == "BAD_CREATOR_SIGNATURE");
        let (envelope, write_set) = (&assumed.map_or(&tx.envelope, |d| &d.code).0, &tx.write_set.0);
        let mut summaries = decision.into_iter().flat_map(|decision| &decision.summaries);
        let parts = tx.parts.iter().map(|part| self.part(block, part, decision, &mut summaries));
        let parts = parts.collect::<Vec<_>>().join(", ");
        let (is_config, structure) = (truth(block.is_config), &tx.structure.0);
        format!("{id}, {is_config}, {envelope:?}, {structure:?}, {write_set:?}, <<{parts}>>")
    }

    fn part(
        &mut self,
        block: &'a Prepare,
        part: &'a Part,
        decision: Option<&'a Decide>,
        summaries: &mut impl Iterator<Item = &'a Option<Vec<Read>>>,
    ) -> String {
        let definition = self.keys(block.definitions.get(&part.namespace).into_iter().flatten());
        let endorsement = decision.and_then(|d| d.endorsements.get(&part.namespace).copied());
        let all_if = |result| if endorsement == Some(result) { "Every" } else { "{}" };
        let (unusable, unmet) = (all_if(Endorsement::Undefined), all_if(Endorsement::Unmet));
        let ranges = set(part.ranges.iter().map(|range| {
            let keys = self.numbering.keys_in(&range.span);
            let found = range.found.as_ref().or_else(|| summaries.next()?.as_ref());
            let found = found.map_or(NEVER_FOUND.to_owned(), |found| self.found(found));
            format!("Range({}, {}, {found})", keys.start, keys.end - 1)
        }));
        let writes = set(part.writes.iter().map(|write| {
            let mut updates = decision.into_iter().flat_map(|decision| &decision.updates);
            let to_live = updates.find(|(key, _)| *key == write.key).and_then(|(_, entry)| {
                Some(self.expiry(entry.expires_after?) - self.expiry(block.block) - 1)
            });
            let (value, policy) = (self.change(&write.value), self.change(&write.policy));
            let (key, to_live) = (self.numbering.keys.of(&write.key), to_live.unwrap_or(0));
            format!("W({key}, {value}, {policy}, {to_live})")
        }));
        let (reads, hashed) = (self.reads(&part.reads), self.reads(&part.hashed_reads));
        let endorsed = truth(part.needs_endorsement);
        format!(
            "P({endorsed}, {definition}, {unusable}, {unmet}, {reads}, {ranges}, {hashed}, {writes})"
        )
    }

    fn step(&mut self, event: &'a Event, durable: u64) -> String {
        match self.arguments(event, durable) {
            Some(arguments) => format!("[action |-> {:?}, {arguments}]", event.action()),
            None => r#"[action |-> "Unknown"]"#.to_owned(),
        }
    }

    /// `None` if the event names a block or a transaction that the window does not have.
    fn arguments(&mut self, event: &'a Event, durable: u64) -> Option<String> {
        Some(match event {
            Event::Prepare(prepared) => {
                let (block, config) = (self.block(prepared.block)?, self.config(prepared));
                format!("block |-> {block}, config |-> {config}")
            }
            Event::Dispatch { batch } | Event::Finish { batch } => {
                let batch = batch.iter().map(|&tx| Some(self.position(tx)?.to_string()));
                format!("batch |-> {}", set(batch.collect::<Option<Vec<_>>>()?))
            }
            Event::ReadDirty { tx, looks } | Event::ReadStore { tx, looks } => {
                let reader = matches!(event, Event::ReadStore { .. }).then_some(*tx);
                let looks = self.looks(looks, reader);
                format!("tx |-> {}, looks |-> {looks}", self.position(*tx)?)
            }
            Event::Decide(Decide { tx, code, updates, blocked, holds_id, .. }) => {
                let updates = self.updates(updates);
                let (tx, code, holds_id) = (self.position(*tx)?, &code.0, truth(*holds_id));
                let blocked = self.keys(blocked);
                format!("tx |-> {tx}, result |-> R({code:?}, {updates}, {blocked}, {holds_id})")
            }
            Event::Expose { block, keys } => {
                format!("block |-> {}, keys |-> {}", self.block(*block)?, self.keys(keys))
            }
            // To the model, a checkpoint from before the window is where the window starts.
            Event::Start(start) if start.height == durable && durable < self.baseline.height => {
                "block |-> 0".to_owned()
            }
            Event::Start(Start { height, .. }) | Event::End { height } => {
                format!("block |-> {}", height.checked_sub(self.baseline.height)?.min(MAX_BLOCKS))
            }
            _ => format!("block |-> {}", self.block(event.block()?)?),
        })
    }

    /// A scan is a look at each key that it covers. `store_reader` is given for the store.
    fn looks(&mut self, looks: &'a [Look], store_reader: Option<Position>) -> String {
        let (mut points, mut scanned) = (Vec::new(), BTreeSet::new());
        for look in looks {
            match look {
                Look::Prior { key, saw } => {
                    points.push(self.look("prior", key, saw.as_ref(), store_reader));
                }
                Look::Latest { key, saw } => {
                    points.push(self.look("latest", key, saw.as_ref(), store_reader));
                }
                Look::Id { id, saw } => {
                    let answer = match store_reader {
                        Some(_) => truth(saw.is_some()).to_owned(),
                        None => self.version(*saw).to_string(),
                    };
                    points.push(format!(r#"<<"id", {}, {answer}>>"#, self.numbering.ids.of(id)));
                }
                Look::Scan { span, saw, hidden } => {
                    let mut versions: BTreeMap<_, _> =
                        self.numbering.keys_in(span).map(|key| (key, 0)).collect();
                    for (key, entry) in saw {
                        if store_reader.is_none_or(|reader| entry.is_live_in(reader.0)) {
                            let version = self.version(Some(entry.version));
                            versions.insert(self.numbering.keys.of(key), version);
                        }
                    }
                    for key in hidden {
                        self.numbering.keys.known(key).and_then(|key| versions.remove(&key));
                    }
                    scanned.extend(versions);
                }
            }
        }
        match scanned.is_empty() {
            true => set(points),
            false => format!("{} \\cup Scanned({})", set(points), stretches(scanned)),
        }
    }

    fn look(
        &mut self,
        kind: &str,
        key: &'a Key,
        saw: Option<&'a Entry>,
        store_reader: Option<Position>,
    ) -> String {
        let answer = match store_reader {
            Some(reader) => self.entry(saw.filter(|entry| entry.is_live_in(reader.0))),
            None => self.version(saw.map(|entry| entry.version)).to_string(),
        };
        format!("<<{kind:?}, {}, {answer}>>", self.numbering.keys.of(key))
    }

    fn config(&self, prepared: &Prepare) -> i64 {
        let mut earlier = self.configs.range(..prepared.block);
        match earlier.rfind(|(_, config)| Some(**config) == prepared.config) {
            Some((block, _)) => self.block(*block).map_or(UNKNOWN_CONFIG, |block| block as i64),
            None if prepared.config == self.baseline.config => 0,
            None => UNKNOWN_CONFIG,
        }
    }

    fn block(&self, number: u64) -> Option<u64> {
        let offset = number.checked_sub(self.baseline.height)?;
        (offset < self.blocks).then_some(offset + 1)
    }

    /// All blocks well after the window are alike to it.
    fn expiry(&self, block: u64) -> i64 {
        block.saturating_sub(self.baseline.height).min(self.blocks + 2) as i64 + 1
    }

    pub fn updates(&mut self, updates: &'a [(Key, Entry)]) -> String {
        set(updates.iter().map(|(key, entry)| {
            format!("<<{}, {}>>", self.numbering.keys.of(key), self.entry(Some(entry)))
        }))
    }

    pub fn position(&self, tx: Position) -> Option<usize> {
        self.numbering.versions.known(tx).filter(|&position| position <= self.transactions)
    }

    fn version(&mut self, version: Option<Position>) -> usize {
        version.map_or(0, |version| self.numbering.versions.of(version))
    }

    fn entry(&mut self, entry: Option<&'a Entry>) -> String {
        let Some(entry) = entry.filter(|entry| entry.value.is_some()) else {
            return ABSENT.to_owned();
        };
        let [value, policy] = [&entry.value, &entry.policy]
            .map(|digest| digest.as_deref().map_or(0, |digest| self.numbering.digests.of(digest)));
        let expires = entry.expires_after.map_or(0, |block| self.expiry(block));
        format!("E({}, {value}, {policy}, {expires})", self.version(Some(entry.version)))
    }

    fn change(&mut self, change: &'a Change) -> String {
        match change {
            Change::Keep => "Keep".to_owned(),
            Change::Remove => "None".to_owned(),
            Change::Lose => "Lose".to_owned(),
            Change::Set(digest) => self.numbering.digests.of(digest).to_string(),
        }
    }

    fn keys(&mut self, keys: impl IntoIterator<Item = &'a Key>) -> String {
        set(keys.into_iter().map(|key| self.numbering.keys.of(key).to_string()))
    }

    fn found(&mut self, reads: &'a [Read]) -> String {
        let reads = reads.iter().map(|(key, at)| (self.numbering.keys.of(key), self.version(*at)));
        format!("Found({})", stretches(reads.collect()))
    }

    fn reads(&mut self, reads: &'a [Read]) -> String {
        set(reads.iter().map(|(key, version)| {
            format!("Read({}, {})", self.numbering.keys.of(key), self.version(*version))
        }))
    }
}

pub(super) fn set(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", members.into_iter().collect::<Vec<_>>().join(", "))
}

/// Keys with their versions, as stretches of neighbours that share one.
fn stretches(versions: BTreeSet<(usize, usize)>) -> String {
    let versions = Vec::from_iter(versions);
    let stretches = versions.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
    set(stretches.map(|s| format!("<<{}, {}, {}>>", s[0].0, s[s.len() - 1].0, s[0].1)))
}

fn truth(value: bool) -> &'static str {
    if value { "TRUE" } else { "FALSE" }
}
