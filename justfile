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
