# List the recipes.
default:
    @just --list

# Run the tests; arguments go to `cargo test`.
test *args:
    cargo test --workspace {{ args }}

# Check formatting and lints, as CI does.
lint:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets -- -D warnings
    shellcheck .ci/*
    .ci/licences

# Change one byte of a recorded ledger this many times, and audit each result.
one-byte changes="6000":
    FABREPLAY_TEST_CHANGES={{ changes }} cargo test --workspace --lib one_changed_byte -- --show-output

# Try the limits under caps on memory and time, with a block of this many transactions on one key.
limits transactions="100000":
    FABREPLAY_TEST_TRANSACTIONS={{ transactions }} cargo test --workspace --lib tests::limits

# Strike each job that writes with this many kills, and this many of each other fault.
faults kills="64" others="24":
    FABREPLAY_TEST_STRIKES={{ kills }} cargo test --workspace --test cli disk::a_kill -- --show-output
    FABREPLAY_TEST_STRIKES={{ others }} cargo test --workspace --test cli faults::disk -- --show-output --skip a_kill

# Install the last commit from a git URL and from its packages, and try both; it needs FABREPLAY_TLC.
install-check *args:
    .ci/install {{ args }}

# Run each fuzz target for this many seconds; it needs cargo-fuzz.
fuzz seconds="900":
    for target in $(cargo fuzz list); do \
        case $target in engines | envelopes) length=600 ;; *) length=64 ;; esac; \
        cargo fuzz run --features targets --sanitizer none --no-trace-compares $target -- \
            -max_total_time={{ seconds }} -max_len=$length -len_control=0 || exit; \
    done

# Run cargo-mutants over the rules and the protocols, which takes hours.
mutants *args:
    cargo mutants --in-place -p fabreplay-core -f 'core/src/rules/*.rs' -f 'core/src/protocol/*.rs' \
        {{ args }} -- --lib

# Write docs/commands.md from the commands' help.
reference:
    FABREPLAY_REWRITE=1 cargo test --workspace --test cli the_command_reference

# Time a replay by stage, and with FABRIC_HOME set real peers beside it; `--help` lists the sweeps.
bench *args:
    cargo bench -p fabreplay --bench peer -- {{ args }}

# Compare with a real peer (FABRIC_HOME) on generated streams, such as `just differential 1..50`.
differential seeds *args:
    cargo build --package fabreplay --bin fabreplay --example differential
    "${CARGO_TARGET_DIR:-target}/debug/examples/differential" {{ seeds }} {{ args }} \
        --fabreplay "${CARGO_TARGET_DIR:-target}/debug/fabreplay" \
        --oracle "${PEER_ORACLE:-../shared/peer-oracle/peer-oracle}"

# Time `state`, `history`, `snapshot export` and `report` on a store of a million transactions, or of `count`.
bench-queries *count:
    cargo bench -p fabreplay --bench queries -- {{ count }}

# Measure the CPU time of 4 sparse peers against a full peer's, on ledgers of `count` transactions.
bench-cluster *count:
    cargo bench -p fabreplay --bench cluster -- {{ count }}

# Time `split` and a new peer's `cluster move` on a store of two million transactions.
bench-regroup *args:
    cargo bench -p fabreplay --bench regroup -- {{ args }}

# Time the reordering of hard blocks of 1,024 transactions.
bench-reorder:
    cargo run --release -p fabreplay --example tuning -- blocks

# Measure the gain from reordering and early abort on the workloads of the Fabric++ paper.
fabric-plus-plus *transactions:
    cargo run -p fabreplay --example tuning -- paper {{ transactions }}

# Compare what `whatif` predicts with what `generate` then gets.
whatif-accuracy *transactions:
    cargo run -p fabreplay --example tuning -- accuracy {{ transactions }}

# Check the models with TLC at small and larger bounds; arguments name models or checks.
verify *names:
    cargo test --quiet -p fabreplay-spec --test models the_pinned_jar
    FABREPLAY_TLC="${FABREPLAY_TLC:-${CARGO_TARGET_DIR:-target}/tlc/tlatools-1.1.0.jar}" \
        cargo run --quiet -p fabreplay -- spec check --tier quick,large {{ names }}

# Check the models with Apalache, whose launcher FABREPLAY_APALACHE must name.
apalache *names:
    cargo run --quiet -p fabreplay -- spec check --tier apalache {{ names }}

# Kill the giver and the taker in every phase of a move, on the ledgers that `cargo test` leaves out.
moves:
    cargo test --workspace --test cli move_faults -- --ignored

# Run the members of a cluster through this many seeded schedules of faults.
simulate schedules="10000":
    FABREPLAY_SCHEDULES={{ schedules }} cargo test --workspace --lib no_schedule_of_faults -- --show-output
