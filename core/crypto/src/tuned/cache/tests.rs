use super::*;
use crate::tuned::backend::{available, fastest};
use crate::{KeyKind, SigningKey};

const AMPLE_BYTES: usize = 256 << 20;

/// What [`width`] gives for a comb.
const COMB: Option<usize> = Some(0);

fn cache_of(budget_bytes: usize) -> Cache {
    Cache::new(Ladders::ARITHMETIC_BOUND, budget_bytes)
}

fn key(seed: u8) -> PublicKey {
    SigningKey::from_seed(KeyKind::P256, [seed; 32]).public_key().clone()
}

/// Uses the key, and gives the width of the table that it gets.
fn width(cache: &Cache, key: &PublicKey, uses: u64) -> Option<usize> {
    let best = cache.keys(&*fastest(), &[(key, uses as usize)]).remove(0)?;
    Some(best.window().map_or(0, |window| window.0))
}

fn assert_books_balance(cache: &Cache, budget_bytes: usize) {
    let state = cache.state.lock();
    let slots = state.keys.values().chain([&state.generator]);
    let held: usize = slots.filter_map(Slot::window).map(Window::table_bytes).sum();
    let combs = state.keys.values().filter(|slot| slot.comb.is_some()).count() + state.free_combs;
    assert_eq!(held + state.free_bytes + combs * Comb::BYTES, budget_bytes);
}

#[test]
fn tables_widen_with_use() {
    let (cache, key) = (cache_of(AMPLE_BYTES), key(0));
    let widths = [2, 1, 44, 1, 751, 1, 40_000].map(|uses| width(&cache, &key, uses));
    assert_eq!(widths, [None, COMB, COMB, Some(7), Some(7), Some(10), Some(13)]);
    let widths = [1, 499, 500].map(|uses| cache.generator(&*fastest(), uses).window().0);
    assert_eq!(widths, [8, 10, 13]);
    assert_books_balance(&cache, AMPLE_BYTES);
}

#[test]
fn with_no_budget_only_the_generator_has_a_table() {
    let cache = cache_of(0);
    assert_eq!([100_000, 1].map(|uses| width(&cache, &key(0), uses)), [COMB, None]);
    assert_eq!(cache.generator(&*fastest(), 100_000).window(), GENERATOR_FLOOR);
}

#[test]
fn a_full_cache_refuses_an_equal_and_admits_a_far_busier_key() {
    let budget_bytes = 4 * NARROWEST.table_bytes();
    let (cache, [busy, quiet, late]) = (cache_of(budget_bytes), [0, 1, 2].map(key));
    assert_eq!(width(&cache, &busy, 1000), Some(7));
    assert_eq!(width(&cache, &quiet, 100), Some(7));
    assert_eq!(width(&cache, &late, 400), COMB);
    assert_eq!(width(&cache, &late, 1), Some(7));
    assert_eq!([&busy, &quiet].map(|key| width(&cache, key, 1)), [Some(7), COMB]);
    assert_books_balance(&cache, budget_bytes);
}

#[test]
fn a_crowd_of_new_keys_gets_combs_and_keeps_those_that_fit() {
    let (budget_bytes, keys) = (16 * Comb::BYTES, Vec::from_iter((0..20).map(key)));
    for backend in available() {
        let cache = cache_of(budget_bytes);
        let uses = Vec::from_iter(keys.iter().map(|key| (key, backend.uses_to_repay_comb())));
        assert!(cache.keys(&*backend, &uses).iter().all(Option::is_some));
        let kept = keys.iter().filter(|&key| cache.keys(&*backend, &[(key, 1)])[0].is_some());
        assert_eq!(kept.count(), 6);
        assert_books_balance(&cache, budget_bytes);
    }
}

#[test]
fn an_idle_key_is_forgotten() {
    let budget_bytes = 1 << 20;
    let (cache, [idle, busy, rare]) = (cache_of(budget_bytes), [0, 1, 2].map(key));
    assert_eq!(width(&cache, &rare, 3), COMB);
    assert_eq!(width(&cache, &idle, 100), Some(7));
    for _ in 0..7 {
        assert_eq!(width(&cache, &busy, USES_PER_AGE), Some(7));
        assert_books_balance(&cache, budget_bytes);
    }
    assert!(cache.state.lock().keys.keys().eq([&busy]));
}

#[test]
fn keys_seen_once_do_not_pile_up() {
    let (cache, busy) = (cache_of(1 << 20), key(0));
    assert_eq!(width(&cache, &busy, 3), COMB);
    for number in 0..10 * MIN_COUNTED_KEYS {
        let stranger = PublicKey::new(KeyKind::P256, &number.to_be_bytes());
        assert_eq!(width(&cache, &stranger, 1), None);
        assert!(cache.state.lock().keys.len() <= MIN_COUNTED_KEYS);
    }
    assert!(cache.state.lock().keys[&busy].comb.is_some());
}

#[test]
fn a_build_by_another_thread_is_not_waited_for() {
    let (cache, [known, new]) = (cache_of(AMPLE_BYTES), [0, 1].map(key));
    assert_eq!(width(&cache, &known, 100), Some(7));
    // These builds are claimed and never finished.
    for key in [&known, &new] {
        let mut state = cache.state.lock();
        state.count(key, 1000);
        assert_eq!(state.claim(key), Some(Window(10)));
    }
    assert_eq!([&known, &new].map(|key| width(&cache, key, 1000)), [Some(7), COMB]);
    assert_eq!(width(&cache, &new, 1), COMB);
}

#[test]
fn racing_threads_keep_the_budget() {
    let budget_bytes = 1 << 20;
    let (cache, keys) = (&cache_of(budget_bytes), &(0..60).map(key).collect::<Vec<_>>());
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for step in 0..2000 {
                    let number = (step * 7 + thread) % keys.len();
                    width(cache, &keys[number], (number * number) as u64);
                }
            });
        }
    });
    assert_books_balance(cache, budget_bytes);
}
