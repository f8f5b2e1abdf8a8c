//! The parts of `.cargo/config.toml` that shape a build script's environment.
//!
//! Cargo applies `[env]` to build scripts but not to subcommands, so we apply it ourselves.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::Result;
use hip_toolchain::discovery::host_compiler;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::process::Invocation;
use toml_edit::Item;

use super::workspace::{Selection, current_dir};
use crate::toml_file::TomlFile;

/// Cargo's configuration, as seen from the current folder.
#[derive(Debug, Default)]
pub struct Config {
    /// The `[env]` table.
    pub variables: BTreeMap<String, Variable>,
    build_target: Option<String>,
}

#[derive(Debug)]
pub struct Variable {
    pub value: String,
    /// Whether it overrides a variable of the same name in the environment.
    pub force: bool,
    pub file: Utf8PathBuf,
}

impl Config {
    pub fn load() -> Result<Self> {
        let env = Env::from_process();
        let home = env.peek("CARGO_HOME").map(Utf8PathBuf::from);
        let home = home.or_else(|| Some(Utf8Path::new(env.peek("HOME")?).join(".cargo")));
        let here = current_dir()?;
        let mut config = Self::default();
        for folder in here.ancestors().map(|f| f.join(".cargo")).chain(home) {
            let file = file_in(&folder);
            if file.is_file() {
                config.add_lower_precedence(&file)?;
            }
        }
        Ok(config)
    }

    /// Returns the file that sets this variable for build scripts, or `None` if their value comes
    /// from the environment.
    pub fn source_of(&self, name: &str) -> Option<&Utf8Path> {
        let variable = self.variables.get(name)?;
        (variable.force || std::env::var_os(name).is_none()).then_some(&variable.file)
    }

    /// Returns the part of a build script's environment that is the same for every package.
    pub fn build_script_env(&self, selection: &Selection) -> Env {
        let mut env = Env::from_process();
        for (name, variable) in &self.variables {
            if self.source_of(name).is_some() {
                env.set(name, &variable.value);
            }
        }

        let target = selection
            .target
            .as_deref()
            .or(env.peek("CARGO_BUILD_TARGET"));
        let target = target.or(self.build_target.as_deref()).map(str::to_owned);
        let has_per_target_variable = env
            .iter()
            .any(|(name, _)| name.starts_with("HIP_ARCHS_") || name.starts_with("HIPFLAGS_"));
        // Asking rustc for the host triple takes a noticeable time, so it is guessed unless
        // something depends on it.
        let asked = (target.is_some() || has_per_target_variable).then(|| rustc_host(&env));
        let host = asked
            .flatten()
            .unwrap_or(format!("{ARCH}-unknown-{OS}-gnu"));
        env.set("TARGET", target.as_ref().unwrap_or(&host));
        env.set("HOST", host);
        env
    }

    /// Copies `CXX`, `CXXFLAGS` and the like from `[env]` into this process's environment, which is
    /// the only place where the `cc` crate looks for them.
    pub fn export_host_compiler_variables(&self) {
        for (name, variable) in &self.variables {
            let is_valid = !name.contains(['=', '\0']) && !variable.value.contains('\0');
            if is_valid && host_compiler::reads_variable(name) && self.source_of(name).is_some() {
                // SAFETY: the only other threads that can be alive here read a child's pipes or wait
                // for it to exit, and never touch the environment.
                unsafe { std::env::set_var(name, &variable.value) };
            }
        }
    }

    fn add_lower_precedence(&mut self, file: &Utf8Path) -> Result<()> {
        let document = TomlFile::open(file)?;
        let table = document.get(&["env"]).and_then(Item::as_table_like);
        for (name, item) in table.iter().flat_map(|table| table.iter()) {
            let Some(value) = item.get("value").unwrap_or(item).as_str() else {
                continue;
            };
            let is_on = |key| item.get(key).and_then(Item::as_bool) == Some(true);
            let value = match file.ancestors().nth(2).filter(|_| is_on("relative")) {
                Some(base) => base.join(value).into_string(),
                None => value.to_owned(),
            };
            let (force, file) = (is_on("force"), file.to_owned());
            self.variables
                .entry(name.to_owned())
                .or_insert(Variable { value, force, file });
        }
        let target = document.get(&["build", "target"]);
        let target = target.and_then(|item| item.get(0).unwrap_or(item).as_str());
        self.build_target = self.build_target.take().or(target.map(str::to_owned));
        Ok(())
    }
}

/// Returns the configuration file of a `.cargo` folder. Cargo prefers `config` to `config.toml`.
pub fn file_in(folder: &Utf8Path) -> Utf8PathBuf {
    let old = folder.join("config");
    if old.is_file() {
        old
    } else {
        folder.join("config.toml")
    }
}

fn rustc_host(env: &Env) -> Option<String> {
    let rustc = Invocation::new(env.peek("RUSTC").unwrap_or("rustc"));
    let version = rustc.arg("-vV").run().ok()?.stdout;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(str::to_owned)
}
