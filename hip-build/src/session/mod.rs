//! What both back ends work with during a build: its libraries, its jobs and its tools.

mod built;
mod diagnostics;
mod keep;
mod label;
mod library;
mod progress;
pub mod side_files;
mod stores;
pub mod tool;

use std::sync::Arc;
use std::time::Instant;

pub use built::{Built, Content, GroupLayout, HostRuntimes, Module};
use diagnostics::Diagnostics;
use hip_toolchain::format::json;
use hip_toolchain::report::{Fallback, FallbackKind, Report};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{PushAll, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};
pub use keep::Keep;
pub use label::{Job, Label};
pub use library::Library;
use progress::ProgressFile;
pub use stores::open_cache;

use crate::config::Config;
use crate::config::exports::DeviceLibrary;
use crate::engine::cache::Cache;
use crate::engine::inputs::Inputs;
use crate::engine::job::{Artifact, Name, Outcome};
use crate::engine::runner::Runner;
use crate::engine::snapshot::Snapshot;
use crate::groups::Unit;
use crate::ids::{FlagSetId, Id, IdVec, JobId, LibraryId};

/// How linking in groups has gone. Groups are made from symbol tables, which do not show all that
/// code can need. So if one does not link, the build starts over and links the library whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splitting {
    Untried,
    Tried,
    HasFailed,
    /// The whole library did not link either, so all files of its device libraries are added.
    NeedsLibraries,
}

const FALLBACK: Name = Name("fallback");

/// [`Session::fall_back`] for a job. With this among its outputs, the fallback reaches the report of
/// every build that waits for the job, cached or not.
pub fn fallback_output(kind: FallbackKind, subject: &str, detail: String) -> (Name, Artifact) {
    let subject = subject.to_owned();
    let text = json::to_string(&Fallback {
        kind,
        subject,
        detail,
    });
    (FALLBACK, Artifact::Bytes(text.into_bytes()))
}

/// One attempt at a build.
pub struct Session<'a> {
    pub config: &'a Config,
    /// The library being built, then the device libraries of its dependencies.
    pub libraries: IdVec<LibraryId, Library<'a>>,
    /// Each of those libraries again, once for each set of flags that it has.
    pub flag_sets: IdVec<FlagSetId, Library<'a>>,
    pub report: &'a mut Report,
    pub warnings: Diagnostics,
    pub splitting: Splitting,
    pub host_runtimes: HostRuntimes,
    /// The CUIDs of the units whose precompiled header may be why a link has failed. The build then
    /// starts over, and compiles their device code without one.
    pub suspects: SortedSet<String>,
    /// Set, to the reason, once nvcc has shown that a module needs relocatable device code or that a
    /// library does not link with it. The build then starts over.
    pub other_nvcc_mode: Option<String>,
    runner: Runner<Label>,
    progress: Arc<ProgressFile>,
}

