//! The AMD back end: clang for each file and pass, lld for each link group and arch.
//!
//! ```text
//! driver/ ─ pch/ ─ compile/ ─┬─ bitcode ─ groups/ ─ link/ ─ bundles ─┬─ host/ ─ archive
//!                            └─ host objects ────────────────────────┘
//! ```
//!
//! | To change | Go to |
//! |---|---|
//! | The flags of a pass or of lld, and what their keys hold | `driver/` |
//! | Which headers are precompiled, how, and when that is unsafe | `pch/` |
//! | How a file is compiled or a foreign object read, and what stands in for one that is left out | `compile/` |
//! | Which files link together | `crate::groups` |
//! | What both back ends need around a link: limits on groups, sharing between crates, errors | `crate::linking` |
//! | The device link, and bundles | `link/` |
//! | Registration, and edits of host objects | `host/` |
//! | The check that bundles hold what host code registers | `check.rs` |
//! | The passes that bindings need | `signatures/` |
//! | Whether a prebuilt pack fits | `crate::prebuilt` |

mod check;
mod compile;
mod driver;
mod host;
mod install;
mod link;
mod pch;
#[cfg(feature = "bindings")]
pub mod signatures;

use compile::{Compiles, DeviceCode};
use driver::Commands;
pub use driver::trial;
use hip_toolchain::arch::{Arch, TargetId};
use hip_toolchain::discovery::{Rocm, Tools};
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};
use install::Install;
use link::Links;

use crate::groups::Constraints;
use crate::ids::FlagSetId;
use crate::linking::{self, Linked, instances, limited, markers};
use crate::object::elf::Binding;
use crate::prebuilt::{self, HeadersRead, Miss, Obstacle, Offer, Unpacked};
use crate::session::{Built, Content, GroupLayout, Keep, Module, Session, Splitting};

pub fn build(session: &mut Session) -> Result<Built> {
    let config = session.config;
    let install = Install::find(config);
    if let Ok(rocm) = &install.rocm {
        // Editors need these commands even where no host pass runs: for a module, or with a pack.
        driver::report_host_commands(session, rocm);
    }
    let (archs, linked) = match from_pack(session, &install)? {
        Some(Unpacked { archs, linked }) => {
            install.check_limits(config, &archs)?;
            (archs, linked)
        }
        None => from_source(session, &install)?,
    };
    let linked_runtime = install.runtime_to_link(config)?;
    session.report.runtime = linked_runtime.map(|runtime| runtime.path.clone());
    // A module's crate may link the runtime and other libraries by itself.
    let (runtime, mut runtime_folders) = (install.runtime(), Vec::new());
    if let Some(runtime) = runtime {
        runtime_folders.push(runtime.folder_to_link_from(&config.work_dir())?);
        runtime_folders.push(runtime.folder().to_owned());
        runtime_folders.dedup();
    }
    let mut built = Built {
        layout: linked.layout.clone(),
        signatures: linked.signatures.clone(),
        content: bundle_and_embed(session, &install, linked)?,
        archs: archs.into_iter().map(Arch::Amd).collect_vec(),
        runtime_folders,
        run_path: runtime.map(|runtime| runtime.folder().to_owned()),
        runtime_libraries: vec!["dylib=amdhip64".to_owned()],
    };
    std::mem::take(&mut session.host_runtimes).add_to(&mut built);
    Ok(built)
}

fn from_source(session: &mut Session, install: &Install) -> Result<(Vec<TargetId>, Linked)> {
    let config = session.config;
    let rocm =
        (install.rocm.as_ref()).map_err(|error| prebuilt::mention_miss(session, error.clone()))?;
    let archs = install::supported_archs(config, rocm)?;
    install.check_limits(config, &archs)?;
    install.warn_of_old_runtime(session);
    let (linked, headers) = compile_and_link(session, rocm, &archs, None)
        .map_err(|error| install::blame_unsupported_arch(config, rocm, error))?;
    prebuilt::write(session, &archs, &linked, &headers, install.runtime())?;
    Ok((archs, linked))
}

