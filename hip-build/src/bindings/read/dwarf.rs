//! The DWARF in nvcc's host objects, which the host compiler writes, and in its cubins.

use std::collections::BTreeMap;

use gimli::{AttributeValue, EndianSlice, LittleEndian, constants as dw};
use hip_toolchain::{Error, ErrorKind, Result};

use super::nodes::{DebugInfo, Encoding, Found, Node, NodeId, Record, Tag};
use crate::object::elf::Reader;

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type Die<'a, 'b> = gimli::DebuggingInformationEntry<'b, 'b, Slice<'a>>;

/// The entries of an object's one compilation unit, by their offsets.
#[derive(Default)]
pub struct Dwarf {
    entries: BTreeMap<NodeId, Entry>,
    /// For each declaration that is completed elsewhere, the entry that does it.
    completions: BTreeMap<NodeId, NodeId>,
    /// The functions and variables by their symbols.
    symbols: BTreeMap<String, NodeId>,
}

struct Entry {
    node: Node,
    kind: gimli::DwTag,
    /// Whether the compiler has made it, or it is `= default`.
    is_implicit: bool,
}

impl Dwarf {
    pub fn read(object: &[u8]) -> Result<Self> {
        let reader = Reader::object(object)?;
        let mut sections = Vec::new();
        for name in [".debug_info", ".debug_abbrev", ".debug_str"] {
            sections.push((name, reader.relocated(name)?));
        }
        let load = |id: gimli::SectionId| {
            let found = sections.iter().find(|(name, _)| *name == id.name());
            Ok(Slice::new(found.map_or(&[], |it| &it.1), LittleEndian))
        };
        let read = gimli::Dwarf::load(load).and_then(|dwarf| Self::of_first_unit(&dwarf));
        read.map_err(|error| {
            let message = format!("nvcc's debug information cannot be read: {error}");
            Error::new(ErrorKind::Format, message)
        })
    }

    fn of_first_unit(dwarf: &gimli::Dwarf<Slice>) -> gimli::Result<Self> {
        let mut found = Self::default();
        let Some(unit) = dwarf.units().next()? else {
            return Ok(found);
        };
        let abbreviations = dwarf.abbreviations(&unit)?;
        let (mut cursor, mut open) = (unit.entries(&abbreviations), Vec::<NodeId>::new());
        while let Some((change, die)) = cursor.next_dfs()? {
            open.truncate(open.len().saturating_add_signed(change - 1));
            found.add(die, open.last().copied(), dwarf)?;
            open.push(die.offset().0);
        }
        Ok(found)
    }

    fn add(
        &mut self,
        die: &Die,
        parent: Option<NodeId>,
        dwarf: &gimli::Dwarf<Slice>,
    ) -> gimli::Result<()> {
        let (id, mut values, mut attributes) = (die.offset().0, Vec::new(), die.attrs());
        while let Some(attribute) = attributes.next()? {
            values.push((attribute.name(), attribute.raw_value()));
        }
        let attributes = Attributes(values);
        let text = |name| {
            Some(
                attributes
                    .get(name)?
                    .string_value(&dwarf.debug_str)?
                    .to_string_lossy(),
            )
        };
        let mut node = Node {
            tag: attributes.tag(die.tag()),
            name: decoded(&text(dw::DW_AT_name).unwrap_or_default()),
            scope: parent,
            target: attributes.reference(dw::DW_AT_type),
            size: attributes.number(dw::DW_AT_byte_size),
            align: attributes.number(dw::DW_AT_alignment),
            offset: attributes.member_offset(),
            children: Vec::new(),
        };
        // In a cubin, a base class is a member.
        let base = node.name.strip_prefix("__b_").unwrap_or_default();
        if node.tag == Tag::Member
            && base.starts_with(|c: char| c.is_ascii_digit() || "NS".contains(c))
        {
            node.tag = Tag::Inheritance;
        }
        let declaration = attributes.reference(dw::DW_AT_specification);
        if let Some((declared, it)) = declaration.and_then(|it| self.entries.get_key_value(&it)) {
            (node.name, node.scope) = (it.node.name.clone(), it.node.scope);
            node.target = node.target.or(it.node.target);
            self.completions.insert(*declared, id);
        }
        if matches!(die.tag(), dw::DW_TAG_subprogram | dw::DW_TAG_variable) {
            let linkage =
                text(dw::DW_AT_linkage_name).or_else(|| text(dw::DW_AT_MIPS_linkage_name));
            let is_external = attributes.get(dw::DW_AT_external).is_some();
            let plain = || is_external.then(|| node.name.clone());
            if let Some(symbol) = linkage.map(String::from).or_else(plain) {
                self.symbols.entry(symbol).or_insert(id);
            }
        }
        if let Some(parent) = parent.and_then(|it| self.entries.get_mut(&it)) {
            parent.node.children.push(id);
        }
        let is_implicit = attributes.get(dw::DW_AT_artificial).is_some()
            || attributes.number(dw::DW_AT_defaulted) == u64::from(dw::DW_DEFAULTED_in_class.0);
        let kind = die.tag();
        let entry = Entry {
            node,
            kind,
            is_implicit,
        };
        self.entries.insert(id, entry);
        Ok(())
    }

