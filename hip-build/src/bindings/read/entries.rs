//! Describes kernels and variables, and decides which of them get a binding.

use hip_toolchain::support::CollectVec;

use super::nodes::{DebugInfo, Found, Node, NodeId, Tag};
use super::types::Converter;
use crate::bindings::model::{Entry, File, Kind, Name, Type};
use crate::linking::mangling;

const IS_TEMPLATE: &str = "it is a template: name each instance with `Build::instantiate`";
const IS_LOCAL: &str =
    "it is local to its file: remove `static`, or name it with `Build::instantiate`";

/// Collects the signatures of one file.
pub struct Describer<'a> {
    info: &'a dyn DebugInfo,
    entries: Vec<Entry>,
    types: Converter<'a>,
}

impl<'a> Describer<'a> {
    pub fn new(info: &'a dyn DebugInfo) -> Self {
        Self {
            info,
            entries: Vec::new(),
            types: Converter::new(info),
        }
    }

    /// Adds what a file defines, by the rules for what gets a binding.
    pub fn add(&mut self, found: &Found, is_managed: bool) {
        let node = self.info.node(found.node);
        let is_kernel = found.parameters.is_some();
        let mut name = self.info.name_of(&node, "");
        let is_local = self.is_local(found, &node);
        let in_function = self.info.scopes(&node).any(|it| it.tag == Tag::Function);
        let template = node.name.split_once('<').map(|(name, _)| name.to_owned());
        // The compiler drops such variables if no code uses them, so that even a note about one would
        // come and go with edits of a kernel's body.
        if !is_kernel && (is_local || in_function || template.is_some()) {
            return;
        }
        let kind = match is_kernel {
            true => Kind::Kernel,
            false if self.info.is_const(node.target) => Kind::ConstVariable,
            false => Kind::Variable,
        };
        match template {
            Some(template) => {
                name.local = template;
                self.leave_out(name, kind, IS_TEMPLATE);
            }
            None if is_local => self.leave_out(name, kind, IS_LOCAL),
            None if is_managed => self.leave_out(name, kind, "it is `__managed__`"),
            None => self.add_as(name, kind, found, false),
        }
    }

    /// Notes a local kernel that only other debug information has. That may lack its namespaces, which
    /// its symbol has.
    pub fn add_local(&mut self, info: &dyn DebugInfo, found: &Found) {
        let Some(at) = found
            .symbol
            .find("_Z")
            .filter(|_| found.parameters.is_some())
        else {
            return;
        };
        let qualified = mangling::qualified_name(&found.symbol[at..]);
        let parts = qualified
            .split("::")
            .filter(|it| !it.starts_with("_GLOBAL__N"));
        let mut namespaces = parts.map(str::to_owned).collect_vec();
        let local = namespaces.pop().unwrap_or_default();
        let is_template = info.node(found.node).name.contains('<');
        let obstacle = if is_template { IS_TEMPLATE } else { IS_LOCAL };
        self.leave_out(Name { namespaces, local }, Kind::Kernel, obstacle);
    }

    fn leave_out(&mut self, name: Name, kind: Kind, obstacle: &str) {
        if !(self.entries.iter()).any(|it| it.name == name && it.symbol.is_empty()) {
            self.entries.push(Entry {
                name,
                kind,
                symbol: String::new(),
                is_local: false,
                parameters: Vec::new(),
                archs: Vec::new(),
                obstacle: Some(obstacle.to_owned()),
            });
        }
    }

    /// Adds a kernel under the name given to `instantiate`.
    pub fn add_instance(&mut self, name: &str, found: &Found, is_local: bool) {
        let (namespaces, local) = (Vec::new(), name.to_owned());
        self.add_as(Name { namespaces, local }, Kind::Instance, found, is_local);
    }

    /// Whether it is `static`, or in an unnamed namespace. Debug information says so only where the
    /// symbol is local too, and a kernel's is not.
    pub fn is_local(&self, found: &Found, node: &Node) -> bool {
        let mut scopes = self.info.scopes(node).map(|it| it.name).collect_vec();
        scopes.reverse();
        let mangled: String = scopes
            .iter()
            .map(|it| format!("{}{it}", it.len()))
            .collect();
        let nested = if scopes.is_empty() { "" } else { "N" };
        found.symbol.starts_with(&format!("_Z{nested}{mangled}L"))
            || found.symbol.contains("_GLOBAL__N")
    }

    /// Adds a variable's type, and returns its key.
    pub fn add_type_of(&mut self, variable: NodeId) -> Option<String> {
        let kind = self
            .types
            .convert(self.info.node(variable).target, "", false);
        Some(kind.ok()?.key()?.to_owned())
    }

    pub fn finish(self, path: &str) -> File {
        let (types, aliases) = self.types.finish();
        File {
            path: path.to_owned(),
            entries: self.entries,
            types,
            aliases,
        }
    }

    fn add_as(&mut self, name: Name, kind: Kind, found: &Found, is_local: bool) {
        let value = [(String::new(), self.info.node(found.node).target)];
        let hint = format!("{}_type", name.local);
        let (mut parameters, mut obstacle) = (Vec::new(), None);
        for (parameter, id) in found.parameters.as_deref().unwrap_or(&value) {
            let kind = self.types.convert(*id, &hint, true).unwrap_or_else(|why| {
                obstacle.get_or_insert(match parameter.as_str() {
                    "" => why,
                    _ => format!("of its parameter `{parameter}`, {why}"),
                });
                Type::Void
            });
            parameters.push((parameter.clone(), kind));
        }
        self.entries.push(Entry {
            name,
            kind,
            symbol: found.symbol.clone(),
            is_local,
            parameters,
            archs: Vec::new(),
            obstacle,
        });
    }
}
