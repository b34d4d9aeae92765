//! What the crate's tests share.

mod caps;
mod ledger;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) use caps::under_caps;
pub(crate) use ledger::{EditableBlock, Ledger};

use crate::engine::MemoryOutcome;
use crate::ledger::commit_hash::CommitBytes;
use crate::ledger::{Block, Transaction};
use crate::rules::Summary;
use crate::source::{Item, discover};
use crate::workload::{Output, Settings, generate};

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the workspace")
}

/// A path under `fixtures/`.
pub(crate) fn fixture(relative: &str) -> PathBuf {
    checkout().join("fixtures").join(relative)
}

/// A path under `../shared`, the optional folder of larger ledgers beside the checkout. Where that
/// folder is absent, the test is to return early.
pub(crate) fn shared(relative: &str) -> Option<PathBuf> {
    let folder = checkout().parent().map(|parent| parent.join("shared")).filter(|f| f.is_dir());
    if folder.is_none() {
        // The test runner would swallow `eprintln!` from a test that passes.
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        _ = writeln!(io::stderr(), "skipped {test}: it needs ../shared/{relative}");
    }
    Some(folder?.join(relative))
}

/// The blocks of the one, undamaged copy under `path`.
pub(crate) fn blocks_of(path: &Path) -> Vec<Block> {
    let copies = discover(&[path.to_owned()]).unwrap_or_else(|error| panic!("{error}")).copies;
    let [copy] = &copies[..] else { panic!("{} holds {} copies", path.display(), copies.len()) };
    let block = |item| match item {
        Item::Block(block, _) => block,
        Item::Damage { at, what } | Item::TornTail { at, what } => panic!("{at}: {what}"),
    };
    copy.read(0).unwrap().map(|item| block(item.unwrap())).collect()
}

/// The blocks of a generated ledger.
pub(crate) fn generated(settings: &Settings) -> Vec<Block> {
    let mut records = Vec::new();
    generate(settings, Output::Stream(&mut records), |_| {}).unwrap();
    Block::read_records(&records).unwrap()
}

/// Every chaincode that the blocks name, dealt out in turn to that many peers.
pub(crate) fn dealt(blocks: &[Block], peers: usize) -> Vec<Vec<String>> {
    let mut names = BTreeSet::new();
    for envelope in blocks.iter().flat_map(|block| &block.parts().envelopes) {
        let tx = Transaction::decode(envelope);
        names.extend(Summary::of(&tx).chaincodes.into_iter().map(String::from));
    }
    (0..peers).map(|rank| names.iter().skip(rank).step_by(peers).cloned().collect()).collect()
}

/// The commit hash, in hex, after these blocks from the genesis block on.
pub(crate) fn commit_hash(blocks: &[MemoryOutcome]) -> String {
    hex::encode(blocks[1..].iter().fold(Vec::new(), |previous, block| {
        CommitBytes::assemble(&block.codes, &block.updates).chained_to(&previous).into()
    }))
}
