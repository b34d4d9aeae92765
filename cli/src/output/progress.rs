//! The progress bar, which is drawn on standard error if that is a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use fabreplay_core::Progress;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const WITH_TOTAL: &str = "{wide_bar} {percent:>3}%  {msg}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {binary_bytes} read  {msg}";

pub struct Speed {
    pub transactions: u64,
    pub elapsed: Duration,
}

impl Speed {
    pub fn per_second(&self) -> HumanCount {
        HumanCount((self.transactions as f64 / self.elapsed.as_secs_f64()) as u64)
    }
}

pub fn with_progress<T>(progress: &Progress, work: impl FnOnce() -> T) -> (T, Speed) {
    let start = Instant::now();
    let speed = || Speed { transactions: progress.transactions(), elapsed: start.elapsed() };
    let bar = ProgressBar::no_length().with_style(style(WITHOUT_TOTAL));
    let result = thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        if !bar.is_hidden() {
            scope.spawn(move || {
                while ended.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    draw(&bar, progress, &speed());
                }
                bar.finish_and_clear();
            });
        }
        work()
    });
    (result, speed())
}

fn draw(bar: &ProgressBar, progress: &Progress, speed: &Speed) {
    if let (None, Some(total)) = (bar.length(), progress.bytes_total()) {
        bar.set_length(total);
        bar.set_style(style(WITH_TOTAL));
    }
    let (count, rate) = (HumanCount(speed.transactions), speed.per_second());
    bar.set_message(format!("{count} transactions, {rate} a second"));
    bar.set_position(progress.bytes_done());
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants")
}
