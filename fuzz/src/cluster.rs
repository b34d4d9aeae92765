//! Sparse peers in one process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use fabreplay_core::cluster::{
    Division, FeederKey, Peer, Refusal, Route, Settings, Survey, Transport, conduct, feed_files,
};
use fabreplay_core::workload::script::{self, Members};
use fabreplay_core::{ChannelReport, Outcome};
use tempfile::TempDir;

use crate::edits::{BLOCK_FILE, choose, edited, options, saved};
use crate::files::on_both_engines;

/// Carries calls, and makes its edits to the letter after `sound_letters` others.
#[derive(Default)]
struct Wire {
    peers: OnceLock<Vec<Weak<Peer>>>,
    sound_letters: Mutex<usize>,
    edits: Vec<u8>,
}

impl Transport for Wire {
    fn call(&self, rank: usize, route: Route, mut request: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        if route == Route::Letter {
            let mut left = self.sound_letters.lock().unwrap();
            if *left == 0 {
                request = edited(&request, &self.edits);
            }
            *left = left.wrapping_sub(1);
        }
        let peer = self.peers.get().and_then(|peers| peers.get(rank)?.upgrade());
        let peer = peer.ok_or(Refusal::Unreachable("it is not running".into()))?;
        peer.handle(route, &request)
    }
}

/// The feeder's report on a run of that many peers, unless it could not run to its end.
fn cluster(source: &Path, peers: usize, wire: Wire, patience: Duration) -> Option<ChannelReport> {
    let (sources, stores, wire) = ([source.into()], TempDir::new().unwrap(), Arc::new(wire));
    let survey = Survey::of(&sources, &options(), u64::MAX).unwrap();
    let (shares, key) = (survey.propose(peers).unwrap(), FeederKey::generate().unwrap());
    let division = Division::new(&survey.channel, &shares.chaincodes, shares.others).unwrap();
    let division = division.fed_by(key.public());
    let settings = Settings { stays: true, patience, ..Settings::default() };
    let open = |rank: usize| {
        let (store, settings) = (stores.path().join(rank.to_string()), settings.clone());
        Peer::open(division.clone(), rank, &store, &[], options(), settings, wire.clone()).unwrap()
    };
    let peers: Vec<_> = (0..peers).map(open).map(Arc::new).collect();
    wire.peers.get_or_init(|| peers.iter().map(Arc::downgrade).collect());
    thread::scope(|threads| {
        peers.iter().for_each(|peer| _ = threads.spawn(|| peer.run().map(drop)));
        let store = stores.path().join("feeder");
        let fed = conduct(&division, &sources, &store, Some(&key), &options(), &settings, &*wire);
        peers.iter().for_each(|peer| peer.release());
        Some(fed.ok()?.0.channels.remove(0))
    })
}

/// The pipeline and a cluster give the serial engine's verdicts on any scripted ledger.
pub fn engines(mut data: &[u8]) {
    let peers = 2 + choose(&mut data, 2);
    let members = [Members::Honest, Members::Garbling][choose(&mut data, 2)];
    let block_file = script::block_file(data, members);
    let serial = on_both_engines(&block_file).unwrap().channels.remove(0);
    if serial.outcome() == Outcome::Clean {
        let patience = Duration::from_secs(300);
        let sparse = cluster(saved(&block_file).path(), peers, Wire::default(), patience).unwrap();
        // The commit hash covers every code and every write.
        let result = |it: ChannelReport| (it.outcome(), it.commit_hash, it.codes);
        assert_eq!(result(sparse), result(serial));
    } else {
        assert!(members == Members::Garbling, "{serial:?}");
    }
}

/// Peers trust each other, so a changed vote may change the result. It must not crash or hang one.
pub fn votes(mut data: &[u8]) {
    let sound_letters = choose(&mut data, 4).into();
    let wire = Wire { sound_letters, edits: data.into(), ..Wire::default() };
    let patience = Duration::from_secs(if data.is_empty() { 300 } else { 1 });
    let report = cluster(saved(&BLOCK_FILE).path(), 2, wire, patience);
    assert!(!data.is_empty() || report.is_some_and(|it| it.outcome() == Outcome::Clean));
}

/// A peer that calls changed sparse blocks clean has reached the verdicts of the sound ones.
pub fn sparse_blocks(data: &[u8]) {
    let (source, folder) = (saved(&BLOCK_FILE), TempDir::new().unwrap());
    let key = FeederKey::generate().unwrap();
    let division = Division::new("assets", &[Vec::new()], 0).unwrap().fed_by(key.public());
    let out = folder.path().join("sparse");
    feed_files(&division, &[source.path().into()], &key, &out, &options()).unwrap();
    let judge = |blocks: PathBuf, through| {
        let (store, mut options) = (TempDir::new().unwrap(), options());
        options.through = through;
        let (settings, wire) = (Settings::default(), Arc::new(Wire::default()));
        let peer =
            Peer::open(division.clone(), 0, store.path(), &[blocks], options, settings, wire);
        let mut report = peer.ok()?.run().ok()?.filter(|it| it.outcome() == Outcome::Clean)?;
        report.channels.pop().map(|report| (report.last_block, report.codes))
    };
    let sound = out.join("peer-0/blockfile_000000");
    let changed = saved(&edited(&fs::read(&sound).unwrap(), data));
    match judge(changed.path().into(), None) {
        Some(result) => assert_eq!(judge(sound, result.0.map(|last| last.0)), Some(result)),
        None => assert!(!data.is_empty(), "sound blocks are refused"),
    }
}
