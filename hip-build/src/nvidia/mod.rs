//! The NVIDIA back end: nvcc for each file, and one device link.

mod compile;
mod host;
mod input;
mod link;
mod modules;
mod nvcc;
mod runtime;
#[cfg(feature = "bindings")]
mod signatures;

use compile::{ALL_ARCHS, Compiled};
use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::discovery::{Cuda, Tools};
use hip_toolchain::format::bitcode::{Kind, Linkage};
use hip_toolchain::report::FallbackKind;
use hip_toolchain::support::{CollectVec, PushAll, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};
pub use nvcc::trial;
use nvcc::{Mode, Nvcc};

use crate::config::options::Output;
use crate::config::{Config, Packs, archs, sources};
use crate::groups::{self, Cause, Constraints, Program, Strategy, is_state};
use crate::linking;
use crate::linking::markers::{self, Sharing};
use crate::session::{Built, Content, GroupLayout, Keep, Module, Session};

pub fn build(session: &mut Session) -> Result<Built> {
    let config = session.config;
    let cuda = Cuda::find(&config.env)?;
    let nvcc = set_up(session, &cuda)?;
    let made = match is_each_alone(session, &nvcc.archs) {
        true => modules::one_for_each_source(session, &nvcc)
            .map(|modules| (Content::Modules(modules), GroupLayout::default())),
        false => compile_and_link(session, &cuda, &nvcc),
    };
    let (content, layout) = made.map_err(|error| blame_missing_hip(&cuda, error))?;
    let mut built = Built {
        content,
        archs: nvcc.archs.iter().cloned().map(Arch::Nvidia).collect_vec(),
        runtime_folders: Vec::new(),
        run_path: None,
        runtime_libraries: Vec::new(),
        layout,
        signatures: Vec::new(),
    };
    #[cfg(feature = "bindings")]
    if config.bindings {
        built.signatures = signatures::all(session, &nvcc)?;
    }
    runtime::add_to(&mut built, session, &cuda, &nvcc)?;
    Ok(built)
}

/// Returns the signatures for bindings without building anything.
#[cfg(feature = "bindings")]
pub fn signatures_alone(session: &mut Session) -> Result<Vec<String>> {
    let cuda = Cuda::find(&session.config.env)?;
    let nvcc = set_up(session, &cuda)?;
    signatures::all(session, &nvcc)
}

fn set_up<'a>(session: &mut Session, cuda: &'a Cuda) -> Result<Nvcc<'a>> {
    let config = session.config;
    let mut archs = (config.archs.as_ref()).map_or(Ok(Vec::new()), |it| cuda.narrow(it))?;
    if config.ptx {
        archs::add_ptx(&mut archs);
    }
    let archs = archs
        .iter()
        .filter_map(Arch::as_nvidia)
        .cloned()
        .collect_vec();
    check_supported(session, &archs)?;
    session.report.compiler = cuda.version_line()?;
    Nvcc::probe(session, cuda, archs)
}

/// Whether the output is a module for each source. A module of one file is made that way if it is to
/// have PTX, which a device link drops.
fn is_each_alone(session: &Session, archs: &[NvidiaArch]) -> bool {
    let Config {
        output, library, ..
    } = session.config;
    let is_lone = library.sources.len() <= 1 && library.archives.is_empty();
    let wants_ptx = archs.iter().any(NvidiaArch::has_ptx) && session.imports().next().is_none();
    *output == Output::Modules
        || *output == Output::Module && is_lone && (wants_ptx || !library.flags.rdc)
}

/// Plain CUDA needs no HIP headers, so their absence is the cause only once a source has asked for them.
fn blame_missing_hip(cuda: &Cuda, error: Error) -> Error {
    let is_about_hip = |line: &&str| line.contains("hip/") && line.contains("error");
    match (&cuda.hip, error.message().lines().find(is_about_hip)) {
        (Err(missing), Some(line)) if error.kind() == ErrorKind::Compile => {
            missing.clone().reword(|cause| format!("{cause}\n{line}"))
        }
        _ => error,
    }
}

fn compile_and_link(
    session: &mut Session,
    cuda: &Cuda,
    nvcc: &Nvcc,
) -> Result<(Content, GroupLayout)> {
    let config = session.config;
    let mode = match config.library.flags.rdc {
        true => Mode::Relocatable,
        false => Mode::Whole,
    };
    let compiled = compile::all(session, nvcc, mode)?;
    // A device library of functions alone needs no arch list, since its users compile it again for
    // theirs. Only kernels and device variables make a missing list an error.
    if needs_archs(&compiled.program) {
        config.request()?;
    }
    let Some(reason) = session.other_nvcc_mode.clone() else {
        let mut made = link_and_register(session, cuda, nvcc, &compiled).inspect_err(|error| {
            if error.kind() == ErrorKind::Link && can_do_without_rdc(config, &compiled) {
                session.other_nvcc_mode = Some(error.message().to_owned());
            }
        })?;
        if let (Content::Archive(members), Mode::Whole) = (&mut made.0, mode) {
            // Only relocatable code shows which of the symbols are device functions.
            if host::has_duplicates(members)? {
                let relocatable = compile::all(session, nvcc, Mode::Relocatable)?;
                host::allow_duplicate_functions(&relocatable.program, members)?;
            }
        }
        return Ok(made);
    };
    session.fall_back(FallbackKind::NotRelocatable, &config.library.name, reason);
    let whole = compile::all(session, nvcc, Mode::Whole)?;
    let (mut content, layout) = link_and_register(session, cuda, nvcc, &whole)?;
    if let Content::Archive(members) = &mut content {
        host::allow_duplicate_functions(&compiled.program, members)?;
    }
    Ok((content, layout))
}

