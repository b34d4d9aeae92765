//! Single points of P-256, and the chain of doublings that a table starts from.

use super::affine::Entry;
use super::field::Field;
use super::residue::{Coordinate, from_be_bytes};
use crate::{KeyKind, PublicKey};

/// A point of the curve other than infinity.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub x: Coordinate,
    pub y: Coordinate,
}

impl Point {
    pub fn generator() -> Point {
        let x = [
            0xf4a1_3945_d898_c296,
            0x7703_7d81_2deb_33a0,
            0xf8bc_e6e5_63a4_40f2,
            0x6b17_d1f2_e12c_4247,
        ];
        let y = [
            0xcbb6_4068_37bf_51f5,
            0x2bce_3357_6b31_5ece,
            0x8ee7_eb4a_7c0f_9e16,
            0x4fe3_42e2_fe1a_7f9b,
        ];
        Point { x: Coordinate::new(x), y: Coordinate::new(y) }
    }

    /// The point of a P-256 key, which the library found on the curve when the key was made.
    pub fn of(key: &PublicKey) -> Point {
        assert_eq!(key.kind(), KeyKind::P256);
        let (x, y) = key.bytes()[1..].split_at(32);
        let coordinate = |bytes| Coordinate::new(from_be_bytes(bytes).expect("it has 32 bytes"));
        Point { x: coordinate(x), y: coordinate(y) }
    }

    pub fn encode<F: Field<LANES>, const LANES: usize>(self) -> Entry {
        Entry { x: F::encode(self.x), y: F::encode(self.y) }
    }

    /// The point times 1, 2, 4 and so on, `count` in all.
    pub fn doublings(self, count: usize) -> Vec<Point> {
        let mut next = [self.x, self.y, Coordinate::ONE];
        let (mut points, mut z_inverses) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for _ in 0..count {
            let [x, y, z] = next;
            points.push(Point { x, y });
            z_inverses.push(z);
            next = double_jacobian(next);
        }
        Coordinate::invert_all(&mut z_inverses)
            .expect("in a group of odd order no doubling reaches infinity");
        for (point, z_inverse) in points.iter_mut().zip(z_inverses) {
            let squared = z_inverse.square();
            *point = Point { x: point.x * squared, y: point.y * squared * z_inverse };
        }
        points
    }
}

/// Doubles the point (x / z^2, y / z^3) of a curve whose coefficient a is -3.
fn double_jacobian([x, y, z]: [Coordinate; 3]) -> [Coordinate; 3] {
    let z_squared = z.square();
    let third_of_slope = (x - z_squared) * (x + z_squared);
    let slope = third_of_slope.double() + third_of_slope;
    let two_y = y.double();
    let two_y_squared = two_y * y;
    let scaled_x = two_y_squared.double() * x;
    let new_x = slope.square() - scaled_x.double();
    [new_x, slope * (scaled_x - new_x) - two_y_squared.square().double(), two_y * z]
}
