//! Where a run's own time went.

use fabreplay_core::meters::Reading;
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::progress::Speed;

pub struct Timings<'a> {
    pub reading: Reading,
    pub speed: &'a Speed,
}

impl Timings<'_> {
    pub fn text(&self) -> String {
        let tables = [self.stages(), self.queues(), self.caches()];
        let filled = tables.iter().filter(|rows| rows.len() > 1);
        filled.map(|rows| format!("\n{}\n", rows.join("\n"))).collect()
    }

    fn stages(&self) -> Vec<String> {
        let stages = &self.reading.stages;
        let total: f64 = stages.iter().map(|stage| stage.cpu_seconds).sum();
        let time = |name: &str, cpu: f64, wall: Option<f64>| {
            let each = ratio(cpu * 1e6, self.speed.transactions as f64, |us| format!("{us:.2}"));
            let wall = wall.map_or(String::new(), |wall| format!("{wall:.3}"));
            row(name, &[format!("{cpu:.3}"), percent(cpu, total), each, wall])
        };
        let mut rows = vec![row("Stage", &["CPU s", "share", "CPU µs/tx", "elapsed s"])];
        rows.extend(stages.iter().map(|stage| {
            let name = format!("  {}{}", stage.name, if stage.is_serial { " *" } else { "" });
            time(&name, stage.cpu_seconds, stage.wall_seconds)
        }));
        let serial = stages.iter().filter(|stage| stage.is_serial).map(|stage| stage.cpu_seconds);
        rows.extend([time("  all", total, None), time("  * serial", serial.sum(), None)]);
        rows
    }

    fn queues(&self) -> Vec<String> {
        let queues = self.reading.queues.iter().map(|queue| {
            let depths = [queue.mean.round() as u64, queue.max].map(HumanCount);
            row(&format!("  {}", queue.name), &depths)
        });
        [row("Queue", &["mean tx", "most tx"])].into_iter().chain(queues).collect()
    }

    fn caches(&self) -> Vec<String> {
        let caches = self.reading.caches.iter().map(|cache| {
            let [hits, misses] = [cache.hits, cache.misses].map(|n| HumanCount(n).to_string());
            let rate = percent(cache.hits as f64, (cache.hits + cache.misses) as f64);
            row(&format!("  {}", cache.name), &[hits, misses, rate])
        });
        [row("Cache", &["hits", "misses", "hit rate"])].into_iter().chain(caches).collect()
    }

    pub fn json(&self) -> Value {
        let Reading { stages, queues, caches, .. } = &self.reading;
        let stages = stages.iter().map(|stage| {
            json!({
                "name": stage.name,
                "serial": stage.is_serial,
                "cpu_seconds": stage.cpu_seconds,
                "wall_seconds": stage.wall_seconds,
            })
        });
        let queues = queues.iter().map(|q| json!({ "name": q.name, "mean": q.mean, "max": q.max }));
        let caches =
            caches.iter().map(|c| json!({ "name": c.name, "hits": c.hits, "misses": c.misses }));
        json!({
            "wall_seconds": self.speed.elapsed.as_secs_f64(),
            "transactions": self.speed.transactions,
            "stages": Value::from_iter(stages),
            "queues": Value::from_iter(queues),
            "caches": Value::from_iter(caches),
        })
    }
}

fn row(name: &str, cells: &[impl ToString]) -> String {
    let cells: String = cells.iter().map(|cell| format!("{:>13}", cell.to_string())).collect();
    format!("{name:<16}{cells}").trim_end().into()
}

fn percent(part: f64, whole: f64) -> String {
    ratio(100.0 * part, whole, |percent| format!("{percent:.1}%"))
}

fn ratio(part: f64, whole: f64, show: impl Fn(f64) -> String) -> String {
    if whole > 0.0 { show(part / whole) } else { "-".into() }
}
