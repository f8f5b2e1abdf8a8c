//! `cargo hip disasm`: one kernel's assembly, from the toolchain's `llvm-objdump`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, IoContext, Result, spelling};
use serde::Serialize;

use super::file_archs::FileArchs;
use crate::binary::code::Format;
use crate::binary::code::symbols::{DeviceSymbol, SymbolKind};
use crate::binary::container::{Binary, Entry};
use crate::binary::input::Input;
use crate::binary::names;
use crate::cargo::Selection;
use crate::cargo::config::Config;
use crate::output::{HEADING, Output};

const OBJDUMP: &str = "llvm-objdump";

const EXAMPLES: &str = "\
Examples:
  cargo hip disasm target/release/app saxpy
  cargo hip disasm target/release/app 'reduce<float>' --arch gfx90a";

/// Show one kernel's assembly
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to look into
    file: Utf8PathBuf,
    /// A kernel or device function: its mangled name, or enough of its C++ name to tell it apart
    kernel: String,
    /// Only the code for these archs
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// The llvm-objdump to use, in place of the toolchain's
    #[arg(long, value_name = "PATH")]
    objdump: Option<Utf8PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document {
    name: String,
    demangled: String,
    listings: Vec<Listing>,
}

#[derive(Serialize)]
struct Listing {
    arch: String,
    bundle: usize,
    /// Each instruction, with its address and encoding in a comment.
    lines: Vec<String>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let document = Input::open(&args.file)?.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        let functions = functions(binary, &archs)?;
        let name = find(&args.kernel, &functions)?;
        let objdump = args
            .objdump
            .as_ref()
            .map(Invocation::new)
            .map_or_else(find_objdump, Ok)?;
        out.detail("Using", &objdump);
        Ok(Document {
            demangled: names::demangled(name),
            listings: listings(binary, &archs, name, &objdump)?,
            name: name.clone(),
        })
    })?;
    if args.json {
        out.json(&document)?;
        return Ok(ExitCode::SUCCESS);
    }
    let blocks = document.listings.iter().map(
        |Listing {
             arch,
             bundle,
             lines,
         }| {
            let (name, lines) = (&document.demangled, lines.join("\n  "));
            format!("{HEADING}{name}{HEADING:#} for {arch}, bundle {bundle}\n  {lines}\n")
        },
    );
    out.print(blocks.collect::<Vec<_>>().join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the kernels and functions of an entry, if it is AMD machine code.
fn functions_in(entry: &Entry<'_>) -> Result<Vec<DeviceSymbol>> {
    let mut symbols = entry.with_code(|code| match code.format {
        Format::CodeObject => code.symbols(),
        _ => Ok(Vec::new()),
    })?;
    symbols.retain(|symbol| matches!(symbol.kind, SymbolKind::Kernel | SymbolKind::Function));
    Ok(symbols)
}

/// Returns the mangled names of all the functions that can be disassembled.
fn functions(binary: &Binary<'_>, archs: &FileArchs) -> Result<BTreeSet<String>> {
    let (mut functions, mut formats) = (BTreeSet::new(), BTreeSet::new());
    binary.for_each_bundle(|_, entries| {
        for entry in archs.select(entries) {
            formats.insert(entry.with_code(|code| Ok(code.format))?);
            functions.extend(functions_in(entry)?.into_iter().map(|symbol| symbol.name));
        }
        Ok(())
    })?;
    let unsupported = |message| Error::new(ErrorKind::Unsupported, message);
    match formats.first() {
        None => Err(archs.nothing_selected(binary)),
        Some(Format::CodeObject) => Ok(functions),
        Some(Format::Cubin | Format::Ptx) => {
            Err(unsupported("only AMD's code is disassembled".into())
                .help("use CUDA's `cuobjdump --dump-sass`"))
        }
        Some(format) => Err(unsupported(format!(
            "the file holds {format}, and no linked machine code"
        ))
        .help("name the program or library that it is linked into")),
    }
}

/// Returns the one function that `typed` names. Longer spellings are tried before shorter ones.
fn find<'a>(typed: &str, functions: &'a BTreeSet<String>) -> Result<&'a String> {
    if let Some(name) = functions.get(typed) {
        return Ok(name);
    }
    let spellings: BTreeMap<_, _> = functions.iter().map(|f| (f, names::spellings(f))).collect();
    for level in 0..names::SPELLINGS {
        let spelled_so = spellings.iter().filter(|(_, all)| all[level] == typed);
        match &spelled_so.map(|(name, _)| *name).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only),
            several => {
                let both = |name: &&String| format!("`{}` ({name})", names::demangled(name));
                let choices = names::some_of(several.iter().map(both));
                let error = Error::new(ErrorKind::Config, format!("`{typed}` could be {choices}"));
                return Err(error.help("give one of these names"));
            }
        }
    }
    let shortest = spellings.values().filter_map(|all| all.last());
    let error = Error::new(ErrorKind::Config, format!("there is no kernel `{typed}`"));
    Err(match spelling::closest(typed, shortest) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error.help("`cargo hip nm` lists the kernels"),
    })
}

