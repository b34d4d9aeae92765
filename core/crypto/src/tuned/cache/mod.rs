//! Which points have combs or tables, and how wide: decided by use, within a memory budget.
//!
//! The lock covers bookkeeping alone. A table is built outside it, and until it is ready other
//! threads go on with the narrower one.

mod ladders;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

pub(super) use self::ladders::Ladders;
use self::ladders::{NARROWEST, Rung};
use super::backend::Backend;
use super::comb::Comb;
use super::point::Point;
use super::table::{Table, Window};
use super::verify::Precomputed;
use crate::PublicKey;

/// Combs have this many eighths of the budget, so that rare keys and busy ones cannot crowd each
/// other out.
const COMB_EIGHTHS: usize = 3;

/// A comb that there is room to keep is built after this many uses, however small the batches.
const USES_FOR_KEPT_COMB: u64 = 3;

/// Combs for fewer signatures leave too many lanes empty to beat the library within their batch.
const LEAST_SIGNATURES_FOR_COMBS: usize = 4;

/// The generator's first table is outside the budget, so that there always is one.
const GENERATOR_FLOOR: Window = Window(8);

/// After this many uses of keys, every key's count is halved, so that idle keys give way.
const USES_PER_AGE: u64 = 1 << 20;

/// A table displaces only one with this many times fewer uses, so that equals do not take turns.
const EVICTION_MARGIN: u64 = 4;

/// Bounds the counts, at about 150 bytes each, to a small share of the budget.
const BUDGET_BYTES_PER_COUNTED_KEY: usize = 2048;
const MIN_COUNTED_KEYS: usize = 1024;

pub(super) struct Cache {
    generator_floor: OnceLock<Arc<Table>>,
    state: Mutex<State>,
}

impl Cache {
    pub fn new(ladders: Ladders, budget_bytes: usize) -> Cache {
        let free_combs = budget_bytes / 8 * COMB_EIGHTHS / Comb::BYTES;
        let state = State {
            ladders,
            free_combs,
            free_bytes: budget_bytes - free_combs * Comb::BYTES,
            most_keys: (budget_bytes / BUDGET_BYTES_PER_COUNTED_KEY).max(MIN_COUNTED_KEYS),
            ..State::default()
        };
        Cache { generator_floor: OnceLock::new(), state: Mutex::new(state) }
    }

    /// Counts `uses` more of the generator and gives its best table.
    pub fn generator(&self, backend: &dyn Backend, uses: usize) -> Arc<Table> {
        let build = |window| Arc::new(backend.build_table(Point::generator(), window));
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.generator.uses += uses as u64;
        if let Some(window) = state.generator.widen(state.ladders.generator, &mut state.free_bytes)
        {
            drop(guard);
            let table = build(window);
            let state = &mut *self.state.lock();
            state.free_bytes += state.generator.install(&table);
            return table;
        }
        let table = state.generator.table.clone();
        drop(guard);
        table.unwrap_or_else(|| self.generator_floor.get_or_init(|| build(GENERATOR_FLOOR)).clone())
    }

    /// Counts more uses of distinct P-256 keys, and gives the best that each has or is now worth.
    pub fn keys(
        &self,
        backend: &dyn Backend,
        uses: &[(&PublicKey, usize)],
    ) -> Vec<Option<Precomputed>> {
        let mut state = self.state.lock();
        let mut found: Vec<_> =
            uses.iter().map(|&(key, uses)| state.count(key, uses as u64)).collect();
        let has_room = state.free_combs > 0;
        drop(state);

        // One build is claimed at a time, so threads that need the same tables share the work.
        for (&(key, _), found) in uses.iter().zip(&mut found).filter(|(_, it)| it.earns_wider) {
            found.best = self.widen(backend, key).or(found.best.take());
        }

        // Sooner than wait for another thread's table or comb, a batch makes a comb of its own.
        let mut bare: Vec<_> = (0..uses.len()).filter(|&i| found[i].best.is_none()).collect();
        let repays = |i: usize| uses[i].1 >= backend.uses_to_repay_comb();
        let signatures: usize = bare.iter().filter(|&&i| repays(i)).map(|&i| uses[i].1).sum();
        bare.retain(|&i| {
            (repays(i) && signatures >= LEAST_SIGNATURES_FOR_COMBS)
                || (has_room && found[i].uses >= USES_FOR_KEPT_COMB)
        });
        if !bare.is_empty() {
            let points: Vec<_> = bare.iter().map(|&i| Point::of(uses[i].0)).collect();
            let combs: Vec<_> = backend.build_combs(&points).into_iter().map(Arc::new).collect();
            let mut state = self.state.lock();
            for (i, comb) in bare.into_iter().zip(combs) {
                state.offer_comb(uses[i].0, &comb);
                found[i].best = Some(Precomputed::Comb(comb));
            }
        }
        found.into_iter().map(|found| found.best).collect()
    }

    /// Builds a wider table if there is room and nobody else is at it. Gives the key's best.
    fn widen(&self, backend: &dyn Backend, key: &PublicKey) -> Option<Precomputed> {
        let mut state = self.state.lock();
        if let Some(window) = state.claim(key) {
            drop(state);
            let table = Arc::new(backend.build_table(Point::of(key), window));
            state = self.state.lock();
            let state = &mut *state;
            let slot = state.keys.get_mut(key).expect("a key is kept during its build");
            state.free_bytes += slot.install(&table);
            state.free_combs += usize::from(slot.comb.take().is_some());
        }
        state.keys.get(key)?.best()
    }
}

