//! A pass, ready to run: its command, its key and its header search.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::{Rocm, Version};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, SortedSet, files};

use super::amend::{self, Amendment};
use super::dry_run::{self, Command, DryRun};
use super::flags;
use super::programs::Programs;
use super::side_files::SideFiles;
use crate::digest::Digest;
use crate::engine::inputs::Inputs;
use crate::engine::job::KeyPart;
use crate::headers::{Clock, SearchPath, Tracker};
use crate::session::{Library, tool};

/// How to compile any file that has one set of a library's flags, for the host or for one arch.
pub struct Pass {
    /// `None` for the host.
    pub arch: Option<TargetId>,
    pub clang: Invocation,
    pub hip_version: Version,
    /// Turns this pass's IR into text with `-S`, and into bitcode with `-c`.
    pub ir_converter: Invocation,
    /// Optimises IR for this pass's arch.
    pub ir_compiler: Invocation,
    /// The digest of the compiler's programs.
    pub compiler: Digest,
    /// The digest of the front end's arguments.
    flags: Digest,
    /// The digest of the files that those arguments name, which are mostly device libraries.
    pub device_libraries: Digest,
    /// Flags under which clang links only the last of its device libraries, which is a tiny one.
    /// `-nogpulib` would not fit a precompiled header of this pass.
    #[cfg(feature = "bindings")]
    pub spare_device_libraries: Vec<String>,
    pub inputs: Arc<Inputs>,
    pub headers: Tracker,
    /// Set if a flag puts a header in front of every file, or lets files import modules.
    pub forces_includes: bool,
    /// `clang` writes none of them until it is told where.
    pub side_files: SideFiles,
    /// Whether the optimiser runs.
    pub optimises: bool,
    /// Whether the optimiser leaves some of its work to the link, as under the new offload driver.
    pub prepares_for_lto: bool,
}

impl Pass {
    /// `amendment` has the flags that `dry_run` was made without.
    pub(super) fn new(
        rocm: &Rocm,
        library: &Library,
        arch: Option<&TargetId>,
        clang: Invocation,
        amendment: Amendment,
        dry_run: &DryRun,
        programs: &mut Programs,
    ) -> Result<Arc<Self>> {
        let inputs = &library.inputs;
        let mut front_end = dry_run.front_end(arch.map(TargetId::processor))?.clone();
        amend::check(&front_end, library.flags)?;
        let mut clang = amendment.apply(clang, &mut front_end);
        if arch.is_some() {
            clang = amend::keep_to_host(clang, &mut front_end);
        } else if front_end.args.iter().any(|arg| arg.starts_with("-flto=")) {
            // The object would be bitcode, whose symbols hip-build could not edit.
            clang = clang.arg("-fno-lto");
        }
        let side_files = SideFiles::of_front_end(&mut front_end);
        let front_end = &front_end;
        let portable_args = front_end.pairs().map(|(before, arg)| match before {
            // A path in a macro's value ends up in the code as it is.
            "-D" => arg.to_owned(),
            _ if arg.contains('/') => inputs.roots.anonymize(arg),
            _ => arg.to_owned(),
        });
        let may_name_files = (front_end.pairs())
            .filter(|(before, _)| *before != "-D" && dry_run::folder_kind(before).is_none())
            .map(|(_, arg)| arg);
        // The front end's arguments show what response and configuration files hold, so these
        // need only be watched.
        let response_files = clang.args.iter().filter_map(|arg| arg.strip_prefix('@'));
        let flag_files =
            response_files.chain(dry_run.configuration_files.iter().map(String::as_str));
        watch_flag_files(
            inputs,
            flag_files
                .map(|path| inputs.roots.locate(path))
                .collect_vec(),
        );
        // The driver passes `SOURCE_DATE_EPOCH` on from clang 16.
        let clock = match front_end.has("-source-date-epoch") {
            true => Clock::Pinned,
            false => Clock::Real,
        };
        let search = SearchPath::new(Arc::clone(inputs), front_end.search_folders());
        let mut headers = Tracker::new(search, &front_end.args, clock);
        headers.third_party_folders = third_party_folders(rocm, library, front_end);
        let ir_converter = flags::ir_converter(rocm, front_end.value_of("-triple"));
        Ok(Arc::new(Self {
            arch: arch.cloned(),
            hip_version: rocm.hip_version,
            ir_compiler: match arch {
                Some(arch) => flags::ir_compiler(rocm, library.flags, arch, front_end),
                None => ir_converter.clone(),
            },
            ir_converter,
            compiler: programs.identify(inputs, &[&clang.program, &front_end.program]),
            flags: Digest::of_parts(portable_args),
            device_libraries: tool::identify_named_files(inputs, &may_name_files.collect_vec()),
            #[cfg(feature = "bindings")]
            spare_device_libraries: (front_end.pairs())
                .filter(|(before, _)| *before == "-mlink-builtin-bitcode")
                .last()
                .and_then(|(_, path)| path.rsplit_once('/'))
                .map_or(Vec::new(), |(folder, name)| {
                    vec![
                        format!("--hip-device-lib-path={folder}"),
                        format!("--hip-device-lib={name}"),
                    ]
                }),
            inputs: Arc::clone(inputs),
            headers,
            forces_includes: front_end.pairs().any(forces_include),
            optimises: front_end.optimises(),
            prepares_for_lto: front_end.args.iter().any(|arg| arg.starts_with("-flto")),
            clang: side_files.discard(clang),
            side_files,
        }))
    }

