//! What the text and the JSON output of `cargo hip inspect` share.

use std::collections::BTreeMap;

use hip_toolchain::Result;
use serde::Serialize;

use super::args::Args;
use crate::binary::code::Code;
use crate::binary::code::metadata::Resources;
use crate::binary::container::Binary;
use crate::binary::names;
use crate::verbs::file_archs::FileArchs;

/// One run of the verb.
pub struct Inspection<'a> {
    pub args: &'a Args,
    pub binary: &'a Binary<'a>,
    pub archs: FileArchs,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    #[serde(flatten)]
    pub resources: Option<Resources>,
}

impl Inspection<'_> {
    pub fn wants_details(&self) -> bool {
        self.args.kernels || self.args.filter.is_some()
    }

    /// Returns the kernels that pass the filter, with their details if those were asked for.
    pub fn kernels(&self, code: &Code<'_>) -> Result<Vec<Kernel>> {
        let mut resources = BTreeMap::new();
        if self.wants_details() {
            let all = code.resources()?.into_iter();
            resources.extend(all.map(|kernel| (kernel.name.0.clone(), kernel)));
        }
        let mut kernels = code.kernels()?.unwrap_or_default();
        kernels.sort_unstable();
        let kernels = kernels.into_iter().map(|name| Kernel {
            demangled: self.wants_details().then(|| names::demangled(&name)),
            resources: resources.remove(&name),
            name,
        });
        let text = self.args.filter.as_deref().unwrap_or_default();
        let passes = |kernel: &Kernel| {
            let mut spellings = kernel.demangled.iter().chain([&kernel.name]);
            spellings.any(|name| name.contains(text))
        };
        Ok(kernels.filter(passes).collect())
    }
}