/// Where a key stands once its uses have been counted.
struct Found {
    uses: u64,
    best: Option<Precomputed>,
    earns_wider: bool,
}

#[derive(Default)]
struct State {
    ladders: Ladders,
    generator: Slot,
    keys: HashMap<PublicKey, Slot>,
    most_keys: usize,
    /// How many more combs may be kept.
    free_combs: usize,
    /// The rest of the budget, less the tables that are held or being built.
    free_bytes: usize,
    uses_this_age: u64,
    /// A key with no more uses than this is known to displace nothing, which saves the search.
    eviction_bar: u64,
}

impl State {
    fn count(&mut self, key: &PublicKey, uses: u64) -> Found {
        self.uses_this_age += uses;
        if self.uses_this_age >= USES_PER_AGE {
            self.age();
        }
        let slot = match self.keys.get_mut(key) {
            Some(slot) => slot,
            None => {
                if self.keys.len() >= self.most_keys {
                    self.keys.retain(|_, slot| slot.building || slot.best().is_some());
                }
                self.keys.entry(key.clone()).or_default()
            }
        };
        slot.uses += uses;
        let is_due = |&(window, uses): &Rung| slot.uses >= uses && Some(window) > slot.window();
        Found {
            uses: slot.uses,
            best: slot.best(),
            earns_wider: self.ladders.key.iter().any(is_due),
        }
    }

    /// Keeps the comb if there is room and the key has nothing.
    fn offer_comb(&mut self, key: &PublicKey, comb: &Arc<Comb>) {
        if self.free_combs > 0
            && let Some(slot) = self.keys.get_mut(key).filter(|slot| slot.best().is_none())
        {
            slot.comb = Some(comb.clone());
            self.free_combs -= 1;
        }
    }

    /// If it gives a window, the caller must build and install that table.
    fn claim(&mut self, key: &PublicKey) -> Option<Window> {
        let slot = self.keys.get_mut(key)?;
        let (uses, widened) = (slot.uses, slot.widen(self.ladders.key, &mut self.free_bytes));
        let refused = !slot.building && slot.table.is_none() && uses >= self.ladders.key[0].1;
        if refused && self.evict_for(uses) {
            return self.keys.get_mut(key)?.widen(self.ladders.key, &mut self.free_bytes);
        }
        widened
    }

    /// Drops the least used table, if a key with `uses` deserves the room far more.
    fn evict_for(&mut self, uses: u64) -> bool {
        if uses <= self.eviction_bar {
            return false;
        }
        let holders = self.keys.values_mut().filter(|slot| slot.table.is_some() && !slot.building);
        let Some(coldest) = holders.min_by_key(|slot| slot.uses) else {
            self.eviction_bar = 2 * uses;
            return false;
        };
        self.eviction_bar = coldest.uses * EVICTION_MARGIN;
        if uses > self.eviction_bar {
            self.free_bytes += coldest.drop_table();
        }
        uses > self.eviction_bar
    }

    /// Halves every key's count, drops tables that are far from earned, and forgets idle keys.
    fn age(&mut self) {
        (self.uses_this_age, self.eviction_bar) = (0, 0);
        self.keys.retain(|_, slot| {
            slot.uses /= 2;
            let rung = self.ladders.key.iter().find(|&&(window, _)| Some(window) == slot.window());
            if rung.is_some_and(|&(_, uses)| slot.uses * EVICTION_MARGIN < uses) {
                self.free_bytes += slot.drop_table();
            }
            let keep = slot.uses > 0 || slot.building;
            self.free_combs += usize::from(!keep && slot.comb.is_some());
            keep
        });
    }
}

/// What is known of one point.
#[derive(Default)]
struct Slot {
    uses: u64,
    /// Never beside a table.
    comb: Option<Arc<Comb>>,
    table: Option<Arc<Table>>,
    /// Whether some thread is building a wider table.
    building: bool,
}

impl Slot {
    fn window(&self) -> Option<Window> {
        self.table.as_ref().map(|table| table.window())
    }

    fn best(&self) -> Option<Precomputed> {
        let table = self.table.clone().map(Precomputed::Table);
        table.or_else(|| self.comb.clone().map(Precomputed::Comb))
    }

    /// Claims the build of the widest table that is earned and affordable, and reserves its room.
    ///
    /// A key's first table saves more per byte than any widening, so only the narrowest may
    /// take more than a quarter of what is free.
    fn widen(&mut self, ladder: &[Rung], free_bytes: &mut usize) -> Option<Window> {
        if self.building {
            return None;
        }
        let &(window, _) = ladder.iter().rfind(|&&(window, uses)| {
            let room = if window == NARROWEST { *free_bytes } else { *free_bytes / 4 };
            self.uses >= uses && Some(window) > self.window() && window.table_bytes() <= room
        })?;
        *free_bytes -= window.table_bytes();
        self.building = true;
        Some(window)
    }

    /// Ends a build. Gives the bytes of the table that it replaces.
    fn install(&mut self, table: &Arc<Table>) -> usize {
        let freed = self.drop_table();
        (self.table, self.building) = (Some(table.clone()), false);
        freed
    }

    /// Gives the bytes freed.
    fn drop_table(&mut self) -> usize {
        self.table.take().map_or(0, |table| table.window().table_bytes())
    }
}
