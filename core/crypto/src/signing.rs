//! Keys that sign generated workloads.

use p256::ecdsa::signature::Signer;
use p256::ecdsa::signature::hazmat::PrehashSigner;

use crate::{KeyKind, PublicKey, der, sha256, sha384};

/// A key for signing test data. **It protects nothing**: it comes from a known seed, is never
/// wiped, and [`Crypto::sign_batch`](crate::Crypto::sign_batch) does not run in constant time.
#[derive(Clone, Debug)]
pub struct SigningKey {
    secret: Secret,
    public: PublicKey,
}

#[derive(Clone, Debug)]
enum Secret {
    P256(p256::ecdsa::SigningKey),
    P384(p384::ecdsa::SigningKey),
    Ed25519(ed25519_dalek::SigningKey),
}

impl SigningKey {
    /// Derives a key from `seed`, the same on every machine.
    ///
    /// # Panics
    /// If `kind` is not `P256`, `P384` or `Ed25519`.
    pub fn from_seed(kind: KeyKind, seed: [u8; 32]) -> SigningKey {
        match kind {
            KeyKind::P256 => {
                let key = first_valid(|attempt| {
                    p256::ecdsa::SigningKey::from_slice(&sha256(&[&seed, attempt])).ok()
                });
                let point = key.verifying_key().to_sec1_point(false);
                SigningKey {
                    secret: Secret::P256(key),
                    public: PublicKey::new(kind, point.as_bytes()),
                }
            }
            KeyKind::P384 => {
                let key = first_valid(|attempt| {
                    p384::ecdsa::SigningKey::from_slice(&sha384(&[&seed, attempt])).ok()
                });
                let point = key.verifying_key().to_sec1_point(false);
                SigningKey {
                    secret: Secret::P384(key),
                    public: PublicKey::new(kind, point.as_bytes()),
                }
            }
            KeyKind::Ed25519 => {
                let key = ed25519_dalek::SigningKey::from_bytes(&seed);
                let public = PublicKey::new(kind, key.verifying_key().as_bytes());
                SigningKey { secret: Secret::Ed25519(key), public }
            }
            KeyKind::P224 | KeyKind::P521 | KeyKind::Rsa => {
                panic!("cannot sign with {kind:?} keys")
            }
        }
    }

    /// The key that verifies this key's signatures.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// The public key as a DER `SubjectPublicKeyInfo`.
    pub fn spki(&self) -> Vec<u8> {
        self.public.to_spki()
    }

    /// The big-endian secret of a P-256 key.
    pub(crate) fn p256_secret(&self) -> Option<[u8; 32]> {
        match &self.secret {
            Secret::P256(key) => Some(key.to_bytes().into()),
            Secret::P384(_) | Secret::Ed25519(_) => None,
        }
    }

    /// Signs the concatenated parts, deterministically. ECDSA signs their SHA-256 digest with the
    /// nonce of RFC 6979, and gives DER with a low s.
    pub fn sign(&self, parts: &[&[u8]]) -> Vec<u8> {
        const RETRIES: &str = "the library draws nonces until one gives a signature";
        match &self.secret {
            Secret::P256(key) => {
                let signature: p256::ecdsa::Signature =
                    key.sign_prehash(&sha256(parts)).expect(RETRIES);
                let (r, s) = signature.normalize_s().split_bytes();
                der::integer_pair(&r, &s)
            }
            Secret::P384(key) => {
                let signature: p384::ecdsa::Signature =
                    key.sign_prehash(&sha256(parts)).expect(RETRIES);
                let (r, s) = signature.normalize_s().split_bytes();
                der::integer_pair(&r, &s)
            }
            Secret::Ed25519(key) => key.sign(&parts.concat()).to_bytes().into(),
        }
    }
}

/// Counts up until the hash of seed and counter is below the group order, as nearly all are.
fn first_valid<Key>(derive: impl Fn(&[u8]) -> Option<Key>) -> Key {
    (0u64..).find_map(|attempt| derive(&attempt.to_be_bytes())).expect("the counter is endless")
}
