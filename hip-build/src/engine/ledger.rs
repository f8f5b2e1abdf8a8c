//! Each job's key in the previous build, kept only to explain why a job runs.

use std::fs;

use camino::Utf8PathBuf;
use hip_toolchain::support::{files, os};

use super::job::{KeyPart, Label};

/// A line for each job: its label, then the name and digest of each key part, between tabs.
pub struct Ledger {
    path: Utf8PathBuf,
    previous: String,
    current: String,
}

impl Ledger {
    pub fn open(path: Utf8PathBuf) -> Self {
        Self {
            previous: fs::read_to_string(&path).unwrap_or_default(),
            current: String::new(),
            path,
        }
    }

    pub fn note(&mut self, label: &Label, key: &[KeyPart]) {
        self.current.push_str(&line_start(label));
        for part in key {
            self.current
                .extend([part.name.as_str(), "\t", part.digest.short(), "\t"]);
        }
    }

    /// How a job's key differs from last time, or `None` if it is the same.
    pub fn difference(&self, label: &Label, key: &[KeyPart]) -> Option<String> {
        if self.previous.is_empty() {
            return Some("first build".to_owned());
        }
        let start = line_start(label);
        let line = os::find(self.previous.as_bytes(), start.as_bytes())
            .and_then(|at| self.previous[at + start.len()..].lines().next());
        let Some(line) = line else {
            return Some("new in this build".to_owned());
        };
        let fields: Vec<&str> = line.split('\t').collect();
        let before = || fields.chunks_exact(2).map(|pair| (pair[0], pair[1]));
        let changed =
            key.iter()
                .find_map(|part| match before().find(|(name, _)| *name == part.name) {
                    Some((_, digest)) if digest == part.digest.short() => None,
                    Some(_) => Some(format!("{} changed", part.name)),
                    None => Some(format!("{} was added", part.name)),
                });
        changed.or_else(|| {
            let (name, _) = before().find(|(name, _)| key.iter().all(|part| part.name != *name))?;
            Some(format!("{name} was removed"))
        })
    }

    pub fn save(&self) {
        let _ = files::write_if_changed(&self.path, self.current.as_bytes());
    }
}

fn line_start(label: &Label) -> String {
    format!("\n{label}\t")
}
