//! What a back end supplies: arithmetic modulo the prime on several independent numbers at once.

use super::residue::{Coordinate, Words};

/// How many numbers a vector holds.
pub(super) const LANES: usize = 4;

/// Lane-wise arithmetic, in the four shapes that adding affine points takes.
///
/// A value of the type proves that the CPU can run it. Any result is fit to be any operand.
/// Results are written in place because a vector is too large to copy for nothing.
pub(super) trait Field: Copy + Send + Sync {
    type Vector: Copy;

    const NAME: &'static str;
    const ZERO: Self::Vector;

    /// The form in which this back end keeps a number in a table. It is below the prime.
    fn encode(value: Coordinate) -> Words;

    fn decode(stored: Words) -> Coordinate;

    /// Fills the lanes with encoded numbers.
    fn load(self, out: &mut Self::Vector, stored: [&Words; LANES]);

    /// The same, but negates the chosen lanes.
    fn load_signed(self, out: &mut Self::Vector, stored: [&Words; LANES], negate: [bool; LANES]);

    /// The lanes as encoded numbers, so equal numbers give equal words.
    fn store(self, vector: &Self::Vector) -> [Words; LANES];

    /// `out = a * b`
    fn mul(self, out: &mut Self::Vector, a: &Self::Vector, b: &Self::Vector);

    /// `out = a * (b - c)`
    fn mul_difference(self, out: &mut Self::Vector, a_b_c: [&Self::Vector; 3]);

    /// `out = a * (b - c) - d`
    fn mul_difference_minus(self, out: &mut Self::Vector, a_b_c_d: [&Self::Vector; 4]);

    /// `out = a * a - b - out`
    fn square_minus(self, out: &mut Self::Vector, a: &Self::Vector, b: &Self::Vector);

    /// Hints that `stored` will be loaded soon.
    fn prefetch(self, _stored: &Words) {}
}
