//! Hashes of one message, given as the parts that it is the concatenation of.

use sha2::digest::{Digest, Output};

/// SHA-256 of the concatenated parts.
pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    digest::<sha2::Sha256>(parts).into()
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
