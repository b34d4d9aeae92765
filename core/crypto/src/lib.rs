//! Hashing and signatures, in batches.
//!
//! The free functions handle one item with libraries alone. [`Crypto`] gives the same answers for
//! many items at once. Keys and signatures are accepted exactly where Go accepts them.

/// Repeats `body` for each listed index, so that every limb is a variable of its own.
#[cfg(target_arch = "x86_64")]
macro_rules! unroll {
    ($index:ident in [$($value:literal)*] $body:block) => {
        $({ let $index: usize = $value; $body })*
    };
}

mod batch;
mod certificate;
mod der;
mod ecdsa;
mod hash;
mod interleaved;
mod key;
mod message;
mod messages;
mod signing;
mod tuned;

pub use batch::{Crypto, Mode};
pub use certificate::{
    CertificateScheme, Digest, Issued, high_s_form, low_s_form, verify_certificate,
};
pub use hash::{sha3_256, sha3_384, sha256, sha384};
pub use key::{KeyError, KeyKind, PublicKey};
pub use message::{MessageHash, Signed, verify};
pub use messages::Messages;
pub use signing::SigningKey;
