//! Johnson's listing of a graph's cycles, which gives up after a fixed number of steps.

use super::graph::Graph;
use super::set::Set;

/// There can be exponentially many cycles, so a component gets this many steps for each member.
/// A step is one edge followed, one member of a cycle noted, or one member of a component split.
pub(super) const STEPS_PER_MEMBER: usize = 128;

/// Every cycle of a strongly connected component, unless listing them takes too long.
pub(super) fn cycles(graph: &Graph, component: &Set) -> Option<Vec<Vec<usize>>> {
    let mut search = Search {
        graph,
        steps_left: STEPS_PER_MEMBER * component.members().count(),
        path: Vec::new(),
        blocked: Set::empty(graph.len()),
        waiting: vec![Vec::new(); graph.len()],
        cycles: Vec::new(),
    };
    let mut components = vec![component.clone()];
    while let Some(mut component) = components.pop() {
        for tx in component.members() {
            search.spend(1)?;
            search.blocked.remove(tx);
            search.waiting[tx].clear();
        }
        let start = component.members().next()?;
        search.extend(start, &component)?;
        component.remove(start);
        components.extend(graph.components(&component));
    }
    Some(search.cycles)
}

struct Search<'a> {
    graph: &'a Graph,
    steps_left: usize,
    path: Vec<usize>,
    /// On the path, or known to lead back to its start only through the path.
    blocked: Set,
    /// For each transaction, those that are blocked until it no longer is.
    waiting: Vec<Vec<usize>>,
    cycles: Vec<Vec<usize>>,
}

impl Search<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left.checked_sub(steps).map(|left| self.steps_left = left)
    }

    /// Notes the cycles that go on from the path through `tx`, and says whether there was one.
    fn extend(&mut self, tx: usize, component: &Set) -> Option<bool> {
        let (graph, mut has_closed) = (self.graph, false);
        self.path.push(tx);
        self.blocked.insert(tx);
        for next in graph.after[tx].common(component) {
            self.spend(1)?;
            if next == self.path[0] {
                self.spend(self.path.len())?;
                self.cycles.push(self.path.clone());
                has_closed = true;
            } else if !self.blocked.contains(next) {
                has_closed |= self.extend(next, component)?;
            }
        }
        if has_closed {
            self.unblock(tx);
        } else {
            graph.after[tx].common(component).for_each(|next| self.waiting[next].push(tx));
        }
        self.path.pop();
        Some(has_closed)
    }

    fn unblock(&mut self, tx: usize) {
        let mut freed = vec![tx];
        while let Some(tx) = freed.pop() {
            if self.blocked.contains(tx) {
                self.blocked.remove(tx);
                freed.append(&mut self.waiting[tx]);
            }
        }
    }
}
