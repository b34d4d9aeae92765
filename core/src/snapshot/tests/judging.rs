//! Forged snapshots whose hashes are all in order.

use super::*;
use crate::snapshot::{LedgerutilFiles, compare};
use crate::testing::fixture;
use crate::{Code, Outcome, SnapshotError, Version};

const SNAPSHOT: &str = "codes-v2/snapshots/45";

fn codes() -> Ledger {
    open(&fixture("codes-v2/peer"), &Options::default())
}

/// The peer's id for a position.
fn id_at(position: Version) -> String {
    let table = fs::read_to_string(fixture("codes-v2/expected.tsv")).unwrap();
    let start = format!("{}\t{}\t", position.block, position.tx);
    let row = table.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
    row.split('\t').next().unwrap().into()
}

#[test]
fn one_changed_value_passes_alone_and_is_named_against_the_ledger() {
    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    let row = forgery.rows(Part::PublicState).last_mut().unwrap();
    let original = row.clone();
    row.record.value = b"forged".into();
    let forged = forgery.save();
    assert_eq!(verified(forged.path(), None).outcome(), Outcome::Clean);

    let report = verified(forged.path(), Some(&fixture("codes-v2/orderer")));
    assert_eq!((report.outcome(), report.difference_count), (Outcome::Findings, 1));
    let difference = &report.differences[0];
    assert_eq!((&*difference.namespace, &difference.key), (&*original.namespace, &original.key));
    assert_eq!(difference.sides[1].as_ref(), Some(&original.record));
    let (cause, position) = (difference.cause.as_ref().unwrap(), original.record.version.unwrap());
    let writer = crate::snapshot::Writer { position, id: Some(id_at(position)), code: Code::VALID };
    assert_eq!((cause.is_right, &cause.transactions[..]), ([false, true], &[writer][..]));
}

#[test]
fn any_change_to_any_part_is_one_difference() {
    let (ledger, honest) = (codes(), Snapshot::open(&fixture(SNAPSHOT)).unwrap());
    let changes: [fn(&mut Vec<Row>); 5] = [
        |rows| _ = rows.pop(),
        |rows| _ = rows.remove(rows.len() / 2),
        |rows| rows.last_mut().unwrap().record.metadata.push(0),
        |rows| rows.last_mut().unwrap().record.version = Some(Version::new(45, 999)),
        |rows| rows.push(Row { key: vec![0xff; 40], ..rows.last().unwrap().clone() }),
    ];
    for (part, count) in Part::ALL.into_iter().zip([5, 5, 2, 2]) {
        for change in &changes[..count] {
            let mut forgery = Forgery::of(&fixture(SNAPSHOT));
            change(forgery.rows(part));
            let folder = forgery.save();
            let forged = Snapshot::open(folder.path()).unwrap();
            let alone = verify(&forged, Some(&ledger), 10).unwrap();
            let paired = compare([&forged, &honest], Some(&ledger), 10, None).unwrap();
            for report in [alone, paired] {
                assert_eq!((report.difference_count, report.findings.len()), (1, 0), "{report:?}");
                let cause = report.differences[0].cause.as_ref().unwrap();
                assert_eq!((report.differences[0].part, cause.is_right), (part, [false, true]));
            }
        }
    }
}

#[test]
fn the_hashes_in_the_metadata_are_held_against_the_ledger() {
    let ledger = codes();
    let changes: [fn(&mut Metadata); 4] = [
        |metadata| metadata.last_block_hash[0] ^= 1,
        |metadata| metadata.previous_block_hash[0] ^= 1,
        |metadata| metadata.commit_hash = Some([0; 32]),
        |metadata| metadata.commit_hash = None,
    ];
    for change in changes {
        let mut forgery = Forgery::of(&fixture(SNAPSHOT));
        change(&mut forgery.metadata);
        let folder = forgery.save();
        let report = verify(&Snapshot::open(folder.path()).unwrap(), Some(&ledger), 10).unwrap();
        assert_eq!((report.findings.len(), report.difference_count), (1, 0), "{report:?}");
    }
}

