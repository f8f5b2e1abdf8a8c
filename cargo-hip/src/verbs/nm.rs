//! `cargo hip nm`: the device symbols of each arch.

use std::process::ExitCode;

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use serde::Serialize;

use super::file_archs::FileArchs;
use crate::binary::code::symbols::{Binding, DeviceSymbol, SymbolKind};
use crate::binary::container::{Binary, Bundle, Entry};
use crate::binary::input::Input;
use crate::binary::names;
use crate::output::{HEADING, Lazily, Output};

const LEGEND: &str = "\
Each line has a size, a letter and a name:
  K  kernel      T  function      D  variable      U  undefined
A lower-case letter is a local symbol, and a `?` after it a weak one.

Examples:
  cargo hip nm target/release/app --arch gfx90a
  cargo hip nm kernels.o --undefined-only";

/// List the device symbols of each arch in a file
#[derive(Debug, clap::Args)]
#[command(after_help = LEGEND)]
pub struct Args {
    /// The file to look into
    file: Utf8PathBuf,
    /// Only the code for these archs
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Only what the code needs from elsewhere
    #[arg(short, long)]
    undefined_only: bool,
    /// Leave names as the linker has them
    #[arg(long)]
    mangled: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a, Bundles> {
    file: &'a str,
    bundles: Bundles,
}

#[derive(Serialize)]
struct BundleSymbols<'a> {
    index: usize,
    member: Option<&'a str>,
    entries: Vec<EntrySymbols>,
}

#[derive(Serialize)]
struct EntrySymbols {
    arch: String,
    symbols: Vec<Named>,
}

#[derive(Serialize)]
struct Named {
    #[serde(flatten)]
    symbol: DeviceSymbol,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    Input::open(&args.file)?.with_binary(|binary| {
        let archs = FileArchs::resolve(&args.arch, binary)?;
        check_readable(binary, &archs)?;
        let read = |bundle| bundle_symbols(bundle, &archs, args);
        if args.json {
            return out.json(&Document {
                file: args.file.as_str(),
                bundles: Lazily(|| binary.bundles.iter().map(read)),
            });
        }
        let mut separator = "";
        for bundle in &binary.bundles {
            for EntrySymbols { arch, symbols } in read(bundle)?.entries {
                let lines: String = symbols.iter().map(line).collect();
                out.print(format_args!(
                    "{separator}{HEADING}{arch}{HEADING:#}, {bundle}\n{lines}"
                ))?;
                separator = "\n";
            }
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Fails before anything is printed if there is nothing to list, or something is damaged.
fn check_readable(binary: &Binary<'_>, archs: &FileArchs) -> Result<()> {
    let mut is_any_selected = false;
    binary.for_each_bundle(|_, entries| {
        for entry in archs.select(entries) {
            entry.with_code(|code| code.symbols())?;
            is_any_selected = true;
        }
        Ok(())
    })?;
    match is_any_selected {
        true => Ok(()),
        false => Err(archs.nothing_selected(binary)),
    }
}

fn bundle_symbols<'a>(
    bundle: &'a Bundle,
    archs: &FileArchs,
    args: &Args,
) -> Result<BundleSymbols<'a>> {
    let named = |symbol: DeviceSymbol| Named {
        demangled: (!args.mangled).then(|| names::demangled(&symbol.name)),
        symbol,
    };
    let entry_symbols = |entry: &Entry<'_>| {
        let mut symbols = entry.with_code(|code| code.symbols())?;
        symbols.retain(|symbol| !args.undefined_only || symbol.kind == SymbolKind::Undefined);
        Ok(EntrySymbols {
            arch: entry.arch.clone(),
            symbols: symbols.into_iter().map(named).collect(),
        })
    };
    Ok(BundleSymbols {
        index: bundle.index,
        member: bundle.member.as_deref(),
        entries: bundle
            .with_entries(|all| archs.select(all).into_iter().map(entry_symbols).collect())?,
    })
}

fn line(Named { symbol, demangled }: &Named) -> String {
    let letter = match symbol.kind {
        SymbolKind::Kernel => 'K',
        SymbolKind::Function => 'T',
        SymbolKind::Variable => 'D',
        SymbolKind::Undefined => 'U',
    };
    let (letter, mark) = match symbol.binding {
        Binding::Global => (letter, ' '),
        Binding::Weak => (letter, '?'),
        Binding::Local => (letter.to_ascii_lowercase(), ' '),
    };
    let size = symbol.size.map(|size| size.to_string()).unwrap_or_default();
    let name = demangled.as_ref().unwrap_or(&symbol.name);
    format!("{size:>10} {letter}{mark} {name}\n")
}
