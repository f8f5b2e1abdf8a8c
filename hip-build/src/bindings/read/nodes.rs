//! Debug information as a graph of nodes, whatever its format.

use crate::bindings::model::Name;

/// Identifies a node within its [`DebugInfo`].
pub type NodeId = usize;

pub trait DebugInfo {
    fn node(&self, id: NodeId) -> Node;
}

impl dyn DebugInfo + '_ {
    pub fn is_const(&self, id: Option<NodeId>) -> bool {
        let found = self.strip(id, &[Tag::Qualifier, Tag::Typedef, Tag::Array]);
        found.is_some_and(|(_, node)| node.tag == Tag::Const)
    }

    /// Follows a type through the nodes that have one of `tags`.
    pub fn strip(&self, id: Option<NodeId>, tags: &[Tag]) -> Option<(NodeId, Node)> {
        let node = self.node(id?);
        match tags.contains(&node.tag) {
            true => self.strip(node.target, tags),
            false => Some((id?, node)),
        }
    }

    /// The namespaces, classes and functions around a node, from the inside out.
    pub fn scopes(&self, node: &Node) -> impl Iterator<Item = Node> {
        let parent = |node: &Node| node.scope.map(|id| self.node(id));
        std::iter::successors(parent(node), parent).filter(|it| it.tag != Tag::Other)
    }

    pub fn name_of(&self, node: &Node, hint: &str) -> Name {
        let is_named = !node.name.is_empty();
        let mut name = Name {
            namespaces: Vec::new(),
            local: if is_named { &node.name } else { hint }.to_owned(),
        };
        for scope in self.scopes(node).filter(|it| !it.name.is_empty()) {
            match scope.tag {
                Tag::Namespace { is_inline }
                    if is_inline || scope.name.starts_with("_GLOBAL__N") => {}
                Tag::Namespace { .. } => name.namespaces.insert(0, scope.name),
                _ if is_named => name.local = format!("{}::{}", scope.name, name.local),
                _ => {}
            }
        }
        name
    }
}

/// What DWARF calls an entry. Sizes and offsets are in bytes.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub tag: Tag,
    pub name: String,
    pub scope: Option<NodeId>,
    /// Its type, or the type that it is made from. Without one, that is `void`.
    pub target: Option<NodeId>,
    pub size: u64,
    /// Only if the source asks for one.
    pub align: u64,
    pub offset: u64,
    pub children: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    Base(Encoding),
    /// A reference too.
    Pointer,
    Const,
    /// `volatile` and `restrict`, which Rust has no use for.
    Qualifier,
    Typedef,
    Array,
    /// Of the `vector_size` and `ext_vector_type` attributes.
    Vector,
    /// A child of an array, with its length.
    Dimension(u64),
    Record(Record),
    Enum,
    /// With its value in two's complement.
    Enumerator(u128),
    Member,
    BitField,
    /// A base class.
    Inheritance,
    Namespace {
        is_inline: bool,
    },
    /// A function, or the type of one.
    Function,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub is_union: bool,
    pub is_complete: bool,
    /// Whether it has a copy constructor, a destructor or a virtual member.
    pub is_non_trivial: bool,
}

/// A kernel or a variable, as a reader has found it.
pub struct Found {
    pub symbol: String,
    /// Has its name and scope, and for a variable its type.
    pub node: NodeId,
    /// Set for a kernel: each parameter's name and type.
    pub parameters: Option<Vec<(String, Option<NodeId>)>>,
}
