//! Installs the crates as users do: from a checkout, a git URL and a registry.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hip_tests::{Recording, Registry, Run, Toolchain, command, repository};

use super::terminal::{Terminal, blocks};

/// What the program of a new crate prints once its kernel has run.
const SAXPY_RESULT: &str = "2x + y = [12.0, 24.0, 36.0]";

/// The crates that are published, each after its dependencies.
const CRATES: [&str; 5] = [
    "hip-toolchain",
    "hip-build",
    "hip-launch",
    "hip-sim",
    "cargo-hip",
];

impl Terminal {
    /// Prepares for `cargo install` on a machine with no ROCm, or else for building kernels.
    fn set_installing(&mut self, is_installing: bool) {
        // One target folder for all installs and new crates, so that their dependencies compile once.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installs");
        (self.project)
            .env("CARGO_INSTALL_ROOT", self.home.path())
            .env("CARGO_TARGET_DIR", target)
            .env("HIP_SIM_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        match is_installing {
            true => self.project.env("ROCM_PATH", "/no/rocm/here"),
            false => self.project.unset("ROCM_PATH"),
        };
    }

    /// A git repository with the checkout's files as they are now. From here on, crates come from
    /// `registry`.
    fn clone_checkout(&mut self, registry: &Registry) -> PathBuf {
        forget_earlier_installs();
        // Offline, Cargo will not clone even a local repository.
        (self.project.env("CARGO_HOME", registry.cargo_home())).unset("CARGO_NET_OFFLINE");
        let clone = self.home.path().join("checkout");
        let listing = ["ls-files", "--cached", "--others", "--exclude-standard"];
        for name in command("git")
            .args(listing)
            .current_dir(repository())
            .run()
            .stdout
            .lines()
        {
            if let Ok(bytes) = fs::read(repository().join(name)) {
                self.project.write(clone.join(name), bytes);
            }
        }
        self.folder.clone_from(&clone);
        self.type_in("git init --quiet");
        self.type_in("git add --all");
        self.type_in(
            "git -c user.name=test -c user.email=test@localhost commit --quiet --message=all",
        );
        clone
    }

    /// Packages the crates of the current folder's workspace, and adds them to the registry.
    fn publish(&mut self, registry: &Registry, names: &[&str]) {
        let metadata = self
            .type_in("cargo metadata --format-version=1 --no-deps")
            .unwrap()
            .json();
        let folder = Path::new(metadata["target_directory"].as_str().unwrap()).join("package");
        let mut public = metadata["packages"].as_array().unwrap().clone();
        public.retain(|package| package["publish"].is_null());
        assert_eq!(public.len(), names.len(), "no others may go to crates.io");
        for name in names {
            self.type_in(&format!(
                "cargo package --registry crates-io --no-verify --allow-dirty --package {name}"
            ));
            registry.publish(
                public.iter().find(|it| it["name"] == *name).unwrap(),
                &folder,
            );
        }
    }

    /// Makes a crate with the installed `cargo hip`, and returns its manifest.
    fn start_a_crate(&mut self) -> String {
        self.set_installing(false);
        self.folder = self.home.path().to_owned();
        self.type_in("cargo hip new saxpy");
        self.type_in("cd saxpy");
        self.type_in("cargo build");
        self.assert_saxpy_registers();
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installs/debug/saxpy");
        let mut simulate = self.project.command(self.home.path().join("bin/cargo-hip"));
        let ran = simulate.args(["simulate", "gfx90a"]).arg(program).run();
        assert!(ran.stdout.contains(SAXPY_RESULT), "{ran}");
        fs::read_to_string(self.folder.join("Cargo.toml")).unwrap()
    }

    fn assert_saxpy_registers(&self) {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("installs")
            .join("debug")
            .join("saxpy");
        let recording = Recording::of(Toolchain::System, &mut command(program));
        assert_eq!(recording.kernels(), ["saxpy"]);
        recording.assert_complete(&recording.bundles[0].archs());
    }
}

/// Cargo gives our crates the same fingerprints in every checkout, and would reuse another's build.
fn forget_earlier_installs() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installs");
    for folder in ["debug/.fingerprint", "release/.fingerprint"] {
        for entry in fs::read_dir(target.join(folder)).into_iter().flatten() {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            if CRATES
                .iter()
                .chain(&["saxpy", "shop"])
                .any(|ours| name.starts_with(ours))
            {
                fs::remove_dir_all(entry.path()).unwrap();
            }
        }
    }
}

/// The installs share a registry and a target folder, and would replace each other's programs in it.
static ONE_INSTALL: Mutex<()> = Mutex::new(());

