//! Input beyond a limit is refused, and large input within them is judged, in little time and memory.

use std::num::NonZeroUsize;
use std::{env, fs};

use fabreplay_crypto::{Crypto, Mode};
use tempfile::TempDir;

use crate::ledger::proto::wire::{put_bytes_field, put_varint};
use crate::ledger::proto::{BlockMessage, BytesList, ConfigEnvelope, Envelope, Message, Payload};
use crate::ledger::{Block, Code, Key};
use crate::testing::{Ledger, under_caps};
use crate::workload::block_files::record;
use crate::workload::network::{
    Definition, Draft, Network, Policy, RwSet, Scan, Signers, public, seal,
};
use crate::{ChannelReport, Engine, Error, Options, Outcome, audit};

/// The size of the block on one key, if not the smaller one that keeps the tests quick.
const TRANSACTIONS: &str = "FABREPLAY_TEST_TRANSACTIONS";
const CHAINCODE: &str = "cc";
const RANGES: usize = 10_000;

/// A channel of one organisation with one chaincode, and its block file.
struct Channel {
    network: Network,
    bytes: Vec<u8>,
}

impl Channel {
    fn new() -> Self {
        let (network, genesis) = Network::for_test(1);
        let mut channel = Self { network, bytes: record(&genesis) };
        let policy = Policy::Signers(Signers::peers(1, [0]));
        let define = channel.network.define(&Definition::new(CHAINCODE, policy), None);
        channel.add_drafts(vec![define]);
        channel
    }

    fn add_block(&mut self, sets: impl Iterator<Item = RwSet>) {
        let drafts = sets.map(|set| self.network.draft(CHAINCODE, set)).collect();
        self.add_drafts(drafts);
    }

    fn add_drafts(&mut self, drafts: Vec<Draft>) {
        let (crypto, mut envelopes) = (Crypto::new(Mode::Auto, 16 << 20), Vec::new());
        for batch in drafts.chunks(1000) {
            let unsigned: Vec<_> = batch.iter().map(|it| it.clone().encode("test")).collect();
            envelopes.extend(seal(&crypto, &unsigned).into_iter().map(|sealed| sealed.envelope));
        }
        drop(drafts);
        let block = self.network.block(&envelopes);
        drop(envelopes);
        self.bytes.extend(record(&block));
    }

    /// The counts leave out the genesis block and the definition.
    fn assert_codes(self, expected: &[(Code, usize)]) {
        let folder = Ledger::save_bytes(&self.bytes);
        drop(self);
        for engine in [Engine::Pipeline, Engine::Serial] {
            let mut report = audited(&folder, engine).unwrap();
            assert_eq!(report.outcome(), Outcome::Clean);
            *report.codes.get_mut(&Code::VALID).unwrap() -= 2;
            assert_eq!(report.codes, expected.iter().map(|&(code, n)| (code, n as u64)).collect());
        }
    }
}

/// Each thread's stack counts against the cap on memory, so their number is fixed.
fn audited(folder: &TempDir, engine: Engine) -> Result<ChannelReport, Error> {
    let options = Options { engine, threads: NonZeroUsize::new(2), ..Options::default() };
    Ok(audit(&[folder.path().into()], None, &options)?.channels.remove(0))
}

