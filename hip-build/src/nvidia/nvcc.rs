//! nvcc's command lines, and what their results depend on.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::discovery::Cuda;
use hip_toolchain::format::bundle::LIMITED_FILE_MARKER;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::digest::Digest;
use crate::engine::job::KeyPart;
use crate::headers::{Clock, FolderKind, SearchFolder, SearchPath, Tracker};
use crate::session::{Library, Session, tool};

/// What nvcc or the host compiler reads by itself.
const ENVIRONMENT_VARIABLES: [&str; 5] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "SOURCE_DATE_EPOCH",
];
/// The programs and data files that nvcc uses, relative to its own folder.
const TOOLKIT_FILES: [&str; 8] = [
    "nvcc.profile",
    "cudafe++",
    "ptxas",
    "nvlink",
    "fatbinary",
    "crt/link.stub",
    "../nvvm/bin/cicc",
    "../nvvm/libdevice/libdevice.10.bc",
];

/// nvcc, set up for one list of archs.
pub struct Nvcc<'a> {
    pub cuda: &'a Cuda,
    /// The archs in force.
    pub archs: Vec<NvidiaArch>,
    /// What compiles and links have in common.
    base: Invocation,
    pub key: Vec<KeyPart>,
    /// Stops nvlink from dropping the kernels that the library's own host code does not launch.
    pub keep_kernels_flag: Option<String>,
    /// Whether the host compiler is GCC, and not clang.
    #[cfg(feature = "bindings")]
    pub has_gcc: bool,
    /// The host compiler's own search path for headers.
    host_search: Vec<String>,
}

/// What a compile makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// An object whose device code is still to be linked.
    Relocatable,
    /// An object whose device code is complete.
    Whole,
    /// Such device code alone.
    Fatbin,
}

/// How to compile the files of a library that have the same flags and archs.
pub struct Pass {
    pub nvcc: Invocation,
    pub mode: Mode,
    pub archs: Vec<NvidiaArch>,
    /// A header for every file. It has the macros that nvcc's command line would garble.
    pub defines: String,
    pub key: Vec<KeyPart>,
    pub headers: Tracker,
}

impl<'a> Nvcc<'a> {
    pub fn probe(session: &Session, cuda: &'a Cuda, archs: Vec<NvidiaArch>) -> Result<Self> {
        let (config, inputs) = (session.config, &session.own().inputs);
        let host = &cuda.host_compiler.path;
        let (host_search, front_end) = ask_host_compiler(host)?;
        let real = cuda
            .compiler
            .path
            .canonicalize_utf8()
            .unwrap_or_else(|_| cuda.compiler.path.clone());
        let mut programs = vec![
            cuda.compiler.path.clone(),
            host.clone(),
            cuda.device_runtime(),
        ];
        programs.push_all(TOOLKIT_FILES.iter().map(|part| real.with_file_name(part)));
        programs.extend_from_slice(&front_end);
        let settings = ENVIRONMENT_VARIABLES.map(|name| config.env.get(name).unwrap_or_default());

        let mut base = Invocation::new(&cuda.compiler.path)
            .args([
                "-ccbin",
                host.as_str(),
                "-Xcompiler=-fPIC",
                "-Wno-deprecated-gpu-targets",
            ])
            .args(config.compress.then_some("-Xfatbin=-compress-all"));
        if config.target.is_cross {
            base = base.args([
                "--target-directory",
                cuda.include
                    .parent()
                    .and_then(Utf8Path::file_name)
                    .unwrap_or_default(),
            ]);
        }
        let key = vec![
            KeyPart::new(
                "the compiler",
                tool::identify(
                    inputs,
                    &programs.iter().map(Utf8PathBuf::as_path).collect_vec(),
                ),
            ),
            KeyPart::new(
                "the compiler's environment",
                Digest::of_parts(host_search.iter().map(String::as_str).chain(settings)),
            ),
        ];
        Ok(Self {
            cuda,
            archs,
            base,
            key,
            keep_kernels_flag: keep_kernels_flag(&real.with_file_name("nvlink")),
            #[cfg(feature = "bindings")]
            has_gcc: !front_end.is_empty(),
            host_search,
        })
    }

    /// The start of any command for these archs.
    pub fn for_archs(&self, archs: &[NvidiaArch]) -> Invocation {
        self.base.clone().args(archs.iter().flat_map(gencode_flags))
    }

