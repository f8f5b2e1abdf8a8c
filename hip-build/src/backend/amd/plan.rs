//! The jobs of an AMD build, from sources to code objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::digest::Digest;

use super::compile::Compiler;
use super::foreign::{
    Needs, {self},
};
use super::link::ArchLink;
use super::linked::{Image, Linked};
use super::passes::{Pass, Passes};
use super::{abi, embed, host_members, intermediates};
use crate::backend::keep::Keep;
use crate::backend::link::{
    Claims, Division, Interface, Plan, Program, {self},
};
use crate::backend::{Residents, Session};
use crate::config::options::Output;
use crate::engine::cache::Blob;
use crate::engine::job::{JobId, Outcome};
use crate::format::archive::Member;

/// Where a unit's code comes from.
pub enum Origin {
    Source {
        path: String,
        /// By arch.
        device: Vec<JobId>,
        host: Option<JobId>,
    },
    Foreign(foreign::Foreign),
}

/// A build in progress.
pub struct Planner<'a, 's> {
    pub session: &'a mut Session<'s>,
    pub rocm: &'a Rocm,
    pub archs: &'a [TargetId],
    pub passes: Passes,
    pub program: Program,
    /// By unit.
    pub origins: Vec<Origin>,
    /// By arch, then by unit.
    pub bitcode: Vec<Vec<Blob>>,
    plain_members: Vec<Member>,
    input_sets: Vec<BTreeSet<Vec<Digest>>>,
}

/// Compiles and links for `archs`.
///
/// With `settled`, host code is not compiled: it is there already, and expects those groups.
pub fn compile_and_link(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    settled: Option<&Residents>,
) -> Result<Linked> {
    let passes = Passes::probe(session, rocm, archs, settled.is_none())?;
    session.report.compiler.clone_from(&passes.version);
    if let Some(host) = &passes.host {
        session.report.host_command = host.clang.words();
    }
    let mut planner = Planner {
        input_sets: vec![BTreeSet::new(); session.parties.len()],
        session,
        rocm,
        archs,
        passes,
        program: Program {
            units: Vec::new(),
            interfaces: vec![Vec::new(); archs.len()],
        },
        origins: Vec::new(),
        bitcode: vec![Vec::new(); archs.len()],
        plain_members: Vec::new(),
    };
    planner.add_units()?;
    planner.collect_device_code()?;
    planner.settle_abi()?;
    planner
        .link(settled)
        .map_err(|error| link::explain_undefined(planner.session, &planner.program, error))
}

impl Planner<'_, '_> {
    fn add_units(&mut self) -> Result<()> {
        let mut compiler = Compiler::default();
        for (index, party) in self.session.parties.clone().iter().enumerate() {
            let host = self.passes.host.iter().filter(|_| party.import.is_none());
            let passes: Vec<&Arc<Pass>> = self.passes.device[index].iter().chain(host).collect();
            for path in &party.library.sources {
                let unit = party.source_unit(index, path);
                let mut device = compiler.add(self.session, &unit, path, &passes)?;
                let host = device.split_off(self.archs.len()).pop();
                self.program.units.push(unit);
                self.origins.push(Origin::Source {
                    path: path.clone(),
                    device,
                    host,
                });
            }
            for path in &party.library.archives {
                let needs = Needs {
                    archs: self.archs,
                    target: &self.session.config.target,
                    llvm_major: self.rocm.llvm_major()?,
                };
                let (objects, plain) = foreign::read(party, path, &needs)?;
                self.plain_members
                    .extend(plain.into_iter().filter(|_| party.import.is_none()));
                for object in objects {
                    self.program.units.push(party.unit(
                        index,
                        object.id.clone(),
                        object.name.clone(),
                    ));
                    self.origins.push(Origin::Foreign(object));
                }
            }
        }
        Ok(())
    }

    fn collect_device_code(&mut self) -> Result<()> {
        for unit in 0..self.origins.len() {
            for arch in 0..self.archs.len() {
                let (bitcode, interface) = match &self.origins[unit] {
                    Origin::Foreign(object) => object.modules[arch].clone(),
                    Origin::Source { device, .. } => {
                        let outcome = self.wait_for_compile(unit, device[arch])?;
                        (
                            outcome.outputs[0].clone(),
                            Interface::from_bytes(&outcome.outputs[1].read()?),
                        )
                    }
                };
                self.bitcode[arch].push(bitcode);
                self.program.interfaces[arch].push(interface);
            }
        }
        Ok(())
    }

    pub fn wait_for_compile(&mut self, unit: usize, job: JobId) -> Result<Arc<Outcome>> {
        let unit = &self.program.units[unit];
        let outcome = self.session.wait_for_unit(unit, job)?;
        self.input_sets[unit.party].insert(outcome.input_sets.clone());
        Ok(outcome)
    }

