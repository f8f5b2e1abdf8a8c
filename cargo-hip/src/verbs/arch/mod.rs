//! `cargo hip arch` and its verbs.

mod edit;
mod list;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use edit::Change;
use hip_toolchain::arch::{self, Arch, Platform};
use hip_toolchain::discovery::gpus;
use hip_toolchain::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::binary::names;
use crate::build_context::BuildContext;
use crate::cargo::Selection;
use crate::dependencies;
use crate::last_run::LastRun;
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  cargo hip arch                          the list in force, and where it comes from
  cargo hip arch --arch rdna3,mi300x      what a list comes to
  cargo hip arch add gfx1100              add to this package's list
  cargo hip arch set --workspace cdna3    set the workspace's list
  cargo hip arch set --pin gfx90a         build all dependencies for one arch";

/// Show, detect or change the GPU archs that are built
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Resolve this list in place of the one in force
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Show the archs of the GPUs in this machine
    #[command(
        after_help = "Examples:\n  cargo hip arch native\n  HIP_PLATFORM=nvidia cargo hip arch native"
    )]
    Native,
    /// Show the known processors, and whether this toolchain builds for them
    #[command(after_help = "Examples:\n  cargo hip arch list\n  cargo hip arch list rdna3 mi300x")]
    List(list::Args),
    /// Replace a list
    #[command(
        after_help = "Examples:\n  cargo hip arch set gfx90a,rdna3\n  cargo hip arch set --fallback gfx1100"
    )]
    Set(edit::Args),
    /// Add to a list
    #[command(
        after_help = "Examples:\n  cargo hip arch add mi300x\n  cargo hip arch add --workspace sm_90+ptx"
    )]
    Add(edit::Args),
    /// Remove from a list
    #[command(
        after_help = "Examples:\n  cargo hip arch remove gfx906\n  cargo hip arch remove --pin gfx90a"
    )]
    Remove(edit::Args),
}

#[derive(Serialize)]
struct Shown {
    archs: Vec<String>,
    origin: String,
    platform: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    packages: Vec<PackageList>,
}

#[derive(Serialize)]
struct PackageList {
    name: String,
    archs: Vec<String>,
    origin: String,
    platform: String,
    /// The files that the last build for these archs compiled for fewer of them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    limited_files: BTreeMap<String, Vec<String>>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let edit = |change, lists| {
        let edits = edit::run(change, lists, &args.selection, out)?;
        if args.json {
            out.json(&serde_json::json!({ "edits": edits }))
        } else {
            Ok(())
        }
    };
    match &args.verb {
        None => show(&in_force(args, out)?, args.json, out),
        Some(_) if !args.arch.is_empty() => Err(Error::new(
            ErrorKind::Config,
            "`--arch` goes with plain `cargo hip arch`",
        )
        .help("its verbs take the list by itself, as in `cargo hip arch add gfx90a`")),
        Some(Verb::Native) => show(&detected(&args.selection)?, args.json, out),
        Some(Verb::List(filter)) => list::run(filter, &args.selection, args.json, out),
        Some(Verb::Set(lists)) => edit(Change::Set, lists),
        Some(Verb::Add(lists)) => edit(Change::Add, lists),
        Some(Verb::Remove(lists)) => edit(Change::Remove, lists),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn in_force(args: &Args, out: &Output) -> Result<Shown> {
    let context = BuildContext::load(&args.selection)?;
    let (mut all, mut packages) = (BTreeSet::new(), Vec::new());
    for package in args.selection.hip_packages()? {
        let request = context.request(&package, &args.arch, out)?;
        let archs = context.narrow(&request, out);
        let last = LastRun::of(&package, &args.selection, None)?;
        packages.push(PackageList {
            limited_files: last.limited_files(&names(&archs)),
            name: package.name,
            archs: names(&archs),
            origin: request.origin,
            platform: request.platform.to_string(),
        });
        all.extend(archs);
    }
    if args.arch.is_empty() {
        dependencies::warn_of_other_archs(&args.selection, &[], out);
    }
    let joined = |field: fn(&PackageList) -> &str| {
        let distinct: BTreeSet<&str> = packages.iter().map(field).collect();
        Vec::from_iter(distinct).join(" and ")
    };
    let (origin, platform) = (joined(|list| &list.origin), joined(|list| &list.platform));
    packages.retain(|list| !list.name.is_empty());
    Ok(Shown {
        archs: names(&all),
        origin,
        platform,
        packages,
    })
}

fn detected(selection: &Selection) -> Result<Shown> {
    let context = BuildContext::load(selection)?;
    let platform = arch::platform_from_env(&context.env)?;
    let found = gpus::detect(&context.env, &selection.folder()?, platform)?;
    let (Some(origin), Some(first)) = (found.source.clone(), found.gpus.first()) else {
        let sample = platform.unwrap_or(Platform::Amd).sample_list();
        return Err(Error::new(ErrorKind::Arch, found.describe_failure())
            .help(format!(
                "builds need no GPU once they have a list: `cargo hip arch set {sample}`"
            ))
            .help("if there is a GPU, `cargo hip doctor` checks its driver"));
    };
    let platform = first.platform().to_string();
    Ok(Shown {
        archs: names(&found.gpus),
        origin,
        platform,
        packages: Vec::new(),
    })
}

fn show(shown: &Shown, is_json: bool, out: &Output) -> Result<()> {
    if is_json {
        return out.json(shown);
    }
    if shown.packages.len() > 1 {
        for PackageList {
            name,
            archs,
            origin,
            ..
        } in &shown.packages
        {
            out.status(
                "Package",
                format_args!("{name}: {}, from {origin}", archs.join(", ")),
            );
        }
    } else {
        out.status("From", &shown.origin);
    }
    for (file, archs) in shown.packages.iter().flat_map(|it| &it.limited_files) {
        out.status(
            "Limited",
            format_args!("{file} to {}", names::archs_or_none(archs)),
        );
    }
    shown.archs.iter().try_for_each(|arch| out.line(arch))
}

fn names<'a>(archs: impl IntoIterator<Item = &'a Arch>) -> Vec<String> {
    archs.into_iter().map(Arch::to_string).collect()
}
