//! The entry points for batches.

use std::fmt;

use crate::ecdsa::Signature;
use crate::interleaved::Hasher;
use crate::tuned::Tuned;
use crate::{
    CertificateScheme, Digest, Issued, MessageHash, Messages, Signed, SigningKey, verify,
    verify_certificate,
};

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
pub struct Crypto {
    hasher: Hasher,
    tuned: Option<Tuned>,
}

impl Crypto {
    /// Cheap: nothing is built until it is needed. What is kept from one batch to the next stays
    /// within `table_budget_bytes`.
    pub fn new(mode: Mode, table_budget_bytes: usize) -> Crypto {
        let (hasher, tuned) = match mode {
            Mode::Auto => (Hasher::fastest(), Some(Tuned::fastest(table_budget_bytes))),
            Mode::Portable => (Hasher::Library, Some(Tuned::portable(table_budget_bytes))),
            Mode::Library => (Hasher::Library, None),
        };
        Crypto { hasher, tuned }
    }

    /// What [`Mode::Auto`] would be if this CPU had no AVX-512, for the benchmark to compare with.
    #[doc(hidden)]
    pub fn without_avx512(table_budget_bytes: usize) -> Crypto {
        Crypto { hasher: Hasher::narrow(), tuned: Some(Tuned::without_avx512(table_budget_bytes)) }
    }

    /// The name of the P-256 code in use: `avx512-ifma`, `avx2`, `portable` or `library`.
    pub fn backend(&self) -> &'static str {
        self.tuned.as_ref().map_or("library", Tuned::name)
    }

    /// The SHA-256 digest of each message.
    pub fn sha256_batch(&self, messages: &Messages) -> Vec<[u8; 32]> {
        self.hasher.sha256_each(messages.iter())
    }

    /// What [`verify`] answers for each claim. Every `false` comes from [`verify`] itself.
    pub fn verify_batch(&self, claims: &[Signed]) -> Vec<bool> {
        let mut verdicts = match &self.tuned {
            Some(tuned) => tuned.prove(self.hasher, claims, Signed::low_s_signature),
            None => vec![false; claims.len()],
        };
        for (verdict, claim) in verdicts.iter_mut().zip(claims) {
            *verdict = *verdict || verify(claim);
        }
        verdicts
    }

    /// What [`verify_certificate`] answers for each claim. Every `false` comes from it.
    pub fn verify_certificate_batch(&self, claims: &[Issued]) -> Vec<bool> {
        let suits = |claim: &Issued| claim.scheme == CertificateScheme::Ecdsa(Digest::Sha256);
        let signed: Vec<_> = (claims.iter().filter(|claim| suits(claim)))
            .map(|&Issued { key, tbs, signature, .. }| Signed {
                key,
                hash: MessageHash::Sha256,
                parts: [tbs, &[], &[]],
                signature,
            })
            .collect();
        let proved = self.tuned.as_ref().map_or_else(Vec::new, |tuned| {
            tuned.prove(self.hasher, &signed, |claim| Signature::strict(claim.signature))
        });
        let mut proved = proved.into_iter();
        let holds = |claim: &Issued| {
            (suits(claim) && proved.next() == Some(true))
                || verify_certificate(claim.key, claim.scheme, claim.tbs, claim.signature)
        };
        claims.iter().map(holds).collect()
    }

    /// What [`SigningKey::sign`] gives for each key and message. **Not in constant time.**
    pub fn sign_batch(&self, requests: &[(&SigningKey, [&[u8]; 3])]) -> Vec<Vec<u8>> {
        let signatures = match &self.tuned {
            Some(tuned) => tuned.sign(self.hasher, requests),
            None => vec![None; requests.len()],
        };
        (signatures.into_iter().zip(requests))
            .map(|(signature, (key, parts))| signature.unwrap_or_else(|| key.sign(parts)))
            .collect()
    }
}

impl fmt::Debug for Crypto {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Crypto").field("backend", &self.backend()).finish_non_exhaustive()
    }
}
