//! Adds the helpers from clang's compiler-rt that host code calls, such as `__truncsfbf2`.
//!
//! `hipcc` links that library, but rustc links GCC's, which may be older than clang. The helpers go
//! into our own archive, so they reach dependent crates and prebuilt packs too.

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::{SortedSet, files};

use crate::object::archive::{self, Member};
use crate::object::elf::{Binding, Object};
use crate::session::Session;

/// Common reserved names that belong to other libraries. Most builds call no others, and so need
/// not ask clang for its library.
const OTHER_LIBRARIES: [&str; 10] = [
    "__hip",
    "__cxa_",
    "__gxx_",
    "__dso_",
    "__dynamic_cast",
    "__libc_",
    "__tls_",
    "__errno_",
    "__assert_",
    "__st",
];

/// The conversions between number types, which are the helpers that GCC's library may lack.
const CONVERSIONS: [&str; 4] = ["__trunc", "__extend", "__fix", "__float"];

pub fn add_builtins(session: &mut Session, rocm: &Rocm, members: &mut Vec<Member>) -> Result<()> {
    let mut wanted = SortedSet::new();
    for member in members.iter() {
        add_calls(member, &mut wanted);
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let (path, mut helpers) = runtime_library(session, rocm, "compiler-rt")?;
    if helpers.is_empty() {
        return warn_if_needed(session, rocm, path.as_str(), members, &wanted);
    }
    // Helpers call each other, so the search goes on until a round adds nothing.
    let mut count = 0;
    while count != members.len() {
        count = members.len();
        for mut helper in std::mem::take(&mut helpers) {
            let mut object = Object::parse(&helper.bytes)?;
            if !object.defined().iter().any(|name| wanted.contains(*name)) {
                helpers.push(helper);
                continue;
            }
            // The archive is linked whole, and another library may bring the same helper.
            for name in object.strongly_defined() {
                object.hide(&name, Binding::Weak);
            }
            helper.bytes = object.finish();
            add_calls(&helper, &mut wanted);
            members.push(helper);
        }
    }
    Ok(())
}

/// Adds the undefined symbols of a member that may be helpers.
fn add_calls(member: &Member, calls: &mut SortedSet<String>) {
    // A foreign archive may hold files that are not objects.
    let Ok(object) = Object::parse(&member.bytes) else {
        return;
    };
    for name in object.undefined() {
        if name.starts_with("__") && !OTHER_LIBRARIES.iter().any(|other| name.starts_with(other)) {
            calls.insert(name.to_owned());
        }
    }
}

/// The path of clang's `compiler-rt` or `libgcc`, and its members, or none if it is not installed.
fn runtime_library(
    session: &Session,
    rocm: &Rocm,
    name: &str,
) -> Result<(Utf8PathBuf, Vec<Member>)> {
    let config = session.config;
    let path = rocm.runtime_library(name, &config.target)?;
    let mut members = None;
    if path.is_absolute() {
        config.env.watch(&path);
        if path.is_file() {
            members = archive::read(&files::read(&path)?)?;
        }
    }
    Ok((path, members.unwrap_or_default()))
}

/// Not an error: the program's own link may have a newer libgcc than clang found.
fn warn_if_needed(
    session: &mut Session,
    rocm: &Rocm,
    compiler_rt: &str,
    members: &[Member],
    wanted: &[String],
) -> Result<()> {
    let mut missing = wanted.to_vec();
    missing.retain(|name| CONVERSIONS.iter().any(|start| name.starts_with(start)));
    if missing.is_empty() {
        return Ok(());
    }
    for member in runtime_library(session, rocm, "libgcc")?
        .1
        .iter()
        .chain(members)
    {
        if let Ok(object) = Object::parse(&member.bytes) {
            let defined = object.defined();
            missing.retain(|name| !defined.contains(&name.as_str()));
        }
    }
    if !missing.is_empty() {
        session.warnings.add(&format!(
            "host code calls `{}`, which GCC's libgcc lacks, and clang's `{compiler_rt}` is missing: \
             if the link fails, install this clang's compiler-rt, on Debian and Ubuntu `libclang-rt-N-dev`",
            missing.join("`, `")
        ));
    }
    Ok(())
}