impl<'a> Session<'a> {
    /// `began` is the start of the first attempt, from which the report counts times.
    pub fn new(
        config: &'a Config,
        cache: &Arc<Cache>,
        snapshot: &Arc<Snapshot>,
        report: &'a mut Report,
        began: Instant,
    ) -> Result<Self> {
        let (mut libraries, mut flag_sets) = (IdVec::default(), IdVec::default());
        let mut add_library = |import: Option<&'a DeviceLibrary>| {
            let library = import.map_or(&config.library, |import| &import.library);
            let roots = library.roots.clone();
            let inputs = Inputs::new(roots, snapshot.clone(), cache.clone(), config.env.clone());
            let whole = Library {
                id: LibraryId::from_index(libraries.len()),
                config: library,
                flags: &library.flags,
                flag_set: FlagSetId::from_index(flag_sets.len()),
                inputs: Arc::new(inputs),
                import,
            };
            for flags in library.flag_sets() {
                flag_sets.push(Library {
                    flags,
                    flag_set: FlagSetId::from_index(flag_sets.len()),
                    ..whole.clone()
                });
            }
            libraries.push(whole);
        };
        add_library(None);
        for import in config
            .imports
            .iter()
            .filter_map(|export| export.device.as_ref())
        {
            check_platform(config, import)?;
            // Without relocatable device code, nothing can call into another library.
            if config.library.flags.rdc {
                add_library(Some(import));
            }
        }
        let progress = Arc::new(ProgressFile::open(
            &config.env,
            &report.package,
            &report.library,
        ));
        report.fallbacks.clear();
        let _ = std::fs::remove_dir_all(side_files::folder(config));
        report.precompiled.clear();
        report.file_commands.clear();
        Ok(Self {
            config,
            libraries,
            flag_sets,
            report,
            warnings: Diagnostics::default(),
            splitting: Splitting::Untried,
            host_runtimes: HostRuntimes::default(),
            suspects: SortedSet::new(),
            other_nvcc_mode: None,
            runner: Runner::new(&config.work_dir(), began, progress.clone())?,
            progress,
        })
    }

    /// The library being built.
    pub fn own(&self) -> &Library<'a> {
        &self.libraries[LibraryId::OWN]
    }

    /// The units of one library's sources, in order.
    pub fn source_units(&self, id: LibraryId) -> Vec<Unit> {
        let config = self.libraries[id].config;
        let mut units = Vec::new();
        for (index, source) in config.sources.iter().enumerate() {
            let flags = config.flags_of(source);
            for library in self.flag_sets.values() {
                if library.id == id && library.flags == flags {
                    units.push(library.source_unit(index));
                }
            }
        }
        units
    }

    /// A unit's source file, as on the compiler's command line. A foreign object has none.
    pub fn source_of(&self, unit: &Unit) -> Option<&'a str> {
        Some(&self.libraries[unit.library].config.sources[unit.source?])
    }

    /// Tells editors how the own sources with these flags are compiled.
    pub fn report_command(&mut self, flag_set: FlagSetId, command: &Invocation) {
        if flag_set == FlagSetId::OWN {
            self.report.host_command = command.words();
            return;
        }
        let library = &self.flag_sets[flag_set];
        for file in &self.config.library.file_settings {
            if library.id == LibraryId::OWN && file.flags == *library.flags {
                let commands = &mut self.report.file_commands;
                commands.retain(|(source, _)| *source != file.source);
                commands.push((file.source.as_str().into(), command.words()));
            }
        }
    }

    /// What the builds of the other libraries have exported.
    pub fn imports(&self) -> impl Iterator<Item = &'a DeviceLibrary> {
        self.libraries.values().filter_map(|library| library.import)
    }

    /// See [`Runner::add`].
    pub fn add(&mut self, job: Job) -> JobId {
        self.runner.add(job)
    }

    /// See [`Runner::add_deferred`].
    pub fn add_deferred(&mut self, job: Job) -> JobId {
        self.runner.add_deferred(job)
    }

    /// Waits for a job, and adds its warnings to the build's, and writes its side files.
    pub fn wait(&mut self, job: JobId) -> Result<Arc<Outcome>> {
        let outcome = self.wait_quietly(job)?;
        self.warnings.add(&outcome.diagnostics);
        side_files::restore(self.config, &outcome)?;
        Ok(outcome)
    }

    /// Waits for a unit's compile. A dependency's warnings were shown when it was built.
    pub fn wait_for_unit(&mut self, unit: &Unit, job: JobId) -> Result<Arc<Outcome>> {
        if unit.is_own() {
            self.wait(job)
        } else {
            self.wait_quietly(job)
        }
    }

    /// The error holds the messages of every job that has failed, not only this one's.
    fn wait_quietly(&mut self, job: JobId) -> Result<Arc<Outcome>> {
        let outcome = (self.runner.wait(job))
            .map_err(|first| diagnostics::merge(&first, self.runner.failures()))?;
        if let Some(blob) = outcome.optional_output(FALLBACK) {
            if let Some(Fallback {
                kind,
                subject,
                detail,
            }) = json::from_slice(&blob.read()?)
            {
                self.fall_back(kind, &subject, detail);
            }
        }
        Ok(outcome)
    }

    /// Records for `cargo hip explain` why a shortcut was not taken. Of several details for one kind
    /// and subject, the first is kept.
    pub fn fall_back(&mut self, kind: FallbackKind, subject: &str, detail: String) {
        let fallbacks = &mut self.report.fallbacks;
        if !(fallbacks.iter()).any(|known| known.kind == kind && known.subject == subject) {
            let subject = subject.to_owned();
            fallbacks.push(Fallback {
                kind,
                subject,
                detail,
            });
        }
    }

    /// Lets running jobs finish, adds the jobs to the report, and returns the warnings.
    pub fn finish(self) -> Diagnostics {
        let summary = self.runner.finish();
        (self.report.jobs).push_all(summary.runs.into_iter().map(label::for_report));
        self.report.cached_jobs = summary.cache_hits;
        self.progress.finished();
        self.warnings
    }
}

fn check_platform(config: &Config, import: &DeviceLibrary) -> Result<()> {
    if import.platform == config.platform {
        return Ok(());
    }
    let message = format!(
        "this crate builds for the platform `{}`, but its device library `{}` was built for `{}`",
        config.platform, import.library.package, import.platform
    );
    Err(Error::new(ErrorKind::Config, message).help(
        "set `HIP_PLATFORM`, which applies to every crate that does not call `Build::platform`",
    ))
}