    fn link(&mut self, settled: Option<&Residents>) -> Result<Linked> {
        let config = self.session.config;
        let division = match config.output {
            _ if !config.library.flags.rdc => Division::Files,
            Output::Library | Output::DeviceLibrary if config.link_groups => Division::Groups,
            _ => Division::Whole,
        };
        let settled_groups = settled.map_or(&[][..], |settled| &settled.groups);
        // Links start at once, while host passes still run: device code nearly always shows which
        // units register. Where the host objects show more, the plan is made again.
        let mut plan = self
            .program
            .plan(self.session, division, &[], settled_groups)?;
        let mut links = self.add_links(&plan)?;
        let (mut members, registering) = match settled {
            Some(settled) => (Vec::new(), self.units_with_ids(&settled.registering)),
            None => host_members::collect(self)?,
        };
        if !registering.iter().all(|&unit| plan.houses(unit)) {
            // A device library without an arch list gets here only if it does need one.
            config.request()?;
            self.wait_for_links(&links)?;
            plan = self
                .program
                .plan(self.session, division, &registering, settled_groups)?;
            links = self.add_links(&plan)?;
        }
        self.session.report.groups = plan.describe(&self.program);
        let code_objects = self.wait_for_links(&links)?;
        if let Some(keep) = Keep::start(config)? {
            intermediates::keep(self, keep, &plan, &code_objects)?;
        }
        members.append(&mut self.plain_members);
        members.extend(
            Claims::of(self.session, &self.program, &plan)?.member(config.target.elf_machine),
        );
        let registering: Vec<String> = registering
            .iter()
            .map(|&unit| self.program.units[unit].id.clone())
            .collect();
        Ok(Linked {
            members,
            images: self.images(&plan, &code_objects, &registering)?,
            residents: Residents {
                groups: plan.resident_ids(&self.program),
                registering,
            },
            compiler: self.passes.version.clone(),
            input_sets: std::mem::take(&mut self.input_sets),
            vendor_folders: (self.passes.device.iter().flatten())
                .chain(&self.passes.host)
                .flat_map(|pass| pass.vendor_folders.iter().cloned())
                .collect(),
        })
    }

    fn units_with_ids(&self, ids: &[String]) -> Vec<usize> {
        (0..self.origins.len())
            .filter(|&unit| ids.contains(&self.program.units[unit].id))
            .collect()
    }

    fn settle_abi(&mut self) -> Result<()> {
        for arch in 0..self.archs.len() {
            if let Some(flag) = self.check_abi(arch)? {
                Arc::make_mut(&mut self.passes.linkers[arch])
                    .add_flag("the code object version", &flag);
            }
        }
        Ok(())
    }

    /// Compares the foreign units with one of ours, or else with each other.
    fn check_abi(&self, arch: usize) -> Result<Option<String>> {
        let is_foreign = |&unit: &usize| matches!(self.origins[unit], Origin::Foreign(_));
        let (foreign, compiled): (Vec<usize>, Vec<usize>) =
            (0..self.origins.len()).partition(is_foreign);
        let ours = compiled.first().filter(|_| !foreign.is_empty());
        let code = |&unit: &usize| {
            let bitcode = self.bitcode[arch][unit].read()?;
            Ok(abi::Code::new(&self.program.units[unit].name, &bitcode))
        };
        let units = ours.into_iter().chain(&foreign).map(code);
        abi::linker_flag(&units.collect::<Result<Vec<_>>>()?)
    }

    /// Gives the jobs by group, then by arch.
    fn add_links(&mut self, plan: &Plan) -> Result<Vec<Vec<JobId>>> {
        let mut jobs = vec![Vec::new(); plan.groups.len()];
        for (index, arch) in self.archs.iter().enumerate() {
            let link = ArchLink {
                index,
                arch,
                linker: &self.passes.linkers[index],
                bitcode: &self.bitcode[index],
            };
            for (group, jobs) in plan.groups.iter().zip(&mut jobs) {
                let job = link.job(self.session, &self.program, group)?;
                jobs.push(self.session.runner.add(job));
            }
        }
        Ok(jobs)
    }

    fn wait_for_links(&mut self, links: &[Vec<JobId>]) -> Result<Vec<Vec<Blob>>> {
        let mut wait = |job: &JobId| Ok(self.session.wait(*job)?.outputs[0].clone());
        links
            .iter()
            .map(|jobs| jobs.iter().map(&mut wait).collect())
            .collect()
    }

    fn images(
        &mut self,
        plan: &Plan,
        code_objects: &[Vec<Blob>],
        own_registering: &[String],
    ) -> Result<Vec<Image>> {
        if !self.session.config.compress {
            let sizes = code_objects
                .iter()
                .flatten()
                .filter_map(|blob| blob.path.metadata().ok());
            embed::check_size(self.session, sizes.map(|metadata| metadata.len()).sum())?;
        }
        let imported = self
            .session
            .parties
            .iter()
            .filter_map(|party| party.import)
            .flat_map(|import| &import.registering);
        let registering: BTreeSet<&String> = own_registering.iter().chain(imported).collect();
        let mut images = Vec::new();
        for (group, code) in plan.groups.iter().zip(code_objects) {
            let ids = group
                .residents
                .iter()
                .map(|&unit| &self.program.units[unit].id);
            let code = self
                .archs
                .iter()
                .zip(code)
                .map(|(arch, blob)| Ok((arch.to_string(), blob.read()?)));
            images.push(Image {
                name: self.program.units[group.residents[0]].name.clone(),
                units: ids.filter(|id| registering.contains(id)).cloned().collect(),
                code: code.collect::<Result<_>>()?,
            });
        }
        Ok(images)
    }
}
