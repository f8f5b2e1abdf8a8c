//! The files that flags make clang and lld write beside their output, such as `.dwo` and `.gcno`.
//!
//! Left alone, they would land in a scratch folder, or all under one name in the package's folder.
//! So each job is told where to write them, and has them among its cached outputs.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::Result;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, files};

use super::dry_run::Command;
use super::flags::to_front_end;
use crate::engine::job::{Artifact, Name};
use crate::object::archive::Member;
use crate::session::side_files;

/// An option that names a side file.
#[derive(Clone, Copy)]
struct Output {
    /// With a final `=` if the value is joined to it.
    option: &'static str,
    extension: &'static str,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The tool writes the file.
    Written,
    /// The tool puts the path into its output.
    Recorded,
    /// The tool writes the file beside its output, or where one of our own flags says.
    Implied,
}

const fn output(option: &'static str, extension: &'static str, role: Role) -> Output {
    Output {
        option,
        extension,
        role,
    }
}

const DWO_OUTPUT: Output = output("-split-dwarf-output", "dwo", Role::Written);

/// As the driver spells them for the front end. The coverage options are joined from clang 17.
const FRONT_END: [Output; 13] = [
    DWO_OUTPUT,
    output("-split-dwarf-file", "dwo", Role::Recorded),
    output("-coverage-notes-file", "gcno", Role::Written),
    output("-coverage-notes-file=", "gcno", Role::Written),
    output("-coverage-data-file", "gcda", Role::Recorded),
    output("-coverage-data-file=", "gcda", Role::Recorded),
    output("-ftime-trace", "json", Role::Implied),
    output("-ftime-trace=", "json", Role::Written),
    output("-stack-usage-file", "su", Role::Written),
    output("-opt-record-file", "opt.yaml", Role::Written),
    output("-serialize-diagnostic-file", "dia", Role::Written),
    output("-stats-file=", "stats", Role::Written),
    output("-MT", "d", Role::Implied),
];

/// Without the dashes, of which lld takes one or two. It also takes each value as a separate word.
const LINKER: [Output; 8] = [
    output(
        "plugin-opt=opt-remarks-filename=",
        "opt.yaml",
        Role::Written,
    ),
    output("opt-remarks-filename=", "opt.yaml", Role::Written),
    output("plugin-opt=stats-file=", "stats", Role::Written),
    output("Map=", "map", Role::Written),
    output("time-trace=", "json", Role::Written),
    output("dependency-file=", "d", Role::Written),
    output("why-extract=", "extracted", Role::Written),
    output("reproduce=", "tar", Role::Written),
];

/// The side files of one pass or linker.
#[derive(Clone, Default)]
pub struct SideFiles {
    outputs: Vec<Output>,
    is_linker: bool,
}

impl SideFiles {
    /// Finds them in a front end's command, and takes their paths out of it.
    pub(super) fn of_front_end(command: &mut Command) -> Self {
        let mut outputs = Vec::new();
        for arg in &mut command.args {
            let is_it = |output: &&Output| match output.option.ends_with('=') {
                true => arg.starts_with(output.option),
                false => arg == output.option,
            };
            if let Some(&output) = FRONT_END.iter().find(is_it) {
                output.option.clone_into(arg);
                outputs.push(output);
            }
        }
        let names_file = |arg: &str| {
            arg == "-dependency-file"
                || FRONT_END
                    .iter()
                    .any(|output| output.option == arg && !arg.ends_with('='))
        };
        let is_path = |(before, arg): &(&str, &str)| names_file(before) && !arg.starts_with('-');
        let kept = command.pairs().filter(|pair| !is_path(pair));
        command.args = kept.map(|(_, arg)| arg.to_owned()).collect_vec();
        // `-gsplit-dwarf=single` would point the debugger at the object, which is gone by then.
        if command.has("-split-dwarf-file") && !command.has(DWO_OUTPUT.option) {
            outputs.push(DWO_OUTPUT);
        }
        Self {
            outputs,
            is_linker: false,
        }
    }

    /// Finds them in lld's arguments, and takes them out.
    pub(super) fn of_linker(args: &mut Vec<String>) -> Self {
        let mut outputs = Vec::new();
        let mut given = std::mem::take(args).into_iter();
        while let Some(arg) = given.next() {
            let option = if arg.starts_with('-') {
                arg.trim_start_matches('-')
            } else {
                ""
            };
            // Alone, `--time-trace` takes no value.
            let is_separate = |output: &Output| {
                output.option.strip_suffix('=') == Some(option) && option != "time-trace"
            };
            match (LINKER.iter()).find(|it| option.starts_with(it.option) || is_separate(it)) {
                Some(output) => {
                    if is_separate(output) {
                        given.next();
                    }
                    outputs.push(*output);
                }
                // Device debug information stays in the code object, where the runtime shows it to a debugger.
                None if option.starts_with("plugin-opt=dwo_dir=") => {}
                None => args.push(arg),
            }
        }
        Self {
            outputs,
            is_linker: true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    /// Whether a job's result holds the path of a side file, so that its key has to.
    pub fn are_recorded(&self) -> bool {
        self.outputs
            .iter()
            .any(|output| output.role == Role::Recorded)
    }

    /// The side files' kinds, for a key.
    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        self.outputs.iter().map(|output| output.option.to_owned())
    }

    /// Has the tool write none, for the runs that only serve hip-build.
    pub(super) fn discard(&self, tool: Invocation) -> Invocation {
        self.with_paths(tool, &|_| "/dev/null".into())
    }

    /// Has the tool write them to `scratch`, and record them as `STEM.EXTENSION`.
    pub fn direct(&self, tool: Invocation, scratch: &Utf8Path, stem: &Utf8Path) -> Invocation {
        self.with_paths(tool, &|output| match output.role {
            Role::Recorded => format!("{stem}.{}", output.extension).into(),
            _ => in_scratch(scratch, output),
        })
    }

    /// The job's output that holds what the tool wrote. `name` is from [`side_files::name`].
    pub fn collect(&self, scratch: &Utf8Path, name: &str) -> Result<Option<(Name, Artifact)>> {
        let mut members = Vec::new();
        for output in self
            .outputs
            .iter()
            .filter(|output| output.role != Role::Recorded)
        {
            let path = in_scratch(scratch, output);
            if path.exists() {
                members.push(Member {
                    name: format!("{name}.{}", output.extension),
                    bytes: files::read(path)?,
                });
            }
        }
        Ok(side_files::output(&members))
    }

    fn with_paths(
        &self,
        mut tool: Invocation,
        path: &dyn Fn(&Output) -> Utf8PathBuf,
    ) -> Invocation {
        for output in self
            .outputs
            .iter()
            .filter(|output| output.role != Role::Implied)
        {
            let (option, path) = (output.option, path(output));
            tool = match option.ends_with('=') {
                _ if self.is_linker => tool.arg(format!("--{option}{path}")),
                true => tool.args(to_front_end([format!("{option}{path}").as_str()])),
                false => tool.args(to_front_end([option, path.as_str()])),
            };
        }
        tool
    }
}

/// Jobs name their own output and depfile `out` too, which is how the implied files get there.
fn in_scratch(scratch: &Utf8Path, output: &Output) -> Utf8PathBuf {
    scratch.join(format!("out.{}", output.extension))
}
