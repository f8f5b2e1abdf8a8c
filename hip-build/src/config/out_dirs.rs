//! Finds what is around our `OUT_DIR` in Cargo's target folder.
//!
//! An `OUT_DIR` is `build/PACKAGE-HASH/out`, or in Cargo's newer layout `build/PACKAGE/HASH/out`.
//! Cargo promises neither, so a wrong guess must never make a wrong program.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::files;

/// An `OUT_DIR`, and then the others of its package and profile. Cargo has one for `build`, for
/// `check`, for `clippy` and for each set of features.
pub fn with_twins(out_dir: &Utf8Path, package: &str) -> Vec<Utf8PathBuf> {
    let mut found = vec![out_dir.to_owned()];
    let Some(units) = out_dir.ancestors().nth(2) else {
        return found;
    };
    for name in files::names_in(units) {
        let twin = units.join(&name).join("out");
        if twin != out_dir && package_of(&twin) == Some(package) {
            found.push(twin);
        }
    }
    found
}

/// The `OUT_DIR` in our target folder that a path or a flag leads into, with its package.
pub fn mentioned_in<'a>(word: &'a str, own: &Utf8Path) -> Option<(&'a str, &'a Utf8Path)> {
    let build = build_folder(own)?;
    let path = Utf8Path::new(&word[word.find(build.as_str())?..]);
    let depth = own.components().count();
    let out_dir =
        (path.ancestors()).find(|it| it.components().count() == depth && it.ends_with("out"))?;
    Some((package_of(out_dir)?, out_dir))
}

/// A folder of ours beside `OUT_DIR`, in the one that Cargo keeps for this run of the script.
///
/// It is for symbolic links, which sandboxes refuse in `OUT_DIR` and which a copy of it would follow.
/// Only Cargo has a use for them, so with another build system's `OUT_DIR` there is none.
pub fn folder_for_links(out_dir: &Utf8Path) -> Option<Utf8PathBuf> {
    build_folder(out_dir).filter(|_| out_dir.ends_with("out"))?;
    let folder = out_dir.with_file_name("hip-build-links");
    files::create_dir(&folder).ok().map(|()| folder)
}

/// When Cargo started this run of the script. It reruns for any watched file that is newer.
pub fn script_start(out_dir: &Utf8Path) -> Option<SystemTime> {
    let mut stamps = ["invoked.timestamp", "run/invoked.timestamp"].into_iter();
    stamps.find_map(|name| {
        out_dir
            .with_file_name(name)
            .metadata()
            .ok()?
            .modified()
            .ok()
    })
}

fn build_folder(out_dir: &Utf8Path) -> Option<&Utf8Path> {
    let mut candidates = out_dir.ancestors().skip(2).take(2);
    candidates.find(|it| it.ends_with("build"))
}

fn package_of(out_dir: &Utf8Path) -> Option<&str> {
    let unit = out_dir.parent()?;
    match unit.file_name()?.rsplit_once('-') {
        Some((package, _hash)) => Some(package),
        None => unit.parent()?.file_name(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn out_dirs_are_found_in_both_of_cargos_layouts() {
        for units in [
            ["my-app-2", "my-app-1", "my-app-sys-3"],
            ["my-app/2", "my-app/1", "other/3"],
        ] {
            let build = tempfile::tempdir().unwrap();
            let build = Utf8Path::from_path(build.path()).unwrap().join("build");
            let out_dirs = units.map(|unit| build.join(unit).join("out"));
            out_dirs.iter().try_for_each(files::create_dir).unwrap();
            assert_eq!(with_twins(&out_dirs[0], "my-app"), out_dirs[..2]);
            let flag = format!("-I{}/include", out_dirs[1]);
            let found = mentioned_in(&flag, &out_dirs[2]);
            assert_eq!(found, Some(("my-app", out_dirs[1].as_path())));
        }
    }
}
