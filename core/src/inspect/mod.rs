//! An operator's questions: why a verdict, what a ledger holds, and where two copies part.
//!
//! ```
//! use fabreplay_core::inspect::Chain;
//!
//! let blocks = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/codes-v2/peer");
//! let chain = Chain::open(&[blocks.into()], &Default::default())?;
//! let answers = chain.explain(&"8:1".into())?;
//! assert!(answers[0].summary.contains("overwritten by 8:0"));
//! # Ok::<(), fabreplay_core::Error>(())
//! ```

#[macro_use]
mod value;
mod chain;
mod diff;
mod entry;
mod explain;
mod export;
mod identity;
mod show;
mod target;
#[cfg(test)]
mod tests;

pub use chain::Chain;
pub use diff::{Comparison, diff};
pub use explain::{explain_code, parse_code};
pub use export::{Column, Content, Table};
pub use show::{Overview, overview};
pub use target::Target;
pub use value::{Answer, Fields, Value};
