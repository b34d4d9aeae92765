//! Arithmetic modulo P-256's prime and its group order, one number at a time.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Neg, Sub};

use super::inverse::invert;

/// An integer below 2^256, least significant word first.
pub(super) type Words = [u64; 4];

/// A coordinate of a point.
pub(super) type Coordinate = Residue<Prime>;

/// A multiplier of a point.
pub(super) type Scalar = Residue<Order>;

/// An odd modulus between 2^255 and 2^256 - 2^192.
pub(super) trait Modulus: Copy + Eq {
    const VALUE: Words;
    /// 2^512 modulo the value.
    const RADIX_SQUARED: Words;
    /// -1 divided by the value, modulo 2^64.
    const NEGATED_INVERSE: u64;

    /// Adds the multiple of the modulus that clears the lowest word, and drops that word.
    fn shift_out_word(words: Words) -> Words;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prime;

impl Modulus for Prime {
    const VALUE: Words = [u64::MAX, 0xffff_ffff, 0, 0xffff_ffff_0000_0001];
    const RADIX_SQUARED: Words = [3, 0xffff_fffb_ffff_ffff, 0xffff_ffff_ffff_fffe, 0x4_ffff_fffd];
    const NEGATED_INVERSE: u64 = 1;

    /// The prime is -1 modulo 2^96, so the multiplier is the lowest word itself.
    #[inline(always)]
    fn shift_out_word([lowest, a, b, c]: Words) -> Words {
        let (low, high) = lowest.carrying_mul(Self::VALUE[3], 0);
        add_words([a, b, c, 0], [lowest << 32, lowest >> 32, low, high]).0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Order;

impl Modulus for Order {
    const VALUE: Words =
        [0xf3b9_cac2_fc63_2551, 0xbce6_faad_a717_9e84, u64::MAX, 0xffff_ffff_0000_0000];
    const RADIX_SQUARED: Words = [
        0x8324_4c95_be79_eea2,
        0x4699_799c_49bd_6fa6,
        0x2845_b239_2b6b_ec59,
        0x66e1_2d94_f3d9_5620,
    ];
    const NEGATED_INVERSE: u64 = 0xccd1_c8aa_ee00_bc4f;

    #[inline(always)]
    fn shift_out_word(words: Words) -> Words {
        let multiplier = words[0].wrapping_mul(Self::NEGATED_INVERSE);
        let ([_, a, b, c], top) = multiply_add(Self::VALUE, multiplier, words);
        [a, b, c, top]
    }
}

/// A number x modulo `M`, held as its Montgomery form x * 2^256, fully reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Residue<M>(Words, PhantomData<M>);

impl<M: Modulus> Residue<M> {
    pub const ZERO: Self = Self::from_montgomery([0; 4]);
    pub const ONE: Self =
        Self::from_montgomery([!M::VALUE[0] + 1, !M::VALUE[1], !M::VALUE[2], !M::VALUE[3]]);

    /// The residue of any integer.
    pub fn new(value: Words) -> Self {
        Self::from_montgomery(reduce_once::<M>(value, false))
            * Self::from_montgomery(M::RADIX_SQUARED)
    }

    /// Whether `value` is above zero and below the modulus.
    pub fn is_in_range(value: Words) -> bool {
        value != [0; 4] && subtract_words(value, M::VALUE).1
    }

    pub fn in_range(value: Words) -> Option<Self> {
        Self::is_in_range(value).then(|| Self::new(value))
    }

    /// `form` must be below the modulus.
    pub const fn from_montgomery(form: Words) -> Self {
        Residue(form, PhantomData)
    }

    pub fn montgomery(self) -> Words {
        self.0
    }

    /// The least integer with this residue.
    pub fn value(self) -> Words {
        Self::reduce(self.0, [0; 4]).0
    }

    /// The least integer congruent to `self` times `factor`, which may be any integer.
    pub fn times_integer(self, factor: Words) -> Words {
        (self * Self::from_montgomery(reduce_once::<M>(factor, false))).0
    }

    #[inline(always)]
    pub fn square(self) -> Self {
        self * self
    }

    pub fn double(self) -> Self {
        self + self
    }

    /// Inverts every value at the price of one inversion. If one is zero, changes nothing and
    /// gives `None`.
    #[must_use]
    pub fn invert_all(values: &mut [Self]) -> Option<()> {
        Self::divide_by_each(Self::ONE, values)
    }

    /// The same, but with any numerator at no extra price.
    #[must_use]
    pub fn divide_by_each(numerator: Self, values: &mut [Self]) -> Option<()> {
        let mut product = Self::ONE;
        let mut products_before = Vec::with_capacity(values.len());
        for &value in &*values {
            products_before.push(product);
            product = product * value;
        }
        let mut inverse = numerator * product.invert()?;
        for (value, before) in values.iter_mut().zip(products_before).rev() {
            (*value, inverse) = (inverse * before, inverse * *value);
        }
        Some(())
    }

    fn invert(self) -> Option<Self> {
        (self != Self::ZERO).then(|| {
            let inverse = Self::new(invert::<M>(self.value()));
            assert!(inverse * self == Self::ONE, "an inversion went wrong");
            inverse
        })
    }

    /// Divides by 2^256 a double-width number whose high half is below the modulus.
    #[inline(always)]
    fn reduce(mut low: Words, high: Words) -> Self {
        for _ in 0..4 {
            low = M::shift_out_word(low);
        }
        let (sum, carry) = add_words(low, high);
        Self::from_montgomery(reduce_once::<M>(sum, carry))
    }
}

impl Coordinate {
    pub const THREE_HALVES: Self =
        Self::from_montgomery([1, 0xffff_ffff_0000_0000, u64::MAX, 0x8000_0000_ffff_fffe]);
}

impl<M: Modulus> Add for Residue<M> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (sum, carry) = add_words(self.0, other.0);
        Self::from_montgomery(reduce_once::<M>(sum, carry))
    }
}

impl<M: Modulus> Sub for Residue<M> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = subtract_words(self.0, other.0);
        Self::from_montgomery(add_words(difference, select(borrow, M::VALUE, [0; 4])).0)
    }
}

