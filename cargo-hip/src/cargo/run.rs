//! Runs Cargo.

use std::io::{BufReader, Seek};
use std::process::{Command, ExitCode, ExitStatus};

use cargo_metadata::{Artifact, BuildScript, Message};
use hip_toolchain::arch::{List, Origin};
use hip_toolchain::manifest::Tables;
use hip_toolchain::report::Report;
use hip_toolchain::selection::ARCHS_VARIABLE;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::config::Config;
use super::workspace::Selection;
use super::{child, progress, reports};
use crate::output::Output;

/// A Cargo command that is being put together.
#[derive(Debug)]
pub struct Cargo {
    /// The command, to which callers add arguments and environment variables.
    pub command: Command,
}

/// What Cargo built, or found to be fresh.
#[derive(Debug, Default)]
pub struct Built {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// One for each hip-build library, those of dependencies included.
    pub reports: Vec<Report>,
}

impl Cargo {
    /// Prepares `cargo VERB` with this program's verbosity and colour.
    pub fn new(verb: &str, out: &Output) -> Self {
        let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command.args(out.cargo_flags()).arg(verb);
        Self { command }
    }

    /// Makes the values of `--arch` override every other arch list. Without values, changes
    /// nothing.
    pub fn set_archs(&mut self, values: &[String], selection: &Selection) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let list = portable_list(&values.join(","), selection)?;
        self.set_arch_list(&list, &Config::load()?);
        Ok(())
    }

    /// Makes a [`portable_list`] override every other arch list.
    pub fn set_arch_list(&mut self, list: &str, config: &Config) {
        self.command.env(ARCHS_VARIABLE, list);
        let env = Env::from_process();
        let names = env.iter().map(|(name, _)| name);
        let names = names.chain(config.variables.keys().map(String::as_str));
        // A per-target form of `HIP_ARCHS`, or one with `force = true` in `[env]`, would override
        // the plain variable, so those are set too.
        for name in names.filter(|name| is_form_of_archs_variable(name)) {
            self.command.env(name, list);
            if config
                .variables
                .get(name)
                .is_some_and(|variable| variable.force)
            {
                self.command
                    .arg(format!("--config=env.{name:?}.value={list:?}"));
            }
        }
    }

    /// Runs Cargo on this terminal, and returns its exit code.
    pub fn hand_over(mut self, out: &Output) -> Result<ExitCode> {
        if out.progress_width().is_some() {
            return self.supervise(out);
        }
        let status = child::exec(&mut self.command).cannot("run", self.command.get_program())?;
        Ok(child::exit_like(status))
    }

    /// Like [`Self::hand_over`], but Cargo never replaces this process.
    pub fn supervise(mut self, out: &Output) -> Result<ExitCode> {
        Ok(child::exit_like(self.wait(out)?))
    }

    /// Runs a Cargo command that compiles, and returns what it built. Diagnostics go to stderr as
    /// usual.
    pub fn build(mut self, out: &Output) -> Result<Built> {
        let folder = std::env::temp_dir();
        let mut messages = tempfile::tempfile().cannot("write in", &folder)?;
        let stdout = messages.try_clone().cannot("write in", &folder)?;
        self.command
            .arg("--message-format=json-render-diagnostics")
            .stdout(stdout);
        self.succeed(out)?;
        messages.rewind().cannot("read in", &folder)?;
        let mut built = Built::default();
        for message in Message::parse_stream(BufReader::new(messages)) {
            match message.cannot("read in", &folder)? {
                Message::CompilerArtifact(artifact) => built.artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => {
                    // A script that has stopped calling hip-build has left its old reports.
                    let has_built = script
                        .env
                        .iter()
                        .any(|(name, _)| name == "HIP_BUILD_PLATFORM");
                    let mut reports = reports::in_out_dir(&script.out_dir);
                    reports.retain(|report| has_built || report.error.is_some());
                    built.reports.extend(reports);
                    built.scripts.push(script);
                }
                _ => {}
            }
        }
        Ok(built)
    }

    /// Runs the command, and returns an error if it fails.
    pub fn succeed(mut self, out: &Output) -> Result<()> {
        let status = self.wait(out)?;
        if status.code().is_none() {
            child::exit_like(status);
        }
        if !status.success() {
            let message = format!("Cargo failed with {status}");
            return Err(Error::new(ErrorKind::Compile, message));
        }
        Ok(())
    }

    fn wait(&mut self, out: &Output) -> Result<ExitStatus> {
        out.detail("Running", format_args!("{:?}", self.command));
        let status = progress::show_during(&mut self.command, out, child::run);
        status.cannot("run", self.command.get_program())
    }
}

fn is_form_of_archs_variable(name: &str) -> bool {
    let plain = name
        .strip_prefix("HOST_")
        .or(name.strip_prefix("TARGET_"))
        .unwrap_or(name);
    let suffix = plain.strip_prefix(ARCHS_VARIABLE);
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('_'))
}

/// Checks an arch list before anything is built, and expands its sets, which dependencies do not
/// know.
pub fn portable_list(text: &str, selection: &Selection) -> Result<String> {
    let list = List::new(Origin::ArchOption, text);
    let Ok(packages) = selection.hip_packages() else {
        // Either Cargo will report the error, or it accepts a package spec that we do not parse.
        return Ok(text.to_owned());
    };
    let mut last_error = None;
    for package in packages {
        let tables = Tables::read(&Env::from_process(), &package.dir)?;
        match tables.expand(&list) {
            Ok(items) if list.words().any(|word| tables.set(word).is_some()) => {
                let words: Vec<String> = items.iter().map(|item| item.word()).collect();
                return Ok(words.join(","));
            }
            Ok(_) => return Ok(text.to_owned()),
            Err(error) => last_error = Some(error),
        }
    }
    last_error.map_or_else(|| Ok(text.to_owned()), Err)
}
