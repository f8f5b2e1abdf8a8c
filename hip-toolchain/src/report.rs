//! What a build tells `cargo hip`: live progress, and afterwards a report.

use camino::{Utf8Path, Utf8PathBuf};

use crate::arch::{ArchSource, Platform};
use crate::format::json::{Json, Value};
use crate::{json_enum, json_struct};

/// The version of [`Report`]'s format. Reports of other versions are ignored.
pub const FORMAT: u32 = 1;

/// The environment variable that names a file to which builds append [`Progress`] lines. Changing
/// it reruns no build script.
pub const PROGRESS_VARIABLE: &str = "HIP_BUILD_PROGRESS";

/// The folder in `OUT_DIR` that holds one folder for each library.
pub const WORK_FOLDER: &str = "hip-build";

/// Returns the path of `library`'s report, which is written whether or not its jobs succeed.
pub fn path(out_dir: &Utf8Path, library: &str) -> Utf8PathBuf {
    out_dir.join(WORK_FOLDER).join(library).join("report.json")
}

/// Returns the path at which a build with bindings leaves the signatures of `library`.
pub fn signatures_path(out_dir: &Utf8Path, library: &str) -> Utf8PathBuf {
    path(out_dir, library).with_file_name("signatures.json")
}

/// Returns the path in a package at which `cargo hip bindings` stores those signatures.
pub fn stored_signatures(library: &str) -> String {
    format!("hip-bindings/{library}.json")
}

/// One run of the build script, for one library.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The [`FORMAT`] of the hip-build that wrote the report.
    pub format: u32,
    /// The Cargo package.
    pub package: String,
    /// The package's folder, which is the compilers' working directory.
    pub package_dir: Utf8PathBuf,
    /// The name given to `compile`.
    pub library: String,
    /// The package's Cargo features.
    pub features: Vec<String>,
    /// The archive or module that was written, or the folder of several modules.
    pub output: Utf8PathBuf,
    /// The modules that were written.
    pub modules: Vec<Module>,
    /// Cargo's target triple.
    pub target: String,
    /// The GPU vendor.
    pub platform: Platform,
    /// Whether `Build::platform` chose it.
    pub platform_from_script: bool,
    /// The archs in force.
    pub archs: Vec<String>,
    /// The files that `only_archs` limits to fewer.
    pub limited_files: Vec<LimitedFile>,
    /// Where the arch list came from, as a phrase for people.
    pub arch_origin: String,
    /// Where the arch list came from, for programs.
    pub arch_source: ArchSource,
    /// The line of the compiler's `--version` output that has its version.
    pub compiler: String,
    /// The file of the GPU runtime that programs load, if they need one.
    pub runtime: Option<Utf8PathBuf>,
    /// How the prebuilt pack was used, if the package has one.
    pub prebuilt: Option<PackUse>,
    /// When the build began, in milliseconds since 1970.
    pub started_ms: u64,
    /// The duration of the whole build, in microseconds.
    pub duration_us: u64,
    /// The error message, if the build failed.
    pub error: Option<String>,
    /// The jobs that ran, in order of their start.
    pub jobs: Vec<Job>,
    /// The number of jobs that did not run because a cache had their result.
    pub cached_jobs: usize,
    /// The link groups.
    pub groups: Vec<Group>,
    /// Which files used which precompiled header.
    pub precompiled: Vec<HeaderUse>,
    /// Where the build took a slower way than usual, and why.
    pub fallbacks: Vec<Fallback>,
    /// The package's own source files, spelled as on the compiler's command line.
    pub sources: Vec<Utf8PathBuf>,
    /// The compiler and the flags of the host pass, without those that name one file.
    pub host_command: Vec<String>,
    /// The same for each source that has flags of its own.
    pub file_commands: Vec<(Utf8PathBuf, Vec<String>)>,
}

json_struct!(Report {
    format,
    package,
    package_dir,
    library,
    features or Vec::new(),
    output,
    modules or Vec::new(),
    target,
    platform,
    platform_from_script or false,
    archs,
    limited_files or Vec::new(),
    arch_origin,
    arch_source,
    compiler,
    runtime,
    prebuilt,
    started_ms,
    duration_us,
    error,
    jobs,
    cached_jobs,
    groups,
    precompiled or Vec::new(),
    fallbacks or Vec::new(),
    sources,
    host_command,
    file_commands or Vec::new()
});

/// A file of device code alone.
#[derive(Clone, Debug)]
pub struct Module {
    /// The file.
    pub path: Utf8PathBuf,
    /// The archs that it has code for, which `only_archs` can reduce to none.
    pub archs: Vec<String>,
}

json_struct!(Module { path, archs });

/// A source that is built for only some of the archs in force.
#[derive(Clone, Debug)]
pub struct LimitedFile {
    /// The source file.
    pub file: String,
    /// Those archs.
    pub archs: Vec<String>,
}

json_struct!(LimitedFile { file, archs });

/// How far a prebuilt pack served a build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PackUse {
    /// It had every arch, so nothing was compiled.
    Complete,
    /// It had only some archs or could not be used, as the text explains.
    Incomplete(String),
}