/// Returns one listing for each arch, from the first bundle that has the function.
fn listings(
    binary: &Binary<'_>,
    archs: &FileArchs,
    name: &str,
    objdump: &Invocation,
) -> Result<Vec<Listing>> {
    let mut listings: Vec<Listing> = Vec::new();
    binary.for_each_bundle(|bundle, entries| {
        for entry in archs.select(entries) {
            if listings.iter().any(|listing| listing.arch == entry.arch) {
                continue;
            }
            if let Some(symbol) = functions_in(entry)?.iter().find(|s| s.name == name) {
                listings.push(Listing {
                    arch: entry.arch.clone(),
                    bundle: bundle.index,
                    lines: disassemble(entry, symbol, objdump)?,
                });
            }
        }
        Ok(())
    })?;
    Ok(listings)
}

fn disassemble(
    entry: &Entry<'_>,
    symbol: &DeviceSymbol,
    objdump: &Invocation,
) -> Result<Vec<String>> {
    let folder = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
    let path = files::utf8(folder.path().join("code.co"))?;
    files::write(&path, &entry.bytes)?;
    let processor = entry.arch.split(':').next().unwrap_or_default();
    // Selecting by address range leaves out the padding that follows a function.
    let start = symbol.address.unwrap_or_default();
    let stop = start.saturating_add(symbol.size.unwrap_or_default());
    let range = match stop > start {
        true => vec![
            format!("--start-address={start}"),
            format!("--stop-address={stop}"),
        ],
        false => vec![format!("--disassemble-symbols={}", symbol.name)],
    };
    let invocation = objdump
        .clone()
        .args(["--disassemble", &format!("--mcpu={processor}")]);
    let output = invocation.args(range).arg(&path).run()?;
    let instructions = output.stdout.lines().filter(|line| line.starts_with('\t'));
    let lines: Vec<_> = instructions
        .map(|line| names::escaped(line.trim()))
        .collect();
    if !output.status.success() || lines.is_empty() || output.stderr.contains("not a recognized") {
        let complaints = output.stderr.lines();
        let cause = complaints.min_by_key(|line| !line.contains("error"));
        let cause = cause.map_or(output.status.to_string(), names::escaped);
        let message = format!("`{objdump}` cannot disassemble {processor}: {cause}");
        let remedy = "choose a toolchain that knows this arch, with `ROCM_PATH` or `--objdump`";
        return Err(Error::new(ErrorKind::Toolchain, message).help(remedy));
    }
    Ok(lines)
}

/// Finds the toolchain's `llvm-objdump`, or without a toolchain the newest one on `PATH`.
fn find_objdump() -> Result<Invocation> {
    const LLVM_RELEASES: std::ops::Range<u32> = 15..40;
    let env = Config::load()?.build_script_env(&Selection::default());
    let own = Rocm::find(&env).and_then(|rocm| Ok(rocm.invocation(&rocm.tool(OBJDUMP)?)));
    own.or_else(|error| {
        let versioned = LLVM_RELEASES
            .rev()
            .map(|major| format!("{OBJDUMP}-{major}"));
        let mut names = versioned.chain([OBJDUMP.to_owned()]);
        let found = names.find_map(|name| env.find_program(&name));
        let remedy = "or install only LLVM, or name an llvm-objdump with `--objdump`";
        found.map(Invocation::new).ok_or_else(|| error.help(remedy))
    })
}
