//! The back end for any CPU: each lane is four 64-bit words.

use super::field::Field;
use super::residue::{Coordinate, Words, select};

const LANES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Portable;

type Vector = [Coordinate; LANES];

impl Field<LANES> for Portable {
    type Vector = Vector;

    const NAME: &'static str = "portable";
    const ZERO: Vector = [Coordinate::ZERO; LANES];
    const USES_TO_REPAY_COMB: usize = 3;

    fn encode(value: Coordinate) -> Words {
        value.montgomery()
    }

    fn decode(stored: Words) -> Coordinate {
        Coordinate::from_montgomery(stored)
    }

    fn load(self, out: &mut Vector, stored: [&Words; LANES]) {
        for lane in 0..LANES {
            out[lane] = Self::decode(*stored[lane]);
        }
    }

    fn load_signed(self, out: &mut Vector, stored: [&Words; LANES], negate: [bool; LANES]) {
        for lane in 0..LANES {
            let negated = Self::encode(-Self::decode(*stored[lane]));
            out[lane] = Self::decode(select(negate[lane], negated, *stored[lane]));
        }
    }

    fn store(self, vector: &Vector) -> [Words; LANES] {
        vector.map(Self::encode)
    }

    fn mul(self, out: &mut Vector, a: &Vector, b: &Vector) {
        for lane in 0..LANES {
            out[lane] = a[lane] * b[lane];
        }
    }

    fn mul_difference(self, out: &mut Vector, [a, b, c]: [&Vector; 3]) {
        for lane in 0..LANES {
            out[lane] = a[lane] * (b[lane] - c[lane]);
        }
    }

    fn mul_difference_minus(self, out: &mut Vector, [a, b, c, d]: [&Vector; 4]) {
        for lane in 0..LANES {
            out[lane] = a[lane] * (b[lane] - c[lane]) - d[lane];
        }
    }

    fn square_minus(self, out: &mut Vector, a: &Vector, b: &Vector) {
        for lane in 0..LANES {
            out[lane] = a[lane].square() - b[lane] - out[lane];
        }
    }
}
