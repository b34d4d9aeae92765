//! The choice of a [`Field`] at run time.

use super::cache::Ladders;
use super::comb::{Comb, Combed, x_of_comb_sums};
use super::field::Field;
use super::point::Point;
use super::portable::Portable;
use super::residue::Words;
use super::sum::x_of_sums;
use super::table::{Multiple, Table, Window};

/// The algorithms, compiled for one field. A table serves only the back end that built it.
pub(super) trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    fn ladders(&self) -> Ladders;

    fn build_table(&self, point: Point, window: Window) -> Table;

    /// See [`x_of_sums`].
    fn x_of_sums(&self, columns: &[&[Multiple]]) -> Vec<Option<Words>>;

    /// See [`Field::USES_TO_REPAY_COMB`].
    fn uses_to_repay_comb(&self) -> usize;

    fn build_combs(&self, points: &[Point]) -> Vec<Comb>;

    /// See [`x_of_comb_sums`].
    fn x_of_comb_sums(&self, combed: &[Combed], tabled: &[Multiple]) -> Vec<Option<Words>>;
}

struct Over<F, const LANES: usize>(F);

impl<F: Field<LANES>, const LANES: usize> Backend for Over<F, LANES> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn ladders(&self) -> Ladders {
        F::LADDERS
    }

    fn build_table(&self, point: Point, window: Window) -> Table {
        Table::build(self.0, point, window)
    }

    fn x_of_sums(&self, columns: &[&[Multiple]]) -> Vec<Option<Words>> {
        x_of_sums(self.0, columns)
    }

    fn uses_to_repay_comb(&self) -> usize {
        F::USES_TO_REPAY_COMB
    }

    fn build_combs(&self, points: &[Point]) -> Vec<Comb> {
        Comb::build_each(self.0, points)
    }

    fn x_of_comb_sums(&self, combed: &[Combed], tabled: &[Multiple]) -> Vec<Option<Words>> {
        x_of_comb_sums(self.0, combed, tabled)
    }
}

fn over<F: Field<LANES>, const LANES: usize>(field: F) -> Box<dyn Backend> {
    Box::new(Over(field))
}

pub(super) fn portable() -> Box<dyn Backend> {
    over(Portable)
}

/// Every back end that this CPU can run, the fastest last.
pub(super) fn available() -> Vec<Box<dyn Backend>> {
    let all = [portable()].into_iter();
    #[cfg(target_arch = "x86_64")]
    let all = (all.chain(super::avx2::Avx2::detect().map(over)))
        .chain(super::ifma::Ifma::detect().map(over));
    all.collect()
}

pub(super) fn fastest() -> Box<dyn Backend> {
    available().pop().unwrap_or_else(portable)
}
