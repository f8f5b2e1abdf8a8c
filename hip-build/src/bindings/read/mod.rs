//! From a compiler's debug information to the [model](super::model).
//!
//! `llvm_ir` and `dwarf` show their formats as one kind of graph, from which `types` takes the types.

pub mod dwarf;
mod library_types;
pub mod llvm_ir;
mod types;

pub use library_types::is_vector;
pub use types::Describer;

/// Identifies a node within its [`DebugInfo`].
pub type NodeId = usize;

pub trait DebugInfo {
    fn node(&self, id: NodeId) -> Node;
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
