//! The TLA+ models, and the checkers that run on them.
//!
//! The models are carried inside this crate. [`checks`] lists what there is to check, and
//! [`Tlc`] and [`Apalache`] run one [`Check`] at a time. [`Tlc::check_traces`] checks recorded
//! runs against the same models.

mod catalog;
mod checker;
mod counterexample;
mod error;
mod files;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod trace;
mod value;

pub use catalog::{Check, Expectation, Tier, checks};
pub use checker::{Apalache, Report, Tlc};
pub use counterexample::Counterexample;
pub use error::Error;
pub use trace::{Conformance, TraceReport};
