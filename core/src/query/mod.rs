//! Questions to a ledger: its state as of any block, and the history of its keys.
//!
//! ```
//! use fabreplay_core::query::{Keys, Ledger};
//!
//! let blocks = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/codes-v2/peer");
//! let ledger = Ledger::open(&[blocks.into()], &Default::default())?;
//! let keys = Keys::with_prefix("_lifecycle", b"namespaces/metadata/");
//! assert_eq!(ledger.state(&keys, Some(0))?.count(), 0);
//! for key in ledger.state(&keys, None)? {
//!     let key = key?;
//!     println!("{} was defined by {}", key.key.escape_ascii(), key.version);
//! }
//! # Ok::<(), fabreplay_core::Error>(())
//! ```

mod commits;
mod event;
mod history;
mod keys;
mod ledger;
mod state;
#[cfg(test)]
mod tests;

pub use event::{Action, Event, Origin};
pub use history::HistoryOptions;
pub use keys::Keys;
pub use ledger::Ledger;
pub use state::{KeyState, Metadata};
