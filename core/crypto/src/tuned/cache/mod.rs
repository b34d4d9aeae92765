//! Which points have tables, and how wide: decided by use, within a memory budget.
//!
//! The lock covers bookkeeping alone. A table is built outside it, and until it is ready other
//! threads go on with the narrower one.

#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::backend::Backend;
use super::point::Point;
use super::table::{Table, Window};
use crate::PublicKey;

/// A window, and the uses that earn it.
type Rung = (Window, u64);

/// A key climbs when its uses so far would have repaid about half of the wider table.
const KEY_LADDER: [Rung; 4] =
    [(Window(3), 3), (Window(7), 48), (Window(10), 800), (Window(13), 40_000)];
const NARROWEST: Window = KEY_LADDER[0].0;

/// The generator serves every signature, so its early uses promise more than a key's.
const GENERATOR_LADDER: [Rung; 3] = [(Window(10), 500), (Window(13), 1_000), (Window(16), 600_000)];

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
    pub fn new(budget_bytes: usize) -> Cache {
        let state = State {
            free_bytes: budget_bytes,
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
        if let Some(window) = state.generator.widen(&GENERATOR_LADDER, &mut state.free_bytes) {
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

    /// Counts more uses of distinct P-256 keys, and gives the best table of each that has one.
    pub fn keys(
        &self,
        backend: &dyn Backend,
        uses: &[(&PublicKey, usize)],
    ) -> Vec<Option<Arc<Table>>> {
        let build = |key: &PublicKey, window| Arc::new(backend.build_table(Point::of(key), window));
        // One build is claimed at a time, so threads that need the same tables share the work.
        for &(key, uses) in uses {
            let claimed = self.state.lock().count(key, uses as u64);
            if let Some(window) = claimed {
                let table = build(key, window);
                let state = &mut *self.state.lock();
                let slot = state.keys.get_mut(key).expect("a key is kept during its build");
                state.free_bytes += slot.install(&table);
            }
        }
        let best = |&(key, uses): &(&PublicKey, usize)| {
            let (table, building) =
                self.state.lock().keys.get(key).map(|slot| (slot.table.clone(), slot.building))?;
            // Sooner than wait for another thread, make a narrow table for this batch alone.
            let worth_a_stopgap = building && uses as u64 >= KEY_LADDER[0].1;
            table.or_else(|| worth_a_stopgap.then(|| build(key, NARROWEST)))
        };
        uses.iter().map(best).collect()
    }
}

#[derive(Default)]
struct State {
    generator: Slot,
    keys: HashMap<PublicKey, Slot>,
    most_keys: usize,
    /// The budget, less the tables that are held or being built.
    free_bytes: usize,
    uses_this_age: u64,
    /// A key with no more uses than this is known to displace nothing, which saves the search.
    eviction_bar: u64,
}

impl State {
    /// Counts uses of a key. If it gives a window, the caller must build and install that table.
    fn count(&mut self, key: &PublicKey, uses: u64) -> Option<Window> {
        self.uses_this_age += uses;
        if self.uses_this_age >= USES_PER_AGE {
            self.age();
        }
        let slot = match self.keys.get_mut(key) {
            Some(slot) => slot,
            None => {
                if self.keys.len() >= self.most_keys {
                    self.keys.retain(|_, slot| slot.building || slot.table.is_some());
                }
                self.keys.entry(key.clone()).or_default()
            }
        };
        slot.uses += uses;
        let (uses, widened) = (slot.uses, slot.widen(&KEY_LADDER, &mut self.free_bytes));
        let refused = !slot.building && slot.table.is_none() && uses >= KEY_LADDER[1].1;
        if refused && self.evict_for(uses) {
            return self.keys.get_mut(key)?.widen(&KEY_LADDER, &mut self.free_bytes);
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
            let rung = KEY_LADDER.iter().find(|&&(window, _)| Some(window) == slot.window());
            if rung.is_some_and(|&(_, uses)| slot.uses * EVICTION_MARGIN < uses) {
                self.free_bytes += slot.drop_table();
            }
            slot.uses > 0 || slot.building
        });
    }
}

/// What is known of one point.
#[derive(Default)]
struct Slot {
    uses: u64,
    table: Option<Arc<Table>>,
    /// Whether some thread is building a wider table.
    building: bool,
}

impl Slot {
    fn window(&self) -> Option<Window> {
        self.table.as_ref().map(|table| table.window())
    }

    /// Claims the build of the widest table that is earned and affordable, and reserves its room.
    ///
    /// A key's first table saves far more per byte than any widening, so only the narrowest may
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
