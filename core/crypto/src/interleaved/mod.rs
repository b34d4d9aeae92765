//! SHA-256 of many messages. One message is a chain of dependent rounds that leaves most of the
//! CPU idle, so several are hashed in step.

#[cfg(target_arch = "x86_64")]
mod compressor;
#[cfg(target_arch = "x86_64")]
mod lanes;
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
    Lanes(lanes::Lanes),
    #[cfg(target_arch = "x86_64")]
    ShaNi(sha_ni::ShaNi),
}

impl Hasher {
    /// All that this CPU can run, the fastest last.
    fn available() -> Vec<Hasher> {
        let all = [Hasher::Library].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = (all.chain(lanes::Lanes::detect().map(Hasher::Lanes)))
            .chain(sha_ni::ShaNi::detect().map(Hasher::ShaNi));
        all.collect()
    }

    pub fn fastest() -> Hasher {
        Hasher::available().pop().unwrap_or(Hasher::Library)
    }

    /// The digest of each message, which is given in parts.
    pub fn sha256_each<'a>(self, messages: impl Iterator<Item = &'a [&'a [u8]]>) -> Vec<[u8; 32]> {
        match self {
            Hasher::Library => messages.map(sha256).collect(),
            #[cfg(target_arch = "x86_64")]
            Hasher::Lanes(cpu) => match &messages.collect::<Vec<_>>()[..] {
                [only] => vec![sha256(only)],
                several => stream::sha256_each::<_, { lanes::LANES }>(cpu, several),
            },
            #[cfg(target_arch = "x86_64")]
            Hasher::ShaNi(cpu) => stream::sha256_each::<_, 4>(cpu, &messages.collect::<Vec<_>>()),
        }
    }
}

#[cfg(test)]
mod tests {
    use sha2::Digest;

    use super::*;

    /// A batch reaches only the fastest, so the others are tested here.
    #[test]
    fn every_hasher_that_the_cpu_can_run_agrees_with_sha2() {
        let bytes: Vec<u8> =
            (0u32..4000).map(|i| (i.wrapping_mul(2654435761) >> 13) as u8).collect();
        for count in (0..=20).chain([300]) {
            let parts = |i: usize| [&bytes[i..][..i * 37 % 130], &bytes[..(i * count * 61) % 3000]];
            let messages: Vec<_> = (0..count).map(parts).collect();
            let expected = messages.iter().map(|parts| sha2::Sha256::digest(parts.concat()).into());
            let expected: Vec<[u8; 32]> = expected.collect();
            for hasher in Hasher::available() {
                assert_eq!(hasher.sha256_each(messages.iter().map(|parts| &parts[..])), expected);
            }
        }
    }
}
