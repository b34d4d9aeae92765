//! Sums of multiples of tabled points: the one algorithm behind verifying and signing.

use super::affine::{Adder, Points, Terms};
use super::field::Field;
use super::residue::Words;
use super::table::Multiple;

/// How many vectors ahead of their loading the entries are asked for.
const LOAD_LOOKAHEAD: usize = 6;

/// For each i, the x coordinate of the sum of `column[i]` over all columns.
///
/// Gives `None` where an addition met equal or opposite points, which covers every sum that is
/// infinity. The columns must be equally long, and each must have a single window.
pub(super) fn x_of_sums<F: Field<LANES>, const LANES: usize>(
    field: F,
    columns: &[&[Multiple]],
) -> Vec<Option<Words>> {
    let count = columns[0].len();
    for column in columns {
        assert_eq!(column.len(), count);
        assert!(column.iter().all(|multiple| multiple.window() == column[0].window()));
    }
    let mut results = Vec::with_capacity(count);
    let mut adder = Adder::new(field);
    let mut points = Vec::new();
    // Few enough advance together that each pass takes four rows of them.
    let sums_per_chunk = F::VECTORS_PER_INVERSION * LANES / 4;
    for start in (0..count).step_by(sums_per_chunk) {
        let range = start..count.min(start + sums_per_chunk);
        let chunk: Vec<_> = columns.iter().map(|column| &column[range.clone()]).collect();
        let exact = add_rows(field, &chunk, &mut adder, &mut points);
        let x = points.iter().flat_map(|sum| field.values(&sum.x));
        results.extend(exact.into_iter().zip(x).map(|(exact, x)| exact.then_some(x)));
    }
    results
}

/// Leaves the sums at the start of `points`, and tells which of them are exact.
///
/// A row is one term of every sum. Each pass tops `points` up with fresh rows and adds the upper
/// half of the rows to the lower. Many sums thus take a few rows at a time, and a few sums take
/// all their rows at once, so both need few inversions.
fn add_rows<F: Field<LANES>, const LANES: usize>(
    field: F,
    columns: &[&[Multiple]],
    adder: &mut Adder<F, LANES>,
    points: &mut Vec<Points<F, LANES>>,
) -> Vec<bool> {
    let count = columns[0].len();
    let width = count.div_ceil(LANES);
    let most_rows = 2 * (F::VECTORS_PER_INVERSION / width);
    let mut fresh_rows = columns
        .iter()
        .flat_map(|&column| (0..column[0].window().rows()).map(move |row| (column, row)));
    let mut exact = vec![true; width * LANES];
    let mut upcoming = Vec::new();
    let mut rows = 0;
    loop {
        let kept = rows - rows / 2;
        upcoming.clear();
        for (column, row) in fresh_rows.by_ref().take(most_rows - kept) {
            let (window, vectors) = (column[0].window(), column.chunks(LANES));
            upcoming.extend(vectors.map(|lanes| Terms::gather(lanes, |it| it.term(window, row))));
        }
        if rows > 1 {
            let (lower, upper) = points[..rows * width].split_at_mut(kept * width);
            for (vector, lane) in adder.add(&mut lower[..upper.len()], upper, &upcoming) {
                exact[vector % width * LANES + lane] = false;
            }
        }
        rows = kept + upcoming.len() / width;
        if rows == 1 {
            exact.truncate(count);
            return exact;
        }
        points.resize(points.len().max(rows * width), Points::BLANK);
        for (i, (point, terms)) in points[kept * width..].iter_mut().zip(&upcoming).enumerate() {
            if let Some(later) = upcoming.get(i + LOAD_LOOKAHEAD) {
                later.prefetch(field);
            }
            point.load(field, terms);
        }
    }
}
