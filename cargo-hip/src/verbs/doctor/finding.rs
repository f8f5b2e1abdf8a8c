//! One line of the diagnosis.

use std::fmt;

use hip_toolchain::arch::Arch;
use hip_toolchain::{Error, Result};
use serde::Serialize;

use crate::output::{BAD, GOOD, NOTE, WARNING};

#[derive(Debug, Serialize)]
pub struct Finding {
    name: &'static str,
    pub status: Status,
    pub detail: String,
    /// Why this part was chosen.
    why: Option<String>,
    fixes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Builds work, but their programs may not.
    Warning,
    /// Builds fail.
    Error,
}

impl Finding {
    pub fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self {
            name,
            status: Status::Ok,
            detail: detail.to_string(),
            why: None,
            fixes: Vec::new(),
        }
    }

    pub fn warning(name: &'static str, problem: &Error) -> Self {
        Self {
            status: Status::Warning,
            ..Self::error(name, problem)
        }
    }

    pub fn error(name: &'static str, problem: &Error) -> Self {
        Self {
            status: Status::Error,
            fixes: problem.remedies().to_vec(),
            ..Self::ok(name, problem.message().trim_end())
        }
    }

    pub fn of(name: &'static str, result: Result<String>) -> Self {
        result.map_or_else(
            |problem| Self::error(name, &problem),
            |detail| Self::ok(name, detail),
        )
    }

    /// Cuts a compiler's output down to its first errors, so that the fix stays on the screen.
    #[must_use]
    pub fn abridged(mut self) -> Self {
        const MAX_LINES: usize = 4;
        if self.detail.lines().count() > MAX_LINES {
            let mut lines = self.detail.lines();
            let title = lines.next();
            let errors = lines.filter(|line| line.contains("error") || line.contains("undefined"));
            let kept = title.into_iter().chain(errors).take(MAX_LINES);
            self.detail = kept
                .chain(["(`-v` shows all of it)"])
                .collect::<Vec<_>>()
                .join("\n");
        }
        self
    }

    #[must_use]
    pub fn because(mut self, why: impl Into<String>) -> Self {
        self.why = Some(why.into());
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INDENT: &str = "                           ";
        let (label, style) = match self.status {
            Status::Ok => ("ok", GOOD),
            Status::Warning => ("warning", WARNING),
            Status::Error => ("error", BAD),
        };
        let detail = self.detail.replace('\n', &format!("\n{INDENT}"));
        write!(f, "{style}{label:>7}{style:#}  {:18}{detail}", self.name)?;
        self.why.iter().try_for_each(|why| write!(f, " ({why})"))?;
        self.fixes
            .iter()
            .try_for_each(|fix| write!(f, "\n{INDENT}{NOTE}help{NOTE:#}: {fix}"))?;
        writeln!(f)
    }
}

/// Returns the archs as a list for people.
pub fn arch_names(archs: &[Arch]) -> String {
    archs
        .iter()
        .map(Arch::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}
