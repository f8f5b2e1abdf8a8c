//! The job that compiles one file in one pass.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::report::{FallbackKind, JobKind};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{PushAll, files};
use hip_toolchain::{ErrorKind, Result};

use super::appendix::Appendix;
use super::lost_statics;
use super::ordering::{self, Bitcode};
use crate::amd::driver::{self, Pass};
use crate::amd::host;
use crate::amd::pch::{Choice, Precompiled};
use crate::config::{Config, instances};
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::groups::{Interface, Unit, VisibleFunctions};
use crate::session::{Job, Keep, Label, Library, Session, fallback_output, side_files, tool};

/// A host pass's output, normalised.
pub const OBJECT: Name = Name("object");
/// A device pass's output.
pub const BITCODE: Name = Name("bitcode");
/// The bitcode's [`Interface`].
pub const INTERFACE: Name = Name("interface");

/// One file in one pass.
pub struct Compile {
    pass: Arc<Pass>,
    source: String,
    unit: Unit,
    appendix: Appendix,
}

impl Compile {
    pub fn new(session: &Session, pass: &Arc<Pass>, source: &str, unit: &Unit) -> Self {
        let library = &session.libraries[unit.library];
        let text = instances::appendix(library.config, source);
        Self {
            appendix: Appendix::new(session.config, library, source, &unit.cuid, text),
            pass: Arc::clone(pass),
            source: source.to_owned(),
            unit: unit.clone(),
        }
    }

    pub fn into_job(
        self,
        config: &Config,
        library: &Library,
        source_key: &[KeyPart],
        header: Option<Choice>,
    ) -> Job {
        let mut key = self.pass.key();
        key.extend_from_slice(source_key);
        key.push_all(header.as_ref().map(|header| header.key.clone()));
        key.push_all(self.appendix.key());
        let after = header.as_ref().map(|header| header.job);
        let kind = if self.is_device() {
            JobKind::Device
        } else {
            JobKind::Host
        };
        let label = Label::new(kind, &self.unit.name, self.pass.arch.as_ref());
        let size = library.source_size(&self.source);
        let side_stem = side_files::folder(config).join(self.side_name());
        if self.pass.side_files.are_recorded() {
            let digest = Digest::of(side_stem.as_str().as_bytes());
            key.push(KeyPart::new("the side files' folder", digest));
        }
        // A launcher would not restore side files on a hit, nor hash the appendix.
        let is_plain = self.pass.side_files.is_empty() && self.appendix.text.is_empty();
        let launcher = config.launcher.clone().filter(|_| is_plain);
        let work = move |context: &Context| {
            let precompiled = Precompiled::of_choice(context, &self.pass, header)?;
            self.appendix.write()?;
            self.run(context, &side_stem, launcher.as_deref(), precompiled)
        };
        Job {
            after,
            ..label.job(size, key, &library.inputs, work)
        }
    }

    /// Lists the command for `output`, which is there already, and makes readable forms beside it.
    pub fn keep(&self, keep: &mut Keep, output: &Utf8Path) -> Result<()> {
        keep.list(&self.command(self.mode(), output));
        keep.run(self.command(&["-E"], &output.with_extension("hipi")));
        if self.is_device() {
            keep.run(self.command(&["-S", "-emit-llvm"], &output.with_extension("ll")));
        }
        self.appendix.write()
    }

    fn is_device(&self) -> bool {
        self.pass.arch.is_some()
    }

    fn side_name(&self) -> String {
        side_files::name(&self.unit.name, self.pass.arch.as_ref())
    }

