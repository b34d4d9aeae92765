//! The state as of a block is that of a replay that stopped there.

use tempfile::TempDir;

use super::*;
use crate::ledger::{KeyRef, Version};
use crate::query::Action;
use crate::workload::{Output, Settings, Workload, generate};
use crate::{CryptoMode, Engine, replay};

const SEEDS: u64 = 4;

fn mixed_stream(seed: u64) -> TempDir {
    let mut settings = Settings::new(Workload::Mixed);
    (settings.seed, settings.transactions) = (seed, 500);
    let folder = TempDir::new().unwrap();
    generate(&settings, Output::Folder(folder.path()), |_| {}).unwrap();
    folder
}

/// What is left when the events up to the end of `block` are applied one by one.
fn applied(events: &[Event], block: u64) -> Vec<KeyState> {
    let mut keys = BTreeMap::new();
    for event in events.iter().take_while(|event| event.block <= block).cloned() {
        let Event { key, metadata, expires_after, .. } = event;
        match event.value.zip(event.tx) {
            Some((value, tx)) => {
                let version = Version::new(event.block, tx);
                keys.insert(key.clone(), KeyState { key, version, value, metadata, expires_after });
            }
            None => assert!(keys.remove(&key).is_some() || event.action != Action::Expire),
        }
    }
    keys.into_values().collect()
}

#[test]
fn every_block_of_mixed_streams_has_the_state_of_a_replay_stopped_there() {
    let mut actions = Vec::new();
    for seed in 0..SEEDS {
        let (stream, stopped_store) = (mixed_stream(seed), TempDir::new().unwrap());
        let source = [stream.path().to_owned()];
        // With so little memory the versions of a key are spread over several tables.
        let options = Options { memory_bytes: 128 << 10, ..Options::default() };
        let whole = Ledger::open(&source, &options).unwrap();
        let with_history = |(scope, keys)| (scope, history(&whole, &keys, &in_ledger_order()));
        let histories: Vec<(Scope, _)> = scopes(&whole).into_iter().map(with_history).collect();
        actions.extend(histories.iter().flat_map(|(_, events)| events).map(|event| event.action));

        for block in whole.blocks() {
            let (through, engine, crypto) = (Some(block), Engine::Serial, CryptoMode::Library);
            let options = Options { through, engine, crypto, ..Options::default() };
            replay(&source, stopped_store.path(), &options).unwrap();
            let stopped = open(stopped_store.path());
            assert_eq!(stopped.blocks(), 0..=block);
            let past = whole_state(&whole, Some(block));
            assert_eq!(past, whole_state(&stopped, None), "seed {seed}, block {block}");

            for (scope, events) in &histories {
                let past = past.get(scope).map_or(&[][..], Vec::as_slice);
                assert_eq!(applied(events, block), past, "seed {seed}, block {block}, {scope:?}");
                // What the next block's transactions would find, by the engine's own look-up.
                for name in events.iter().map(|event| &event.key[..]) {
                    let key = KeyRef { namespace: &scope.0, collection: scope.1.as_deref(), name };
                    let found = stopped.store().latest(key).unwrap();
                    let found = found.filter(|entry| entry.is_live_in(block + 1));
                    let ours = past.iter().find(|state| state.key == name);
                    assert_eq!(ours.map(|s| s.version), found.map(|entry| entry.version), "{key}");
                }
            }
        }
    }
    for action in [Action::Write, Action::SetMetadata, Action::Delete, Action::Expire] {
        assert!(actions.contains(&action), "the streams have no {action:?}");
    }
}
