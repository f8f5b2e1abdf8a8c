//! From source files and foreign objects to bitcode and host objects.

mod appendix;
mod code;
mod duplicates;
mod foreign;
mod ir_input;
mod ir_text;
mod job;
mod lost_statics;
mod ordering;
mod plans;
mod stand_in;

use std::sync::Arc;

#[cfg(feature = "bindings")]
pub use appendix::Appendix;
pub use code::DeviceCode;
use code::UnitCode;
use foreign::Foreign;
use hip_toolchain::Result;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::SortedSet;
pub use ir_text::is_in_name;
use job::{BITCODE, Compile, INTERFACE, OBJECT};
pub use plans::Plans;

use super::driver::Commands;
use super::pch;
use crate::config::options::Output;
use crate::config::sources::is_ir;
use crate::engine::job::Outcome;
use crate::groups::{Interface, Program, Unit};
use crate::headers::HeaderSets;
use crate::ids::{ArchId, IdVec, JobId, LibraryId, UnitId};
use crate::object::archive::Member;
use crate::prebuilt::HeadersRead;
use crate::session::{Keep, Session};

/// The compiles of a build, which run while the caller waits for one of their results.
pub struct Compiles {
    units: IdVec<UnitId, (Unit, Origin)>,
    /// The members of the library's foreign archives that have no device code.
    pub plain_members: Vec<Member>,
    /// Those of the library being built.
    pub plans: Plans,
    /// Of the jobs that have been waited for.
    header_sets: IdVec<LibraryId, HeaderSets>,
}

/// Where a unit's code comes from.
enum Origin {
    Source(Jobs),
    Foreign(Foreign),
}

/// The compiles of one source.
struct Jobs {
    /// Absent where the file is left out.
    device: IdVec<ArchId, Option<Started>>,
    /// Absent for a dependency's file, for LLVM IR, and where the build has no host pass.
    host: Option<Started>,
}

/// A compile, and the precompiled header that was chosen for it if it is of HIP.
type Started = (JobId, Option<pch::Usage>);

/// Adds a job for each source file and pass, and reads the foreign archives.
pub fn start(session: &mut Session, rocm: &Rocm, commands: &Commands) -> Result<Compiles> {
    let libraries = session.libraries.clone();
    let mut compiles = Compiles {
        units: IdVec::default(),
        plain_members: Vec::new(),
        plans: Plans::default(),
        header_sets: libraries.values().map(|_| HeaderSets::default()).collect(),
    };
    let mut planner = pch::Planner::default();
    for (id, library) in libraries.iter() {
        let mut plans = Plans::new(session, commands, &mut planner, id)?;
        for index in 0..plans.units.len() {
            let jobs = start_source(session, commands, &mut plans, index)?;
            (compiles.units).push((plans.units[index].clone(), Origin::Source(jobs)));
        }
        if id == LibraryId::OWN {
            compiles.plans = plans;
        }
        for path in &library.config.archives {
            let archive = foreign::read(session, rocm, commands, id, path)?;
            for (unit, object) in archive.with_device_code {
                compiles.units.push((unit, Origin::Foreign(object)));
            }
            // A dependency's own archive has these already.
            if id == LibraryId::OWN {
                compiles.plain_members.extend(archive.plain_members);
            }
        }
    }
    Ok(compiles)
}

fn start_source(
    session: &mut Session,
    commands: &Commands,
    plans: &mut Plans,
    index: usize,
) -> Result<Jobs> {
    let unit = plans.units[index].clone();
    let library = session.libraries[unit.library].clone();
    let path = &library.config.sources[index];
    let source_key = library.source_key(path, &unit)?;
    let mut start = |arch: Option<ArchId>| {
        let job = match arch {
            Some(arch) if is_ir(path) && !unit.left_out.contains(&arch) => {
                let has_host_side = !session.config.output.is_device_only();
                let pass = &commands.archs[arch].passes[unit.flag_set];
                (
                    ir_input::job(pass, path, &unit, &source_key, has_host_side),
                    None,
                )
            }
            _ => {
                let step = plans.step(session, index, arch)?;
                let compile = Compile::new(session, &step.pass, path, &unit);
                let job = compile.into_job(session.config, &library, &source_key, step.header);
                (job, Some(step.usage))
            }
        };
        Some((session.add(job.0), job.1))
    };
    Ok(Jobs {
        device: commands.archs.ids().map(|arch| start(Some(arch))).collect(),
        host: start(None),
    })
}

/// Waits for a compile, and notes which headers it used.
fn finish(
    session: &mut Session,
    header_sets: &mut IdVec<LibraryId, HeaderSets>,
    unit: &Unit,
    (job, usage): &Started,
) -> Result<Arc<Outcome>> {
    let outcome = session.wait_for_unit(unit, *job)?;
    if let Some(usage) = usage {
        usage.report(&unit.name, &outcome, session.report)?;
    }
    header_sets[unit.library].add(&outcome);
    Ok(outcome)
}

