//! `cargo hip bindings`: store a crate's kernel signatures in the crate, or check that they are current.

use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::report;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::cargo::{Cargo, Selection, own_reports, packages_to_build, warn_unless_published};
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  cargo hip bindings            write hip-bindings/, to commit and publish
  cargo hip bindings --check    fail if it is out of date";

/// Store the kernels' signatures in the crate, so that it type-checks on docs.rs and with no toolchain
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Change no file, and fail unless all are current
    #[arg(long)]
    check: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Further arguments for `cargo check`
    #[arg(last = true, value_name = "CARGO ARGS")]
    for_cargo: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
struct Document {
    /// The file of each library that has bindings.
    files: Vec<Utf8PathBuf>,
    /// Those that were out of date.
    stale: Vec<Utf8PathBuf>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let mut document = Document::default();
    for package in &packages_to_build(&args.selection)? {
        let cargo = Cargo::new("check", out);
        let mut stored = Vec::new();
        for report in own_reports(cargo, package, &args.selection, &args.for_cargo, out)?.0 {
            let out_dir = report.output.parent().unwrap_or(&report.output);
            let built = report::signatures_path(out_dir, &report.library);
            if !built.exists() {
                continue;
            }
            let (name, text) = (
                report::stored_signatures(&report.library),
                files::read(built)?,
            );
            let path = package.dir.join(&name);
            // Git may have changed the line ends.
            let old = std::fs::read_to_string(&path).map(|it| it.replace("\r\n", "\n"));
            if !old.is_ok_and(|old| old.as_bytes() == text) {
                document.stale.push(path.clone());
                if !args.check {
                    files::write(&path, &text)?;
                    out.status("Wrote", &path);
                }
            }
            document.files.push(path);
            stored.push(name);
        }
        if !args.check {
            warn_unless_published(package, &stored, out);
        }
    }
    if document.files.is_empty() {
        return Err(
            Error::new(ErrorKind::Config, "no selected package has bindings").help(
                "call `bindings(true)` in its build script, or choose another with `--package`",
            ),
        );
    }
    if args.json {
        out.json(&document)?;
    }
    if document.stale.is_empty() {
        out.status("Fresh", "the stored signatures are the kernels'");
    } else if args.check {
        let lines: String = document
            .stale
            .iter()
            .map(|it| format!("\n  {it}"))
            .collect();
        return Err(Error::new(
            ErrorKind::Config,
            format!("the stored signatures are out of date:{lines}"),
        )
        .help("run this command without `--check`, and commit the result"));
    }
    Ok(ExitCode::SUCCESS)
}
