//! Files from the party under audit.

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
use crate::records::{Record, records};

const SIGNATURES: usize = 0;
const FLAGS: usize = 2;
const COMMIT_HASH: usize = 4;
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

/// Each block of a clean file has all that Fabric protects as the real peer recorded it.
pub fn block_files(data: &[u8]) {
    let file = edited(&BLOCK_FILE, data);
    let report = audited(&file, Engine::Pipeline).filter(|it| it.outcome() == Outcome::Clean);
    let Some(report) = report else { return assert!(file != *BLOCK_FILE) };
    let (copy, mut found) = (&report.channels[0], records(&file));
    for sound in records(&BLOCK_FILE).take(copy.blocks as usize) {
        let block = found.next().unwrap();
        let contents = |record: &Record, file: &[u8]| {
            let parts = [&record.data_hash, &record.previous_hash].into_iter();
            let parts = parts.chain(&record.envelopes).map(|place| file[place.clone()].to_vec());
            (record.number, Vec::from_iter(parts))
        };
        assert!(contents(&block, &file) == contents(&sound, &BLOCK_FILE), "block {}", sound.number);
        let slot = |index: usize| block.slots.get(index).map_or(&[][..], |at| &file[at.clone()]);
        let sound_slot = |index: usize| &BLOCK_FILE[sound.slots[index].clone()];
        // A genesis block alone and without its flag is an orderer's copy.
        assert!(slot(FLAGS) == sound_slot(FLAGS) || copy.compared == 0, "block {}", sound.number);
        // These slots end with their values, and may have unknown fields beside them.
        for (index, length) in
            [(SIGNATURES, 64), (COMMIT_HASH, 32)].into_iter().filter(|_| sound.number > 0)
        {
            let value = sound_slot(index).rchunks(length).next().unwrap();
            assert!(slot(index).windows(length).any(|it| it == value), "block {}", sound.number);
        }
    }
}

/// Changes an envelope in place, and gives its block the data hash for that.
fn forge(block: usize, mut data: &[u8]) {
    let Record { data_hash, envelopes, .. } = records(&BLOCK_FILE).nth(block).unwrap();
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
        0 => forge(1 + choose(&mut data, records(&BLOCK_FILE).count() - 1), data),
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
    if is_clean && after != before {
        // JSON has many spellings, and a peer that joined from a snapshot may have no commit hash.
        assert!(name.ends_with(".json"), "{name}");
        let [old, new] = [&sound, folder.path()].map(|it| Snapshot::open(it).unwrap());
        let claims = |snapshot: &Snapshot| {
            let it = snapshot.metadata().clone();
            (it.channel, it.last_block, it.last_block_hash, it.previous_block_hash)
        };
        assert_eq!(claims(&new), claims(&old));
        assert!([None, old.metadata().commit_hash].contains(&new.metadata().commit_hash));
    }
    assert!(is_clean || after != before);
}

/// Without a jar in `FABREPLAY_TLC`, a trace is only read and made ready for TLC.
pub fn traces(data: &[u8]) {
    let folder = TempDir::new().unwrap();
    let (sound, path) = (fixture("formats/trace-1.jsonl"), folder.path().join("trace"));
    fs::write(&path, edited(&fs::read(&sound).unwrap(), data)).unwrap();
    let jar = env::var_os("FABREPLAY_TLC").map_or(sound, Into::into);
    _ = Tlc::new(&jar).unwrap().check_traces(&[path]);
}
