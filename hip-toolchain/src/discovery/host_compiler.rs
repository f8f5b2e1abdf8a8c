//! The host's C++ compiler and its flags, as the `cc` crate reads them from `CXX` and `CXXFLAGS`.
//!
//! `cc` reads the process's environment and would print its own `rerun-if` lines. Here it prints
//! nothing, and the variables are recorded in [`Env`] like all others.

use super::chosen::Chosen;
use crate::error::{Error, ErrorKind, Result};
use crate::support::env::Env;
use crate::target::Target;

/// Variables other than `CXX` that change which compiler `cc` picks.
const OTHER_VARIABLES: [&str; 3] = ["CROSS_COMPILE", "RUSTC_LINKER", "CC_KNOWN_WRAPPER_CUSTOM"];

/// Returns whether `cc` reads the variable `name` on behalf of this module.
pub fn reads_variable(name: &str) -> bool {
    let prefixes = ["CXX", "HOST_CXX", "TARGET_CXX"];
    prefixes.iter().any(|prefix| name.starts_with(prefix)) || OTHER_VARIABLES.contains(&name)
}

/// Finds the compiler for nvcc's host code, without any launcher or flags that `CXX` also holds.
pub(super) fn find(env: &Env, target: &Target) -> Result<Chosen> {
    let reason = match env.get_for_target("CXX") {
        Some((variable, _)) => format!("from `{variable}`"),
        None if target.is_cross => "GCC for the target".to_owned(),
        // `cc` would take `c++`, which may be a clang that nvcc refuses. nvcc's own default is GCC.
        None => match env.find_program("g++") {
            Some(path) => return Ok(Chosen::new(path, "on `PATH`")),
            None => "on `PATH`".to_owned(),
        },
    };
    for name in OTHER_VARIABLES {
        env.get(name);
    }
    let tool = quiet_build(target).try_get_compiler().map_err(cc_error)?;
    let name = tool.path().to_string_lossy();
    let path = env.find_program(&name).ok_or_else(|| {
        Error::toolchain(format!(
            "nvcc needs a host C++ compiler, and `{name}` was not found"
        ))
        .help("install it, or name another in `CXX`")
    })?;
    Ok(Chosen::new(path, reason))
}

/// Returns the flags of `CXXFLAGS` and of all its per-target forms, the most specific form last.
pub fn flags(env: &Env, target: &Target) -> Result<Vec<String>> {
    // `cc` returns one list with flags from other sources too, so markers go around the wanted ones.
    const MARKER: &str = "--hip-build-marker";
    let mut is_set = false;
    for name in env.target_forms("CXXFLAGS") {
        // `cc` would silently drop whatever follows an unclosed quote, which is an error here.
        is_set |= !env.get_words(&name)?.is_empty();
    }
    // `cc` runs the host compiler once to learn its family, which most builds can skip.
    if !is_set {
        return Ok(Vec::new());
    }
    let mut build = quiet_build(target);
    build.shell_escaped_flags(true).flag(MARKER);
    build
        .try_flags_from_environment("CXXFLAGS")
        .map_err(cc_error)?;
    let tool = build.flag(MARKER).try_get_compiler().map_err(cc_error)?;
    let mut flags = Vec::new();
    for flag in tool
        .args()
        .split(|flag| flag == MARKER)
        .nth(1)
        .unwrap_or_default()
    {
        flags.push(flag.to_string_lossy().into_owned());
    }
    Ok(flags)
}

/// Returns a C++ build that prints nothing, adds no flags, and also works outside a build script.
fn quiet_build(target: &Target) -> cc::Build {
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .target(&target.triple)
        .host(&target.host_triple)
        .opt_level(0)
        .no_default_flags(true)
        .inherit_rustflags(false)
        .cargo_metadata(false)
        .cargo_warnings(false)
        .cargo_debug(false)
        .emit_rerun_if_env_changed(false);
    build
}

fn cc_error(cause: cc::Error) -> Error {
    Error::new(
        ErrorKind::Toolchain,
        format!("cannot work out the host's C++ compiler: {cause}"),
    )
    .help("check `CXX` and `CXXFLAGS`")
}
