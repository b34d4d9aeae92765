//! SHA-256's compression function on x86's SHA extensions, for several messages in step.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::compressor::{Block, Compressor, PREFETCH_BYTES, ROUND_CONSTANTS};

/// The eight working variables, paired up as the instructions want them.
#[derive(Clone, Copy)]
pub(super) struct State {
    abef: __m128i,
    cdgh: __m128i,
}

/// Proof that the CPU has the SHA extensions and SSSE3.
#[derive(Clone, Copy)]
pub(crate) struct ShaNi(());

impl ShaNi {
    pub(super) fn detect() -> Option<ShaNi> {
        (is_x86_feature_detected!("sha") && is_x86_feature_detected!("ssse3")).then_some(ShaNi(()))
    }
}

impl Compressor for ShaNi {
    type State = State;

    fn state([a, b, c, d, e, f, g, h]: [u32; 8]) -> State {
        State { abef: from_words([f, e, b, a]), cdgh: from_words([h, g, d, c]) }
    }

    fn words(state: &State) -> [u32; 8] {
        let ([f, e, b, a], [h, g, d, c]) = (to_words(state.abef), to_words(state.cdgh));
        [a, b, c, d, e, f, g, h]
    }

    fn compress<const N: usize>(self, streams: [(&mut State, &[Block]); N]) -> usize {
        // SAFETY: `self` proves that the CPU has both features.
        unsafe { compress(streams) }
    }
}

#[target_feature(enable = "sha,ssse3")]
fn compress<const N: usize>(streams: [(&mut State, &[Block]); N]) -> usize {
    let count = streams.iter().map(|(_, blocks)| blocks.len()).min().unwrap_or(0);
    let big_endian = from_words([0x0001_0203, 0x0405_0607, 0x0809_0a0b, 0x0c0d_0e0f]);
    let mut states: [State; N] = std::array::from_fn(|i| *streams[i].0);
    for block in 0..count {
        let before = states;
        let blocks: [&Block; N] = std::array::from_fn(|i| &streams[i].1[block]);
        for block in blocks {
            _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
        }
        let mut schedules = [[_mm_setzero_si128(); 4]; N];
        macro_rules! four_rounds {
            ($($step:literal)*) => {$(
                for i in 0..N {
                    let words = match blocks[i].as_chunks().0.get($step) {
                        Some(&bytes) => _mm_shuffle_epi8(from_bytes(bytes), big_endian),
                        None => next_words(schedules[i]),
                    };
                    let [_, older, old, latest] = schedules[i];
                    schedules[i] = [older, old, latest, words];
                    four_rounds(&mut states[i], words, ROUND_CONSTANTS[$step]);
                }
            )*};
        }
        four_rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        for (state, before) in states.iter_mut().zip(before) {
            state.abef = _mm_add_epi32(state.abef, before.abef);
            state.cdgh = _mm_add_epi32(state.cdgh, before.cdgh);
        }
    }
    for ((out, _), state) in streams.into_iter().zip(states) {
        *out = state;
    }
    count
}

/// The four words of the message schedule that follow these sixteen.
#[inline]
#[target_feature(enable = "sha,ssse3")]
fn next_words([oldest, older, old, latest]: [__m128i; 4]) -> __m128i {
    let seven_back = _mm_alignr_epi8::<4>(latest, old);
    _mm_sha256msg2_epu32(_mm_add_epi32(_mm_sha256msg1_epu32(oldest, older), seven_back), latest)
}

#[inline]
#[target_feature(enable = "sha,ssse3")]
fn four_rounds(state: &mut State, words: __m128i, constants: [u32; 4]) {
    let inputs = _mm_add_epi32(words, from_words(constants));
    state.cdgh = _mm_sha256rnds2_epu32(state.cdgh, state.abef, inputs);
    state.abef = _mm_sha256rnds2_epu32(state.abef, state.cdgh, _mm_shuffle_epi32::<0x0e>(inputs));
}

fn from_bytes(bytes: [u8; 16]) -> __m128i {
    // SAFETY: both types are 16 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(bytes) }
}

const fn from_words(words: [u32; 4]) -> __m128i {
    // SAFETY: both types are 16 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(words) }
}

fn to_words(vector: __m128i) -> [u32; 4] {
    // SAFETY: both types are 16 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(vector) }
}
