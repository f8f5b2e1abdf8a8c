//! The `cargo hip` subcommand.

fn main() {}