/// With `packed`, only device code is compiled: the host objects exist, and expect that layout.
fn compile_and_link(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    packed: Option<&Linked>,
) -> Result<(Linked, HeadersRead)> {
    let prebuilt = packed.map(|packed| &packed.layout);
    let with_host = packed.is_none() && !session.config.output.is_device_only();
    let mut commands = driver::probe(session, rocm, archs, with_host)?;
    let mut compiles = compile::start(session, rocm, &commands)?;
    let members = packed.map_or(&[][..], |packed| &packed.members);
    let device = compiles.wait_for_device_code(session, &commands, members)?;
    link::match_foreign_abi(session, &mut commands, &device)?;
    #[cfg(feature = "bindings")]
    let pending = signatures::start(session, rocm, &commands, &mut compiles.plans, Some(&device))?;
    let linked = link_and_register(session, rocm, &commands, &mut compiles, &device, prebuilt)
        .map_err(|error| {
            let suspects = pch::suspects(&device.program, session.report, error.message());
            session.suspects.extend(suspects);
            linking::explain_undefined(session, &device.program, error)
        })?;
    #[cfg(feature = "bindings")]
    let linked = Linked {
        signatures: pending.finish(
            session,
            &mut compiles.plans,
            &packed.unwrap_or(&linked).members,
        )?,
        ..linked
    };
    Ok((linked, compiles.headers_read(&commands)))
}

fn link_and_register(
    session: &mut Session,
    rocm: &Rocm,
    commands: &Commands,
    compiles: &mut Compiles,
    device: &DeviceCode,
    prebuilt: Option<&GroupLayout>,
) -> Result<Linked> {
    let program = &device.program;
    // Links start while host passes still run, since device code nearly always shows which units
    // need a bundle.
    let start_links = |session: &mut Session, needs: &Constraints| -> Result<Links> {
        let links = Links::start(session, commands, device, needs, prebuilt)?;
        if links.is_split {
            session.splitting = Splitting::Tried;
        }
        Ok(links)
    };
    // Clang would stop at an error of a host pass, so that goes before any of a link.
    if session.splitting != Splitting::Untried || !session.suspects.is_empty() {
        compiles.wait_for_host_passes(session)?;
    }
    let mut links = start_links(session, &Constraints::default())
        .or_else(|error| compiles.wait_for_host_passes(session).and(Err(error)))?;
    let host = match &commands.hosts[FlagSetId::OWN] {
        Some(pass) => {
            let objects = compiles.wait_for_host_objects(session)?;
            host::add_registration(session, rocm, pass, program, &device.merged, objects)?
        }
        None => host::without_objects(program, prebuilt),
    };
    if !host.needs.suit(&links.grouping) {
        // A device library may get this far without an arch list, but a bundle needs one.
        session.config.request()?;
        links.wait(session)?;
        links = start_links(session, &host.needs)?;
    }
    let (sharing, layout, code_objects, images) = loop {
        let sharing = link::narrow(session, commands, device, &host.needs, &mut links.grouping)?;
        session.report.groups = linking::describe(program, &links.grouping);
        let layout = linking::layout(program, &links.grouping, &host.needs.registering);
        let code_objects = links.wait(session)?;
        let images = links.images(session, commands, program, &layout, &code_objects)?;
        let missing = check::find_missing(commands, &links.grouping, &images, &host)?;
        if !links.is_split || !check::needs_whole_link(session, commands, program, &host, &missing)
        {
            check::warn(session, commands, program, &host, &missing)?;
            break (sharing, layout, code_objects, images);
        }
        session.splitting = Splitting::HasFailed;
        links = start_links(session, &host.needs)?;
    };
    if let Some(mut keep) = Keep::start(session.config)? {
        compiles.keep(session, &mut keep, commands, device)?;
        links.keep(session, &mut keep, commands, program, &code_objects)?;
        keep.finish()?;
    }
    let mut members = host.members;
    limited::separate(session, program, &mut members, &|unit, object| {
        Ok(host::registered_names(object, &unit.cuid)?.unwrap_or_default())
    })?;
    instances::separate(session, program, &links.grouping, &mut members)?;
    members.append(&mut compiles.plain_members);
    members.push_all(markers::member(
        session,
        program,
        &links.grouping,
        &sharing,
    )?);
    host::add_builtins(session, rocm, &mut members)?;
    Ok(Linked {
        members,
        images,
        layout,
        compiler: commands.version.clone(),
        signatures: Vec::new(),
    })
}

