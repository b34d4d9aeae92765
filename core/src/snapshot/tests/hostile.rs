//! Snapshots that no peer wrote.

use super::*;
use crate::testing::fixture;
use crate::{FindingKind, Outcome, SnapshotError, Version};

const SNAPSHOT: &str = "codes-v2/snapshots/14";
const SIGNABLE: &str = "_snapshot_signable_metadata.json";

fn copy() -> TempDir {
    Forgery::of(&fixture(SNAPSHOT)).save()
}

/// All that is said against it.
fn complaints(folder: &Path) -> String {
    match Snapshot::open(folder) {
        Ok(snapshot) => verify(&snapshot, None, 0).unwrap().findings.join("\n"),
        Err(error @ SnapshotError::Damaged { .. }) => error.to_string(),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn any_damage_to_a_file_is_a_finding_that_names_it() {
    let (folder, mut random) = (copy(), fastrand::Rng::with_seed(5));
    assert_eq!(complaints(folder.path()), "");
    // Nothing but a ledger vouches for the commit hash in the other JSON file.
    for (name, original) in files_in(folder.path()).into_iter().filter(|f| !f.0.contains("addit")) {
        for round in 0..40 {
            let (mut bytes, place) = (original.clone(), random.usize(..original.len().min(2000)));
            match round % 4 {
                0 => bytes[place] ^= random.u8(1..),
                1 => bytes.truncate(place),
                2 => bytes.push(random.u8(..)),
                _ => _ = bytes.splice(place..place, [0xff; 9]),
            }
            fs::write(folder.path().join(&name), bytes).unwrap();
            assert!(complaints(folder.path()).contains(&name), "{name}, round {round}");
        }
        fs::write(folder.path().join(&name), original).unwrap();
    }
}

#[test]
fn content_that_no_peer_writes_is_refused_though_its_hashes_hold() {
    type Change = fn(&mut Vec<Row>);
    let cases: [(Part, Change, &str); 8] = [
        (Part::PublicState, |rows| rows.swap(1, 2), "out of order"),
        (Part::TransactionIds, |rows| rows.push(rows.last().unwrap().clone()), "repeated"),
        (Part::TransactionIds, |rows| rows[0].key = vec![0xff], "not text"),
        (Part::PublicState, |rows| _ = rows.remove(0), "configuration"),
        (Part::PublicState, Vec::clear, "is missing"),
        (Part::PublicState, |rows| rows[1].record.version = Some(Version::new(15, 0)), "newer"),
        (Part::PublicState, |rows| rows[1].namespace = "_a$$hb".into(), "impossible name"),
        (Part::CollectionHistory, |rows| rows.insert(0, Row::default()), "does not decode"),
    ];
    for (part, change, expected) in cases {
        let mut forgery = Forgery::of(&fixture(SNAPSHOT));
        change(forgery.rows(part));
        let folder = forgery.save();
        assert!(complaints(folder.path()).contains(expected), "{}", complaints(folder.path()));

        let report = audit_one(&fixture("codes-v2/peer"), &starting_from(folder.path()));
        assert_eq!((report.outcome(), report.blocks), (Outcome::Findings, 0));
        assert_eq!(report.findings[0].kind, FindingKind::DamagedFile);
    }
}

#[test]
fn a_count_of_nothing_is_damage() {
    let with_empty_namespace = |mut counts: Vec<u8>| {
        counts[1] += 1;
        [&counts[..], b"\x02zz\x00"].concat()
    };
    let folder = copy();
    let counts = folder.path().join("public_state.metadata");
    fs::write(&counts, with_empty_namespace(fs::read(&counts).unwrap())).unwrap();
    assert!(complaints(folder.path()).contains("a count is 0"));

    for part in Part::ALL {
        let folder = copy();
        for (kind, bytes) in [("data", &[1][..]), ("metadata", &[1, 0])] {
            let name = format!("{}.{kind}", part.name());
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        assert!(complaints(folder.path()).contains("a count is 0"), "{part:?}");
    }
}

#[test]
fn the_metadata_cannot_hide_a_file_or_lead_out_of_the_folder() {
    let edited = |from: &str, to: &str| {
        let folder = copy();
        let text = fs::read_to_string(folder.path().join(SIGNABLE)).unwrap();
        fs::write(folder.path().join(SIGNABLE), text.replace(from, to)).unwrap();
        complaints(folder.path())
    };
    let renamed = edited("\"txids.data\"", "\"../txids.data\"");
    assert!(renamed.contains("no file of a snapshot") && renamed.contains("not listed"));
    assert!(edited("\"codes\"", "\"../codes\"").contains("impossible channel_name"));
    assert!(edited("\"channel_name\"", "\"Channel_Name\"").contains("not as a peer writes it"));
    assert!(edited("\n", "\r\n").contains("line ends"));

    let folder = copy();
    fs::remove_file(folder.path().join("txids.data")).unwrap();
    fs::create_dir(folder.path().join("txids.data")).unwrap();
    assert!(complaints(folder.path()).contains("not a plain file"));
}

#[test]
fn a_folder_above_a_snapshot_gets_a_pointer_to_it() {
    let error = Snapshot::open(&fixture("two-channels/snapshots/assets")).unwrap_err();
    assert!(error.hint().unwrap().contains("assets/4"));
}
