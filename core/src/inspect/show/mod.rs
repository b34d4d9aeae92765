//! What a ledger holds, decoded as far as its bytes allow.

mod block;
mod certificates;
mod channels;
mod config;
mod config_changes;
mod config_values;
mod definitions;
mod transaction;

pub(super) use channels::store_channels;
pub use channels::{Overview, overview};