impl Compiles {
    /// `packed` are the host objects of a pack, for a build that only adds archs to it.
    pub fn wait_for_device_code(
        &mut self,
        session: &mut Session,
        commands: &Commands,
        packed: &[Member],
    ) -> Result<DeviceCode> {
        let mut code = DeviceCode {
            program: Program::new(commands.archs.len()),
            units: IdVec::default(),
            merged: SortedSet::new(),
        };
        for (unit, origin) in self.units.values() {
            let (mut bitcode, mut interfaces) = (IdVec::default(), IdVec::default());
            match origin {
                Origin::Foreign(object) => {
                    (bitcode, interfaces) = (object.bitcode.clone(), object.interfaces.clone());
                }
                Origin::Source(jobs) => {
                    for started in jobs.device.values() {
                        let Some(started) = started else {
                            bitcode.push(session.own().inputs.cache.put_bytes_if_absent(&[])?);
                            interfaces.push(Interface::default());
                            continue;
                        };
                        let outcome = finish(session, &mut self.header_sets, unit, started)?;
                        bitcode.push(outcome.output(BITCODE)?.clone());
                        interfaces.push(Interface::from_bytes(&outcome.output(INTERFACE)?.read()?));
                    }
                }
            }
            code.program.add(unit.clone(), interfaces);
            code.units.push(UnitCode { bitcode });
        }
        // A module of one file has no entry at all for an arch that the file is left out of.
        if session.config.output != Output::Modules {
            self.add_stand_ins(session, commands, packed, &mut code)?;
        }
        duplicates::resolve(session, commands, &mut code)?;
        Ok(code)
    }

    fn add_stand_ins(
        &self,
        session: &mut Session,
        commands: &Commands,
        packed: &[Member],
        code: &mut DeviceCode,
    ) -> Result<()> {
        let mut started = Vec::new();
        for (id, (unit, origin)) in self.units.iter() {
            if unit.left_out.is_empty() {
                continue;
            }
            let object = match origin {
                Origin::Source(Jobs {
                    host: Some((job, _)),
                    ..
                }) => Some(session.wait(*job)?.output(OBJECT)?.read()?),
                Origin::Foreign(object) => Some(object.host_object.clone()),
                Origin::Source(_) => (packed.iter())
                    .find(|member| member.name == unit.member_name())
                    .map(|member| member.bytes.clone()),
            };
            let names = stand_in::names(unit, object.as_deref(), code.program.interfaces(id))?;
            for &arch in &unit.left_out {
                let job = stand_in::job(&commands.archs[arch].passes[unit.flag_set], unit, &names);
                started.push((id, arch, session.add(job)));
            }
        }
        for (unit, arch, job) in started {
            code.units[unit].bitcode[arch] = session.wait(job)?.output(BITCODE)?.clone();
        }
        Ok(())
    }

    pub fn wait_for_host_passes(&self, session: &mut Session) -> Result<()> {
        for (_, origin) in self.units.values() {
            if let Origin::Source(Jobs {
                host: Some((job, _)),
                ..
            }) = origin
            {
                session.wait(*job)?;
            }
        }
        Ok(())
    }

    /// The normalised host objects of the library being built.
    pub fn wait_for_host_objects(
        &mut self,
        session: &mut Session,
    ) -> Result<Vec<(UnitId, Vec<u8>)>> {
        let mut objects = Vec::new();
        for (id, (unit, origin)) in self.units.iter().filter(|(_, (unit, _))| unit.is_own()) {
            match origin {
                Origin::Foreign(object) => objects.push((id, object.host_object.clone())),
                Origin::Source(jobs) => {
                    if let Some(started) = &jobs.host {
                        let outcome = finish(session, &mut self.header_sets, unit, started)?;
                        objects.push((id, outcome.output(OBJECT)?.read()?));
                    }
                }
            }
        }
        Ok(objects)
    }

    /// What the jobs that have been waited for depend on.
    pub fn headers_read(self, commands: &Commands) -> HeadersRead {
        let device_passes = commands
            .archs
            .values()
            .flat_map(|arch| arch.passes.values());
        let passes = device_passes.chain(commands.hosts.values().flatten());
        let mut third_party_folders = SortedSet::new();
        for pass in passes {
            third_party_folders.extend(pass.headers.third_party_folders.clone());
        }
        HeadersRead {
            sets: self.header_sets,
            third_party_folders,
        }
    }

    /// Keeps each unit's bitcode and host object, and each source's preprocessed text and IR.
    pub fn keep(
        &self,
        session: &mut Session,
        keep: &mut Keep,
        commands: &Commands,
        code: &DeviceCode,
    ) -> Result<()> {
        for (id, (unit, origin)) in self.units.iter() {
            let source = session.source_of(unit).filter(|path| !is_ir(path));
            for (arch_id, arch) in commands.archs.iter() {
                let bitcode = keep.path(&unit.name, &format!("{}.bc", arch.target))?;
                keep.copy(&code.units[id].bitcode[arch_id], &bitcode)?;
                if let Some(path) = source.filter(|_| !unit.left_out.contains(&arch_id)) {
                    Compile::new(session, &arch.passes[unit.flag_set], path, unit)
                        .keep(keep, &bitcode)?;
                }
            }
            if let (
                Origin::Source(Jobs {
                    host: Some((job, _)),
                    ..
                }),
                Some(pass),
                Some(path),
            ) = (origin, &commands.hosts[unit.flag_set], source)
            {
                let object = keep.path(&unit.name, "host.o")?;
                keep.copy(session.wait(*job)?.output(OBJECT)?, &object)?;
                Compile::new(session, pass, path, unit).keep(keep, &object)?;
            }
        }
        Ok(())
    }
}
