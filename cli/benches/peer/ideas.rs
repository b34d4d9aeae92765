//! What each idea is worth, switched on in turn.

use std::path::Path;

use crate::replay;
use crate::support::{Result, Run, fabreplay, four_sparse_peers, medians, print_heading};

/// Each with the flags that leave out all later ones.
const ON_DISK: [(&str, &str); 5] = [
    ("Serial, with library crypto", "--engine=serial --crypto=library"),
    ("Threads", "--engine=lockstep --crypto=library"),
    ("Pipeline", "--crypto=library"),
    ("Tables", "--crypto=portable"),
    ("Vector lanes", ""),
];

pub fn print(blocks: &Path, rounds: usize) -> Result<()> {
    let reference = replay(blocks, "")?;
    print_heading(
        &format!("Each idea in turn, on {} transactions", reference.transactions()?),
        "Switched on | Transactions a second | CPU µs each | Gain",
    );
    let mut before = None;
    let mut print_row = |name: &str, run: &dyn Fn() -> Result<Run>| -> Result<()> {
        let [speed, cpu] = medians(rounds, || {
            let run = run()?;
            run.agrees_with(reference.commit_hash()?)?;
            Ok([run.per_second()?, run.cpu_microseconds_each()?])
        })?;
        let gain = before.replace(speed).map(|before| format!("{:.2}", speed / before));
        println!("| {name} | {speed:.0} | {cpu:.1} | {} |", gain.unwrap_or_default());
        Ok(())
    };
    ON_DISK.iter().try_for_each(|(name, flags)| print_row(name, &|| replay(blocks, flags)))?;
    print_row("State in memory", &|| Run::of(fabreplay("replay --in-memory").arg(blocks)))?;

    // On one machine the peers share its cores, so only CPU time shows what each has to do.
    let [cpu, gain] = medians(rounds, || {
        let (alone, cluster) = (replay(blocks, "")?, four_sparse_peers(blocks, "")?);
        cluster.agrees_with(alone.commit_hash()?)?;
        let busiest = cluster.busiest_peer_cpu_seconds()?;
        Ok([busiest * 1e6 / alone.transactions()?, alone.usage.cpu_seconds / busiest])
    })?;
    println!("| The busiest of four sparse peers, on disk | | {cpu:.1} | {gain:.2} |");
    Ok(())
}
