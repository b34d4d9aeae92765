//! Who may do what: configuration, MSPs, identities and policies.
//!
//! Every answer depends on bytes and on one [`ChannelConfig`] alone, never on state or a clock.

mod block_signatures;
mod capabilities;
mod config;
mod error;
mod layout;
mod msp;
mod policy;
mod tree;
mod update;
mod x509;

pub(crate) use capabilities::ApplicationCapabilities;
pub(crate) use config::ChannelConfig;
pub(crate) use error::{ConfigError, IdentityProblem};
pub use layout::Batching;
pub(crate) use msp::Identity;
pub(crate) use policy::{Policy, PolicyEvidence, PolicyResult, SignatureOutcome, Signer};

#[cfg(test)]
mod tests;
