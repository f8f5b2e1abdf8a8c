//! The NVIDIA back end: nvcc for each file, and one device link.

mod compile;
mod host;
mod link;
mod nvcc;

use compile::Compiled;
use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::discovery::{Cuda, Tools};
use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::{Error, ErrorKind, Result};
use nvcc::Nvcc;

use crate::config::Packs;
use crate::config::options::Output;
use crate::groups::{Cause, Constraints, Program, Strategy};
use crate::ids::UnitId;
use crate::linking;
use crate::linking::markers::{self, Sharing};
use crate::object::archive::Member;
use crate::session::{Built, Content, GroupLayout, Keep, Session};

pub fn build(session: &mut Session) -> Result<Built> {
    let config = session.config;
    let cuda = Cuda::find(&config.env)?;
    let archs = (config.archs.as_ref()).map_or(Ok(Vec::new()), |request| cuda.narrow(request))?;
    let nvidia_archs: Vec<NvidiaArch> = archs.iter().filter_map(Arch::as_nvidia).cloned().collect();
    check_supported(session, &nvidia_archs)?;
    session.report.compiler = cuda.version_line()?;
    let nvcc = Nvcc::probe(session, &cuda, &nvidia_archs)?;
    let compiled = compile::all(session, &nvcc)?;
    // A device library of functions alone needs no arch list, since its users compile it again for
    // theirs. Only kernels and device variables make a missing list an error.
    if needs_archs(&compiled.program) {
        config.request()?;
    }
    let (content, layout) = link_and_register(session, &cuda, &nvcc, &compiled)?;
    Ok(Built {
        content,
        archs,
        runtime_folders: vec![cuda.libraries],
        // Without `static=`, the static runtime is left to the final link, so that a program has only
        // one. `static:-bundle` would do that too, but rustc refuses it twice from one build script.
        runtime_libraries: Cuda::RUNTIME_LIBRARIES.map(str::to_owned).to_vec(),
        layout,
    })
}

fn link_and_register(
    session: &mut Session,
    cuda: &Cuda,
    nvcc: &Nvcc,
    compiled: &Compiled,
) -> Result<(Content, GroupLayout)> {
    let (config, program) = (session.config, &compiled.program);
    let rdc = config.library.flags.rdc;
    let strategy = if rdc {
        Strategy::Whole(Cause::GroupsOff)
    } else {
        Strategy::PerFile
    };
    // Every object that nvcc makes has registration code.
    let registering: Vec<UnitId> = program.own_units().collect();
    let host = Constraints {
        registering: registering.clone(),
        ..Constraints::default()
    };
    let grouping = linking::group(session, program, strategy, &host, None)?;
    session.report.groups = linking::describe(program, &grouping);
    let layout = linking::layout(program, &grouping, &registering);
    let markers = markers::member(session, program, &grouping, &Sharing::default())?;
    let mut members = foreign_members(session)?;
    // Without relocatable device code, each compile has linked its own file.
    let group = grouping.values().next().filter(|_| rdc);
    let inputs = link::inputs(session, compiled, group, &members)?;
    if let Some(mut keep) = Keep::start(config)? {
        compiled.keep(&mut keep)?;
        link::keep(session, &mut keep, nvcc, &inputs)?;
        keep.finish()?;
    }
    if inputs.is_empty() {
        members.extend(host::unlinked_members(compiled)?);
        return Ok((Content::Archive(members), layout));
    }
    let linked = link::run(session, nvcc, inputs)
        .map_err(|error| linking::explain_undefined(session, program, error))?;
    if config.output == Output::Module {
        return Ok((Content::Module(linked), layout));
    }
    members.extend(host::linked_members(
        session, cuda, compiled, group, &linked,
    )?);
    members.extend(markers);
    Ok((Content::Archive(members), layout))
}

/// Whether the library's own files have or use a kernel, or a variable that the host can reach.
fn needs_archs(program: &Program) -> bool {
    (program
        .own_units()
        .flat_map(|unit| program.interfaces(unit)))
    .flat_map(|interface| &interface.symbols)
    .any(|symbol| matches!(symbol.kind, Kind::Kernel | Kind::HostVisible))
}

fn foreign_members(session: &Session) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for path in &session.config.library.archives {
        let of_file = session.own().read_archive(path)?;
        members.extend(of_file.into_iter().map(|(_, member)| member));
    }
    Ok(members)
}

/// Refuses the options that only the AMD back end has.
fn check_supported(session: &mut Session, archs: &[NvidiaArch]) -> Result<()> {
    let config = session.config;
    if let Some(launcher) = &config.launcher {
        session.warnings.add(&format!(
            "nvcc is not run through `{launcher}`; `HIP_BUILD_CACHE` shares its results"
        ));
    }
    let imports_archives = session
        .imports()
        .any(|import| !import.library.archives.is_empty());
    let (what, remedy) = if matches!(config.packs, Packs::Require | Packs::Write(_)) {
        (
            "prebuilt packs",
            "compile from source, or ship programs made by `cargo hip package`",
        )
    } else if config.exported_kernels.is_some() {
        (
            "`export_kernels`",
            "give the module only the files of those kernels",
        )
    } else if config.output == Output::Module && !archs.iter().all(NvidiaArch::has_machine_code) {
        (
            "a module of PTX alone",
            "list real archs such as `sm_90`: PTX cannot be linked ahead of time",
        )
    } else if imports_archives {
        (
            "a device library that has a `device_archive`",
            "add the archive in the crate whose kernels call it",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(
        ErrorKind::Unsupported,
        format!("the NVIDIA platform does not support {what}"),
    )
    .help(remedy))
}
