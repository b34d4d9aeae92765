//! Each thread's part in the meters.

use std::cell::{Cell, RefCell};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cpu_time::ThreadTime;

use super::{Cache, Meters, QUEUES, Stage};

type Lookups = [[Cell<u64>; 2]; Cache::ALL.len()];

thread_local! {
    static STOPWATCH: RefCell<Option<Stopwatch>> = const { RefCell::new(None) };
    /// Since the last lap. Counting here keeps threads off each other's cache lines.
    static LOOKUPS: Lookups = const { [const { [const { Cell::new(0) }; 2] }; _] };
}

struct Stopwatch {
    meters: Arc<Meters>,
    stage: Stage,
    cpu: ThreadTime,
    wall: Instant,
}

impl Stopwatch {
    fn start(meters: Arc<Meters>) -> Self {
        LOOKUPS.with(|lookups| lookups.iter().flatten().for_each(|count| count.set(0)));
        Self { meters, stage: Stage::Other, cpu: ThreadTime::now(), wall: Instant::now() }
    }

    /// Charges the stage that ends, and gives it.
    fn lap(&mut self, next: Stage) -> Stage {
        let (meters, stage) = (&self.meters, self.stage as usize);
        let (cpu, wall) = (ThreadTime::now(), Instant::now());
        meters.cpu_nanos[stage].fetch_add(cpu.duration_since(self.cpu).as_nanos() as u64, Relaxed);
        meters.wall_nanos[stage].fetch_add((wall - self.wall).as_nanos() as u64, Relaxed);
        (self.cpu, self.wall) = (cpu, wall);
        LOOKUPS.with(|lookups| {
            let pairs = lookups.iter().flatten().zip(meters.lookups.iter().flatten());
            for (ours, all) in pairs.filter(|(ours, _)| ours.get() > 0) {
                all.fetch_add(ours.take(), Relaxed);
            }
        });
        mem::replace(&mut self.stage, next)
    }
}

fn lap(next: Stage) -> Option<Stage> {
    STOPWATCH.with_borrow_mut(|stopwatch| Some(stopwatch.as_mut()?.lap(next)))
}

/// Charges this thread's work to `meters` from now on.
pub(crate) fn measure_thread(meters: Option<Arc<Meters>>) {
    lap(Stage::Other);
    STOPWATCH.set(meters.map(Stopwatch::start));
}

/// The same for as long as `work` runs.
pub(crate) fn measure<T>(meters: Option<Arc<Meters>>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<Meters>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            measure_thread(self.0.take());
        }
    }
    let _restore = Restore(current());
    measure_thread(meters);
    work()
}

/// `work` for a new thread, charged to the meters of this one.
pub(crate) fn carried<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let meters = current();
    move || measure(meters, work)
}

fn current() -> Option<Arc<Meters>> {
    STOPWATCH.with_borrow(|stopwatch| Some(stopwatch.as_ref()?.meters.clone()))
}

/// Reading the thread's clock is a system call, so a stage should cover a block or more.
pub(crate) fn during<T>(stage: Stage, work: impl FnOnce() -> T) -> T {
    let outer = lap(stage);
    let result = work();
    outer.and_then(lap);
    result
}

#[inline]
pub(crate) fn count(cache: Cache, is_hit: bool) {
    LOOKUPS.with(|lookups| lookups[cache as usize][usize::from(is_hit)].update(|count| count + 1));
}

pub(crate) fn sample(depths: impl FnOnce() -> [usize; QUEUES.len()]) {
    let Some(meters) = current() else { return };
    let all = &mut *meters.depths.lock();
    all.samples += 1;
    all.last = depths().map(|depth| depth as u64);
    for (queue, depth) in all.last.into_iter().enumerate() {
        all.sum[queue] += depth;
        all.max[queue] = all.max[queue].max(depth);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    const SPIN: Duration = Duration::from_millis(20);

    fn spin() {
        let start = ThreadTime::now();
        while start.elapsed() < SPIN {}
    }

    #[test]
    fn an_inner_stage_is_charged_alone_and_sleep_is_no_cpu_time() {
        let meters = Arc::new(Meters::default());
        count(Cache::State, true);
        measure(Some(meters.clone()), || {
            during(Stage::Compare, || {
                thread::sleep(SPIN);
                during(Stage::Store, spin);
            });
            let beside = carried(|| {
                during(Stage::Store, spin);
                count(Cache::State, false);
            });
            thread::spawn(beside).join().unwrap();
        });
        during(Stage::Judge, spin);

        let reading = meters.reading();
        let time = |stage: Stage| &reading.stages[stage as usize];
        let spin = SPIN.as_secs_f64();
        assert!(time(Stage::Store).cpu_seconds >= 2.0 * spin);
        assert!(time(Stage::Compare).cpu_seconds < spin);
        assert!(time(Stage::Compare).wall_seconds >= Some(spin));
        assert_eq!(time(Stage::Judge).cpu_seconds, 0.0);
        let state = &reading.caches[Cache::State as usize];
        assert_eq!((state.hits, state.misses), (0, 1));
    }
}
