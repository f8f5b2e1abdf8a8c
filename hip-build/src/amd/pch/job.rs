//! The job that precompiles a preamble for one pass, and checks the result.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::ast_dump::{self, Instances, Side};
use super::ast_file;
use super::content::{Content, STANDARD_OUTPUT, from_standard_input};
use super::obstacle::Obstacle;
use super::preamble::FROM_STANDARD_INPUT;
use super::survey;
use crate::amd::driver::{self, Pass, to_front_end};
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::session::{Job, Label, tool};

/// The precompiled header. It is absent if not even the base would be safe to use.
pub const HEADER: Name = Name("header");
/// The files in the precompiled header, one on each line.
pub const FILES: Name = Name("files");
/// Why the header does not hold what was wanted. Then it holds the base.
pub const REASON: Name = Name("reason");

/// C++20 turns modules on. With them, clang 15 and 19 take a precompiled `__host__` function and
/// its `__device__` overload for two definitions of one function.
pub const NO_MODULES: &str = "-fno-cxx-modules";

/// HIP 5.2 to 7.2 define this function as weak, so every device pass would optimise it and the
/// `printf` behind it, in a third of a small file's time. Declared inline first, it is emitted only
/// in files that call it.
pub const ASSERT_FAIL: &str = "__assert_fail";
const INLINE_ASSERT_FAIL: &str = "#ifdef __HIP_DEVICE_COMPILE__
extern \"C\" __attribute__((device)) inline void __assert_fail(const char*, const char*, unsigned int, const char*);
#endif
";

/// The record that lists every function of a precompiled header. At the end of each compile, clang
/// 15 to 24 load them all, in up to half of a small file's time, to look for deferred errors. They
/// have not saved those of the header itself, and find a file's own without the list.
const DEFERRED_DIAGS_RECORD: &str = "DECLS_TO_CHECK_FOR_DEFERRED_DIAGS";

/// Precompiles `wanted`, which has been surveyed. Without it, or if it turns out to be unsafe, the
/// job precompiles `base`.
pub fn new(pass: &Arc<Pass>, wanted: Option<Content>, base: Content) -> Job {
    let content = wanted.as_ref().unwrap_or(&base);
    let label = Label::new(JobKind::Precompile, &content.label, pass.arch.as_ref());
    let size = u64::from(wanted.is_some());
    let mut key = pass.key();
    key.push(key_part(pass, wanted.as_ref(), &base));
    if wanted.is_some() {
        // A header from another `OUT_DIR` would not be the file that a compile includes again.
        let maps = pass
            .clang
            .args
            .iter()
            .filter(|it| it.contains("-prefix-map="));
        key.push(KeyPart::new("the folders", Digest::of_parts(maps)));
    }
    let job_pass = Arc::clone(pass);
    let work = move |context: &Context| precompile(&job_pass, wanted.as_ref(), &base, context);
    label.job(size, key, &pass.inputs, work)
}

/// Stands for the arguments of [`new`].
pub fn key_part(pass: &Pass, wanted: Option<&Content>, base: &Content) -> KeyPart {
    let digests = wanted.into_iter().chain([base]).map(|it| it.digest(pass));
    let digests = Vec::from_iter(digests);
    let digest = Digest::of_parts(digests.iter().map(Digest::as_str));
    KeyPart::new("the precompiled headers", digest)
}

