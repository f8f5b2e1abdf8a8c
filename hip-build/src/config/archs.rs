//! The platform and the archs that a build script's options come to.

use camino::Utf8Path;
use hip_toolchain::arch::{Arch, Filter, List, Origin, Platform, Request};
use hip_toolchain::discovery::{Runtime, Toolchain, Tools};
use hip_toolchain::format::pack;
use hip_toolchain::manifest::Tables;
use hip_toolchain::selection::{self, SelectionError};
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, Result};

use super::options::{FileOptions, Options};

/// Returns the platform, and the requested archs or the error for having none.
pub fn select(options: &Options, env: &Env) -> Result<(Platform, Result<Request>)> {
    let package = package_dir(env)?;
    match selection::request(env, package, &options.selection) {
        Ok(request) => Ok((request.platform, Ok(request))),
        Err(SelectionError::NoArchs(error)) => {
            let platform = match options.selection.named_platform(env)? {
                Some(named) => named,
                None => installed_platform(env).unwrap_or_default(),
            };
            Ok((platform, Err(mention_packs(error, package))))
        }
        Err(SelectionError::Invalid(error)) => Err(error),
    }
}

/// Returns the archs that a build with these options is for. Without a toolchain, which a pack or a
/// skipped build does not need, families are taken whole.
pub fn of_build(options: &Options, env: &Env) -> Result<Vec<Arch>> {
    let request = select(options, env)?.1?;
    let mut archs = match Toolchain::find(env, request.platform) {
        Ok(toolchain) => supported(&request, &*toolchain)?,
        Err(_) => request.archs(),
    };
    if options.ptx {
        add_ptx(&mut archs);
    }
    if let Some(filter) = filter(&options.all_files, env)? {
        archs.retain(|arch| filter.allows(arch));
    }
    Ok(archs)
}

/// Returns the requested archs, without the members of families that the compiler does not know.
///
/// Asking the compiler costs a process, so a list that names each arch outright is simply tried.
pub fn supported(request: &Request, tools: &dyn Tools) -> Result<Vec<Arch>> {
    match request.is_exact() {
        true => Ok(request.archs()),
        false => tools.narrow(request),
    }
}

/// Applies `Build::ptx` to archs in order.
pub fn add_ptx(archs: &mut [Arch]) {
    if let Some(Arch::Nvidia(newest)) = archs.last_mut() {
        newest.add_ptx();
    }
}

/// Resolves the argument of `only_archs`, if it was called.
pub fn filter(options: &FileOptions, env: &Env) -> Result<Option<Filter>> {
    let Some(words) = &options.only_archs else {
        return Ok(None);
    };
    let list = List::joined(Origin::OnlyArchs, words);
    // A script that picks from `get_archs` can end up with none.
    let items = match list.words().next() {
        Some(_) => Tables::read(env, package_dir(env)?)?.expand(&list)?,
        None => Vec::new(),
    };
    Filter::new(items).map(Some)
}

/// Returns the error for a missing toolchain if it is missing, and otherwise `error`. So a script for
/// which the GPU is optional has one kind to test for, whatever else a machine lacks.
pub fn blame_missing_toolchain(error: Error, options: &Options, env: &Env) -> Error {
    let Ok(package) = package_dir(env) else {
        return error;
    };
    let named = options.selection.named_platform(env).ok().flatten();
    let listed = || Some(select(options, env).ok()?.1.ok()?.platform);
    let platform = (named.or_else(listed))
        .or_else(|| installed_platform(env))
        .unwrap_or_default();
    let missing = match platform {
        _ if matches!(error.kind(), ErrorKind::Toolchain | ErrorKind::Unsupported) => None,
        // A pack needs no compiler.
        Platform::Amd if package.join(pack::FOLDER).is_dir() => Runtime::find(env).err(),
        _ => Toolchain::find(env, platform).err(),
    };
    match missing {
        Some(missing) => missing.reword(|text| format!("{text}\nalso, {}", error.message())),
        None => error,
    }
}

fn installed_platform(env: &Env) -> Option<Platform> {
    let mut platforms = [Platform::Amd, Platform::Nvidia].into_iter();
    platforms.find(|&platform| Toolchain::find(env, platform).is_ok())
}

fn package_dir(env: &Env) -> Result<&Utf8Path> {
    Ok(env.cargo("CARGO_MANIFEST_DIR")?.into())
}

/// Adds advice to the error for having no archs, if the crate has packs. A published crate has lost
/// its workspace's arch list, and its users cannot edit its manifest.
fn mention_packs(error: Error, package: &Utf8Path) -> Error {
    if !package.join(pack::FOLDER).is_dir() {
        return error;
    }
    error.help(
        "for all the archs of its prebuilt kernels, set `HIP_ARCHS=all HIP_BUILD_PREBUILT=require`",
    )
}
