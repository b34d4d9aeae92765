//! Chooses the transactions to give up, so that no cycle is left. The fewest is NP-hard to find.

use std::cmp::Reverse;

use super::cycles::cycles;
use super::graph::Graph;
use super::set::Set;

/// The transactions that stay.
pub(super) fn survivors(graph: &Graph) -> Set {
    let mut kept = Set::of(graph.len(), 0..graph.len());
    for mut component in graph.components(&kept) {
        let aborted = match cycles(graph, &component) {
            Some(cycles) => in_most_cycles(&cycles, &component, graph.len()),
            None => on_most_paths(graph, component.clone()),
        };
        aborted.iter().for_each(|&tx| component.remove(tx));
        // A greedy choice can turn out needless, once later ones have broken all its cycles.
        for tx in aborted.into_iter().rev() {
            if closes_a_cycle(graph, tx, &component) {
                kept.remove(tx);
            } else {
                component.insert(tx);
            }
        }
    }
    kept
}

/// The paper's rule: abort the transaction in the most cycles that are left, of equals the first.
fn in_most_cycles(cycles: &[Vec<usize>], component: &Set, bound: usize) -> Vec<usize> {
    let mut cycles_of = vec![Vec::new(); bound];
    for (index, cycle) in cycles.iter().enumerate() {
        cycle.iter().for_each(|&tx| cycles_of[tx].push(index));
    }
    let mut counts: Vec<_> = cycles_of.iter().map(Vec::len).collect();
    let (mut is_broken, mut aborted) = (vec![false; cycles.len()], Vec::new());
    while let Some(worst) = component.members().min_by_key(|&tx| Reverse(counts[tx]))
        && counts[worst] > 0
    {
        aborted.push(worst);
        for &index in &cycles_of[worst] {
            if !std::mem::replace(&mut is_broken[index], true) {
                cycles[index].iter().for_each(|&tx| counts[tx] -= 1);
            }
        }
    }
    aborted
}

/// Without a list of cycles: abort the transaction with the most edges in times edges out, of
/// equals the last. One that lacks either kind is in no cycle, and is set aside first.
fn on_most_paths(graph: &Graph, mut open: Set) -> Vec<usize> {
    let degrees = |rows: &[Set]| rows.iter().map(|row| row.count_common(&open)).collect();
    let (mut edges_in, mut edges_out): (Vec<_>, Vec<_>) =
        (degrees(&graph.before), degrees(&graph.after));
    let (mut remaining, mut aborted) = (Vec::from_iter(open.members()), Vec::new());
    while !remaining.is_empty() {
        let (mut chosen, mut paths) = (0, 0);
        for (index, &tx) in remaining.iter().enumerate() {
            let through = edges_in[tx] * edges_out[tx];
            if through == 0 || through >= paths {
                (chosen, paths) = (index, through);
            }
            if through == 0 {
                break;
            }
        }
        let tx = remaining.remove(chosen);
        aborted.extend((paths > 0).then_some(tx));
        open.remove(tx);
        graph.after[tx].common(&open).for_each(|later| edges_in[later] -= 1);
        graph.before[tx].common(&open).for_each(|earlier| edges_out[earlier] -= 1);
    }
    aborted
}

/// Whether a path leads from `tx` through `kept` back to it.
fn closes_a_cycle(graph: &Graph, tx: usize, kept: &Set) -> bool {
    let (mut reached, mut unseen) = (graph.after[tx].clone(), kept.clone());
    while let Some(next) = reached.common(&unseen).next() {
        reached.add_all(&graph.after[next]);
        unseen.remove(next);
        if reached.contains(tx) {
            return true;
        }
    }
    false
}
