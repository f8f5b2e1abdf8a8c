//! Tells an application when its dependencies' kernels are built for other archs than it lists.
//!
//! A manifest's list is for its own package or workspace. Only a variable reaches every crate.

use std::collections::BTreeSet;

use camino::Utf8Path;
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, PackageId};
use hip_toolchain::arch::{Arch, ArchSource, Filter, Item, Origin, Request};
use toml_edit::Table;

use crate::build_context::BuildContext;
use crate::cargo::{Package, Selection, package_name};
use crate::last_run::LastRun;
use crate::output::Output;
use crate::toml_file::TomlFile;

/// `for_cargo` are the user's further arguments for Cargo. Whatever is wrong with the project is left
/// for the verb or Cargo to report.
pub fn warn_of_other_archs(selection: &Selection, for_cargo: &[&str], out: &Output) {
    for warning in warnings(selection, for_cargo).unwrap_or_default() {
        out.warn(warning);
    }
}

fn warnings(selection: &Selection, for_cargo: &[&str]) -> Option<BTreeSet<String>> {
    let (context, manifest) = (
        BuildContext::load(selection).ok()?,
        selection.manifest().ok()?,
    );
    let origin = context.origin(manifest.parent()?).ok()?;
    if matches!(origin, Origin::Variable(_)) || !may_have_kernels_below(&manifest) {
        return None;
    }
    let metadata = resolve(selection, &context, for_cargo)?;
    let request_of = |package: &Package| {
        let last = LastRun::of(package, selection, None).unwrap_or_default();
        last.request(&context.env, &package.dir).ok()
    };
    let mut warnings = BTreeSet::new();
    for root in roots(&metadata, selection) {
        let application = Package::from_metadata(&metadata[root]);
        let is_listed = |origin: Origin| origin.source() == ArchSource::Manifest;
        let has_list = context.origin(&application.dir).is_ok_and(is_listed);
        let listed = has_list.then(|| request_of(&application)).flatten();
        for id in below(&metadata, root) {
            let dependency = Package::from_metadata(&metadata[id]);
            if dependency.hip_script.is_none() {
                continue;
            }
            let (name, theirs) = (&dependency.name, request_of(&dependency));
            if LastRun::has_functions_alone(&dependency, selection, theirs.is_some()) {
                continue;
            }
            let has = theirs
                .as_ref()
                .map_or("no arch".to_owned(), |it| words(it).join(", "));
            match &listed {
                Some(listed) if !theirs.as_ref().is_some_and(|it| serves(it, listed)) => {
                    warnings.insert(format!(
                        "the arch list of `{}` does not reach its dependency `{name}`, whose kernels are for {has}\n\
                         to build every crate for it, run `cargo hip arch set --pin {}`",
                        application.name,
                        words(listed).join(",")
                    ));
                }
                // Cargo shows the warnings of build scripts only for packages on a path.
                _ if metadata[id].source.is_some() && theirs.is_some_and(|it| it.is_fallback) => {
                    warnings.insert(format!(
                        "no GPU was found, so the dependency `{name}` is built for its `fallback-archs`: {has}\n\
                         to build every crate for other archs, run `cargo hip arch set --pin LIST`"
                    ));
                }
                _ => {}
            }
        }
    }
    Some(warnings)
}

/// Resolving dependencies takes Cargo a while, so the lock file is asked first.
fn may_have_kernels_below(manifest: &Utf8Path) -> bool {
    let Ok(own) = TomlFile::open(manifest) else {
        return false;
    };
    let has = |key| {
        own.get(&[key])
            .and_then(|it| it.as_table_like())
            .is_some_and(|it| !it.is_empty())
    };
    let is_workspace = own.get(&["workspace", "members"]).is_some();
    if !(is_workspace || has("dependencies") || has("dev-dependencies") || has("target")) {
        return false;
    }
    let modified = |path: &Utf8Path| path.metadata().and_then(|it| it.modified()).ok();
    let mut candidates = manifest.ancestors().map(|it| it.join("Cargo.lock"));
    let lock = candidates.find(|it| it.is_file());
    let lock = lock.filter(|lock| modified(lock) >= modified(manifest));
    let Some(lock) = lock.and_then(|path| TomlFile::open(&path).ok()) else {
        return true;
    };
    let locked = lock
        .get(&["package"])
        .and_then(|it| it.as_array_of_tables());
    let locked: Vec<&Table> = locked.into_iter().flatten().collect();
    let uses = |entry: &Table, name: &str| {
        let specs = entry.get("dependencies").and_then(|it| it.as_array());
        (specs.into_iter().flatten()).any(|spec| spec.as_str().map(package_name) == Some(name))
    };
    let with_kernels = locked.iter().filter(|entry| uses(entry, "hip-build"));
    let mut names = with_kernels.filter_map(|entry| entry.get("name")?.as_str());
    names.any(|name| locked.iter().any(|entry| uses(entry, name)))
}

fn resolve(selection: &Selection, context: &BuildContext, for_cargo: &[&str]) -> Option<Metadata> {
    let mut options = Vec::from_iter(selection.features.cargo_flags());
    options.push(format!("--filter-platform={}", context.env.peek("TARGET")?));
    for (index, &word) in for_cargo.iter().enumerate() {
        let is_value = index > 0 && for_cargo[index - 1] == "--config";
        if is_value
            || word.starts_with("--config")
            || ["--locked", "--offline", "--frozen"].contains(&word)
        {
            options.push(word.to_owned());
        }
    }
    let mut command = MetadataCommand::new();
    command.manifest_path(selection.manifest().ok()?);
    command.other_options(options).exec().ok()
}

/// The members that the command is for.
fn roots<'a>(metadata: &'a Metadata, selection: &Selection) -> Vec<&'a PackageId> {
    let is_selected = |id: &&PackageId| match selection.package.as_slice() {
        [] => selection.workspace || metadata.workspace_default_members.contains(id),
        specs => specs.iter().any(|it| package_name(it) == metadata[id].name),
    };
    metadata
        .workspace_members
        .iter()
        .filter(is_selected)
        .collect()
}

/// The packages that are linked into the programs and tests of `root`.
fn below<'a>(metadata: &'a Metadata, root: &'a PackageId) -> BTreeSet<&'a PackageId> {
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    let (mut found, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(id) = pending.pop() {
        let is_linked = |kind| {
            kind == DependencyKind::Normal || id == root && kind == DependencyKind::Development
        };
        for edge in nodes
            .clone()
            .filter(|it| it.id == *id)
            .flat_map(|it| &it.deps)
        {
            if edge.dep_kinds.iter().any(|it| is_linked(it.kind)) && found.insert(&edge.pkg) {
                pending.push(&edge.pkg);
            }
        }
    }
    found
}

fn serves(built: &Request, listed: &Request) -> bool {
    let built = Filter::new(built.archs().into_iter().map(Item::Arch).collect());
    built.is_ok_and(|built| listed.archs().iter().all(|arch| built.allows(arch)))
}

fn words(request: &Request) -> Vec<String> {
    request.archs().iter().map(Arch::to_string).collect()
}
