//! Precompiled headers. Parsing headers is most of a small file's time, in every pass.
//!
//! | File | Decides |
//! |---|---|
//! | `mod.rs` | Whether a file gets a precompiled header, and which |
//! | `preamble.rs` | Which headers a file starts with |
//! | `sharing.rs` | Which of them many files have in common |
//! | `survey.rs` | Whether files reach those in the same state, and the preprocessor allows it |
//! | `job.rs`, `header.rs` | Which jobs make the header, and what they store |
//! | `maker.rs`, `ast_dump.rs` | How it is made, and whether its code allows it |
//! | `consume.rs` | How a compile uses it |
//!
//! A scan of the sources only proposes headers, and the compiler decides. Files share one if they reach
//! the same files with the same tokens and macros. It is chained onto the base header, and since clang
//! stores the lower header's path in the upper one and caches move, every compile gets the lower one
//! as the same file descriptor. Nothing is chained onto HIP 5's own header, whose `threadIdx` would not
//! survive it.
//!
//! Templates are instantiated at the end of each file, where they see its overloads. They are
//! instantiated once, in the header, only if all instances are of the toolchain's templates and serve
//! only the toolchain's own code.

mod ast_dump;
mod ast_file;
mod consume;
mod content;
mod header;
mod job;
mod maker;
mod obstacle;
mod preamble;
mod sharing;
mod survey;
mod usage;

use std::sync::Arc;

use consume::Ticket;
pub use consume::{Choice, Precompiled};
use content::Content;
use hip_toolchain::Result;
use hip_toolchain::support::CollectVec;
use obstacle::Obstacle;
use preamble::{Preamble, Scanner, Start};
use sharing::Scales;
use survey::Summary;
pub use usage::{Usage, suspects};

use super::driver::Pass;
use crate::config::Precompiling;
use crate::digest::Digest;
use crate::ids::JobId;
use crate::session::{Library, Session};

/// A header with templates of the user's often instantiates one, and is then made twice. That costs
/// as much as this many files would have saved, if half of such headers do.
const FILES_TO_RISK_A_SECOND_TRY: usize = 24;

/// Reads the sources' leading includes, once for all passes.
#[derive(Default)]
pub struct Planner {
    scanner: Scanner,
    scales: Scales,
}

/// The precompiled headers for the sources that one pass compiles. They depend on the sources
/// and flags alone, never on what is cached, so that an incremental build makes the same bytes as a
/// clean one.
pub struct Plan {
    pub pass: Arc<Pass>,
    /// For each source in order, unless nothing is precompiled.
    files: Result<Vec<File>, Obstacle>,
    /// Each precompile job, by the digest of its arguments.
    jobs: Vec<(Digest, JobId)>,
}

struct File {
    base: Preamble,
    shared: Option<Shared>,
}

/// A longer preamble, which other files may have too.
struct Shared {
    preamble: Preamble,
    is_forced: bool,
    survey: JobId,
    /// The survey's result, once it is known. The error is the text of an obstacle.
    summary: Result<Summary, String>,
}

impl Planner {
    /// Adds the surveys, which [`Plan::finish`] waits for.
    pub fn start(
        &mut self,
        session: &mut Session,
        library: &Library,
        pass: &Arc<Pass>,
        sources: &[&str],
    ) -> Plan {
        let named = &library.config.precompile;
        let mode = session.config.precompiling;
        let is_forced = mode == Precompiling::Forced;
        let files = if mode == Precompiling::Off {
            Err(Obstacle::TurnedOff)
        } else if pass.forces_includes {
            Err(Obstacle::ForcedInclude)
        } else if sources.len() == 1 && !is_forced {
            Err(Obstacle::LoneFile)
        } else {
            let search = &pass.headers.search;
            let starts = sources
                .iter()
                .map(|it| self.scanner.scan(search, it))
                .collect_vec();
            Ok(self.add_surveys(session, pass, &starts, named, is_forced))
        };
        Plan {
            pass: Arc::clone(pass),
            files,
            jobs: Vec::new(),
        }
    }

    /// `named` are the arguments of `precompile`.
    fn add_surveys(
        &mut self,
        session: &mut Session,
        pass: &Arc<Pass>,
        starts: &[Start],
        named: &[String],
        forces_named: bool,
    ) -> Vec<File> {
        let locate = |path: &String| pass.inputs.roots.real_path(path);
        let named_paths = named.iter().map(locate).collect_vec();
        let is_named = |preamble: &Preamble| {
            (preamble.headers.last())
                .is_some_and(|it| named.contains(&it.name) || named_paths.contains(&it.real_path))
        };
        let mut weigh = |preamble: &Preamble| self.scales.weigh(&pass.headers.search, preamble);
        let mut files = starts
            .iter()
            .map(|start| File {
                base: start.base.clone(),
                shared: None,
            })
            .collect_vec();
        let mut surveys: Vec<(Digest, JobId)> = Vec::new();
        for set in sharing::find(starts, &is_named, forces_named, &mut weigh) {
            for (index, preamble) in set {
                let file = &mut files[index];
                let (content, base) =
                    (Content::new(pass, preamble), Content::new(pass, &file.base));
                let digest = job::key_part(pass, Some(&content), &base).digest;
                let mut add = || session.add(survey::job(pass, content.clone(), &base));
                file.shared = Some(Shared {
                    preamble: preamble.clone(),
                    is_forced: forces_named && is_named(preamble),
                    survey: known_or_new(&mut surveys, &digest, &mut add),
                    summary: Err(String::new()),
                });
            }
        }
        files
    }
}

