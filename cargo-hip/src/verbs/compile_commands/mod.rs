//! `cargo hip compile-commands`.

mod clang_for_cuda;

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::Platform;
use hip_toolchain::report::Report;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use crate::cargo::config::Config;
use crate::cargo::{Cargo, Profile, Selection, Workspace, reports};
use crate::output::{Output, to_json};
use crate::units::count;

const EXAMPLES: &str = "\
Examples:
  cargo hip compile-commands
  cargo hip compile-commands --workspace --all-features -o build/compile_commands.json";

/// Write a compile_commands.json, with which clangd understands the kernels
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, or `-` for stdout [default: in the workspace's root]
    #[arg(short, long, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Run the build scripts with these archs
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Print JSON that says what was written
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    profile: Profile,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let root = Workspace::load(&args.selection)?.root;
    let reports = run_build_scripts(args, out)?;
    let config = Config::load()?;
    config.export_host_compiler_variables();
    let env = config.build_script_env(&args.selection);
    let mut entries = Vec::new();
    for report in reports
        .iter()
        .filter(|report| !report.host_command.is_empty())
    {
        entries.extend(entries_of(report, &env)?);
    }
    if entries.is_empty() {
        return Err(
            Error::new(ErrorKind::Config, "the build compiled no HIP source").help(
                "select a package whose build script uses hip-build, with `-p` or `--workspace`",
            ),
        );
    }
    let path = args
        .output
        .clone()
        .unwrap_or(root.join("compile_commands.json"));
    if path == "-" {
        out.line(to_json(&entries)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let sources: Vec<Value> = entries.iter().map(|entry| entry["file"].clone()).collect();
    let is_others = |entry: &Value| !sources.contains(&entry["file"]) && describes_a_file(entry);
    entries.extend(old_entries(&path)?.into_iter().filter(is_others));
    files::write_if_changed(&path, (to_json(&entries)? + "\n").as_bytes())?;
    out.status(
        "Wrote",
        format_args!("{path}, for {}", count(sources.len(), "file")),
    );
    if args.json {
        out.json(&json!({ "path": path, "files": sources }))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs `cargo check`, since only the build scripts know their flags. If it fails, returns the last
/// reports, since an editor needs the flags most when the code does not compile.
fn run_build_scripts(args: &Args, out: &Output) -> Result<Vec<Report>> {
    let mut cargo = Cargo::new("check", out);
    cargo.set_archs(&args.arch, &args.selection)?;
    cargo
        .command
        .args(args.selection.cargo_flags())
        .args(args.profile.cargo_flags());
    cargo
        .build(out)
        .map(|built| built.reports)
        .or_else(|failure| {
            let reports =
                reports::of_selection(&args.selection, &args.profile).map_err(|_| failure)?;
            out.warn("the build failed: using the flags of each build script's last run");
            Ok(reports)
        })
}

fn entries_of(report: &Report, env: &Env) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    for source in &report.sources {
        if matches!(source.extension(), Some("ll" | "bc")) {
            continue;
        }
        let own = report.file_commands.iter().find(|(file, _)| file == source);
        let command = own.map_or(&report.host_command, |(_, command)| command);
        let mut arguments = match report.platform {
            Platform::Nvidia => clang_for_cuda::command(report, command, env)?,
            Platform::Amd => command.clone(),
        };
        let file = report.package_dir.join(source);
        arguments.extend(["-c".into(), file.to_string()]);
        entries
            .push(json!({ "directory": report.package_dir, "file": file, "arguments": arguments }));
    }
    Ok(entries)
}

/// Reads the existing database, so that the entries of other packages and tools can be kept.
fn old_entries(path: &Utf8Path) -> Result<Vec<Value>> {
    let bytes = if path.exists() {
        files::read(path)?
    } else {
        Vec::new()
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    serde_json::from_slice(&bytes).map_err(|error| {
        Error::new(
            ErrorKind::Format,
            format!("`{path}` is not a compilation database: {error}"),
        )
        .help("delete it, or name another file with `-o`")
    })
}

fn describes_a_file(entry: &Value) -> bool {
    let field = |name: &str| entry[name].as_str().unwrap_or_default();
    Utf8Path::new(field("directory"))
        .join(field("file"))
        .is_file()
}
