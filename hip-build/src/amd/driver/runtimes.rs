//! The libraries that sanitizers, coverage and OpenMP need in the host link, which rustc runs.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::{PushAll, files, os};
use hip_toolchain::{IoContext, Result};

use super::dry_run::DryRun;
use crate::config::{Config, Packs};
use crate::object::archive::{self, Member};
use crate::object::elf::{NewObject, Object};
use crate::session::Session;

/// How the front end's options begin that make code call a runtime.
const OPTIONS: [&str; 7] = [
    "-fsanitize=",
    "-fopenmp",
    "-fprofile-instrument=",
    "-fprofile-arcs",
    "-coverage-data-file",
    "-fxray-instrument",
    "-fmemory-profile",
];

/// Those that every program is linked with, by rustc or by hip-build.
const USUAL: &str = "amdhip64 c c++ dl gcc gcc_eh gcc_s m pthread rt stdc++ unwind";

/// Asks the driver how it would link the objects of the host passes, if they call a runtime.
pub fn find(session: &mut Session, hosts: &[&DryRun]) -> Result<()> {
    let config = session.config;
    let calls_runtime = |arg: &String| OPTIONS.iter().any(|option| arg.starts_with(option));
    let (mut link, mut given) = (Vec::new(), Vec::new());
    for host in hosts {
        if host.front_end(None)?.args.iter().any(calls_runtime) {
            let dry_run = DryRun::of(host.clang.clone(), &[], &[])?;
            link.extend_from_slice(dry_run.last().map_or(&[][..], |command| &command.args));
            given.extend_from_slice(&host.clang.args);
        }
    }
    if given.is_empty() {
        return Ok(());
    }
    let folder = config.work_dir().join("host-runtimes");
    let _ = std::fs::remove_dir_all(&folder);
    files::create_dir(&folder)?;
    let runtimes = &mut session.host_runtimes;
    let mut required = Vec::new();
    for (index, arg) in link.iter().enumerate() {
        let file_name = Utf8Path::new(arg).file_name().unwrap_or_default();
        let (name, path, remedy) = if let Some(name) = arg.strip_prefix("-l") {
            if USUAL.split(' ').any(|usual| usual == name) || given.contains(arg) {
                continue;
            }
            let remedy = match name {
                "omp" => {
                    "install this clang's OpenMP runtime, on Debian and Ubuntu `libomp-N-dev`, or remove `-fopenmp`"
                }
                _ => "install it",
            };
            (name, search(&link, name), remedy)
        } else if let (false, Some(name)) = (arg.starts_with('-'), compiler_rt_name(file_name)) {
            if name.starts_with("clang_rt.builtins") || rustc_brings(config, name) {
                continue;
            }
            let remedy = "install this clang's compiler-rt, on Debian and Ubuntu `libclang-rt-N-dev`, \
                          or remove the flags for sanitizers and coverage";
            (name, Utf8PathBuf::from(arg), remedy)
        } else {
            continue;
        };
        if runtimes.libraries.iter().any(|known| known == name) {
            continue;
        }
        if path.is_absolute() {
            config.env.watch(&path);
        }
        // Not an error, since the crate may link a runtime of its own choice.
        let Ok(real) = path.canonicalize_utf8() else {
            session.warnings.add(&format!(
                "the flags make host code need `{path}`, which is missing; if the link fails, {remedy}"
            ));
            continue;
        };
        // A folder of our own keeps the linker from preferring a shared library to the archive beside
        // it. It is also on the loader's path under `cargo run`, where the real file's name counts.
        for file in [&path, &real] {
            let alias = folder.join(file.file_name().unwrap_or_default());
            if !alias.exists() {
                os::symlink(&real, &alias).cannot("create", alias)?;
            }
        }
        runtimes.libraries.push(name.to_owned());
        if name.starts_with("clang_rt.profile") {
            let wanted = link.iter().filter_map(|arg| arg.strip_prefix("-u__"));
            required.push_all(wanted.map(|symbol| format!("__{symbol}")));
        }
        if link[..index]
            .last()
            .is_some_and(|before| before == "--whole-archive")
        {
            take_constructors(&real, &mut required, &mut runtimes.members)?;
        }
    }
    let mut object = NewObject::new(config.target.elf_machine);
    required.iter().for_each(|symbol| object.require(symbol));
    runtimes.members.push(Member {
        name: "runtimes.o".to_owned(),
        bytes: object.finish(),
    });
    runtimes.folder = Some(folder);
    if matches!(config.packs, Packs::Write(_)) && !runtimes.libraries.is_empty() {
        session.warnings.add(&format!(
            "a build from the pack does not link {}: have build.rs print `cargo::rustc-link-lib` for each",
            runtimes.libraries.join(", ")
        ));
    }
    Ok(())
}

/// Clang links a sanitizer's archive whole, which two crates could not both do. So the objects with
/// constructors are asked for by a symbol, or copied if they have none. Those only call the
/// sanitizer's initialisation, which runs once however often it is called.
fn take_constructors(
    path: &Utf8Path,
    required: &mut Vec<String>,
    copies: &mut Vec<Member>,
) -> Result<()> {
    for member in archive::read(&files::read(path)?)?.unwrap_or_default() {
        let object = Object::parse(&member.bytes)?;
        if object.has_constructors() {
            match object.strongly_defined().pop() {
                Some(symbol) => required.push(symbol),
                None => copies.push(member),
            }
        }
    }
    Ok(())
}

fn compiler_rt_name(file_name: &str) -> Option<&str> {
    let stem = (file_name.strip_suffix(".a")).or(file_name.strip_suffix(".so"))?;
    stem.strip_prefix("lib")
        .filter(|name| name.starts_with("clang_rt."))
}

/// Where a link finds a library. For a missing one, where the driver expects it: in its last folder.
fn search(link: &[String], name: &str) -> Utf8PathBuf {
    let mut last = Utf8PathBuf::from(format!("lib{name}.so"));
    for folder in link.iter().filter_map(|arg| arg.strip_prefix("-L")) {
        last = Utf8Path::new(folder).join(format!("lib{name}.so"));
        let candidates = [last.clone(), last.with_extension("a")];
        if let Some(found) = candidates.into_iter().find(|path| path.exists()) {
            return found;
        }
    }
    last
}

/// Whether Rust code is instrumented too. rustc then links its own runtime, and two would clash.
fn rustc_brings(config: &Config, name: &str) -> bool {
    let flags = config
        .env
        .peek("CARGO_ENCODED_RUSTFLAGS")
        .unwrap_or_default();
    match name.starts_with("clang_rt.profile") {
        true => flags.contains("instrument-coverage") || flags.contains("profile-generate"),
        false => config.env.peek("CARGO_CFG_SANITIZE").is_some(),
    }
}