impl Plan {
    pub fn finish(&mut self, session: &mut Session) -> Result<()> {
        for file in self.files.iter_mut().flatten() {
            if let Some(shared) = &mut file.shared {
                shared.summary = survey::load(&*session.wait(shared.survey)?)?;
            }
        }
        Ok(())
    }

    /// Chooses for the source at `index`, whose CUID is `cuid`.
    pub fn choose(
        &mut self,
        session: &mut Session,
        index: usize,
        cuid: &str,
    ) -> (Option<Choice>, Usage) {
        let pass = &self.pass;
        let files = match &self.files {
            Ok(_) if pass.arch.is_some() && session.suspects.contains(cuid) => {
                return (None, Usage::none(pass, &Obstacle::DidNotLink));
            }
            Ok(files) => files,
            Err(obstacle) => return (None, Usage::none(pass, obstacle)),
        };
        let file = &files[index];
        let (mut wanted, mut base, mut own) = (None, &file.base, &file.base);
        let mut reason = None;
        let no_headers = Preamble::default();
        if let Some(shared) = &file.shared {
            match sharers(files, shared) {
                Ok(sharers) => {
                    // Any of their preambles would do. This choice seldom changes with a new file.
                    let preambles = sharers.iter().map(|it| &it.1.preamble);
                    let shortest = preambles.min_by_key(|it| it.headers.len());
                    wanted = shortest.map(|preamble| Content::new(pass, preamble));
                    if let (Some(wanted), Ok(summary)) = (&mut wanted, &shared.summary) {
                        wanted.tries_instances &= !summary.mentions_templates
                            || shared.is_forced
                            || sharers.len() >= FILES_TO_RISK_A_SECOND_TRY;
                    }
                    own = &shared.preamble;
                    // The base stands in for all of them if the header turns out to be unsafe.
                    if sharers.iter().any(|it| it.0.base.headers.is_empty()) {
                        base = &no_headers;
                    }
                }
                Err(text) => {
                    reason = Some(format!(
                        "{}: {text}",
                        Content::new(pass, &shared.preamble).label
                    ));
                }
            }
        }
        let base_includers = base.includers.clone();
        let base = Content::new(pass, base);
        let mut key = job::key_part(pass, None, &base);
        let mut add = || session.add_deferred(job::base(pass, base.clone()));
        let mut job = known_or_new(&mut self.jobs, &key.digest, &mut add);
        if let Some(wanted) = &wanted {
            key = job::key_part(pass, Some(wanted), &base);
            let mut add = || session.add_deferred(job::shared(pass, wanted.clone(), &base, job));
            job = known_or_new(&mut self.jobs, &key.digest, &mut add);
        }
        let label = wanted.as_ref().unwrap_or(&base).label.clone();
        let usage = Usage::new(pass, &label, reason);
        let ticket = Ticket {
            chosen: (label, own.includers.clone()),
            base: (base.label, base_includers),
        };
        (Some(Choice { job, key, ticket }), usage)
    }
}

/// The files whose preambles come to the same as `shared`, if a header for them pays. The error is
/// the text of an obstacle.
fn sharers<'a>(files: &'a [File], shared: &Shared) -> Result<Vec<(&'a File, &'a Shared)>, String> {
    let summary = shared.summary.as_ref().map_err(String::clone)?;
    let mut sharers = Vec::new();
    for file in files {
        if let Some(
            other @ Shared {
                summary: Ok(its), ..
            },
        ) = &file.shared
        {
            if its.digest == summary.digest {
                sharers.push((file, other));
            }
        }
    }
    // Making and checking the header costs two parses of it, and saves making the base's. Each file
    // saves what the header adds, less the instances that the base has ready.
    let saving = summary.extra_size.saturating_sub(summary.base_size / 4);
    let obstacle = match sharers.len() {
        _ if shared.is_forced => return Ok(sharers),
        ..=2 => Obstacle::TooFewFiles,
        count if (count - 2) * saving < summary.base_size => Obstacle::TooSlow,
        _ => return Ok(sharers),
    };
    Err(obstacle.to_string())
}

fn known_or_new(
    jobs: &mut Vec<(Digest, JobId)>,
    digest: &Digest,
    add: &mut dyn FnMut() -> JobId,
) -> JobId {
    if let Some((_, job)) = jobs.iter().find(|(known, _)| known == digest) {
        return *job;
    }
    let job = add();
    jobs.push((digest.clone(), job));
    job
}
