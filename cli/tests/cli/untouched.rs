//! No command changes a byte or a time stamp of what it reads.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tempfile::TempDir;

use crate::support::{block_file, checkout, fabreplay, text_of};

/// Each path's content, mode, and times of modification and of change.
type Inventory = BTreeMap<PathBuf, (Option<Vec<u8>>, u32, [i64; 4])>;

fn inventory(path: &Path) -> Inventory {
    let it = fs::metadata(path).unwrap();
    let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
    let mut all = Inventory::from([(path.into(), (fs::read(path).ok(), it.mode(), times))]);
    for entry in fs::read_dir(path).into_iter().flatten() {
        all.extend(inventory(&entry.unwrap().path()));
    }
    all
}

#[test]
fn sources_snapshots_and_stores_stay_as_they_are() {
    let (inputs, outputs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let fixture = checkout().join("fixtures/two-channels");
    for (name, original) in [("singles", "fetched/from-peer"), ("snapshot", "snapshots/assets/4")] {
        fs::create_dir(inputs.path().join(name)).unwrap();
        for entry in fs::read_dir(fixture.join(original)).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), inputs.path().join(name).join(entry.file_name())).unwrap();
        }
    }
    // A peer would cut this tail off.
    let torn = [block_file("two-channels", "assets"), vec![0; 100]].concat();
    fs::create_dir(inputs.path().join("peer")).unwrap();
    fs::write(inputs.path().join("peer/blockfile_000000"), torn).unwrap();
    let run = |line: &str, out: &str| {
        let arguments = line
            .split(' ')
            .map(|word| if word == "OUT" { outputs.path().join(out) } else { word.into() });
        text_of(fabreplay(&[]).current_dir(inputs.path()).args(arguments), 0);
    };
    run("replay peer --store store", "");
    // So that a change shows even within one tick of the clock.
    let long_ago = UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    inventory(inputs.path())
        .keys()
        .for_each(|path| File::open(path).unwrap().set_modified(long_ago).unwrap());
    let before = inventory(inputs.path());

    let on_blocks = [
        "audit LEDGER --verdicts OUT",
        "replay LEDGER --store OUT",
        "audit LEDGER --from-snapshot snapshot",
    ];
    let on_any = [
        "explain LEDGER 5:0",
        "show LEDGER",
        "show LEDGER --tx 5:0",
        "show LEDGER --config",
        "export LEDGER --out OUT",
        "diff LEDGER peer",
        "state LEDGER _lifecycle",
        "history LEDGER _lifecycle",
        "report LEDGER --out OUT",
        "whatif LEDGER",
        "snapshot export LEDGER --at 4 --out OUT",
        "snapshot verify snapshot --against LEDGER",
        "snapshot compare snapshot snapshot --against LEDGER",
    ];
    for ledger in ["peer", "singles", "store"] {
        let lines = on_blocks.iter().filter(|_| ledger != "store").chain(&on_any);
        for (index, line) in lines.map(|line| line.replace("LEDGER", ledger)).enumerate() {
            run(&line, &format!("{ledger}-{index}"));
            assert!(inventory(inputs.path()) == before, "{line}");
        }
    }
}