/// Returns `None` if everything has to be compiled.
fn from_pack(session: &mut Session, install: &Install) -> Result<Option<Unpacked>> {
    let buildable = || install.buildable_archs(session.config);
    let miss = match (
        prebuilt::look_up(session, install.runtime(), &buildable)?,
        &install.rocm,
    ) {
        (Offer::None, _) => return Ok(None),
        (Offer::Complete(unpacked), _) => {
            prebuilt::report_use(session, &unpacked, &[]);
            return Ok(Some(unpacked));
        }
        (Offer::Partial(mut unpacked, lack), Ok(rocm)) => {
            let Some(obstacle) = add_archs(session, rocm, &lack.missing, &mut unpacked.linked)?
            else {
                prebuilt::report_use(session, &unpacked, &lack.missing);
                return Ok(Some(unpacked));
            };
            Miss::Archs(lack, Some(obstacle))
        }
        (Offer::Partial(_, lack), Err(_)) => Miss::Archs(lack, None),
        (Offer::Unusable(miss), _) => miss,
    };
    prebuilt::report_miss(session, &miss).map(|()| None)
}

/// Compiles the device code of further archs for a pack's host objects, or returns why it would
/// not fit them.
fn add_archs(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    packed: &mut Linked,
) -> Result<Option<Obstacle>> {
    // Host and device passes must agree on the names of lambdas and file-local kernels.
    if rocm.version_line()? != packed.compiler {
        return Ok(Some(Obstacle::OtherCompiler(packed.compiler.clone())));
    }
    let (added, _) = compile_and_link(session, rocm, archs, Some(packed))?;
    if added.layout.groups != packed.layout.groups {
        return Ok(Some(Obstacle::OtherGroups));
    }
    packed.signatures.extend(added.signatures);
    for (image, added) in packed.images.iter_mut().zip(added.images) {
        image.code_objects.extend(added.code_objects);
    }
    Ok(None)
}

fn bundle_and_embed(session: &mut Session, install: &Install, linked: Linked) -> Result<Content> {
    let config = session.config;
    let is_device_only = config.output.is_device_only();
    let (mut members, mut images) = (linked.members, linked.images);
    // In a library, the runtime never learns of an image that no host code registers.
    images.retain(|image| is_device_only || !image.registered_by.is_empty());
    let bundles = link::bundle_all(session, install.rocm.as_ref().ok(), images)?;
    if is_device_only {
        let library = &config.library;
        let is_limited = library.sources.len() < config.sources.len()
            || (library.sources.iter()).any(|it| library.filters_of(it).next().is_some());
        if bundles.is_empty() && !is_limited {
            return Err(Error::new(ErrorKind::Config, "the module has no kernel")
                .help("add a file that defines a `__global__` function"));
        }
        let mut modules = Vec::new();
        for bundle in bundles {
            let has_code = !bundle.archs.is_empty();
            modules.push(Module {
                bytes: if has_code { bundle.bytes } else { Vec::new() },
                archs: bundle.archs.into_iter().map(Arch::Amd).collect_vec(),
                ptx: None,
            });
        }
        return Ok(Content::Modules(modules));
    }
    for bundle in bundles {
        let binding = |cuid: &str| match markers::is_optional(&members, cuid) {
            true => Binding::Weak,
            false => linking::device_code_binding(config),
        };
        let machine = config.target.elf_machine;
        let member = host::embed(machine, &binding, &bundle.registered_by, &bundle.bytes);
        members.push(member);
    }
    Ok(Content::Archive(members))
}
