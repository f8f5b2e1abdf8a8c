//! The job that compiles one file. nvcc does the host and every arch in one run.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::format::bitcode::Module;
use hip_toolchain::format::ptx;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result};

use super::nvcc::{Pass, for_host_compiler};
use crate::backend::link::{Interface, Unit};
use crate::backend::session::Party;
use crate::backend::tool;
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Job, Label, Product, Workspace};
use crate::format::depfile;

const DEFINES_FILE: &str = "hip-build-defines.h";

/// Gives the object and its interface.
pub fn job(party: &Party, pass: &Arc<Pass>, source: &str, unit: &Unit) -> Result<Job> {
    let (job_pass, source_path, name) = (Arc::clone(pass), source.to_owned(), unit.name.clone());
    Ok(Job {
        label: Label {
            kind: JobKind::Compile,
            subject: unit.name.clone(),
            arch: None,
        },
        key: [&pass.key[..], &party.source_key(source, &unit.id)?].concat(),
        inputs: party.inputs.clone(),
        after: None,
        weight: party.source_size(source),
        work: Box::new(move |workspace| compile(&job_pass, &source_path, &name, workspace)),
    })
}

/// Compiles into `folder`, and keeps the intermediates there: their PTX tells the symbols, and
/// their names, unlike those of temporary files, are the same in each run.
pub fn command(pass: &Pass, source: &str, folder: &Utf8Path) -> Result<Invocation> {
    let mut nvcc = (pass.nvcc.clone())
        .args(["--keep", "--keep-dir", folder.as_str(), source])
        .arg(for_host_compiler(&format!("-fdebug-prefix-map={folder}=.")))
        .args(["-o", folder.join("out.o").as_str()]);
    if !pass.defines.is_empty() {
        files::write(&folder.join(DEFINES_FILE), pass.defines.as_bytes())?;
        nvcc = nvcc.args(["-include", folder.join(DEFINES_FILE).as_str()]);
    }
    Ok(nvcc)
}

fn compile(pass: &Pass, source: &str, name: &str, workspace: &Workspace) -> Result<Product> {
    let scratch = &workspace.scratch;
    let listing = scratch.join("out.d");
    let nvcc = command(pass, source, scratch)?.args(["-MD", "-MT", "out", "-MF", listing.as_str()]);
    let diagnostics = tool::run(
        nvcc,
        ErrorKind::Compile,
        &format!("`{name}` did not compile"),
    )?;
    let mut module = Module::default();
    for file in files::names_in(scratch)
        .iter()
        .filter(|file| file.ends_with(".ptx"))
    {
        ptx::add_symbols(&mut module, &files::read(scratch.join(file))?);
    }
    let mut read = depfile::parse(&String::from_utf8_lossy(&files::read(&listing)?));
    read.retain(|path| !path.ends_with(DEFINES_FILE));
    let mut product = pass.headers.account(Some(source), &read, workspace.started);
    // nvcc names file-local symbols after the absolute path of their file.
    product
        .input_sets
        .push(InputSet::package_at(&pass.headers.inputs.roots));
    Ok(Product {
        outputs: vec![
            Artifact::File(scratch.join("out.o")),
            Artifact::Bytes(Interface::of(module).to_bytes()),
        ],
        diagnostics,
        ..product
    })
}
