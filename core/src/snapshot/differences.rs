//! Walks two sorted streams of rows side by side.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::replayed::{Replayed, RowStream};
use super::{Cause, Difference, Part, Report, Snapshot};
use crate::Error;
use crate::ledger::StateDb;
use crate::store::StoreError;

pub(super) fn rows_of(snapshot: &Snapshot, part: Part) -> RowStream<'_> {
    Box::new(snapshot.rows(part).map(|row| Ok(row?)))
}

pub(super) struct Walk<'a> {
    pub state_db: StateDb,
    pub replayed: Option<&'a Replayed<'a>>,
    /// How many differences the report lists.
    pub limit: usize,
}

impl Walk<'_> {
    /// Counts and lists the differences, and shows every one to `visit`. Damage ends the walk.
    pub fn run(
        &self,
        part: Part,
        [mut first, mut second]: [RowStream; 2],
        report: &mut Report,
        mut visit: impl FnMut(&Difference) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut a, mut b) = (None, None);
        loop {
            a = a.map(Ok).or_else(|| first.next()).transpose()?;
            b = b.map(Ok).or_else(|| second.next()).transpose()?;
            let order = match (&a, &b) {
                (None, None) => return Ok(()),
                (Some(a), Some(b)) => part.order(self.state_db, a, b),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let rows = [a.take_if(|_| order.is_le()), b.take_if(|_| order.is_ge())];
            report.records += 1;
            let Some(row) = rows.iter().flatten().next().filter(|_| rows[0] != rows[1]) else {
                continue;
            };
            let (namespace, key) = (row.namespace.to_string(), row.key.clone());
            let sides = rows.map(|row| row.map(|row| row.record));
            let mut difference = Difference { part, namespace, key, sides, cause: None };
            visit(&difference)?;
            report.difference_count += 1;
            if report.differences.len() < self.limit {
                difference.cause = self.replayed.map(|r| cause(r, &difference)).transpose()?;
                report.differences.push(difference);
            }
        }
    }
}

fn cause(replayed: &Replayed, difference: &Difference) -> Result<Cause, StoreError> {
    let (right, last_writer) = replayed.look_up(difference.part, &difference.place())?;
    let named = difference.sides.iter().flatten().filter_map(|record| record.version);
    let positions: BTreeSet<_> = named.chain(last_writer).collect();
    let writers =
        positions.into_iter().filter_map(|position| replayed.writer(position).transpose());
    Ok(Cause {
        is_right: difference.sides.each_ref().map(|side| *side == right),
        transactions: writers.collect::<Result<_, _>>()?,
    })
}
