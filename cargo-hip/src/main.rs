//! `cargo hip`.

fn main() -> std::process::ExitCode {
    cargo_hip::main(std::env::args_os().collect())
}
