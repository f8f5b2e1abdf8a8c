//! `cargo hip simulate`: run a program on a simulated GPU. It is also Cargo's runner under `--simulate`.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use hip_sim::{Gpu, Simulator};
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use crate::build_context::BuildContext;
use crate::cargo::{Selection, child};
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  cargo hip simulate gfx90a ./saxpy --size 1024
  cargo hip simulate gfx1100 python3 train.py
  cargo hip test --simulate gfx1100       build a crate for that GPU, and test it there";

/// Run any HIP program on a simulated GPU
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The GPU, such as gfx1100 or gfx90a:xnack+
    #[arg(value_name = "ARCH", value_parser = parse_gpu)]
    gpu: Gpu,
    /// The program, which must hold code for that GPU, and its arguments
    #[arg(value_name = "PROGRAM", required = true)]
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

/// Takes whatever stands for one AMD arch in an arch list, so also a product such as `mi300x`.
pub fn parse_gpu(text: &str) -> Result<Gpu, hip_sim::UnknownGpu> {
    let text = text.to_ascii_lowercase();
    let arch = text.parse::<hip_toolchain::arch::Arch>();
    arch.map_or(text, |arch| arch.to_string()).parse()
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let simulator = Simulator::new(args.gpu).map_err(|cause| {
        Error::new(
            ErrorKind::Unsupported,
            format!("cannot start the simulator: {cause}"),
        )
    })?;
    let program = &args.command[0];
    let mut command = Command::new(program);
    command.args(&args.command[1..]);
    // A program that is not ours may find its runtime without us, whatever Cargo's files say.
    let _ = BuildContext::load_for_running(&Selection::default(), &mut command);
    simulator.apply_to(&mut command);
    out.detail("Running", format_args!("{command:?}"));
    let status = child::exec(&mut command).cannot("run", program);
    let status = status.map_err(|error| match program.as_encoded_bytes().contains(&b'/') {
        true => error,
        false => {
            error.help("a name is looked up on PATH; for a file in this folder, start it with `./`")
        }
    })?;
    Ok(child::exit_like(status))
}

/// The variable that makes Cargo start the programs of a target on the simulated GPU.
///
/// A runner, unlike a variable of Cargo's own, reaches no compiler and no build script. One that
/// the variable names already runs inside ours.
pub fn runner_variable(gpu: Gpu, target: &str) -> Result<(String, OsString)> {
    if !target.starts_with(std::env::consts::ARCH) {
        let message = format!("programs for `{target}` cannot run on this machine's simulated GPU");
        return Err(
            Error::new(ErrorKind::Unsupported, message).help("build for this machine's own target")
        );
    }
    let name = format!(
        "CARGO_TARGET_{}_RUNNER",
        target.to_uppercase().replace(['-', '.'], "_")
    );
    let mut runner = std::env::current_exe()
        .cannot("find", "cargo-hip")?
        .into_os_string();
    // Cargo splits the variable at white space. This other name lasts as long as we do.
    if runner
        .to_str()
        .is_none_or(|path| path.contains(char::is_whitespace))
    {
        runner = format!("/proc/{}/exe", std::process::id()).into();
    }
    runner.push(format!(" simulate {gpu} "));
    runner.push(std::env::var_os(&name).unwrap_or_default());
    Ok((name, runner))
}
