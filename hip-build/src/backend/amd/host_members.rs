//! The archive members that a library's own files give.

use hip_toolchain::Result;

use super::host_object::{
    Table, {self},
};
use super::passes::Pass;
use super::plan::{Origin, Planner};
use super::registration;
use crate::backend::link::presence_marker;
use crate::config::options::Output;
use crate::format::archive::Member;
use crate::format::elf::Object;

/// The host objects with their registration code, and the units among them that need a bundle.
pub fn collect(planner: &mut Planner) -> Result<(Vec<Member>, Vec<usize>)> {
    let config = planner.session.config;
    let (mut members, mut registering) = (Vec::new(), Vec::new());
    let mut templates = Templates::default();
    let Some(host_pass) = planner.passes.host.clone() else {
        return Ok((members, registering));
    };
    let own_count = planner.program.units.partition_point(|unit| unit.is_own());
    for index in 0..own_count {
        let mut bytes = match &planner.origins[index] {
            Origin::Source {
                host: Some(job), ..
            } => planner.wait_for_compile(index, *job)?.outputs[0].read()?,
            Origin::Source { host: None, .. } => continue,
            Origin::Foreign(object) => object.host_object.clone(),
        };
        let unit = planner.program.units[index].clone();
        if host_object::registers(&bytes, &unit.id) {
            registering.push(index);
            if config.output == Output::DeviceLibrary {
                let mut object = Object::parse(&bytes)?;
                object.define_marker(&presence_marker(&config.library, &unit.id));
                bytes = object.finish();
            }
        }
        if let Some(table) = host_object::table(&bytes, &unit.id) {
            let template = templates.get(planner, &host_pass, table)?;
            members.push(Member {
                name: format!("register-{}.o", unit.id),
                bytes: registration::for_unit(template, table, &unit.id)?,
            });
        }
        members.push(Member {
            name: unit.member_name(),
            bytes,
        });
    }
    Ok((members, registering))
}

/// The registration code for each layout of table, compiled when first needed.
#[derive(Default)]
struct Templates([Option<Vec<u8>>; Table::ALL.len()]);

impl Templates {
    fn get(&mut self, planner: &mut Planner, host_pass: &Pass, table: Table) -> Result<&[u8]> {
        match &mut self.0[usize::from(table.number())] {
            Some(template) => Ok(template),
            missing => {
                let session = &mut *planner.session;
                let job = registration::job(planner.rocm, &session.config.target, host_pass, table);
                let job = session.runner.add(job);
                Ok(missing.insert(session.wait(job)?.outputs[0].read()?))
            }
        }
    }
}
