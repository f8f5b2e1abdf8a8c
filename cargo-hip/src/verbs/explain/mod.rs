//! `cargo hip explain`.

mod text;
mod trace;

use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::format::json::Json;
use hip_toolchain::support::files;
use serde::Serialize;

use crate::cargo::{Profile, Selection, reports};
use crate::output::{Output, Reprinted, to_json};

const EXAMPLES: &str = "\
Examples:
  cargo hip explain                      the last build
  cargo hip explain -v --release         every job of the last release build
  cargo hip explain --trace trace.json   a timeline for Perfetto";

/// Say what the last build ran and why, where the time went, and how it was linked
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also write a timeline of the jobs, in the trace format that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<Utf8PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    profile: Profile,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Explanation<'a> {
    libraries: Reprinted<'a>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let mut libraries = reports::of_selection(&args.selection, &args.profile)?;
    libraries.sort_by_key(|report| report.started_ms);
    if let Some(path) = &args.trace {
        files::write(path, to_json(&trace::of(&libraries))?.as_bytes())?;
        out.status(
            "Wrote",
            format_args!("{path}: open it at https://ui.perfetto.dev"),
        );
    }
    if args.json {
        out.json(&Explanation {
            libraries: Reprinted(&libraries.to_json()),
        })?;
    } else {
        let texts = libraries
            .iter()
            .map(|report| text::of(report, out.is_verbose()));
        out.print(texts.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
