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
    shellcheck .ci/run

# Time a replay, and with FABRIC_HOME set a real peer beside it, on one channel's block files.
bench *folder:
    cargo bench -p fabreplay --bench peer -- {{ folder }}
