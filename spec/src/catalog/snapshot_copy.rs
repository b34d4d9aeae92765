use super::Check;

/// TLC bounds the peers, the ledger and the moves. It never bounds faults.
const fn tlc(name: &'static str, bounds: &'static str) -> Check {
    Check::tlc(name, "MCSnapshotCopy", bounds)
}

const ONE_MOVE: &str = "2 peers, 1 move, 2 keys, 2 blocks";
const TWO_MOVES: &str = "2 peers, 2 moves, 2 keys, 2 blocks";

const COPY: &str = "CopyIsStateAtItsBlock";

pub(super) const CHECKS: &[Check] = &[
    tlc("SnapshotCopy/split-and-merge", "2 peers, 2 moves, 2 keys, 3 blocks"),
    tlc("SnapshotCopy/liveness", TWO_MOVES),
    tlc("SnapshotCopy/short-range", ONE_MOVE).violates(COPY),
    tlc("SnapshotCopy/open-transactions", ONE_MOVE).violates(COPY),
    tlc("SnapshotCopy/unpinned-view", ONE_MOVE).violates(COPY),
    tlc("SnapshotCopy/no-ids", ONE_MOVE).violates("EveryIdIsKnown"),
    tlc("SnapshotCopy/mixed-blocks", ONE_MOVE).violates("StagedIsOfOneBlock"),
    tlc("SnapshotCopy/no-digest", ONE_MOVE).violates(COPY),
    tlc("SnapshotCopy/unagreed-hand-over", ONE_MOVE).violates("OneVoterPerBlock"),
    tlc("SnapshotCopy/reach-overtaken", "2 peers, 1 move, 2 keys, 3 blocks")
        .reaches("NoCopyIsOvertaken"),
    tlc("SnapshotCopy/reach-return", TWO_MOVES).reaches("NeverReturns"),
    tlc("SnapshotCopy/three-peers", "3 peers, 2 moves, 2 keys, 3 blocks").large(),
    tlc("SnapshotCopy/generated", "2 peers, 1 move, 8 ledgers of 4 blocks").large(),
    Check::types("SnapshotCopy/types", "MCSnapshotCopy"),
    Check::apalache("SnapshotCopy/bounded", "MCSnapshotCopy", "2 peers, 2 keys, 5 steps", 5),
    Check::apalache(
        "SnapshotCopy/bounded-open-transactions",
        "MCSnapshotCopy",
        "2 peers, 2 keys, 4 steps",
        4,
    )
    .violates(COPY),
];
