//! Describes kernels, variables and their types, and says which of them Rust cannot hold.

use std::collections::BTreeMap;

use super::{DebugInfo, Encoding, Found, Node, NodeId, Tag, library_types};
use crate::bindings::model::{
    self, Definition, Entry, Field, File, Kind, Name, Scalar, Shape, Type, Types,
};
use crate::linking::mangling;

const IS_TEMPLATE: &str = "it is a template: name each instance with `Build::instantiate`";
const IS_LOCAL: &str =
    "it is local to its file: remove `static`, or name it with `Build::instantiate`";

/// The error says why Rust cannot hold a value of the type, as in "`Flags` has a bit-field".
type Held<T> = Result<T, String>;

/// Collects the signatures of one file.
pub struct Describer<'a> {
    info: &'a dyn DebugInfo,
    entries: Vec<Entry>,
    types: Types,
    aliases: BTreeMap<Name, String>,
    /// The key of each struct, union and enum that has been met.
    keys: BTreeMap<NodeId, String>,
    /// Whether Rust can hold each of those that have been defined.
    verdicts: BTreeMap<NodeId, Held<()>>,
}

impl<'a> Describer<'a> {
    pub fn new(info: &'a dyn DebugInfo) -> Self {
        Self {
            info,
            entries: Vec::new(),
            types: Types::new(),
            aliases: BTreeMap::new(),
            keys: BTreeMap::new(),
            verdicts: BTreeMap::new(),
        }
    }

