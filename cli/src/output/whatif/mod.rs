//! A forecast, for a person or a script. Both get the same conclusions and assumptions.

mod json;
mod text;
mod words;

pub use json::json;
pub use text::text;