    fn mode(&self) -> &'static [&'static str] {
        if self.is_device() {
            &["-c", "-emit-llvm"]
        } else {
            &["-c"]
        }
    }

    /// The command, with `mode` saying what it makes.
    fn command(&self, mode: &[&str], output: &Utf8Path) -> Invocation {
        // Clang names file-local kernels and variables by the CUID, so all passes need the same one.
        // The drivers of clang 15 and 19 leave it out of a host-only pass; 22's does not. So it also
        // goes to the front end, by `-Xpreprocessor`: sccache would not cache it after `-Xclang`.
        let cuid = format!("-cuid={}", self.unit.cuid);
        (self.pass.clang.clone())
            .args([&cuid, "-Xpreprocessor", &cuid])
            .args(mode)
            .args(self.appendix.flags())
            .args([&self.source, "-o", output.as_str()])
    }

    fn run(
        &self,
        context: &Context,
        side_stem: &Utf8Path,
        launcher: Option<&Utf8Path>,
        mut precompiled: Precompiled,
    ) -> Result<Product> {
        let output = context
            .scratch
            .join(if self.is_device() { "out.bc" } else { "out.o" });
        let depfile = context.scratch.join("out.d");
        let side_files = &self.pass.side_files;
        let clang = side_files.direct(
            self.command(self.mode(), &output),
            &context.scratch,
            side_stem,
        );
        let diagnostics = (self.run_clang(clang, &depfile, launcher, &mut precompiled))
            .inspect_err(|_| self.watch_failure(&depfile, context))?;
        let mut read = driver::files_read(&depfile)?;
        let outputs = match self.is_device() {
            true => self.finish_bitcode(&output, &mut precompiled),
            false => (files::read(&output))
                .and_then(|object| host::normalize(&object, &self.unit.cuid))
                .map(|object| vec![(OBJECT, Artifact::Bytes(object))]),
        };
        let mut outputs = outputs.map_err(|error| {
            error.within(format!("the compiler's output for `{}`", self.unit.name))
        })?;
        outputs.push_all(side_files.collect(&context.scratch, &self.side_name())?);
        outputs.push_all(precompiled.finish(&mut read));
        Ok(Product {
            outputs,
            diagnostics,
            ..self
                .pass
                .headers
                .track(Some(&self.source), &read, context.started)
        })
    }

    /// Clang writes no depfile if a header is missing. With `-MG`, its preprocessor carries on.
    fn watch_failure(&self, depfile: &Utf8Path, context: &Context) {
        let preprocess = self.command(&["-E", "-w"], "/dev/null".into());
        let preprocess = preprocess.args(driver::depfile_flags(depfile));
        // It fails after an `#error`, and has written its list all the same.
        let _ = preprocess.args(driver::to_front_end(["-MG"])).run();
        let read = driver::files_read(depfile).unwrap_or_default();
        (self.pass.headers).watch_failure(&self.source, &read, context.started);
    }

    fn run_clang(
        &self,
        clang: Invocation,
        depfile: &Utf8Path,
        launcher: Option<&Utf8Path>,
        precompiled: &mut Precompiled,
    ) -> Result<String> {
        let title = match &self.pass.arch {
            Some(arch) => format!("`{}` did not compile for {arch}", self.unit.name),
            None => format!("`{}` did not compile for the host", self.unit.name),
        };
        let run = |clang| tool::run(clang, ErrorKind::Compile, &title);
        if let Some(launcher) = launcher {
            // On a hit, a launcher may restore no depfile, or that of another checkout.
            let preprocess = self.command(&["-E", "-w"], "/dev/null".into());
            run(preprocess.args(driver::depfile_flags(depfile)))?;
            // Launchers do not hash the device libraries, but do hash this flag, which clang ignores.
            let clang = clang.arg(format!("-frandom-seed={}", self.pass.device_libraries));
            // ccache would hash the working folder, which our debug information does not hold.
            return run(clang
                .through(launcher)
                .variable("CCACHE_NOHASHDIR", Some("1")));
        }
        precompiled.compile(clang.args(driver::depfile_flags(depfile)), &run)
    }

    fn finish_bitcode(
        &self,
        output: &Utf8Path,
        precompiled: &mut Precompiled,
    ) -> Result<Vec<(Name, Artifact)>> {
        let mut bitcode = ordering::sort(output, &self.pass.ir_converter)?;
        let lost = lost_statics::find(&bitcode.module);
        if !lost.is_empty() {
            let clang = self.command(&["-S", "-emit-llvm"], output);
            let clang = clang.args(driver::to_front_end(["-disable-llvm-passes"]));
            let run =
                |clang| tool::run(clang, ErrorKind::Compile, "clang did not write it as text");
            precompiled.compile(clang, &run)?;
            lost_statics::repair(output, &lost, &self.pass.ir_compiler)?;
            bitcode = ordering::sort(output, &self.pass.ir_converter)?;
        }
        let Bitcode {
            bytes,
            module,
            unsorted,
        } = bitcode;
        let mut interface = Interface::of(module);
        if !lost.is_empty() {
            // It was not optimised with all the pass's flags, so the link may skip none of its work.
            interface.visible_functions = VisibleFunctions::Any;
        }
        let mut outputs = vec![
            (BITCODE, Artifact::Bytes(bytes)),
            (INTERFACE, Artifact::Bytes(interface.to_bytes())),
        ];
        if let Some(error) = unsorted {
            let kind = FallbackKind::UnsortedBitcode;
            outputs.push(fallback_output(kind, &self.unit.name, error.to_string()));
        }
        Ok(outputs)
    }
}
