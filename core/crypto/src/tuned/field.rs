//! What a back end supplies: arithmetic modulo the prime on several independent numbers at once.

use super::residue::{Coordinate, Words};

/// Lane-wise arithmetic, in the shapes that adding points takes.
///
/// A value of the type proves that the CPU can run it. Any result is fit to be any operand.
/// Results are written in place because a vector is too large to copy for nothing.
pub(super) trait Field<const LANES: usize>: Copy + Send + Sync + 'static {
    type Vector: Copy;

    const NAME: &'static str;
    const ZERO: Self::Vector;

    /// How many vectors of additions share an inversion: enough to hide its cost, and few enough
    /// that their operands stay in the second-level cache.
    const VECTORS_PER_INVERSION: usize = 256;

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

    /// `out = a * a`
    #[cfg(test)]
    fn square(self, out: &mut Self::Vector, a: &Self::Vector) {
        self.mul(out, a, a);
    }

    /// `out = a * (b - c)`
    fn mul_difference(self, out: &mut Self::Vector, a_b_c: [&Self::Vector; 3]);

    /// `out = a * (b - c) - d`
    fn mul_difference_minus(self, out: &mut Self::Vector, a_b_c_d: [&Self::Vector; 4]);

    /// `out = a * a - b - out`
    fn square_minus(self, out: &mut Self::Vector, a: &Self::Vector, b: &Self::Vector);

    /// Hints that `stored` will be loaded soon.
    fn prefetch(self, _stored: &Words) {}
}