/// What an audit of these files says against them, within the caps of a quick refusal.
fn assert_refused(files: impl FnOnce() -> Vec<(&'static str, Vec<u8>)>, cause: &str) {
    under_caps(256, 30, || {
        let folder = TempDir::new().unwrap();
        files().iter().for_each(|(name, it)| fs::write(folder.path().join(name), it).unwrap());
        let said = audited(&folder, Engine::Pipeline).map_or_else(
            |error| error.to_string(),
            |report| {
                assert_ne!(report.outcome(), Outcome::Clean);
                format!("{:?} {:?}", report.findings, report.unchecked)
            },
        );
        assert!(said.contains(cause), "{said}");
    });
}

fn key(number: usize) -> Key {
    public(CHAINCODE, &format!("{number:06}"))
}

/// It saw no key from `start` up to `end`.
fn empty_range(start: usize, end: usize) -> Scan {
    let [start, end] = [start, end].map(|number| format!("{number:06}"));
    Scan { namespace: CHAINCODE.into(), start, end, exhausted: true, seen: Vec::new() }
}

fn set(fill: impl FnOnce(&mut RwSet) -> &mut RwSet) -> RwSet {
    let mut set = RwSet::default();
    fill(&mut set);
    set
}

/// Every other transaction reads the key first, which fails once the block has written it.
#[test]
fn one_huge_block_on_a_single_key_is_judged() {
    let count: usize = env::var(TRANSACTIONS).map_or(20_000, |count| count.parse().unwrap());
    under_caps(256 + count as u64 / 80, 30 + count as u64 / 2000, || {
        let mut channel = Channel::new();
        channel.add_block((0..count).map(|index| match index % 2 {
            0 => set(|it| it.write(key(0), "blind")),
            _ => set(|it| it.read(key(0), None).write(key(0), "stale")),
        }));
        channel.assert_codes(&[(Code::VALID, count / 2), (Code::MVCC_READ_CONFLICT, count / 2)]);
    });
}

/// Each range covers the keys that the 5,000 transactions before it write, and begins one key
/// later than the last. So it holds just when the last valid write has dropped out of it.
#[test]
fn ten_thousand_overlapping_ranges_are_judged() {
    under_caps(512, 40, || {
        let mut channel = Channel::new();
        channel.add_block((0..RANGES).map(|index| {
            set(|it| it.scan(empty_range(index, index + 5001)).write(key(index + 5000), "new"))
        }));
        channel.assert_codes(&[(Code::VALID, 2), (Code::PHANTOM_READ_CONFLICT, RANGES - 2)]);
    });
}

/// A sound start, and then a record of `length` bytes whose block has that many entries.
fn record_that_claims(length: u64, entries: u64, content: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let mut bytes = Channel::new().bytes;
    put_varint(&mut bytes, length);
    bytes.push(2);
    bytes.extend([32; 2 * 33]);
    put_varint(&mut bytes, entries);
    vec![("blockfile_000000", [&bytes, content].concat())]
}

#[test]
fn a_record_beyond_the_largest_block_is_refused() {
    let files = || record_that_claims((512 << 20) + 1, 1, &[0xff; 4096]);
    assert_refused(files, "larger than the 512 MiB that a block may be");
}

#[test]
fn a_record_with_too_many_entries_is_refused() {
    let files = || record_that_claims(71 + (2 << 20), 2 << 20, &vec![0; 1 + (2 << 20)]);
    assert_refused(files, "more than the 1048576 entries that a block may have");
}

#[test]
fn a_single_block_with_too_many_entries_is_refused() {
    let files = || {
        let blocks = Block::read_records(&Channel::new().bytes).unwrap();
        let single = |block: &Block| {
            let (parts, list) = (block.parts().clone(), |items| Some(BytesList { items }));
            let (data, metadata) = (list(parts.envelopes), list(parts.slots));
            BlockMessage { header: Some(parts.header), data, metadata }.encode()
        };
        let mut swollen = single(&blocks[1]);
        put_bytes_field(&mut swollen, 2, &b"\x0a\x00".repeat(16 << 20));
        vec![("0.block", single(&blocks[0])), ("1.block", swollen)]
    };
    assert_refused(files, "more than the 1048576 entries that a block may have");
}

/// A zstd frame that unpacks to `start` and then 64 GiB of zeros.
fn bomb(start: &[u8]) -> Vec<u8> {
    let header = |kind: u32, size: usize| ((size as u32) << 3 | kind << 1).to_le_bytes();
    let zeros = header(1, 128 << 10).repeat(512 << 10);
    [b"\x28\xb5\x2f\xfd\x00\x38", &header(0, start.len())[..3], start, &zeros].concat()
}

#[test]
fn a_compressed_block_file_that_expands_too_far_is_refused() {
    let files = || vec![("blockfile_000000.zst", bomb(&Channel::new().bytes))];
    assert_refused(files, "expands to more than 200 times its size");
}

#[test]
fn an_archive_that_expands_too_far_is_refused() {
    let files = || {
        let mut archive = tar::Builder::new(Vec::new());
        let (mut header, blocks) = (tar::Header::new_gnu(), Channel::new().bytes);
        header.set_size(blocks.len() as u64);
        archive.append_data(&mut header, "blockfile_000000", &blocks[..]).unwrap();
        vec![("backup.tar.zst", bomb(&archive.into_inner().unwrap()))]
    };
    assert_refused(files, "expands to more than 200 times its size");
}

#[test]
fn an_archive_with_an_endless_path_is_refused() {
    let files = || {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::GNULongName);
        header.set_size(60 << 30);
        header.set_cksum();
        vec![("backup.tar.zst", bomb(header.as_bytes()))]
    };
    assert_refused(files, "longer than any path");
}

#[test]
fn a_configuration_that_is_nested_without_end_is_not_judged() {
    let files = || {
        // From the inside out, backwards: a group is field 2 of an entry, which is field 2 of a group.
        let mut nested = Vec::new();
        for _ in 0..=1_000_000 {
            let mut prefix = vec![0x12];
            put_varint(&mut prefix, nested.len() as u64);
            nested.extend(prefix.into_iter().rev());
        }
        nested.reverse();
        let mut ledger = Ledger::of(&[Network::for_test(1).1]);
        let envelope = Envelope::decode(&ledger.blocks[0].envelopes[0]).unwrap();
        let payload = Payload::decode(envelope.payload).unwrap();
        let mut data = ConfigEnvelope::decode(payload.data).unwrap().encode();
        put_bytes_field(&mut data, 1, &nested);
        let payload = &Payload { data: &data, ..payload }.encode();
        ledger.blocks[0].envelopes[0] = Envelope { payload, ..envelope }.encode();
        ledger.rehash();
        vec![("blockfile_000000", ledger.bytes())]
    };
    assert_refused(files, "whose configuration cannot be judged");
}

#[test]
fn a_policy_that_is_nested_without_end_is_not_met() {
    under_caps(256, 30, || {
        let mut channel = Channel::new();
        let nested = |depth| {
            (0..depth).fold(Signers::peers(1, [0]), |inner, _| Signers::OutOf(1, vec![inner]))
        };
        let guard = |number, depth| {
            set(|it| {
                it.write(key(number), "a").set_policy(key(number), Some(nested(depth).encode()))
            })
        };
        channel.add_block([guard(0, 100), guard(1, 1000)].into_iter());
        channel.add_block([0, 1].into_iter().map(|number| set(|it| it.write(key(number), "b"))));
        channel.assert_codes(&[(Code::VALID, 3), (Code::ENDORSEMENT_POLICY_FAILURE, 1)]);
    });
}
