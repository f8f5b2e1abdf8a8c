//! The search for the root folder of a HIP install.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::chosen::Chosen;
use super::version::{Version, hip_version};
use crate::error::{Error, Result};
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{files, sort_by};

/// Returns the candidate roots in search order. If a variable names the install, only folders of
/// that install are candidates.
pub fn installs(env: &Env) -> Box<dyn Iterator<Item = Chosen> + '_> {
    if let Some((variable, root)) = named(env) {
        let mut roots = with_therock_cores(root);
        // Set-ups for ROCm 5 export `HIP_PATH=$ROCM_PATH/hip`, a folder that ROCm 6 dropped.
        roots.extend(
            root.parent()
                .filter(|_| root.ends_with("hip"))
                .map(Utf8Path::to_owned),
        );
        return Box::new(with_reason(roots, format!("from `{variable}`")));
    }
    let around_compiler = ["HIPCXX", "HIP_CLANG_PATH"]
        .into_iter()
        .flat_map(|variable| {
            let path = env
                .get_for_target(variable)
                .map(|(_, value)| env.find_program(value).unwrap_or(value.into()));
            with_reason(
                path.as_deref().map(prefixes).unwrap_or_default(),
                format!("around `{variable}`"),
            )
        });
    let usual = std::iter::once("/opt/rocm".into())
        .chain(std::iter::once_with(|| numbered("/opt".into(), "rocm-")).flatten())
        .flat_map(|root| {
            with_reason(
                with_therock_cores(&root),
                "the usual place of ROCm".to_owned(),
            )
        });
    let on_path = std::iter::once_with(|| {
        let roots = env.find_program("hipcc").as_deref().map(prefixes);
        // The distribution's packages come last.
        let roots = roots.into_iter().flatten().filter(|root| root != "/usr");
        with_reason(roots.collect(), "around the `hipcc` on `PATH`".to_owned())
    });
    let in_python = std::iter::once_with(|| python_sdk(env));
    let system = Chosen::new("/usr", "the distribution's packages");
    Box::new(
        around_compiler
            .chain(usual)
            .chain(on_path.flatten())
            .chain(in_python.flatten())
            .chain([system]),
    )
}

/// Returns the first install that has HIP's headers, and their version.
pub(super) fn with_headers(env: &Env) -> Result<(Chosen, Version)> {
    let found = installs(env).find_map(|root| {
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

fn with_reason(roots: Vec<Utf8PathBuf>, why: String) -> impl Iterator<Item = Chosen> {
    (roots.into_iter())
        .filter(|root| root.is_absolute())
        .map(move |root| Chosen::new(root.components().collect::<Utf8PathBuf>(), why.clone()))
}

/// Returns `root`, and the folders in it where installs from TheRock have ROCm itself.
fn with_therock_cores(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut roots = vec![root.to_owned(), root.join("core")];
    roots.extend(numbered(root, "core-"));
    roots
}

/// Returns the parent folders of a tool that could be an install's root, nearest first, both before
/// and after resolving symbolic links.
fn prefixes(tool: &Utf8Path) -> Vec<Utf8PathBuf> {
    const MAX_DEPTH: usize = 5;
    let real = tool.canonicalize_utf8().ok();
    let spellings = [Some(tool), real.as_deref()].into_iter().flatten();
    let mut above: Vec<_> = spellings
        .flat_map(|path| path.ancestors().skip(1).take(MAX_DEPTH))
        .collect();
    // An install elsewhere may link to a clang in /usr, which does not make /usr the install.
    above.retain(|folder| *folder != "/usr" || tool.starts_with("/usr"));
    above
        .into_iter()
        .filter(|folder| folder.parent().is_some())
        .map(Utf8Path::to_owned)
        .collect()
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
    names.iter().map(|name| folder.join(name)).collect()
}
