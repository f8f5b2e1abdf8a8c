//! Recognises a toolchain that is nearly right by what its tools say.

use super::version::Version;
use crate::error::Error;

struct Fault {
    /// The fault shows in any line that has all the pieces of one sign.
    signs: &'static [&'static [&'static str]],
    fix: &'static str,
}

const OLD_RUNTIME: &str = "the headers are of another ROCm than the runtime library, which lacks \
    functions that they use: install both from one release, or set `ROCM_PATH` to such an install";

const FAULTS: &[Fault] = &[
    Fault {
        signs: &[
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
        signs: &[&["cannot find ROCm device library"]],
        fix: "the device libraries are missing, or older than this GPU: install \
              `rocm-device-libs` of the compiler's release, or set `HIP_DEVICE_LIB_PATH`",
    },
    Fault {
        signs: &[
            &["Producer: '", "Reader: '"],
            &["error", "Unknown attribute kind"],
            &["error", "Invalid bitcode"],
        ],
        fix: "some bitcode comes from a newer LLVM than the tool that reads it: the compiler, lld \
              and the device libraries must be of one release; check `HIPCXX`, `HIP_CLANG_PATH` \
              and `HIP_DEVICE_LIB_PATH`",
    },
    // HIP's headers use the compiler's built-in names, which come and go with its releases.
    Fault {
        signs: &[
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
        signs: &[&["undefined", "hip", "R0600"]],
        fix: OLD_RUNTIME,
    },
    Fault {
        signs: &[
            &["invalid target ID"],
            &["unsupported HIP gpu architecture"],
            &["Unsupported gpu architecture"],
        ],
        fix: "this GPU is newer than the compiler: install a newer toolchain; \
              `cargo hip arch list` shows what this one builds for",
    },
    Fault {
        signs: &[&["nvidia_hip_runtime_api.h(", "): error"]],
        fix: "the HIP headers do not match this version of CUDA: use a pair made for each other, \
              such as HIP 5 or 6 with CUDA 12",
    },
    Fault {
        signs: &[&["unsupported GNU version"]],
        fix: "this nvcc is older than the host compiler: name an older one in `CXX`",
    },
    Fault {
        signs: &[&["No space left on device"]],
        fix: "free some disk space and build again; finished jobs are kept",
    },
];

/// The fixes for the faults that a tool's output shows.
pub fn explain(output: &str) -> Vec<&'static str> {
    let shows = |sign: &&[&str]| {
        output
            .lines()
            .any(|line| sign.iter().all(|piece| line.contains(piece)))
    };
    let shown = FAULTS.iter().filter(|fault| fault.signs.iter().any(shows));
    shown.map(|fault| fault.fix).collect()
}

/// Adds those fixes to an error.
pub fn with_remedies(error: Error, output: &str) -> Error {
    explain(output).into_iter().fold(error, Error::help)
}

/// A warning for a fault that shows only in rustc's link, where nothing of ours can explain it.
///
/// HIP 6 renamed common functions, `hipGetDeviceProperties` among them.
pub fn foresee_link_failure(headers: Version, runtime: Version) -> Option<String> {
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
