//! Certificates, chains and revocation lists, judged as Go 1.26's `crypto/x509` judges them.
//!
//! `x509-parser` reads the signed part. The wrapping around it, which anyone can rewrite without
//! breaking the signature, is read by Go's exact rules, because it decides who is who.
//!
//! One difference is known: some malformed bytes that Go never reads, such as an unknown field after
//! the key, spoil a certificate here. Only a faulty CA signs those.

mod certificate;
mod chain;
mod der;
mod extensions;
mod names;
mod pem;
mod policies;
mod revocation;
mod signed;

pub(super) use certificate::Certificate;
pub(super) use chain::Authorities;
pub(super) use revocation::RevocationList;
