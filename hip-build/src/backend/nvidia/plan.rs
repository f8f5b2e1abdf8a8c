//! The jobs of an NVIDIA build, and the archive that they make.

use std::sync::Arc;

use hip_toolchain::arch::NvidiaArch;
use hip_toolchain::discovery::Cuda;
use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::support::{files, os};
use hip_toolchain::{Error, ErrorKind, Result};

use super::nvcc::{Nvcc, Pass};
use super::{compile, link};
use crate::backend::keep::Keep;
use crate::backend::link::{Claims, Division, Group, Interface, Program, Unit, explain_undefined};
use crate::backend::{Content, Residents, Session};
use crate::config::options::Output;
use crate::engine::cache::Blob;
use crate::format::archive::Member;
use crate::format::elf::{Binding, Object};

/// Every file of the library and of those below it, compiled. All lists are by unit.
struct Compiled {
    program: Program,
    objects: Vec<Blob>,
    sources: Vec<(Arc<Pass>, String)>,
}

pub fn compile_and_link(
    session: &mut Session,
    cuda: &Cuda,
    archs: &[NvidiaArch],
) -> Result<(Content, Residents)> {
    let config = session.config;
    let nvcc = Nvcc::probe(session, cuda, archs)?;
    let compiled = compile_all(session, &nvcc)?;
    let program = &compiled.program;
    let own: Vec<usize> = (0..program.units.len())
        .filter(|&unit| program.units[unit].is_own())
        .collect();
    let mut symbols = own
        .iter()
        .flat_map(|&unit| &program.interfaces[0][unit].symbols);
    // Without an arch list, nvcc's default serves a library whose device code only others will run.
    if symbols.any(|symbol| matches!(symbol.kind, Kind::Kernel | Kind::HostVisible)) {
        config.request()?;
    }
    let division = if config.library.flags.rdc {
        Division::Whole
    } else {
        Division::Files
    };
    let plan = program.plan(session, division, &own, &[])?;
    session.report.groups = plan.describe(program);
    let residents = Residents {
        groups: plan.resident_ids(program),
        registering: own
            .iter()
            .map(|&unit| program.units[unit].id.clone())
            .collect(),
    };
    let claims = Claims::of(session, program, &plan)?;
    let mut members = foreign_members(session)?;
    let whole = plan.groups.first().filter(|_| division == Division::Whole);
    let inputs = link_inputs(session, &compiled, whole, &members)?;
    if let Some(keep) = Keep::start(config)? {
        keep_intermediates(session, keep, &nvcc, &compiled, &inputs)?;
    }
    if inputs.is_empty() {
        for unit in own {
            members.push(member(&program.units[unit], compiled.objects[unit].read()?));
        }
        return Ok((Content::Archive(members), residents));
    }
    let job = session.runner.add(link::job(session, &nvcc, inputs));
    let outcome = session
        .wait(job)
        .map_err(|error| explain_undefined(session, program, error))?;
    let linked = outcome.outputs[0].read()?;
    if config.output == Output::Module {
        return Ok((Content::Module(linked), residents));
    }
    members.extend(tie_together(session, cuda, &compiled, whole, &linked)?);
    members.extend(claims.member(config.target.elf_machine));
    Ok((Content::Archive(members), residents))
}

fn compile_all(session: &mut Session, nvcc: &Nvcc) -> Result<Compiled> {
    let (mut units, mut sources, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
    for (index, party) in session.parties.clone().iter().enumerate() {
        let pass = nvcc.pass(session, party)?;
        if party.import.is_none() {
            session.report.host_command = pass.nvcc.words();
        }
        for path in &party.library.sources {
            // PTX does not say which addresses are taken.
            let unit = Unit {
                optimised: false,
                ..party.source_unit(index, path)
            };
            jobs.push(session.runner.add(compile::job(party, &pass, path, &unit)?));
            units.push(unit);
            sources.push((Arc::clone(&pass), path.clone()));
        }
    }
    let (mut objects, mut interfaces) = (Vec::new(), Vec::new());
    for (unit, job) in units.iter().zip(jobs) {
        let outcome = session.wait_for_unit(unit, job)?;
        objects.push(outcome.outputs[0].clone());
        interfaces.push(Interface::from_bytes(&outcome.outputs[1].read()?));
    }
    let program = Program {
        units,
        interfaces: vec![interfaces],
    };
    Ok(Compiled {
        program,
        objects,
        sources,
    })
}

fn foreign_members(session: &Session) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for path in &session.config.library.archives {
        let of_file = session.own().read_archive(path)?;
        members.extend(of_file.into_iter().map(|(_, member)| member));
    }
    Ok(members)
}

