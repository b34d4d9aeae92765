//! Keeps the targets in working order.

use fabreplay_fuzz::*;

fn try_inputs(target: fn(&[u8]), count: usize, step: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    for index in 0..count {
        target(&Vec::from_iter((0..index * step).map(|_| rng.u8(..))));
    }
}

#[test]
fn changed_files_are_never_called_clean() {
    for target in [block_files, configuration, envelopes, snapshots, traces, sparse_blocks] {
        try_inputs(target, 12, 2);
    }
}

#[test]
fn changed_votes_crash_no_peer() {
    try_inputs(votes, 4, 3);
}

#[test]
fn the_fast_ways_agree_with_the_plain_ones() {
    try_inputs(verifier, 12, 2);
    try_inputs(engines, 8, 60);
}
