//! The job that runs clang's front end for debug information, with text appended to the source.

use std::fmt::Write as _;
use std::sync::Arc;

use hip_toolchain::report::JobKind;
use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{ErrorKind, Result};

use crate::amd::compile::Appendix;
use crate::amd::driver::{self, Pass};
use crate::amd::pch::{Choice, Precompiled};
use crate::bindings::SIGNATURES;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Product};
use crate::groups::Unit;
use crate::ids::JobId;
use crate::session::{Label, Session, tool};

/// The name that the compiler's messages give to the text that asks for the host's layouts.
pub const PROBE: &str = "hip_build_probe";

/// `sizeof` instantiates a template.
fn probes(keys: &[String]) -> String {
    let mut text = format!("\n\n#line 1 \"{PROBE}\"\n");
    for (number, key) in keys.iter().enumerate() {
        let _ = writeln!(
            text,
            "::{key}* {PROBE}_{number}; static_assert(sizeof(::{key}) + 1, \"\");"
        );
    }
    text
}

/// Runs clang for one of these jobs.
pub struct Run<'a> {
    pass: &'a Pass,
    unit: &'a Unit,
    source: &'a str,
    context: &'a Context,
    appendix: Appendix,
    precompiled: Precompiled,
}

impl Run<'_> {
    /// Returns the IR with a probe of each type. Code outside a class or a function cannot name all its
    /// types, and those are removed from `keys`.
    pub fn compile_with_probes(&mut self, keys: &mut Vec<String>) -> Result<String> {
        let start = self.appendix.text.clone();
        loop {
            self.appendix.text = start.clone() + &probes(keys);
            let error = match self.compile() {
                Ok(text) => return Ok(text),
                Err(error) => error,
            };
            let count = keys.len();
            let is_refused = |line| error.message().contains(&format!("{PROBE}:{line}:"));
            let kept = (1..)
                .zip(keys.drain(..))
                .filter(|(line, _)| !is_refused(*line));
            *keys = kept.map(|(_, key)| key).collect_vec();
            if keys.len() == count {
                return Err(error);
            }
        }
    }

    /// Returns the IR.
    pub fn compile(&mut self) -> Result<String> {
        let (output, depfile) = (
            self.context.scratch.join("out.ll"),
            self.context.scratch.join("out.d"),
        );
        let cuid = format!("-cuid={}", self.unit.cuid);
        let front_end = [
            "-debug-info-kind=standalone",
            "-dwarf-version=5",
            "-disable-llvm-passes",
            &cuid,
        ];
        self.appendix.write()?;
        let clang = (self.pass.clang.clone())
            .args([&cuid, "-S", "-emit-llvm", "-w", "-ferror-limit=0"])
            .args(&self.pass.spare_device_libraries)
            .args(driver::to_front_end(front_end))
            .args(self.appendix.flags())
            .args(driver::depfile_flags(&depfile))
            .args([self.source, "-o", output.as_str()]);
        let pass = (self.pass.arch.as_ref()).map_or("the host".to_owned(), ToString::to_string);
        let title = format!("`{}` did not compile for {pass}", self.unit.name);
        (self.precompiled).compile(clang, &|clang| tool::run(clang, ErrorKind::Compile, &title))?;
        Ok(String::from_utf8_lossy(&files::read(output)?).into_owned())
    }
}

pub fn add(
    session: &mut Session,
    unit: &Unit,
    pass: Arc<Pass>,
    header: Option<Choice>,
    appendix: String,
    work: impl FnOnce(&mut Run) -> Result<String> + Send + 'static,
) -> Result<JobId> {
    let (library, unit) = (session.own(), unit.clone());
    let source = session.source_of(&unit).unwrap_or_default().to_owned();
    let side = if pass.arch.is_some() {
        "device"
    } else {
        "host"
    };
    let name = format!("{}-{side}-signatures", unit.cuid);
    let appendix = Appendix::new(session.config, library, &source, &name, appendix);
    let mut key = pass.key();
    key.push(KeyPart::new(
        "the kind of job",
        Digest::of(SIGNATURES.0.as_bytes()),
    ));
    key.extend(library.source_key(&source, &unit)?);
    key.extend(header.iter().map(|it| it.key.clone()).chain(appendix.key()));
    let label = Label::new(JobKind::Signatures, &unit.name, pass.arch.as_ref());
    let (after, size) = (
        header.as_ref().map(|it| it.job),
        library.source_size(&source),
    );
    let mut job = label.job(size, key, &library.inputs, move |context| {
        let mut run = Run {
            pass: &pass,
            unit: &unit,
            source: &source,
            context,
            appendix,
            precompiled: Precompiled::of_choice(context, &pass, header)?,
        };
        let text = work(&mut run)?;
        let mut read = driver::files_read(&context.scratch.join("out.d"))?;
        run.precompiled.finish(&mut read);
        Ok(Product {
            outputs: vec![(SIGNATURES, Artifact::Bytes(text.into_bytes()))],
            ..pass.headers.track(Some(&source), &read, context.started)
        })
    });
    job.after = after;
    Ok(session.add(job))
}
