//! lld's command for one arch: the one that clang's driver would run, with a few changes.

use camino::Utf8Path;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};

use super::dry_run::{Command, DryRun};
use super::flags;
use super::programs::Programs;
use super::side_files::SideFiles;
use crate::config::flags::Flags;
use crate::digest::Digest;
use crate::engine::job::KeyPart;
use crate::session::{Library, tool};

/// How to link device code for one arch.
#[derive(Clone)]
pub struct Linker {
    lld: Invocation,
    pub key: Vec<KeyPart>,
    /// The command writes none of them until it is told where.
    pub side_files: SideFiles,
    /// Whether the user has said anything that could be about how the link optimises.
    pub is_tuned: bool,
}

impl Linker {
    pub(super) fn new(
        rocm: &Rocm,
        library: &Library,
        arch: &TargetId,
        dry_run: &DryRun,
        programs: &mut Programs,
    ) -> Result<Self> {
        let (flags, inputs) = (&library.config.flags, &library.inputs);
        let front_end = dry_run.front_end(Some(arch.processor()))?;
        let command = match dry_run.linker(arch.processor()) {
            Some(command) => command.clone(),
            None => ask_for_bitcode_link(rocm, flags, arch, front_end)?,
        };
        // An lld from another folder than clang may be of another LLVM release.
        if !command.is_beside(&front_end.program) {
            rocm.check_linker(&command.program, &dry_run.version)?;
        }
        let mut args = adjust(command.args, flags);
        let side_files = SideFiles::of_linker(&mut args);

        let is_tuned = !flags.link.is_empty()
            || !side_files.is_empty()
            || flags
                .given()
                .iter()
                .any(|flag| flag.starts_with("-Xoffload-linker"))
            || args.iter().any(|arg| arg.starts_with("--lto-newpm-passes"));
        let portable_args = args.iter().map(|arg| inputs.roots.anonymize(arg));
        let named_files =
            tool::identify_named_files(inputs, &args.iter().map(String::as_str).collect_vec());
        let key = vec![
            KeyPart::new("the linker", programs.identify(inputs, &[&command.program])),
            KeyPart::new(
                "the link flags",
                Digest::of_parts(portable_args.chain(side_files.options())),
            ),
            KeyPart::new("a file in the link flags", named_files),
        ];
        let lld = rocm.invocation(&command.program).args(args);
        let lld = lld.in_folder(inputs.roots.package());
        Ok(Self {
            lld,
            key,
            side_files,
            is_tuned,
        })
    }

    /// Adds a flag to the command, and under `name` to the key.
    pub fn add_flag(&mut self, name: &str, flag: &str) {
        self.lld.args.push(flag.to_owned());
        self.key
            .push(KeyPart::new(name, Digest::of(flag.as_bytes())));
    }

    pub fn command<'a>(
        &self,
        bitcode: impl IntoIterator<Item = &'a Utf8Path>,
        output: &Utf8Path,
    ) -> Invocation {
        self.lld.clone().args(bitcode).args(["-o", output.as_str()])
    }
}

/// The new offload driver runs lld through a wrapper, so its dry run does not show lld's command.
fn ask_for_bitcode_link(
    rocm: &Rocm,
    flags: &Flags,
    arch: &TargetId,
    front_end: &Command,
) -> Result<Command> {
    let dry_run = DryRun::of(flags::bitcode_link(rocm, flags, arch, front_end), &[], &[])?;
    // With the GPU in the triple, as from clang 24, lld's command names no processor.
    let link = dry_run.last().filter(|command| command.has("-shared"));
    link.cloned().ok_or_else(|| {
        let compiler = &rocm.compiler.path;
        let message = format!("`{compiler}` does not say how it links code for {arch}");
        Error::new(ErrorKind::Toolchain, message)
            .help("check that its lld is installed; `cargo hip doctor` checks the toolchain")
    })
}

fn adjust(mut args: Vec<String>, flags: &Flags) -> Vec<String> {
    // Clang 19 and 22 put their inputs between `--whole-archive` and `--no-whole-archive`. Ours are
    // not archives.
    args.retain(|arg| !arg.ends_with("whole-archive"));
    // Clang 22 asks for `--lto-partitions=8`; 19 does not. Partitions pay only for one huge link,
    // repeat shared functions, and have broken `printf`.
    if !flags
        .given()
        .iter()
        .any(|flag| flag.starts_with("-flto-partitions"))
    {
        args.retain(|arg| !arg.starts_with("--lto-partitions"));
    }
    // At `-O0`, lld 19 crashes on functions that nothing calls, in clang's own link too.
    if args.iter().any(|arg| arg == "-plugin-opt=O0") {
        args.push("--lto-newpm-passes=lto<O0>,globaldce".to_owned());
    }
    // A job has one jobserver token, which is one thread.
    args.push("--threads=1".to_owned());
    // Errors are demangled later, once the symbols in them have been traced to their files.
    args.push("--no-demangle".to_owned());
    args.push_all(flags.link.iter().flat_map(|flag| for_lld(flag)));
    args
}

/// Takes a link flag in lld's own spelling or in the driver's.
fn for_lld(flag: &str) -> Vec<String> {
    match flag.strip_prefix("-Wl,") {
        Some(list) => list.split(',').map(str::to_owned).collect_vec(),
        None if ["-Xoffload-linker", "-Xlinker"].contains(&flag) => Vec::new(),
        None => vec![flag.to_owned()],
    }
}
