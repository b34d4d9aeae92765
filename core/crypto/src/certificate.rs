//! The rules for an issuer's signature on a certificate or a revocation list.

use ring::signature as ring_signature;

use crate::ecdsa::{Curve, Signature};
use crate::message::verify_ed25519;
use crate::{KeyKind, PublicKey, der, hash};

/// The hash of a certificate's signature algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Digest {
    Sha256,
    Sha384,
    Sha512,
}

impl Digest {
    pub(crate) fn of(self, message: &[u8]) -> Vec<u8> {
        match self {
            Digest::Sha256 => hash::sha256(&[message]).into(),
            Digest::Sha384 => hash::sha384(&[message]).into(),
            Digest::Sha512 => hash::sha512(&[message]).into(),
        }
    }
}

/// The signature algorithm that a certificate or a revocation list declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CertificateScheme {
    Ecdsa(Digest),
    RsaPkcs1(Digest),
    /// With MGF1 over the same hash, and a salt as long as the hash.
    RsaPss(Digest),
    Ed25519,
}

/// A claim that a key signed a certificate or a revocation list: what [`verify_certificate`] takes.
#[derive(Clone, Copy, Debug)]
pub struct Issued<'a> {
    pub key: &'a PublicKey,
    pub scheme: CertificateScheme,
    pub tbs: &'a [u8],
    pub signature: &'a [u8],
}

/// Whether `key` signed `tbs`, the to-be-signed part of a certificate or a revocation list.
///
/// An ECDSA signature must be strict DER, and may have a high s. RSA keys have 2,048 to 8,192
/// bits; from 1,024 with PKCS #1 v1.5 and SHA-256 or SHA-512.
pub fn verify_certificate(
    key: &PublicKey,
    scheme: CertificateScheme,
    tbs: &[u8],
    signature: &[u8],
) -> bool {
    use CertificateScheme::{Ecdsa, Ed25519, RsaPkcs1, RsaPss};
    let rsa = match scheme {
        Ecdsa(digest) => {
            return Signature::strict(signature).is_some_and(|pair| pair.verify(key, digest, tbs));
        }
        Ed25519 => return key.kind() == KeyKind::Ed25519 && verify_ed25519(key, tbs, signature),
        RsaPkcs1(Digest::Sha256) => &ring_signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
        RsaPkcs1(Digest::Sha384) => &ring_signature::RSA_PKCS1_2048_8192_SHA384,
        RsaPkcs1(Digest::Sha512) => &ring_signature::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY,
        RsaPss(Digest::Sha256) => &ring_signature::RSA_PSS_2048_8192_SHA256,
        RsaPss(Digest::Sha384) => &ring_signature::RSA_PSS_2048_8192_SHA384,
        RsaPss(Digest::Sha512) => &ring_signature::RSA_PSS_2048_8192_SHA512,
    };
    key.kind() == KeyKind::Rsa
        && ring_signature::UnparsedPublicKey::new(rsa, key.bytes()).verify(tbs, signature).is_ok()
}

/// The equally valid ECDSA signature with a low s, if this one has a high s.
pub fn low_s_form(issuer: &PublicKey, signature_der: &[u8]) -> Option<Vec<u8>> {
    negate_s_if(issuer, signature_der, |curve, s| !curve.is_low(s))
}

/// The ECDSA signature with a high s, if this one has a low s. For making bad test input.
pub fn high_s_form(issuer: &PublicKey, signature_der: &[u8]) -> Option<Vec<u8>> {
    negate_s_if(issuer, signature_der, Curve::is_low)
}

fn negate_s_if(key: &PublicKey, der: &[u8], wanted: fn(&Curve, &[u8]) -> bool) -> Option<Vec<u8>> {
    let curve = Curve::of(key.kind())?;
    let Signature { r, s } = Signature::lenient(der).filter(|pair| wanted(curve, pair.s))?;
    Some(der::integer_pair(r, &curve.negate(s)?))
}
