//! `cargo hip build`, `check`, `run`, `test` and `bench`: Cargo's own commands, with `--arch` and
//! `--simulate`.

use std::ffi::OsString;
use std::process::ExitCode;

use hip_sim::Gpu;
use hip_toolchain::Result;
use hip_toolchain::arch::{List, NATIVE};

use super::simulate;
use crate::build_context::BuildContext;
use crate::cargo::{Cargo, Features, Selection, portable_list};
use crate::dependencies;
use crate::output::{self, Output};

const BUILD_VERBS: [&str; 4] = ["build", "b", "check", "c"];
const RUN_VERBS: [&str; 5] = ["run", "r", "test", "t", "bench"];

const EXAMPLES: &str = "\
Examples:
  cargo hip build --release --arch gfx90a,gfx1100
  cargo hip run --arch native --bin demo -- --size 1024
  cargo hip test -p kernels --arch sm_90+ptx
  cargo hip test --simulate gfx1100";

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

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[command(flatten)]
    build: Args,
    /// Run on a simulated GPU of this arch, and build for it unless --arch says otherwise
    #[arg(long, value_name = "ARCH", value_parser = simulate::parse_gpu)]
    simulate: Option<Gpu>,
}

/// Moves every argument that is not ours behind a `--`, where clap leaves it exactly as it is.
pub fn fence_off_cargo_arguments(arguments: Vec<OsString>) -> Vec<OsString> {
    let is_option = |index: &usize| {
        arguments[*index].as_encoded_bytes().starts_with(b"-") || arguments[index - 1] == "--color"
    };
    let verb = (1..arguments.len()).find(|index| !is_option(index));
    let is_one_of = |verbs: &[&str], at: usize| verbs.iter().any(|name| arguments[at] == *name);
    let (verb, own_options): (usize, &[&str]) = match verb {
        Some(at) if is_one_of(&BUILD_VERBS, at) => (at, &["--arch"]),
        Some(at) if is_one_of(&RUN_VERBS, at) => (at, &["--arch", "--simulate"]),
        _ => return arguments,
    };
    let mut rest = arguments.into_iter();
    let mut ours: Vec<OsString> = rest.by_ref().take(verb + 1).collect();
    let mut theirs = vec![OsString::from("--")];
    while let Some(argument) = rest.next() {
        let text = argument.to_str().unwrap_or_default();
        match text.split_once('=') {
            None if text == "--" => theirs.extend([argument].into_iter().chain(rest.by_ref())),
            None if own_options.contains(&text) => {
                ours.extend([argument].into_iter().chain(rest.next()));
            }
            None if matches!(text, "-h" | "--help") => ours.push(argument),
            Some((option, _)) if own_options.contains(&option) => ours.push(argument),
            _ => theirs.push(argument),
        }
    }
    ours.extend(theirs);
    ours
}

pub fn build(verb: &str, args: Args, out: &Output) -> Result<ExitCode> {
    let seen = CargoArguments::new(&args.for_cargo);
    let mut cargo = Cargo::new(verb, out);
    cargo.set_archs(&args.arch, &seen.selection())?;
    cargo.command.args(&args.for_cargo);
    let out = out.adjusted(&seen.output_options());
    if args.arch.is_empty() {
        dependencies::warn_of_other_archs(&seen.selection(), &seen.0, &out);
    }
    cargo.hand_over(&out)
}

pub fn build_and_run(verb: &str, args: RunArgs, out: &Output) -> Result<ExitCode> {
    let Args { arch, for_cargo } = args.build;
    let seen = CargoArguments::new(&for_cargo);
    let selection = seen.selection();
    let mut cargo = Cargo::new(verb, out);
    let out = out.adjusted(&seen.output_options());
    let context = BuildContext::load_for_running(&selection, &mut cargo.command);
    let Some(list) = arch_list(&arch, args.simulate, &selection)? else {
        dependencies::warn_of_other_archs(&selection, &seen.0, &out);
        // If the configuration is broken, Cargo is about to say so.
        cargo.command.args(&for_cargo);
        return cargo.hand_over(&out);
    };
    let context = context?;
    cargo.set_arch_list(&list, &context.config);
    cargo.command.args(&for_cargo);
    let Some(gpu) = args.simulate else {
        return cargo.hand_over(&out);
    };
    let target = context.env.peek("TARGET").unwrap_or_default();
    let (name, runner) = simulate::runner_variable(gpu, target)?;
    cargo.command.env(name, runner);
    cargo.supervise(&out)
}

/// The list that the values of `--arch` give, if any. A simulated GPU is the default, and what
/// `native` stands for.
fn arch_list(
    arch: &[String],
    simulated: Option<Gpu>,
    selection: &Selection,
) -> Result<Option<String>> {
    let simulated = simulated.map(|gpu| gpu.to_string());
    if arch.is_empty() {
        return Ok(simulated);
    }
    let list = portable_list(&arch.join(","), selection)?;
    let Some(gpu) = &simulated else {
        return Ok(Some(list));
    };
    let words = List::split(&list).map(|word| match word.eq_ignore_ascii_case(NATIVE) {
        true => gpu,
        false => word,
    });
    Ok(Some(Vec::from_iter(words).join(",")))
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
            features: Features {
                features: (self.values("--features").chain(self.values("-F")))
                    .map(str::to_owned)
                    .collect(),
                all_features: self.has("--all-features"),
                no_default_features: self.has("--no-default-features"),
            },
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
            Verb::Run(args) => args.build,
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
    fn simulate_is_ours_only_where_something_runs() {
        let args = parse("x run --simulate gfx90a -q -- --simulate=y");
        assert_eq!(args.for_cargo, ["-q", "--", "--simulate=y"]);
        let fenced =
            fence_off_cargo_arguments(["x", "build", "--simulate=y"].map(Into::into).into());
        assert_eq!(fenced, ["x", "build", "--", "--simulate=y"]);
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
