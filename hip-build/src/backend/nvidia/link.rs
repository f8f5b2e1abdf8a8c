//! The device link, and the symbols that tie host objects to it.
//!
//! Each object calls a function of the link's own object when the program starts, and the code is
//! registered once all of them have. Those functions are renamed by unit here, so that libraries do
//! not clash, and so that a dependent crate's link can replace a device library's.

use camino::Utf8Path;
use hip_toolchain::discovery::Cuda;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, IoContext, Result};

use super::nvcc::Nvcc;
use crate::backend::{Session, tool};
use crate::config::options::Output;
use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Job, KeyPart, Label, Product};
use crate::format::archive::{
    Member, {self},
};
use crate::format::elf::{Binding, Object};

const REGISTER: &str = "__cudaRegisterLinkedBinary_";
const UNLINKED_CODE: &str = "__fatbinwrap_";
const OUTPUT: &str = "linked.o";

/// An object to link, with its name for people.
pub type Input = (String, Blob);

/// Links in `folder`, where the inputs have numbers for names, so that no path enters the result.
pub fn command(session: &Session, nvcc: &Nvcc, input_count: usize) -> Invocation {
    let config = session.config;
    (nvcc.base.clone())
        .args(["-dlink", "--keep"])
        .args(&nvcc.keep_kernels)
        .args((config.output == Output::Module).then_some("-fatbin"))
        .args(config.library.flags.device_debug.then_some("-G"))
        .args(&config.library.flags.link)
        .args((0..input_count).map(|index| format!("{index}.o")))
        .args(["-o", OUTPUT])
}

pub fn copy_inputs(inputs: &[Input], folder: &Utf8Path) -> Result<()> {
    inputs
        .iter()
        .enumerate()
        .try_for_each(|(index, (_, blob))| {
            let copy = folder.join(format!("{index}.o"));
            std::fs::copy(&blob.path, &copy)
                .map(drop)
                .cannot("write", copy)
        })
}

pub fn job(session: &Session, nvcc: &Nvcc, inputs: Vec<Input>) -> Job {
    let own = session.own();
    let command = command(session, nvcc, inputs.len());
    let mut key = nvcc.key.clone();
    key.extend(
        inputs
            .iter()
            .map(|(name, blob)| KeyPart::new(format!("`{name}`"), blob.digest.clone())),
    );
    key.push(KeyPart::new(
        "the link flags or archs",
        Digest::of_parts(&command.args),
    ));
    let named = tool::identify_named_files(
        &own.inputs,
        own.library.flags.link.iter().map(String::as_str),
    );
    key.push(KeyPart::new("a file in the link flags", named));
    Job {
        label: Label {
            kind: JobKind::Link,
            subject: own.library.name.clone(),
            arch: None,
        },
        key,
        inputs: own.inputs.clone(),
        after: None,
        weight: 0,
        work: Box::new(move |workspace| {
            copy_inputs(&inputs, &workspace.scratch)?;
            let result = tool::run(
                command.in_folder(&workspace.scratch),
                ErrorKind::Link,
                "the device code did not link",
            );
            let with_names = |text: &str| {
                let names = inputs.iter().enumerate();
                names.fold(text.to_owned(), |text, (index, (name, _))| {
                    text.replace(&format!("'{index}.o'"), &format!("'{name}'"))
                })
            };
            Ok(Product {
                diagnostics: with_names(&result.map_err(|error| error.reword(with_names))?),
                outputs: vec![Artifact::File(workspace.scratch.join(OUTPUT))],
                ..Product::default()
            })
        }),
    }
}

/// nvcc's own name for an object that needs a device link.
pub fn module_id(object: &Object) -> Option<String> {
    object
        .undefined()
        .into_iter()
        .find_map(|name| Some(name.strip_prefix(REGISTER)?.to_owned()))
}

/// Renames a module's two symbols, in its own object or in the link's.
pub fn retag(object: &mut Object, module_id: &str, tag: &str) {
    for prefix in [REGISTER, UNLINKED_CODE] {
        object.rename(&format!("{prefix}{module_id}"), &format!("{prefix}{tag}"));
    }
}

/// Sets whether another link may take a module over from this one.
pub fn bind(link: &mut Object, tag: &str, binding: Binding) {
    link.hide(&format!("{REGISTER}{tag}"), binding);
}

/// Lets a copy of a library's object be in one program with the original.
pub fn make_private(object: &mut Object, tag: &str) {
    for name in object
        .strongly_defined()
        .iter()
        .filter(|name| !name.starts_with(UNLINKED_CODE))
    {
        object.hide(name, Binding::Strong);
        object.rename(name, &format!("{name}.{tag}"));
    }
}

/// A private copy of CUDA's device runtime, if the link has kept that: one with PTX always does.
///
/// The original calls just one link's function, and the program's other links would wait for ever.
pub fn own_device_runtime(cuda: &Cuda, link: &mut Object, library_id: &str) -> Result<Vec<Member>> {
    let archive = files::read(cuda.device_runtime())?;
    let mut copies = Vec::new();
    for member in archive::read(&archive)?.unwrap_or_default() {
        let mut object = Object::parse(&member.bytes)?;
        let is_linked = |id: &String| link.defined().contains(&&*format!("{REGISTER}{id}"));
        let Some(module_id) = module_id(&object).filter(is_linked) else {
            continue;
        };
        let tag = format!("runtime{}_{library_id}", copies.len());
        retag(link, &module_id, &tag);
        bind(link, &tag, Binding::Strong);
        retag(&mut object, &module_id, &tag);
        make_private(&mut object, &tag);
        copies.push(Member {
            name: format!("{tag}.o"),
            bytes: object.finish(),
        });
    }
    Ok(copies)
}