    /// The kernel or variable that has this symbol.
    pub fn find(&self, symbol: &str) -> Option<Found> {
        let node = self.complete(*self.symbols.get(symbol)?);
        let is_kernel = self.entries[&node].kind == dw::DW_TAG_subprogram;
        Some(Found {
            symbol: symbol.to_owned(),
            node,
            parameters: is_kernel.then(|| self.parameters(node)),
        })
    }

    /// The parameters of the function that a variable points to.
    pub fn parameters_through(&self, variable: &str) -> Option<Vec<(String, Option<NodeId>)>> {
        let mut id = self.find(variable)?.node;
        while self.entries.get(&id)?.kind != dw::DW_TAG_subroutine_type {
            id = self.entries[&id].node.target?;
        }
        Some(self.parameters(id))
    }

    fn parameters(&self, function: NodeId) -> Vec<(String, Option<NodeId>)> {
        let mut found = Vec::new();
        for id in &self.entries[&function].node.children {
            let child = &self.entries[id];
            match child.kind {
                dw::DW_TAG_formal_parameter => {
                    let target = child.node.target.map(|it| self.complete(it));
                    found.push((child.node.name.clone(), target));
                }
                dw::DW_TAG_GNU_formal_parameter_pack => found.extend(self.parameters(*id)),
                _ => {}
            }
        }
        found
    }

    fn complete(&self, id: NodeId) -> NodeId {
        self.completions.get(&id).copied().unwrap_or(id)
    }

    /// GCC does not say which classes are passed by reference, so this looks at their members.
    fn is_non_trivial(&self, class: NodeId) -> bool {
        let record = &self.entries[&class].node;
        let constructor = record.name.split('<').next().unwrap_or_default();
        let refers_to_class = |kind: Option<NodeId>| {
            let next = |it: &NodeId| self.entries.get(it)?.node.target;
            let is_reference =
                |it: &Entry| it.node.tag == Tag::Pointer && it.kind != dw::DW_TAG_pointer_type;
            kind.and_then(|it| self.entries.get(&it))
                .is_some_and(is_reference)
                && std::iter::successors(kind, next).any(|it| self.complete(it) == class)
        };
        record.children.iter().any(|id| {
            let Entry {
                node, is_implicit, ..
            } = &self.entries[id];
            match node.tag {
                // That is the pointer to its virtual table.
                Tag::Member => *is_implicit && node.name.starts_with("_vptr"),
                Tag::Function if !is_implicit => {
                    let parameters = self.parameters(*id);
                    let copies = parameters.len() == 2 && refers_to_class(parameters[1].1);
                    node.name.starts_with('~') || node.name == constructor && copies
                }
                _ => false,
            }
        })
    }
}

impl DebugInfo for Dwarf {
    fn node(&self, id: NodeId) -> Node {
        let Some(entry) = self.entries.get(&id) else {
            return Node::default();
        };
        let mut node = entry.node.clone();
        node.target = node.target.map(|it| self.complete(it));
        if let Tag::Record(record) = &mut node.tag {
            record.is_non_trivial = self.is_non_trivial(id);
        }
        node
    }
}

struct Attributes<'a>(Vec<(gimli::DwAt, AttributeValue<Slice<'a>>)>);

