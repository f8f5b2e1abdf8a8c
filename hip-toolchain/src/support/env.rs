//! A copy of the environment that records which variables and paths a build depends on.
//!
//! That record becomes Cargo's `rerun-if` lines. `cc` and the compilers read the process's own
//! variables, so their callers record those by name. The jobserver and `GLIBC_TUNABLES` affect only
//! speed, and Cargo sets `LD_LIBRARY_PATH` anew for each script.

use std::collections::BTreeMap;
use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};

use super::sorted_set::SortedSet;
use super::sync::lock;
use crate::error::{Error, ErrorKind, Result};

/// Environment variables, with a record of those that were read and of the paths that were watched.
///
/// The record becomes Cargo's `rerun-if` lines, so code that reads through `Env` cannot forget one.
#[derive(Debug, Default)]
pub struct Env {
    variables: BTreeMap<String, String>,
    watched: Mutex<Watched>,
}

/// The inputs whose change must make Cargo run the build script again.
#[derive(Clone, Debug, Default)]
pub struct Watched {
    /// The names of environment variables.
    pub variables: SortedSet<String>,
    /// Files, and folders with all their contents. For an absent path, its creation is the change.
    pub paths: SortedSet<String>,
}

impl Env {
    /// Copies this process's environment. Bytes that are not UTF-8 are replaced.
    pub fn from_process() -> Self {
        Self::from_pairs(std::env::vars_os().map(|(name, value)| {
            (
                name.to_string_lossy().into_owned(),
                value.to_string_lossy().into_owned(),
            )
        }))
    }

    /// Makes an environment with only these variables.
    pub fn from_pairs<K: Into<String>, V: Into<String>>(
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let mut env = Self::default();
        for (name, value) in pairs {
            env.set(name, value);
        }
        env
    }

    /// Sets a variable in this value, not in the process.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Reads and watches a variable. A blank one counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        lock(&self.watched).variables.insert(name.to_owned());
        self.peek(name)
    }

    /// Reads a variable without watching it: for those that Cargo tracks by itself, or that cannot
    /// change a build's result.
    pub fn peek(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name)?;
        (!value.trim().is_empty()).then_some(value)
    }

    /// Reads a variable that Cargo sets for every build script, and fails if it is missing.
    pub fn cargo(&self, name: &str) -> Result<&str> {
        self.peek(name).ok_or_else(|| {
            Error::new(ErrorKind::Config, format!("`{name}` is not set"))
                .help("hip-build has to be called from a build script that Cargo runs")
        })
    }

    /// Returns `name` and its per-target forms, most specific first, as the `cc` crate spells them.
    pub fn target_forms(&self, name: &str) -> Vec<String> {
        let Some(target) = self.peek("TARGET") else {
            return vec![name.to_owned()];
        };
        let is_cross = self.peek("HOST").is_some_and(|host| host != target);
        vec![
            format!("{name}_{target}"),
            format!("{name}_{}", target.replace(['-', '.'], "_")),
            format!("{}_{name}", if is_cross { "TARGET" } else { "HOST" }),
            name.to_owned(),
        ]
    }

    /// Returns the name and value of the first of the [`Self::target_forms`] that is set.
    pub fn get_for_target(&self, name: &str) -> Option<(String, &str)> {
        for form in self.target_forms(name) {
            if let Some(value) = self.get(&form) {
                return Some((form, value));
            }
        }
        None
    }

    /// Reads and watches a variable, and splits it into words as a shell would.
    pub fn get_words(&self, name: &str) -> Result<Vec<String>> {
        let value = self.get(name).unwrap_or_default();
        shlex::split(value).ok_or_else(|| {
            let message = format!("`{name}` has an unclosed quote: {value}");
            Error::new(ErrorKind::Config, message).help("it is split as a shell would split it; close the quote, or put a backslash before it")
        })
    }

    /// Reads and watches a boolean variable. Returns `None` if it is unset.
    pub fn switch(&self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match value.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(Some(true)),
            "0" | "false" | "no" | "off" => Ok(Some(false)),
            _ => Err(
                Error::new(ErrorKind::Config, format!("`{name}` is set to `{value}`"))
                    .help("set it to 1 or 0"),
            ),
        }
    }

    /// Returns all variables, without watching any.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Searches this environment's `PATH` for a program. An absolute path is only checked.
    ///
    /// `PATH` is not watched: editors and shells rarely agree on it, and each switch would rebuild.
    pub fn find_program(&self, name: &str) -> Option<Utf8PathBuf> {
        // A relative entry of `PATH` would mean another folder for each package's build script.
        which::which_in_global(name, self.peek("PATH"))
            .ok()?
            .filter_map(|path| Utf8PathBuf::from_path_buf(path).ok())
            .find(|path| path.is_absolute())
    }

    /// Records that the build depends on the content, or the absence, of an absolute path.
    pub fn watch(&self, path: impl AsRef<Utf8Path>) {
        lock(&self.watched).paths.insert(path.as_ref().to_string());
    }

    /// Returns everything that has been watched so far.
    pub fn watched(&self) -> Watched {
        lock(&self.watched).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_form_wins_and_those_before_it_are_watched() {
        let env = Env::from_pairs([
            ("TARGET", "aarch64-unknown-linux-gnu"),
            ("HOST", "x86_64-unknown-linux-gnu"),
            ("HIPFLAGS", "-a"),
            ("TARGET_HIPFLAGS", "-b"),
        ]);
        assert_eq!(
            env.get_for_target("HIPFLAGS"),
            Some(("TARGET_HIPFLAGS".to_owned(), "-b"))
        );
        let watched = env.watched().variables;
        assert!(watched.contains("HIPFLAGS_aarch64_unknown_linux_gnu"));
        assert!(!watched.contains("HIPFLAGS") && !watched.contains("TARGET"));
    }

    #[test]
    fn programs_are_found_in_this_values_path_and_must_be_executable() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("sh"), "not executable").unwrap();
        let env = Env::from_pairs([("PATH", format!("{}:/bin", folder.path().display()))]);
        assert_eq!(env.find_program("sh").unwrap(), "/bin/sh");
        assert_eq!(Env::default().find_program("sh"), None);
        assert_eq!(Env::default().find_program("/bin/sh").unwrap(), "/bin/sh");
        assert!(env.watched().variables.is_empty());
    }

    #[test]
    fn a_switch_refuses_other_words() {
        let env = Env::from_pairs([("A", "Off"), ("B", "maybe"), ("C", " ")]);
        assert_eq!(env.switch("A").unwrap(), Some(false));
        assert!(env.switch("B").unwrap_err().to_string().contains("1 or 0"));
        assert_eq!(env.switch("C").unwrap(), None);
    }
}
