//! `cargo hip env`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use hip_toolchain::arch::Platform;
use hip_toolchain::discovery::{Cuda, Runtime};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::build_context::{BuildContext, library_path_variables};
use crate::cargo::Selection;
use crate::last_run::LastRun;
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  eval \"$(cargo hip env)\"    in sh, bash or zsh
  cargo hip env | source     in fish
  cargo hip env --json       for a debugger's or an editor's settings";

/// Print the environment variables under which built programs find the GPU runtime
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let context = BuildContext::load(&args.selection)?;
    let package = args.selection.hip_packages()?.remove(0);
    let platform = match LastRun::of(&package, &args.selection, None)?
        .chosen
        .platform
    {
        Some(chosen) => chosen,
        None => context.platform(&package.dir)?,
    };
    let folder = match platform {
        Platform::Amd => Runtime::find(&context.env)?.folder().to_owned(),
        Platform::Nvidia => Cuda::find(&context.env)?.libraries,
    };
    let variables: BTreeMap<&str, String> = (library_path_variables(&folder).into_iter().flatten())
        .map(|(name, value)| (name, value.to_string_lossy().into_owned()))
        .collect();
    if args.json {
        out.json(&serde_json::json!({ "variables": variables }))?;
        return Ok(ExitCode::SUCCESS);
    }
    if variables.is_empty() {
        out.note(format_args!("programs find {folder} without any variable"));
    }
    for (name, value) in variables {
        let quoted = shlex::try_quote(&value)
            .map_err(|error| Error::new(ErrorKind::Config, format!("`{name}`: {error}")))?;
        out.line(format_args!("export {name}={quoted}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
