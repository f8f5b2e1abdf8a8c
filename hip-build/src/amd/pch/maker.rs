//! Has clang precompile a preamble, and checks the result.

use std::fs::File;
use std::io::BufReader;
use std::time::{Duration, Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::process::{Invocation, LENT_FILE};
use hip_toolchain::support::{CollectVec, PushAll, SortedSet, files};
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::ast_dump::{self, Instances, Side};
use super::ast_file;
use super::content::{Content, STANDARD_OUTPUT, from_standard_input};
use super::header::{FILES, HEADER, Header, LOWER};
use super::obstacle::Obstacle;
use super::preamble::FROM_STANDARD_INPUT;
use super::survey;
use crate::amd::driver::{self, Pass, to_front_end};
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Context, Name, Product};
use crate::session::tool;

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

/// When the templates that a header's functions use are instantiated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Instantiate {
    /// Once, at the end of the header. That saves half of a small file's time.
    InHeader,
    /// At the end of each file, as in a plain compile, where they see all that it has declared.
    InFile,
}

pub struct Maker<'a> {
    pass: &'a Pass,
    started: SystemTime,
    output: Utf8PathBuf,
    modules_macro: Option<String>,
    /// The header to chain onto.
    lower: Option<Header>,
    /// Whether that has HIP's header, and so has been given [`INLINE_ASSERT_FAIL`].
    lower_has_hip: bool,
    /// The files of the latest header made, and those of all.
    read: Vec<String>,
    all_read: SortedSet<String>,
    is_volatile: bool,
    /// How long the latest header took.
    duration: Duration,
    warnings: String,
}

impl<'a> Maker<'a> {
    pub fn new(pass: &'a Pass, context: &Context, lower: Option<Header>) -> Result<Self> {
        Ok(Self {
            pass,
            started: context.started,
            output: context.scratch.join("out.pch"),
            modules_macro: modules_macro(pass, &context.scratch.join("out.hip"))?,
            all_read: SortedSet::new(),
            lower,
            lower_has_hip: false,
            read: Vec::new(),
            is_volatile: false,
            duration: Duration::ZERO,
            warnings: String::new(),
        })
    }

    /// The header that was made last.
    pub fn into_product(mut self) -> Result<Product> {
        let mut header = files::read(&self.output)?;
        ast_file::hide_record(&mut header, DEFERRED_DIAGS_RECORD);
        let mut outputs = vec![(HEADER, Artifact::Bytes(header))];
        let mut diagnostics = self.warnings.replace(FROM_STANDARD_INPUT, "");
        let mut read = SortedSet::from_iter(std::mem::take(&mut self.read));
        if let Some(lower) = self.lower.take() {
            outputs.push((LOWER, Artifact::Bytes(lower.blob.read()?)));
            diagnostics.insert_str(0, &lower.warnings);
            read.extend(lower.files);
        }
        outputs.push((FILES, Artifact::Bytes(read.join("\n").into_bytes())));
        Ok(Product {
            outputs,
            diagnostics,
            ..self.into_product_with(&read)
        })
    }

    /// A product with no outputs, which depends on all that was read. `held` are the files of the
    /// header that it is to have.
    pub fn into_product_with(mut self, held: &[String]) -> Product {
        self.all_read.extend(held.iter().cloned());
        let mut product = match self.all_read.is_empty() {
            // With `-nogpuinc`, not even clang's wrapper is read.
            true => Product::default(),
            false => self.pass.headers.track(None, &self.all_read, self.started),
        };
        product.volatile |= self.is_volatile;
        // A precompiled header refers to its files by their absolute paths, and clang reads them again.
        let roots = &self.pass.inputs.roots;
        let mut paths = held.iter().map(String::as_str).collect_vec();
        paths.push_all(
            self.has_users_headers(held)
                .then(|| roots.package().as_str()),
        );
        (product.input_sets).push((Name("checkout"), InputSet::roots_of(roots, &paths)));
        product
    }

    pub fn make_shared(
        &mut self,
        content: &Content,
        base_has_hip: bool,
    ) -> Result<Option<Obstacle>> {
        self.lower_has_hip = base_has_hip && self.lower.is_some();
        // A header that leaves a type for the file to complete does not compile with its instances.
        if content.tries_instances && self.make(content, Instantiate::InHeader).is_ok() {
            return self.check(content, Instantiate::InHeader);
        }
        match self.make(content, Instantiate::InFile) {
            Ok(()) => self.check(content, Instantiate::InFile),
            Err(error) => self.give_up(error),
        }
    }

    pub fn make_base(&mut self, base: &Content) -> Result<Option<Obstacle>> {
        match self.make(base, Instantiate::InHeader) {
            Ok(()) if !self.has_users_headers(&self.read) => return Ok(None),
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

    fn has_users_headers(&self, files: &[String]) -> bool {
        (files.iter()).any(|path| !self.pass.headers.is_toolchain_header(path))
    }

    fn clang(&self, source: &Utf8Path) -> Invocation {
        let lower = self.lower.as_ref().map(|it| it.blob.path.clone());
        from_standard_input(self.pass, source).lending(lower)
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
        let clang = self
            .clang(&source)
            .args(["-fsyntax-only", "-w"])
            .args(to_front_end(flags))
            .writing(&dump)
            // Clang 15 to 24 take quadratic time to dump a long line or a large `constexpr` array.
            // The dump also covers the lower header, whose time is not known here.
            .cpu_limit(3 * self.duration.as_secs() + 6);
        let output = tool::with_faster_malloc(clang).run()?;
        if !output.status.success() {
            // The limit would kill clang again.
            self.is_volatile |= !tool::was_killed(&output) && output.signal().is_none();
            return Ok(Some(Obstacle::UnreadableDump));
        }
        let side = match self.pass.arch {
            Some(_) => Side::Device,
            None => Side::Host,
        };
        let dump = BufReader::new(File::open(&dump).cannot("read", &dump)?);
        let headers = &self.pass.headers;
        match ast_dump::read(dump, side, &|path| headers.is_toolchain_header(path)) {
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
        let clang = self
            .clang(&source)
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
            .args(to_front_end(match self.lower {
                Some(_) => &["-include-pch", LENT_FILE][..],
                None => &[],
            }))
            .args(&self.modules_macro);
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
        let result = match run(if content.source.is_empty() || self.lower_has_hip {
            ""
        } else {
            INLINE_ASSERT_FAIL
        }) {
            Ok(warnings) if warnings.contains(ASSERT_FAIL) => run(""),
            Err(error) if error.message().contains(ASSERT_FAIL) => run(""),
            result => result,
        };
        self.duration = began.elapsed();
        let read = driver::files_read(&depfile);
        self.read = read.clone().unwrap_or_default();
        self.all_read.extend(self.read.iter().cloned());
        self.warnings = result?;
        read.map(drop)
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
