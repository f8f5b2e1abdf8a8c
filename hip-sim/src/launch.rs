//! Starts programs under the preloaded library.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::Command;

use crate::gpu::{GPU_VARIABLE, Gpu};

/// The variables that would hide or disguise the simulated GPU. They were set for a real one.
const HARDWARE_VARIABLES: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "ROCR_VISIBLE_DEVICES",
];

const SEPARATE_ALLOCATIONS: &str = "HSA_DISABLE_FRAGMENT_ALLOCATOR";

/// A simulated GPU that programs can be started on. Each process gets one of its own.
///
/// The library lies in a file in this process's memory, so nothing is left to clean up. Programs
/// can start for as long as this value exists, or as long as a program that this process `exec`s.
#[derive(Debug)]
pub struct Simulator {
    gpu: Gpu,
    _library: File,
    path: OsString,
}

impl Simulator {
    /// Fails on systems other than Linux with glibc on x86-64 or aarch64.
    pub fn new(gpu: Gpu) -> io::Result<Self> {
        let (library, path) = load_library()?;
        Ok(Self {
            gpu,
            _library: library,
            path,
        })
    }

    /// Makes the command see the simulated GPU and no other. So do the programs that it starts as
    /// the same user, for as long as the library's file is open in this process.
    pub fn apply_to(&self, command: &mut Command) {
        let set_on_command = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let mut preload = match set_on_command {
            Some((_, value)) => value.map(OsString::from),
            None => std::env::var_os("LD_PRELOAD"),
        }
        .unwrap_or_default();
        // Ours comes last, since a sanitizer's runtime insists on being first.
        if !preload.is_empty() {
            preload.push(":");
        }
        preload.push(&self.path);
        for name in HARDWARE_VARIABLES {
            command.env_remove(name);
        }
        command
            .env("LD_PRELOAD", preload)
            .env(GPU_VARIABLE, self.gpu.to_string())
            .env(
                "HSA_XNACK",
                if self.gpu.xnack == Some(true) {
                    "1"
                } else {
                    "0"
                },
            )
            // There is no copy engine, so the runtime has to copy with kernels.
            .env("HSA_ENABLE_SDMA", "0");
        // Small allocations would share 2 MiB blocks, in which overruns and uses after free hide.
        if std::env::var_os(SEPARATE_ALLOCATIONS).is_none() {
            command.env(SEPARATE_ALLOCATIONS, "1");
        }
    }
}

#[cfg(embedded)]
fn load_library() -> io::Result<(File, OsString)> {
    use std::ffi::{c_char, c_int, c_uint};
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd};

    const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhip_sim.so"));
    const F_DUPFD: c_int = 0;
    /// Shell scripts redirect low descriptors without asking whether they are open.
    const MIN_DESCRIPTOR: c_int = 100;

    unsafe extern "C" {
        fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
        fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
    }

    #[cfg(needs_avx2)]
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        let cause = "it was compiled for a CPU with AVX2 and FMA; install it again on this machine";
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    let own = |descriptor: c_int| match descriptor {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: both calls below return a new descriptor that nothing else owns.
        _ => Ok(unsafe { File::from_raw_fd(descriptor) }),
    };
    // SAFETY: the name is a C string.
    let mut created = own(unsafe { memfd_create(c"hip-sim".as_ptr(), 0) })?;
    created.write_all(LIBRARY)?;
    // SAFETY: `F_DUPFD` takes an integer. The copy stays open across `exec`.
    let file = own(unsafe { fcntl(created.as_raw_fd(), F_DUPFD, MIN_DESCRIPTOR) })?;
    // Through `/proc/self`, a child that closes its descriptors would lose the library.
    let process = std::fs::read_link("/proc/self")?;
    let path = format!("/proc/{}/fd/{}", process.display(), file.as_raw_fd());
    Ok((file, path.into()))
}

#[cfg(not(embedded))]
fn load_library() -> io::Result<(File, OsString)> {
    let cause = "it needs Linux with glibc, on x86-64 or aarch64";
    Err(io::Error::new(io::ErrorKind::Unsupported, cause))
}
