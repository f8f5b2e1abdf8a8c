//! Clang's command line for each pass.

use camino::Utf8Path;
use hip_toolchain::Result;
use hip_toolchain::arch::{Arch, TargetId};
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::process::{Invocation, LENT_FILE};
use hip_toolchain::support::{CollectVec, PushAll, files};
use hip_toolchain::target::Target;

use super::dry_run::Command;
use crate::config::flags::Flags;
use crate::headers::depfile;
use crate::session::Library;

/// What clang, or Nix's wrapper around it, reads by itself. The dry run brings their effect into keys.
pub const ENVIRONMENT_VARIABLES: [&str; 8] = [
    "NIX_CFLAGS_COMPILE",
    "NIX_HARDENING_ENABLE",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "SOURCE_DATE_EPOCH",
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
];

/// The host pass, without the flags that name one file. It names no arch, so that adding an arch
/// recompiles no host code.
pub fn host(rocm: &Rocm, target: &Target, library: &Library) -> Invocation {
    host_with(
        rocm,
        target,
        library,
        &library.flags.accepted(&library.flags.host),
    )
}

/// The host pass without the flags that the user gave to it alone.
pub fn host_without_own_flags(rocm: &Rocm, target: &Target, library: &Library) -> Invocation {
    let mut clang = host_with(rocm, target, library, &[]);
    while let Some(at) = clang.args.iter().position(|arg| arg == "-Xarch_host") {
        clang.args.drain(at..clang.args.len().min(at + 2));
    }
    clang
}

fn host_with(rocm: &Rocm, target: &Target, library: &Library, specific: &[String]) -> Invocation {
    let flags = library.flags;
    let defaults = [
        &["--cuda-host-only".to_owned()],
        &flags.profile[..],
        &flags.inherited_host,
    ]
    .concat();
    pass(rocm, target, library, &defaults, specific)
}

