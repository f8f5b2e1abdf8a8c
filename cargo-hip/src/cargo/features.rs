//! Cargo's options for features.

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::report::Report;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Features {
    /// Cargo features to turn on
    #[arg(short = 'F', long, value_name = "FEATURES", global = true)]
    pub features: Vec<String>,
    /// Turn on all Cargo features
    #[arg(long, global = true)]
    pub all_features: bool,
    /// Turn off the default Cargo features
    #[arg(long, global = true)]
    pub no_default_features: bool,
}

impl Features {
    pub fn cargo_flags(&self) -> impl Iterator<Item = String> {
        let lists = self.features.iter();
        (lists.map(|list| format!("--features={list}")))
            .chain(self.all_features.then(|| "--all-features".into()))
            .chain((self.no_default_features).then(|| "--no-default-features".into()))
    }

    pub fn are_given(&self) -> bool {
        self.cargo_flags().next().is_some()
    }

    /// Returns whether a report is of a build with these options. `table` is its package's
    /// `[features]`.
    pub fn are_those_of(&self, report: &Report, table: &BTreeMap<String, Vec<String>>) -> bool {
        let own_prefix = format!("{}/", report.package);
        let words = self.features.iter().flat_map(|it| it.split([',', ' ']));
        let mut pending: Vec<&str> = words.map(|it| it.trim_start_matches(&own_prefix)).collect();
        pending.extend((!self.no_default_features).then_some("default"));
        if self.all_features {
            pending.extend(table.keys().map(String::as_str));
        }
        let mut enabled = BTreeSet::new();
        while let Some(word) = pending.pop() {
            // `dependency/feature` also turns on the feature that is named like the dependency.
            let name = word.split('/').next().unwrap_or(word);
            if let Some(implied) = table.get(name).filter(|_| enabled.insert(name)) {
                pending.extend(implied.iter().map(String::as_str));
            }
        }
        enabled == report.features.iter().map(String::as_str).collect()
    }
}