#[test]
fn the_readme_installs_from_a_checkout() {
    let _turn = ONE_INSTALL.lock();
    let mut terminal = Terminal::new();
    terminal.clone_checkout(&Registry::open());
    let ci = fs::read_to_string(repository().join(".ci/run")).unwrap();
    let mut last = None;
    for (_, block) in blocks("README.md")
        .iter()
        .filter(|(language, _)| language == "sh")
    {
        for line in block.lines() {
            if line.starts_with("scripts/") {
                // One of them runs this test, so CI runs them.
                assert!(
                    ci.contains(&format!("step {line}")),
                    "CI does not run {line}"
                );
                continue;
            }
            terminal.set_installing(line.starts_with("cargo install"));
            last = terminal.type_in(line);
        }
    }
    let last = last.unwrap();
    assert!(last.stdout.contains("The kernels were built for"));
    assert!(last.stdout.contains(SAXPY_RESULT), "{last}");
    terminal.assert_saxpy_registers();

    terminal.project.remove(terminal.folder.join("kernels"));
    for (language, block) in blocks("README.md") {
        if language != "sh" {
            terminal.save(&block);
        }
    }
    let ran = terminal.type_in("cargo hip run --simulate gfx90a").unwrap();
    assert_eq!(ran.stdout, "[12.0, 24.0]\n");
}

#[test]
fn it_installs_from_a_git_url() {
    let _turn = ONE_INSTALL.lock();
    let mut terminal = Terminal::new();
    let url = format!(
        "file://{}",
        terminal.clone_checkout(&Registry::open()).display()
    );
    terminal.set_installing(true);
    let install = terminal.type_in(&format!(
        "cargo install --locked --verbose --git {url} cargo-hip"
    ));
    let log = install.unwrap().stderr;
    assert_eq!(log.matches("--crate-name hip_build ").count(), 1, "{log}");
    assert!(
        terminal
            .start_a_crate()
            .contains(&format!("git = \"{url}\""))
    );

    terminal.type_in("cargo hip new --vendor ../vendored");
    terminal.type_in("cd ../vendored");
    let tree = terminal
        .type_in("cargo tree --edges=normal,build")
        .unwrap()
        .stdout;
    assert!(
        tree.contains("vendored/third-party/hip-toolchain") && !tree.contains(&url),
        "{tree}"
    );
}

#[test]
fn a_published_crate_with_a_pack_and_bindings_serves_an_application() {
    let _turn = ONE_INSTALL.lock();
    let (mut terminal, registry) = (Terminal::new(), Registry::open());
    let checkout = terminal.clone_checkout(&registry);
    terminal.set_installing(true);
    terminal.publish(&registry, &CRATES);
    terminal.type_in("cd ..");
    fs::remove_dir_all(checkout).unwrap();
    terminal.type_in("cargo install cargo-hip");
    let version = env!("CARGO_PKG_VERSION");
    for name in CRATES {
        let archive = registry
            .cargo_home()
            .join(format!("packages/{name}-{version}.crate"));
        let listing = command("tar").arg("-tf").arg(archive).run().stdout;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(
                listing.contains(&format!("{version}/{file}\n")),
                "{name} lacks {file}"
            );
        }
    }

    // The copies that a packaged cargo-hip has are whole crates too.
    terminal.set_installing(false);
    terminal.type_in("cargo hip new --vendor vendored");
    let tree = terminal
        .type_in("cargo tree --manifest-path vendored/Cargo.toml")
        .unwrap()
        .stdout;
    assert_eq!(
        tree.matches("vendored/third-party/hip-").count(),
        3,
        "{tree}"
    );

    terminal.type_in("cargo hip new --lib --arch gfx90a,gfx1030 saxpy");
    terminal.type_in("cd saxpy");
    let manifest = fs::read_to_string(terminal.folder.join("Cargo.toml")).unwrap();
    assert!(
        manifest.contains(&format!("hip-launch = \"{version}\"")),
        "{manifest}"
    );
    terminal.type_in("cargo hip prebuild --profile dev");
    terminal.type_in("cargo hip bindings");
    terminal.publish(&registry, &["saxpy"]);
    terminal.type_in("cd ..");
    fs::remove_dir_all(terminal.folder.join("saxpy")).unwrap();

    terminal.type_in("cargo new shop");
    terminal.type_in("cd shop");
    let manifest = terminal.folder.join("Cargo.toml");
    terminal
        .project
        .append(manifest.to_str().unwrap(), "saxpy = '0.1'");
    terminal.save(
        "// src/main.rs\nfn main() { print!(\"{:?}\", saxpy::gpu::saxpy(3.0, &[2.0], &[1.0])); }",
    );
    let run = "HIPCXX=/no/compiler HIP_BUILD_PREBUILT=require cargo hip run --simulate gfx1030";
    assert_eq!(terminal.type_in(run).unwrap().stdout, "Ok([7.0])");
    terminal.type_in("DOCS_RS=1 ROCM_PATH=/no/rocm cargo check");
}