impl<M: Modulus> Neg for Residue<M> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl<M: Modulus> Mul for Residue<M> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (mut low, mut high) = ([0; 4], [0; 4]);
        for (finished, word) in low.iter_mut().zip(other.0) {
            let ([lowest, a, b, c], top) = multiply_add(self.0, word, high);
            (*finished, high) = (lowest, [a, b, c, top]);
        }
        Self::reduce(low, high)
    }
}

/// Reduces `words + carry * 2^256`, which must be below twice the modulus.
#[inline(always)]
pub(super) fn reduce_once<M: Modulus>(words: Words, carry: bool) -> Words {
    let (difference, borrow) = subtract_words(words, M::VALUE);
    select(borrow & !carry, words, difference)
}

/// The conditions here are coin tosses, on which a branch would be mispredicted half the time.
#[inline(always)]
pub(super) fn select(condition: bool, if_true: Words, if_false: Words) -> Words {
    std::array::from_fn(|i| std::hint::select_unpredictable(condition, if_true[i], if_false[i]))
}

#[inline(always)]
fn add_words(mut sum: Words, other: Words) -> (Words, bool) {
    let mut carry = false;
    for (word, other) in sum.iter_mut().zip(other) {
        (*word, carry) = word.carrying_add(other, carry);
    }
    (sum, carry)
}

/// The difference modulo 2^256, and whether it is negative.
#[inline(always)]
pub(super) fn subtract_words(mut difference: Words, other: Words) -> (Words, bool) {
    let mut borrow = false;
    for (word, other) in difference.iter_mut().zip(other) {
        (*word, borrow) = word.borrowing_sub(other, borrow);
    }
    (difference, borrow)
}

/// `words * multiplier + sum`, as its low four words and its fifth.
#[inline(always)]
fn multiply_add(words: Words, multiplier: u64, mut sum: Words) -> (Words, u64) {
    let mut carry = 0;
    for (sum, word) in sum.iter_mut().zip(words) {
        (*sum, carry) = word.carrying_mul_add(multiplier, *sum, carry);
    }
    (sum, carry)
}

/// Reads a big-endian integer, unless it has more than 32 bytes.
pub(super) fn from_be_bytes(bytes: &[u8]) -> Option<Words> {
    if let Ok(whole) = bytes.try_into() {
        return Some(from_be_array(whole));
    }
    let mut padded = [0; 32];
    padded[32usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(from_be_array(&padded))
}

pub(super) fn from_be_array(bytes: &[u8; 32]) -> Words {
    std::array::from_fn(|i| u64::from_be_bytes(bytes.as_chunks().0[3 - i]))
}

pub(super) fn to_be_bytes(words: Words) -> [u8; 32] {
    let mut bytes = [0; 32];
    for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().rev().zip(words) {
        *chunk = word.to_be_bytes();
    }
    bytes
}
