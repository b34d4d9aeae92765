use super::Check;

const fn model(name: &'static str, bounds: &'static str) -> Check {
    Check::tlc(name, "MCPipeline", bounds)
}

/// A safeguard is switched off, and some transaction must then get a wrong code.
const fn fault(name: &'static str, bounds: &'static str) -> Check {
    model(name, bounds).violates("CodesAreSerial")
}

const INDUCTION: &str = "PipelineInduction";
const ANY: &str = "any 3 txs, 2 blocks, 2 keys";

// "Eager" checks cover many ledgers with fewer interleavings: see `Eager` in MCPipeline.tla.
pub(super) const CHECKS: &[Check] = &[
    model("Pipeline/reads", "3 txs, 2 blocks, eager"),
    model("Pipeline/ranges", "3 txs, 2 blocks, eager"),
    model("Pipeline/key-policies", "3 txs, 2 blocks, eager"),
    model("Pipeline/definitions", "3 txs, 2 blocks, eager"),
    model("Pipeline/expiry", "4 txs, 4 blocks, eager"),
    model("Pipeline/ids", "3 txs, 2 blocks, eager"),
    model("Pipeline/barrier", "2 txs, 2 blocks, crashes"),
    model("Pipeline/races", "3 txs, 2 blocks, crashes"),
    model("Pipeline/liveness", "2 txs, 2 blocks, crashes"),
    fault("Pipeline/fate-edges", "2 txs, 2 blocks"),
    fault("Pipeline/one-dirty-version", "2 txs, 1 block"),
    fault("Pipeline/no-range-edges", "2 txs, 1 block"),
    fault("Pipeline/no-tombstones", "2 txs, 2 blocks"),
    fault("Pipeline/versions-only", "2 txs, 1 block"),
    fault("Pipeline/evict-by-key", "3 txs, 3 blocks"),
    fault("Pipeline/evict-early", "2 txs, 2 blocks"),
    fault("Pipeline/store-first", "2 txs, 2 blocks"),
    fault("Pipeline/only-valid-claims", "2 txs, 1 block"),
    fault("Pipeline/latest-policies", "2 txs, 1 block"),
    model("Pipeline/no-write-edges", "2 txs, 2 blocks").violates("StoreIsSerial"),
    fault("Pipeline/no-expiry", "4 txs, 4 blocks, eager"),
    fault("Pipeline/no-definition-edges", "2 txs, 2 blocks"),
    fault("Pipeline/no-barrier", "2 txs, 2 blocks"),
    fault("Pipeline/no-ids-in-flight", "2 txs, 2 blocks"),
    fault("Pipeline/no-id-edges", "2 txs, 1 block"),
    fault("Pipeline/ids-outlive-a-crash", "1 tx, 1 block"),
    model("Pipeline/no-room", "1 tx, 1 block").violates("EveryBlockEnds"),
    model("Pipeline/reaches-out-of-order", "2 txs, 2 blocks").reaches("NeverDecidesOutOfOrder"),
    model("Pipeline/reaches-chained-batch", "2 txs, 2 blocks").reaches("NeverBatchesAChain"),
    model("Pipeline/reaches-evicted-read", "2 txs, 2 blocks")
        .reaches("NeverReadsWhatIsThenEvicted"),
    model("Pipeline/reaches-half-written-block", "2 txs, 2 blocks")
        .reaches("NeverReadsAHalfWrittenBlock"),
    model("Pipeline/reaches-lost-commit", "2 txs, 2 blocks").reaches("NeverLosesACommit"),
    model("Pipeline/large-mixed", "4 txs, 2 blocks, 2 keys, eager").large(),
    model("Pipeline/large-races", "4 txs, 2 blocks, 2 keys, crashes").large(),
    model("Pipeline/large-three-blocks", "3 txs, 3 blocks, 2 keys, crashes").large(),
    model("Pipeline/large-barrier", "3 txs, 3 blocks, crashes").large(),
    model("Pipeline/large-ids", "3 txs, 3 blocks, crashes").large(),
    model("Pipeline/large-liveness", "3 txs, 2 blocks, crashes").large(),
    Check::types("Pipeline/types", "MCPipeline"),
    Check::apalache("Pipeline/induction-start", INDUCTION, ANY, 0),
    Check::step("Pipeline/induction-step", INDUCTION, ANY),
    Check::apalache("Pipeline/induction-suffices", INDUCTION, ANY, 0),
    Check::step("Pipeline/induction-evict-by-key", INDUCTION, ANY).violates("NoVersionIsLost"),
];
