//! Jobs with which Slurm or Kubernetes places a plan's members, and restarts them.

use std::path::{Path, PathBuf};

/// A name that both schedulers accept, with room for what Kubernetes adds to it.
fn job_name(channel: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let name = format!("fabreplay-{}", channel.chars().take(30).map(plain).collect::<String>());
    name.trim_end_matches('-').into()
}

fn filled(template: &str, fields: &[(&str, String)]) -> String {
    // In one pass, since a value may itself look like a field.
    let value = |name| fields.iter().find(|(field, _)| *field == name).map(|(_, value)| &**value);
    let parts = template.split("%%").enumerate();
    parts
        .map(
            |(index, part)| if index % 2 == 1 { value(part).expect("a known field") } else { part },
        )
        .collect()
}

/// All paths are absolute, and must lead to the same files on every node.
pub struct Slurm<'a> {
    pub channel: &'a str,
    pub peers: usize,
    pub program: &'a Path,
    pub plan: &'a Path,
    pub sources: &'a [PathBuf],
    pub store: &'a Path,
}

impl Slurm<'_> {
    pub fn script(&self) -> String {
        let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
        let sources: Vec<_> = self.sources.iter().map(|source| quoted(source)).collect();
        filled(
            include_str!("jobs/slurm.sh"),
            &[
                ("NAME", job_name(self.channel)),
                ("PEERS", self.peers.to_string()),
                ("PROGRAM", quoted(self.program)),
                ("PLAN", quoted(self.plan)),
                ("STORE", quoted(self.store)),
                ("SOURCES", sources.join(" ")),
            ],
        )
    }
}

pub struct Kubernetes<'a> {
    pub channel: &'a str,
    pub peers: usize,
    pub image: &'a str,
}

impl Kubernetes<'_> {
    /// What the job's service calls each pod.
    pub fn hosts(&self) -> Vec<String> {
        let name = job_name(self.channel);
        (0..self.peers).map(|rank| format!("{name}-{rank}.{name}")).collect()
    }

    pub fn manifest(&self) -> String {
        filled(
            include_str!("jobs/kubernetes.yaml"),
            &[
                ("NAME", job_name(self.channel)),
                ("PEERS", self.peers.to_string()),
                ("IMAGE", serde_json::Value::from(self.image).to_string()),
            ],
        )
    }
}