fn precompile(
    pass: &Pass,
    wanted: Option<&Content>,
    base: &Content,
    context: &Context,
) -> Result<Product> {
    let mut maker = Maker {
        pass,
        output: context.scratch.join("out.pch"),
        read: Vec::new(),
        all_read: Vec::new(),
        is_volatile: false,
        duration: Duration::ZERO,
        warnings: String::new(),
    };
    let mut reason = None;
    if let Some(wanted) = wanted {
        reason = (maker.make_wanted(wanted)?).map(|it| format!("{}: {it}", wanted.label));
    }
    let mut is_usable = true;
    if wanted.is_none() || reason.is_some() {
        if let Some(obstacle) = maker.make_base(base)? {
            (reason, is_usable) = (Some(format!("{}: {obstacle}", base.label)), false);
        }
    }
    let mut product = pass.headers.track(None, &maker.all_read, context.started);
    product.volatile |= maker.is_volatile;
    if maker.has_users_headers() {
        // A precompiled header refers to its files by their absolute paths.
        let checkout = InputSet::package_at(&pass.inputs.roots);
        product.input_sets.push((Name("checkout"), checkout));
    }
    if let Some(reason) = reason {
        (product.outputs).push((REASON, Artifact::Bytes(reason.into_bytes())));
    }
    if is_usable {
        let mut header = files::read(&maker.output)?;
        ast_file::hide_record(&mut header, DEFERRED_DIAGS_RECORD);
        let files = maker.read.join("\n").into_bytes();
        product.outputs.push((HEADER, Artifact::Bytes(header)));
        product.outputs.push((FILES, Artifact::Bytes(files)));
        product.diagnostics = maker.warnings.replace(FROM_STANDARD_INPUT, "");
    }
    Ok(product)
}

/// When the templates that a header's functions use are instantiated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Instantiate {
    /// Once, at the end of the header. That saves half of a small file's time.
    InHeader,
    /// At the end of each file, as in a plain compile, where they see all that it has declared.
    InFile,
}

struct Maker<'a> {
    pass: &'a Pass,
    output: Utf8PathBuf,
    /// The files of the latest header made, and those of all.
    read: Vec<String>,
    all_read: Vec<String>,
    is_volatile: bool,
    /// How long the latest header took.
    duration: Duration,
    warnings: String,
}

