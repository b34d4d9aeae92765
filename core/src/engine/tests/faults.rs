//! Seeded schedules of a cluster, with lost, repeated and late messages, and crashes.

use super::members::{Cluster, Reference};
use super::simulation::with_tools;
use crate::ledger::Block;
use crate::testing::{blocks_of, dealt, fixture, generated};
use crate::workload::{Settings, Workload};

const SCHEDULES_PER_LEDGER: u64 = 50;

/// `just simulate` asks for more.
fn schedules() -> u64 {
    std::env::var("FABREPLAY_SCHEDULES").map_or(200, |count| count.parse().unwrap())
}

/// Gives how many transactions were deferred, and how many crashes met open blocks.
fn run_schedules(blocks: &[Block], seeds: impl Iterator<Item = u64>) -> (u64, u64) {
    with_tools(|tools| {
        let (reference, mut deferred, mut crashes) = (Reference::new(blocks, tools), 0, 0);
        let divisions = [2, 2, 3, 3, 4, 8].map(|peers| dealt(blocks, peers));
        for seed in seeds {
            eprintln!("schedule {seed}");
            let mut random = fastrand::Rng::with_seed(seed);
            let mut chaincodes = random.choice(&divisions).unwrap().clone();
            random.shuffle(&mut chaincodes);
            let (window, is_blocking) = (1 << random.usize(..8), random.u8(..8) == 0);
            let mut cluster = Cluster::new((&reference, tools), &chaincodes, window, is_blocking);
            let (crash_odds, loss_odds) = (2 << random.u32(..4), 2 << random.u32(..3));
            for _ in 0..random.usize(..60 * blocks.len() * chaincodes.len()) {
                let (rank, in_transit) =
                    (random.usize(..chaincodes.len()), cluster.in_transit.len());
                match random.u8(..20) {
                    0..4 => _ = cluster.take(rank),
                    4..8 => cluster.work(rank),
                    8..11 => _ = cluster.resolve(rank),
                    11 => cluster.ask(rank),
                    12 => cluster.save(rank),
                    13 if random.u32(..crash_odds) == 0 => {
                        crashes += u64::from(cluster.nodes[rank].member.open_blocks() > 0);
                        cluster.crash(rank);
                    }
                    14.. if in_transit > 0 => {
                        let message = cluster.in_transit.swap_remove(random.usize(..in_transit));
                        if random.u8(..6) == 0 {
                            cluster.in_transit.push(message.clone());
                        }
                        if random.u32(..loss_odds) > 0 {
                            cluster.deliver(message);
                        }
                    }
                    _ => {}
                }
            }
            cluster.finish();
            deferred += cluster.nodes.iter().map(|node| node.member.deferred).sum::<u64>();
        }
        (deferred, crashes)
    })
}

#[test]
fn no_schedule_of_faults_changes_a_verdict_or_hangs() {
    let (mut deferred, mut crashes, total) = (0, 0, schedules());
    for first in (0..total).step_by(SCHEDULES_PER_LEDGER as usize) {
        let mut settings = Settings::new(Workload::Mixed);
        (settings.seed, settings.transactions, settings.keys) = (first, 60, 6);
        (settings.block.transactions, settings.cross) = (6, 0.5);
        let seeds = first..total.min(first + SCHEDULES_PER_LEDGER);
        let counts = run_schedules(&generated(&settings), seeds);
        (deferred, crashes) = (deferred + counts.0, crashes + counts.1);
    }
    println!("{total} schedules: {deferred} deferrals, {crashes} crashes with blocks open");
    assert!(deferred > total && crashes > total);
}

#[test]
fn recorded_ledgers_of_each_generation_survive_faults() {
    for ledger in ["codes-v2/peer", "legacy-v1/peer"] {
        let (deferred, crashes) = run_schedules(&blocks_of(&fixture(ledger)), 0..4);
        assert!(deferred > 0 && crashes > 0, "{ledger}");
    }
}
