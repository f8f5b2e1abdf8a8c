//! The device link, which `nvcc -dlink` does for all archs at once.

use camino::Utf8Path;
use hip_toolchain::arch::NvidiaArch;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll, files};
use hip_toolchain::{ErrorKind, IoContext, Result};

use super::compile::{ALL_ARCHS, Compiled};
use super::host;
use super::nvcc::Nvcc;
use crate::digest::Digest;
use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::groups::{Group, Program};
use crate::ids::JobId;
use crate::linking;
use crate::object::archive::Member;
use crate::object::elf::Object;
use crate::session::{Keep, Label, Session, tool};

const OUTPUT_FILE: &str = "linked.o";
const LINKED: Name = Name("linked");

/// An object to link.
pub struct Input {
    /// For messages.
    name: String,
    object: Blob,
    /// Whether `only_archs` leaves it out of some arch.
    is_limited: bool,
}

/// The objects of the library's foreign archives.
pub fn foreign_members(session: &Session) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for path in &session.config.library.archives {
        let of_file = session.own().read_archive(path)?;
        members.push_all(of_file.into_iter().map(|(_, member)| member));
    }
    Ok(members)
}

/// The group's objects, and those of the `foreign` ones that have relocatable device code.
pub fn inputs(
    session: &Session,
    compiled: &Compiled,
    group: Option<&Group>,
    foreign: &[Member],
) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for &unit in group.iter().flat_map(|group| &group.inputs[ALL_ARCHS]) {
        if let Some(code) = &compiled.units[unit].code {
            inputs.push(Input {
                name: compiled.program.unit(unit).name.clone(),
                object: code.object.clone(),
                is_limited: code.is_limited,
            });
        }
    }
    for Member { name, bytes } in foreign {
        let object = Object::parse(bytes).map_err(|error| error.within(format!("`{name}`")))?;
        if host::module_id(&object).is_some() {
            inputs.push(Input {
                name: name.clone(),
                object: session.own().inputs.cache.put_bytes_if_absent(bytes)?,
                is_limited: false,
            });
        }
    }
    Ok(inputs)
}

/// Adds the job. `name` is for messages.
pub fn start(
    session: &mut Session,
    nvcc: &Nvcc,
    name: &str,
    archs: &[NvidiaArch],
    inputs: Vec<Input>,
) -> JobId {
    let own = session.own();
    let command = command(session, nvcc, archs, inputs.len());
    let mut key = nvcc.key.clone();
    for Input { name, object, .. } in &inputs {
        key.push(KeyPart::new(format!("`{name}`"), object.digest.clone()));
    }
    key.push(KeyPart::new(
        "the link flags or archs",
        Digest::of_parts(&command.args),
    ));
    let link_flags = own.config.flags.link.iter().map(String::as_str);
    let named_files = tool::identify_named_files(&own.inputs, &link_flags.collect_vec());
    key.push(KeyPart::new("a file in the link flags", named_files));
    let work = move |Context { scratch, .. }: &Context| {
        copy_inputs(&inputs, scratch)?;
        let with_real_names = |text: &str| {
            let mut lines = text.split_inclusive('\n').map(str::to_owned).collect_vec();
            for (index, input) in inputs.iter().enumerate() {
                let (file, name) = (format!("'{index}.o'"), format!("'{}'", input.name));
                let lacks_arch = format!("') not found in {file}");
                lines.retain(|line| !(input.is_limited && line.contains(&lacks_arch)));
                for line in &mut lines {
                    *line = line.replace(&file, &name);
                }
            }
            lines.concat()
        };
        let title = "the device code did not link";
        let warnings = tool::run(command.in_folder(scratch), ErrorKind::Link, title)
            .map_err(|error| error.reword(with_real_names))?;
        Ok(Product {
            diagnostics: with_real_names(&warnings),
            ..Product::single(LINKED, Artifact::File(scratch.join(OUTPUT_FILE)))
        })
    };
    let job = Label::new(JobKind::Link, name, None).job(0, key, &own.inputs, work);
    session.add(job)
}

/// Returns a fatbin for a module, and otherwise a host object with the linked device code.
pub fn wait(session: &mut Session, program: &Program, job: JobId) -> Result<Vec<u8>> {
    match session.wait(job) {
        Ok(outcome) => outcome.output(LINKED)?.read(),
        Err(error) => Err(linking::explain_undefined(session, program, error)),
    }
}

/// Links again, in a folder that gets all of nvcc's intermediates.
pub fn keep(
    session: &Session,
    keep: &mut Keep,
    nvcc: &Nvcc,
    archs: &[NvidiaArch],
    inputs: &[Input],
) -> Result<()> {
    if !inputs.is_empty() {
        let folder = keep.path(&session.config.library.name, "link")?;
        files::create_dir(&folder)?;
        copy_inputs(inputs, &folder)?;
        keep.run(command(session, nvcc, archs, inputs.len()).in_folder(folder));
    }
    Ok(())
}

/// The command runs in a folder where the inputs are `0.o`, `1.o` and so on, so that no path enters
/// the result.
fn command(session: &Session, nvcc: &Nvcc, archs: &[NvidiaArch], input_count: usize) -> Invocation {
    let config = session.config;
    nvcc.for_archs(archs)
        .args(["-dlink", "--keep"])
        .args(&nvcc.keep_kernels_flag)
        .args(config.output.is_device_only().then_some("-fatbin"))
        .args(config.library.flags.device_debug.then_some("-G"))
        .args(&config.library.flags.link)
        .args((0..input_count).map(|index| format!("{index}.o")))
        .args(["-o", OUTPUT_FILE])
}

fn copy_inputs(inputs: &[Input], folder: &Utf8Path) -> Result<()> {
    for (index, input) in inputs.iter().enumerate() {
        let copy = folder.join(format!("{index}.o"));
        std::fs::copy(&input.object.path, &copy).cannot("write", copy)?;
    }
    Ok(())
}
