//! Jobs that ask the compiler about a unit's device code. Only crates that share device code or
//! headers with others need them.

use std::sync::Arc;

use hip_toolchain::report::JobKind;
use hip_toolchain::support::{PushAll, files};
use hip_toolchain::{ErrorKind, Result};

use super::ir;
use crate::amd::compile::DeviceCode;
use crate::amd::driver::{self, Commands};
use crate::config::sources::is_ir;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::ids::{ArchId, JobId, UnitId};
use crate::session::{Label, Session, tool};

const TABLE: Name = Name("table");

/// Starts a job whose table is that of [`ir::references`].
pub fn references(
    session: &mut Session,
    commands: &Commands,
    device: &DeviceCode,
    unit: UnitId,
    arch: ArchId,
) -> JobId {
    let (bitcode, unit) = (&device.units[unit].bitcode[arch], device.program.unit(unit));
    let pass = &commands.archs[arch].passes[unit.flag_set];
    let key = vec![
        KeyPart::new("the compiler", pass.compiler.clone()),
        KeyPart::new("the device code", bitcode.digest.clone()),
    ];
    let converter = pass
        .ir_converter
        .clone()
        .args(["-S", bitcode.path.as_str()]);
    let title = format!("the device code of `{}` could not be read", unit.name);
    let work = move |Context { scratch, .. }: &Context| {
        let output = scratch.join("out.ll");
        tool::run(
            converter.args(["-o", output.as_str()]),
            ErrorKind::Compile,
            &title,
        )?;
        let table = ir::references(&String::from_utf8_lossy(&files::read(&output)?));
        Ok(Product::single(TABLE, Artifact::Bytes(table.into_bytes())))
    };
    let subject = format!("the references in {}", unit.name);
    let label = Label::new(JobKind::Device, &subject, pass.arch.as_ref());
    session.add(label.job(0, key, &pass.inputs, work))
}

/// Starts a job whose table is that of [`ir::declarations`]. Returns `None` for a unit that has
/// no HIP source.
pub fn declarations(
    session: &mut Session,
    commands: &Commands,
    device: &DeviceCode,
    unit: UnitId,
    arch: ArchId,
) -> Result<Option<JobId>> {
    let unit = device.program.unit(unit);
    let library = &session.libraries[unit.library];
    let Some(source) = session.source_of(unit).filter(|path| !is_ir(path)) else {
        return Ok(None);
    };
    let source = source.to_owned();
    let pass = Arc::clone(&commands.archs[arch].passes[unit.flag_set]);
    let mut key = pass.key();
    key.push_all(library.source_key(&source, unit)?);
    key.push(KeyPart::new("the question", Digest::of(b"declarations")));
    let subject = format!("the declarations in {}", unit.name);
    let label = Label::new(JobKind::Device, &subject, pass.arch.as_ref());
    let title = format!("`{}` did not compile with debug information", unit.name);
    let inputs = Arc::clone(&pass.inputs);
    let work = move |context: &Context| {
        let (output, depfile) = (
            context.scratch.join("out.ll"),
            context.scratch.join("out.d"),
        );
        let clang = (pass.clang.clone())
            .args([
                "-g",
                "-w",
                "-S",
                "-emit-llvm",
                &source,
                "-o",
                output.as_str(),
            ])
            .args(driver::to_front_end(["-disable-llvm-passes"]))
            .args(driver::depfile_flags(&depfile));
        tool::run(clang, ErrorKind::Compile, &title)?;
        let table = ir::declarations(&String::from_utf8_lossy(&files::read(&output)?));
        let read = driver::files_read(&depfile)?;
        Ok(Product {
            outputs: vec![(TABLE, Artifact::Bytes(table.into_bytes()))],
            ..pass.headers.track(Some(&source), &read, context.started)
        })
    };
    Ok(Some(session.add(label.job(0, key, &inputs, work))))
}

pub fn wait(session: &mut Session, job: JobId) -> Result<String> {
    session.wait(job)?.output(TABLE)?.read_text()
}
