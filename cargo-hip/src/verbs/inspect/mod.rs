//! `cargo hip inspect`: what GPU code a file holds.

mod json;
mod text;

use std::collections::BTreeMap;
use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use serde::Serialize;

use super::file_archs::FileArchs;
use crate::binary::code::Code;
use crate::binary::input::Input;
use crate::binary::metadata::Resources;
use crate::binary::{Binary, names};
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  cargo hip inspect target/release/app
  cargo hip inspect target/release/app --kernels --arch gfx90a --filter saxpy
  cargo hip inspect /opt/rocm/lib/librocrand.so --entries";

/// Show the archs and kernels in a program, library, archive, object or bundle
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to look into
    file: Utf8PathBuf,
    /// List each kernel, with its arguments, registers, LDS, scratch and spills
    #[arg(short, long)]
    kernels: bool,
    /// As --kernels, but only those whose name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// List each bundle's entries, with their offsets and sizes
    #[arg(short, long, conflicts_with_all = ["kernels", "filter"])]
    entries: bool,
    /// List only the entries and kernels for these archs
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One run of the verb.
struct Inspection<'a> {
    args: &'a Args,
    binary: &'a Binary<'a>,
    archs: FileArchs,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
    #[serde(flatten)]
    resources: Option<Resources>,
}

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

impl Inspection<'_> {
    fn wants_details(&self) -> bool {
        self.args.kernels || self.args.filter.is_some()
    }

    /// The kernels that pass the filter, with their details if those were asked for.
    fn kernels(&self, code: &Code<'_>) -> Result<Vec<Kernel>> {
        let mut resources = BTreeMap::new();
        if self.wants_details() {
            let all = code.resources()?.into_iter();
            resources.extend(all.map(|kernel| (kernel.name.0.clone(), kernel)));
        }
        let mut kernels = code.kernels()?.unwrap_or_default();
        kernels.sort_unstable();
        let kernels = kernels.into_iter().map(|name| Kernel {
            demangled: self.wants_details().then(|| names::demangled(&name)),
            resources: resources.remove(&name),
            name,
        });
        let text = self.args.filter.as_deref().unwrap_or_default();
        let passes = |kernel: &Kernel| {
            let mut spellings = kernel.demangled.iter().chain([&kernel.name]);
            spellings.any(|name| name.contains(text))
        };
        Ok(kernels.filter(passes).collect())
    }
}
