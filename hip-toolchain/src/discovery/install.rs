//! The search for the root folder of a HIP install.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::chosen::Chosen;
use super::version::{Version, hip_version};
use crate::error::{Error, Result};
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{CollectVec, PushAll, files, sort_by};

/// Returns candidates for the root of an install, best first.
type Source = fn(&Env) -> Vec<Chosen>;

/// The search order when no variable names the install.
const SOURCES: [Source; 6] = [
    |env| around_compiler(env, "HIPCXX"),
    |env| around_compiler(env, "HIP_CLANG_PATH"),
    |_| in_opt(),
    around_hipcc,
    |env| python_sdk(env).map_or(Vec::new(), |root| vec![root]),
    |_| vec![Chosen::new("/usr", "the distribution's packages")],
];

/// Returns the first result of `inspect` over the candidate roots, in search order.
///
/// If a variable names the install, only folders of that install are candidates. Later sources are
/// not consulted once there is a result, so their variables are not watched and no program is run.
pub(super) fn search<T>(env: &Env, inspect: &dyn Fn(Chosen) -> Option<T>) -> Option<T> {
    let sources: &[Source] = match named(env) {
        Some(_) => &[in_named_folder],
        None => &SOURCES,
    };
    for source in sources {
        for root in source(env) {
            if let Some(found) = inspect(root) {
                return Some(found);
            }
        }
    }
    None
}

fn in_named_folder(env: &Env) -> Vec<Chosen> {
    let Some((variable, root)) = named(env) else {
        return Vec::new();
    };
    let mut roots = with_therock_cores(root);
    // Set-ups for ROCm 5 export `HIP_PATH=$ROCM_PATH/hip`, a folder that ROCm 6 dropped.
    if let (Some(parent), true) = (root.parent(), root.ends_with("hip")) {
        roots.push(parent.to_owned());
    }
    with_reason(&roots, &format!("from `{variable}`"))
}

fn around_compiler(env: &Env, variable: &str) -> Vec<Chosen> {
    let Some((_, value)) = env.get_for_target(variable) else {
        return Vec::new();
    };
    let path = env.find_program(value).unwrap_or(value.into());
    with_reason(&prefixes(&path), &format!("around `{variable}`"))
}

fn in_opt() -> Vec<Chosen> {
    let mut roots = with_therock_cores("/opt/rocm".into());
    for root in numbered("/opt".into(), "rocm-") {
        roots.append(&mut with_therock_cores(&root));
    }
    with_reason(&roots, "the usual place of ROCm")
}

fn around_hipcc(env: &Env) -> Vec<Chosen> {
    let mut roots = env
        .find_program("hipcc")
        .map_or(Vec::new(), |hipcc| prefixes(&hipcc));
    // The distribution's packages are a source of their own, which comes last.
    roots.retain(|root| root != "/usr");
    with_reason(&roots, "around the `hipcc` on `PATH`")
}

/// Returns the first install that has HIP's headers, and their version.
pub(super) fn with_headers(env: &Env) -> Result<(Chosen, Version)> {
    let found = search(env, &|root| {
        let version = hip_version(env, &root.path.join("include"))?;
        Some((root, version))
    });
    found.ok_or_else(|| match named(env) {
        Some((variable, root)) => Error::toolchain(format!(
            "`{variable}` is set to `{root}`, which is no HIP install: it has no include/hip/hip_version.h"
        ))
        .help("set it to the install's absolute root, such as /opt/rocm, or unset it to search the usual places")
        .help("if only the runtime is there, add HIP's development package"),
        None => Error::toolchain("no HIP toolchain was found in /opt/rocm, on `PATH` or in /usr")
            .help("on Debian or Ubuntu, install one with `sudo apt install hipcc libamdhip64-dev rocm-device-libs`")
            .help("on Fedora: `sudo dnf install rocm-hip-devel`; on Arch: `sudo pacman -S hip-runtime-amd`")
            .help("for AMD's own packages see https://rocm.docs.amd.com; for an install elsewhere, set `ROCM_PATH`"),
    })
}

/// Returns the first variable that names an install, and its value.
fn named(env: &Env) -> Option<(&'static str, &Utf8Path)> {
    ["ROCM_PATH", "HIP_PATH", "ROCM_HOME"]
        .into_iter()
        .find_map(|variable| Some((variable, Utf8Path::new(env.get(variable)?))))
}

/// Keeps the absolute paths among `roots`, normalised.
fn with_reason(roots: &[Utf8PathBuf], why: &str) -> Vec<Chosen> {
    let mut chosen = Vec::new();
    for root in roots {
        if root.is_absolute() {
            chosen.push(Chosen::new(root.components().collect::<Utf8PathBuf>(), why));
        }
    }
    chosen
}

/// Returns `root`, and the folders in it where installs from TheRock have ROCm itself.
fn with_therock_cores(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut roots = vec![root.to_owned(), root.join("core")];
    roots.push_all(numbered(root, "core-"));
    roots
}

/// Returns the parent folders of a tool that could be an install's root, nearest first, both before
/// and after resolving symbolic links.
fn prefixes(tool: &Utf8Path) -> Vec<Utf8PathBuf> {
    const MAX_DEPTH: usize = 5;
    let real = tool.canonicalize_utf8().ok();
    let mut folders = Vec::new();
    for mut path in [Some(tool), real.as_deref()] {
        for _ in 0..MAX_DEPTH {
            path = path.and_then(Utf8Path::parent);
            match path {
                // An install elsewhere may link to a clang in /usr, which does not make /usr the install.
                Some(folder) if folder == "/usr" && !tool.starts_with("/usr") => {}
                Some(folder) if folder.parent().is_some() => folders.push(folder.to_owned()),
                _ => {}
            }
        }
    }
    folders
}

/// Asks the `rocm-sdk` command of ROCm's Python packages for its root.
fn python_sdk(env: &Env) -> Option<Chosen> {
    let command = Invocation::new(env.find_program("rocm-sdk")?).args(["path", "--root"]);
    let output = command.run_for(Duration::from_secs(60)).ok()??;
    let root = output
        .stdout
        .lines()
        .last()
        .filter(|_| output.status.success())?;
    Some(Chosen::new(root.trim(), "from `rocm-sdk path --root`"))
}

/// Returns the entries of `folder` whose name is `prefix` followed by a version, newest first.
pub(super) fn numbered(folder: &Utf8Path, prefix: &str) -> Vec<Utf8PathBuf> {
    let version = |name: &str| -> Option<Vec<u32>> {
        name.strip_prefix(prefix)?
            .split('.')
            .map(|part| part.parse().ok())
            .collect()
    };
    let mut names = files::names_in(folder);
    names.retain(|name| version(name).is_some());
    sort_by(&mut names, &|a, b| version(b).cmp(&version(a)));
    names.iter().map(|name| folder.join(name)).collect_vec()
}
