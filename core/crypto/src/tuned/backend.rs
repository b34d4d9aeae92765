//! The choice of a [`Field`] at run time.

use super::field::Field;
use super::point::Point;
use super::portable::Portable;
use super::residue::Words;
use super::sum::x_of_sums;
use super::table::{Multiple, Table, Window};

/// The algorithms, compiled for one field. A table serves only the back end that built it.
pub(super) trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    fn build_table(&self, point: Point, window: Window) -> Table;

    /// See [`x_of_sums`].
    fn x_of_sums(&self, columns: &[&[Multiple]]) -> Vec<Option<Words>>;
}

struct Over<F, const LANES: usize>(F);

impl<F: Field<LANES>, const LANES: usize> Backend for Over<F, LANES> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn build_table(&self, point: Point, window: Window) -> Table {
        Table::build(self.0, point, window)
    }

    fn x_of_sums(&self, columns: &[&[Multiple]]) -> Vec<Option<Words>> {
        x_of_sums(self.0, columns)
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
