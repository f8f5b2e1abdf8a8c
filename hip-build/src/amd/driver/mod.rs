//! The clang and lld commands of a build, with their cache keys.
//!
//! `flags` writes the command lines. `dry_run` asks clang's driver what it would do with them, and
//! `pass` and `linker` turn the answer into keys. `amend`, `side_files` and `runtimes` act on what the
//! answer shows of the user's flags.

mod amend;
mod dry_run;
mod flags;
mod linker;
mod pass;
mod programs;
mod runtimes;
mod side_files;

use std::sync::Arc;

use amend::Amendment;
use dry_run::DryRun;
pub use flags::{depfile_flags, files_read, to_front_end};
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::process::Invocation;
pub use linker::Linker;
pub use pass::Pass;
use programs::Programs;

use crate::engine::pool;
use crate::ids::{ArchId, IdVec, LibraryId};
use crate::session::Session;

/// Every command of a build.
pub struct Commands {
    /// The compiler's version line.
    pub version: String,
    /// Absent where no host code is compiled.
    pub host: Option<Arc<Pass>>,
    pub archs: IdVec<ArchId, ArchCommands>,
}

pub struct ArchCommands {
    pub target: TargetId,
    /// Each library is compiled with its own flags.
    pub passes: IdVec<LibraryId, Arc<Pass>>,
    pub linker: Linker,
}

/// The host pass, with any flags that the driver may yet refuse.
pub fn host_command(session: &Session, rocm: &Rocm) -> Invocation {
    flags::host(rocm, &session.config.target, &session.config.library)
}

/// Asks the driver about every pass, and notes the compiler and the host command in the report.
pub fn probe(
    session: &mut Session,
    rocm: &Rocm,
    archs: &[TargetId],
    with_host: bool,
) -> Result<Commands> {
    let config = session.config;
    for name in flags::ENVIRONMENT_VARIABLES {
        // Reading a variable has Cargo watch it.
        config.env.get(name);
    }
    let DryRuns {
        batches,
        hosts,
        inheriting,
    } = run_driver(session, rocm, archs, with_host)?;
    let host = hosts[LibraryId::OWN].as_ref().filter(|_| with_host);
    let mut programs = Programs::default();
    let mut commands = Commands {
        version: (batches
            .iter()
            .map(|batch| &batch.runs[LibraryId::OWN])
            .chain(host))
        .next()
        .map_or_else(String::new, |run| run.version.clone()),
        host: None,
        archs: IdVec::default(),
    };
    for arch in archs {
        let runs = &batches[batches
            .iter()
            .take_while(|batch| !batch.archs.contains(arch))
            .count()]
        .runs;
        let mut passes = IdVec::default();
        for (id, library) in session.libraries.iter() {
            let clang = flags::device(
                rocm,
                &config.target,
                library.config,
                std::slice::from_ref(arch),
            );
            let device = runs[id].front_end(Some(arch.processor()))?;
            let flags = &library.config.flags;
            let mut amendment = Amendment::default();
            if let Some(host) = hosts[id].as_ref().filter(|_| flags.has_host_flags()) {
                amendment.match_cpu(device, host.front_end(None)?);
                if !flags.inherited_host.is_empty() {
                    let host = inheriting[id].as_ref().unwrap_or(host);
                    amendment.match_declarations(device, host.front_end(None)?);
                }
            }
            passes.push(Pass::new(
                rocm,
                library,
                Some(arch),
                clang,
                amendment,
                &runs[id],
                &mut programs,
            )?);
        }
        commands.archs.push(ArchCommands {
            target: arch.clone(),
            passes,
            linker: Linker::new(
                rocm,
                session.own(),
                arch,
                &runs[LibraryId::OWN],
                &mut programs,
            )?,
        });
    }
    if let Some(run) = host {
        let pass = Pass::new(
            rocm,
            session.own(),
            None,
            run.clang.clone(),
            Amendment::default(),
            run,
            &mut programs,
        )?;
        session.report.host_command = pass.clang.words();
        commands.host = Some(pass);
        runtimes::find(session, run)?;
    }
    session.report.compiler.clone_from(&commands.version);
    Ok(commands)
}

struct DryRuns {
    batches: Vec<Batch>,
    /// For the library whose host code is compiled, and for each that has flags for the host alone.
    hosts: IdVec<LibraryId, Option<DryRun>>,
    /// The host pass with `CXXFLAGS` and without the flags for it alone, where a library has both.
    inheriting: IdVec<LibraryId, Option<DryRun>>,
}

/// Archs that one run of the driver covers, which saves a process for each of the others.
struct Batch {
    archs: Vec<TargetId>,
    runs: IdVec<LibraryId, DryRun>,
}

/// What the driver is asked about.
enum Subject {
    /// The device passes of the batch with this index, for the next library in order.
    Batch(usize),
    Host(LibraryId),
    Inheriting(LibraryId),
}

fn run_driver(
    session: &Session,
    rocm: &Rocm,
    archs: &[TargetId],
    with_host: bool,
) -> Result<DryRuns> {
    let config = session.config;
    let mut dry_runs = DryRuns {
        batches: Vec::new(),
        hosts: session.libraries.values().map(|_| None).collect(),
        inheriting: session.libraries.values().map(|_| None).collect(),
    };
    let mut queries = Vec::new();
    for (index, archs) in batch(archs).into_iter().enumerate() {
        for library in session.libraries.values() {
            let clang = flags::device(rocm, &config.target, library.config, &archs);
            queries.push((Subject::Batch(index), clang, Vec::new()));
        }
        let runs = IdVec::default();
        dry_runs.batches.push(Batch { archs, runs });
    }
    for (id, library) in session.libraries.iter() {
        let flags = &library.config.flags;
        if with_host && id == LibraryId::OWN || flags.has_host_flags() {
            let clang = flags::host(rocm, &config.target, library.config);
            // `CXXFLAGS` may be meant for another compiler.
            queries.push((Subject::Host(id), clang, flags.inherited_host.clone()));
        }
        if !flags.inherited_host.is_empty() {
            let clang = flags::host_without_own_flags(rocm, &config.target, library.config);
            queries.push((Subject::Inheriting(id), clang, flags.inherited_host.clone()));
        }
    }
    let answers = pool::map(queries, |(subject, clang, optional)| {
        let mode: &[&str] = match subject {
            // Without `-c`, the driver prints the link too.
            Subject::Batch(_) => &[],
            Subject::Host(_) | Subject::Inheriting(_) => &["-c"],
        };
        (subject, DryRun::of(clang, mode, &optional))
    })?;
    for (subject, run) in answers {
        match subject {
            Subject::Batch(index) => _ = dry_runs.batches[index].runs.push(run?),
            Subject::Host(library) => dry_runs.hosts[library] = Some(run?),
            Subject::Inheriting(library) => dry_runs.inheriting[library] = Some(run?),
        }
    }
    Ok(dry_runs)
}

/// The archs of a batch need the same code object version, which is a flag for all of them, and
/// different processors, by which their commands are told apart.
fn batch(archs: &[TargetId]) -> Vec<Vec<TargetId>> {
    let mut batches: Vec<Vec<TargetId>> = Vec::new();
    for arch in archs {
        let goes_with = |other: &TargetId| {
            other.processor() != arch.processor()
                && other.min_code_object_version() == arch.min_code_object_version()
        };
        match batches.iter_mut().find(|batch| batch.iter().all(goes_with)) {
            Some(batch) => batch.push(arch.clone()),
            None => batches.push(vec![arch.clone()]),
        }
    }
    batches
}
