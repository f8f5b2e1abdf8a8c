//! The device link: from bitcode to a code object for each link group and arch, and on to bundles.

mod abi;
mod bundle;
mod compress;
mod exports;
mod inquiry;
mod ir;
mod job;
mod lone;
mod takeover;

pub use abi::match_foreign_abi;
pub use bundle::{bundle_all, check_table_size};
use camino::Utf8PathBuf;
pub use compress::check_compression;
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::support::{CollectVec, SortedSet, files};
use job::CODE_OBJECT;
pub use takeover::narrow;

use super::compile::DeviceCode;
use super::driver::Commands;
use crate::config::options::Output;
use crate::engine::cache::Blob;
use crate::groups::{Cause, Constraints, Group, Grouping, Program, Strategy};
use crate::ids::{ArchId, GroupId, IdVec, JobId, UnitId};
use crate::linking::{self, Image};
use crate::session::{GroupLayout, Keep, Session, Splitting};

pub type CodeObjects = IdVec<GroupId, IdVec<ArchId, Option<Blob>>>;

/// The links of a build.
pub struct Links {
    pub grouping: Grouping,
    /// Whether the library's device code is in several groups, and could be in one.
    pub is_split: bool,
    /// Absent for an arch that a module is not for.
    jobs: IdVec<GroupId, IdVec<ArchId, Option<JobId>>>,
}

impl Links {
    /// Divides the program into groups, and adds a job for each group and arch. See
    /// [`linking::group`] for `host` and `prebuilt`.
    pub fn start(
        session: &mut Session,
        commands: &Commands,
        device: &DeviceCode,
        host: &Constraints,
        prebuilt: Option<&GroupLayout>,
    ) -> Result<Self> {
        let (config, program) = (session.config, &device.program);
        let is_optimised = program.own_units().all(|unit| program.unit(unit).optimised);
        let strategy = match config.output {
            Output::Modules => Strategy::PerFile,
            Output::Library if !config.library.flags.rdc => Strategy::PerFile,
            _ if session.splitting == Splitting::NeedsLibraries => Strategy::WithLibraries,
            Output::Module => Strategy::Whole(Cause::GroupsOff),
            _ if !config.link_groups => Strategy::Whole(Cause::GroupsOff),
            _ if !is_optimised => Strategy::Whole(Cause::Unoptimised),
            _ if session.splitting == Splitting::HasFailed => {
                Strategy::Whole(Cause::SplitLinkFailed)
            }
            _ => Strategy::Groups,
        };
        let grouping = linking::group(session, program, strategy, host, prebuilt)?;
        let is_whole = grouping
            .values()
            .all(|group| program.own_units().all(|u| group.owns(u)));
        let is_split = strategy == Strategy::Groups && !is_whole;
        let mut jobs: IdVec<GroupId, _> = grouping.ids().map(|_| IdVec::default()).collect();
        for arch in commands.archs.ids() {
            for (id, group) in grouping.iter() {
                if config.output.is_device_only() && is_left_out(program, group, arch) {
                    jobs[id].push(None);
                    continue;
                }
                let job = job::new(session, commands, device, group, arch)?;
                jobs[id].push(Some(session.add(job)));
            }
        }
        Ok(Self {
            grouping,
            is_split,
            jobs,
        })
    }

    pub fn wait(&self, session: &mut Session) -> Result<CodeObjects> {
        let mut code_objects = CodeObjects::default();
        for jobs in self.jobs.values() {
            let group = code_objects.push(IdVec::default());
            for job in jobs.values() {
                code_objects[group].push(match job {
                    Some(job) => Some(session.wait(*job)?.output(CODE_OBJECT)?.clone()),
                    None => None,
                });
            }
        }
        Ok(code_objects)
    }

    /// Reads the code objects into memory, unless they are too large for any program.
    pub fn images(
        &self,
        session: &mut Session,
        commands: &Commands,
        program: &Program,
        layout: &GroupLayout,
        code_objects: &CodeObjects,
    ) -> Result<Vec<Image>> {
        if !session.config.compress {
            let mut size = 0;
            for blobs in code_objects.values() {
                for blob in blobs.values().flatten() {
                    size += blob.path.metadata().map_or(0, |it| it.len());
                }
            }
            bundle::check_total_size(session, size)?;
        }
        let mut registering = SortedSet::from_iter(&layout.registering);
        for import in session.imports() {
            registering.extend(&import.registering);
        }
        let mut images = Vec::new();
        for (id, group) in self.grouping.iter() {
            let cuids = group.owned.iter().map(|&unit| &program.unit(unit).cuid);
            images.push(Image {
                name: program.unit(group.first()).name.clone(),
                registered_by: cuids
                    .filter(|cuid| registering.contains(cuid))
                    .cloned()
                    .collect_vec(),
                code_objects: read(commands, &code_objects[id])?,
            });
        }
        Ok(images)
    }

    /// Keeps each group's code objects, their assembly and their bundle. The bitcode must have been
    /// kept already.
    pub fn keep(
        &self,
        session: &mut Session,
        keep: &mut Keep,
        commands: &Commands,
        program: &Program,
        code_objects: &CodeObjects,
    ) -> Result<()> {
        for (id, group) in self.grouping.iter() {
            let name = &program.unit(group.first()).name;
            for (arch_id, arch) in commands.archs.iter() {
                let Some(job) = self.jobs[id][arch_id] else {
                    continue;
                };
                let path = |file: &str, ending: &str| {
                    keep.path(file, &format!("{}.{ending}", arch.target))
                };
                let mut inputs = Vec::new();
                for &unit in &group.inputs[arch_id] {
                    inputs.push(path(&program.unit(unit).name, "bc")?);
                }
                let (code_object, assembly) = (path(name, "co")?, path(name, "s")?);
                let outcome = session.wait(job)?;
                let shortcut = job::shortcut_taken(&outcome)?;
                let link_to = |output| {
                    (arch
                        .linker
                        .command(inputs.iter().map(Utf8PathBuf::as_path), output))
                    .args(&shortcut)
                };
                keep.copy(outcome.output(CODE_OBJECT)?, &code_object)?;
                keep.list(&link_to(&code_object));
                keep.run(link_to(&assembly).arg("--lto-emit-asm"));
                // lld 15 writes to the path that it is given; lld 19 and 22 add this.
                keep.strip_suffix(&assembly, ".lto.s");
            }
            let bundle = bundle::write(&mut read(commands, &code_objects[id])?);
            files::write(&keep.path(name, "hipfb")?, &bundle)?;
        }
        Ok(())
    }
}

/// Whether `only_archs` has left a module with nothing that a program could use on an arch.
fn is_left_out(program: &Program, group: &Group, arch: ArchId) -> bool {
    let is_missing = |&unit: &UnitId| program.unit(unit).left_out.contains(&arch);
    let has_entry_points = |&unit: &UnitId| program.interface(unit, arch).has_entry_points();
    group.owned.iter().any(is_missing) && !group.inputs[arch].iter().any(has_entry_points)
}

fn read(
    commands: &Commands,
    blobs: &IdVec<ArchId, Option<Blob>>,
) -> Result<Vec<(TargetId, Vec<u8>)>> {
    let mut code_objects = Vec::new();
    for (arch, blob) in blobs.iter() {
        let code = blob.as_ref().map_or(Ok(Vec::new()), Blob::read)?;
        code_objects.push((commands.archs[arch].target.clone(), code));
    }
    Ok(code_objects)
}
