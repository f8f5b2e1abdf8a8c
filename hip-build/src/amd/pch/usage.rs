//! Tells the report which precompiled header each compile used, and which compiles to do without.

use hip_toolchain::Result;
use hip_toolchain::report::{HeaderUse, Report};
use hip_toolchain::support::SortedSet;

use super::consume::DEVIATION;
use super::maker::ASSERT_FAIL;
use super::obstacle::Obstacle;
use crate::amd::driver::Pass;
use crate::engine::job::Outcome;
use crate::groups::Program;

/// What was chosen for one compile. Its list of files is empty.
pub struct Usage(HeaderUse);

impl Usage {
    pub(super) fn new(pass: &Pass, label: &str, reason: Option<String>) -> Self {
        Self(HeaderUse {
            arch: pass.arch.as_ref().map(ToString::to_string),
            header: (!label.is_empty()).then(|| label.to_owned()),
            reason,
            files: Vec::new(),
        })
    }

    pub(super) fn none(pass: &Pass, obstacle: &Obstacle) -> Self {
        Self::new(pass, "", Some(obstacle.to_string()))
    }

    /// `outcome` is that of the compile of `file`.
    pub fn report(&self, file: &str, outcome: &Outcome, report: &mut Report) -> Result<()> {
        let mut used = self.0.clone();
        if let Some(blob) = outcome.optional_output(DEVIATION) {
            let text = blob.read_text()?;
            let (label, reason) = text.split_once('\n').unwrap_or_default();
            used.header = (!label.is_empty()).then(|| label.to_owned());
            used.reason = Some(reason.to_owned());
        }
        let is_same = |it: &&mut HeaderUse| {
            it.arch == used.arch && it.header == used.header && it.reason == used.reason
        };
        match report.precompiled.iter_mut().find(is_same) {
            Some(known) => known.files.push(file.to_owned()),
            None => {
                used.files.push(file.to_owned());
                report.precompiled.push(used);
            }
        }
        Ok(())
    }
}

/// The CUIDs of the units whose precompiled header may be why a link failed with `message`.
///
/// An error that the header has lost, such as a call of a host function, leaves a symbol undefined.
/// Otherwise it fails the back end, in the file that the link is named after. And no unit with
/// such a header defines [`ASSERT_FAIL`] for the others.
pub fn suspects(program: &Program, report: &Report, message: &str) -> SortedSet<String> {
    let words = SortedSet::from_iter(message.split([' ', '\n']));
    let mut suspects = SortedSet::new();
    for id in program.units() {
        let unit = program.unit(id);
        let had_one = |it: &HeaderUse| it.header.is_some() && it.files.contains(&unit.name);
        if !report.precompiled.iter().any(had_one) {
            continue;
        }

        if words.contains(&ASSERT_FAIL)
            || !words.contains(&"undefined") && message.contains(&format!("`{}`", unit.name))
            || program.has_symbol(id, &|symbol| {
                !symbol.defined && words.contains(&symbol.name.as_str())
            })
        {
            suspects.insert(unit.cuid.clone());
        }
    }
    suspects
}
