//! Asks clang's driver what it would run (`-###`).
//!
//! The answer reflects everything that the driver decides by itself: configuration files, variables,
//! the GCC install, the device libraries and the linker's flags. So it is asked in every build, and
//! keys are made from it.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::discovery::{faults, version_line};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::backend::headers::{SearchFolder, SearchKind};

/// What the driver would do.
#[derive(Debug)]
pub struct Answer {
    /// The question, less any optional flags that the driver refused.
    pub question: Invocation,
    pub version: String,
    pub configuration_files: Vec<String>,
    commands: Vec<Command>,
}

/// A program and its arguments, without the names of its input and output.
#[derive(Clone, Debug)]
pub struct Command {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
}

/// `optional` flags are dropped if clang does not know them.
pub fn ask(mut question: Invocation, mode: &[&str], optional: &[String]) -> Result<Answer> {
    loop {
        let output = question
            .clone()
            .args(mode)
            .args(["-###", "-fuse-cuid=none", "/dev/null"])
            .run()?;
        let (commands, remarks): (Vec<&str>, Vec<&str>) = output
            .stderr
            .lines()
            .partition(|line| line.starts_with(" \""));
        let errors: Vec<&str> = remarks
            .iter()
            .copied()
            .filter(|line| line.contains("error: "))
            .collect();
        if output.status.success() && errors.is_empty() && !commands.is_empty() {
            let configuration = remarks
                .iter()
                .filter_map(|line| line.strip_prefix("Configuration file: "));
            return Ok(Answer {
                question,
                version: version_line(&output.stderr).to_owned(),
                configuration_files: configuration.map(str::to_owned).collect(),
                commands: commands.into_iter().filter_map(parse_command).collect(),
            });
        }
        let count = question.args.len();
        let is_refused = |flag: &String| {
            errors
                .iter()
                .any(|line| line.contains(&format!("'{flag}'")))
        };
        question
            .args
            .retain(|flag| !(optional.contains(flag) && is_refused(flag)));
        if question.args.len() == count {
            let said = if errors.is_empty() { remarks } else { errors }.join("\n");
            let error = Error::new(
                ErrorKind::Toolchain,
                format!("`{}` refused to compile HIP\n{said}", question.program),
            );
            return Err(match faults::with_remedies(error, &said) {
                error if error.remedies().is_empty() => {
                    error.help("check the flags in build.rs and `HIPFLAGS`; `cargo hip doctor` checks the toolchain")
                }
                error => error,
            });
        }
    }
}

impl Answer {
    /// The front end's command for a processor, or with `None` for the host.
    pub fn front_end(&self, processor: Option<&str>) -> Result<&Command> {
        let found = self.commands.iter().find(|command| {
            let is_device = command.has("-fcuda-is-device");
            command.has("-cc1")
                && processor == command.value_of("-target-cpu").filter(|_| is_device)
        });
        found.ok_or_else(|| {
            let message = format!(
                "`{}` would not compile for {}",
                self.question.program,
                processor.unwrap_or("the host")
            );
            Error::new(ErrorKind::Toolchain, message)
                .help("`HIPCXX` must name a clang with HIP support; check `HIPFLAGS` too")
        })
    }

    /// lld's command for a processor. The new offload driver shows none.
    pub fn linker(&self, processor: &str) -> Option<&Command> {
        let flag = format!("-plugin-opt=mcpu={processor}");
        self.commands.iter().find(|command| command.has(&flag))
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

    /// Each argument with the one before it.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let args = self.args.iter().map(String::as_str);
        std::iter::once("").chain(args.clone()).zip(args)
    }

    pub fn search_path(&self) -> Vec<SearchFolder> {
        let folder = |(before, arg): (&str, &str)| {
            let (kind, path) = match (search_kind(before), arg.strip_prefix("-I")) {
                (Some(kind), _) => (kind, arg),
                (None, Some(joined)) if !joined.is_empty() => (SearchKind::User, joined),
                (None, _) => return None,
            };
            let path = path.to_owned();
            Some(SearchFolder { path, kind })
        };
        self.pairs().filter_map(folder).collect()
    }

    /// Whether the program is in the same real folder as another.
    pub fn is_beside(&self, other: &Utf8Path) -> bool {
        let folder = |path: &Utf8Path| Some(path.canonicalize_utf8().ok()?.parent()?.to_owned());
        folder(&self.program).is_some_and(|own| Some(own) == folder(other))
    }
}

pub fn search_kind(flag: &str) -> Option<SearchKind> {
    match flag {
        "-iquote" => Some(SearchKind::QuotedOnly),
        "-I" => Some(SearchKind::User),
        "-isystem" | "-cxx-isystem" | "-internal-isystem" | "-internal-externc-isystem" => {
            Some(SearchKind::System)
        }
        "-idirafter" => Some(SearchKind::Last),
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
