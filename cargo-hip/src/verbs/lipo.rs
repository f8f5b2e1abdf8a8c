//! `cargo hip lipo`: slicing and merging by arch.

use std::fs;
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::Wanted;
use hip_toolchain::format::bundle::Method;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use serde::Serialize;

use super::file_archs::FileArchs;
use crate::binary::archs::slice::{self, Rewritten, Selection};
use crate::binary::code::Format;
use crate::binary::container::compressed::{self, Effort};
use crate::binary::container::{Binary, Entry};
use crate::binary::input::Input;
use crate::binary::names;
use crate::output::Output;
use crate::units::{byte_size, count};

/// The version of compressed bundles that the most ROCm releases read.
const PORTABLE_VERSION: u16 = 2;

const EXAMPLES: &str = "\
Examples:
  cargo hip lipo thin target/release/app --arch gfx90a -o app-mi200
  cargo hip lipo remove kernels.hipfb --arch gfx906 -o smaller.hipfb
  cargo hip lipo extract kernels.hipfb --arch gfx1100 -o gfx1100.co
  cargo hip lipo create gfx90a.co gfx1100.co -o kernels.hipfb";

/// Take archs out of a file, or put code objects together
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Keep only the code that these archs would load
    Thin(Slice),
    /// Keep all but the code for these archs
    Remove(Slice),
    /// Write bare code objects: one to a file, or several into a folder that ends in `/`
    Extract {
        #[command(flatten)]
        slice: Slice,
        /// Only from this bundle, as `inspect --entries` numbers them
        #[arg(long, value_name = "INDEX")]
        bundle: Option<usize>,
    },
    /// Make one bundle out of code objects and bundles
    Create {
        /// Code objects and bundles, each arch in only one of them
        #[arg(required = true, value_name = "FILE")]
        inputs: Vec<Utf8PathBuf>,
        /// The bundle to write
        #[arg(short, long, value_name = "OUT")]
        output: Utf8PathBuf,
        /// Compress it, for ROCm 6.2 and later
        #[arg(long)]
        compress: bool,
    },
}

#[derive(Debug, clap::Args)]
struct Slice {
    /// The file to read, which stays as it is
    file: Utf8PathBuf,
    /// The archs
    #[arg(long, value_name = "LIST", required = true)]
    arch: Vec<String>,
    /// Where to write
    #[arg(short, long, value_name = "OUT")]
    output: Utf8PathBuf,
}

#[derive(Default, Serialize)]
struct Outcome {
    outputs: Vec<Written>,
    #[serde(flatten)]
    saving: Option<Saving>,
}

#[derive(Serialize)]
struct Written {
    file: Utf8PathBuf,
    archs: Vec<String>,
    size: u64,
}

#[derive(Serialize)]
struct Saving {
    removed: Vec<String>,
    removed_bytes: u64,
    shrinks_on_disk: bool,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let outcome = match &args.action {
        Action::Thin(slice) => rewrite(slice, |archs| Selection::Keep(archs))?,
        Action::Remove(slice) => rewrite(slice, |archs| Selection::Remove(archs))?,
        Action::Extract { slice, bundle } => extract(slice, *bundle)?,
        Action::Create {
            inputs,
            output,
            compress,
        } => create(inputs, output, *compress)?,
    };
    if args.json {
        out.json(&outcome)?;
        return Ok(ExitCode::SUCCESS);
    }
    for Written { file, archs, size } in &outcome.outputs {
        let (file, size) = (names::escaped(file.as_str()), byte_size(*size));
        out.line(format_args!(
            "wrote {file} ({size}) with {}",
            archs.join(", ")
        ))?;
    }
    outcome
        .saving
        .iter()
        .try_for_each(|saving| out.line(describe(saving)))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(saving: &Saving) -> String {
    if saving.removed.is_empty() {
        return "there was nothing else to remove".to_owned();
    }
    let (archs, size) = (saving.removed.join(", "), byte_size(saving.removed_bytes));
    match saving.shrinks_on_disk {
        true => format!("removed {archs}: the file is {size} smaller on disk"),
        false => format!(
            "removed {archs}: {size} of code became zeros, so the file keeps its size on disk \
             and shrinks only once compressed"
        ),
    }
}

fn rewrite(args: &Slice, select: fn(&[Wanted]) -> Selection<'_>) -> Result<Outcome> {
    let Slice { file, output, .. } = args;
    let input = Input::open(file)?;
    check_output(output, file)?;
    let permissions = fs::metadata(file).cannot("read", file)?.permissions();
    let (mut done, mut size_before) = (Rewritten::default(), 0);
    input.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        size_before = binary.bytes.len() as u64;
        files::write_with(output, |writer| {
            done = slice::rewrite(binary, select(&archs.wanted), writer, output.as_str())?;
            writer
                .get_ref()
                .set_permissions(permissions)
                .cannot("write", output)
        })
    })?;
    let size = fs::metadata(output).cannot("read", output)?.len();
    Ok(Outcome {
        outputs: vec![Written {
            file: output.clone(),
            archs: done.kept.into_iter().collect(),
            size,
        }],
        saving: Some(Saving {
            removed: done.removed.into_iter().collect(),
            removed_bytes: done.code_before.saturating_sub(done.code_after) as u64,
            shrinks_on_disk: size < size_before,
        }),
    })
}

