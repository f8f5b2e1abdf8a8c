//! The AMD back end: clang for each file and pass, lld for each group and arch.

mod abi;
mod compile;
mod compress;
mod device_variables;
mod embed;
mod flags;
mod foreign;
mod host_members;
mod host_object;
mod intermediates;
mod link;
mod linked;
mod ordering;
mod passes;
mod plan;
mod preamble;
mod prebuilt;
mod precompile;
mod probe;
mod registration;

use hip_toolchain::arch::{Arch, TargetId};
use hip_toolchain::discovery::{Rocm, Runtime, Tools, faults};
use hip_toolchain::{Error, ErrorKind, Result};
use linked::Linked;

use super::{Built, Content, Session};
use crate::config::Config;
use crate::config::options::Output;

pub fn build(session: &mut Session) -> Result<Built> {
    let config = session.config;
    let rocm = Rocm::find(&config.env);
    let runtime = Runtime::find(&config.env);
    if let Ok(rocm) = &rocm {
        // Editors need it for a module and beside a pack too, where no host pass runs.
        session.report.host_command = flags::host(rocm, &config.target, session.own()).words();
    }
    let (archs, linked) = match prebuilt::take(session, &rocm, runtime.as_ref().ok())? {
        Some((archs, linked)) => {
            if let Ok(rocm) = &rocm {
                check_limits(config, &archs, rocm, &runtime)?;
            }
            (archs, linked)
        }
        None => {
            let rocm = rocm
                .as_ref()
                .map_err(|error| prebuilt::with_reason(session, error.clone()))?;
            let archs = supported_archs(config, rocm)?;
            check_limits(config, &archs, rocm, &runtime)?;
            let installed = runtime.as_ref().ok().and_then(|runtime| runtime.version);
            if let Some(warning) = installed
                .and_then(|version| faults::foresee_link_failure(rocm.hip_version, version))
            {
                session.warnings.add(&warning);
            }
            let linked = from_source(session, rocm, &archs)?;
            prebuilt::write(session, &archs, &linked, runtime.as_ref().ok())?;
            (archs, linked)
        }
    };
    let runtime = match runtime {
        _ if config.output == Output::Module => None,
        // The target's runtime may be in a sysroot that only the linker knows.
        Err(_) if config.target.is_cross => None,
        runtime => Some(runtime?),
    };
    session.report.runtime = runtime.as_ref().map(|runtime| runtime.path.clone());
    let library_folder = runtime.map(|runtime| runtime.folder_to_link_from(&config.work_dir()));
    Ok(Built {
        residents: linked.residents.clone(),
        content: assemble(session, rocm.as_ref().ok(), &archs, linked)?,
        archs: archs.into_iter().map(Arch::Amd).collect(),
        library_folders: Vec::from_iter(library_folder.transpose()?),
        libraries: vec!["dylib=amdhip64".to_owned()],
    })
}

/// Asking the compiler costs a process, so a list of archs named outright is simply tried.
fn supported_archs(config: &Config, rocm: &Rocm) -> Result<Vec<TargetId>> {
    let archs = match &config.archs {
        Ok(request) if request.wanted.iter().all(|wanted| wanted.outright) => request
            .wanted
            .iter()
            .map(|wanted| wanted.arch.clone())
            .collect(),
        Ok(request) => rocm.narrow(request)?,
        Err(_) => Vec::new(),
    };
    Ok(archs.iter().filter_map(Arch::as_amd).cloned().collect())
}

fn check_limits(
    config: &Config,
    archs: &[TargetId],
    rocm: &Rocm,
    runtime: &Result<Runtime>,
) -> Result<()> {
    embed::check_table(archs)?;
    if config.compress {
        let installed = runtime.as_ref().ok().and_then(|runtime| runtime.version);
        compress::check_runtime(installed.unwrap_or(rocm.hip_version), archs)?;
    }
    Ok(())
}

fn from_source(session: &mut Session, rocm: &Rocm, archs: &[TargetId]) -> Result<Linked> {
    plan::compile_and_link(session, rocm, archs, None).map_err(|error| {
        match &session.config.archs {
            // If the driver refused, an arch that it lacks is the likeliest cause.
            Ok(request) if error.kind() == ErrorKind::Toolchain => {
                let lacking = rocm.narrow(request).err();
                lacking
                    .filter(|lacking| lacking.kind() == ErrorKind::Arch)
                    .unwrap_or(error)
            }
            _ => error,
        }
    })
}

fn assemble(
    session: &mut Session,
    rocm: Option<&Rocm>,
    archs: &[TargetId],
    linked: Linked,
) -> Result<Content> {
    let config = session.config;
    let is_module = config.output == Output::Module;
    let (mut names, mut units, mut bundles) = (Vec::new(), Vec::new(), Vec::new());
    for image in linked
        .images
        .into_iter()
        .filter(|image| is_module || !image.units.is_empty())
    {
        bundles.push(embed::bundle(&image, archs));
        names.push(image.name);
        units.push(image.units);
    }
    match rocm {
        Some(rocm) if config.compress => {
            bundles = compress::all(session, rocm, names, bundles)?;
            embed::check_size(
                session,
                bundles.iter().map(|bundle| bundle.len() as u64).sum(),
            )?;
        }
        None if config.compress => drop(
            session
                .warnings
                .add("the prebuilt kernels are not compressed: that takes a HIP toolchain"),
        ),
        _ => {}
    }
    if is_module {
        return bundles.pop().map(Content::Module).ok_or_else(|| {
            Error::new(ErrorKind::Config, "the module has no kernel")
                .help("add a file that defines a `__global__` function")
        });
    }
    let mut members = linked.members;
    members.extend(
        units
            .iter()
            .zip(bundles)
            .map(|(units, bundle)| embed::member(config, units, &bundle)),
    );
    Ok(Content::Archive(members))
}
