mod generated;
mod recorded;
mod scenario;

use std::path::Path;

use super::{Figures, Selection};
use crate::Options;
use crate::ledger::Block;
use crate::query::Ledger;

const ALL: Selection = Selection { from: None, through: None, top: usize::MAX };

fn open(path: &Path, options: &Options) -> Ledger {
    Ledger::open(&[path.into()], options).unwrap()
}

fn figures_at(path: &Path, options: &Options) -> Figures {
    Figures::of(&open(path, options), ALL).unwrap()
}

fn figures_of(blocks: &[Block]) -> Figures {
    figures_at(crate::testing::Ledger::of(blocks).save().path(), &Options::default())
}
