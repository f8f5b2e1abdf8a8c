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
pub use flags::{depfile_flags, files_read, to_front_end, trial};
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
pub use linker::Linker;
pub use pass::Pass;
use programs::Programs;

use crate::engine::pool;
use crate::ids::{ArchId, FlagSetId, IdVec, LibraryId};
use crate::session::Session;

/// Every command of a build.
pub struct Commands {
    /// The compiler's version line.
    pub version: String,
    /// Absent where no host code is compiled.
    pub hosts: IdVec<FlagSetId, Option<Arc<Pass>>>,
    pub archs: IdVec<ArchId, ArchCommands>,
}

pub struct ArchCommands {
    pub target: TargetId,
    pub passes: IdVec<FlagSetId, Arc<Pass>>,
    pub linker: Linker,
}

/// Notes the host passes in the report, with any flags that the driver may yet refuse.
pub fn report_host_commands(session: &mut Session, rocm: &Rocm) {
    for id in session.flag_sets.ids() {
        let clang = flags::host(rocm, &session.config.target, &session.flag_sets[id]);
        session.report_command(id, &clang);
    }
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
    let host = hosts[FlagSetId::OWN].as_ref().filter(|_| with_host);
    let mut programs = Programs::default();
    let mut commands = Commands {
        version: (batches
            .iter()
            .map(|batch| &batch.runs[FlagSetId::OWN])
            .chain(host))
        .next()
        .map_or_else(String::new, |run| run.version.clone()),
        hosts: IdVec::default(),
        archs: IdVec::default(),
    };
    for arch in archs {
        let runs = &batches[batches
            .iter()
            .take_while(|batch| !batch.archs.contains(arch))
            .count()]
        .runs;
        let mut passes = IdVec::default();
        for (id, library) in session.flag_sets.iter() {
            let clang = flags::device(rocm, &config.target, library, std::slice::from_ref(arch));
            let device = runs[id].front_end(Some(arch.processor()))?;
            let flags = library.flags;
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
                &runs[FlagSetId::OWN],
                &mut programs,
            )?,
        });
    }
    let mut compiled = Vec::new();
    for (id, run) in hosts.iter() {
        let library = &session.flag_sets[id];
        let Some(run) = (run.as_ref()).filter(|_| with_host && library.id == LibraryId::OWN) else {
            commands.hosts.push(None);
            continue;
        };
        let (clang, amendment) = (run.clang.clone(), Amendment::default());
        let pass = Pass::new(rocm, library, None, clang, amendment, run, &mut programs)?;
        session.report_command(id, &pass.clang);
        commands.hosts.push(Some(pass));
        compiled.push(run);
    }
    runtimes::find(session, &compiled)?;
    session.report.compiler.clone_from(&commands.version);
    Ok(commands)
}

struct DryRuns {
    batches: Vec<Batch>,
    /// Where host code is compiled, and for each set that has flags for the host alone.
    hosts: IdVec<FlagSetId, Option<DryRun>>,
    /// The host pass with `CXXFLAGS` and without the flags for it alone, where a set has both.
    inheriting: IdVec<FlagSetId, Option<DryRun>>,
}

/// Archs that one run of the driver covers, which saves a process for each of the others.
struct Batch {
    archs: Vec<TargetId>,
    runs: IdVec<FlagSetId, DryRun>,
}

/// What the driver is asked about.
enum Subject {
    /// The device passes of the batch with this index, for the next set of flags in order.
    Batch(usize),
    Host(FlagSetId),
    Inheriting(FlagSetId),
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
        hosts: session.flag_sets.values().map(|_| None).collect(),
        inheriting: session.flag_sets.values().map(|_| None).collect(),
    };
    let mut queries = Vec::new();
    for (index, archs) in batch(archs).into_iter().enumerate() {
        for library in session.flag_sets.values() {
            let clang = flags::device(rocm, &config.target, library, &archs);
            queries.push((Subject::Batch(index), clang, Vec::new()));
        }
        let runs = IdVec::default();
        dry_runs.batches.push(Batch { archs, runs });
    }
    for (id, library) in session.flag_sets.iter() {
        let flags = library.flags;
        if with_host && library.id == LibraryId::OWN || flags.has_host_flags() {
            let clang = flags::host(rocm, &config.target, library);
            // `CXXFLAGS` may be meant for another compiler.
            queries.push((Subject::Host(id), clang, flags.inherited_host.clone()));
        }
        if !flags.inherited_host.is_empty() {
            let clang = flags::host_without_own_flags(rocm, &config.target, library);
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
            Subject::Host(id) => dry_runs.hosts[id] = Some(run?),
            Subject::Inheriting(id) => dry_runs.inheriting[id] = Some(run?),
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
