//! Recognises common toolchain problems in a tool's output, and gives advice for them.

use super::version::Version;
use crate::error::Error;
use crate::support::CollectVec;

struct Fault {
    /// The fault is present if one line of output contains all the strings of any one pattern.
    patterns: &'static [&'static [&'static str]],
    fix: &'static str,
}

const OLD_RUNTIME: &str = "the headers are of another ROCm than the runtime library, which lacks \
    functions that they use: install both from one release, or set `ROCM_PATH` to such an install";

const FAULTS: &[Fault] = &[
    Fault {
        patterns: &[
            &["'cmath' file not found"],
            &["'cstdlib' file not found"],
            &["'bits/c++config.h' file not found"],
            &["Could not find standard C++ header"],
        ],
        fix: "clang uses the newest GCC that it finds, and that one has no C++ headers: install \
              its `libstdc++-N-dev` (`clang++ -v` names the GCC), or from clang 16 on pick another \
              with `HIPFLAGS=--gcc-install-dir=DIR`",
    },
    Fault {
        patterns: &[&["No space left on device"]],
        fix: "free some space on the disk of the target folder; finished jobs are kept",
    },
    Fault {
        patterns: &[&["cannot find ROCm device library"]],
        fix: "the device libraries are missing, or older than this GPU: install \
              `rocm-device-libs` of the compiler's release, or set `HIP_DEVICE_LIB_PATH`",
    },
    Fault {
        patterns: &[
            &["Producer: '", "Reader: '"],
            &["error", "Unknown attribute kind"],
            &["error", "Invalid bitcode"],
        ],
        fix: "some bitcode comes from a newer LLVM than the tool that reads it: the compiler, lld \
              and the device libraries must be of one release; check `HIPCXX`, `HIP_CLANG_PATH` \
              and `HIP_DEVICE_LIB_PATH`",
    },
    // HIP's headers use compiler built-ins, which are added and removed between clang's releases.
    Fault {
        patterns: &[
            &[
                "/hip/amd_detail/",
                "error: use of undeclared identifier '__",
            ],
            &["/hip/amd_detail/", "error: use of unknown builtin"],
        ],
        fix: "the HIP headers are of another ROCm than the compiler: take both from one release; \
              check `ROCM_PATH`, `HIPCXX` and `HIP_CLANG_PATH`, and `HIPFLAGS` and `CPATH` for \
              another install's include folder",
    },
    Fault {
        patterns: &[&["undefined", "hip", "R0600"]],
        fix: OLD_RUNTIME,
    },
    Fault {
        patterns: &[
            &["invalid target ID"],
            &["unsupported HIP gpu architecture"],
            &["Unsupported gpu architecture"],
        ],
        fix: "this GPU is newer than the compiler: install a newer toolchain; \
              `cargo hip arch list` shows what this one builds for",
    },
    Fault {
        patterns: &[&["nvidia_hip_runtime_api.h(", "): error"]],
        fix: "the HIP headers do not match this version of CUDA: use a pair made for each other, \
              such as HIP 5 or 6 with CUDA 12",
    },
    Fault {
        patterns: &[&["unsupported GNU version"]],
        fix: "this nvcc is older than the host compiler: name an older one in `CXX`",
    },
    Fault {
        patterns: &[&["No space left on device"]],
        fix: "free some disk space and build again; finished jobs are kept",
    },
];

/// Returns the advice for each known fault that shows in a tool's output.
pub fn explain(output: &str) -> Vec<&'static str> {
    let matches = |pattern: &&[&str]| {
        output
            .lines()
            .any(|line| pattern.iter().all(|piece| line.contains(piece)))
    };
    let found = FAULTS
        .iter()
        .filter(|fault| fault.patterns.iter().any(matches));
    found.map(|fault| fault.fix).collect_vec()
}

/// Adds the advice of [`explain`] to an error.
pub fn with_remedies(error: Error, output: &str) -> Error {
    explain(output).into_iter().fold(error, Error::help)
}

/// Returns a warning if the headers are of HIP 6 or later and the runtime is older.
///
/// HIP 6 renamed common functions, such as `hipGetDeviceProperties`. The mismatch would show only
/// as undefined symbols in rustc's link, where hip-build cannot explain it.
pub fn old_runtime_warning(headers: Version, runtime: Version) -> Option<String> {
    (headers.0 >= 6 && runtime.0 < 6).then(|| {
        format!("HIP {headers} is built against the runtime of HIP {runtime}: {OLD_RUNTIME}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_the_users_code_is_not_blamed_on_the_toolchain() {
        let output = "a.hip:3:5: error: use of undeclared identifier '__sync_threads'\n\
                      /opt/rocm/include/hip/amd_detail/amd_device_functions.h:9:6: note: declared here\n\
                      nvidia_hip_runtime_api.h(12): warning: deprecated";
        assert_eq!(explain(output), [""; 0]);
    }
}
