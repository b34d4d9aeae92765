//! Questions to a ledger: its state as of any block, and the history of its keys.

mod ledger;

pub use ledger::Ledger;
