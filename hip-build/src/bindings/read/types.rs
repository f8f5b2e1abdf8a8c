//! Describes types, and says which of them Rust cannot hold.

use std::collections::BTreeMap;

use hip_toolchain::support::CollectVec;

use super::nodes::{DebugInfo, Encoding, Node, NodeId, Tag};
use super::{library_types, packing};
use crate::bindings::model::{self, Definition, Field, Name, Scalar, Shape, Type, Types};

/// The error says why Rust cannot hold a value of the type, as in "`Flags` has a bit-field".
type Held<T> = Result<T, String>;

/// Collects the definitions that the types of one file lead to.
pub struct Converter<'a> {
    info: &'a dyn DebugInfo,
    types: Types,
    aliases: BTreeMap<Name, String>,
    /// The key of each struct, union and enum that has been met.
    keys: BTreeMap<NodeId, String>,
    /// Whether Rust can hold each of those that have been defined.
    verdicts: BTreeMap<NodeId, Held<()>>,
}

impl<'a> Converter<'a> {
    pub fn new(info: &'a dyn DebugInfo) -> Self {
        Self {
            info,
            types: Types::new(),
            aliases: BTreeMap::new(),
            keys: BTreeMap::new(),
            verdicts: BTreeMap::new(),
        }
    }

    /// Returns the definitions and the aliases.
    pub fn finish(mut self) -> (Vec<Definition>, Vec<(Name, String)>) {
        // What is only pointed to waits until here, since it may hold the type that points to it.
        while let Some(&id) = self.keys.keys().find(|it| !self.verdicts.contains_key(it)) {
            let _ = self.define(id);
        }
        (
            self.types.into_values().collect_vec(),
            self.aliases.into_iter().collect_vec(),
        )
    }

    /// `hint` names a type that has no name. Unless `by_value`, a definition can wait.
    pub fn convert(&mut self, id: Option<NodeId>, hint: &str, by_value: bool) -> Held<Type> {
        let Some(id) = id else {
            return Ok(Type::Void);
        };
        let node = self.info.node(id);
        let is_standard = |it: Node| it.name == "std" || it.name.starts_with("__");
        if let Some(scalar) = library_types::scalar(&node.name) {
            if self.info.scopes(&node).all(is_standard) {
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
                Ok(match self.info.is_const(node.target) {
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
                let key = self.declare(id, &node, self.info.name_of(&node, hint));
                if by_value {
                    self.define(id)?;
                }
                Ok(Type::Named(key))
            }
            _ if node.name.is_empty() => {
                Err("Rust has no pointer to a member, and no `_Atomic`".to_owned())
            }
            _ => Err(format!("Rust has no `{}`", node.name)),
        }
    }

    fn through_typedef(&mut self, typedef: &Node, by_value: bool) -> Held<Type> {
        let name = self.info.name_of(typedef, "");
        if let Some((id, target)) = self
            .info
            .strip(typedef.target, &[Tag::Const, Tag::Qualifier])
        {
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
                    .and_then(|()| packing::settle(&mut definition, &self.types))
            }
            _ => self.fill_enum(&node, &mut definition),
        };
        if verdict.is_err() {
            definition = Definition {
                size: node.size,
                ..self.types[&key].clone()
            };
        }
        self.types.insert(key, definition);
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
            let (_, inner) = (self.info.strip(member.target, &ALL_WRAPPERS)).unwrap_or_default();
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
}

/// The tags that leave a type's bytes as they are.
const ALL_WRAPPERS: [Tag; 3] = [Tag::Const, Tag::Qualifier, Tag::Typedef];
/// With a number, the name of a member that has none.
const UNNAMED: &str = "unnamed_";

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
