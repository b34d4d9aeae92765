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

impl<F: Field> Backend for F {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn build_table(&self, point: Point, window: Window) -> Table {
        Table::build(*self, point, window)
    }

    fn x_of_sums(&self, columns: &[&[Multiple]]) -> Vec<Option<Words>> {
        x_of_sums(*self, columns)
    }
}

/// The fastest back end that this CPU can run.
pub(super) fn fastest() -> Box<dyn Backend> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::Avx2::detect() {
        return Box::new(avx2);
    }
    Box::new(Portable)
}
