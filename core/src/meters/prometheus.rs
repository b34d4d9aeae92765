//! A reading in Prometheus's text format. No label holds text from a ledger.

use std::fmt::{Display, Write};

use super::Reading;
use crate::Progress;

pub(crate) const FIRST_BYTES: &str = "# HELP fabreplay_";

struct Page(String);

impl Page {
    fn family(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.0, "{FIRST_BYTES}{name} {help}\n# TYPE fabreplay_{name} {kind}");
    }

    fn single(&mut self, name: &str, help: &str, value: u64) {
        self.family(name, help);
        _ = writeln!(self.0, "fabreplay_{name} {value}");
    }

    fn labelled(
        &mut self,
        (name, label): (&str, &str),
        help: &str,
        samples: impl Iterator<Item = (&'static str, impl Display)>,
    ) {
        self.family(name, help);
        for (which, value) in samples {
            _ = writeln!(self.0, "fabreplay_{name}{{{label}=\"{which}\"}} {value}");
        }
    }
}

impl Reading {
    pub(crate) fn to_prometheus(&self, progress: &Progress, is_running: bool) -> String {
        let (Self { stages, queues, caches }, mut page) = (self, Page(String::new()));
        page.single("running", "1 until the run has ended.", is_running.into());
        page.single("transactions_total", "Transactions committed.", progress.transactions());
        page.single("read_bytes_total", "Bytes of the source read.", progress.bytes_done());
        if let Some(bytes) = progress.bytes_total() {
            page.single("source_bytes", "The size of the source.", bytes);
        }
        page.labelled(
            ("stage_cpu_seconds_total", "stage"),
            "CPU time in each stage, summed over threads.",
            stages.iter().map(|stage| (stage.name, stage.cpu_seconds)),
        );
        page.labelled(
            ("stage_wall_seconds_total", "stage"),
            "Elapsed time in each stage, summed over threads.",
            stages.iter().filter_map(|stage| Some((stage.name, stage.wall_seconds?))),
        );
        page.labelled(
            ("queue_transactions", "queue"),
            "Transactions in each queue at the last commit.",
            queues.iter().map(|queue| (queue.name, queue.last)),
        );
        page.labelled(
            ("queue_peak_transactions", "queue"),
            "The most transactions in each queue at any commit.",
            queues.iter().map(|queue| (queue.name, queue.max)),
        );
        page.labelled(
            ("cache_hits_total", "cache"),
            "Look-ups that each cache answered.",
            caches.iter().map(|cache| (cache.name, cache.hits)),
        );
        page.labelled(
            ("cache_misses_total", "cache"),
            "Look-ups that each cache did not answer.",
            caches.iter().map(|cache| (cache.name, cache.misses)),
        );
        page.0
    }
}