fn extract(args: &Slice, only_bundle: Option<usize>) -> Result<Outcome> {
    let Slice { file, output, .. } = args;
    let is_folder = output.is_dir() || output.as_str().ends_with('/');
    let mut outcome = Outcome::default();
    Input::open(file)?.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        let mut found = 0;
        for_each_extracted(binary, &archs, only_bundle, |_, _| {
            found += 1;
            Ok(())
        })?;
        check_extracted_count(found, is_folder, binary, &archs)?;
        for_each_extracted(binary, &archs, only_bundle, |bundle, entry| {
            let path = match is_folder {
                true => output.join(extracted_name(bundle, entry)?),
                false => output.clone(),
            };
            check_output(&path, file)?;
            files::write(&path, &entry.bytes)?;
            outcome.outputs.push(Written {
                file: path,
                archs: vec![entry.arch.clone()],
                size: entry.bytes.len() as u64,
            });
            Ok(())
        })
    })?;
    Ok(outcome)
}

fn for_each_extracted(
    binary: &Binary<'_>,
    archs: &FileArchs,
    only_bundle: Option<usize>,
    mut visit: impl FnMut(usize, &Entry<'_>) -> Result<()>,
) -> Result<()> {
    if let Some(index) = only_bundle.filter(|&index| index >= binary.bundles.len()) {
        let has = count(binary.bundles.len(), "bundle");
        let message = format!("there is no bundle {index}: the file has {has}, numbered from 0");
        return Err(Error::new(ErrorKind::Config, message));
    }
    let mut bundles = binary
        .bundles
        .iter()
        .filter(|b| only_bundle.is_none_or(|i| i == b.index));
    bundles.try_for_each(|bundle| {
        bundle.with_entries(|entries| {
            let mut selected = archs.select(entries).into_iter();
            selected.try_for_each(|entry| visit(bundle.index, entry))
        })
    })
}

fn check_extracted_count(
    found: usize,
    is_folder: bool,
    binary: &Binary,
    archs: &FileArchs,
) -> Result<()> {
    match found {
        0 => Err(archs.nothing_selected(binary)),
        2.. if !is_folder => {
            let message = format!("{found} code objects match, and a file holds one");
            Err(Error::new(ErrorKind::Config, message)
                .help("end the output's name with `/` to write them all into that folder")
                .help(
                    "or choose one with `--arch` and `--bundle`, or keep a bundle with `lipo thin`",
                ))
        }
        _ => Ok(()),
    }
}

fn extracted_name(bundle: usize, entry: &Entry<'_>) -> Result<String> {
    let extension = match entry.with_code(|code| Ok(code.format))? {
        Format::Bitcode => "bc",
        Format::Spirv => "spv",
        Format::Cubin => "cubin",
        Format::Ptx => "ptx",
        _ => "co",
    };
    Ok(format!(
        "{bundle}-{}.{extension}",
        names::file_name(&entry.arch)
    ))
}

fn create(inputs: &[Utf8PathBuf], output: &Utf8Path, compress: bool) -> Result<Outcome> {
    let mut parts = Vec::new();
    for path in inputs {
        let input = Input::open(path)?;
        check_output(output, path)?;
        parts.extend(input.with_binary(|binary| slice::parts_of(binary, &input.name()))?);
    }
    let mut bytes = slice::merge(&mut parts)?;
    if compress {
        bytes = compressed::compress(&bytes, PORTABLE_VERSION, Method::Zstd, Effort::Default)?;
    }
    files::write(output, &bytes)?;
    Ok(Outcome {
        outputs: vec![Written {
            file: output.to_owned(),
            archs: parts.into_iter().map(|part| part.arch).collect(),
            size: bytes.len() as u64,
        }],
        saving: None,
    })
}

/// Fails if the output is the input or not a regular file, which the final rename would replace.
fn check_output(output: &Utf8Path, input: &Utf8Path) -> Result<()> {
    let Ok(real) = fs::canonicalize(output) else {
        return Ok(());
    };
    let problem = if fs::canonicalize(input).is_ok_and(|input| input == real) {
        "is the input, which is never changed"
    } else if !real.is_file() {
        "is not a regular file"
    } else {
        return Ok(());
    };
    let error = Error::new(ErrorKind::Io, format!("the output `{output}` {problem}"));
    Err(error.help("give `-o` another name"))
}
