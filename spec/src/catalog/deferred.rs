use super::Check;

/// TLC bounds the peers and the ledger. It never bounds crashes, or what the network does.
const fn tlc(name: &'static str, bounds: &'static str) -> Check {
    Check::tlc(name, "MCDeferred", bounds)
}

const fn induction(name: &'static str, steps: u32) -> Check {
    Check::apalache(name, "DeferredInduction", "2 peers, 2 keys, 2 transactions", steps)
}

const ONE: &str = "2 peers, 1 transaction";
const TWO: &str = "2 peers, 2 transactions";
const THREE: &str = "2 peers, 3 transactions";

const VERDICTS: &str = "VerdictsAreSerial";
const STATE: &str = "ResolvedStateIsSerial";
const LIVENESS: &str = "EveryTransactionIsDecided";

pub(super) const CHECKS: &[Check] = &[
    tlc("Deferred/stories", "2 peers, 11 ledgers of 1 to 3 transactions"),
    tlc("Deferred/liveness", TWO),
    tlc("Deferred/no-shared-lifecycle", TWO).violates(VERDICTS),
    tlc("Deferred/no-reader-votes", ONE).violates(VERDICTS),
    tlc("Deferred/no-twin-votes", TWO).violates(VERDICTS),
    tlc("Deferred/no-config-barrier", THREE).violates(VERDICTS),
    tlc("Deferred/first-failure-wins", ONE).violates(VERDICTS),
    tlc("Deferred/votes-forgotten", ONE).violates(LIVENESS),
    tlc("Deferred/votes-rejudged", ONE).violates("AppliedEverywhereOrNowhere"),
    tlc("Deferred/pruned-early", ONE).violates(LIVENESS),
    tlc("Deferred/graph-not-rebuilt", TWO).violates(STATE),
    tlc("Deferred/blocked-keys-lost", TWO).violates(VERDICTS),
    tlc("Deferred/height-as-final", ONE).violates(STATE),
    tlc("Deferred/reach-dependent", TWO).reaches("NoDependentIsDeferredOverACrash"),
    tlc("Deferred/reach-overtaking", TWO).reaches("NoWriteOvertakes"),
    tlc("Deferred/narrow-window", "2 peers, 11 ledgers, a window of 1 block").large(),
    tlc("Deferred/generated", "2 peers, 57 ledgers of 2 to 4 transactions").large(),
    tlc("Deferred/three-peers", "3 peers, crashes, 2 ledgers of 2 transactions").large(),
    tlc("Deferred/three-peers-liveness", "3 peers, crashes, 1 transaction").large(),
    Check::types("Deferred/types", "MCDeferred"),
    induction("Deferred/induction-start", 0),
    induction("Deferred/induction-step", 1),
    induction("Deferred/induction-suffices", 0),
    induction("Deferred/induction-first-failure-wins", 1).violates("Inductive"),
];
