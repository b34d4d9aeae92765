//! Points in Jacobian form, for chains of steps too long to wait for an inversion at each.

use super::affine::Points;
use super::field::Field;
use super::residue::Coordinate;

/// In each lane, the point (x / z^2, y / z^3). A z of zero marks a lane whose sum met equal or
/// opposite points, and it stays zero through every later step.
#[derive(Clone, Copy)]
pub(super) struct Jacobian<F: Field<LANES>, const LANES: usize> {
    x: F::Vector,
    y: F::Vector,
    z: F::Vector,
}

/// Takes a point through doublings and additions.
pub(super) struct Walker<F: Field<LANES>, const LANES: usize> {
    field: F,
    pub point: Jacobian<F, LANES>,
    zero: F::Vector,
    one: F::Vector,
    three_halves: F::Vector,
    scratch: [F::Vector; 6],
}

impl<F: Field<LANES>, const LANES: usize> Walker<F, LANES> {
    pub fn new(field: F) -> Self {
        let [one, three_halves] =
            [Coordinate::ONE, Coordinate::THREE_HALVES].map(|c| field.splat(c));
        let point = Jacobian { x: F::ZERO, y: F::ZERO, z: F::ZERO };
        Walker { field, point, zero: F::ZERO, one, three_halves, scratch: [F::ZERO; 6] }
    }

    pub fn start_at(&mut self, start: &Points<F, LANES>) {
        self.point = Jacobian { x: start.x, y: start.y, z: self.one };
    }

    /// The usual formula for a = -3, with the new z halved so that no small factors remain.
    pub fn double(&mut self) {
        let (field, Jacobian { x, y, z }) = (self.field, &mut self.point);
        let [a, b, c, slope, y_squared, scaled_x] = &mut self.scratch;
        field.square(a, z);
        field.square(y_squared, y);
        field.square(b, a);
        field.mul(a, y, z);
        *z = *a;
        field.square(c, x);
        field.mul(scaled_x, x, y_squared);
        field.mul_difference(slope, [&self.three_halves, c, b]);
        field.square(a, y_squared);
        *x = *scaled_x;
        field.square_minus(x, slope, scaled_x);
        field.mul_difference_minus(y, [slope, scaled_x, x, a]);
    }

    pub fn add(&mut self, addend: &Points<F, LANES>) {
        let (field, Jacobian { x, y, z }) = (self.field, &mut self.point);
        let [a, b, run, rise, other_x, scaled_x] = &mut self.scratch;
        field.square(a, z);
        field.mul(b, a, z);
        field.mul(other_x, &addend.x, a);
        field.mul_difference_minus(run, [&addend.x, a, &self.zero, x]);
        field.mul_difference_minus(rise, [&addend.y, b, &self.zero, y]);
        field.square(a, run);
        field.mul(b, z, run);
        *z = *b;
        field.mul(scaled_x, x, a);
        field.mul(x, other_x, a);
        // The difference of those two is the cube of the run.
        field.mul_difference(b, [y, x, scaled_x]);
        field.square_minus(x, rise, scaled_x);
        field.mul_difference_minus(y, [rise, scaled_x, x, b]);
    }
}

/// The same points in affine form, at the price of one inversion, and which lanes hold a point.
pub(super) fn to_affine<F: Field<LANES>, const LANES: usize>(
    field: F,
    mut points: Vec<Jacobian<F, LANES>>,
) -> (Vec<Points<F, LANES>>, Vec<bool>) {
    let one = F::encode(Coordinate::ONE);
    let mut exact = Vec::with_capacity(points.len() * LANES);
    let mut affine = vec![Points::<F, LANES>::BLANK; points.len()];
    let mut product = field.splat(Coordinate::ONE);
    for (point, out) in points.iter_mut().zip(&mut affine) {
        let z = field.store(&point.z);
        exact.extend(z.map(|z| z != [0; 4]));
        field.load(&mut point.z, z.each_ref().map(|z| if *z == [0; 4] { &one } else { z }));
        // Until the way back, `out.x` holds the product of every earlier z.
        out.x = product;
        field.mul(&mut product, &out.x, &point.z);
    }
    field.invert(&mut product).expect("no z is zero any more");
    let [mut inverse, mut squared, mut cubed] = [F::ZERO; 3];
    for (point, out) in points.iter().zip(&mut affine).rev() {
        let later = product;
        field.mul(&mut inverse, &later, &out.x);
        field.mul(&mut product, &later, &point.z);
        field.square(&mut squared, &inverse);
        field.mul(&mut cubed, &squared, &inverse);
        field.mul(&mut out.x, &point.x, &squared);
        field.mul(&mut out.y, &point.y, &cubed);
    }
    (affine, exact)
}
