//! Scratch Cargo projects, built by the real Cargo.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Linker, Outcome, Ran, Run, Toolchain, files_under, places, seed};

/// A Cargo workspace in a folder of its own, which is kept if the test fails.
///
/// Paths are relative to the workspace's root; `../name` is scratch space outside it.
pub struct Project {
    scratch: TempDir,
    root: PathBuf,
    toolchain: Toolchain,
    variables: BTreeMap<String, Option<OsString>>,
}

impl Project {
    /// The binary crate `app`, whose build script compiles `kernels/` as the library `kernels` for
    /// the toolchain's [usual arch](Toolchain::arch).
    pub fn new(toolchain: Toolchain) -> Self {
        Self::in_folder(toolchain, "app")
    }

    /// As [`Project::new`], in a folder of this name.
    pub fn in_folder(toolchain: Toolchain, folder: &str) -> Self {
        let project = Self::bare(toolchain, folder);
        project.manifest("");
        project.build_script(r#"Build::new().dir("kernels").compile("kernels");"#);
        project.write("src/main.rs", "fn main() {}\n");
        project
    }

    /// As [`Project::new`], overlaid with a folder of `tests/fixtures`.
    pub fn fixture(toolchain: Toolchain, name: &str) -> Self {
        let project = Self::new(toolchain);
        project.copy_in(places::fixture(name), "");
        project
    }

    /// A folder with nothing in it but the checkout's `Cargo.lock`. A manifest written there needs a
    /// `[workspace]` table, since the folder is inside the checkout.
    pub fn bare(toolchain: Toolchain, folder: &str) -> Self {
        let scratch = places::scratch_folder();
        let root = scratch.path().join(folder);
        fs::create_dir_all(&root).unwrap();
        copy_lock_file(&root);
        Self {
            scratch,
            root,
            toolchain,
            variables: BTreeMap::new(),
        }
    }

    /// The same files and variables in another folder, with nothing built.
    pub fn checkout(&self) -> Self {
        let mut other = Self::bare(self.toolchain, "another/checkout");
        other.variables.clone_from(&self.variables);
        other.copy_in(&self.root, "");
        other
    }

    /// Shares one `HIP_BUILD_CACHE` with other tests, to save on precompiled headers. Not for tests
    /// that look at which jobs ran.
    #[must_use]
    pub fn with_shared_cache(mut self) -> Self {
        self.env("HIP_BUILD_CACHE", seed::shared_cache());
        // A header that is there already pays even for one file.
        self.env("HIP_BUILD_FORCE_PCH", "1");
        self
    }

    /// Gives the root package hip-launch and hip-build's feature `bindings`, and has its script use it.
    #[must_use]
    pub fn with_bindings(self) -> Self {
        self.write("Cargo.toml", with_bindings(&self.read("Cargo.toml")));
        self.build_script(r#"Build::new().dir("kernels").bindings(true).compile("kernels");"#);
        self
    }

    /// The toolchain that it is built with.
    pub fn toolchain(&self) -> Toolchain {
        self.toolchain
    }

    /// The folder of the root manifest.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The absolute form of a path.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        match path.as_ref().strip_prefix("..") {
            Ok(outside) => self.scratch.path().join(outside),
            Err(_) => self.root.join(path),
        }
    }

