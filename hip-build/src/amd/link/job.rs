//! The job that links one group for one arch.

use hip_toolchain::report::JobKind;
use hip_toolchain::support::{CollectVec, PushAll, files};
use hip_toolchain::{ErrorKind, Result};

use super::{exports, lone};
use crate::amd::compile::DeviceCode;
use crate::amd::driver::{ArchCommands, Commands};
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Outcome, Product};
use crate::groups::Group;
use crate::ids::ArchId;
use crate::session::{Job, Label, Session, side_files, tool};

pub const CODE_OBJECT: Name = Name("code-object");
/// The flags from [`lone`], one on each line, if the link was made with them.
const SHORTCUT: Name = Name("shortcut");

/// The key has the inputs' content, so an edit that leaves a file's bitcode as it was relinks nothing.
pub fn new(
    session: &Session,
    commands: &Commands,
    device: &DeviceCode,
    group: &Group,
    arch: ArchId,
) -> Result<Job> {
    let ArchCommands { target, linker, .. } = &commands.archs[arch];
    let (program, units) = (&device.program, &group.inputs[arch]);
    let mut key = linker.key.clone();
    let (mut inputs, mut code_size) = (Vec::new(), 0);
    for &unit in units {
        let bitcode = &device.units[unit].bitcode[arch];
        let name = format!("the device code of `{}`", program.unit(unit).name);
        key.push(KeyPart::new(name, bitcode.digest.clone()));
        inputs.push(bitcode.path.clone());
        code_size += program.interface(unit, arch).size();
    }
    let shortcut = lone::flags(commands, device, group, arch);
    key.push(KeyPart::new("the optimiser", Digest::of_parts(&shortcut)));
    let interfaces = units.iter().map(|&unit| program.interface(unit, arch));
    let version_script = match &session.config.exported_kernels {
        Some(wanted) => {
            exports::check_names(program, wanted)?;
            exports::version_script(interfaces, wanted)
        }
        None => None,
    };
    if let Some(script) = &version_script {
        key.push(KeyPart::new(
            "the exported kernels",
            Digest::of(script.as_bytes()),
        ));
    }
    let subject = &program.unit(group.first()).name;
    let title = format!("the device code of `{subject}` did not link for {target}");
    let name = side_files::name(subject, Some(target)) + ".link";
    if !linker.side_files.is_empty() {
        key.push(KeyPart::new(
            "the side files' name",
            Digest::of(name.as_bytes()),
        ));
    }
    let linker = linker.clone();
    let work = move |Context { scratch, .. }: &Context| {
        let output = scratch.join("out.co");
        let mut lld = linker.command(inputs.iter().map(|path| path.as_path()), &output);
        if let Some(script) = version_script {
            let path = scratch.join("exports");
            files::write(&path, script.as_bytes())?;
            lld = lld.arg(format!("--version-script={path}"));
        }
        let lld = linker.side_files.direct(lld, scratch, scratch);
        let mut product = Product::single(CODE_OBJECT, Artifact::File(output));
        let run = |lld| tool::run(lld, ErrorKind::Link, &title);
        // If the shortcut fails, only clang's own link shows whether the code is wrong.
        product.diagnostics = match (!shortcut.is_empty()).then(|| run(lld.clone().args(&shortcut)))
        {
            Some(Ok(diagnostics)) => {
                let flags = Artifact::Bytes(shortcut.join("\n").into_bytes());
                product.outputs.push((SHORTCUT, flags));
                diagnostics
            }
            Some(Err(error)) if !error.remedies().is_empty() => return Err(error),
            _ => run(lld)?,
        };
        (product.outputs).push_all(linker.side_files.collect(scratch, &name)?);
        Ok(product)
    };
    let label = Label::new(JobKind::Link, subject, Some(target));
    Ok(label.job(code_size, key, &session.own().inputs, work))
}

/// The flags that a finished link had, beyond those of its [`Linker`](crate::amd::driver::Linker).
pub fn shortcut_taken(outcome: &Outcome) -> Result<Vec<String>> {
    let Some(flags) = outcome.optional_output(SHORTCUT) else {
        return Ok(Vec::new());
    };
    Ok(flags.read_text()?.lines().map(str::to_owned).collect_vec())
}
