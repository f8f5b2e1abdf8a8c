//! Installing the crates as users do, and running the commands of the README and the guide.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hip_tests::{Project, Ran, Recording, Run, Toolchain, command, repository};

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

/// The text of each fenced block of a Markdown page, with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    let split = fenced.map(|block| block.split_once('\n').unwrap());
    split
        .map(|(language, body)| (language.to_owned(), body.to_owned()))
        .collect()
}

/// A user's terminal, in a folder outside the checkout.
struct Terminal {
    project: Project,
    home: tempfile::TempDir,
    folder: PathBuf,
}

impl Terminal {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut project = Project::bare(Toolchain::System, "unused");
        project.env("HIP_BUILD_CACHE", home.path().join("cache"));
        Self {
            project,
            folder: home.path().to_owned(),
            home,
        }
    }

    /// Takes `cd FOLDER`, or a program with arguments that need no quotes.
    #[track_caller]
    fn type_in(&mut self, line: &str) -> Option<Ran> {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let ["cd", folder] = words[..] {
            self.folder = self.folder.join(folder).canonicalize().unwrap();
            return None;
        }
        let mut command = self.project.command(words[0]);
        let path = command
            .get_envs()
            .find(|(name, _)| *name == "PATH")
            .unwrap()
            .1
            .unwrap();
        let path = format!(
            "{}:{}",
            self.home.path().join("bin").display(),
            path.to_str().unwrap()
        );
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .env("PATH", path);
        Some(command.run())
    }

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

    /// A git repository with the checkout's files as they are now.
    fn clone_checkout(&mut self) -> PathBuf {
        forget_earlier_installs();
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

    /// Makes a crate with the installed `cargo hip`, and returns its manifest.
    fn start_a_crate(&mut self) -> String {
        self.set_installing(false);
        self.folder = self.home.path().to_owned();
        self.type_in("cargo hip new saxpy");
        self.type_in("cd saxpy");
        self.type_in("cargo build --release");
        self.assert_saxpy_registers("release");
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installs/release/saxpy");
        let mut simulate = self.project.command(self.home.path().join("bin/cargo-hip"));
        let ran = simulate.args(["simulate", "gfx90a"]).arg(program).run();
        assert!(ran.stdout.contains(SAXPY_RESULT), "{ran}");
        fs::read_to_string(self.folder.join("Cargo.toml")).unwrap()
    }

    fn assert_saxpy_registers(&self, profile: &str) {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("installs")
            .join(profile)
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
                .chain(&["saxpy"])
                .any(|ours| name.starts_with(ours))
            {
                fs::remove_dir_all(entry.path()).unwrap();
            }
        }
    }
}

/// The installs share a target folder, and would replace each other's programs in it.
static ONE_INSTALL: Mutex<()> = Mutex::new(());

#[test]
fn the_readme_installs_from_a_checkout() {
    let _turn = ONE_INSTALL.lock();
    let mut terminal = Terminal::new();
    terminal.clone_checkout();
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
    terminal.assert_saxpy_registers("debug");
    let script = fs::read_to_string(terminal.folder.join("build.rs")).unwrap();
    assert!(blocks("README.md").contains(&("rust".to_owned(), script)));
}

#[test]
fn it_installs_from_a_git_url() {
    let _turn = ONE_INSTALL.lock();
    let mut terminal = Terminal::new();
    let url = format!("file://{}", terminal.clone_checkout().display());
    terminal.set_installing(true);
    // Offline, Cargo will not clone even a local repository.
    terminal.project.unset("CARGO_NET_OFFLINE");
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
fn it_installs_from_packaged_crates() {
    let _turn = ONE_INSTALL.lock();
    let mut terminal = Terminal::new();
    let checkout = terminal.clone_checkout();
    terminal.project.unset("CARGO_NET_OFFLINE");
    let packages = CRATES.map(|name| format!("--package {name}")).join(" ");
    terminal.type_in(&format!("cargo package --no-verify {packages}"));
    terminal.type_in("cd ..");
    let version = env!("CARGO_PKG_VERSION");
    for name in CRATES {
        terminal.type_in(&format!(
            "tar -xf checkout/target/package/{name}-{version}.crate"
        ));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(
                terminal
                    .folder
                    .join(format!("{name}-{version}/{file}"))
                    .is_file(),
                "{name} lacks {file}"
            );
        }
    }
    fs::remove_dir_all(checkout).unwrap();
    terminal.set_installing(true);
    terminal.project.env("CARGO_NET_OFFLINE", "true");
    let [libraries @ .., _] = CRATES;
    let unpublished = libraries
        .map(|name| format!("--config patch.crates-io.{name}.path='{name}-{version}'"))
        .join(" ");
    terminal.type_in(&format!(
        "cargo install --path cargo-hip-{version} {unpublished}"
    ));
    assert!(terminal.start_a_crate().contains("third-party/hip-build"));
}

#[test]
fn the_guide_works_from_top_to_bottom() {
    let mut terminal = Terminal::new();
    let bin = terminal.home.path().join("bin");
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(hip_tests::cargo_hip(), bin.join("cargo-hip")).unwrap();
    let (mut said, mut computed) = (String::new(), String::new());
    for (language, block) in blocks("docs/guide.md") {
        if language != "sh" {
            let name = block.lines().next().unwrap().strip_prefix("// ").unwrap();
            terminal.project.write(terminal.folder.join(name), &block);
            continue;
        }
        for line in block.lines() {
            match terminal.type_in(line) {
                Some(ran) if line == "cargo hip explain" => said = ran.stdout,
                Some(ran) if line.contains("--simulate") => computed = ran.stdout,
                Some(_) => {}
                None => hip_tests::seed_folder(&terminal.folder),
            }
        }
    }
    assert!(said.contains("kernels/square.hip"), "{said}");
    assert_eq!(computed, "[1.0, 4.0, 9.0]\n");
    let program = Recording::of(
        Toolchain::System,
        &mut command(terminal.folder.join("target/debug/demo")),
    );
    assert_eq!(program.kernels(), ["saxpy", "square"]);
    program.assert_complete(&["gfx908", "gfx90a", "gfx1030"]);
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let docs = hip_tests::files_under(repository().join("docs"));
    for page in docs.iter().chain([&repository().join("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                page.parent().unwrap().join(target).exists(),
                "{} links to {target}",
                page.display()
            );
        }
    }
}

#[test]
fn both_crates_hash_their_source_with_the_same_script() {
    let script = |name| fs::read_to_string(repository().join(name).join("build.rs")).unwrap();
    assert_eq!(script("hip-build"), script("hip-toolchain"));
}
