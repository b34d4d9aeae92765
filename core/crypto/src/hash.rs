//! Hashes of one message, given as the parts that it is the concatenation of.

use sha2::digest::{Digest, Output};

/// SHA-256 of the concatenated parts.
pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    // Unlike `sha2`, it has vector code for a CPU without SHA extensions.
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("a SHA-256 digest has 32 bytes")
}

/// SHA-384 of the concatenated parts.
pub fn sha384(parts: &[&[u8]]) -> [u8; 48] {
    digest::<sha2::Sha384>(parts).into()
}

pub(crate) fn sha512(parts: &[&[u8]]) -> [u8; 64] {
    digest::<sha2::Sha512>(parts).into()
}

/// SHA3-256 of the concatenated parts.
pub fn sha3_256(parts: &[&[u8]]) -> [u8; 32] {
    digest::<sha3::Sha3_256>(parts).into()
}

/// SHA3-384 of the concatenated parts.
pub fn sha3_384(parts: &[&[u8]]) -> [u8; 48] {
    digest::<sha3::Sha3_384>(parts).into()
}

fn digest<D: Digest>(parts: &[&[u8]]) -> Output<D> {
    parts.iter().fold(D::new(), D::chain_update).finalize()
}
