//! Rewrites an nvcc command as the clang command that clangd needs.

use hip_toolchain::Result;
use hip_toolchain::discovery::Cuda;
use hip_toolchain::report::Report;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;

/// The flags that nvcc and clang spell alike, and that change how a file parses.
const SHARED: [&str; 6] = ["-D", "-U", "-I", "-isystem", "-include", "-std"];

pub fn command(report: &Report, nvcc: &[String], env: &Env) -> Result<Vec<String>> {
    let cuda = Cuda::find(env)?;
    // Clang's CUDA wrapper header includes this cuRAND header, which a minimal toolkit lacks.
    let stubs = report.output.with_file_name("clangd-include");
    files::write_if_changed(&stubs.join("curand_mtgp32_kernel.h"), b"")?;
    // Clang does not recognise every layout of a CUDA toolkit, so its detection is turned off and
    // the version and headers are given explicitly.
    let version = format!("-target-sdk-version={}", cuda.version);
    let words = [
        ["clang++", "-xcuda"],
        ["--cuda-host-only", "-nocudalib"],
        ["-nocudainc", "-Wno-unknown-cuda-version"],
        ["-Xclang", &version],
        ["-include", "__clang_cuda_runtime_wrapper.h"],
        ["-idirafter", stubs.as_str()],
    ];
    let words = words.as_flattened().iter().map(|word| (*word).to_owned());
    let folders = cuda.include_folders().into_iter();
    let folders = folders.flat_map(|folder| ["-isystem".to_owned(), folder.into()]);
    Ok(words.chain(folders).chain(shared_flags(nvcc)).collect())
}

fn shared_flags(nvcc: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    let mut words = nvcc.iter();
    while let Some(word) = words.next() {
        match SHARED
            .iter()
            .find_map(|flag| Some((*flag, word.strip_prefix(flag)?)))
        {
            Some(("-std", "")) => flags.extend(words.next().map(|value| format!("-std={value}"))),
            Some((_, "")) => flags.extend([word].into_iter().chain(words.next()).cloned()),
            Some((flag @ ("-isystem" | "-include"), value)) => {
                flags.extend([flag, value.trim_start_matches('=')].map(str::to_owned));
            }
            Some(_) => flags.push(word.clone()),
            None => {}
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_the_parse_is_kept() {
        let nvcc = "nvcc -ccbin g++ -dc -DA=1 -I inc -Xcompiler=-O0 -isystem=/hip -std c++20";
        let flags = shared_flags(&nvcc.split(' ').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(flags.join(" "), "-DA=1 -I inc -isystem /hip -std=c++20");
    }
}