/// Whether nvcc's default, each file by itself, gives the program that a link was meant to. Code that
/// was written for it can fail a link, as by a definition in a header that is not `inline`.
fn can_do_without_rdc(config: &Config, compiled: &Compiled) -> bool {
    let (program, mut seen) = (&compiled.program, SortedSet::new());
    for unit in program.own_units() {
        for symbol in &program.interface(unit, ALL_ARCHS).symbols {
            let must_be_one = is_state(symbol) && symbol.linkage != Linkage::Local
                || symbol.kind == Kind::Kernel && symbol.linkage == Linkage::Strong;
            if must_be_one && (!symbol.defined || !seen.insert(&symbol.name)) {
                return false;
            }
        }
    }
    compiled.mode == Mode::Relocatable
        && config.output == Output::Library
        && config.library.archives.is_empty()
        && !groups::resolves_across_units(program)
        && !compiled.has_undefined_function()
}

fn link_and_register(
    session: &mut Session,
    cuda: &Cuda,
    nvcc: &Nvcc,
    compiled: &Compiled,
) -> Result<(Content, GroupLayout)> {
    let (config, program) = (session.config, &compiled.program);
    let rdc = compiled.mode == Mode::Relocatable;
    let strategy = if rdc {
        Strategy::Whole(Cause::GroupsOff)
    } else {
        Strategy::PerFile
    };
    // Every object that nvcc makes has registration code.
    let registering = program.own_units().collect_vec();
    let host = Constraints {
        registering: registering.clone(),
        ..Constraints::default()
    };
    let grouping = linking::group(session, program, strategy, &host, None)?;
    session.report.groups = linking::describe(program, &grouping);
    let layout = linking::layout(program, &grouping, &registering);
    let markers = markers::member(session, program, &grouping, &Sharing::default())?;
    let mut members = link::foreign_members(session)?;
    // Without relocatable device code, each compile has linked its own file.
    let group = grouping.values().next().filter(|_| rdc);
    let inputs = link::inputs(session, compiled, group, &members)?;
    let mut archs = nvcc.archs.clone();
    if config.output == Output::Module && members.is_empty() {
        archs
            .retain(|arch| (program.own_units()).any(|it| compiled.units[it].archs.contains(arch)));
        if archs.is_empty() {
            return Ok((Content::Modules(Vec::new()), layout));
        }
    }
    if let Some(mut keep) = Keep::start(config)? {
        compiled.keep(&mut keep)?;
        link::keep(session, &mut keep, nvcc, &archs, &inputs)?;
        keep.finish()?;
    }
    if inputs.is_empty() {
        members.extend(host::unlinked_members(compiled)?);
        host::separate_limited_files(session, program, &mut members)?;
        return Ok((Content::Archive(members), layout));
    }
    let job = link::start(session, nvcc, &config.library.name, &archs, inputs);
    let bytes = link::wait(session, program, job)?;
    if config.output == Output::Module {
        let (archs, ptx) = (archs.iter().map(NvidiaArch::without_ptx), None);
        let archs = archs.map(Arch::Nvidia).collect_vec();
        return Ok((Content::Modules(vec![Module { bytes, archs, ptx }]), layout));
    }
    members.extend(host::linked_members(
        session, cuda, compiled, group, &bytes,
    )?);
    host::separate_limited_files(session, program, &mut members)?;
    members.push_all(markers);
    Ok((Content::Archive(members), layout))
}

/// Whether the library's own files have or use a kernel, or a variable that the host can reach.
fn needs_archs(program: &Program) -> bool {
    (program.own_units()).any(|unit| {
        program.has_symbol(unit, &|it| {
            matches!(it.kind, Kind::Kernel | Kind::HostVisible)
        })
    })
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
    let mut paths = session.libraries.values().flat_map(|it| &it.config.sources);
    let is_linked_module = config.output == Output::Module && !is_each_alone(session, archs);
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
    } else if paths.any(|path| sources::is_ir(path)) {
        (
            "LLVM IR as a source",
            "limit that file to AMD's archs with `file_with` and `only_archs`",
        )
    } else if is_linked_module && !archs.iter().all(NvidiaArch::has_machine_code) {
        (
            "a module of PTX alone that has several files",
            "list real archs such as `sm_90`, or call `compile_modules`: PTX cannot be linked ahead of time",
        )
    } else if is_linked_module && !config.library.flags.rdc {
        (
            "one module of several files with `rdc(false)`",
            "call `compile_modules`, which makes one for each file",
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
