//! SHA-256's compression function in vector lanes, one message to a lane, for a CPU that has no
//! SHA extensions.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::array::from_fn;

use super::compressor::{Block, Compressor, PREFETCH_BYTES, ROUND_CONSTANTS};

pub(super) const LANES: usize = 8;

type State = [u32; 8];

/// Proof that the CPU has AVX2, and perhaps AVX-512VL.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    has_avx512: bool,
}

impl Lanes {
    /// Each kind that this CPU can run, the faster last.
    pub(super) fn detect() -> impl Iterator<Item = Lanes> {
        let avx2 = is_x86_feature_detected!("avx2");
        let avx512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl");
        let kinds = [(avx2, false), (avx2 && avx512, true)].into_iter();
        kinds.filter_map(|(can_run, has_avx512)| can_run.then_some(Lanes { has_avx512 }))
    }
}

impl Compressor for Lanes {
    type State = State;

    fn state(words: [u32; 8]) -> State {
        words
    }

    fn words(state: &State) -> [u32; 8] {
        *state
    }

    fn compress<const N: usize>(self, streams: [(&mut State, &[Block]); N]) -> usize {
        let count = streams.iter().map(|(_, blocks)| blocks.len()).min().unwrap_or(0);
        // Spare lanes repeat other streams.
        let mut states = from_fn(|lane| *streams[lane % N].0);
        let blocks = from_fn(|lane| &streams[lane % N].1[..count]);
        // SAFETY: `self` proves that the CPU has the features of the function that is called.
        unsafe {
            match self.has_avx512 {
                true => compress_avx512(&mut states, &blocks),
                false => compress_avx2(&mut states, &blocks),
            }
        }
        streams.into_iter().zip(states).for_each(|((out, _), state)| *out = state);
        count
    }
}

/// The exclusive or of two rotations to the right, and of a third or a shift.
macro_rules! sigma {
    ($x:expr, $a:literal, $b:literal, rotate $c:literal) => {
        sigma!($x, $a, $b, sigma!($x, $c))
    };
    ($x:expr, $a:literal, $b:literal, shift $c:literal) => {
        sigma!($x, $a, $b, _mm256_srli_epi32::<$c>($x))
    };
    ($x:expr, $a:literal, $b:literal, $third:expr) => {
        _mm256_xor_si256(_mm256_xor_si256(sigma!($x, $a), sigma!($x, $b)), $third)
    };
    ($x:expr, $bits:literal) => {
        _mm256_or_si256(_mm256_srli_epi32::<$bits>($x), _mm256_slli_epi32::<{ 32 - $bits }>($x))
    };
}

/// The rounds of FIPS 180-4, section 6.2.2, with the last sixteen words of the schedule in a ring.
macro_rules! rounds {
    ($state:ident, $words:ident, $($round:literal)*) => {$({
        let (round, add): (usize, _) = ($round, |a, b| _mm256_add_epi32(a, b));
        if round >= 16 {
            let (older, newer) = ($words[(round + 1) % 16], $words[(round + 14) % 16]);
            let mixed = add(sigma!(older, 7, 18, shift 3), sigma!(newer, 17, 19, shift 10));
            $words[round % 16] = add(add($words[round % 16], $words[(round + 9) % 16]), mixed);
        }
        let [a, b, c, d, e, f, g, h] = $state;
        let constant = _mm256_set1_epi32(ROUND_CONSTANTS[round / 4][round % 4] as i32);
        let choice = _mm256_xor_si256(g, _mm256_and_si256(e, _mm256_xor_si256(f, g)));
        let differing = _mm256_and_si256(_mm256_xor_si256(a, b), _mm256_xor_si256(b, c));
        let majority = _mm256_xor_si256(b, differing);
        let input = add(h, add($words[round % 16], constant));
        let first = add(add(input, choice), sigma!(e, 6, 11, rotate 25));
        let second = add(sigma!(a, 2, 13, rotate 22), majority);
        $state = [add(first, second), a, b, c, add(d, first), e, f, g];
    })*};
}

/// The same source serves both kinds. With AVX-512VL the compiler has rotations, three-way logic
/// and twice the registers, and needs about half the instructions.
macro_rules! define_compress {
    ($name:ident, $features:literal) => {
        #[target_feature(enable = $features)]
        fn $name(states: &mut [State; LANES], blocks: &[&[Block]; LANES]) {
            let mut hash = transpose(states.map(from_words));
            for index in 0..blocks[0].len() {
                let blocks: [&Block; LANES] = from_fn(|lane| &blocks[lane][index]);
                for block in blocks {
                    _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
                }
                let (mut state, mut words) = (hash, [_mm256_setzero_si256(); 16]);
                words[..8].copy_from_slice(&load_half(blocks, 0));
                words[8..].copy_from_slice(&load_half(blocks, 1));
                rounds!(state, words,
                    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29
                    30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55
                    56 57 58 59 60 61 62 63);
                for (sum, word) in hash.iter_mut().zip(state) {
                    *sum = _mm256_add_epi32(*sum, word);
                }
            }
            *states = transpose(hash).map(to_words);
        }
    };
}

define_compress!(compress_avx2, "avx2");
define_compress!(compress_avx512, "avx2,avx512f,avx512vl");

/// Eight big-endian words of each block, a vector to a word.
#[inline]
#[target_feature(enable = "avx2")]
fn load_half(blocks: [&Block; LANES], half: usize) -> [__m256i; 8] {
    let (low, high) = (0x0405_0607_0001_0203, 0x0c0d_0e0f_0809_0a0b);
    let big_endian = _mm256_set_epi64x(high, low, high, low);
    let mut rows = [_mm256_setzero_si256(); LANES];
    for (row, block) in rows.iter_mut().zip(blocks) {
        *row = _mm256_shuffle_epi8(from_bytes(block.as_chunks().0[half]), big_endian);
    }
    transpose(rows)
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose(rows: [__m256i; 8]) -> [__m256i; 8] {
    let (mut pairs, mut fours, mut columns) = (rows, rows, rows);
    for i in [0, 2, 4, 6] {
        pairs[i] = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
    }
    for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
        fours[to] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
        fours[to + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
    }
    for i in 0..4 {
        columns[i] = _mm256_permute2x128_si256::<0x20>(fours[i], fours[i + 4]);
        columns[i + 4] = _mm256_permute2x128_si256::<0x31>(fours[i], fours[i + 4]);
    }
    columns
}

fn from_bytes(bytes: [u8; 32]) -> __m256i {
    // SAFETY: both types are 32 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(bytes) }
}

fn from_words(words: [u32; 8]) -> __m256i {
    // SAFETY: both types are 32 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(words) }
}

fn to_words(vector: __m256i) -> [u32; 8] {
    // SAFETY: both types are 32 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(vector) }
}
