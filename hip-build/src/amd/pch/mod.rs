//! Precompiled headers. Parsing HIP's headers is most of a small file's time, in every pass.
//!
//! | File | Decides |
//! |---|---|
//! | `mod.rs` | Whether a file gets a precompiled header, and which files share one |
//! | `preamble.rs` | Which headers it holds |
//! | `job.rs` | How it is made, and whether it is safe to use |
//! | `consume.rs` | How a compile uses it |

mod ast_file;
mod consume;
mod device_variables;
mod job;
mod preamble;

use std::sync::Arc;

pub use consume::Precompiled;
use preamble::Scanner;

use super::driver::Pass;
use crate::config::library::Library;
use crate::engine::job::KeyPart;
use crate::ids::JobId;
use crate::session::Session;

/// The precompiled headers of a build.
#[derive(Default)]
pub struct Headers {
    scanner: Scanner,
    /// Each pass and list of headers that has a job.
    jobs: Vec<(Arc<Pass>, Vec<String>, JobId)>,
}

/// The precompiled header that one compile is to use.
pub struct Choice {
    /// Makes the header. It is deferred, so it runs only for a compile that has to run.
    pub job: JobId,
    /// For the compile's key.
    pub key: KeyPart,
    /// For [`Precompiled::load`].
    pub guards: Vec<String>,
}

impl Headers {
    /// Chooses by the sources and flags alone, never by what is cached, so that an incremental build
    /// makes the same bytes as a clean one.
    pub fn choose(
        &mut self,
        session: &mut Session,
        library: &Library,
        pass: &Arc<Pass>,
        source: &str,
    ) -> Option<Choice> {
        if !session.config.precompiled_headers || !pays_off(library) || pass.forces_includes {
            return None;
        }
        let preamble = self
            .scanner
            .preamble(&pass.headers.search, source, &library.precompile);
        let known = (self.jobs.iter())
            .find(|(other, headers, _)| Arc::ptr_eq(other, pass) && *headers == preamble.headers);
        let job = known.map(|(.., job)| *job).unwrap_or_else(|| {
            let job = session.add_deferred(job::new(pass, &preamble));
            self.jobs
                .push((Arc::clone(pass), preamble.headers.clone(), job));
            job
        });
        Some(Choice {
            job,
            key: KeyPart::new("the precompiled header", preamble.digest()),
            guards: preamble.guards,
        })
    }
}

/// Precompiling costs more than one parse, so a lone file gains only when it is edited. As with
/// rustc's incremental compilation, development builds pay for that and release builds do not.
fn pays_off(library: &Library) -> bool {
    library.sources.len() > 1 || !library.flags.is_release() || !library.precompile.is_empty()
}
