//! `cargo hip inspect`: what GPU code a file holds.

mod args;
mod inspection;
mod json;
mod text;

use std::process::ExitCode;

pub use args::Args;
use hip_toolchain::Result;
use inspection::Inspection;

use super::file_archs::FileArchs;
use crate::binary::input::Input;
use crate::output::Output;

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    Input::open(&args.file)?.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        let inspection = Inspection {
            args,
            binary,
            archs,
        };
        match args.json {
            true => json::print(&inspection, out),
            false => text::print(&inspection, out),
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
