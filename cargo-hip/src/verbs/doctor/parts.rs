//! Reports which parts of the toolchain were chosen, and checks that they fit together.

use camino::Utf8Path;
use hip_toolchain::discovery::{Chosen, Cuda, Rocm, Runtime, Toolchain, Version, hip_version};
use hip_toolchain::format::bitcode;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result};

use super::finding::Finding;

pub fn examine(toolchain: &Toolchain, env: &Env) -> Vec<Finding> {
    let chosen = toolchain.compiler();
    let version = toolchain.version_line();
    let compiler = version
        .clone()
        .map(|line| format!("{line}, at {}", chosen.path));
    let mut findings = vec![Finding::of("compiler", compiler).because(&chosen.why)];
    match toolchain {
        Toolchain::Rocm(rocm) => {
            findings.extend(
                version
                    .ok()
                    .map(|version| Finding::of("linker", lld(rocm, &version))),
            );
            findings.extend(headers(&rocm.root, rocm.hip_version, env));
            findings.extend([device_libraries(rocm), runtime(rocm, env)]);
        }
        Toolchain::Cuda(cuda) => {
            findings.extend(cuda_parts(cuda));
            match &cuda.hip {
                Ok((install, version)) => findings.extend(headers(install, *version, env)),
                Err(missing) => {
                    let note = |cause: &str| format!("{cause}, so only plain CUDA sources build");
                    findings.push(Finding::warning("headers", &missing.clone().reword(note)));
                }
            }
        }
    }
    findings
}

fn lld(rocm: &Rocm, compiler_version: &str) -> Result<String> {
    let path = rocm.tool("lld").unwrap_or_default();
    rocm.check_linker(&path, compiler_version)?;
    Ok(format!("{path} (the one that the compiler runs)"))
}

/// Reports the chosen headers, and warns of any from another release that `CPATH` or `HIPFLAGS`
/// puts before them.
fn headers(install: &Chosen, version: Version, env: &Env) -> Vec<Finding> {
    let chosen = Finding::ok(
        "headers",
        format!("HIP {version}, in {}/include", install.path),
    );
    let on_path = env
        .get("CPATH")
        .into_iter()
        .flat_map(|list| list.split(':'));
    let on_path = on_path.map(|folder| ("CPATH".to_owned(), folder.to_owned()));
    let in_flags = env
        .get_for_target("HIPFLAGS")
        .into_iter()
        .flat_map(|(variable, flags)| {
            let words = shlex::split(flags).unwrap_or_default().into_iter();
            words.map(move |word| (variable.clone(), word.trim_start_matches("-I").to_owned()))
        });
    let conflicting = on_path.chain(in_flags).filter_map(|(variable, folder)| {
        let other = hip_version(env, Utf8Path::new(&folder)).filter(|other| *other != version)?;
        let message = format!("`{variable}` brings in {folder}, with the headers of another ROCm: HIP {other}");
        let problem = Error::new(ErrorKind::Toolchain, message)
            .help(format!("take that folder out of `{variable}`, or set `ROCM_PATH` to the install that it belongs to"));
        Some(Finding::warning("headers", &problem))
    });
    std::iter::once(chosen.because(&install.why))
        .chain(conflicting)
        .collect()
}

fn device_libraries(rocm: &Rocm) -> Finding {
    const NAME: &str = "device libraries";
    let Chosen { path, why } = &rocm.device_libraries;
    let writer = match files::read(path.join("ockl.bc")) {
        Ok(bytes) => bitcode::llvm_major(&bytes),
        Err(problem) => return Finding::error(NAME, &problem),
    };
    // Newer bitcode is sometimes readable, so this is only a warning, and the probe build decides.
    match (writer, rocm.llvm_major().ok().flatten()) {
        (Some(writer), Some(reader)) if writer > reader => {
            let message = format!("bitcode of LLVM {writer}, newer than clang {reader}, in {path}");
            let problem = Error::new(ErrorKind::Toolchain, message)
                .help("install the device libraries of the compiler's release, or name them in `HIP_DEVICE_LIB_PATH`");
            Finding::warning(NAME, &problem)
        }
        (Some(writer), _) => Finding::ok(NAME, format!("bitcode of LLVM {writer}, in {path}")),
        (None, _) => Finding::ok(NAME, path),
    }
    .because(why)
}

fn runtime(rocm: &Rocm, env: &Env) -> Finding {
    const NAME: &str = "runtime";
    let Runtime { path, version } = match Runtime::find(env) {
        Ok(runtime) => runtime,
        // When cross-compiling, the linker may find the runtime in a sysroot that we do not know.
        Err(problem) if super::probe::is_cross(env) => return Finding::warning(NAME, &problem),
        Err(problem) => return Finding::error(NAME, &problem),
    };
    match version {
        Some(version) if version.0 != rocm.hip_version.0 => {
            let message = format!(
                "{path} is HIP {version}, but the headers are of another ROCm: HIP {}",
                rocm.hip_version
            );
            let problem = Error::new(ErrorKind::Toolchain, message)
                .help("calls that changed between the two will fail: install the runtime and the headers of one release");
            Finding::warning(NAME, &problem)
        }
        Some(version) => Finding::ok(NAME, format!("HIP {version}, at {path}")),
        None => Finding::ok(NAME, path),
    }
}

fn cuda_parts(cuda: &Cuda) -> [Finding; 3] {
    let (nvlink, host) = (
        cuda.compiler.path.with_file_name("nvlink"),
        &cuda.host_compiler,
    );
    [
        Finding::ok("host compiler", &host.path).because(&host.why),
        Finding::ok("linker", nvlink).because("run by nvcc"),
        Finding::ok(
            "runtime",
            format!(
                "CUDA {}, linked statically from {}",
                cuda.version, cuda.libraries
            ),
        ),
    ]
}
