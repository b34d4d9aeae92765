//! SHA-256's compression function in sixteen AVX-512 lanes, one message to a lane.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::compressor::{Block, PREFETCH_BYTES, ROUND_CONSTANTS};

pub(super) const LANES: usize = 16;

/// Word i of the hash in lane j is at `[i][j]`.
pub(super) type States = [[u32; LANES]; 8];

/// Proof that the CPU has AVX-512F and AVX-512BW.
#[derive(Clone, Copy)]
pub(crate) struct Wide {
    /// A step takes as long with one lane in use as with all, so fewer messages than this are
    /// better off with other code. It is at least 1.
    pub(super) least_messages: usize,
}

impl Wide {
    pub(super) fn detect() -> Option<Wide> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw"))
            .then_some(Wide { least_messages: 1 })
    }

    /// Absorbs into each lane as many of its blocks as the shortest list has, and gives that count.
    pub(super) fn compress(self, states: &mut States, blocks: &[&[Block]; LANES]) -> usize {
        // SAFETY: `self` proves that the CPU has both features.
        unsafe { compress(states, blocks) }
    }
}

/// The exclusive or of two rotations to the right, and of a third or a shift.
macro_rules! sigma {
    ($x:expr, $a:literal, $b:literal, $third:ident $c:literal) => {
        _mm512_ternarylogic_epi32::<0x96>(
            _mm512_ror_epi32::<$a>($x),
            _mm512_ror_epi32::<$b>($x),
            $third::<$c>($x),
        )
    };
}

/// FIPS 180-4, section 6.2.2, with the last sixteen words of the schedule in a ring.
#[target_feature(enable = "avx512f,avx512bw")]
fn compress(states: &mut States, blocks: &[&[Block]; LANES]) -> usize {
    use {_mm512_add_epi32 as add, _mm512_ror_epi32 as rotate, _mm512_srli_epi32 as shift};
    let count = blocks.iter().map(|blocks| blocks.len()).min().unwrap_or(0);
    let big_endian = _mm512_set4_epi32(0x0c0d_0e0f, 0x0809_0a0b, 0x0405_0607, 0x0001_0203);
    // SAFETY: both types are 512 bytes, for which every bit pattern is valid.
    let mut hash = unsafe { transmute::<States, [__m512i; 8]>(*states) };
    for index in 0..count {
        let mut words = [_mm512_setzero_si512(); LANES];
        for (row, blocks) in words.iter_mut().zip(blocks) {
            let block = &blocks[index];
            _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
            // SAFETY: both types are 64 bytes, for which every bit pattern is valid.
            *row = _mm512_shuffle_epi8(unsafe { transmute::<Block, __m512i>(*block) }, big_endian);
        }
        transpose(&mut words);
        let mut state = hash;
        macro_rules! sixteen_rounds {
            ($constants:expr, $extend:literal) => {
                unroll!(i in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
                    if $extend {
                        let (older, newer) = (words[(i + 1) % 16], words[(i + 14) % 16]);
                        let mixed = add(sigma!(older, 7, 18, shift 3), sigma!(newer, 17, 19, shift 10));
                        words[i] = add(add(words[i], words[(i + 9) % 16]), mixed);
                    }
                    let [a, b, c, d, e, f, g, h] = state;
                    let input = add(h, add(words[i], _mm512_set1_epi32($constants[i] as i32)));
                    let choice = _mm512_ternarylogic_epi32::<0xca>(e, f, g);
                    let majority = _mm512_ternarylogic_epi32::<0xe8>(a, b, c);
                    let first = add(add(input, choice), sigma!(e, 6, 11, rotate 25));
                    let second = add(sigma!(a, 2, 13, rotate 22), majority);
                    state = [add(first, second), a, b, c, add(d, first), e, f, g];
                });
            };
        }
        let constants = ROUND_CONSTANTS.as_flattened().as_chunks::<16>().0;
        sixteen_rounds!(constants[0], false);
        for constants in &constants[1..] {
            sixteen_rounds!(constants, true);
        }
        unroll!(i in [0 1 2 3 4 5 6 7] { hash[i] = add(hash[i], state[i]) });
    }
    // SAFETY: both types are 512 bytes, for which every bit pattern is valid.
    *states = unsafe { transmute::<[__m512i; 8], States>(hash) };
    count
}

/// Interleaving row i with row i + 8 turns the bits of (row, column) by one place, so doing that
/// four times swaps the two.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn transpose(rows: &mut [__m512i; LANES]) {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    for _ in 0..4 {
        let before = *rows;
        unroll!(i in [0 1 2 3 4 5 6 7] {
            rows[2 * i] = _mm512_permutex2var_epi32(before[i], low, before[i + 8]);
            rows[2 * i + 1] = _mm512_permutex2var_epi32(before[i], high, before[i + 8]);
        });
    }
}
