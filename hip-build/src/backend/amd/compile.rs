//! The job that compiles one file in one pass.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result};

use super::flags::list_headers_in;
use super::passes::Pass;
use super::preamble::{Preamble, Start};
use super::precompile::{
    Precompiled, {self},
};
use super::{host_object, ordering};
use crate::backend::link::{Interface, Unit};
use crate::backend::{Session, tool};
use crate::engine::job::{Artifact, Job, JobId, KeyPart, Label, Product, Workspace};
use crate::format::depfile;

/// Adds compile jobs, and the precompiled headers that they share.
#[derive(Default)]
pub struct Compiler {
    precompiled: Vec<(Arc<Pass>, Vec<String>, JobId)>,
}

/// One file in one pass.
pub struct Compile {
    pub pass: Arc<Pass>,
    pub source: String,
    pub unit: Unit,
    guards: Vec<String>,
    launcher: Option<Utf8PathBuf>,
}

impl Compiler {
    /// Adds a job for each pass. A host job gives an object; a device job, bitcode and its interface.
    pub fn add(
        &mut self,
        session: &mut Session,
        unit: &Unit,
        source: &str,
        passes: &[&Arc<Pass>],
    ) -> Result<Vec<JobId>> {
        let party = session.parties[unit.party].clone();
        let source_key = party.source_key(source, &unit.id)?;
        let place = party.library.roots.locate(source);
        let start = (session.config.precompiled_headers && precompile::pays(party.library))
            .then(|| Start::read(&place));
        let weight = party.source_size(source);
        let mut add = |pass: &&Arc<Pass>| {
            let start = start.as_ref().filter(|_| !pass.forces_includes);
            let preamble =
                start.map(|start| start.preamble(source, pass, &party.library.precompile));
            let mut key = [&pass.key[..], &source_key].concat();
            if let Some(preamble) = &preamble {
                key.push(KeyPart::new(
                    "the precompiled header",
                    Digest::of_parts(&preamble.headers),
                ));
            }
            let after = preamble
                .as_ref()
                .map(|preamble| self.precompile(session, pass, preamble));
            let compile = Compile {
                guards: preamble.map(|preamble| preamble.guards).unwrap_or_default(),
                launcher: session.config.launcher.clone(),
                ..Compile::new(pass, source, unit)
            };
            session.runner.add(Job {
                label: Label {
                    kind: if pass.arch.is_some() {
                        JobKind::Device
                    } else {
                        JobKind::Host
                    },
                    subject: unit.name.clone(),
                    arch: pass.arch_name(),
                },
                key,
                inputs: party.inputs.clone(),
                after,
                weight,
                work: Box::new(move |workspace| compile.run(workspace)),
            })
        };
        Ok(passes.iter().map(&mut add).collect())
    }

    fn precompile(
        &mut self,
        session: &mut Session,
        pass: &Arc<Pass>,
        preamble: &Preamble,
    ) -> JobId {
        let mut known = self.precompiled.iter();
        if let Some((.., job)) = known
            .find(|(other, headers, _)| Arc::ptr_eq(other, pass) && *headers == preamble.headers)
        {
            return *job;
        }
        let job = session
            .runner
            .add_if_needed(precompile::job(pass, preamble));
        self.precompiled
            .push((Arc::clone(pass), preamble.headers.clone(), job));
        job
    }
}

impl Compile {
    pub fn new(pass: &Arc<Pass>, source: &str, unit: &Unit) -> Self {
        Self {
            pass: Arc::clone(pass),
            source: source.to_owned(),
            unit: unit.clone(),
            guards: Vec::new(),
            launcher: None,
        }
    }

    /// The command, with `mode` saying what it makes.
    pub fn command(&self, mode: &[&str], output: &Utf8Path) -> Invocation {
        // The ID ties a file's passes together. Some drivers leave it out of a host-only pass.
        // sccache refuses to cache a command that passes it on with `-Xclang`.
        let id = format!("-cuid={}", self.unit.id);
        (self.pass.clang.clone())
            .arg(&id)
            .args(["-Xpreprocessor", &id])
            .args(mode)
            .args([&self.source, "-o", output.as_str()])
    }

