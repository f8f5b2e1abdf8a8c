//! Builds two files through the real pipeline, and links them as rustc would.

use std::collections::BTreeSet;
use std::time::Instant;

use camino::Utf8Path;
use hip_build::Build;
use hip_build::for_cargo_hip::compile_in;
use hip_toolchain::arch::{Arch, PROCESSORS, Platform, TargetId};
use hip_toolchain::discovery::{Cuda, Runtime, Toolchain, Tools, faults};
use hip_toolchain::selection::ARCHS_VARIABLE;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use tempfile::TempDir;

use super::finding::Finding;
use crate::units::count;

/// Sources that exercise a device call across files, the device libraries, and the runtime.
const SOURCES: [(&str, &str); 2] = [
    (
        "function.hip",
        "#include <hip/hip_runtime.h>
__device__ float wave(float x) { return sinf(x); }
",
    ),
    (
        "kernel.hip",
        "#include <hip/hip_runtime.h>
__device__ float wave(float x);
__global__ void probe(float* x) { x[threadIdx.x] = wave(x[threadIdx.x]); }
void launch(float* x) {
  hipDeviceProp_t device;
  if (hipGetDeviceProperties(&device, 0) == hipSuccess) probe<<<1, device.warpSize>>>(x);
}
",
    ),
];

/// The same for a CUDA toolkit without HIP's headers.
const CUDA_SOURCES: [(&str, &str); 2] = [
    (
        "function.cu",
        "__device__ float wave(float x) { return sinf(x); }\n",
    ),
    (
        "kernel.cu",
        "__device__ float wave(float x);
__global__ void probe(float* x) { x[threadIdx.x] = wave(x[threadIdx.x]); }
void launch(float* x) { probe<<<1, 32>>>(x); }
",
    ),
];

/// A kernel that needs no header, whose parsing is most of a small build.
const BARE_KERNEL: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__attribute__((global)) void probe(int* p) { *p = 1; }
"#;

/// Few enough for one bundle's table.
const ARCHS_PER_BUILD: usize = 40;

/// Builds the probe for the newest of `archs`, which is the likeliest to show a fault of the headers.
/// Clang's driver treats archs differently, so a bare kernel is built for the others.
pub fn run(toolchain: &Toolchain, platform: Platform, archs: &[Arch], env: &Env) -> Finding {
    let usual = match platform {
        Platform::Amd => "gfx90a",
        Platform::Nvidia => "sm_80",
    };
    let arch = archs.iter().max().map_or(usual.to_owned(), Arch::to_string);
    let began = Instant::now();
    let built = build(toolchain, &arch, env).and_then(|()| {
        let others = match build_for_others(toolchain, archs, &arch, env)? {
            0 => String::new(),
            number => format!(", and one kernel for {},", count(number, "other arch")),
        };
        let seconds = began.elapsed().as_secs_f64();
        Ok(format!(
            "two files with a device call between them built for {arch}{others} in {seconds:.1} s"
        ))
    });
    Finding::of("probe", built)
}

/// Builds [`BARE_KERNEL`] for all of `archs` but `done`, and returns their number. With no list, a
/// build may be for any GPU, so one of each family stands in.
fn build_for_others(toolchain: &Toolchain, archs: &[Arch], done: &str, env: &Env) -> Result<usize> {
    let Toolchain::Rocm(rocm) = toolchain else {
        return Ok(0);
    };
    let mut archs = archs.to_vec();
    if archs.is_empty() {
        let known = PROCESSORS.iter().filter(|known| known.runs_hip());
        let known = known.map(|known| Arch::Amd(TargetId::plain(known.name)));
        archs = rocm.supported(&Vec::from_iter(known))?;
        archs.dedup_by_key(|arch| arch.as_amd()?.known()?.family());
    }
    // The lists of several packages may state different features, which one bundle cannot hold.
    let mut names = BTreeSet::from_iter(
        archs
            .iter()
            .filter_map(Arch::as_amd)
            .map(TargetId::processor),
    );
    names.remove(done.split(':').next().unwrap_or(done));
    for batch in Vec::from_iter(names.iter().copied()).chunks(ARCHS_PER_BUILD) {
        let (_scratch, mut env) = prepare(&[("bare.hip", BARE_KERNEL)], &batch.join(","), env)?;
        env.set("HIP_BUILD_NO_PCH", "1");
        compile_in(
            Build::new().file("bare.hip").flag("-nogpuinc"),
            "probe",
            &env,
        )?;
    }
    Ok(names.len())
}

