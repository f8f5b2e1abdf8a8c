//! Compiles every file of a build. nvcc does the host and all archs in one run.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::format::bitcode::Module;
use hip_toolchain::format::ptx;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result};

use super::nvcc::{Nvcc, Pass, for_host_compiler};
use crate::engine::cache::Blob;
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Context, Name, Product};
use crate::groups::{Interface, Program, Unit};
use crate::headers::depfile;
use crate::ids::{ArchId, IdVec, LibraryId, UnitId};
use crate::session::{Job, Keep, Label, Library, Session, tool};

/// One link covers all archs, so their symbols are merged, and link grouping sees only this one.
pub const ALL_ARCHS: ArchId = ArchId::FIRST;

const DEFINES_FILE: &str = "hip-build-defines.h";
/// Host code, and unlinked device code for all archs.
const OBJECT: Name = Name("object");
const INTERFACE: Name = Name("interface");

/// The files of the library and of its dependencies' device libraries, compiled.
pub struct Compiled {
    pub program: Program,
    pub units: IdVec<UnitId, CompiledUnit>,
}

pub struct CompiledUnit {
    pub object: Blob,
    pass: Arc<Pass>,
    source: String,
}

pub fn all(session: &mut Session, nvcc: &Nvcc) -> Result<Compiled> {
    let mut started = Vec::new();
    for (id, library) in session.libraries.clone().iter() {
        let pass = nvcc.pass(session, library)?;
        if id == LibraryId::OWN {
            session.report.host_command = pass.nvcc.words();
        }
        for source in &library.config.sources {
            let unit = Unit {
                // PTX does not say which addresses are taken.
                optimised: false,
                ..library.source_unit(id, source)
            };
            let job = session.add(job(library, &pass, source, &unit)?);
            started.push((unit, job, Arc::clone(&pass), source.clone()));
        }
    }
    let mut compiled = Compiled {
        program: Program::new(1),
        units: IdVec::default(),
    };
    for (unit, job, pass, source) in started {
        let outcome = session.wait_for_unit(&unit, job)?;
        let interface = Interface::from_bytes(&outcome.output(INTERFACE)?.read()?);
        compiled.program.add(unit, IdVec::from_iter([interface]));
        let object = outcome.output(OBJECT)?.clone();
        compiled.units.push(CompiledUnit {
            object,
            pass,
            source,
        });
    }
    Ok(compiled)
}

impl Compiled {
    /// Compiles each file again, into a folder that gets all of nvcc's intermediates.
    pub fn keep(&self, keep: &mut Keep) -> Result<()> {
        for (id, unit) in self.units.iter() {
            let folder = keep.path(&self.program.unit(id).name, "files")?;
            files::create_dir(&folder)?;
            keep.run(command(&unit.pass, &unit.source, &folder)?);
        }
        Ok(())
    }
}

fn job(library: &Library, pass: &Arc<Pass>, source: &str, unit: &Unit) -> Result<Job> {
    let key = [&pass.key[..], &library.source_key(source, unit)?].concat();
    let size = library.source_size(source);
    let (pass, source, name) = (Arc::clone(pass), source.to_owned(), unit.name.clone());
    let work = move |context: &Context| compile(&pass, &source, &name, context);
    Ok(Label::new(JobKind::Compile, &unit.name, None).job(size, key, &library.inputs, work))
}

/// Compiles into `folder`, and keeps the intermediates there. Their PTX shows the symbols, and their
/// names, which end up in the object, are the same in each run, unlike those of temporary files.
fn command(pass: &Pass, source: &str, folder: &Utf8Path) -> Result<Invocation> {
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

fn compile(pass: &Pass, source: &str, name: &str, context: &Context) -> Result<Product> {
    let scratch = &context.scratch;
    let depfile = scratch.join("out.d");
    let nvcc = command(pass, source, scratch)?.args(["-MD", "-MT", "out", "-MF", depfile.as_str()]);
    let diagnostics = tool::run(
        nvcc,
        ErrorKind::Compile,
        &format!("`{name}` did not compile"),
    )
    .inspect_err(|_| {
        // nvcc writes its list before it compiles. If a header is missing, there is none, and only
        // the source's own `#include`s are followed.
        let listed = files::read(&depfile).unwrap_or_default();
        let read = depfile::parse(&String::from_utf8_lossy(&listed));
        pass.headers.watch_failure(source, &read, context.started);
    })?;
    let mut module = Module::default();
    for file in files::names_in(scratch)
        .iter()
        .filter(|file| file.ends_with(".ptx"))
    {
        ptx::add_symbols(&mut module, &files::read(scratch.join(file))?);
    }
    let mut read = depfile::parse(&String::from_utf8_lossy(&files::read(&depfile)?));
    read.retain(|path| !path.ends_with(DEFINES_FILE));
    let mut product = pass.headers.track(Some(source), &read, context.started);
    // nvcc 12.1 names file-local symbols after the absolute path of their file.
    let roots = &pass.headers.search.inputs.roots;
    let checkout = InputSet::roots_of(roots, &[roots.package().as_str()]);
    product.input_sets.push((Name("checkout"), checkout));
    Ok(Product {
        outputs: vec![
            (OBJECT, Artifact::File(scratch.join("out.o"))),
            (INTERFACE, Artifact::Bytes(Interface::of(module).to_bytes())),
        ],
        diagnostics,
        ..product
    })
}
