//! Recognises a toolchain that is nearly right by what its tools say.

use crate::error::Error;

/// Pieces of a tool's output, any of which shows the fault, and its fix.
const FAULTS: &[(&[&str], &str)] = &[
    (
        &[
            "'cmath' file not found",
            "'cstdlib' file not found",
            "Could not find standard C++ header",
            "'bits/c++config.h' file not found",
        ],
        "clang uses the newest GCC that it finds, and that one has no C++ headers: install its `libstdc++-N-dev` \
         (`clang++ -v` names the GCC), or pick another with `HIPFLAGS=--gcc-install-dir=DIR`",
    ),
    (
        &["cannot find ROCm device library"],
        "the device libraries are missing, or older than this GPU: install `rocm-device-libs` of the compiler's \
         release, or set `HIP_DEVICE_LIB_PATH`",
    ),
    (
        &[
            "Producer: 'LLVM",
            "Unknown attribute kind",
            "Invalid bitcode",
        ],
        "some bitcode comes from a newer LLVM than the tool that reads it: the compiler, lld and the device \
         libraries must be of one release; check `HIPCXX`, `HIP_CLANG_PATH` and `HIP_DEVICE_LIB_PATH`",
    ),
    (
        &[
            "invalid target ID",
            "unsupported HIP gpu architecture",
            "Unsupported gpu architecture",
        ],
        "this GPU is newer than the compiler: install a newer toolchain; `cargo hip arch list` shows what this one builds for",
    ),
    (
        &["nvidia_hip_runtime_api.h("],
        "the HIP headers do not match this version of CUDA: use a pair made for each other, such as HIP 5 or 6 with CUDA 12",
    ),
    (
        &["unsupported GNU version"],
        "this nvcc is older than the host compiler: name an older one in `CXX`",
    ),
    (
        &["No space left on device"],
        "free some disk space and build again; finished jobs are kept",
    ),
];

/// The fixes for the faults that a tool's output shows.
pub fn explain(output: &str) -> Vec<&'static str> {
    let shown = FAULTS
        .iter()
        .filter(|(signs, _)| signs.iter().any(|sign| output.contains(sign)));
    shown.map(|(_, fix)| *fix).collect()
}

/// Adds those fixes to an error.
pub fn with_remedies(error: Error, output: &str) -> Error {
    explain(output).into_iter().fold(error, Error::help)
}
