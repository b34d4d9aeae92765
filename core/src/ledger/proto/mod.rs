//! Fabric's protobuf messages, borrowed from the bytes that they were decoded from.
//!
//! Which bytes decode decides verdicts, and Go's decoder differs from the Rust crates: it skips a
//! known field of the wrong wire type where they fail. So the decoder here is our own.

#[macro_use]
mod message;
mod common;
mod config;
mod lifecycle;
mod msp;
mod policy;
mod rwset;
mod transaction;
pub(crate) mod wire;

pub(crate) use common::*;
pub(crate) use config::*;
pub(crate) use lifecycle::*;
pub(crate) use message::Message;
pub(crate) use msp::*;
pub(crate) use policy::*;
pub(crate) use rwset::*;
pub(crate) use transaction::*;
pub(crate) use wire::DecodeError;

#[cfg(test)]
mod tests;
