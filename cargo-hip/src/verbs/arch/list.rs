//! `cargo hip arch list`.

use std::collections::BTreeMap;

use hip_toolchain::arch::{
    self, Arch, Item, List, NVIDIA_PROCESSORS, Origin, PROCESSORS, Platform, TargetId,
};
use hip_toolchain::manifest::Tables;
use hip_toolchain::{Result, selection};
use serde::Serialize;

use crate::build_context::BuildContext;
use crate::cargo::Selection;
use crate::output::{Output, table};

const NVIDIA_WARP_SIZE: u8 = 32;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show only these archs, products, families or sets
    list: Vec<String>,
}

#[derive(Serialize)]
struct Listing {
    platform: String,
    compiler: Option<String>,
    processors: Vec<Row>,
    sets: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
struct Row {
    #[serde(skip)]
    id: Arch,
    arch: String,
    family: Option<&'static str>,
    features: &'static [&'static str],
    wave_size: u8,
    generic: Option<&'static str>,
    min_code_object_version: Option<u8>,
    /// Whether the toolchain builds for it, or `None` if there is no toolchain.
    supported: Option<bool>,
    products: Vec<&'static str>,
}

pub fn run(args: &Args, selection: &Selection, is_json: bool, out: &Output) -> Result<()> {
    let context = BuildContext::load(selection)?;
    let folder = selection.folder()?;
    let tables = Tables::read(&context.env, &folder)?;
    let (platform, mut rows);
    if args.list.is_empty() {
        platform = context.platform(&folder)?;
        rows = known(platform);
    } else {
        let list = List::joined(Origin::CommandLine, &args.list);
        let named = arch::platform_from_env(&context.env)?;
        let request = selection::resolve(&context.env, &folder, &list, &tables, named)?;
        platform = request.platform;
        rows = known(platform);
        if !tables.expand(&list)?.contains(&Item::All) {
            rows.retain(|row| {
                request
                    .wanted
                    .iter()
                    .any(|wanted| is_same_chip(&wanted.arch, &row.id))
            });
        }
    }
    let compiler = ask_toolchain(&context, platform, &mut rows)
        .inspect_err(|error| out.warn(error.message()))
        .ok();
    let words = |name| {
        tables
            .set(name)
            .into_iter()
            .flat_map(List::words)
            .map(str::to_owned)
            .collect()
    };
    let sets = tables
        .set_names()
        .map(|name| (name.to_owned(), words(name)))
        .collect();
    let listing = Listing {
        platform: platform.to_string(),
        compiler,
        processors: rows,
        sets,
    };
    if is_json {
        out.json(&listing)
    } else {
        print(&listing, platform, out)
    }
}

/// Marks the rows that the toolchain builds for, and returns its compiler's path.
fn ask_toolchain(context: &BuildContext, platform: Platform, rows: &mut [Row]) -> Result<String> {
    let toolchain = context.toolchain(platform)?;
    let archs: Vec<Arch> = rows.iter().map(|row| row.id.clone()).collect();
    let supported = toolchain.supported(&archs)?;
    for row in rows {
        row.supported = Some(supported.contains(&row.id));
    }
    Ok(toolchain.compiler().path.to_string())
}

fn known(platform: Platform) -> Vec<Row> {
    let amd = PROCESSORS
        .iter()
        .filter(|known| known.runs_hip() || known.is_generic());
    let amd = amd.map(|known| {
        let id = TargetId::plain(known.name);
        Row {
            arch: id.to_string(),
            family: known.family(),
            features: known.features,
            wave_size: known.wave_size(),
            generic: known.generic(),
            min_code_object_version: id.min_code_object_version(),
            supported: None,
            products: known.products().collect(),
            id: Arch::Amd(id),
        }
    });
    let nvidia = NVIDIA_PROCESSORS.iter().map(|known| Row {
        id: Arch::Nvidia(known.arch()),
        arch: known.arch().to_string(),
        family: Some(known.family),
        features: &[],
        wave_size: NVIDIA_WARP_SIZE,
        generic: None,
        min_code_object_version: None,
        supported: None,
        products: known.products().collect(),
    });
    amd.chain(nvidia)
        .filter(|row| row.id.platform() == platform)
        .collect()
}

fn is_same_chip(a: &Arch, b: &Arch) -> bool {
    match (a, b) {
        (Arch::Amd(a), Arch::Amd(b)) => a.processor() == b.processor(),
        (Arch::Nvidia(a), Arch::Nvidia(b)) => a.capability() == b.capability(),
        _ => false,
    }
}

fn print(listing: &Listing, platform: Platform, out: &Output) -> Result<()> {
    let heading = [
        "ARCH", "FAMILY", "FEATURES", "WAVE", "GENERIC", "BUILDS", "PRODUCTS",
    ];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    rows.extend(listing.processors.iter().map(cells));
    out.print(table(&rows))?;
    for (name, words) in &listing.sets {
        out.status("Set", format_args!("{name}: {}", words.join(", ")));
    }
    if let Some(compiler) = &listing.compiler {
        out.status("Compiler", compiler);
    }
    out.note(match platform {
        Platform::Amd => "`HIP_PLATFORM=nvidia cargo hip arch list` shows NVIDIA's archs",
        Platform::Nvidia => {
            "`sm_90` embeds machine code, `compute_90` PTX for later GPUs, `sm_90+ptx` both"
        }
    });
    Ok(())
}

fn cells(row: &Row) -> Vec<String> {
    let builds = row
        .supported
        .map_or("?", |is_supported| if is_supported { "yes" } else { "no" });
    let products = match row.min_code_object_version {
        Some(version) => format!("(needs code object v{version})"),
        None => row.products.join(" "),
    };
    let cells = [
        &row.arch,
        row.family.unwrap_or_default(),
        &row.features.join(","),
        &row.wave_size.to_string(),
        row.generic.unwrap_or_default(),
        builds,
        &products,
    ];
    cells
        .map(|cell| if cell.is_empty() { "-" } else { cell }.to_owned())
        .to_vec()
}