#[test]
fn a_ledger_that_cannot_vouch_gives_no_clean_result() {
    let outcome = |snapshot, blocks, options| {
        let snapshot = Snapshot::open(&fixture(snapshot)).unwrap();
        verify(&snapshot, Some(&open(&fixture(blocks), &options)), 10).unwrap().outcome()
    };
    let too_short = Options { through: Some(44), ..Options::default() };
    assert_eq!(outcome(SNAPSHOT, "codes-v2/peer", too_short), Outcome::Incomplete);
    let circular = starting_from(fixture(SNAPSHOT));
    assert_eq!(outcome(SNAPSHOT, "codes-v2/peer", circular), Outcome::Incomplete);
    // Its plug-in first decides in block 4.
    let assumed = |snapshot| outcome(snapshot, "plugin-v2/peer", Options::default());
    assert_eq!(assumed("plugin-v2/snapshots/3"), Outcome::Clean);
    assert_eq!(assumed("plugin-v2/snapshots/7"), Outcome::Incomplete);
}

#[test]
fn a_comparison_reads_the_data_whatever_the_metadata_says() {
    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    forgery.rows(Part::PublicState).truncate(3);
    let folder = forgery.save();
    for (name, bytes) in files_in(&fixture(SNAPSHOT)).iter().filter(|f| f.0.ends_with(".json")) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let [honest, forged] = [&fixture(SNAPSHOT), folder.path()].map(|p| Snapshot::open(p).unwrap());
    let report = compare([&honest, &forged], None, 2, None).unwrap();
    let missing = honest.rows(Part::PublicState).count() as u64 - 3;
    assert_eq!((report.findings.len(), report.differences.len()), (2, 2));
    assert_eq!(report.difference_count, missing);

    let joined = Snapshot::open(&fixture("from-snapshot-v2/snapshots/84")).unwrap();
    let whole = Snapshot::open(&fixture("codes-v2/snapshots/84")).unwrap();
    assert_eq!(compare([&whole, &joined], None, 2, None).unwrap().outcome(), Outcome::Clean);
    let unlike = compare([&honest, &whole], None, 2, None);
    assert!(matches!(unlike, Err(Error::Snapshot(SnapshotError::Incomparable { .. }))));
}

/// `ledgerutil compare --firstDiffs 3` of Fabric 2.5.16 gave the expected files for this pair.
#[test]
fn the_json_files_are_those_of_ledgerutil() {
    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    let public = forgery.rows(Part::PublicState);
    let last = public.len() - 1;
    public[last].record.value = b"<\xff\"\n\xc3\xa9>".into();
    public[last - 20].record.metadata.push(0);
    public.push(Row { key: b"\xf4\x00new".into(), ..public[last - 40].clone() });
    public[last + 1].namespace = "zz".into();
    public.remove(last - 60);
    forgery.rows(Part::PrivateHashes).pop();
    let (folder, out) = (forgery.save(), TempDir::new().unwrap());

    let [honest, forged] = [&fixture(SNAPSHOT), folder.path()].map(|p| Snapshot::open(p).unwrap());
    let files = LedgerutilFiles { folder: out.path().into(), first_diffs: 3 };
    assert_eq!(compare([&honest, &honest], None, 0, Some(&files)).unwrap().written, None);
    let written = compare([&honest, &forged], None, 0, Some(&files)).unwrap().written.unwrap();
    assert_eq!(written, out.path().join("codes_45_comparison"));
    let text =
        |folder| files_in(folder).into_iter().map(|(n, b)| (n, String::from_utf8(b).unwrap()));
    let expected = fixture("codes-v2/codes_45_comparison");
    assert_eq!(text(&written).collect::<Vec<_>>(), text(&expected).collect::<Vec<_>>());
}
