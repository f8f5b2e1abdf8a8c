//! A module for each source.

use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};

use super::nvcc::{Mode, Nvcc};
use super::{compile, link};
use crate::engine::cache::Blob;
use crate::groups::{Constraints, Strategy};
use crate::linking::{self, markers};
use crate::session::{Keep, Module, Session};

/// nvcc's warning that it has given a file its own copy of another file's variable.
const EXTERN_VARIABLE: &str = "is treated as a static definition";

/// Compiles each source by itself, which alone keeps its PTX. Only if one needs another's code are
/// they compiled again, and linked.
pub fn one_for_each_source(session: &mut Session, nvcc: &Nvcc) -> Result<Vec<Module>> {
    let may_link = session.config.library.flags.rdc;
    if session.other_nvcc_mode.is_some() {
        return linked(session, nvcc);
    }
    let compiled = compile::all(session, nvcc, Mode::Fatbin);
    let needs_others = match &compiled {
        Ok(compiled) => {
            compiled.has_undefined_function() || session.warnings.text().contains(EXTERN_VARIABLE)
        }
        Err(error) => error.message().contains("Unresolved extern function"),
    };
    if may_link && needs_others {
        let reason = "a module needs another file's code";
        session.other_nvcc_mode = Some(reason.to_owned());
        return Err(Error::new(ErrorKind::Link, reason));
    }
    let compiled = compiled?;
    if let Some(mut keep) = Keep::start(session.config)? {
        compiled.keep(&mut keep)?;
        keep.finish()?;
    }
    let mut modules = Vec::new();
    for unit in compiled.units.values() {
        let mut module = Module::default();
        if let Some(code) = &unit.code {
            module.bytes = code.object.read()?;
            module.ptx = code.ptx.as_ref().map(Blob::read).transpose()?;
            module
                .archs
                .push_all(unit.archs.iter().cloned().map(Arch::Nvidia));
        }
        modules.push(module);
    }
    Ok(modules)
}

fn linked(session: &mut Session, nvcc: &Nvcc) -> Result<Vec<Module>> {
    if nvcc.archs.iter().any(NvidiaArch::has_ptx) {
        let message = "modules that use each other's device code have to be linked, and PTX cannot be linked ahead of time";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("list only real archs such as `sm_90`, or put the shared code into a header"));
    }
    let compiled = compile::all(session, nvcc, Mode::Relocatable)?;
    let (program, none) = (&compiled.program, Constraints::default());
    let grouping = linking::group(session, program, Strategy::PerFile, &none, None)?;
    session.report.groups = linking::describe(program, &grouping);
    markers::member(session, program, &grouping, &markers::Sharing::default())?;
    let foreign = link::foreign_members(session)?;
    let mut started = Vec::new();
    for group in grouping.values() {
        let root = group.first();
        let archs = compiled.units[root].archs.clone();
        let inputs = link::inputs(session, &compiled, Some(group), &foreign)?;
        let name = &program.unit(root).name;
        let job = (!archs.is_empty()).then(|| link::start(session, nvcc, name, &archs, inputs));
        started.push((job, archs));
    }
    let mut modules = Vec::new();
    for (job, archs) in started {
        let bytes = job.map(|job| link::wait(session, program, job));
        modules.push(Module {
            bytes: bytes.transpose()?.unwrap_or_default(),
            archs: archs.into_iter().map(Arch::Nvidia).collect_vec(),
            ptx: None,
        });
    }
    Ok(modules)
}
