//! P-256 with precomputed multiples of each key. `docs/crypto.md` describes the method.
//!
//! This module never has the last word against a signature: it vouches for those that it proves
//! valid and leaves all others to the library. Nothing here runs in constant time.

mod affine;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod backend;
mod cache;
mod comb;
mod field;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod inverse;
mod jacobian;
mod point;
mod portable;
mod residue;
mod sign;
mod sum;
mod table;
#[cfg(test)]
mod tests;
mod verify;

use foldhash::HashMap;

use self::backend::Backend;
use self::cache::Cache;
use self::verify::{Equation, InRange, Outcome};
use crate::ecdsa::Signature;
use crate::interleaved::Hasher;
use crate::{KeyKind, MessageHash, Signed, SigningKey, sha3_256};

/// A back end and the tables that it has built.
pub(crate) struct Tuned {
    backend: Box<dyn Backend>,
    cache: Cache,
}

impl Tuned {
    fn new(backend: Box<dyn Backend>, table_budget_bytes: usize) -> Tuned {
        Tuned { cache: Cache::new(backend.ladders(), table_budget_bytes), backend }
    }

    pub fn fastest(table_budget_bytes: usize) -> Tuned {
        Tuned::new(backend::fastest(), table_budget_bytes)
    }

    pub fn portable(table_budget_bytes: usize) -> Tuned {
        Tuned::new(backend::portable(), table_budget_bytes)
    }

    pub fn without_avx512(table_budget_bytes: usize) -> Tuned {
        let backend = backend::available().into_iter().rfind(|it| !it.name().starts_with("avx512"));
        Tuned::new(backend.unwrap_or_else(backend::portable), table_budget_bytes)
    }

    pub fn name(&self) -> &'static str {
        self.backend.name()
    }

    /// For each claim, whether the tables prove the signature that `read` finds in it. `false`
    /// says nothing about the claim.
    pub fn prove<'a>(
        &self,
        hasher: Hasher,
        claims: &[Signed<'a>],
        read: fn(&Signed<'a>) -> Option<Signature<'a>>,
    ) -> Vec<bool> {
        let mut key_numbers = HashMap::default();
        let mut uses = Vec::new();
        let mut candidates = Vec::with_capacity(claims.len());
        for (index, claim) in claims.iter().enumerate() {
            if claim.key.kind() == KeyKind::P256
                && let Some(signature) = read(claim).and_then(InRange::new)
            {
                let key_number = *key_numbers.entry(claim.key).or_insert_with(|| {
                    uses.push((claim.key, 0));
                    uses.len() - 1
                });
                uses[key_number].1 += 1;
                candidates.push((index, key_number, signature));
            }
        }

        let tables = self.cache.keys(&*self.backend, &uses);
        let mut tabled: Vec<_> = (candidates.iter())
            .filter_map(|(index, key, signature)| Some((*index, tables[*key].as_ref()?, signature)))
            .collect();
        let mut proved = vec![false; claims.len()];
        if tabled.is_empty() {
            return proved;
        }
        tabled.sort_by_key(|(_, table, _)| table.window());

        let digests = digests(hasher, tabled.iter().map(|&(index, ..)| &claims[index]));
        let equations: Vec<_> = (tabled.iter().zip(digests))
            .map(|(&(_, key, &signature), digest)| Equation { key, signature, digest })
            .collect();
        let generator = self.cache.generator(&*self.backend, equations.len());
        let outcomes = verify::check(&*self.backend, &generator, &equations);
        for (&(index, ..), outcome) in tabled.iter().zip(outcomes) {
            proved[index] = outcome == Outcome::Valid;
        }
        proved
    }

    /// What [`SigningKey::sign`] gives for each request, or `None` where it must be asked.
    pub fn sign(
        &self,
        hasher: Hasher,
        requests: &[(&SigningKey, [&[u8]; 3])],
    ) -> Vec<Option<Vec<u8>>> {
        let mut signatures = vec![None; requests.len()];
        let (indices, secrets): (Vec<_>, Vec<_>) = (requests.iter().enumerate())
            .filter_map(|(index, (key, _))| Some((index, key.p256_secret()?)))
            .unzip();
        if indices.is_empty() {
            return signatures;
        }
        let digests = hasher.sha256_each(indices.iter().map(|&index| &requests[index].1[..]));
        let requests: Vec<_> = (secrets.into_iter().zip(digests))
            .map(|(secret, digest)| sign::Request { secret, digest })
            .collect();
        let generator = self.cache.generator(&*self.backend, requests.len());
        let signed = sign::sign(&*self.backend, hasher, &generator, &requests);
        for (index, signature) in indices.into_iter().zip(signed) {
            signatures[index] = signature;
        }
        signatures
    }
}

/// The digest of each claim's message, by the hash that the claim names.
fn digests<'a>(
    hasher: Hasher,
    claims: impl Iterator<Item = &'a Signed<'a>> + Clone,
) -> impl Iterator<Item = [u8; 32]> {
    let sha2_claims = claims.clone().filter(|claim| claim.hash == MessageHash::Sha256);
    let mut sha2_digests =
        hasher.sha256_each(sha2_claims.map(|claim| &claim.parts[..])).into_iter();
    claims.map(move |claim| match claim.hash {
        MessageHash::Sha256 => sha2_digests.next().expect("each such claim was hashed"),
        MessageHash::Sha3_256 => sha3_256(&claim.parts),
    })
}
