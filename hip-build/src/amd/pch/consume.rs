//! Compiles a file with a precompiled header.

use hip_toolchain::Result;
use hip_toolchain::support::os;
use hip_toolchain::support::process::Invocation;

use super::header::{Header, REASON};
use super::maker::NO_MODULES;
use super::obstacle::Obstacle;
use super::preamble::Includers;
use crate::amd::driver::{Pass, to_front_end};
use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Outcome};
use crate::ids::JobId;

/// An output of a compile that did not get the header chosen for it. It has the label of the
/// header that was used, if any, a line break, and the reason.
pub const DEVIATION: Name = Name("precompiled");

/// The precompiled header that one compile is to use.
pub struct Choice {
    /// Makes the header. It is deferred, so it runs only for a compile that has to run.
    pub job: JobId,
    /// For the compile's key.
    pub key: KeyPart,
    pub(super) ticket: Ticket,
}

/// What a compile's job must know of the header chosen for it.
pub struct Ticket {
    /// The header's label, and what is open when the file has included it.
    pub(super) chosen: (String, Includers),
    /// The same for the base, which the header holds if its job gives a [`REASON`].
    pub(super) base: (String, Includers),
}

/// One compile's use of its precompiled header.
#[derive(Default)]
pub struct Precompiled {
    /// Absent if it cannot be used.
    header: Option<Header>,
    flags: Vec<String>,
    label: String,
    /// Why it is not the one that was chosen.
    reason: Option<String>,
}

impl Precompiled {
    /// For a job that runs after that of its `choice`, if it has one.
    pub fn of_choice(context: &Context, pass: &Pass, choice: Option<Choice>) -> Result<Self> {
        match (&context.prerequisite, choice) {
            (Some(outcome), Some(choice)) => Self::load(outcome, pass, choice.ticket),
            _ => Ok(Self::default()),
        }
    }

    fn load(outcome: &Outcome, pass: &Pass, ticket: Ticket) -> Result<Self> {
        let reason = outcome
            .optional_output(REASON)
            .map(Blob::read_text)
            .transpose()?;
        let (label, includers) = match reason {
            Some(_) => ticket.base,
            None => ticket.chosen,
        };
        let mut found = Self {
            reason,
            ..Self::default()
        };
        if let Some(header) = Header::load(outcome)? {
            found.label = label;
            if may_notice(pass, &header.files, &includers) {
                found.give_up(&Obstacle::SeesIncluder);
            } else {
                found.flags = flags(pass, header.blob.path.as_str());
                found.header = Some(header);
            }
        }
        Ok(found)
    }

    fn give_up(&mut self, obstacle: &Obstacle) {
        *self = Self {
            reason: Some(format!("{}: {obstacle}", self.label)),
            ..Self::default()
        };
    }

    /// Has `run` run `clang` with this header, and returns the warnings. If that fails, only a plain
    /// compile shows whether the file is wrong, and with which errors.
    pub fn compile(
        &mut self,
        clang: Invocation,
        run: &dyn Fn(Invocation) -> Result<String>,
    ) -> Result<String> {
        if let Some(header) = &self.header {
            let lower = header.lower.as_ref().map(|it| it.path.clone());
            match run(clang.clone().args(&self.flags).lending(lower)) {
                Ok(diagnostics) => return Ok(header.warnings.clone() + &diagnostics),
                Err(error) => self.give_up(&Obstacle::from_errors(error.message())),
            }
        }
        run(clang)
    }

    /// Adds the header's files to those of a compile's depfile, if that is too short to have them.
    /// Clang 15 to 24 list them by themselves, but nothing promises that, and a compiler that did
    /// not would otherwise get stale cache hits. Returns the compile's [`DEVIATION`].
    pub fn finish(self, read: &mut Vec<String>) -> Option<(Name, Artifact)> {
        if let Some(header) = self.header.filter(|it| it.files.len() > read.len()) {
            read.extend(header.files);
        }
        let text = format!("{}\n{}", self.label, self.reason?);
        Some((DEVIATION, Artifact::Bytes(text.into_bytes())))
    }
}

/// A precompiled header knows its files by their absolute paths. The maps make those relative again,
/// unless a flag maps the package's folder already. They bypass the driver, which would also have
/// `__FILE__` lose each `./`.
fn flags(pass: &Pass, header: &str) -> Vec<String> {
    let package = pass.inputs.roots.package();
    let mut flags = vec![NO_MODULES.to_owned(), "-include-pch".into(), header.into()];
    let own_map = format!("-ffile-prefix-map={package}=");
    if !pass.clang.args.iter().any(|it| it.starts_with(&own_map)) {
        for kind in ["macro", "debug", "coverage"] {
            flags.push(format!("-f{kind}-prefix-map={package}/="));
        }
    }
    to_front_end(&flags)
}

/// Whether the precompiled `files` include one of `includers`, or may test one of their guards.
fn may_notice(pass: &Pass, files: &[String], includers: &Includers) -> bool {
    let mentions_a_guard = |text: &[u8]| {
        (includers.guards.iter()).any(|guard| os::find(text, guard.as_bytes()).is_some())
    };
    let notices = |file: &String| {
        let path = pass.inputs.roots.locate(file);
        !pass.headers.is_toolchain_header(file)
            && includers
                .real_paths
                .contains(&pass.inputs.roots.real_path(file))
            || !includers.guards.is_empty()
                && std::fs::read(path).is_ok_and(|text| mentions_a_guard(&text))
    };
    let mut flags = pass.clang.args.iter();
    flags.any(|flag| mentions_a_guard(flag.as_bytes())) || files.iter().any(notices)
}