    pub fn pass(
        &self,
        session: &Session,
        with_flags: &Library,
        archs: Vec<NvidiaArch>,
        mode: Mode,
    ) -> Result<Arc<Pass>> {
        let (inputs, library, flags) = (&with_flags.inputs, with_flags.config, with_flags.flags);
        for path in library.sources.iter().chain(&library.includes) {
            check_path(path)?;
        }
        check_path(library.roots.package().as_str())?;
        check_path(session.config.out_dir.as_str())?;
        let is_plain = |define: &&String| {
            define
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_=.+-".contains(c))
        };
        let (for_command, for_header): (Vec<&String>, Vec<&String>) =
            flags.defines.iter().partition(is_plain);
        let nvcc = self.command(with_flags, &for_command, &archs, mode);
        let mut defines = String::new();
        for define in &for_header {
            defines += &format!("#define {}\n", define.replacen('=', " ", 1));
        }
        if archs != self.archs && !session.config.output.is_device_only() {
            defines +=
                &format!("static __device__ __attribute__((used)) char {LIMITED_FILE_MARKER};\n");
        }

        let mut key = self.key.clone();
        key.push(KeyPart::new(
            "the flags or archs",
            Digest::of_parts(nvcc.args.iter().chain([&defines])),
        ));
        let named = tool::identify_named_files(inputs, &flags.given());
        key.push(KeyPart::new("a file in the flags", named));
        let search = SearchPath::new(Arc::clone(inputs), self.search_folders(with_flags));
        let flags_and_defines = [&nvcc.args[..], std::slice::from_ref(&defines)].concat();
        let headers = Tracker::new(search, &flags_and_defines, Clock::Real);
        Ok(Arc::new(Pass {
            nvcc,
            mode,
            archs,
            defines,
            key,
            headers,
        }))
    }

    fn command(
        &self,
        library: &Library,
        defines: &[&String],
        archs: &[NvidiaArch],
        mode: Mode,
    ) -> Invocation {
        let (flags, library) = (library.flags, library.config);
        let hip_include = self.cuda.hip_include().filter(|it| it != "/usr/include");
        let mode = match mode {
            Mode::Relocatable => "-dc",
            Mode::Whole => "-c",
            Mode::Fatbin => "-fatbin",
        };
        let warnings: &[&str] = match flags.warnings {
            Some(true) => &["-Xcompiler=-Wall,-Wextra"],
            Some(false) => &["-w"],
            None => &[],
        };
        let for_host = [
            &flags.profile[..],
            &flags.inherited_common,
            &flags.inherited_host,
            &flags.accepted(&flags.host),
        ]
        .concat();
        self.for_archs(archs)
            .in_folder(library.roots.package())
            .args(["-x", "cu", mode, "-forward-unknown-to-host-compiler"])
            .args([
                "-D__HIP_PLATFORM_NVIDIA__",
                &format!("-std={}", flags.std.replace("gnu++", "c++")),
            ])
            .args(warnings)
            .args(flags.device_debug.then_some("-G"))
            .args(flags.fast_math.then_some("--use_fast_math"))
            .args(library.includes.iter().map(|folder| format!("-I{folder}")))
            .args(defines.iter().map(|define| format!("-D{define}")))
            .args(for_host.iter().map(|flag| for_host_compiler(flag)))
            .args(
                flags
                    .accepted(&flags.common)
                    .iter()
                    .chain(&flags.device)
                    .filter(|flag| *flag != "-fgpu-rdc"),
            )
            .args(hip_include.map(|folder| format!("-isystem={folder}")))
    }

    fn search_folders(&self, library: &Library) -> Vec<SearchFolder> {
        let given = library.flags.given();
        let in_flags = given.iter().enumerate().filter_map(|(at, flag)| {
            let joined = ["-I", "-isystem=", "-isystem"]
                .iter()
                .find_map(|prefix| flag.strip_prefix(prefix))?;
            if joined.is_empty() {
                given.get(at + 1).copied()
            } else {
                Some(joined)
            }
        });
        let mut user = library.config.includes.clone();
        user.push_all(in_flags.map(str::to_owned));
        let (toolkit, mut system) = (self.cuda.root(), Vec::new());
        for folder in self.cuda.include_folders() {
            // nvcc reaches its headers from its own folder, and lists them under that spelling.
            let inside = folder.strip_prefix(toolkit).unwrap_or(&folder);
            system.push(toolkit.join("bin/..").join(inside).into_string());
            system.push(folder.into_string());
        }
        system.extend(self.cuda.hip_include().map(String::from));
        system.extend_from_slice(&self.host_search);
        let mut folders = Vec::new();
        for (kind, paths) in [(FolderKind::Angled, user), (FolderKind::System, system)] {
            for path in paths {
                folders.push(SearchFolder { path, kind });
            }
        }
        folders
    }
}

