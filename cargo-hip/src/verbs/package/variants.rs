//! Which archives a release has, and the archs of each.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use hip_toolchain::arch::{self, Arch, ArchSource, List, Origin, Platform, Request};
use hip_toolchain::manifest::Tables;
use hip_toolchain::report::Report;
use hip_toolchain::selection::ARCHS_VARIABLE;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, Result, selection};

use super::args::Args;
use crate::binary::names;
use crate::cargo::config::Config;

/// The archs of one archive.
#[derive(Debug)]
pub struct Variant {
    /// The last part of the archive's name: the platform, an arch or a set.
    pub label: String,
    pub platform: Platform,
    pub archs: Vec<Arch>,
}

impl Variant {
    pub fn words(&self) -> Vec<String> {
        self.archs.iter().map(Arch::to_string).collect()
    }
}

/// What is needed to resolve an arch list.
struct Context {
    env: Env,
    package_dir: Utf8PathBuf,
    tables: Tables,
}

impl Context {
    /// Uses the first selected package that defines every set named in `--arch`.
    fn of(args: &Args) -> Result<Self> {
        let env = Config::load()?.build_script_env(&args.selection);
        let mut candidates = Vec::new();
        for package in args.selection.hip_packages()? {
            candidates.push((Tables::read(&env, &package.dir)?, package.dir));
        }
        let knows_all = |(tables, _): &(Tables, _)| tables.expand(&given_list(args)).is_ok();
        let chosen = candidates.iter().position(knows_all).unwrap_or(0);
        let (tables, package_dir) = candidates.swap_remove(chosen);
        Ok(Self {
            env,
            package_dir,
            tables,
        })
    }

    fn resolve(&self, list: &List, platform: Option<Platform>) -> Result<Request> {
        let platform = platform.or(arch::platform_from_env(&self.env)?);
        Ok(selection::resolve(
            &self.env,
            &self.package_dir,
            list,
            &self.tables,
            platform,
        )?)
    }

    /// Returns the build's arch list as written, if it comes from a place that can name sets.
    fn written_list(&self, args: &Args, reports: &[Report]) -> Option<List> {
        if !args.arch.is_empty() {
            return Some(given_list(args));
        }
        let variable = self.env.get_for_target(ARCHS_VARIABLE);
        let variable = variable.map(|(name, text)| List::new(Origin::Variable(name), text));
        let used_manifest = |report: &Report| report.arch_source == ArchSource::Manifest;
        let in_manifest = (self.tables.archs()).filter(|_| reports.iter().any(used_manifest));
        variable.or_else(|| in_manifest.cloned())
    }
}

fn given_list(args: &Args) -> List {
    List::joined(Origin::ArchOption, &args.arch)
}

/// Returns whether to begin with one build for all archs.
///
/// That keeps every core busy, fills the cache for the builds that follow, and tells which members
/// of a family the toolchain has. But nvcc compiles all of a list's archs in one job, which is of
/// no use to a shorter list.
pub fn needs_whole_build(args: &Args) -> Result<bool> {
    if !args.split || args.arch.is_empty() {
        return Ok(true);
    }
    let request = Context::of(args)?.resolve(&given_list(args), None)?;
    Ok(request.platform == Platform::Amd || request.wanted.iter().any(|wanted| !wanted.required))
}

/// Returns the archives to make. `reports` are those of the build for all archs, if there was one.
pub fn plan(args: &Args, reports: Option<&[Report]>) -> Result<Vec<Variant>> {
    let context = Context::of(args)?;
    let all: BTreeSet<Arch> = match reports {
        Some(reports) => {
            let names = reports.iter().flat_map(|report| &report.archs);
            names.map(|name| name.parse()).collect::<Result<_>>()?
        }
        None => {
            let wanted = context.resolve(&given_list(args), None)?.wanted;
            wanted.into_iter().map(|wanted| wanted.arch).collect()
        }
    };
    let platform = all.first().map_or(Platform::Amd, Arch::platform);
    let variant = |label: &str, archs| Variant {
        label: names::file_name(label),
        platform,
        archs,
    };
    if !args.split {
        return Ok(vec![variant(
            &platform.to_string(),
            all.into_iter().collect(),
        )]);
    }
    let list = context.written_list(args, reports.unwrap_or_default());
    let (mut variants, mut alone) = (Vec::new(), BTreeSet::new());
    for word in list.iter().flat_map(List::words).collect::<BTreeSet<_>>() {
        // The whole list is valid, so a word can fail here only by being for the other vendor.
        let Ok(request) = context.resolve(&List::new(Origin::ArchOption, word), Some(platform))
        else {
            continue;
        };
        let is_built = |wanted: &arch::Wanted| wanted.required || all.contains(&wanted.arch);
        let archs = request
            .wanted
            .into_iter()
            .filter(is_built)
            .map(|wanted| wanted.arch);
        match context.tables.set(word) {
            Some(_) => variants.push(variant(word, archs.collect())),
            None => alone.extend(archs),
        }
    }
    let alone = if list.is_some() { alone } else { all };
    variants.extend(
        alone
            .into_iter()
            .map(|arch| variant(&arch.to_string(), vec![arch])),
    );
    match variants.iter().find(|variant| variant.archs.is_empty()) {
        Some(Variant { label, .. }) => {
            let message = format!("the toolchain supports no arch of the set `{label}`");
            Err(Error::new(ErrorKind::Arch, message).help("leave it out, or use a newer toolchain"))
        }
        None => Ok(variants),
    }
}
