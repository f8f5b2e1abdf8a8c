//! Takes a library from a prebuilt pack, or writes one.

mod contents;
mod fit;
mod sources;

use std::collections::BTreeSet;

use contents::unpack;
pub use contents::write;
use fit::{check, file_name};
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::{Rocm, Runtime, Tools};
use hip_toolchain::format::pack::{
    Pack, {self},
};
use hip_toolchain::report::PackUse;
use hip_toolchain::{Error, ErrorKind, Result};

use super::linked::Linked;
use super::plan;
use crate::backend::Session;
use crate::config::{Config, Packs};
use crate::engine::inputs::Stale;

/// A library with the archs that it has.
type Served = (Vec<TargetId>, Linked);

/// Gives `None` if the build has to compile everything, and notes why.
pub fn take(
    session: &mut Session,
    rocm: &Result<Rocm>,
    runtime: Option<&Runtime>,
) -> Result<Option<Served>> {
    let config = session.config;
    if !matches!(config.packs, Packs::Auto | Packs::Require) {
        return Ok(None);
    }
    let folder = config.library.roots.package().join(pack::FOLDER);
    let name = file_name(config);
    config.env.watch(folder.join(&name));
    let reason = match std::fs::read(folder.join(&name)) {
        Ok(bytes) => match serve(session, &bytes, rocm, runtime)? {
            Ok(served) => return Ok(Some(served)),
            Err(reason) => format!("`{}/{name}` cannot be used: {reason}", pack::FOLDER),
        },
        Err(_) if config.packs == Packs::Auto && !folder.exists() => return Ok(None),
        Err(_) => format!(
            "there is no `{}/{name}` for this library, target and profile",
            pack::FOLDER
        ),
    };
    session.report.prebuilt = Some(PackUse::Incomplete(reason.clone()));
    if config.packs == Packs::Require {
        return Err(Error::new(
            ErrorKind::Prebuilt,
            format!("`HIP_BUILD_PREBUILT` is `require`, but {reason}"),
        )
        .help(
            "unset it to compile from source, or have the crate's author run `cargo hip prebuild`",
        ));
    }
    session
        .warnings
        .add(&format!("compiling from source, since {reason}"));
    Ok(None)
}

/// Tells a user without a compiler why the pack did not help.
pub fn with_reason(session: &Session, error: Error) -> Error {
    let Some(reason) = &session.report.prebuilt else {
        return error;
    };
    let miss = format!("this crate has prebuilt kernels, but {}", reason.as_str());
    error.reword(|lack| format!("{miss}\nit cannot be compiled either: {lack}"))
}

/// The outer error fails the build; the inner one is a miss.
fn serve(
    session: &mut Session,
    bytes: &[u8],
    rocm: &Result<Rocm>,
    runtime: Option<&Runtime>,
) -> Result<Result<Served, Stale>> {
    let config = session.config;
    let pack = match Pack::read(bytes)
        .map_err(|error| error.to_string())
        .and_then(|pack| check(session, &pack.index, runtime).map(|()| pack))
    {
        Ok(pack) => pack,
        Err(reason) => return Ok(Err(reason)),
    };
    let names = pack.index.archs.iter().map(|(name, _)| name);
    let held: Vec<TargetId> = names.filter_map(|name| name.parse().ok()).collect();
    let archs = wanted_archs(config, rocm, &held);
    let (packed, missing): (Vec<TargetId>, Vec<TargetId>) =
        archs.iter().cloned().partition(|arch| held.contains(arch));
    let mut linked = match unpack(&pack, &packed) {
        Ok(linked) => linked,
        Err(error) => return Ok(Err(error.to_string())),
    };
    if missing.is_empty() && (!packed.is_empty() || linked.images.is_empty()) {
        session.report.prebuilt = Some(PackUse::Complete);
        session.report.compiler.clone_from(&linked.compiler);
        return Ok(Ok((archs, linked)));
    }
    let origin = &config.request()?.origin;
    let lack = match &missing[..] {
        [] => format!("it holds {}, and no arch from {origin}", list(&held)),
        _ => format!("it holds {}, not {}", list(&held), list(&missing)),
    };
    let (Ok(rocm), Packs::Auto, false) = (rocm, &config.packs, packed.is_empty()) else {
        return Ok(Err(lack));
    };
    if let Err(reason) = add_archs(session, rocm, &missing, &mut linked)? {
        return Ok(Err(format!("{lack}, and {reason}")));
    }
    session.report.prebuilt = Some(PackUse::Incomplete(format!(
        "used for {}; compiled {} from source",
        list(&packed),
        list(&missing)
    )));
    Ok(Ok((archs, linked)))
}

/// Of a family, the members that the pack has or that the toolchain can add.
///
/// Where an arch cannot be compiled, what the pack has for its GPUs stands in.
fn wanted_archs(config: &Config, rocm: &Result<Rocm>, held: &[TargetId]) -> Vec<TargetId> {
    let wanted = config.archs.iter().flat_map(|request| &request.wanted);
    let wanted = wanted.filter_map(|wanted| Some((wanted.arch.as_amd()?, wanted.outright)));
    let buildable = match rocm {
        Ok(rocm) if config.packs == Packs::Auto => {
            super::supported_archs(config, rocm).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    let mut archs = BTreeSet::new();
    for (arch, outright) in wanted {
        let is_exact = held.contains(arch) || buildable.contains(arch);
        let stands_in = |packed: &&TargetId| {
            if outright {
                packed.covers(arch)
            } else {
                packed.processor() == arch.processor()
            }
        };
        let stand_ins: Vec<&TargetId> = held.iter().filter(stands_in).collect();
        if is_exact || outright && stand_ins.is_empty() {
            archs.insert(arch);
        } else {
            archs.extend(stand_ins);
        }
    }
    archs.into_iter().cloned().collect()
}

/// Compiles only the device code of further archs, for the pack's host objects.
fn add_archs(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    linked: &mut Linked,
) -> Result<Result<(), Stale>> {
    // Host and device passes must agree on the names of lambdas and file-local kernels.
    if rocm.version_line()? != linked.compiler {
        return Ok(Err(format!(
            "its host code is from another compiler ({})",
            linked.compiler
        )));
    }
    let more = plan::compile_and_link(session, rocm, archs, Some(&linked.residents))?;
    if more.residents.groups != linked.residents.groups {
        return Ok(Err("that needs other link groups".to_owned()));
    }
    for (image, more) in linked.images.iter_mut().zip(more.images) {
        image.code.extend(more.code);
    }
    Ok(Ok(()))
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
