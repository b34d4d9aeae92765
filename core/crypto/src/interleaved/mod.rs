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
#[cfg(target_arch = "x86_64")]
mod wide;

use std::sync::OnceLock;

use crate::sha256;

/// The code that hashes a batch. Wide lanes, if any, go first and leave it the last messages.
#[derive(Clone, Copy)]
pub(crate) enum Hasher {
    Library,
    #[cfg(target_arch = "x86_64")]
    Lanes(lanes::Lanes, Option<wide::Wide>),
    #[cfg(target_arch = "x86_64")]
    ShaNi(sha_ni::ShaNi, Option<wide::Wide>),
}

impl Hasher {
    /// All that this CPU can run without wide lanes, the fastest last.
    fn available() -> Vec<Hasher> {
        let all = [Hasher::Library].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = (all.chain(lanes::Lanes::detect().map(|cpu| Hasher::Lanes(cpu, None))))
            .chain(sha_ni::ShaNi::detect().map(|cpu| Hasher::ShaNi(cpu, None)));
        all.collect()
    }

    pub fn narrow() -> Hasher {
        Hasher::available().pop().unwrap_or(Hasher::Library)
    }

    pub fn fastest() -> Hasher {
        static FASTEST: OnceLock<Hasher> = OnceLock::new();
        *FASTEST.get_or_init(|| {
            #[cfg(target_arch = "x86_64")]
            if let Some(wide) = wide::Wide::detect() {
                return Hasher::narrow().widened_if_faster(wide);
            }
            Hasher::narrow()
        })
    }

    /// No feature flag tells whether the wide lanes beat SHA-NI, or from how many messages on: that
    /// depends on the CPU's execution units. So both are timed, for about 0.2 ms in all.
    #[cfg(target_arch = "x86_64")]
    fn widened_if_faster(self, mut wide: wide::Wide) -> Hasher {
        let parts: &[&[u8]] = &[&[0; 2000]];
        let mut least_seconds = [f64::INFINITY; 2];
        for _ in 0..10 {
            for (hasher, least) in [self, self.with(wide)].into_iter().zip(&mut least_seconds) {
                let start = std::time::Instant::now();
                std::hint::black_box(hasher.sha256_each([parts; wide::LANES].into_iter()));
                *least = least.min(start.elapsed().as_secs_f64());
            }
        }
        let break_even = wide::LANES as f64 * least_seconds[1] / least_seconds[0];
        // A clock too coarse to tell gives 0, infinity or no number at all.
        if !(1.0..(wide::LANES - 1) as f64).contains(&break_even) {
            return self;
        }
        wide.least_messages = break_even.ceil() as usize;
        self.with(wide)
    }

    #[cfg(target_arch = "x86_64")]
    fn with(self, wide: wide::Wide) -> Hasher {
        match self {
            Hasher::Library => self,
            Hasher::Lanes(cpu, _) => Hasher::Lanes(cpu, Some(wide)),
            Hasher::ShaNi(cpu, _) => Hasher::ShaNi(cpu, Some(wide)),
        }
    }

    /// The digest of each message, which is given in parts.
    pub fn sha256_each<'a>(self, messages: impl Iterator<Item = &'a [&'a [u8]]>) -> Vec<[u8; 32]> {
        match self {
            Hasher::Library => messages.map(sha256).collect(),
            #[cfg(target_arch = "x86_64")]
            Hasher::Lanes(cpu, wide) => match &messages.collect::<Vec<_>>()[..] {
                [only] => vec![sha256(only)],
                several => stream::sha256_each::<_, { lanes::LANES }>(cpu, wide, several),
            },
            #[cfg(target_arch = "x86_64")]
            Hasher::ShaNi(cpu, wide) => {
                stream::sha256_each::<_, 4>(cpu, wide, &messages.collect::<Vec<_>>())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sha2::Digest;

    use super::*;

    /// Each alone, and each after wide lanes that hand over late, midway and early.
    fn hashers() -> Vec<Hasher> {
        let all = Hasher::available().into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = all.flat_map(|hasher| {
            let widened = [1, 7, 16].into_iter().filter_map(move |least_messages| {
                wide::Wide::detect().map(|_| hasher.with(wide::Wide { least_messages }))
            });
            widened.chain([hasher])
        });
        all.collect()
    }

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
            for hasher in hashers() {
                assert_eq!(hasher.sha256_each(messages.iter().map(|parts| &parts[..])), expected);
            }
        }
    }
}
