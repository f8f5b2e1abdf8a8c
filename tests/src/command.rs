//! Starts programs in an environment that the developer's shell cannot influence.

use std::env;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::OnceLock;

use serde_json::Value;

use crate::places;

/// What it takes to find Rust and its downloaded crates.
const INHERITED: [&str; 5] = [
    "HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "TMPDIR",
];

/// A command with a scrubbed environment. Its `PATH` has the programs of `scripts/toolchains`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    // A shell starts background jobs with SIGINT ignored, which the tests of Ctrl-C would inherit.
    // SAFETY: no handler is involved, and nothing else here touches signals.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(
            INHERITED
                .iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        )
        .env("PATH", env::join_paths(search_path()).unwrap())
        .env("CARGO_NET_OFFLINE", "true")
        // Some crates ship a `rust-toolchain.toml`, for which rustup would update the user's Rust.
        .env("RUSTUP_AUTO_INSTALL", "0")
        .env("CARGO_INCREMENTAL", "0")
        .stdin(Stdio::null());
    command
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    let mut folders = vec![places::toolchains().join("bin")];
    // The Rust that built the tests, ahead of rustup's proxies.
    folders.extend(Path::new(env!("CARGO")).parent().map(Path::to_owned));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders
}

/// The `cargo-hip` binary, built from the checkout on first use.
pub fn cargo_hip() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| {
        // The caller's environment, so that what its Cargo has built is fresh.
        let built = Command::new(env!("CARGO"))
            .args(["build", "--offline", "--package=cargo-hip"])
            .arg("--message-format=json-render-diagnostics")
            .current_dir(places::repository())
            .run();
        let mut messages = built.json_lines().into_iter();
        messages
            .find_map(|message| Some(message["executable"].as_str()?.into()))
            .expect("Cargo built no executable")
    })
}

/// Runs a command to its end and captures what it prints.
pub trait Run {
    /// Runs it, whatever its exit status.
    fn try_run(&mut self) -> Ran;

    /// Runs it, and fails the test unless it succeeds.
    #[track_caller]
    fn run(&mut self) -> Ran {
        self.try_run().succeeded()
    }
}

impl Run for Command {
    #[track_caller]
    fn try_run(&mut self) -> Ran {
        match self.output() {
            Ok(output) => Ran::new(self, output),
            Err(error) => panic!("cannot start {:?}: {error}", self.get_program()),
        }
    }
}

/// A program that has ended. `Display` shows all of it, for the messages of assertions.
#[derive(Clone, Debug)]
pub struct Ran {
    line: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    fn new(command: &Command, output: Output) -> Self {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
        Self {
            line: words.join(" "),
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Fails the test unless the program succeeded.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Fails the test unless the program failed, and did so without a panic.
    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(!self.status.success(), "expected a failure: {self}");
        assert!(!self.stderr.contains("panicked at"), "{self}");
        self
    }

    /// Fails the test unless standard error holds each of `phrases`.
    #[track_caller]
    pub fn assert_says(&self, phrases: &[&str]) {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` in: {self}");
        }
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// The lines of standard output that are JSON objects.
    pub fn json_lines(&self) -> Vec<Value> {
        let objects = self.stdout.lines().filter(|line| line.starts_with('{'));
        objects.flat_map(serde_json::from_str).collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`{}`: {}\n--- stdout", self.line, self.status)?;
        let is_cargo_message = |line: &&str| line.starts_with("{\"reason\":");
        for line in self.stdout.lines().filter(|line| !is_cargo_message(line)) {
            writeln!(f, "{line}")?;
        }
        write!(f, "--- stderr\n{}", self.stderr)
    }
}