    /// Adds what a file defines, by the rules for what gets a binding.
    pub fn add(&mut self, found: &Found, is_managed: bool) {
        let node = self.info.node(found.node);
        let is_kernel = found.parameters.is_some();
        let mut name = self.name_of(&node, "");
        let is_local = self.is_local(found, &node);
        let in_function = self.scopes(&node).any(|it| it.tag == Tag::Function);
        let template = node.name.split_once('<').map(|(name, _)| name.to_owned());
        // The compiler drops such variables if no code uses them, so that even a note about one would
        // come and go with edits of a kernel's body.
        if !is_kernel && (is_local || in_function || template.is_some()) {
            return;
        }
        let kind = match is_kernel {
            true => Kind::Kernel,
            false if self.is_const(node.target) => Kind::ConstVariable,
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
        let mut namespaces = Vec::from_iter(parts.map(str::to_owned));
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
        let mut scopes = Vec::from_iter(self.scopes(node).map(|it| it.name));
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
        let kind = self.convert(self.info.node(variable).target, "", false);
        Some(kind.ok()?.key()?.to_owned())
    }

    pub fn finish(mut self, path: &str) -> File {
        // What is only pointed to waits until here, since it may hold the type that points to it.
        while let Some(&id) = self.keys.keys().find(|it| !self.verdicts.contains_key(it)) {
            let _ = self.define(id);
        }
        File {
            path: path.to_owned(),
            entries: self.entries,
            types: self.types.into_values().collect(),
            aliases: self.aliases.into_iter().collect(),
        }
    }

    fn add_as(&mut self, name: Name, kind: Kind, found: &Found, is_local: bool) {
        let value = [(String::new(), self.info.node(found.node).target)];
        let hint = format!("{}_type", name.local);
        let (mut parameters, mut obstacle) = (Vec::new(), None);
        for (parameter, id) in found.parameters.as_deref().unwrap_or(&value) {
            let kind = self.convert(*id, &hint, true).unwrap_or_else(|why| {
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

    /// `hint` names a type that has no name. Unless `by_value`, a definition can wait.
    fn convert(&mut self, id: Option<NodeId>, hint: &str, by_value: bool) -> Held<Type> {
        let Some(id) = id else {
            return Ok(Type::Void);
        };
        let node = self.info.node(id);
        let is_standard = |it: Node| it.name == "std" || it.name.starts_with("__");
        if let Some(scalar) = library_types::scalar(&node.name) {
            if self.scopes(&node).all(is_standard) {
                return Ok(Type::Scalar(scalar));
            }
        }
        match node.tag {
            Tag::Base(encoding) => base_type(&node, encoding),
            Tag::Const | Tag::Qualifier => self.convert(node.target, hint, by_value),
            Tag::Typedef => self.through_typedef(&node, by_value),
            Tag::Pointer => {
                let target = self.convert(node.target, hint, false);
                let target = Box::new(target.unwrap_or(Type::Void));
                Ok(match self.is_const(node.target) {
                    true => Type::ConstPointer(target),
                    false => Type::MutPointer(target),
                })
            }
            Tag::Array | Tag::Vector => {
                let mut kind = self.convert(node.target, hint, by_value)?;
                for &child in node.children.iter().rev() {
                    if let Tag::Dimension(length) = self.info.node(child).tag {
                        let is_padded = node.tag == Tag::Vector;
                        let padded = length.checked_next_power_of_two().filter(|_| is_padded);
                        kind = Type::Array(Box::new(kind), padded.unwrap_or(length));
                    }
                }
                Ok(kind)
            }
            Tag::Record(_) | Tag::Enum => {
                let key = self.declare(id, &node, self.name_of(&node, hint));
                if by_value {
                    self.define(id)?;
                }
                Ok(Type::Named(key))
            }
            _ if node.name.is_empty() => Err("Rust has no pointer to a member".to_owned()),
            _ => Err(format!("Rust has no `{}`", node.name)),
        }
    }

    fn through_typedef(&mut self, typedef: &Node, by_value: bool) -> Held<Type> {
        let name = self.name_of(typedef, "");
        if let Some((id, target)) = self.strip(typedef.target, &[Tag::Const, Tag::Qualifier]) {
            if matches!(target.tag, Tag::Record(_) | Tag::Enum) && target.name.is_empty() {
                self.declare(id, &target, name.clone());
            }
        }
        let kind = self.convert(typedef.target, &name.local, by_value)?;
        // Names that begin with `_` are the library's, or nvcc's.
        let is_public = !name.local.starts_with('_') && !name.local.contains(['<', ':']);
        if let Type::Named(key) = &kind {
            if is_public && self.types[key].name != name {
                self.aliases.insert(name, key.clone());
            }
        }
        Ok(kind)
    }

    /// Gives a type its key, and until it is defined an opaque definition.
    fn declare(&mut self, id: NodeId, node: &Node, name: Name) -> String {
        if let Some(key) = self.keys.get(&id) {
            return key.clone();
        }
        let vector = library_types::vector(&name.qualified(), node.size);
        let mut key = vector
            .as_ref()
            .map_or(name.qualified(), |it| it.key.clone());
        if vector.is_some() {
            self.verdicts.insert(id, Ok(()));
        }
        while vector.is_none() && self.types.contains_key(&key) {
            key.push('\'');
        }
        let definition = vector.unwrap_or(Definition {
            key: key.clone(),
            name,
            shape: Shape::Opaque,
            size: 0,
            align: 1,
            is_packed: false,
            fields: Vec::new(),
            values: Vec::new(),
        });
        self.types.insert(key.clone(), definition);
        self.keys.insert(id, key.clone());
        key
    }

    fn define(&mut self, id: NodeId) -> Held<()> {
        if let Some(verdict) = self.verdicts.get(&id) {
            return verdict.clone();
        }
        let (node, key) = (self.info.node(id), self.keys[&id].clone());
        let mut definition = self.types[&key].clone();
        definition.size = node.size;
        let verdict = match node.tag {
            Tag::Record(record) => {
                definition.shape = match record.is_union {
                    true => Shape::Union,
                    false => Shape::Struct,
                };
                (self.add_fields(&node, 0, &mut definition))
                    .and_then(|()| self.settle_layout(&mut definition))
            }
            _ => self.fill_enum(&node, &mut definition),
        };
        if verdict.is_ok() {
            self.types.insert(key, definition);
        }
        self.verdicts.insert(id, verdict.clone());
        verdict
    }

    fn fill_enum(&mut self, node: &Node, definition: &mut Definition) -> Held<()> {
        let is_signed = matches!(self.convert(node.target, "", true)?, Type::Scalar(it) if it.name.starts_with('i'));
        let (sign, bits) = (if is_signed { 'i' } else { 'u' }, node.size * 8);
        let integer = Scalar::named(&format!("{sign}{bits}"))
            .ok_or_else(|| format!("`{}` is only declared", definition.name.qualified()))?;
        for &child in &node.children {
            let child = self.info.node(child);
            if let Tag::Enumerator(value) = child.tag {
                let (spare, high) = (128 - bits, value << (128 - bits));
                let value = match is_signed {
                    true => (high as i128 >> spare).to_string(),
                    false => (high >> spare).to_string(),
                };
                definition.values.push((child.name, value));
            }
        }
        (definition.shape, definition.align) = (Shape::Enum, node.size);
        definition.fields.push(Field {
            name: String::new(),
            offset: 0,
            kind: Type::Scalar(integer),
        });
        Ok(())
    }

    /// Adds the fields of a record that starts at `start`, and raises the alignment to all that its
    /// source asks for. Base classes and a struct's unnamed structs are flattened.
    fn add_fields(&mut self, node: &Node, start: u64, definition: &mut Definition) -> Held<()> {
        let qualified = definition.name.qualified();
        match node.tag {
            Tag::Record(it) if it.is_non_trivial => {
                let what = "a copy constructor, a destructor or a virtual member";
                return Err(format!("`{qualified}` has {what}"));
            }
            Tag::Record(it) if it.is_complete => {}
            _ => return Err(format!("`{qualified}` is only declared")),
        }
        definition.align = definition.align.max(node.align);
        for &child in &node.children {
            let member = self.info.node(child);
            match member.tag {
                Tag::BitField => return Err(format!("`{qualified}` has a bit-field")),
                Tag::Member | Tag::Inheritance => {}
                _ => continue,
            }
            let offset = start + member.offset;
            let (_, inner) = (self.strip(member.target, &ALL_WRAPPERS)).unwrap_or_default();
            let is_unnamed_struct = member.name.is_empty()
                && matches!(inner.tag, Tag::Record(it) if !it.is_union)
                && definition.shape == Shape::Struct;
            if member.tag == Tag::Inheritance || is_unnamed_struct {
                self.add_fields(&inner, offset, definition)?;
                continue;
            }
            let unnamed = definition
                .fields
                .iter()
                .filter(|it| it.name.starts_with(UNNAMED));
            let name = match member.name.is_empty() {
                true => format!("{UNNAMED}{}", unnamed.count()),
                false => member.name,
            };
            let hint = format!("{}::{name}", definition.name.local);
            let kind = self.convert(member.target, &hint, true)?;
            let asked = self.asked_alignment(member.target, model::layout(&kind, &self.types).0);
            // In a packed struct, only the member's own attribute counts.
            let asked = if offset % asked == 0 { asked } else { 1 };
            definition.align = definition.align.max(asked);
            if member.align > 0 && offset % member.align == 0 {
                definition.align = definition.align.max(member.align);
            }
            definition.fields.push(Field { name, offset, kind });
        }
        Ok(())
    }

    /// Debug information has no alignment unless the source asks for one, and does not say what is
    /// packed. So this takes the greatest alignment that the size and the offsets allow.
    fn settle_layout(&self, definition: &mut Definition) -> Held<()> {
        let (types, qualified) = (&self.types, definition.name.qualified());
        let is_empty =
            |it: &Field| matches!(&it.kind, Type::Named(key) if types[key].fields.is_empty());
        hip_toolchain::support::sort_by(&mut definition.fields, &|a, b| a.offset.cmp(&b.offset));
        if definition.shape == Shape::Struct && overlaps(&definition.fields, types) {
            // `[[no_unique_address]]` lets an empty member share another's bytes.
            definition.fields.retain(|it| !is_empty(it));
            if overlaps(&definition.fields, types) {
                return Err(format!("the fields of `{qualified}` overlap"));
            }
        }
        let fields = definition.fields.iter();
        let fields = Vec::from_iter(fields.map(|it| (it.offset, model::layout(&it.kind, types).1)));
        let natural = fields.iter().map(|it| it.1).max().unwrap_or(1);
        let fits = |limit: u64| {
            definition.size % limit == 0 && fields.iter().all(|it| it.0 % it.1.min(limit) == 0)
        };
        let mut limit = natural;
        while !fits(limit) {
            limit /= 2;
        }
        while definition.size % definition.align != 0 {
            definition.align /= 2;
        }
        definition.is_packed = limit < natural;
        let is_aligned = |it: &Definition| model::is_over_aligned(it, types);
        let holds_aligned = |it: &Field| model::holds(&it.kind, types, &is_aligned);
        if definition.is_packed
            && (definition.align > limit || definition.fields.iter().any(holds_aligned))
        {
            return Err(format!("`{qualified}` is both packed and aligned"));
        }
        definition.align = definition.align.max(limit);
        Ok(())
    }

    /// The alignment that a typedef's attribute or a vector type asks for. `size` is the type's.
    fn asked_alignment(&self, id: Option<NodeId>, size: u64) -> u64 {
        let node = id.map(|id| self.info.node(id)).unwrap_or_default();
        match node.tag {
            Tag::Vector => size.max(1),
            Tag::Typedef if node.align > 0 => node.align,
            Tag::Array => {
                let length = |&child: &NodeId| match self.info.node(child).tag {
                    Tag::Dimension(length) => length.max(1),
                    _ => 1,
                };
                let count: u64 = node.children.iter().map(length).product();
                self.asked_alignment(node.target, size / count)
            }
            tag if ALL_WRAPPERS.contains(&tag) => self.asked_alignment(node.target, size),
            _ => 1,
        }
    }

    fn is_const(&self, id: Option<NodeId>) -> bool {
        let found = self.strip(id, &[Tag::Qualifier, Tag::Typedef, Tag::Array]);
        found.is_some_and(|(_, node)| node.tag == Tag::Const)
    }

    /// Follows a type through the nodes that have one of `tags`.
    fn strip(&self, id: Option<NodeId>, tags: &[Tag]) -> Option<(NodeId, Node)> {
        let node = self.info.node(id?);
        match tags.contains(&node.tag) {
            true => self.strip(node.target, tags),
            false => Some((id?, node)),
        }
    }

    /// The namespaces, classes and functions around a node, from the inside out.
    fn scopes(&self, node: &Node) -> impl Iterator<Item = Node> {
        let parent = |node: &Node| node.scope.map(|id| self.info.node(id));
        std::iter::successors(parent(node), parent).filter(|it| it.tag != Tag::Other)
    }

    fn name_of(&self, node: &Node, hint: &str) -> Name {
        let is_named = !node.name.is_empty();
        let mut name = Name {
            namespaces: Vec::new(),
            local: if is_named { &node.name } else { hint }.to_owned(),
        };
        for scope in self.scopes(node).filter(|it| !it.name.is_empty()) {
            match scope.tag {
                Tag::Namespace { is_inline } => {
                    if !is_inline && !scope.name.starts_with("_GLOBAL__N") {
                        name.namespaces.insert(0, scope.name);
                    }
                }
                _ if is_named => name.local = format!("{}::{}", scope.name, name.local),
                _ => {}
            }
        }
        name
    }
}

/// The tags that leave a type's bytes as they are.
const ALL_WRAPPERS: [Tag; 3] = [Tag::Const, Tag::Qualifier, Tag::Typedef];
/// With a number, the name of a member that has none.
const UNNAMED: &str = "unnamed_";

/// `fields` are in the order of their offsets.
fn overlaps(fields: &[Field], types: &Types) -> bool {
    let end = |field: &Field| field.offset + model::layout(&field.kind, types).0;
    fields.windows(2).any(|pair| end(&pair[0]) > pair[1].offset)
}

fn base_type(node: &Node, encoding: Encoding) -> Held<Type> {
    let bits = node.size * 8;
    let scalar = Scalar::named(&match encoding {
        // It has another format on the GPU than on the host, whatever its size there.
        _ if node.name.contains("long double") => String::new(),
        Encoding::Bool => "bool".to_owned(),
        Encoding::Signed => format!("i{bits}"),
        Encoding::Unsigned => format!("u{bits}"),
        Encoding::Float => format!("f{bits}"),
        Encoding::Complex => format!("f{}", bits / 2),
    });
    let scalar = scalar.filter(|_| !node.name.contains("_BitInt"));
    let scalar = Type::Scalar(scalar.ok_or_else(|| format!("Rust has no `{}`", node.name))?);
    Ok(match encoding {
        Encoding::Complex => Type::Array(Box::new(scalar), 2),
        _ => scalar,
    })
}
