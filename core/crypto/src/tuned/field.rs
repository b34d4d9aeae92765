//! What a back end supplies: arithmetic modulo the prime on several independent numbers at once.

use super::cache::Ladders;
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

    /// How many signatures by one key it takes for a new comb to beat the library.
    const USES_TO_REPAY_COMB: usize = 1;

    const LADDERS: Ladders = Ladders::ARITHMETIC_BOUND;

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

    fn splat(self, value: Coordinate) -> Self::Vector {
        let mut vector = Self::ZERO;
        self.load(&mut vector, [&Self::encode(value); LANES]);
        vector
    }

    /// The least integer of each lane. An encoding is a constant factor, which a multiplication
    /// divides by, so multiplying by a bare 1 removes it.
    fn values(self, vector: &Self::Vector) -> [Words; LANES] {
        let [mut bare_one, mut product] = [Self::ZERO; 2];
        self.load(&mut bare_one, [&[1, 0, 0, 0]; LANES]);
        self.mul(&mut product, vector, &bare_one);
        self.store(&product)
    }

    /// Inverts every lane. If one is zero, changes nothing and gives `None`.
    #[must_use]
    fn invert(self, vector: &mut Self::Vector) -> Option<()> {
        // Read without decoding, each lane is `factor` times too large, as its inverse must be.
        let factor = Coordinate::from_montgomery(Self::encode(Coordinate::ONE));
        let mut lanes = self.store(vector).map(Coordinate::from_montgomery);
        Coordinate::divide_by_each(factor.square(), &mut lanes)?;
        self.load(vector, lanes.map(Coordinate::montgomery).each_ref());
        Some(())
    }
}
