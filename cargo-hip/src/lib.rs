//! The `cargo hip` subcommand. Its interface is the command line: nothing here is for other crates.

pub mod binary;
mod build_context;
mod cargo;
mod cli;
mod dependencies;
mod last_run;
mod output;
mod toml_file;
mod units;
mod verbs;

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs a whole command line, the program's name included.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let cli = cli::Cli::from_arguments(arguments);
    let out = output::Output::new(&cli.style);
    cli.verb.run(&out).unwrap_or_else(|error| {
        out.error(&error);
        ExitCode::FAILURE
    })
}
