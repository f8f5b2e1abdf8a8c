//! Compiles this crate a second time, as the shared library that programs preload.
//!
//! `cargo install` installs only executables, and stable Cargo cannot hand one crate's shared
//! library to another. So the library is built here and embedded. It is optimised in any profile,
//! which takes a minute. `HIP_SIM_OPT_LEVEL=0` saves that where its speed does not matter.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whether the library may use AVX2 and FMA, without which floating point is several times slower.
fn can_use_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return variable("HOST") == variable("TARGET")
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-env-changed=HIP_SIM_OPT_LEVEL");
    println!("cargo::rustc-check-cfg=cfg(preload, embedded, needs_avx2)");
    let is_supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && ["x86_64", "aarch64"].contains(&variable("CARGO_CFG_TARGET_ARCH").as_str());
    if !is_supported {
        return;
    }

    let level = env::var("HIP_SIM_OPT_LEVEL").unwrap_or_else(|_| "3".to_owned());
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["src/lib.rs", "--crate-name=hip_sim", "--crate-type=cdylib"])
        .args(["--edition=2024", "--cfg=preload", "--cap-lints=allow"])
        .arg(format!("-Copt-level={level}"))
        .args([
            "-Cdebug-assertions=off",
            "-Cpanic=abort",
            "-Cstrip=debuginfo",
        ])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(PathBuf::from(variable("OUT_DIR")).join("libhip_sim.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if can_use_avx2() {
        rustc.arg("-Ctarget-feature=+avx2,+fma");
        println!("cargo::rustc-cfg=needs_avx2");
    }
    let status = rustc.status().expect("Cargo's rustc starts");
    assert!(status.success(), "the simulator's library did not compile");
    println!("cargo::rustc-cfg=embedded");
}
