//! `cargo hip verify`: whether a file will run on the GPUs that it is meant for.

use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::{Error, ErrorKind, Result};
use serde::Serialize;

use super::file_archs::FileArchs;
use crate::binary::check::{self, GapKind, Verdict};
use crate::binary::input::Input;
use crate::output::Output;
use crate::units::count;

const EXAMPLES: &str = "\
Examples:
  cargo hip verify target/release/app --arch gfx90a,rdna3    in release CI
  cargo hip verify target/release/app --arch native          will it run here?";

/// Check that a file has every kernel for every required arch, and exit with 1 if not
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to check
    file: Utf8PathBuf,
    /// The archs that it must serve [default: all those that it has any code for]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    file: &'a str,
    ok: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let input = Input::open(&args.file)?;
    let verdict = input.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        let required: Vec<_> = archs.wanted.iter().map(|w| w.arch.clone()).collect();
        let mut verdict = check::verify(binary, (!required.is_empty()).then_some(&required))?;
        if let Some(source) = &archs.detected_by {
            verdict.notes.insert(detection_note(source, &verdict));
        }
        Ok(verdict)
    })?;
    let ok = verdict.gaps.is_empty();
    if args.json {
        let (file, verdict) = (args.file.as_str(), &verdict);
        out.json(&Document { file, ok, verdict })?;
        return Ok(if ok {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        });
    }
    verdict.notes.iter().for_each(|note| out.note(note));
    require_no_gaps(&verdict, &input.name())?;
    let registered = match verdict.registrations {
        0 => String::new(),
        checked => format!(", {} checked", count(checked, "host registration")),
    };
    out.line(format_args!(
        "{} serves {}: {} in {}{registered}",
        input.name(),
        verdict.archs.join(", "),
        count(verdict.kernels.len(), "kernel"),
        count(verdict.bundles, "bundle"),
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Returns an error that lists the verdict's gaps, if it has any.
pub fn require_no_gaps(verdict: &Verdict, file: &str) -> Result<()> {
    if verdict.gaps.is_empty() {
        return Ok(());
    }
    let gaps: String = verdict
        .gaps
        .iter()
        .map(|gap| format!("\n  - {}", gap.message))
        .collect();
    let message = format!("{file} has {}:{gaps}", count(verdict.gaps.len(), "gap"));
    let mut kinds: Vec<_> = verdict.gaps.iter().map(|gap| gap.kind).collect();
    kinds.dedup();
    let remedies = kinds.into_iter().map(remedy);
    Err(remedies.fold(Error::new(ErrorKind::Arch, message), Error::help))
}

fn remedy(kind: GapKind) -> &'static str {
    match kind {
        GapKind::NoCode => {
            "check the file that holds the code; a Rust crate has to name a library, \
             as in `use kernels as _;`, for it to be linked"
        }
        GapKind::Unlinked => {
            "device-link it, by `Build::device_archive` or `clang --hip-link -fgpu-rdc`"
        }
        GapKind::Unloadable => "build the file again, and do not edit its bundles by hand",
        GapKind::MissingArch => {
            "build every crate for the same archs, with `cargo hip build --arch LIST` or `HIP_ARCHS`"
        }
        GapKind::MissingKernel => {
            "put an `#if` on the arch inside a kernel's body, not around the kernel, \
             or limit its file with `only_archs`"
        }
        GapKind::WrongBundle => {
            "link each file's host code with the device code of that same file, \
             and give each bundle a handle symbol of its own"
        }
    }
}

fn detection_note(source: &str, verdict: &Verdict) -> String {
    let note = format!("the GPUs in this machine are from {source}");
    if !verdict.depends_on_features {
        return note;
    }
    format!(
        "{note}, which does not tell their xnack and sramecc settings: \
         pass the whole name that `rocminfo` shows to `--arch` for a sure answer"
    )
}
