//! The rules for a signature over a message, applied by libraries alone.

use ed25519_dalek::Verifier;

use crate::ecdsa::{Curve, Signature};
use crate::{Digest, KeyKind, PublicKey, sha3_256};

/// The hash that an ECDSA signer applies to a message, on every curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MessageHash {
    Sha256,
    Sha3_256,
}

/// A claim that a key signed a message.
#[derive(Clone, Copy, Debug)]
pub struct Signed<'a> {
    pub key: &'a PublicKey,
    /// Not used with Ed25519, which signs the message itself.
    pub hash: MessageHash,
    /// The message is their concatenation. Unused parts are empty.
    pub parts: [&'a [u8]; 3],
    pub signature: &'a [u8],
}

impl<'a> Signed<'a> {
    /// The ECDSA signature, if the key is for ECDSA and the signature has an acceptable form.
    pub(crate) fn low_s_signature(&self) -> Option<Signature<'a>> {
        let curve = Curve::of(self.key.kind())?;
        Signature::lenient(self.signature).filter(|signature| curve.is_low(signature.s))
    }
}

/// Whether the claim holds.
///
/// An ECDSA signature must have a low s, and may be followed by other bytes. Ed25519 follows Go's
/// `ed25519.Verify`. An RSA key never verifies a message.
pub fn verify(signed: &Signed) -> bool {
    if signed.key.kind() == KeyKind::Ed25519 {
        return verify_ed25519(signed.key, &signed.parts.concat(), signed.signature);
    }
    signed.low_s_signature().is_some_and(|signature| match signed.hash {
        MessageHash::Sha256 => signature.verify(signed.key, Digest::Sha256, &signed.parts.concat()),
        MessageHash::Sha3_256 => signature.verify_digest(signed.key, &sha3_256(&signed.parts)),
    })
}

/// Like Go, and unlike `verify_strict`, this lets keys of small order through.
pub(crate) fn verify_ed25519(key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
    ed25519_dalek::VerifyingKey::try_from(key.bytes())
        .and_then(|key| key.verify(message, &ed25519_dalek::Signature::from_slice(signature)?))
        .is_ok()
}
