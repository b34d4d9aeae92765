//! Public keys, and their form in a certificate.

use crate::der::{self, Reader};
use crate::ecdsa::Curve;

const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];
const RSA_ENCRYPTION: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x01];
const ED25519: &[u8] = &[0x2b, 0x65, 0x70];

/// The algorithm of a key; for ECDSA, its curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    P224,
    P256,
    P384,
    P521,
    Ed25519,
    Rsa,
}

/// Why bytes are not a public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the public key is malformed")]
    Malformed,
    #[error("the public key is not an ECDSA, Ed25519 or RSA key")]
    UnsupportedAlgorithm,
    #[error("the public key is on none of the curves P-224, P-256, P-384 and P-521")]
    UnsupportedCurve,
    #[error("the public key is not an uncompressed point on its curve")]
    NotOnCurve,
}

/// A public key. An ECDSA key is known to lie on its curve.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PublicKey {
    kind: KeyKind,
    bytes: Box<[u8]>,
}

impl PublicKey {
    /// Reads a DER `SubjectPublicKeyInfo` as Go's `x509.ParseCertificate` does, which ignores
    /// whatever follows the last field of a sequence.
    pub fn from_spki(der: &[u8]) -> Result<PublicKey, KeyError> {
        let (algorithm, mut parameters, bytes) = split_spki(der).ok_or(KeyError::Malformed)?;
        match algorithm {
            EC_PUBLIC_KEY => {
                let name = parameters.element(der::OBJECT_IDENTIFIER).ok_or(KeyError::Malformed)?;
                let curve = Curve::named(name).ok_or(KeyError::UnsupportedCurve)?;
                if !curve.contains(&bytes) {
                    return Err(KeyError::NotOnCurve);
                }
                Ok(PublicKey::new(curve.kind, &bytes))
            }
            // Go decodes the point only when it verifies a signature.
            ED25519 if parameters.is_empty() && bytes.len() == 32 => {
                Ok(PublicKey::new(KeyKind::Ed25519, &bytes))
            }
            RSA_ENCRYPTION if parameters.element(der::NULL) == Some(&[]) => Ok(PublicKey::new(
                KeyKind::Rsa,
                &strict_rsa_key(&bytes).ok_or(KeyError::Malformed)?,
            )),
            ED25519 | RSA_ENCRYPTION => Err(KeyError::Malformed),
            _ => Err(KeyError::UnsupportedAlgorithm),
        }
    }

    /// The key's algorithm.
    pub fn kind(&self) -> KeyKind {
        self.kind
    }

    /// The caller vouches that `bytes` are a valid key of this kind.
    pub(crate) fn new(kind: KeyKind, bytes: &[u8]) -> PublicKey {
        PublicKey { kind, bytes: bytes.into() }
    }

    /// An uncompressed SEC 1 point, an Ed25519 point, or a PKCS #1 `RSAPublicKey`.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn to_spki(&self) -> Vec<u8> {
        let identifier = |name| der::element(der::OBJECT_IDENTIFIER, &[name]);
        let (algorithm, parameters) = match Curve::of(self.kind) {
            Some(curve) => (EC_PUBLIC_KEY, identifier(curve.name)),
            None if self.kind == KeyKind::Rsa => (RSA_ENCRYPTION, der::element(der::NULL, &[])),
            None => (ED25519, Vec::new()),
        };
        let algorithm = der::element(der::SEQUENCE, &[&identifier(algorithm), &parameters]);
        let key = der::element(der::BIT_STRING, &[&[0], &self.bytes]);
        der::element(der::SEQUENCE, &[&algorithm, &key])
    }
}

/// The algorithm's identifier, its parameters and the key's bytes.
fn split_spki(der: &[u8]) -> Option<(&[u8], Reader<'_>, Vec<u8>)> {
    let mut input = Reader(der);
    let mut spki = input.sequence()?;
    let mut algorithm = spki.sequence()?;
    let identifier = algorithm.element(der::OBJECT_IDENTIFIER)?;
    input.is_empty().then_some((identifier, algorithm, spki.right_aligned_bits()?))
}

/// Re-encodes an RSA key without the trailing bytes that Go ignores and `ring` refuses.
fn strict_rsa_key(der: &[u8]) -> Option<Vec<u8>> {
    let mut key = Reader(der).sequence()?;
    let (modulus, exponent) = (key.positive_integer()?, key.positive_integer()?);
    let fits_i64 = exponent.len() < 8 || (exponent.len() == 8 && exponent[0] < 0x80);
    fits_i64.then(|| der::integer_pair(modulus, exponent))
}
