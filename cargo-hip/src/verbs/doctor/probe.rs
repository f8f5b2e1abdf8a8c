//! Builds two files through the real pipeline, and links them as rustc would.

use std::time::Instant;

use camino::Utf8Path;
use hip_build::Build;
use hip_build::for_cargo_hip::compile_in;
use hip_toolchain::arch::{Arch, Platform};
use hip_toolchain::discovery::{Cuda, Runtime, Toolchain, faults};
use hip_toolchain::selection::ARCHS_VARIABLE;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::finding::Finding;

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

/// Builds the probe for the newest of `archs` only, which is the likeliest to show a toolchain's
/// faults.
pub fn run(toolchain: &Toolchain, platform: Platform, archs: &[Arch], env: &Env) -> Finding {
    let usual = match platform {
        Platform::Amd => "gfx90a",
        Platform::Nvidia => "sm_80",
    };
    let arch = archs.iter().max().map_or(usual.to_owned(), Arch::to_string);
    let began = Instant::now();
    let built = build(toolchain, &arch, env).map(|()| {
        let seconds = began.elapsed().as_secs_f64();
        format!("two files with a device call between them built for {arch} in {seconds:.1} s")
    });
    Finding::of("probe", built)
}

pub fn is_cross(env: &Env) -> bool {
    env.peek("HOST") != env.peek("TARGET")
}

fn build(toolchain: &Toolchain, arch: &str, users_env: &Env) -> Result<()> {
    let scratch = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
    let folder = files::utf8(scratch.path().to_owned())?;
    for (name, text) in SOURCES {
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
    let archive = compile_in(
        Build::new().files(SOURCES.map(|(name, _)| name)),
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