impl Maker<'_> {
    fn make_wanted(&mut self, content: &Content) -> Result<Option<Obstacle>> {
        // Host code in a user's header nearly always uses templates, so the first try would be lost.
        let is_promising = self.pass.arch.is_some() || content.is_toolchains;
        // A header that leaves a type for the file to complete does not compile with its instances.
        if is_promising && self.make(content, Instantiate::InHeader).is_ok() {
            return self.check(content, Instantiate::InHeader);
        }
        match self.make(content, Instantiate::InFile) {
            Ok(()) => self.check(content, Instantiate::InFile),
            Err(error) => self.give_up(error),
        }
    }

    fn make_base(&mut self, base: &Content) -> Result<Option<Obstacle>> {
        match self.make(base, Instantiate::InHeader) {
            Ok(()) if !self.has_users_headers() => return Ok(None),
            Ok(()) => {}
            Err(error) => return self.give_up(error),
        }
        // A header of the user's has taken the place of one of the toolchain's.
        let depfile = self.output.with_extension("d");
        match survey::run(self.pass, &base.source, &base.source, &depfile)? {
            Ok(_) => self.check(base, Instantiate::InHeader),
            Err(obstacle) => Ok(Some(obstacle)),
        }
    }

    /// An error with a remedy is a known fault of the toolchain or the machine. Any other is left to
    /// the compile of a file that includes the header, which shows it as plain clang would.
    fn give_up(&mut self, error: Error) -> Result<Option<Obstacle>> {
        if !error.remedies().is_empty() {
            return Err(error);
        }
        self.is_volatile = true;
        Ok(Some(Obstacle::from_errors(error.message())))
    }

    fn has_users_headers(&self) -> bool {
        (self.read.iter()).any(|path| !self.pass.headers.is_toolchain_header(path))
    }

    /// Reads the syntax tree of the header that was made last, and makes it again if that helps.
    fn check(&mut self, content: &Content, made: Instantiate) -> Result<Option<Obstacle>> {
        let (source, dump) = (
            self.output.with_extension("hip"),
            self.output.with_extension("ast"),
        );
        files::write(&source, ast_dump::CANARIES.as_bytes())?;
        let flags = [
            NO_MODULES,
            "-include-pch",
            self.output.as_str(),
            "-ast-dump-all",
            // Side files are named after the output.
            "-o",
            dump.as_str(),
        ];
        let clang = from_standard_input(self.pass, &source)
            .args(["-fsyntax-only", "-w"])
            .args(to_front_end(flags))
            .writing(&dump)
            // Clang 15 to 24 take quadratic time to dump a long line or a large `constexpr` array.
            .cpu_limit(3 * self.duration.as_secs() + 3);
        let output = clang.run()?;
        if !output.status.success() {
            // The limit would kill clang, or the driver's child, again.
            self.is_volatile |= output.signal().is_none() && !output.stderr.contains("Killed");
            return Ok(Some(Obstacle::UnreadableDump));
        }
        let side = match self.pass.arch {
            Some(_) => Side::Device,
            None => Side::Host,
        };
        let mut dump = BufReader::new(File::open(&dump).cannot("read", &dump)?);
        let headers = &self.pass.headers;
        match ast_dump::read(&mut dump, side, &|path| headers.is_toolchain_header(path)) {
            Ok(Instances::OfUsersCode) if made == Instantiate::InHeader => {
                match self.make(content, Instantiate::InFile) {
                    Ok(()) => Ok(None),
                    Err(error) => self.give_up(error),
                }
            }
            verdict => Ok(verdict.err()),
        }
    }

    fn make(&mut self, content: &Content, instantiate: Instantiate) -> Result<()> {
        let (source, depfile) = (
            self.output.with_extension("hip"),
            self.output.with_extension("d"),
        );
        // Clang stores standard input in the result, whereas a source file would have to stay in place.
        let clang = from_standard_input(self.pass, &source)
            .arg("-fsyntax-only")
            .args(to_front_end(["-emit-pch", NO_MODULES]))
            // The cache checks content, so clang must not reject the result for a header's new mtime.
            .args(to_front_end([
                "-fno-pch-timestamp",
                "-o",
                self.output.as_str(),
            ]))
            .args(to_front_end(
                (instantiate == Instantiate::InHeader).then_some("-fpch-instantiate-templates"),
            ))
            .args(modules_macro(self.pass, &source)?);
        let run = |prelude: &str| {
            files::write(&source, format!("{prelude}{}", content.source).as_bytes())?;
            tool::run(
                clang.clone(),
                ErrorKind::Compile,
                "the HIP headers did not compile",
            )
        };
        let _ = std::fs::remove_file(&depfile);
        let began = Instant::now();
        // A header may declare the function otherwise, or not at all. Our declaration must then
        // cause neither an error nor a warning.
        let result = match run(if content.source.is_empty() {
            ""
        } else {
            INLINE_ASSERT_FAIL
        }) {
            Ok(warnings) if warnings.contains(ASSERT_FAIL) => run(""),
            Err(error) if error.message().contains(ASSERT_FAIL) => run(""),
            result => result,
        };
        self.duration = began.elapsed();
        self.read = driver::files_read(&depfile).unwrap_or_default();
        self.all_read.extend_from_slice(&self.read);
        self.warnings = result?;
        Ok(())
    }
}

/// A flag that restores the macro which [`NO_MODULES`] takes from clang 22 and later.
fn modules_macro(pass: &Pass, scratch: &Utf8Path) -> Result<Option<String>> {
    const NAME: &str = "__cpp_modules";
    files::write(scratch, NAME.as_bytes())?;
    let clang = from_standard_input(pass, scratch);
    let output = clang
        .args(["-nogpuinc", "-E", "-P", "-o", STANDARD_OUTPUT])
        .run()?;
    let value = output.stdout.trim();
    Ok((value.starts_with(|c: char| c.is_ascii_digit())).then(|| format!("-D{NAME}={value}")))
}