    /// Sets a variable for all later commands.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables
            .insert(name.into(), Some(value.as_ref().into()));
        self
    }

    /// Removes a variable, one of the toolchain's too, from all later commands.
    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.insert(name.into(), None);
        self
    }

    /// Writes the root manifest. `more` follows the keys of `[package]`, and may open further
    /// tables. The workspace's table names the usual arch, so any other source overrides it.
    pub fn manifest(&self, more: &str) -> &Self {
        let arch = self.toolchain.arch();
        let more = format!("{more}\n[workspace.metadata.hip]\narchs = [\"{arch}\"]\n");
        self.write("Cargo.toml", manifest("app", &more))
    }

    /// Writes `build.rs`, with `statements` as its `main` and `hip_build::Build` in scope.
    pub fn build_script(&self, statements: &str) -> &Self {
        self.write("build.rs", build_script(statements))
    }

    /// Adds an empty library crate in the folder `name`, with arguments as for
    /// [`manifest`](Self::manifest) and [`build_script`](Self::build_script). It joins the workspace
    /// once a member depends on it.
    pub fn member(&self, name: &str, more_manifest: &str, statements: &str) -> &Self {
        self.write(format!("{name}/Cargo.toml"), manifest(name, more_manifest))
            .write(format!("{name}/build.rs"), build_script(statements))
            .write(format!("{name}/src/lib.rs"), "")
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        places::write(&self.path(path), content);
        self
    }

    /// Writes a source file that starts by including the HIP runtime's header.
    pub fn hip(&self, path: impl AsRef<Path>, code: &str) -> &Self {
        self.write(path, format!("#include <hip/hip_runtime.h>\n{code}\n"))
    }

    /// Writes an executable shell script, and returns its absolute path.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.path(path);
        places::write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Reads a text file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Adds a line to a file.
    pub fn append(&self, path: &str, line: &str) -> &Self {
        self.write(path, format!("{}{line}\n", self.read(path)))
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "no `{old}` in {path}");
        self.write(path, text.replace(old, new))
    }

    /// Gives a file a new time and leaves its content.
    pub fn touch(&self, path: &str) -> &Self {
        self.write(path, fs::read(self.path(path)).unwrap())
    }

    /// Moves a file or folder.
    pub fn rename(&self, from: &str, to: &str) -> &Self {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    /// Deletes a file or folder. Deleting `target` is `cargo clean`, except that hip-build itself
    /// is not compiled again.
    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        let path = self.path(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
        self
    }

    /// Copies a folder's files, but for its `target`, into `to`. In manifests, `@HIP_BUILD@` becomes
    /// the path of hip-build.
    pub fn copy_in(&self, from: impl AsRef<Path>, to: &str) -> &Self {
        let from = from.as_ref();
        assert!(from.is_dir(), "{} is no folder", from.display());
        for file in files_under(from) {
            let relative = file.strip_prefix(from).unwrap();
            if relative.starts_with("target") {
                continue;
            }
            let mut content = fs::read(&file).unwrap();
            if relative.ends_with("Cargo.toml") {
                let text = String::from_utf8(content).unwrap();
                content = text.replace("@HIP_BUILD@", &hip_build_path()).into();
            }
            self.write(Path::new(to).join(relative), content);
        }
        self
    }

    /// A command in the project's folder, with its toolchain and variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.toolchain.command(program);
        command.current_dir(&self.root);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// A Cargo command that finds hip-build compiled. `RUSTFLAGS` would undo that.
    pub fn cargo_command(&self, arguments: &[&str]) -> Command {
        self.seed_for(arguments);
        let mut cargo = self.command(env!("CARGO"));
        cargo.args(arguments);
        cargo
    }

    /// The command `cargo hip ARGUMENTS`.
    pub fn cargo_hip_command(&self, arguments: &[&str]) -> Command {
        if self.path("Cargo.toml").exists() {
            self.seed_for(arguments);
        }
        let mut cargo_hip = self.command(crate::cargo_hip());
        cargo_hip
            .env("CARGO", env!("CARGO"))
            .arg("hip")
            .args(arguments);
        cargo_hip
    }

    /// Runs `cargo hip ARGUMENTS`, whatever its exit status.
    pub fn cargo_hip(&self, arguments: &[&str]) -> Ran {
        self.cargo_hip_command(arguments).try_run()
    }

    /// Runs a Cargo command that builds, such as `["test", "--no-run"]`, whatever its exit status.
    pub fn try_cargo(&self, arguments: &[&str]) -> Outcome {
        let (verb, rest) = arguments.split_at(1);
        let cargo = self.cargo_command(&[verb, &Outcome::CARGO_FLAGS, rest].concat());
        Outcome::of(cargo, self.toolchain, &self.path("target"))
    }

    /// As [`try_cargo`](Self::try_cargo), and it must succeed.
    #[track_caller]
    pub fn cargo(&self, arguments: &[&str]) -> Outcome {
        let outcome = self.try_cargo(arguments);
        assert!(outcome.status.success(), "{}", *outcome);
        outcome
    }

    /// Runs `cargo build`, which must succeed.
    #[track_caller]
    pub fn build(&self) -> Outcome {
        self.cargo(&["build"])
    }

    /// Runs `cargo build`, which must fail without a panic.
    #[track_caller]
    pub fn build_error(&self) -> Outcome {
        let outcome = self.try_cargo(&["build"]);
        Ran::clone(&outcome).failed();
        outcome
    }

    /// Builds the root package's binary with that host linker, and checks that it was used.
    #[track_caller]
    pub fn build_with_linker(&self, linker: Linker) -> Outcome {
        let outcome = self.cargo(&[&["rustc", "--"], linker.rustc_flags()].concat());
        assert_eq!(Linker::of(&outcome.executable()), linker);
        outcome
    }

    /// Checks that `build` left the archive that a first `cargo build` leaves in another folder, with
    /// no shared cache and no launcher.
    #[track_caller]
    pub fn assert_as_clean(&self, build: &Outcome) {
        let mut clean = self.checkout();
        clean
            .unset("HIP_BUILD_CACHE")
            .env("HIP_BUILD_LAUNCHER", "none");
        assert!(
            build.archive() == clean.build().archive(),
            "a clean build gives another archive than the one that ran {:#?}",
            build.all_jobs()
        );
    }

    fn seed_for(&self, arguments: &[&str]) {
        let is_release = |word: &&str| ["--release", "-r", "bench"].contains(word);
        seed::plant(
            &self.root,
            &self.path("target"),
            arguments.iter().any(is_release),
        );
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.scratch.disable_cleanup(true);
            eprintln!("kept {}", self.root.display());
        }
    }
}

pub(crate) fn manifest(name: &str, more: &str) -> String {
    format!(
        "[build-dependencies.hip-build]\npath = {:?}\n\n\
         [package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{more}\n",
        hip_build_path()
    )
}

/// Takes what [`manifest`] has returned.
pub(crate) fn with_bindings(manifest: &str) -> String {
    let launch = places::repository().join("hip-launch");
    let features = manifest.replacen('\n', "\nfeatures = [\"bindings\"]\n", 1);
    format!("{features}\n[dependencies.hip-launch]\npath = {launch:?}\n")
}

/// Pins the versions that the checkout has downloaded.
pub(crate) fn copy_lock_file(folder: &Path) {
    fs::copy(
        places::repository().join("Cargo.lock"),
        folder.join("Cargo.lock"),
    )
    .unwrap();
}

/// `HIP_TEST_HIP_BUILD` names another version's folder, to see whether a test fails there.
fn hip_build_path() -> String {
    std::env::var("HIP_TEST_HIP_BUILD")
        .unwrap_or_else(|_| places::repository().join("hip-build").display().to_string())
}

fn build_script(statements: &str) -> String {
    format!("#[allow(unused_imports)]\nuse hip_build::*;\n\nfn main() {{\n{statements}\n}}\n")
}