/// Compiles an empty file to `object` with one more flag, and fails unless nvcc and the host compiler
/// take that without a warning.
pub fn trial(cuda: &Cuda, archs: &[Arch], flag: &str, object: &Utf8Path) -> Invocation {
    let archs = archs.iter().filter_map(Arch::as_nvidia);
    Invocation::new(&cuda.compiler.path)
        .args(["-ccbin", cuda.host_compiler.path.as_str()])
        .args([
            "-Wno-deprecated-gpu-targets",
            "-forward-unknown-to-host-compiler",
        ])
        .args(["-Werror=all-warnings", "-Xcompiler=-Werror"])
        .args(archs.take(1).flat_map(gencode_flags))
        .args(["-x", "cu", "-c", "/dev/null", "-o", object.as_str(), flag])
}

/// nvlink 12.1 has this option, and without it drops kernels that it sees no launch of. An nvlink
/// that lacks the option drops nothing.
fn keep_kernels_flag(nvlink: &Utf8Path) -> Option<String> {
    const OPTION: &str = "--ignore-host-info";
    let help = Invocation::new(nvlink).arg("--help").run();
    let lacks_it = help.is_ok_and(|help| !help.stdout.contains(OPTION));
    (!lacks_it).then(|| format!("-Xnvlink={OPTION}"))
}

/// Returns the host compiler's search path for headers, and the path of its `cc1plus` if it is GCC.
fn ask_host_compiler(host: &Utf8Path) -> Result<(Vec<String>, Vec<Utf8PathBuf>)> {
    let verbose = Invocation::new(host).variable("LC_ALL", Some("C")).args([
        "-E",
        "-v",
        "-x",
        "c++",
        "/dev/null",
        "-o",
        "/dev/null",
    ]);
    let printed = tool::run(
        verbose,
        ErrorKind::Toolchain,
        "the host C++ compiler does not work",
    )?;
    let listed = printed
        .lines()
        .skip_while(|line| !line.starts_with("#include <...>"))
        .skip(1);
    let host_search = listed
        .map_while(|line| line.strip_prefix(' '))
        .map(str::to_owned)
        .collect_vec();
    let front_end = printed
        .split_whitespace()
        .filter(|word| word.ends_with("/cc1plus"))
        .map(Utf8PathBuf::from);
    Ok((host_search, front_end.collect_vec()))
}

fn gencode_flags(arch: &NvidiaArch) -> Vec<String> {
    let number = arch.number();
    let forms = [
        arch.has_machine_code().then_some("sm"),
        arch.has_ptx().then_some("compute"),
    ];
    forms
        .iter()
        .flatten()
        .map(|form| format!("-gencode=arch=compute_{number},code={form}_{number}"))
        .collect_vec()
}

/// Wraps a flag in `-Xcompiler`. nvcc 12.1 splits that value at commas and hands the pieces to a
/// shell, so special characters are escaped for both.
pub fn for_host_compiler(flag: &str) -> String {
    let mut escaped = "-Xcompiler=".to_owned();
    for c in flag.chars() {
        match c {
            ',' => escaped.push('\\'),
            '"' => escaped.push_str("\\\\\\"),
            _ if c.is_alphanumeric() || "-_=./+:@".contains(c) => {}
            _ => escaped.push_str("\\\\"),
        }
        escaped.push(c);
    }
    escaped
}

/// nvcc 12.1 puts paths into shell commands between double quotes, and splits lists at commas.
fn check_path(path: &str) -> Result<()> {
    match path.chars().find(|c| "\"`$\\,".contains(*c)) {
        Some(c) => Err(Error::new(
            ErrorKind::Unsupported,
            format!("nvcc cannot take the path `{path}`, which has `{c}` in it"),
        )
        .help("rename that file or folder")),
        None => Ok(()),
    }
}
