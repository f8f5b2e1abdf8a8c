//! Compiles hip-build once, and gives every scratch project a copy of the result.
//!
//! A target folder can be moved, and a path dependency outside the workspace has the same
//! fingerprint in every project. So each project gets a target folder of its own for the price of
//! some hard links, and no test waits for another's Cargo.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::{Run, command, files_under, places, project};

/// Larger files are compiler outputs, which Cargo replaces and never writes into.
const LINKED_FROM_BYTES: u64 = 64 * 1024;

/// The cache of the projects that ask for one. It is emptied whenever hip-build changes.
pub(crate) fn shared_cache() -> PathBuf {
    places::state_folder("cache")
}

/// Spares a crate that no [`Project`](crate::Project) made from compiling hip-build.
pub fn seed_folder(package: &Path) {
    project::copy_lock_file(package);
    for is_release in [false, true] {
        plant(package, &package.join("target"), is_release);
    }
}

/// Fills `target/debug` or `target/release` with hip-build and its dependencies, unless it exists.
/// The features are those that the manifest in `package` asks for.
pub(crate) fn plant(package: &Path, target: &Path, is_release: bool) {
    let profile = if is_release { "release" } else { "debug" };
    if target.join(profile).exists() {
        return;
    }
    let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap_or_default();
    let has_bindings = manifest.contains("\"bindings\"");
    let features = if has_bindings { "-bindings" } else { "" };
    let seed = places::state_folder(&format!("seed-{profile}{features}"));
    let _lock = places::lock(&seed);
    refresh_once(&seed, is_release, has_bindings);
    let grown = seed.join("target");
    for file in files_under(&grown) {
        let relative = file.strip_prefix(&grown).unwrap();
        let name = relative.to_string_lossy();
        // A shared `.cargo-lock` would make the projects wait for each other.
        if !name.contains("seed") && !name.ends_with("-lock") {
            duplicate(&file, &target.join(relative));
        }
    }
}

fn refresh_once(seed: &Path, is_release: bool, has_bindings: bool) {
    static FRESH: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    if FRESH.lock().unwrap().iter().any(|it| it == seed) {
        return;
    }
    let mut manifest = project::manifest("seed", "[workspace]");
    if has_bindings {
        manifest = project::with_bindings(&manifest);
    }
    places::write(&seed.join("Cargo.toml"), manifest);
    places::write(&seed.join("build.rs"), "fn main() {}");
    places::write(&seed.join("src/lib.rs"), "");
    project::copy_lock_file(seed);
    let built = command(env!("CARGO"))
        .arg("build")
        .args(is_release.then_some("--release"))
        .current_dir(seed)
        .run();
    if !is_release && !has_bindings && built.stderr.contains("Compiling hip-build") {
        fs::remove_dir_all(shared_cache()).ok();
    }
    FRESH.lock().unwrap().push(seed.to_owned());
}

/// Cargo compares modification times, so a copy has to keep them.
fn duplicate(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    let metadata = fs::metadata(from).unwrap();
    if metadata.len() >= LINKED_FROM_BYTES && fs::hard_link(from, to).is_ok() {
        return;
    }
    fs::copy(from, to).unwrap();
    let copy = File::open(to).unwrap();
    copy.set_modified(metadata.modified().unwrap()).unwrap();
}