fn link_inputs(
    session: &Session,
    compiled: &Compiled,
    group: Option<&Group>,
    foreign: &[Member],
) -> Result<Vec<link::Input>> {
    let units = group.iter().flat_map(|group| &group.inputs[0]);
    let mut inputs: Vec<link::Input> = units
        .map(|&unit| {
            (
                compiled.program.units[unit].name.clone(),
                compiled.objects[unit].clone(),
            )
        })
        .collect();
    for member in foreign {
        let object = Object::parse(&member.bytes)
            .map_err(|error| error.within(format!("`{}`", member.name)))?;
        if link::module_id(&object).is_some() {
            inputs.push((
                member.name.clone(),
                session.own().inputs.cache.put_bytes_once(&member.bytes)?,
            ));
        }
    }
    Ok(inputs)
}

/// The host objects and the link's object, with the symbols that connect them renamed.
fn tie_together(
    session: &Session,
    cuda: &Cuda,
    compiled: &Compiled,
    group: Option<&Group>,
    linked: &[u8],
) -> Result<Vec<Member>> {
    let config = session.config;
    let binding = if config.output == Output::DeviceLibrary {
        Binding::Weak
    } else {
        Binding::Strong
    };
    let mut link_object = Object::parse(linked)?;
    let mut members = Vec::new();
    for (group, &index) in group
        .iter()
        .flat_map(|group| group.inputs[0].iter().map(move |index| (group, index)))
    {
        let unit = &compiled.program.units[index];
        let bytes = compiled.objects[index].read()?;
        let mut object = Object::parse(&bytes)?;
        let module_id = link::module_id(&object).unwrap_or_default();
        let is_copy = !group.residents.contains(&index);
        let tag = if is_copy {
            format!("{}_{}", unit.id, config.library.id().short())
        } else {
            unit.id.clone()
        };
        link::retag(&mut link_object, &module_id, &tag);
        link::bind(&mut link_object, &tag, binding);
        link::retag(&mut object, &module_id, &tag);
        if is_copy {
            link::make_private(&mut object, &tag);
        }
        if is_copy || unit.is_own() {
            members.push(member(unit, object.finish()));
        } else {
            check_same_module(session, unit, &module_id)?;
        }
    }
    let id = config.library.id();
    members.extend(link::own_device_runtime(
        cuda,
        &mut link_object,
        id.short(),
    )?);
    members.push(Member {
        name: format!("link-{}.o", id.short()),
        bytes: link_object.finish(),
    });
    Ok(members)
}

/// The library's own host object will register names that have to exist in this link. nvcc makes
/// them up at random for a file that defines nothing global.
fn check_same_module(session: &Session, unit: &Unit, module_id: &str) -> Result<()> {
    let archive = session.parties[unit.party]
        .import
        .map(|import| files::read(&import.archive))
        .transpose()?;
    if archive.is_some_and(|bytes| os::find(&bytes, module_id.as_bytes()).is_some()) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Link, format!("nvcc names the file-local symbols of `{}` anew in each run", unit.name))
        .help("give that file a function or variable that is not `static`, or build both crates for the same archs"))
}

fn member(unit: &Unit, bytes: Vec<u8>) -> Member {
    Member {
        name: unit.member_name(),
        bytes,
    }
}

fn keep_intermediates(
    session: &Session,
    mut keep: Keep,
    nvcc: &Nvcc,
    compiled: &Compiled,
    inputs: &[link::Input],
) -> Result<()> {
    for (unit, (pass, source)) in compiled.program.units.iter().zip(&compiled.sources) {
        let folder = keep.path(&unit.name, "files")?;
        files::create_dir(&folder)?;
        keep.run(compile::command(pass, source, &folder)?);
    }
    if !inputs.is_empty() {
        let folder = keep.path(&session.config.library.name, "link")?;
        files::create_dir(&folder)?;
        link::copy_inputs(inputs, &folder)?;
        keep.run(link::command(session, nvcc, inputs.len()).in_folder(folder));
    }
    keep.finish()
}
