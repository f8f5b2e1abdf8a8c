//! From source files and foreign objects to bitcode and host objects.

mod foreign;
mod ir_text;
mod job;
mod ordering;

use foreign::Foreign;
use hip_toolchain::Result;
use hip_toolchain::discovery::Rocm;
use job::{BITCODE, Compile, INTERFACE, OBJECT};

use super::driver::Commands;
use super::pch;
use crate::engine::cache::Blob;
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
    /// Of the jobs that have been waited for.
    header_sets: IdVec<LibraryId, HeaderSets>,
}

/// Where a unit's code comes from.
enum Origin {
    Source {
        path: String,
        device: IdVec<ArchId, (JobId, pch::Usage)>,
        /// Absent for a dependency's file, and where the build has no host pass.
        host: Option<(JobId, pch::Usage)>,
    },
    Foreign(Foreign),
}

/// The device code of all units, not yet linked.
pub struct DeviceCode {
    pub program: Program,
    pub units: IdVec<UnitId, UnitCode>,
}

pub struct UnitCode {
    pub bitcode: IdVec<ArchId, Blob>,
    pub is_foreign: bool,
}

/// Adds a job for each source file and pass, and reads the foreign archives.
pub fn start(session: &mut Session, rocm: &Rocm, commands: &Commands) -> Result<Compiles> {
    let libraries = session.libraries.clone();
    let mut compiles = Compiles {
        units: IdVec::default(),
        plain_members: Vec::new(),
        header_sets: libraries.values().map(|_| HeaderSets::default()).collect(),
    };
    let mut planner = pch::Planner::default();
    for (id, library) in libraries.iter() {
        let is_own = id == LibraryId::OWN;
        let mut plan = |pass| planner.start(session, library, pass);
        let archs = commands.archs.values();
        let mut device_plans = Vec::from_iter(archs.map(|arch| plan(&arch.passes[id])));
        let mut host_plan = commands.host.as_ref().filter(|_| is_own).map(plan);
        for plan in device_plans.iter_mut().chain(&mut host_plan) {
            plan.finish(session)?;
        }
        for (index, path) in library.config.sources.iter().enumerate() {
            let mut unit = library.source_unit(id, path);
            unit.optimised = commands
                .archs
                .values()
                .all(|arch| arch.passes[id].optimises);
            let source_key = library.source_key(path, &unit)?;
            let mut add = |plan: &mut pch::Plan| {
                let (header, usage) = plan.choose(session, index, &unit.cuid);
                let compile = Compile::new(&plan.pass, path, &unit);
                let job = compile.into_job(session.config, library, &source_key, header);
                (session.add(job), usage)
            };
            let origin = Origin::Source {
                path: path.clone(),
                device: device_plans.iter_mut().map(&mut add).collect(),
                host: host_plan.as_mut().map(add),
            };
            compiles.units.push((unit, origin));
        }
        for path in &library.config.archives {
            let archive = foreign::read(session, rocm, commands, id, path)?;
            for (unit, object) in archive.with_device_code {
                compiles.units.push((unit, Origin::Foreign(object)));
            }
            // A dependency's own archive has these already.
            if is_own {
                compiles.plain_members.extend(archive.plain_members);
            }
        }
    }
    Ok(compiles)
}

impl Compiles {
    pub fn wait_for_device_code(
        &mut self,
        session: &mut Session,
        commands: &Commands,
    ) -> Result<DeviceCode> {
        let mut code = DeviceCode {
            program: Program::new(commands.archs.len()),
            units: IdVec::default(),
        };
        for (unit, origin) in self.units.values() {
            let (mut bitcode, mut interfaces) = (IdVec::default(), IdVec::default());
            match origin {
                Origin::Foreign(object) => {
                    (bitcode, interfaces) = (object.bitcode.clone(), object.interfaces.clone());
                }
                Origin::Source { device, .. } => {
                    for (job, usage) in device.values() {
                        let outcome = session.wait_for_unit(unit, *job)?;
                        usage.report(&unit.name, &outcome, session.report)?;
                        self.header_sets[unit.library].add(&outcome);
                        bitcode.push(outcome.output(BITCODE)?.clone());
                        interfaces.push(Interface::from_bytes(&outcome.output(INTERFACE)?.read()?));
                    }
                }
            }
            code.program.add(unit.clone(), interfaces);
            let is_foreign = matches!(origin, Origin::Foreign(_));
            code.units.push(UnitCode {
                bitcode,
                is_foreign,
            });
        }
        Ok(code)
    }

    pub fn wait_for_host_passes(&self, session: &mut Session) -> Result<()> {
        for (_, origin) in self.units.values() {
            if let Origin::Source {
                host: Some((job, _)),
                ..
            } = origin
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
                Origin::Source { host: None, .. } => {}
                Origin::Source {
                    host: Some((job, usage)),
                    ..
                } => {
                    let outcome = session.wait(*job)?;
                    usage.report(&unit.name, &outcome, session.report)?;
                    self.header_sets[unit.library].add(&outcome);
                    objects.push((id, outcome.output(OBJECT)?.read()?));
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
        let passes = device_passes.chain(&commands.host);
        HeadersRead {
            sets: self.header_sets,
            third_party_folders: passes
                .flat_map(|pass| pass.headers.third_party_folders.clone())
                .collect(),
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
            for (arch_id, arch) in commands.archs.iter() {
                let bitcode = keep.path(&unit.name, &format!("{}.bc", arch.target))?;
                keep.copy(&code.units[id].bitcode[arch_id], &bitcode)?;
                if let Origin::Source { path, .. } = origin {
                    Compile::new(&arch.passes[unit.library], path, unit).keep(keep, &bitcode);
                }
            }
            if let (
                Origin::Source {
                    path,
                    host: Some((job, _)),
                    ..
                },
                Some(pass),
            ) = (origin, &commands.host)
            {
                let object = keep.path(&unit.name, "host.o")?;
                keep.copy(session.wait(*job)?.output(OBJECT)?, &object)?;
                Compile::new(pass, path, unit).keep(keep, &object);
            }
        }
        Ok(())
    }
}
