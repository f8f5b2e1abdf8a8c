//! Prebuilt packs: says what a package's pack has and lacks for a build, and writes packs.
//!
//! Nothing here compiles. The back end decides whether to compile what a pack lacks.

mod contents;
pub mod format;
mod miss;
mod settings;
mod sources;

pub use contents::write;
use format::Pack;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Runtime;
use hip_toolchain::format::pack;
use hip_toolchain::report::PackUse;
use hip_toolchain::support::{CollectVec, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};
use miss::list;
pub use miss::{Lack, Miss, Obstacle};
pub use sources::HeadersRead;

use crate::config::{Config, Packs};
use crate::linking::Linked;
use crate::session::Session;

/// What a package's pack can do for a build.
pub enum Offer {
    /// The package has no packs, or the build is not to use them.
    None,
    Unusable(Miss),
    /// The pack has every arch of the build.
    Complete(Unpacked),
    /// The pack has the host code and some of the archs.
    Partial(Unpacked, Lack),
}

pub struct Unpacked {
    /// All archs of the build, whether or not the pack has them.
    pub archs: Vec<TargetId>,
    pub linked: Linked,
}

/// Reads the pack for this library, target and profile, and compares it with the build.
///
/// `buildable` returns the requested archs that this machine could compile.
pub fn look_up(
    session: &Session,
    runtime: Option<&Runtime>,
    buildable: &dyn Fn() -> Vec<TargetId>,
) -> Result<Offer> {
    let config = session.config;
    if !matches!(config.packs, Packs::Auto | Packs::Require) {
        return Ok(Offer::None);
    }
    let folder = config.library.roots.package().join(pack::FOLDER);
    let path = folder.join(settings::file_name(config));
    config.env.watch(&path);
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(_) if config.packs == Packs::Auto && !folder.exists() => return Ok(Offer::None),
        Err(_) => return Ok(Offer::Unusable(Miss::NoFile)),
    };
    let pack = match Pack::read(&bytes) {
        Ok(pack) => pack,
        Err(error) => return Ok(Offer::Unusable(Miss::Unreadable(error))),
    };
    if let Err(miss) = settings::check(session, &pack.index, runtime) {
        return Ok(Offer::Unusable(miss));
    }
    let buildable = match config.packs {
        Packs::Auto => buildable(),
        _ => Vec::new(),
    };
    offer_archs(config, &pack, &buildable)
}

fn offer_archs(config: &Config, pack: &Pack, buildable: &[TargetId]) -> Result<Offer> {
    let names = pack.index.archs.iter().map(|(name, _)| name);
    let held = names.filter_map(|name| name.parse().ok()).collect_vec();
    let archs = choose_archs(config, &held, buildable);
    let (served, missing): (Vec<TargetId>, Vec<TargetId>) =
        archs.iter().cloned().partition(|arch| held.contains(arch));
    let unpacked = match contents::unpack(pack, &served) {
        Ok(linked) => Unpacked { archs, linked },
        Err(error) => return Ok(Offer::Unusable(Miss::Unreadable(error))),
    };
    if missing.is_empty() && (!served.is_empty() || unpacked.linked.images.is_empty()) {
        return Ok(Offer::Complete(unpacked));
    }
    let lack = Lack {
        held,
        missing,
        list_origin: config.request()?.origin.clone(),
    };
    Ok(if served.is_empty() || config.packs == Packs::Require {
        Offer::Unusable(Miss::Archs(lack, None))
    } else {
        Offer::Partial(unpacked, lack)
    })
}

/// The archs to build for. A requested arch that is neither in the pack nor buildable is replaced by
/// what the pack has for the same GPUs. If the pack has nothing, an arch that the list names
/// outright stays, and one that only a family brought in is dropped.
fn choose_archs(config: &Config, held: &[TargetId], buildable: &[TargetId]) -> Vec<TargetId> {
    let mut archs = SortedSet::new();
    for wanted in config
        .archs
        .as_ref()
        .map_or(&[][..], |request| &request.wanted)
    {
        let (Some(arch), required) = (wanted.arch.as_amd(), wanted.required) else {
            continue;
        };
        let is_available = held.contains(arch) || buildable.contains(arch);
        let can_replace = |packed: &&TargetId| {
            if required {
                packed.covers(arch)
            } else {
                packed.processor() == arch.processor()
            }
        };
        let replacements = held.iter().filter(can_replace).collect_vec();
        if is_available || required && replacements.is_empty() {
            archs.insert(arch);
        } else {
            archs.extend(replacements);
        }
    }
    archs.into_iter().cloned().collect_vec()
}

/// Reports that the build used the pack, and compiled only the device code for `compiled`.
pub fn report_use(session: &mut Session, unpacked: &Unpacked, compiled: &[TargetId]) {
    session
        .report
        .compiler
        .clone_from(&unpacked.linked.compiler);
    let served = unpacked
        .archs
        .iter()
        .filter(|arch| !compiled.contains(arch));
    session.report.prebuilt = Some(match compiled {
        [] => PackUse::Complete,
        _ => PackUse::Incomplete(format!(
            "used for {}; compiled {} from source",
            list(served),
            list(compiled)
        )),
    });
}

/// Reports why the build cannot use the pack. Fails if the build is required to.
pub fn report_miss(session: &mut Session, miss: &Miss) -> Result<()> {
    let config = session.config;
    let reason = miss.describe(&format!("{}/{}", pack::FOLDER, settings::file_name(config)));
    session.report.prebuilt = Some(PackUse::Incomplete(reason.clone()));
    if config.packs == Packs::Require {
        let message = format!("`HIP_BUILD_PREBUILT` is `require`, but {reason}");
        return Err(Error::new(ErrorKind::Prebuilt, message).help(
            "unset it to compile from source, or have the crate's author run `cargo hip prebuild`",
        ));
    }
    session
        .warnings
        .add(&format!("compiling from source, since {reason}"));
    Ok(())
}

/// Adds what [`report_miss`] reported, if anything, to the error of a machine without a compiler.
pub fn mention_miss(session: &Session, error: Error) -> Error {
    let Some(PackUse::Incomplete(reason)) = &session.report.prebuilt else {
        return error;
    };
    let miss = format!("this crate has prebuilt kernels, but {reason}");
    error.reword(|cause| format!("{miss}\nit cannot be compiled either: {cause}"))
}