impl<'a> Attributes<'a> {
    fn get(&self, name: gimli::DwAt) -> Option<&AttributeValue<Slice<'a>>> {
        self.0.iter().find(|it| it.0 == name).map(|it| &it.1)
    }

    fn number(&self, name: gimli::DwAt) -> u64 {
        self.get(name)
            .and_then(AttributeValue::udata_value)
            .unwrap_or(0)
    }

    fn reference(&self, name: gimli::DwAt) -> Option<NodeId> {
        match self.get(name)? {
            AttributeValue::UnitRef(offset) => Some(offset.0),
            // The first unit starts its section.
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }

    /// A cubin has DWARF 2, where this is an expression that adds the offset.
    fn member_offset(&self) -> u64 {
        match self.get(dw::DW_AT_data_member_location) {
            Some(AttributeValue::Block(expression)) if expression.len() > 1 => {
                gimli::leb128::read::unsigned(&mut expression.range_from(1..)).unwrap_or(0)
            }
            _ => self.number(dw::DW_AT_data_member_location),
        }
    }

    fn tag(&self, kind: gimli::DwTag) -> Tag {
        let has = |name| self.get(name).is_some();
        match kind {
            dw::DW_TAG_base_type => {
                Tag::Base(match gimli::DwAte(self.number(dw::DW_AT_encoding) as u8) {
                    dw::DW_ATE_boolean => Encoding::Bool,
                    dw::DW_ATE_float => Encoding::Float,
                    dw::DW_ATE_complex_float => Encoding::Complex,
                    dw::DW_ATE_signed | dw::DW_ATE_signed_char => Encoding::Signed,
                    _ => Encoding::Unsigned,
                })
            }
            dw::DW_TAG_pointer_type
            | dw::DW_TAG_reference_type
            | dw::DW_TAG_rvalue_reference_type => Tag::Pointer,
            dw::DW_TAG_const_type => Tag::Const,
            dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type => Tag::Qualifier,
            dw::DW_TAG_typedef => Tag::Typedef,
            dw::DW_TAG_array_type if has(dw::DW_AT_GNU_vector) => Tag::Vector,
            dw::DW_TAG_array_type => Tag::Array,
            dw::DW_TAG_subrange_type => {
                let last = self
                    .get(dw::DW_AT_upper_bound)
                    .and_then(AttributeValue::udata_value);
                Tag::Dimension(last.map_or(self.number(dw::DW_AT_count), |it| it.wrapping_add(1)))
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                Tag::Record(Record {
                    is_union: kind == dw::DW_TAG_union_type,
                    // A cubin gives size 0 to a type that the device code does not look into.
                    is_complete: self.number(dw::DW_AT_byte_size) > 0,
                    is_non_trivial: false,
                })
            }
            dw::DW_TAG_enumeration_type => Tag::Enum,
            dw::DW_TAG_enumerator => Tag::Enumerator(match self.get(dw::DW_AT_const_value) {
                Some(AttributeValue::Sdata(value)) => *value as u128,
                _ => self.number(dw::DW_AT_const_value).into(),
            }),
            dw::DW_TAG_member if has(dw::DW_AT_bit_size) => Tag::BitField,
            // A static member is a declaration.
            dw::DW_TAG_member if !has(dw::DW_AT_declaration) => Tag::Member,
            dw::DW_TAG_inheritance => Tag::Inheritance,
            dw::DW_TAG_namespace => Tag::Namespace {
                is_inline: has(dw::DW_AT_export_symbols),
            },
            dw::DW_TAG_subprogram | dw::DW_TAG_subroutine_type | dw::DW_TAG_lexical_block => {
                Tag::Function
            }
            _ => Tag::Other,
        }
    }
}

/// A cubin spells `ö` as `_u00f6`. Only a code with a digit is undone, which few real names have.
fn decoded(name: &str) -> String {
    let mut pieces = name.split("_u");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..4).filter(|it| it.contains(char::is_numeric));
        let code = digits.and_then(|it| u32::from_str_radix(it, 16).ok());
        match code
            .and_then(char::from_u32)
            .filter(|it| !it.is_ascii() && it.is_alphabetic())
        {
            Some(letter) => text += &format!("{letter}{}", &piece[4..]),
            None => text += &format!("_u{piece}"),
        }
    }
    text
}