pub fn is_cross(env: &Env) -> bool {
    env.peek("HOST") != env.peek("TARGET")
}

/// Writes a package with these sources, and returns it with the variables of its build script.
fn prepare(sources: &[(&str, &str)], arch: &str, users_env: &Env) -> Result<(TempDir, Env)> {
    let scratch = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
    let folder = files::utf8(scratch.path().to_owned())?;
    for (name, text) in sources {
        files::write(&folder.join(name), text.as_bytes())?;
    }
    // Remove the cache and pack settings, which could make a broken toolchain's build succeed.
    let is_kept = |name: &str| {
        !name.contains(ARCHS_VARIABLE)
            && (!name.starts_with("HIP_BUILD_") || name == "HIP_BUILD_LAUNCHER")
    };
    let mut env = Env::from_pairs(users_env.iter().filter(|(name, _)| is_kept(name)));
    for (name, value) in [
        (ARCHS_VARIABLE, arch),
        ("CARGO_MANIFEST_DIR", folder.as_str()),
        ("CARGO_PKG_NAME", "probe"),
        ("CARGO_PKG_VERSION", "0.0.0"),
        ("OUT_DIR", folder.join("out").as_str()),
        ("OPT_LEVEL", "0"),
        ("DEBUG", "false"),
        ("PROFILE", "debug"),
        ("DOCS_RS", ""),
    ] {
        env.set(name, value);
    }
    Ok((scratch, env))
}

fn build(toolchain: &Toolchain, arch: &str, users_env: &Env) -> Result<()> {
    let sources = match toolchain {
        Toolchain::Cuda(Cuda { hip: Err(_), .. }) => CUDA_SOURCES,
        _ => SOURCES,
    };
    let (_scratch, env) = prepare(&sources, arch, users_env)?;
    let archive = compile_in(
        Build::new().files(sources.map(|(name, _)| name)),
        "probe",
        &env,
    )?;
    if is_cross(&env) {
        return Ok(());
    }
    link(toolchain, &files::utf8(archive)?, &env)
}

fn link(toolchain: &Toolchain, archive: &Utf8Path, env: &Env) -> Result<()> {
    let runtime = match toolchain {
        Toolchain::Rocm(_) => vec![Runtime::find(env)?.path.into_string()],
        Toolchain::Cuda(cuda) => {
            let libraries = Cuda::RUNTIME_LIBRARIES.map(|name| format!("-l{name}"));
            [&[format!("-L{}", cuda.libraries)], &libraries[..]].concat()
        }
    };
    let linker = Invocation::new("cc")
        .args([
            "-shared",
            "-Wl,--no-undefined",
            "-o",
            archive.with_extension("so").as_str(),
        ])
        .args([
            "-Wl,--whole-archive",
            archive.as_str(),
            "-Wl,--no-whole-archive",
        ])
        .args(runtime)
        .arg("-lstdc++");
    let output = linker
        .run()
        .map_err(|error| error.help("rustc links with `cc`: install GCC or clang"))?;
    if output.status.success() {
        return Ok(());
    }
    let message = format!(
        "the probe compiled, but does not link with the runtime\n{}",
        output.stderr
    );
    Err(faults::with_remedies(
        Error::new(ErrorKind::Link, message),
        &output.stderr,
    ))
}
