//! The command line, and which verb it runs.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::builder::Styles;
use clap::{CommandFactory, Parser, Subcommand};
use hip_toolchain::Result;

use crate::output::{self, Output};
use crate::verbs::{self, forward};

const STYLES: Styles = Styles::styled()
    .header(output::GOOD)
    .usage(output::GOOD)
    .literal(output::NOTE)
    .error(output::BAD);

const EXAMPLES: &str = "\
Examples:
  cargo hip new saxpy                    start a crate
  cargo hip doctor                       check the toolchain
  cargo hip build --arch gfx90a,rdna3    build for these GPUs
  cargo hip test --simulate gfx1100      test kernels with no GPU
  cargo hip explain                      see what that build ran, and why";

/// Build, inspect and ship Rust crates that have HIP kernels
#[derive(Debug, Parser)]
#[command(name = "cargo-hip", bin_name = "cargo hip", version, styles = STYLES)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Cli {
    #[command(flatten)]
    pub style: output::Options,
    #[command(subcommand)]
    pub verb: Verb,
}

// Each verb's help is the comment on its `Args`.
#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Run `cargo build`, with progress for the device jobs
    #[command(alias = "b")]
    Build(forward::Args),
    /// Run `cargo check`, with progress for the device jobs
    #[command(alias = "c")]
    Check(forward::Args),
    /// Run `cargo run`, with the HIP runtime on the library path
    #[command(alias = "r")]
    Run(forward::RunArgs),
    /// Run `cargo test`, with the HIP runtime on the library path
    #[command(alias = "t")]
    Test(forward::RunArgs),
    /// Run `cargo bench`, with the HIP runtime on the library path
    Bench(forward::RunArgs),
    Simulate(verbs::simulate::Args),
    Env(verbs::env::Args),
    Arch(verbs::arch::Args),
    Doctor(verbs::doctor::Args),
    New(verbs::new::NewArgs),
    Init(verbs::new::InitArgs),
    Explain(verbs::explain::Args),
    CompileCommands(verbs::compile_commands::Args),
    Cache(verbs::cache::Args),
    Inspect(verbs::inspect::Args),
    Nm(verbs::nm::Args),
    Disasm(verbs::disasm::Args),
    Verify(verbs::verify::Args),
    Lipo(verbs::lipo::Args),
    Package(verbs::package::Args),
    Prebuild(verbs::prebuild::Args),
    Bindings(verbs::bindings::Args),
    Completions(verbs::completions::Args),
}

impl Verb {
    pub fn run(self, out: &Output) -> Result<ExitCode> {
        match self {
            Self::Build(args) => forward::build("build", args, out),
            Self::Check(args) => forward::build("check", args, out),
            Self::Run(args) => forward::build_and_run("run", args, out),
            Self::Test(args) => forward::build_and_run("test", args, out),
            Self::Bench(args) => forward::build_and_run("bench", args, out),
            Self::Simulate(args) => verbs::simulate::run(&args, out),
            Self::Env(args) => verbs::env::run(&args, out),
            Self::Arch(args) => verbs::arch::run(&args, out),
            Self::Doctor(args) => verbs::doctor::run(&args, out),
            Self::New(args) => verbs::new::new(&args, out),
            Self::Init(args) => verbs::new::init(&args, out),
            Self::Explain(args) => verbs::explain::run(&args, out),
            Self::CompileCommands(args) => verbs::compile_commands::run(&args, out),
            Self::Cache(args) => verbs::cache::run(&args, out),
            Self::Inspect(args) => verbs::inspect::run(&args, out),
            Self::Nm(args) => verbs::nm::run(&args, out),
            Self::Disasm(args) => verbs::disasm::run(&args, out),
            Self::Verify(args) => verbs::verify::run(&args, out),
            Self::Lipo(args) => verbs::lipo::run(&args, out),
            Self::Package(args) => verbs::package::run(&args, out),
            Self::Prebuild(args) => verbs::prebuild::run(&args, out),
            Self::Bindings(args) => verbs::bindings::run(&args, out),
            Self::Completions(args) => verbs::completions::run(&args, Cli::command(), out),
        }
    }
}

impl Cli {
    /// Parses the arguments of `cargo hip ...` or `cargo-hip ...`. Exits after help or a usage error.
    pub fn from_arguments(mut arguments: Vec<OsString>) -> Self {
        if arguments.get(1).is_some_and(|first| first == "hip") {
            arguments.remove(1);
        }
        Self::parse_from(forward::fence_off_cargo_arguments(arguments))
    }
}
