//! `cargo hip build`, `check`, `run`, `test` and `bench`: Cargo's own commands, with `--arch`.

use std::ffi::OsString;
use std::process::ExitCode;

use hip_toolchain::Result;

use crate::cargo::{Cargo, Selection};
use crate::output::{self, Output};
use crate::setting::Setting;

const VERBS: [&str; 9] = ["build", "b", "check", "c", "run", "r", "test", "t", "bench"];

const EXAMPLES: &str = "\
Examples:
  cargo hip build --release --arch gfx90a,gfx1100
  cargo hip run --arch native --bin demo -- --size 1024
  cargo hip test -p kernels --arch sm_90+ptx";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Build for these archs, whatever the manifests and the environment say
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Anything else goes to Cargo as it is
    #[arg(value_name = "CARGO ARGS")]
    for_cargo: Vec<OsString>,
}

/// Moves every argument that is not ours behind a `--`, where clap leaves it exactly as it is.
pub fn fence_off_cargo_arguments(arguments: Vec<OsString>) -> Vec<OsString> {
    let is_option = |index: &usize| {
        arguments[*index].as_encoded_bytes().starts_with(b"-") || arguments[index - 1] == "--color"
    };
    let verb = (1..arguments.len()).find(|index| !is_option(index));
    let Some(verb) = verb.filter(|at| VERBS.iter().any(|name| arguments[*at] == *name)) else {
        return arguments;
    };
    let mut rest = arguments.into_iter();
    let mut ours: Vec<OsString> = rest.by_ref().take(verb + 1).collect();
    let mut theirs = vec![OsString::from("--")];
    while let Some(argument) = rest.next() {
        match argument.to_str().unwrap_or_default() {
            "--" => theirs.extend([argument].into_iter().chain(rest.by_ref())),
            "--arch" => ours.extend([argument].into_iter().chain(rest.next())),
            "-h" | "--help" => ours.push(argument),
            text if text.starts_with("--arch=") => ours.push(argument),
            _ => theirs.push(argument),
        }
    }
    ours.extend(theirs);
    ours
}

pub fn run(verb: &str, args: Args, out: &Output) -> Result<ExitCode> {
    let seen = CargoArguments::new(&args.for_cargo);
    let selection = seen.selection();
    let mut cargo = Cargo::new(verb, out);
    cargo.set_archs(&args.arch, &selection)?;
    cargo.command.args(&args.for_cargo);
    if matches!(verb, "run" | "test" | "bench") {
        // If the configuration is broken, Cargo is about to say so.
        let setting = Setting::load(&selection).ok();
        let variables = setting.and_then(|setting| setting.runtime_variables());
        cargo.command.envs(variables.into_iter().flatten());
    }
    cargo.hand_over(&out.adjusted(&seen.output_options()))
}

/// Cargo's arguments up to `--`, from which we read the few that concern us too.
struct CargoArguments<'a>(Vec<&'a str>);

impl<'a> CargoArguments<'a> {
    fn new(arguments: &'a [OsString]) -> Self {
        let texts = arguments.iter().map(|a| a.to_str().unwrap_or_default());
        Self(texts.take_while(|text| *text != "--").collect())
    }

    fn selection(&self) -> Selection {
        let packages = self.values("--package").chain(self.values("-p"));
        Selection {
            package: packages.map(str::to_owned).collect(),
            workspace: self.has("--workspace") || self.has("--all"),
            manifest_path: self.values("--manifest-path").last().map(Into::into),
            target: self.values("--target").last().map(Into::into),
        }
    }

    fn output_options(&self) -> output::Options {
        output::Options {
            verbose: 0,
            quiet: self.has("-q") || self.has("--quiet"),
            color: self.values("--color").find_map(|when| when.parse().ok()),
        }
    }

    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &'a str> {
        self.0.iter().enumerate().filter_map(move |(index, text)| {
            match text.strip_prefix(option)? {
                "" => self.0.get(index + 1).copied(),
                joined if option.starts_with("--") => joined.strip_prefix('='),
                joined => Some(joined.trim_start_matches('=')),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::{Cli, Verb};

    fn parse(line: &str) -> Args {
        match Cli::from_arguments(line.split(' ').map(OsString::from).collect()).verb {
            Verb::Run(args) => args,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_arch_before_the_double_dash_is_ours() {
        let args = parse("x hip --color never run -q --arch a --bin=b --arch=c -- --arch d --help");
        assert_eq!(args.arch, ["a", "c"]);
        assert_eq!(
            args.for_cargo,
            ["-q", "--bin=b", "--", "--arch", "d", "--help"]
        );
        assert_eq!(parse("x r -- y").for_cargo, ["--", "y"]);
    }

    #[test]
    fn the_selection_is_read_in_every_spelling() {
        let args = parse("x run -pa -p b --package=c --target-dir t --manifest-path m -- -p d");
        let selection = CargoArguments::new(&args.for_cargo).selection();
        assert_eq!(selection.package, ["c", "a", "b"]);
        assert_eq!(selection.manifest_path.unwrap(), "m");
        assert_eq!(selection.target, None);
    }
}
