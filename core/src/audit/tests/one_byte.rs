//! One changed byte, anywhere in a copy, is reported unless `docs/assurance.md` lists its place.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::{env, fs};

use fastrand::Rng;
use tempfile::TempDir;

use super::audit_one;
use crate::ledger::proto::wire::Reader;
use crate::ledger::{BlockParts, Slot};
use crate::testing::{Ledger, fixture};
use crate::{ChannelReport, Options, Outcome, StateDb, audit};

/// How many changes, if not the few that keep the tests quick.
const CHANGES: &str = "FABREPLAY_TEST_CHANGES";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Region {
    /// Lengths, counts, tags and the block's number.
    Framing,
    HeaderHashes,
    Envelope,
    Signatures,
    Flags,
    CommitHash,
    GenesisSignatures,
    LastConfig,
    /// The tags and lengths between the slots of a single block.
    SlotFraming,
}

impl Region {
    fn is_unprotected(self) -> bool {
        matches!(self, Self::GenesisSignatures | Self::LastConfig | Self::SlotFraming)
    }
}

/// The regions of a block, by their offsets in the `file` that it was decoded from.
fn regions_of(block: &BlockParts, file: &[u8]) -> Vec<(Region, Range<usize>)> {
    let signatures =
        if block.number() == 0 { Region::GenesisSignatures } else { Region::Signatures };
    let parts = [
        (Region::HeaderHashes, block.header.data_hash),
        (Region::HeaderHashes, block.header.previous_hash),
        (signatures, block.slot(Slot::Signatures)),
        (Region::LastConfig, block.slot(Slot::LastConfig)),
        (Region::Flags, block.slot(Slot::Flags)),
        (Region::CommitHash, block.slot(Slot::CommitHash)),
    ];
    let envelopes = block.envelopes.iter().map(|&envelope| (Region::Envelope, envelope));
    let place = |(region, bytes): (Region, &[u8])| {
        let start = bytes.as_ptr().addr() - file.as_ptr().addr();
        (region, start..start + bytes.len())
    };
    parts.into_iter().chain(envelopes).filter(|(_, bytes)| !bytes.is_empty()).map(place).collect()
}

/// A sound copy on disk.
struct Subject {
    folder: TempDir,
    options: Options,
    places: BTreeMap<Region, Vec<(PathBuf, Range<usize>)>>,
    /// In each single block, where the framing starts that ends with its first slot's length.
    metadata_starts: BTreeMap<PathBuf, usize>,
}

impl Subject {
    fn empty() -> Self {
        let options = Options { in_memory: true, ..Options::default() };
        Self {
            folder: TempDir::new().unwrap(),
            options,
            places: BTreeMap::new(),
            metadata_starts: BTreeMap::new(),
        }
    }

    fn block_file(name: &str) -> Self {
        let (mut subject, bytes) = (Self::empty(), Ledger::read(&fixture(name)).bytes());
        let (mut reader, mut blocks) = (Reader(&bytes), Vec::new());
        while !reader.0.is_empty() {
            blocks.push(BlockParts::from_record_body(reader.length_prefixed().unwrap()).unwrap());
        }
        subject.add("blockfile_000000", &bytes, &blocks);
        subject
    }

    fn single_blocks(name: &str, count: usize) -> Self {
        let mut subject = Self::empty();
        for file in (0..count).map(|number| format!("assets_{number}.block")) {
            let bytes = fs::read(fixture(name).join(&file)).unwrap();
            subject.add(&file, &bytes, &[BlockParts::from_protobuf(&bytes).unwrap()]);
        }
        subject
    }

