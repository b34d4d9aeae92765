use std::ops::ControlFlow::Continue;
use std::ops::RangeInclusive;

use super::*;
use crate::Error;
use crate::inspect::Table;
use crate::inspect::chain::ALL_BLOCKS;
use crate::snapshot_format::{Part, Snapshot};

fn export(chain: &Chain, table: Table, blocks: RangeInclusive<u64>) -> Result<Vec<Fields>, Error> {
    let (columns, mut rows) = (table.columns(), Vec::new());
    let flow = chain.export(table, blocks, |row| {
        assert_eq!(row.len(), columns.len());
        rows.push(columns.iter().map(|it| it.name.into()).zip(row.iter().cloned()).collect());
        Continue::<()>(())
    });
    flow.map(|_| rows)
}

fn lines(chain: &Chain, table: Table, columns: &str) -> Vec<String> {
    export(chain, table, ALL_BLOCKS).unwrap().iter().map(|row| text(row, columns)).collect()
}

#[test]
fn blocks_and_transactions_are_the_peers_and_a_store_gives_the_same_rows() {
    let source = codes().save();
    let store = store_of(source.path());
    let (chain, stored) = (open(source.path()), open(store.path()));
    let expected = |table, columns: usize| {
        Vec::from_iter(rows(table).iter().map(|row| row[..columns].join(" ")))
    };
    assert_eq!(
        lines(&chain, Table::Transactions, "block tx txid code"),
        expected("codes-v2/expected.tsv", 4)
    );
    assert_eq!(
        lines(&chain, Table::Blocks, "block commit_hash hash"),
        expected("codes-v2/commit-hashes.tsv", 3)
    );
    for &table in Table::ALL {
        let all = export(&chain, table, 8..=45).unwrap();
        assert!(!all.is_empty() && all == export(&stored, table, 8..=45).unwrap(), "{table:?}");
    }
}

#[test]
fn the_state_is_the_peers_snapshot_and_each_value_comes_from_a_valid_write() {
    let chain = open(&fixture("codes-v2/peer"));
    let snapshot = Snapshot::open(&fixture("codes-v2/snapshots/45")).unwrap();
    let theirs = snapshot.rows(Part::PublicState).chain(snapshot.rows(Part::PrivateHashes));
    let theirs = theirs.map(Result::unwrap).map(|row| {
        let (key, version) = (row.state_key(), row.record.version.unwrap());
        let [key_text, value] = [key.name, &row.record.value].map(|bytes| match key.collection {
            Some(_) => format!("- {}", hex::encode(bytes)),
            None => format!("{} -", bytes.escape_ascii()),
        });
        format!(
            "{} {} {key_text} {value} {} {}",
            key.namespace,
            key.collection.unwrap_or("-"),
            version.block,
            version.tx
        )
    });
    const CONTENT: &str = "chaincode collection key key_hash value value_hash";
    let state = export(&chain, Table::State, 0..=45).unwrap();
    let mut ours: Vec<_> =
        state.iter().map(|row| text(row, &format!("{CONTENT} version_block version_tx"))).collect();
    let mut theirs: Vec<_> = theirs.collect();
    ours.sort();
    theirs.sort();
    assert!(ours == theirs, "{} and {} keys", ours.len(), theirs.len());

    let written = lines(&chain, Table::Writes, &format!("code {CONTENT}"));
    let written: std::collections::HashSet<_> = written.into_iter().collect();
    for row in state.iter().filter(|row| !text(row, "chaincode").is_empty()) {
        assert!(written.contains(&format!("VALID {}", text(row, CONTENT))), "{row:?}");
    }
}

#[test]
fn blocks_without_verdicts_give_their_rows_but_no_state() {
    let (whole, late) = (open(&fixture("codes-v2/peer")), open(&fixture("from-snapshot-v2/peer")));
    let columns =
        "block tx txid recorded_code kind chaincode key key_hash version_block version_tx";
    let theirs: Vec<_> = export(&whole, Table::Reads, 46..=84)
        .unwrap()
        .iter()
        .map(|row| text(row, columns))
        .collect();
    assert_eq!(lines(&late, Table::Reads, columns), theirs);
    assert_eq!(lines(&late, Table::Transactions, "code"), ["-"; 134]);
    assert!(matches!(
        export(&late, Table::State, ALL_BLOCKS),
        Err(Error::UnknownState { after: None, .. })
    ));

    let mut edited = codes();
    edited.blocks[10].envelopes.swap(0, 1);
    let edited = edited.save();
    let edited = open(edited.path());
    let judged = lines(&edited, Table::Blocks, "judged");
    assert_eq!(judged, [&["true"; 10][..], &["false"; 75]].concat());
    assert!(matches!(
        export(&edited, Table::State, ALL_BLOCKS),
        Err(Error::UnknownState { after: Some(9), .. })
    ));
    assert_eq!(
        export(&edited, Table::State, 0..=9).unwrap(),
        export(&whole, Table::State, 0..=9).unwrap()
    );
}