    /// The parts of a key that all jobs of this pass share.
    pub fn key(&self) -> Vec<KeyPart> {
        vec![
            KeyPart::new("the compiler", self.compiler.clone()),
            KeyPart::new("the flags", self.flags.clone()),
            KeyPart::new("the device libraries", self.device_libraries.clone()),
        ]
    }
}

/// Watches response and configuration files, and those that they name. Clang looks for such a name
/// in the working folder or beside the file, depending on the file's kind.
fn watch_flag_files(inputs: &Inputs, mut paths: Vec<String>) {
    let mut seen = SortedSet::new();
    while let Some(path) = paths.pop() {
        inputs.env.watch(&path);
        let path = Utf8Path::new(&path);
        if !seen.insert(files::real_path(path).into_string()) {
            continue;
        }
        let text = std::fs::read_to_string(path).unwrap_or_default();
        for word in shlex::Shlex::new(&text) {
            if let Some(name) = word.strip_prefix('@') {
                paths.extend([
                    inputs.roots.locate(name),
                    path.with_file_name(name).into_string(),
                ]);
            }
        }
    }
}

/// Clang's own wrapper headers, which it forces on every HIP file, do not count.
fn forces_include((before, arg): (&str, &str)) -> bool {
    ["-include", "-imacros", "-include-pch"].contains(&before) && !arg.starts_with("__clang_")
        || arg.starts_with("-fmodule-file")
        || arg.starts_with("-fprebuilt-module-path")
}

/// The system folders from the user's flags and from `CPLUS_INCLUDE_PATH`, which the driver passes
/// on as `-cxx-isystem`, unless they only repeat the toolchain's.
fn third_party_folders(rocm: &Rocm, library: &Library, front_end: &Command) -> Vec<String> {
    let given = library.flags.given();
    let is_added = |(before, folder): &(&str, &str)| match *before {
        "-cxx-isystem" => true,
        "-isystem" | "-idirafter" => given.iter().any(|flag| flag.ends_with(folder)),
        _ => false,
    };
    let toolchains = [rocm.root.path.join("include"), "/usr/include".into()];
    (front_end.pairs().filter(is_added))
        .filter(|(_, folder)| {
            !toolchains
                .iter()
                .any(|known| known == Utf8Path::new(folder))
        })
        .map(|(_, folder)| format!("{folder}/").replace("//", "/"))
        .collect_vec()
}
