//! SHA-256 of many messages. One message is a chain of dependent rounds that leaves the CPU's
//! SHA unit idle half the time, so several are hashed in step.

#[cfg(target_arch = "x86_64")]
mod sha_ni;
#[cfg(target_arch = "x86_64")]
mod stream;

use crate::sha256;

/// The code that hashes a batch.
#[derive(Clone, Copy)]
pub(crate) enum Hasher {
    Library,
    #[cfg(target_arch = "x86_64")]
    ShaNi(sha_ni::ShaNi),
}

impl Hasher {
    pub fn fastest() -> Hasher {
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = sha_ni::ShaNi::detect() {
            return Hasher::ShaNi(cpu);
        }
        Hasher::Library
    }

    /// The digest of each message, which is given in parts.
    pub fn sha256_each<'a>(self, messages: impl Iterator<Item = &'a [&'a [u8]]>) -> Vec<[u8; 32]> {
        match self {
            Hasher::Library => messages.map(sha256).collect(),
            #[cfg(target_arch = "x86_64")]
            Hasher::ShaNi(cpu) => stream::sha256_each(cpu, &messages.collect::<Vec<_>>()),
        }
    }
}
