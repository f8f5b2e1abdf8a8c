//! Runs nvcc on one source.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result, report};

use super::nvcc::{Pass, for_host_compiler};
use crate::config::instances;
use crate::config::library::Instance;
use crate::digest::Digest;
use crate::engine::inputs::InputSet;
use crate::engine::job::{Context, KeyPart, Name, Product};
use crate::groups::Unit;
use crate::headers::depfile;
use crate::session::{Library, Session, tool};

const DEFINES_FILE: &str = "hip-build-defines.h";

/// What nvcc is given: a source, or if it has an appendix a file that includes it and goes on.
#[derive(Clone)]
pub struct Input {
    pub source: String,
    /// For messages.
    name: String,
    pub appendix: String,
    /// nvcc names local symbols after this path, so it is the same in every run.
    wrapper: Utf8PathBuf,
}

impl Input {
    /// `purpose` tells this wrapper from the source's others.
    pub fn new(
        session: &Session,
        library: &Library,
        source: &str,
        unit: &Unit,
        purpose: &str,
    ) -> Self {
        // A dependency's file must get the symbols that its own build gave it, which has written the
        // same wrapper.
        let work_dir = match library.import {
            Some(import) => {
                (import.archive.with_file_name(report::WORK_FOLDER)).join(&library.config.name)
            }
            None => session.config.work_dir(),
        };
        Self {
            source: source.to_owned(),
            name: unit.name.clone(),
            appendix: instances::appendix(library.config, source),
            wrapper: work_dir.join(format!("appended/{}-{purpose}.cu", unit.cuid)),
        }
    }

    pub fn key(&self, library: &Library, pass: &Pass, unit: &Unit) -> Result<Vec<KeyPart>> {
        let mut key = [&pass.key[..], &library.source_key(&self.source, unit)?].concat();
        if !self.appendix.is_empty() {
            let digest = Digest::of_parts([self.appendix.as_str(), self.wrapper.as_str()]);
            key.push(KeyPart::new("the instances", digest));
        }
        Ok(key)
    }

    /// Compiles into `folder`, and keeps the intermediates there. Their PTX shows the symbols, and their
    /// names, which end up in the object, are the same in each run, unlike those of temporary files.
    pub fn command(&self, pass: &Pass, folder: &Utf8Path) -> Result<Invocation> {
        let mut file = self.source.as_str();
        if !self.appendix.is_empty() {
            let source = pass.headers.search.inputs.roots.locate(file);
            let text = format!("#include \"{source}\"{}", self.appendix);
            files::write_if_changed(&self.wrapper, text.as_bytes())?;
            file = self.wrapper.as_str();
        }
        let mut nvcc = (pass.nvcc.clone())
            .args(["--keep", "--keep-dir", folder.as_str(), file])
            .arg(for_host_compiler(&format!("-fdebug-prefix-map={folder}=.")))
            .args(["-o", folder.join("out.o").as_str()]);
        if !pass.defines.is_empty() {
            files::write(&folder.join(DEFINES_FILE), pass.defines.as_bytes())?;
            nvcc = nvcc.args(["-include", folder.join(DEFINES_FILE).as_str()]);
        }
        Ok(nvcc)
    }

    /// Runs nvcc with further `flags`, into the job's scratch folder. The product has no outputs yet.
    pub fn compile(&self, pass: &Pass, flags: &[String], context: &Context) -> Result<Product> {
        let (source, depfile) = (&self.source, context.scratch.join("out.d"));
        let nvcc = self.command(pass, &context.scratch)?.args(flags);
        let nvcc = nvcc.args(["-MD", "-MT", "out", "-MF", depfile.as_str()]);
        let parse = |listed: &[u8]| {
            let mut read = depfile::parse(&String::from_utf8_lossy(listed));
            read.retain(|path| !path.ends_with(DEFINES_FILE) && self.wrapper != *path);
            // nvcc also lists the names in `#line` directives.
            read.retain(|path| !path.starts_with(Instance::MARKER));
            read
        };
        let title = format!("`{}` did not compile", self.name);
        let diagnostics = tool::run(nvcc, ErrorKind::Compile, &title).inspect_err(|_| {
            // nvcc writes its list before it compiles. If a header is missing, there is none, and only
            // the source's own `#include`s are followed.
            let read = parse(&files::read(&depfile).unwrap_or_default());
            pass.headers.watch_failure(source, &read, context.started);
        })?;
        let read = parse(&files::read(&depfile)?);
        let mut product = pass.headers.track(Some(source), &read, context.started);
        // nvcc 12.1 names file-local symbols after the absolute path of their file.
        let roots = &pass.headers.search.inputs.roots;
        let checkout = InputSet::roots_of(roots, &[roots.package().as_str()]);
        product.input_sets.push((Name("checkout"), checkout));
        Ok(Product {
            diagnostics,
            ..product
        })
    }
}
