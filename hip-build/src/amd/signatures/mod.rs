//! The passes that bindings need: one for each source and arch that stops at IR with debug
//! information, and one that shows how the host lays out the same types.
//!
//! Most of such a pass's time is clang's start. So archs share one where a source's symbols already
//! prove that its signatures are the same for them.

mod passes;
mod run;

use std::sync::Arc;

use hip_toolchain::Result;
use hip_toolchain::arch::{Arch, Filter};
use hip_toolchain::discovery::{Rocm, Tools};
use hip_toolchain::format::bitcode::{Kind, Linkage, Symbol};
use hip_toolchain::format::json;
use hip_toolchain::support::CollectVec;
use passes::{add_device_pass, add_host_pass};

use super::compile::{DeviceCode, Plans};
use super::driver::{self, Commands, Pass};
use super::install::{self, Install};
use super::{host, pch};
use crate::bindings::model::{self, Entry, File};
use crate::bindings::{SIGNATURES, compare, plain_symbol};
use crate::config::library::Instance;
use crate::config::sources::is_ir;
use crate::groups::{Interface, Unit};
use crate::ids::{ArchId, JobId, LibraryId};
use crate::object::archive::Member;
use crate::session::Session;

/// The job that describes a source for an arch.
struct Part {
    job: JobId,
    pass: Arc<Pass>,
}

/// The parts of each source, in the order of the sources.
pub struct Pending(Vec<Vec<Part>>);

/// Returns the signatures without building anything.
pub fn alone(session: &mut Session) -> Result<Vec<String>> {
    let rocm = Install::find(session.config).rocm?;
    let archs = install::supported_archs(session.config, &rocm)?;
    let commands = driver::probe(session, &rocm, &archs, false)?;
    let mut plans = Plans::new(
        session,
        &commands,
        &mut pch::Planner::default(),
        LibraryId::OWN,
    )?;
    start(session, &rocm, &commands, &mut plans, None)?.finish(session, &mut plans, &[])
}

/// Adds the device passes, if the build has bindings. With `code`, the files that it shows to need
/// none are spared them.
pub fn start(
    session: &mut Session,
    rocm: &Rocm,
    commands: &Commands,
    plans: &mut Plans,
    code: Option<&DeviceCode>,
) -> Result<Pending> {
    let mut pending = Vec::new();
    if session.config.bindings {
        for index in 0..session.config.library.sources.len() {
            pending.push(start_source(session, rocm, commands, plans, code, index)?);
        }
    }
    Ok(Pending(pending))
}

fn start_source(
    session: &mut Session,
    rocm: &Rocm,
    commands: &Commands,
    plans: &mut Plans,
    code: Option<&DeviceCode>,
    index: usize,
) -> Result<Vec<Part>> {
    let library = &session.config.library;
    let (source, unit) = (&library.sources[index], plans.units[index].clone());
    let instances = library.instances_of(source);
    let (mut parts, mut shared) = (Vec::new(), Vec::new());
    for arch in commands.archs.ids() {
        let interface = code.and_then(|DeviceCode { program, .. }| {
            Some(program.interface(program.unit_with_cuid(&unit.cuid)?, arch))
        });
        if code.is_some() && instances.is_empty() && !interface.is_some_and(may_have_entries) {
            continue;
        }
        let Some(step) = plans.step(session, index, Some(arch)) else {
            continue;
        };
        let (kernels, pass) = (
            interface.and_then(|it| plain_kernels(it, &instances)),
            step.pass,
        );
        let job = match shared.iter().find(|(its, _)| Some(its) == kernels.as_ref()) {
            Some(&(_, job)) => job,
            None => add_device_pass(session, &unit, Arc::clone(&pass), step.header)?,
        };
        shared.extend(kernels.map(|kernels| (kernels, job)));
        parts.push(Part { job, pass });
    }
    // The same Rust code has to compile for any archs.
    if unit.left_out.len() == commands.archs.len() && !is_ir(source) {
        if let Some(pass) = pass_for_named_arch(session, rocm, &unit, source)? {
            let job = add_device_pass(session, &unit, Arc::clone(&pass), None)?;
            parts.push(Part { job, pass });
        }
    }
    Ok(parts)
}

