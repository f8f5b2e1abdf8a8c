//! Takes a library from a prebuilt pack, or writes one.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::linked::{Image, Linked};
use super::plan;
use crate::backend::session::Party;
use crate::backend::{Residents, Session};
use crate::engine::inputs::{Fact, InputSet, Stale};
use crate::engine::report::PACK_USED;
use crate::error::{Error, ErrorKind, Result};
use crate::format::archive::Member;
use crate::format::pack::{self, Index, Pack};
use crate::resolve::arch::TargetId;
use crate::resolve::config::{Config, Packs};
use crate::resolve::options::Output;
use crate::resolve::toolchain::{Rocm, Runtime};
use crate::support::digest::Digest;
use crate::support::files;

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
    session.report.prebuilt = Some(reason.clone());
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
    match &session.report.prebuilt {
        Some(reason) => error.help(format!("this crate has prebuilt kernels, but {reason}")),
        None => error,
    }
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
    let is_packed = |arch: &TargetId| {
        pack.index
            .archs
            .iter()
            .any(|(name, _)| *name == arch.to_string())
    };
    let wanted = config.archs.iter().flat_map(|request| &request.wanted);
    let wanted = wanted.filter_map(|wanted| Some((wanted.arch.as_amd()?, wanted.outright)));
    // Of a family, take the members that the pack has or that the toolchain can add.
    let buildable = match rocm {
        Ok(rocm) if config.packs == Packs::Auto => {
            super::supported_archs(config, rocm).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    let archs: Vec<TargetId> = wanted
        .filter(|(arch, outright)| *outright || is_packed(arch) || buildable.contains(arch))
        .map(|(arch, _)| arch.clone())
        .collect();
    let (packed, missing): (Vec<TargetId>, Vec<TargetId>) =
        archs.iter().cloned().partition(is_packed);
    let mut linked = match unpack(&pack, &packed) {
        Ok(linked) => linked,
        Err(error) => return Ok(Err(error.to_string())),
    };
    if missing.is_empty() && (!packed.is_empty() || linked.images.is_empty()) {
        session.report.prebuilt = Some(PACK_USED.to_owned());
        session.report.compiler.clone_from(&linked.compiler);
        return Ok(Ok((archs, linked)));
    }
    let held = list(pack.index.archs.iter().map(|(name, _)| name));
    let lack = format!(
        "it holds {held}, not {}",
        if missing.is_empty() {
            "any arch of the list".to_owned()
        } else {
            list(&missing)
        }
    );
    let (Ok(rocm), Packs::Auto, false) = (rocm, &config.packs, packed.is_empty()) else {
        return Ok(Err(lack));
    };
    if let Err(reason) = add_archs(session, rocm, &missing, &mut linked)? {
        return Ok(Err(format!("{lack}, and {reason}")));
    }
    session.report.prebuilt = Some(format!(
        "used for {}; compiled {} from source",
        list(&packed),
        list(&missing)
    ));
    Ok(Ok((archs, linked)))
}

/// Compiles only the device code of further archs, for the pack's host objects.
fn add_archs(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    linked: &mut Linked,
) -> Result<Result<(), Stale>> {
    // Host and device passes must agree on the names of lambdas and file-local kernels.
    if super::version_line(rocm)? != linked.compiler {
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

fn check(session: &Session, index: &Index, runtime: Option<&Runtime>) -> Result<(), Stale> {
    if session.config.keep {
        return Err("it has no intermediates for `HIP_BUILD_KEEP`".to_owned());
    }
    let now = settings(session);
    if let Some(((name, is), (_, was))) = now
        .iter()
        .zip(&index.settings)
        .find(|(now, then)| now != then)
    {
        return Err(format!("{name} changed from [{was}] to [{is}]"));
    }
    if now.len() != index.settings.len() || index.inputs.len() != session.parties.len() {
        return Err("the crate's device libraries changed".to_owned());
    }
    match (index.runtime_major, runtime_major(session.config, runtime)) {
        (Some(packed), Some(here)) if packed != here => {
            return Err(format!(
                "it is for version {packed} of the HIP runtime, and this machine has version {here}"
            ));
        }
        _ => {}
    }
    (session.parties.iter().zip(&index.inputs))
        .try_for_each(|(party, facts)| party.inputs.check_text(facts))
}

fn unpack(pack: &Pack, archs: &[TargetId]) -> Result<Linked> {
    let index = &pack.index;
    let image = |(name, units): &(String, Vec<String>)| Image {
        name: name.clone(),
        units: units.clone(),
        ..Image::default()
    };
    let mut images: Vec<Image> = index.bundles.iter().map(image).collect();
    for arch in archs.iter().map(TargetId::to_string) {
        for (image, code) in images
            .iter_mut()
            .zip(pack.code_objects(&arch)?.unwrap_or_default())
        {
            image.code.insert(arch.clone(), code);
        }
    }
    let members = index.members.iter().zip(pack.members()?);
    Ok(Linked {
        members: members
            .map(|((name, _), bytes)| Member {
                name: name.clone(),
                bytes,
            })
            .collect(),
        images,
        residents: Residents {
            groups: index.groups.clone(),
            registering: index.registering.clone(),
        },
        compiler: index.compiler.clone(),
        input_sets: Vec::new(),
    })
}

/// Writes a pack, if `cargo hip prebuild` has asked for one.
pub fn write(
    session: &Session,
    archs: &[TargetId],
    linked: &Linked,
    runtime: Option<&Runtime>,
) -> Result<()> {
    let config = session.config;
    let Packs::Write(folder) = &config.packs else {
        return Ok(());
    };
    let mut index = Index {
        settings: settings(session),
        inputs: session
            .parties
            .iter()
            .zip(&linked.input_sets)
            .map(|(party, sets)| facts(party, sets))
            .collect::<Result<_>>()?,
        runtime_major: runtime_major(config, runtime),
        compiler: linked.compiler.clone(),
        groups: linked.residents.groups.clone(),
        registering: linked.residents.registering.clone(),
        members: linked
            .members
            .iter()
            .map(|member| (member.name.replace(['/', '\\'], "_"), member.bytes.len()))
            .collect(),
        bundles: linked
            .images
            .iter()
            .map(|image| (image.name.clone(), image.units.clone()))
            .collect(),
        archs: Vec::new(),
    };
    let mut chunks = vec![
        linked
            .members
            .iter()
            .map(|member| &member.bytes[..])
            .collect::<Vec<_>>()
            .concat(),
    ];
    for arch in archs.iter().map(TargetId::to_string) {
        let code: Vec<&[u8]> = linked
            .images
            .iter()
            .map(|image| &image.code[&arch][..])
            .collect();
        chunks.push(code.concat());
        index
            .archs
            .push((arch, code.iter().map(|code| code.len()).collect()));
    }
    let path: Utf8PathBuf = folder.join(&config.library.package).join(file_name(config));
    files::write(&path, &pack::write(&index, &chunks)?)
}

/// Profiles differ for a pack only in whether they keep assertions.
fn file_name(config: &Config) -> String {
    let library = &config.library;
    let profile = if library
        .flags
        .defines
        .iter()
        .any(|define| define == "NDEBUG")
    {
        "release"
    } else {
        "debug"
    };
    format!(
        "{}.{}.{profile}.{}",
        library.name,
        config.target.triple,
        pack::EXTENSION
    )
}

fn runtime_major(config: &Config, runtime: Option<&Runtime>) -> Option<u32> {
    Some(
        runtime
            .filter(|_| config.output != Output::Module)?
            .version?
            .0,
    )
}

/// What must be equal for a pack to fit. Packs store this, so its wording and order are fixed.
fn settings(session: &Session) -> Vec<(String, String)> {
    let config = session.config;
    let mut settings = vec![
        ("the target".to_owned(), config.target.triple.clone()),
        (
            "the kind of output".to_owned(),
            format!("{:?}", config.output),
        ),
        (
            "the exported kernels".to_owned(),
            list(config.exported_kernels.iter().flatten()),
        ),
    ];
    for party in &session.parties {
        let (library, flags) = (party.library, &party.library.flags);
        let portable = |words: &[&[String]]| {
            list(
                words
                    .concat()
                    .iter()
                    .map(|word| library.roots.anonymize(word)),
            )
        };
        let switches = [
            ("rdc", flags.rdc),
            ("device_debug", flags.device_debug),
            ("fast_math", flags.fast_math),
        ];
        let of_library = [
            (
                "version",
                format!("{} {}", library.package, library.version),
            ),
            (
                "source files",
                portable(&[&library.sources, &library.archives]),
            ),
            ("include folders", portable(&[&library.includes])),
            ("C++ standard", flags.std.clone()),
            ("defines", list(&flags.defines)),
            ("flags", portable(&[&flags.inherited_common, &flags.common])),
            (
                "host flags",
                portable(&[&flags.inherited_host, &flags.host]),
            ),
            ("device flags", portable(&[&flags.device])),
            ("link flags", portable(&[&flags.link])),
            (
                "switches",
                list(switches.iter().filter(|(_, on)| *on).map(|(name, _)| name)),
            ),
            (
                "link groups",
                list(
                    party
                        .import
                        .iter()
                        .flat_map(|import| &import.groups)
                        .map(|ids| ids.join("+")),
                ),
            ),
        ];
        settings.extend(
            of_library.map(|(name, value)| (format!("the {name} of `{}`", library.name), value)),
        );
    }
    settings
}

/// The facts about a library's own files. Those about the toolchain would hold on no other machine.
fn facts(party: &Party, set_lists: &BTreeSet<Vec<Digest>>) -> Result<String> {
    let library = party.library;
    let mut facts = BTreeSet::new();
    for path in library.sources.iter().chain(&library.archives) {
        facts.insert(Fact::Content(
            library.roots.portable(path),
            party.source_digest(path)?,
        ));
    }
    let sets: BTreeSet<(bool, &Digest)> = set_lists
        .iter()
        .flat_map(|sets| sets.iter().enumerate())
        .map(|(at, set)| (at == 0, set))
        .collect();
    for (is_users, set) in sets {
        let text = party.inputs.cache.text(set).ok_or_else(|| {
            Error::new(ErrorKind::Io, "the cache was deleted during the build").help("build again")
        })?;
        facts.extend(
            text.lines()
                .filter_map(Fact::parse)
                .filter(|fact| match fact {
                    Fact::Content(..) => is_users,
                    Fact::Present(path) => is_users && !path.starts_with('/'),
                    Fact::Absent(path) => !path.starts_with('/'),
                    Fact::PackageAt(_) => false,
                }),
        );
    }
    Ok(InputSet::new(&facts).text.to_string())
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
