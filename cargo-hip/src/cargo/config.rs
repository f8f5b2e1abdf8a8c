//! The parts of `.cargo/config.toml` that shape a build script's environment.
//!
//! Cargo applies `[env]` to build scripts but not to subcommands, so we apply it ourselves.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::internal::env::Env;
use hip_build::internal::process::Invocation;
use hip_build::internal::{IoContext, Result};
use hip_build::{Error, ErrorKind};
use toml_edit::{DocumentMut, Item};

use super::{Selection, current_dir};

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
    /// Whether it outranks the process's own variable.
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
                config.add_weaker(&file)?;
            }
        }
        Ok(config)
    }

    /// The file that gives a build script this variable, unless the process's own value does.
    pub fn source_of(&self, name: &str) -> Option<&Utf8Path> {
        let variable = self.variables.get(name)?;
        (variable.force || std::env::var_os(name).is_none()).then_some(&variable.file)
    }

    /// The environment that Cargo would give a build script, as far as it is the same for all.
    pub fn build_script_env(&self, selection: &Selection) -> Env {
        let mut env = Env::from_process();
        for (name, variable) in &self.variables {
            if self.source_of(name).is_some() {
                env.set(name, &variable.value);
            }
        }
        let host = host_triple(&env);
        let target = selection
            .target
            .as_deref()
            .or(env.peek("CARGO_BUILD_TARGET"));
        let target = target
            .or(self.build_target.as_deref())
            .unwrap_or(&host)
            .to_owned();
        env.set("TARGET", target);
        env.set("HOST", host);
        env
    }

    fn add_weaker(&mut self, file: &Utf8Path) -> Result<()> {
        let text = std::fs::read_to_string(file).cannot("read", file)?;
        let document = parse(&text, file)?;
        let table = document.get("env").and_then(Item::as_table_like);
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
        let target = document.get("build").and_then(|build| build.get("target"));
        let target = target.and_then(|item| item.get(0).unwrap_or(item).as_str());
        self.build_target = self.build_target.take().or(target.map(str::to_owned));
        Ok(())
    }
}

/// The file that Cargo reads in a `.cargo` folder. It prefers the old name where that exists.
pub fn file_in(folder: &Utf8Path) -> Utf8PathBuf {
    let old = folder.join("config");
    if old.is_file() {
        old
    } else {
        folder.join("config.toml")
    }
}

pub fn parse(text: &str, file: &Utf8Path) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        Error::new(ErrorKind::Config, error.to_string()).within(file)
    })
}

/// Asks rustc. Without one, nothing will be built, and a guess serves the verbs that only report.
fn host_triple(env: &Env) -> String {
    let version = Invocation::new(env.peek("RUSTC").unwrap_or("rustc"))
        .arg("-vV")
        .run();
    let version = version.map(|output| output.stdout).unwrap_or_default();
    match version.lines().find_map(|line| line.strip_prefix("host: ")) {
        Some(host) => host.to_owned(),
        None => format!("{}-unknown-linux-gnu", std::env::consts::ARCH),
    }
}
