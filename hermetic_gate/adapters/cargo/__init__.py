"""`cargo test` and cargo-nextest."""