/// The symbols of a unit's kernels, if those spell out all its signatures. A variable's symbol does
/// not have its type.
fn plain_kernels<'a>(interface: &'a Interface, instances: &[Instance]) -> Option<Vec<&'a str>> {
    let (mut kernels, mut names) = (Vec::new(), Vec::new());
    for symbol in interface.symbols.iter().filter(|it| it.defined) {
        match symbol.kind {
            Kind::Kernel => {
                names.push(plain_symbol::name(&symbol.name)?);
                kernels.push(symbol.name.as_str());
            }
            Kind::Constant if symbol.linkage != Linkage::Strong => {}
            Kind::Function | Kind::Shared => {}
            _ => return None,
        }
    }
    let is_spelled = |it| {
        names
            .iter()
            .any(|name| plain_symbol::is_spelled_by(name, it))
    };
    instances.iter().all(is_spelled).then_some(kernels)
}

fn may_have_entries(interface: &Interface) -> bool {
    let is_constant =
        |it: &Symbol| it.defined && it.kind == Kind::Constant && it.linkage == Linkage::Strong;
    interface.has_entry_points() || interface.symbols.iter().any(is_constant)
}

impl Pending {
    /// Returns each file's signatures as JSON, once all its passes have agreed on them. `members` are
    /// the host objects, if there are any.
    pub fn finish(
        self,
        session: &mut Session,
        plans: &mut Plans,
        members: &[Member],
    ) -> Result<Vec<String>> {
        let (mut texts, mut checks) = (Vec::new(), Vec::new());
        for (index, parts) in self.0.into_iter().enumerate() {
            let mut files = Vec::new();
            for Part { job, pass } in parts {
                let mut part =
                    compare::parse(&session.wait(job)?.output(SIGNATURES)?.read_text()?)?;
                for entry in &mut part.entries {
                    entry
                        .archs
                        .extend(pass.arch.iter().map(ToString::to_string));
                }
                compare::add_part(&mut files, part)?;
            }
            if let Some(mut file) = files.pop() {
                drop_host_constants(&mut file, &plans.units[index], members)?;
                texts.push(json::to_string(&file));
                checks.extend(add_host_pass(session, plans, index, file)?);
            }
        }
        for check in checks {
            session.wait(check)?;
        }
        Ok(texts)
    }
}

/// Device code has copies of the host's `const` variables too. Only the real ones are registered.
fn drop_host_constants(file: &mut File, unit: &Unit, members: &[Member]) -> Result<()> {
    let is_constant = |it: &Entry| it.kind == model::Kind::ConstVariable;
    let member = members.iter().find(|it| it.name == unit.member_name());
    if let Some(member) = member.filter(|_| file.entries.iter().any(is_constant)) {
        if let Some(names) = host::registered_names(&member.bytes, &unit.cuid)? {
            (file.entries).retain(|it| !is_constant(it) || names.contains(&it.symbol));
        }
    }
    Ok(())
}

/// The device pass of the first arch that a file's `only_archs` names and the compiler has.
fn pass_for_named_arch(
    session: &mut Session,
    rocm: &Rocm,
    unit: &Unit,
    source: &str,
) -> Result<Option<Arc<Pass>>> {
    let library = &session.config.library;
    let filter = library.filters_of(source).next();
    let named = filter.into_iter().flat_map(Filter::named);
    let mut named = named.filter(|it| it.as_amd().is_some()).collect_vec();
    if filter.is_some_and(|it| it.named().is_empty()) {
        named.extend(session.config.archs.iter().flat_map(|it| it.archs()));
    }
    let supported = rocm.supported(&named)?;
    let Some(arch) = supported.first().and_then(Arch::as_amd) else {
        return Ok(None);
    };
    let commands = driver::probe(session, rocm, std::slice::from_ref(arch), false)?;
    Ok(Some(Arc::clone(
        &commands.archs[ArchId::FIRST].passes[unit.flag_set],
    )))
}
