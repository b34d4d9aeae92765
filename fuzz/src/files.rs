//! Files from the party under audit.

use std::ops::Range;
use std::sync::LazyLock;
use std::{env, fs};

use fabreplay_core::query::Ledger;
use fabreplay_core::snapshot::{self, Snapshot};
use fabreplay_core::workload::script::{self, Members};
use fabreplay_core::{Engine, Outcome, Report, audit};
use fabreplay_crypto::sha256;
use fabreplay_spec::Tlc;
use tempfile::TempDir;

use crate::edits::{BLOCK_FILE, choose, edited, fixture, options, saved};

const SIGNABLE: &str = "_snapshot_signable_metadata.json";
const ADDITIONAL: &str = "_snapshot_additional_metadata.json";

fn audited(block_file: &[u8], engine: Engine) -> Option<Report> {
    let (folder, mut options) = (saved(block_file), options());
    (options.in_memory, options.engine) = (true, engine);
    audit(&[folder.path().into()], None, &options).ok()
}

pub fn on_both_engines(block_file: &[u8]) -> Option<Report> {
    let [serial, pipeline] = [Engine::Serial, Engine::Pipeline].map(|it| audited(block_file, it));
    let results = |report: &Option<Report>| {
        let channels = report.iter().flat_map(|report| report.channels.clone());
        Vec::from_iter(channels.map(|it| (it.outcome(), it.commit_hash, it.codes, it.findings)))
    };
    assert_eq!(results(&pipeline), results(&serial));
    serial
}

/// A clean result ends at one of the real peer's blocks, with its commit hash.
pub fn block_files(data: &[u8]) {
    let Some(report) = audited(&edited(&BLOCK_FILE, data), Engine::Pipeline) else { return };
    if report.outcome() == Outcome::Clean {
        let copy = &report.channels[0];
        let (number, hash) = copy.last_block.unwrap();
        let commit_hash = copy.commit_hash.map_or("-".into(), hex::encode);
        let row = format!("{number}\t{commit_hash}\t{}", hex::encode(hash));
        let recorded = fs::read_to_string(fixture("two-channels/assets.commit-hashes.tsv"));
        assert!(recorded.unwrap().lines().any(|line| line == row), "{row}");
    }
}

/// Where each block's data hash and envelopes lie in the block file.
fn outline() -> Vec<(Range<usize>, Vec<Range<usize>>)> {
    fn number(at: &mut usize) -> usize {
        let width = 1 + BLOCK_FILE[*at..].iter().take_while(|byte| **byte >= 0x80).count();
        let digits = &BLOCK_FILE[*at..*at + width];
        *at += width;
        digits.iter().rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
    }
    fn field(at: &mut usize) -> Range<usize> {
        let length = number(at);
        *at += length;
        *at - length..*at
    }
    let (mut next, mut blocks) = (0, Vec::new());
    while next < BLOCK_FILE.len() {
        let at = &mut field(&mut next).start;
        let (_number, data_hash, _previous_hash) = (number(at), field(at), field(at));
        blocks.push((data_hash, (0..number(at)).map(|_| field(at)).collect()));
    }
    blocks
}

/// Changes an envelope in place, and gives its block the data hash for that.
fn forge(block: usize, mut data: &[u8]) {
    let (data_hash, envelopes) = outline().swap_remove(block);
    let (mut bytes, place) = (BLOCK_FILE.clone(), &envelopes[choose(&mut data, envelopes.len())]);
    let mut envelope = edited(&bytes[place.clone()], data);
    envelope.resize(place.len(), 0);
    bytes[place.clone()].copy_from_slice(&envelope);
    let hash = sha256(&Vec::from_iter(envelopes.into_iter().map(|place| &bytes[place])));
    bytes[data_hash].copy_from_slice(&hash);

    if let Some(report) = on_both_engines(&bytes) {
        assert_eq!(report.outcome() == Outcome::Clean, bytes == *BLOCK_FILE);
    }
}

/// Both engines say the same of a forged transaction, which is never clean, and of one that its
/// endorsers garbled before they signed. That reaches read-write sets, definitions and policies.
pub fn envelopes(mut data: &[u8]) {
    match choose(&mut data, 2) {
        0 => forge(1 + choose(&mut data, outline().len() - 1), data),
        _ => _ = on_both_engines(&script::block_file(data, Members::Garbling)).unwrap(),
    }
}

/// Nobody signs the genesis block, so the rest is judged under its forged MSPs and policies.
pub fn configuration(data: &[u8]) {
    forge(0, data);
}

/// A forged file, with the snapshot's own hashes made to fit, is never clean against the ledger.
pub fn snapshots(mut data: &[u8]) {
    static LEDGER: LazyLock<Ledger> = LazyLock::new(|| {
        Ledger::open(&[fixture("two-channels/peer/chains/chains/assets")], &options()).unwrap()
    });
    let (sound, folder) = (fixture("two-channels/snapshots/assets/4"), TempDir::new().unwrap());
    let mut names = Vec::from_iter(fs::read_dir(&sound).unwrap().map(|it| it.unwrap().file_name()));
    names.sort();
    names.iter().for_each(|it| _ = fs::copy(sound.join(it), folder.path().join(it)).unwrap());
    let name = names[choose(&mut data, names.len())].to_str().unwrap();
    let before = fs::read(sound.join(name)).unwrap();
    let after = edited(&before, data);
    fs::write(folder.path().join(name), &after).unwrap();
    for (file, listed_in) in [(name, SIGNABLE), (SIGNABLE, ADDITIONAL)] {
        let hashes = [&sound, folder.path()].map(|it| fs::read(it.join(file)).unwrap());
        let [old, new] = hashes.map(|bytes| hex::encode(sha256(&[&bytes])));
        if let Ok(list) = fs::read_to_string(folder.path().join(listed_in)) {
            fs::write(folder.path().join(listed_in), list.replace(&old, &new)).unwrap();
        }
    }
    let verify = |snapshot| snapshot::verify(&snapshot, Some(&LEDGER), 10).ok();
    let report = Snapshot::open(folder.path()).ok().and_then(verify);
    let is_clean = report.is_some_and(|report| report.outcome() == Outcome::Clean);
    // JSON has many spellings.
    assert!(is_clean == (after == before) || name.ends_with(".json"), "{name}");
}

/// Without a jar in `FABREPLAY_TLC`, a trace is only read and made ready for TLC.
pub fn traces(data: &[u8]) {
    let folder = TempDir::new().unwrap();
    let (sound, path) = (fixture("formats/trace-1.jsonl"), folder.path().join("trace"));
    fs::write(&path, edited(&fs::read(&sound).unwrap(), data)).unwrap();
    let jar = env::var_os("FABREPLAY_TLC").map_or(sound, Into::into);
    _ = Tlc::new(&jar).unwrap().check_traces(&[path]);
}
