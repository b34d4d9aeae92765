//! A store outlives the death of its process at any moment.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use super::*;

/// Set for the copy of this program that is to be killed.
const VICTIMS_STORE: &str = "FABREPLAY_TEST_VICTIMS_STORE";
/// How many kills, if not the few that keep the tests quick.
const KILLS: &str = "FABREPLAY_TEST_KILLS";
const KILLS_PER_STORE: usize = 6;

/// Opens, commits, checkpoints and closes, over and over. It ends by itself if its parent is gone,
/// since printing then fails.
fn work_until_killed(path: &Path) -> ! {
    println!("\nstarted");
    loop {
        let channel = open(path).unwrap();
        let next = channel.tip().map_or(0, |tip| tip.number + 1);
        for number in next..next + 9 {
            commit(&channel, &made_block(1, number)).unwrap();
            channel.add_note(&number.to_be_bytes());
            if number % 3 == 2 {
                channel.checkpoint(&number.to_be_bytes()).unwrap();
                println!("durable {number}");
            }
        }
    }
}

/// Returns the last block that the victim was told is durable.
fn run_and_kill(path: &Path, lifetime: Duration) -> Option<u64> {
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(VICTIMS_STORE, path)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "started"));
    thread::sleep(lifetime);
    victim.kill().unwrap();
    assert_eq!(victim.wait().unwrap().code(), None, "the victim failed by itself");
    lines.filter_map(|line| line.strip_prefix("durable ")?.parse().ok()).last()
}

#[test]
fn a_killed_store_reopens_at_a_checkpoint_and_loses_none() {
    if let Some(path) = env::var_os(VICTIMS_STORE) {
        work_until_killed(path.as_ref());
    }
    let kills = env::var(KILLS).map_or(24, |kills| kills.parse().unwrap());
    let mut rng = Rng::with_seed(1);
    for _ in 0..kills / KILLS_PER_STORE {
        let (folder, mut durable) = (tempfile::tempdir().unwrap(), None);
        let path = folder.path().join("store");
        for kill in 0..KILLS_PER_STORE {
            // The first kills come early, while the store is being created.
            let lifetime = Duration::from_micros(rng.u64(..5_000 << kill));
            durable = durable.max(run_and_kill(&path, lifetime));
            // Every other victim finds the store as the last one left it.
            if kill % 2 == 0 {
                continue;
            }
            let (channel, mut model) = (open(&path).unwrap(), Model::default());
            let tip = channel.tip().map(|tip| tip.number);
            assert!(tip >= durable && tip.is_none_or(|tip| tip % 3 == 2), "{tip:?}, {durable:?}");
            for number in tip.into_iter().flat_map(|tip| 0..=tip) {
                model.add(made_block(1, number));
                model.notes.push(number.to_be_bytes().into());
            }
            model.summary = model.notes.last().cloned();
            model.check(&channel).unwrap();
        }
    }
}

#[test]
fn what_a_kill_leaves_behind_is_removed() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::default());
    extend(&open(folder.path()).unwrap(), &mut model, 0..2);
    let journal = Path::new("channel-0/journal");
    let sound_journal = files_in(folder.path()).remove(journal).unwrap();
    let litter = [
        "channel-0/000004.table",
        "channel-0/sled/snap.00000000000FFFFF.generating",
        "channel-1/journal",
    ];
    let mut files = BTreeMap::from(litter.map(|path| (PathBuf::from(path), b"half".to_vec())));
    files.insert("FABREPLAY.next".into(), b"fabreplay st".into());
    files.insert(journal.into(), [&sound_journal[..], b"half"].concat());
    write_files(folder.path(), &files);

    let channel = open(folder.path()).unwrap();
    assert!(litter.iter().all(|path| !folder.path().join(path).exists()));
    assert_eq!(fs::read(folder.path().join(journal)).unwrap(), sound_journal);
    extend(&channel, &mut model, 2..4);
    model.check(&channel).unwrap();
}

#[test]
fn a_store_whose_creation_was_cut_short_is_created_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("FABREPLAY.next"), "fabrep").unwrap();
    Model::default().check(&open(folder.path()).unwrap()).unwrap();
}