impl PackUse {
    /// Reports and the JSON of `explain` hold this text in place of a tag, so it must never change.
    const COMPLETE: &str = "used for every arch";

    /// The description that `cargo hip explain` prints, in text and in JSON.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Complete => Self::COMPLETE,
            Self::Incomplete(reason) => reason,
        }
    }
}

impl Json for PackUse {
    fn to_json(&self) -> Value {
        self.as_str().into()
    }

    fn from_json(value: &Value) -> Option<Self> {
        Some(match value.as_str()? {
            Self::COMPLETE => Self::Complete,
            reason => Self::Incomplete(reason.to_owned()),
        })
    }
}

/// What a job does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum JobKind {
    /// Preprocesses the headers that files start with, to see whether they can share them.
    Preprocess,
    /// Precompiles headers for one pass.
    Precompile,
    /// Compiles one file for the host.
    Host,
    /// Compiles one file for one arch.
    Device,
    /// Compiles one file for the host and all archs at once.
    Compile,
    /// Links the device code of one group.
    Link,
    /// Compresses one bundle.
    Compress,
    /// Reads one file's signatures, for bindings.
    Signatures,
}

json_enum!(JobKind {
    Preprocess = "preprocess",
    Precompile = "precompile",
    Host = "host",
    Device = "device",
    Compile = "compile",
    Link = "link",
    Compress = "compress",
    Signatures = "signatures",
});

/// A job that ran.
#[derive(Clone, Debug)]
pub struct Job {
    /// The kind of work.
    pub kind: JobKind,
    /// The source file, the headers, or the first file of the link group.
    pub subject: String,
    /// The arch, for a job that has just one.
    pub arch: Option<String>,
    /// Why no cache had its result, such as "`include/a.h` changed".
    pub reason: String,
    /// When the job began, in microseconds since the start of the build.
    pub start_us: u64,
    /// The job's duration, in microseconds.
    pub duration_us: u64,
    /// The row of a timeline to draw the job in. Jobs that overlap in time have different lanes.
    pub lane: usize,
    /// Whether the job failed.
    pub failed: bool,
}

json_struct!(Job {
    kind,
    subject,
    arch,
    reason,
    start_us,
    duration_us,
    lane,
    failed
});

/// Files that had the same precompiled header in one pass, or none.
#[derive(Clone, Debug)]
pub struct HeaderUse {
    /// The pass's arch, or `None` for the host.
    pub arch: Option<String>,
    /// The last of the headers in it.
    pub header: Option<String>,
    /// Why there was none, or why it held fewer headers than the files have in common.
    pub reason: Option<String>,
    /// The source files.
    pub files: Vec<String>,
}

json_struct!(HeaderUse {
    arch,
    header,
    reason,
    files
});

/// Files whose device code is linked into one code object for each arch.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The files whose kernels and variables live in this group.
    pub files: Vec<String>,
    /// Files that hold only functions, of which this group links its own copy.
    pub copies: Vec<String>,
    /// The reasons why the group has more than one file.
    pub merges: Vec<Merge>,
}

json_struct!(Group {
    files,
    copies,
    merges
});

/// One reason for which two files share a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The two files.
    pub files: [String; 2],
    /// The mangled name of the symbol that both use, if one symbol is the cause.
    pub symbol: Option<String>,
    /// The kind of cause, such as "device variable".
    pub cause: String,
}

json_struct!(Merge {
    files,
    symbol,
    cause
});

/// A shortcut that a build did not take. The program is the same either way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fallback {
    /// What was given up, and the kind of cause.
    pub kind: FallbackKind,
    /// The source file, or the library if no one file is the cause.
    pub subject: String,
    /// The particulars, such as a symbol or a tool's message.
    pub detail: String,
}

json_struct!(Fallback {
    kind,
    subject,
    detail
});

/// The kinds of [`Fallback`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FallbackKind {
    /// The library was linked whole, because a link group did not link.
    GroupDidNotLink,
    /// The library was linked whole, because a link group lacked a name that its host code registers.
    GroupLostName,
    /// The library was linked whole, because the names that a host object registers could not be read.
    UnreadRegistration,
    /// A file's bitcode was left in clang's order, so its bytes can differ from build to build.
    UnsortedBitcode,
    /// nvcc compiled the files again without relocatable device code, because they did not link.
    NotRelocatable,
}

json_enum!(FallbackKind {
    GroupDidNotLink = "group-did-not-link",
    GroupLostName = "group-lost-name",
    UnreadRegistration = "unread-registration",
    UnsortedBitcode = "unsorted-bitcode",
    NotRelocatable = "not-relocatable",
});

/// One line of the progress file, in JSON.
#[derive(Clone, Debug)]
pub struct Progress {
    /// The Cargo package.
    pub package: String,
    /// The name given to `compile`.
    pub library: String,
    /// The number of jobs that have ended.
    pub done: usize,
    /// The number of jobs known so far. Links are added once the device passes have ended.
    pub total: usize,
    /// The jobs that are running, such as `kernels/a.hip (gfx90a)`.
    pub running: Vec<String>,
    /// Whether this is the library's last line.
    pub finished: bool,
}

json_struct!(Progress {
    package,
    library,
    done,
    total,
    running,
    finished
});
