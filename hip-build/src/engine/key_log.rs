//! Each job's key in the previous build, kept only to explain why a job runs.

use std::{fmt, fs};

use camino::Utf8PathBuf;
use hip_toolchain::support::{CollectVec, files, os};

use super::job::KeyPart;

/// A file with a line for each job: its name, then the name and digest of each key part, between tabs.
pub struct KeyLog {
    path: Utf8PathBuf,
    previous: String,
    current: String,
}

/// How a job's key differs from the previous build's. The strings name a [`KeyPart`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyChange {
    FirstBuild,
    NewJob,
    Changed(String),
    Added(String),
    Removed(String),
}

impl KeyLog {
    pub fn open(path: Utf8PathBuf) -> Self {
        Self {
            previous: fs::read_to_string(&path).unwrap_or_default(),
            current: String::new(),
            path,
        }
    }

    pub fn add(&mut self, job: &str, key: &[KeyPart]) {
        self.current.push_str(&line_start(job));
        for part in key {
            self.current
                .extend([part.name.as_str(), "\t", part.digest.short(), "\t"]);
        }
    }

    /// Returns `None` if the job had the same key in the previous build.
    pub fn change(&self, job: &str, key: &[KeyPart]) -> Option<KeyChange> {
        if self.previous.is_empty() {
            return Some(KeyChange::FirstBuild);
        }
        let start = line_start(job);
        let line = os::find(self.previous.as_bytes(), start.as_bytes())
            .and_then(|at| self.previous[at + start.len()..].lines().next());
        let Some(line) = line else {
            return Some(KeyChange::NewJob);
        };
        let fields = line.split('\t').collect_vec();
        let old_parts = || fields.chunks_exact(2).map(|pair| (pair[0], pair[1]));
        for part in key {
            match old_parts().find(|(name, _)| *name == part.name) {
                Some((_, digest)) if digest == part.digest.short() => {}
                Some(_) => return Some(KeyChange::Changed(part.name.clone())),
                None => return Some(KeyChange::Added(part.name.clone())),
            }
        }
        let (name, _) = old_parts().find(|(name, _)| key.iter().all(|part| part.name != *name))?;
        Some(KeyChange::Removed(name.to_owned()))
    }

    /// A log that cannot be written only costs the next build its explanations.
    pub fn save(&self) {
        let _ = files::write_if_changed(&self.path, self.current.as_bytes());
    }
}

fn line_start(job: &str) -> String {
    format!("\n{job}\t")
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstBuild => f.write_str("first build"),
            Self::NewJob => f.write_str("new in this build"),
            Self::Changed(part) => write!(f, "{part} changed"),
            Self::Added(part) => write!(f, "{part} was added"),
            Self::Removed(part) => write!(f, "{part} was removed"),
        }
    }
}
