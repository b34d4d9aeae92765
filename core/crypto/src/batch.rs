//! The entry points for batches.

use crate::{Messages, Signed, SigningKey, sha256, verify};

/// Whose arithmetic does the work. Every mode gives the same answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The fastest code that this CPU can run.
    #[default]
    Auto,
    /// Our tables, but none of our vector or CPU-specific code.
    Portable,
    /// Libraries alone.
    Library,
}

/// Hashes, verifies and signs in batches. One value serves all threads.
#[derive(Debug)]
pub struct Crypto;

impl Crypto {
    /// Cheap: nothing is built until it is needed.
    pub fn new(_mode: Mode, _table_budget_bytes: usize) -> Crypto {
        Crypto
    }

    /// The name of the code in use.
    pub fn backend(&self) -> &'static str {
        "library"
    }

    /// The SHA-256 digest of each message.
    pub fn sha256_batch(&self, messages: &Messages) -> Vec<[u8; 32]> {
        messages.iter().map(sha256).collect()
    }

    /// What [`verify`] answers for each claim.
    pub fn verify_batch(&self, claims: &[Signed]) -> Vec<bool> {
        claims.iter().map(verify).collect()
    }

    /// What [`SigningKey::sign`] gives for each key and message.
    pub fn sign_batch(&self, requests: &[(&SigningKey, [&[u8]; 3])]) -> Vec<Vec<u8>> {
        requests.iter().map(|(key, parts)| key.sign(parts)).collect()
    }
}