    fn add(&mut self, name: &str, bytes: &[u8], blocks: &[BlockParts]) {
        let path = self.folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let mut regions: Vec<_> = blocks.iter().flat_map(|it| regions_of(it, bytes)).collect();
        regions.sort_by_key(|(_, range)| range.start);
        let starts = [0].into_iter().chain(regions.iter().map(|(_, range)| range.end));
        let ends = regions.iter().map(|(_, range)| range.start).chain([bytes.len()]);
        let last_envelope = regions.iter().rfind(|(region, _)| *region == Region::Envelope);
        let slots_start = last_envelope.unwrap().1.end;
        let is_single = name.ends_with(".block");
        self.metadata_starts.extend(is_single.then(|| (path.clone(), slots_start)));
        let framing = |(start, end)| match is_single && start > slots_start {
            true => (Region::SlotFraming, start..end),
            false => (Region::Framing, start..end),
        };
        let framing: Vec<_> = starts.zip(ends).map(framing).collect();
        for (region, range) in regions.into_iter().chain(framing).filter(|it| !it.1.is_empty()) {
            self.places.entry(region).or_default().push((path.clone(), range));
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Nearly all bytes lie in envelopes, so the regions take turns. Framing, which has the most
    /// ways to go wrong, gets four.
    fn change_bytes(&self, count: usize, rng: &mut Rng, tally: &mut Tally) {
        let sound = audit_one(self.folder.path(), &self.options);
        assert_eq!(sound.outcome(), Outcome::Clean);
        let turns = self.places.keys().copied().chain([Region::Framing; 3]);
        for region in turns.cycle().take(count) {
            let (path, range) = rng.choice(&self.places[&region]).unwrap();
            // The edges of a region hold its own tags and lengths.
            let edge = rng.usize(..range.len().min(6));
            let offsets = [range.start + edge, range.end - 1 - edge, rng.usize(range.clone())];
            let offset = offsets[rng.usize(..4).min(2)] as u64;
            let flipped = if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(1..) };

            let (file, mut byte) = (fs::File::options().read(true).write(true).open(path), [0]);
            let file = file.unwrap();
            file.read_exact_at(&mut byte, offset).unwrap();
            file.write_all_at(&[byte[0] ^ flipped], offset).unwrap();
            let report = audit(&[self.folder.path().into()], None, &self.options);
            file.write_all_at(&byte, offset).unwrap();

            let outcome = report.as_ref().ok().map(|report| report.outcome());
            *tally.outcomes.entry((region, outcome)).or_default() += 1;
            let is_listed =
                region.is_unprotected() || self.metadata_starts.get(path) == Some(&range.start);
            let is_harmless = |only| is_listed && agrees(only, &sound);
            if outcome == Some(Outcome::Clean)
                && !matches!(&report.unwrap().channels[..], [only] if is_harmless(only))
            {
                let (channel, name) = (&sound.channel, path.file_name().unwrap());
                let change = format!("{:#04x} ^ {flipped:#04x}", byte[0]);
                tally.missed.push(format!("{channel} {name:?} {offset} ({region:?}): {change}"));
            }
        }
    }
}

/// The chain and our own results are the same, and a warning tells if less was compared.
fn agrees(report: &ChannelReport, sound: &ChannelReport) -> bool {
    let result =
        |it: &ChannelReport| (it.first_block, it.last_block, it.commit_hash, it.codes.clone());
    let compared = |it: &ChannelReport| (it.compared, it.commit_hashes_compared);
    let warns = report.warnings.iter().any(|warning| warning.contains("less of it was compared"));
    result(report) == result(sound) && (compared(report) == compared(sound) || warns)
}

#[derive(Default)]
struct Tally {
    /// A run that was refused has no outcome.
    outcomes: BTreeMap<(Region, Option<Outcome>), usize>,
    missed: Vec<String>,
}

#[test]
fn one_changed_byte_is_reported_or_lies_where_nothing_protects_it() {
    let changes = env::var(CHANGES).map_or(300, |count| count.parse().unwrap());
    let on_couchdb = |options: &mut Options| options.state_db = Some(StateDb::CouchDb);
    let joined = |options: &mut Options| {
        options.from_snapshot = Some(fixture("from-snapshot-v2/snapshots/45"));
    };
    // Each with its percentage. The short ledgers are the cheapest to audit.
    let subjects = [
        (Subject::block_file("two-channels/peer/chains/chains/assets"), 32),
        (Subject::block_file("two-channels/orderer/chains/assets"), 24),
        (Subject::single_blocks("two-channels/fetched/from-peer", 8), 32),
        (Subject::block_file("couchdb-v2/peer").with(on_couchdb), 3),
        (Subject::block_file("from-snapshot-v2/peer").with(joined), 3),
        (Subject::block_file("bft-v3/peer"), 3),
        (Subject::block_file("codes-v2/peer"), 2),
        (Subject::block_file("legacy-v1/peer"), 1),
    ];
    let (mut rng, mut tally) = (Rng::with_seed(1), Tally::default());
    for (subject, percent) in subjects {
        subject.change_bytes(changes * percent / 100, &mut rng, &mut tally);
    }
    for ((region, outcome), count) in &tally.outcomes {
        let outcome = outcome.map_or("Refused".into(), |outcome| format!("{outcome:?}"));
        println!("{:<18} {outcome:<10} {count:>6}", format!("{region:?}"));
    }
    assert!(tally.missed.is_empty(), "clean in spite of:\n{}", tally.missed.join("\n"));
}
