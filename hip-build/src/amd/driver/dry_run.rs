//! Asks clang's driver what it would run (`-###`).
//!
//! The answer reflects everything that the driver decides by itself: configuration files, environment
//! variables, the GCC install, the device libraries and the linker's flags. So every build asks, and
//! makes its keys from the answer.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::discovery::{faults, version_line};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::headers::{FolderKind, SearchFolder};

/// What the driver would do.
pub struct DryRun {
    /// The command that was asked about, without the optional flags that the driver refused.
    pub clang: Invocation,
    pub version: String,
    pub configuration_files: Vec<String>,
    commands: Vec<Command>,
}

/// A program that the driver would run, and its arguments without the input and output files.
#[derive(Clone)]
pub struct Command {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
}

impl DryRun {
    /// Asks about `clang` with the flags of `mode` added. `optional` lists flags of `clang` that are
    /// dropped if the driver refuses them.
    pub fn of(mut clang: Invocation, mode: &[&str], optional: &[String]) -> Result<Self> {
        loop {
            // By default the driver makes up a CUID for the input, which would then be in every key.
            let query = clang
                .clone()
                .args(mode)
                .args(["-###", "-fuse-cuid=none", "/dev/null"]);
            let output = query.run()?;
            let (commands, messages): (Vec<&str>, Vec<&str>) = output
                .stderr
                .lines()
                .partition(|line| line.starts_with(" \""));
            let errors = messages
                .iter()
                .copied()
                .filter(|line| line.contains("error: "))
                .collect_vec();
            if output.status.success() && errors.is_empty() && !commands.is_empty() {
                let configuration_files = messages
                    .iter()
                    .filter_map(|line| line.strip_prefix("Configuration file: "));
                return Ok(Self {
                    clang,
                    version: version_line(&output.stderr).to_owned(),
                    configuration_files: configuration_files.map(str::to_owned).collect_vec(),
                    commands: commands.into_iter().filter_map(parse_command).collect_vec(),
                });
            }
            let count = clang.args.len();
            let is_refused = |flag: &String| {
                errors
                    .iter()
                    .any(|line| line.contains(&format!("'{flag}'")))
            };
            clang
                .args
                .retain(|flag| !(optional.contains(flag) && is_refused(flag)));
            if clang.args.len() == count {
                let shown = if errors.is_empty() { messages } else { errors };
                return Err(refusal(&clang.program, &shown.join("\n")));
            }
        }
    }

    /// The front end's command for a processor, or with `None` for the host.
    pub fn front_end(&self, processor: Option<&str>) -> Result<&Command> {
        let found = self.commands.iter().find(|command| {
            command.has("-cc1")
                && command.has("-fcuda-is-device") == processor.is_some()
                && (processor.is_none() || command.gpu().as_deref() == processor)
        });
        found.ok_or_else(|| {
            let pass = processor.unwrap_or("the host");
            let message = format!("`{}` would not compile for {pass}", self.clang.program);
            Error::new(ErrorKind::Toolchain, message)
                .help("`HIPCXX` must name a clang with HIP support; check `HIPFLAGS` too")
        })
    }

    /// The last command, which in a run for one arch is its link.
    pub fn last(&self) -> Option<&Command> {
        self.commands.last()
    }

    /// lld's command for a processor. The new offload driver shows none.
    pub fn linker(&self, processor: &str) -> Option<&Command> {
        let flag = format!("-plugin-opt=mcpu={processor}");
        self.commands.iter().find(|command| command.has(&flag))
    }
}

fn refusal(clang: &Utf8Path, printed: &str) -> Error {
    let message = format!("`{clang}` refused to compile HIP\n{printed}");
    match faults::with_remedies(Error::new(ErrorKind::Toolchain, message), printed) {
        error if error.remedies().is_empty() => error.help(
            "check the flags in build.rs and `HIPFLAGS`; `cargo hip doctor` checks the toolchain",
        ),
        error => error,
    }
}

impl Command {
    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.pairs()
            .find(|(first, _)| *first == flag)
            .map(|(_, value)| value)
    }

    /// The processor that a device pass compiles for. Clang 24 names most only in the triple, as
    /// `amdgpu9.42-amd-amdhsa` for gfx942.
    fn gpu(&self) -> Option<String> {
        if let Some(processor) = self.value_of("-target-cpu") {
            return Some(processor.to_owned());
        }
        let (machine, _) = self.value_of("-triple")?.split_once('-')?;
        let (major, rest) = machine.strip_prefix("amdgpu")?.split_once('.')?;
        Some(format!("gfx{major}{rest}"))
    }

    /// The CPU and the features that a front end is told of by flags that start with `prefix`, as a
    /// device pass is told of the host's.
    pub fn host_cpu(&self, prefix: &str) -> Vec<&str> {
        let mut flags = Vec::new();
        for (flag, value) in self.pairs() {
            match flag.strip_prefix(prefix) {
                Some("cpu") => flags.push_all(["-aux-target-cpu", value]),
                Some("feature") => flags.push_all(["-aux-target-feature", value]),
                _ => {}
            }
        }
        flags
    }

    /// Whether a front end runs the optimiser. The last level counts.
    pub fn optimises(&self) -> bool {
        let level = self.args.iter().rfind(|arg| arg.starts_with("-O"));
        level.is_some_and(|level| level != "-O0")
    }

    /// Each argument, after the one that precedes it.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let args = self.args.iter().map(String::as_str);
        std::iter::once("").chain(args.clone()).zip(args)
    }

    pub fn search_folders(&self) -> Vec<SearchFolder> {
        let folder = |(before, arg): (&str, &str)| {
            let (kind, path) = match (folder_kind(before), arg.strip_prefix("-I")) {
                (Some(kind), _) => (kind, arg),
                (None, Some(joined)) if !joined.is_empty() => (FolderKind::Angled, joined),
                (None, _) => return None,
            };
            let path = path.to_owned();
            Some(SearchFolder { path, kind })
        };
        self.pairs().filter_map(folder).collect_vec()
    }

    /// Whether the program is in the same folder as another, once links are followed.
    pub fn is_beside(&self, other: &Utf8Path) -> bool {
        let folder = |path: &Utf8Path| Some(path.canonicalize_utf8().ok()?.parent()?.to_owned());
        folder(&self.program).is_some_and(|own| Some(own) == folder(other))
    }
}

/// The kind of search folder that follows a flag of the front end.
pub fn folder_kind(flag: &str) -> Option<FolderKind> {
    match flag {
        "-iquote" => Some(FolderKind::Quoted),
        "-I" => Some(FolderKind::Angled),
        "-isystem" | "-cxx-isystem" | "-internal-isystem" | "-internal-externc-isystem" => {
            Some(FolderKind::System)
        }
        "-idirafter" => Some(FolderKind::After),
        _ => None,
    }
}

fn parse_command(line: &str) -> Option<Command> {
    let mut words = shlex::split(line)?.into_iter();
    let program = words.next()?.into();
    let mut args = Vec::new();
    while let Some(word) = words.next() {
        // The driver names its temporary files after the input, which is `/dev/null`.
        let is_temporary = || {
            Utf8Path::new(&word)
                .file_name()
                .is_some_and(|name| name.starts_with("null-"))
        };
        if word == "-o" {
            words.next();
        } else if word.starts_with('-') || !is_temporary() {
            args.push(word);
        }
    }
    Some(Command { program, args })
}
