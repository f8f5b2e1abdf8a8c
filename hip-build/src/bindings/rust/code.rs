//! Tells `hip-launch` where the device code is, and what it was built for.

use std::fmt::Write as _;

use hip_toolchain::arch::{PROCESSORS, Platform};
use hip_toolchain::support::CollectVec;

/// Where an entry is at run time.
pub enum Location {
    /// In the linked library, where this host symbol stands for it.
    Symbol(String),
    /// In the linked library, where this host function returns what stands for it.
    Function(String),
    /// In the module at this path in `OUT_DIR`.
    Module(String),
    /// The build has made no code.
    Nowhere,
}

/// The items of the private module that launches and variables refer to.
pub struct Code {
    platform: Platform,
    /// The archs in force.
    archs: Vec<String>,
    /// The name and definition of each.
    items: Vec<(String, String)>,
}

impl Code {
    pub fn new(platform: Platform, archs: Vec<String>) -> Self {
        let items = Vec::new();
        Self {
            platform,
            archs,
            items,
        }
    }

    /// Returns the arguments of `hip_launch::symbol!` that say where an entry is. `module` is the
    /// path of this module.
    pub fn locate(&mut self, module: &str, archs: &[String], location: &Location) -> String {
        let platform = match self.platform {
            Platform::Amd => "Amd",
            Platform::Nvidia => "Nvidia",
        };
        let (definition, host) = match location {
            Location::Symbol(name) => (None, format!(", static {name:?}")),
            Location::Function(name) => (None, format!(", fn {name:?}")),
            Location::Module(path) => (Some(format!(", {path:?}")), String::new()),
            Location::Nowhere => (Some(String::new()), String::new()),
        };
        let code = match definition {
            Some(path) => self.item("MODULE", format!("module!(NAME, {platform}{path})")),
            None => {
                let all = self.archs_item(&self.archs.clone());
                self.item("LIBRARY", format!("library!(NAME, {platform}, {all})"))
            }
        };
        let mut built = self.archs.clone();
        built.retain(|it| archs.contains(it));
        let archs = self.archs_item(&built);
        format!("{module}::{code}, {module}::{archs}{host}")
    }

    fn archs_item(&mut self, archs: &[String]) -> String {
        let is_built = |generic| archs.iter().any(|it| it.split(':').next() == Some(generic));
        let members = PROCESSORS
            .iter()
            .filter(|it| it.generic().is_some_and(is_built));
        let members = members.map(|it| it.name).collect_vec();
        self.item("ARCHS", format!("archs!(NAME, {archs:?}, {members:?})"))
    }

    /// Returns the name of the item that a macro's call defines. The call has `NAME` in its place.
    fn item(&mut self, prefix: &str, call: String) -> String {
        if let Some((name, _)) = self.items.iter().find(|it| it.1 == call) {
            return name.clone();
        }
        let count = self
            .items
            .iter()
            .filter(|it| it.0.starts_with(prefix))
            .count();
        let name = format!("{prefix}_{count}");
        self.items.push((name.clone(), call));
        name
    }

    pub fn finish(self) -> String {
        let mut text = String::new();
        for (name, call) in self.items {
            let _ = writeln!(text, "::hip_launch::{};", call.replacen("NAME", &name, 1));
        }
        text
    }
}