    pub fn mode(&self) -> &'static [&'static str] {
        if self.pass.arch.is_some() {
            &["-c", "-emit-llvm"]
        } else {
            &["-c"]
        }
    }

    fn run(self, workspace: &Workspace) -> Result<Product> {
        let output = workspace.scratch.join(if self.pass.arch.is_some() {
            "out.bc"
        } else {
            "out.o"
        });
        let listing = workspace.scratch.join("out.d");
        let precompiled = match &workspace.prerequisite {
            Some(outcome) => precompile::usable(outcome, &self.pass, &self.guards)?,
            None => None,
        };
        let diagnostics = self.run_clang(&output, &listing, precompiled.as_ref())?;
        let mut read = files_read(&files::read(&listing)?);
        // Today's clangs list the files of a precompiled header themselves.
        if let Some(precompiled) =
            precompiled.filter(|precompiled| precompiled.read.len() > read.len())
        {
            read.extend(precompiled.read);
        }
        let within = |error: crate::Error| {
            error.within(format!("the compiler's output for `{}`", self.unit.name))
        };
        let outputs = match self.pass.arch {
            Some(_) => {
                let (bytes, module) =
                    ordering::settle(&output, &self.pass.converter).map_err(within)?;
                vec![
                    Artifact::Bytes(bytes),
                    Artifact::Bytes(Interface::of(module).to_bytes()),
                ]
            }
            None => vec![Artifact::Bytes(
                host_object::normalize(&files::read(&output)?, &self.unit.id).map_err(within)?,
            )],
        };
        Ok(Product {
            outputs,
            diagnostics,
            ..self
                .pass
                .headers
                .account(Some(&self.source), &read, workspace.started)
        })
    }

    fn run_clang(
        &self,
        output: &Utf8Path,
        listing: &Utf8Path,
        precompiled: Option<&Precompiled>,
    ) -> Result<String> {
        let pass_name = self
            .pass
            .arch_name()
            .unwrap_or_else(|| "the host".to_owned());
        let title = format!("`{}` did not compile for {pass_name}", self.unit.name);
        let run = |clang| tool::run(clang, ErrorKind::Compile, &title);
        let clang = self.command(self.mode(), output);
        if let Some(launcher) = &self.launcher {
            // On a hit a launcher may not restore the list of headers, or give another checkout's.
            run(self
                .command(&["-E", "-w"], "/dev/null".into())
                .args(list_headers_in(listing.as_str())))?;
            // ccache would hash the working folder, which our debug information does not hold.
            // Nor does it know of the device libraries; clang ignores this flag.
            return run(clang
                .arg(format!("-frandom-seed={}", self.pass.device_libraries))
                .through(launcher)
                .variable("CCACHE_NOHASHDIR", Some("1")));
        }
        let clang = clang.args(list_headers_in(listing.as_str()));
        let Some(precompiled) = precompiled else {
            return run(clang);
        };
        let mut with_header = clang.clone();
        with_header
            .args
            .splice(..0, precompiled.flags.iter().cloned());
        match run(with_header) {
            Ok(diagnostics) => Ok(precompiled.diagnostics.clone() + &diagnostics),
            Err(error)
                if ["precompiled header", "precompiled file", "PCH", "AST file"]
                    .iter()
                    .any(|words| error.message().contains(words)) =>
            {
                run(clang)
            }
            Err(error) => Err(error),
        }
    }
}

/// The files in a depfile, without the standard input that a precompiled header was made from.
pub fn files_read(listing: &[u8]) -> Vec<String> {
    let mut read = depfile::parse(&String::from_utf8_lossy(listing));
    read.retain(|path| path != "-" && !path.ends_with("<stdin>"));
    read
}