/// The device pass for `archs`, which must need the same code object version.
pub fn device(rocm: &Rocm, target: &Target, library: &Library, archs: &[TargetId]) -> Invocation {
    let flags = library.flags;
    let mut defaults = vec!["--cuda-device-only".to_owned()];
    defaults.push_all(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    defaults.extend(code_generation(flags, archs.first()));
    defaults.extend(flags.fast_math.then(|| "-ffast-math".to_owned()));
    pass(rocm, target, library, &defaults, &flags.device)
}

/// A link of bitcode alone, which is how the new offload driver reaches lld. Its level, features and
/// back end options are those that the driver gave `front_end`, however the user spelled them.
pub fn bitcode_link(
    rocm: &Rocm,
    flags: &Flags,
    arch: &TargetId,
    front_end: &Command,
) -> Invocation {
    let triple = front_end.value_of("-triple").unwrap_or_default();
    let mut clang = rocm
        .clang()
        .args([&format!("--target={triple}"), "-nogpulib", "-flto"])
        .args(["-Qunused-arguments", &format!("-mcpu={arch}")])
        .args(code_generation(flags, Some(arch)));
    for (flag, value) in front_end.pairs() {
        clang = match (flag, value) {
            ("-mllvm", _) => clang.args([flag, value]),
            ("-target-feature", "+wavefrontsize64" | "+cumode" | "+tgsplit") => {
                clang.arg(format!("-m{}", &value[1..]))
            }
            _ if value.starts_with("-O") || value.starts_with("-mcode-object-version=") => {
                clang.arg(value)
            }
            _ => clang,
        };
    }
    let mut given = flags.common.iter().chain(&flags.device);
    while let Some(flag) = given.next() {
        if flag.starts_with("-Xoffload-linker") {
            clang = clang.arg("-Xlinker").args(given.next());
        }
    }
    clang.args(["-x", "ir"])
}

/// Optimises IR for an arch, and with `-c` writes bitcode.
pub fn ir_compiler(rocm: &Rocm, flags: &Flags, arch: &TargetId, front_end: &Command) -> Invocation {
    bitcode_link(rocm, flags, arch, front_end).args(["-fno-lto", "-emit-llvm", "-w"])
}

/// Checks an empty file with one more flag, and fails unless the host and all of `archs` take that
/// without a warning.
pub fn trial(rocm: &Rocm, target: &Target, archs: &[Arch], flag: &str) -> Invocation {
    let has_generic = (archs.iter().filter_map(Arch::as_amd)).any(TargetId::is_generic);
    rocm.clang()
        .args(["-x", "hip", "-nogpuinc", "-nogpulib", "-fsyntax-only"])
        .args(["-Werror", "-Qunused-arguments"])
        .args(
            target
                .is_cross
                .then(|| format!("--target={}", target.triple)),
        )
        .args(archs.iter().map(|arch| format!("--offload-arch={arch}")))
        .args(has_generic.then_some("-mcode-object-version=6"))
        .args(["/dev/null", flag])
}

/// Reads IR and writes it again unchanged.
pub fn ir_converter(rocm: &Rocm, triple: Option<&str>) -> Invocation {
    rocm.clang()
        .args(triple.map(|triple| format!("--target={triple}")))
        .args(["-nogpulib", "-Qunused-arguments", "-emit-llvm"])
        .args(to_front_end(["-disable-llvm-passes"]))
        .args(["-x", "ir"])
}

/// The optimisation level and the code object version. The profile does not set the level, because
/// unoptimised device code often breaks LLVM's back end.
fn code_generation(flags: &Flags, arch: Option<&TargetId>) -> Vec<String> {
    let level: &[&str] = if flags.device_debug {
        &["-O0", "-g"]
    } else {
        &["-O3"]
    };
    let version = arch.and_then(TargetId::min_code_object_version);
    (level.iter().map(|flag| (*flag).to_owned()))
        .chain(version.map(|version| format!("-mcode-object-version={version}")))
        .collect_vec()
}

/// Later flags win, so defaults come first and the flags for this pass alone last.
fn pass(
    rocm: &Rocm,
    target: &Target,
    library: &Library,
    defaults: &[String],
    specific: &[String],
) -> Invocation {
    let flags = library.flags;
    let warnings: &[&str] = match flags.warnings {
        Some(true) => &["-Wall", "-Wextra"],
        Some(false) => &["-w"],
        None => &[],
    };
    rocm.clang()
        .in_folder(library.config.roots.package())
        .args([
            "-x",
            "hip",
            "-fPIC",
            "-Qunused-arguments",
            "-fdebug-compilation-dir=.",
            "-fcoverage-compilation-dir=.",
        ])
        .arg(format!("-std={}", flags.std))
        .args(flags.rdc.then_some("-fgpu-rdc"))
        .args(
            target
                .is_cross
                .then(|| format!("--target={}", target.triple)),
        )
        .args(library.config.prefix_maps(flags))
        .args(warnings)
        .args(defaults)
        .args(
            library
                .config
                .includes
                .iter()
                .map(|folder| format!("-I{folder}")),
        )
        .args(flags.defines.iter().map(|define| format!("-D{define}")))
        .args(&flags.inherited_common)
        .args(flags.accepted(&flags.common))
        .args(specific)
        .args(rocm.flags())
}

/// Passes flags on to clang's front end, past the driver.
pub fn to_front_end(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut words = Vec::new();
    for flag in flags {
        words.push("-Xclang".to_owned());
        words.push(flag.as_ref().to_owned());
    }
    words
}

/// Has clang list the files that it reads. Clang 22's driver drops `-MF` in a device pass, so these
/// go straight to the front end.
pub fn depfile_flags(depfile: &Utf8Path) -> Vec<String> {
    to_front_end([
        "-dependency-file",
        depfile.as_str(),
        "-MT",
        "out",
        "-sys-header-deps",
    ])
}

/// Reads what [`depfile_flags`] asked for. Standard input and the lent file, from which precompiled
/// headers are made, are left out.
pub fn files_read(depfile: &Utf8Path) -> Result<Vec<String>> {
    let mut read = depfile::parse(&String::from_utf8_lossy(&files::read(depfile)?));
    read.retain(|path| path != "-" && path != LENT_FILE && !path.ends_with("<stdin>"));
    Ok(read)
}
