//! The signatures of one source file, in terms that no compiler or vendor shows in.
//!
//! Its JSON form is what jobs return, and what packs and `hip-bindings/NAME.json` store.

use std::collections::BTreeMap;

use hip_toolchain::format::json::{self, Json, Value};
use hip_toolchain::{json_enum, json_struct};

/// The kernels and variables that a source defines, and the types that they lead to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    /// Its path in the package.
    pub path: String,
    pub entries: Vec<Entry>,
    /// In the order of their keys.
    pub types: Vec<Definition>,
    /// The typedefs of those types that the signatures use, each with its type's key.
    pub aliases: Vec<(Name, String)>,
}

json_struct!(File {
    path,
    entries,
    types,
    aliases
});

/// A name in C++.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// Without the unnamed and the inline ones.
    pub namespaces: Vec<String>,
    /// With any enclosing classes and template arguments, as in `Grid<float, 3>::Cell`.
    pub local: String,
}

json_struct!(Name { namespaces, local });

impl Name {
    pub fn qualified(&self) -> String {
        let prefix: String = self.namespaces.iter().map(|it| it.clone() + "::").collect();
        prefix + &self.local
    }
}

/// A kernel or a variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// For an instance, the name given to `instantiate`.
    pub name: Name,
    pub kind: Kind,
    /// Its name in device code.
    pub symbol: String,
    /// Whether it is `static`, or in an unnamed namespace.
    pub is_local: bool,
    /// A kernel's parameters, whose names may be empty. A variable has one, for its value.
    pub parameters: Vec<(String, Type)>,
    /// The archs whose code has it.
    pub archs: Vec<String>,
    /// Why Rust cannot use it, if it cannot.
    pub obstacle: Option<String>,
}

json_struct!(Entry {
    name,
    kind,
    symbol,
    is_local,
    parameters,
    archs,
    obstacle
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kernel,
    /// A kernel that `instantiate` names.
    Instance,
    Variable,
    ConstVariable,
}

json_enum!(Kind {
    Kernel = "kernel",
    Instance = "instance",
    Variable = "variable",
    ConstVariable = "const-variable",
});

impl Entry {
    pub fn is_variable(&self) -> bool {
        matches!(self.kind, Kind::Variable | Kind::ConstVariable)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Also stands for whatever else a pointer leads to that Rust has no name for.
    Void,
    Scalar(Scalar),
    ConstPointer(Box<Type>),
    MutPointer(Box<Type>),
    Array(Box<Type>, u64),
    /// The [`Definition`] with this key.
    Named(String),
}

impl Type {
    /// The key of the definition that it is, holds or points to.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Void | Self::Scalar(_) => None,
            Self::ConstPointer(it) | Self::MutPointer(it) | Self::Array(it, _) => it.key(),
            Self::Named(key) => Some(key),
        }
    }

    pub fn key_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Void | Self::Scalar(_) => None,
            Self::ConstPointer(it) | Self::MutPointer(it) | Self::Array(it, _) => it.key_mut(),
            Self::Named(key) => Some(key),
        }
    }
}

impl Json for Type {
    fn to_json(&self) -> Value {
        let tagged = |tag, value| json::object(&mut [(tag, value)]);
        match self {
            Self::Void => "void".into(),
            Self::Scalar(scalar) => scalar.to_json(),
            Self::ConstPointer(target) => tagged("const", target.to_json()),
            Self::MutPointer(target) => tagged("mut", target.to_json()),
            Self::Array(element, length) => {
                json::object(&mut [("array", element.to_json()), ("length", length.to_json())])
            }
            Self::Named(key) => tagged("type", key.to_json()),
        }
    }

    fn from_json(value: &Value) -> Option<Self> {
        let inner = |tag: &str| Self::from_json(&value[tag]).map(Box::new);
        Some(match value.entries().next().map(|(tag, _)| tag) {
            None if value == "void" => Self::Void,
            None => Self::Scalar(Scalar::from_json(value)?),
            Some("const") => Self::ConstPointer(inner("const")?),
            Some("mut") => Self::MutPointer(inner("mut")?),
            Some("type") => Self::Named(String::from_json(&value["type"])?),
            Some(_) => Self::Array(inner("array")?, value["length"].as_u64()?),
        })
    }
}

/// A number or a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// As in Rust, or `f16` or `bf16`.
    pub name: &'static str,
    pub size: u64,
}

impl Scalar {
    pub fn named(name: &str) -> Option<Self> {
        const BY_SIZE: [(u64, &str); 5] = [
            (1, "bool i8 u8"),
            (2, "i16 u16 f16 bf16"),
            (4, "i32 u32 f32"),
            (8, "i64 u64 isize usize f64"),
            (16, "i128 u128"),
        ];
        BY_SIZE.iter().find_map(|&(size, names)| {
            let name = names.split(' ').find(|it| *it == name)?;
            Some(Self { name, size })
        })
    }

    pub fn is_float(self) -> bool {
        self.name.contains('f')
    }
}

impl Json for Scalar {
    fn to_json(&self) -> Value {
        self.name.into()
    }

    fn from_json(value: &Value) -> Option<Self> {
        Self::named(value.as_str()?)
    }
}

/// A struct, a union or an enum. Sizes and offsets are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Its qualified name, with a suffix if another type has that too.
    pub key: String,
    pub name: Name,
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    /// Whether `align` is less than a field asks for.
    pub is_packed: bool,
    /// With those of base classes. An enum has one, for its integer.
    pub fields: Vec<Field>,
    /// An enum's names and values.
    pub values: Vec<(String, String)>,
}

json_struct!(Definition {
    key,
    name,
    shape,
    size,
    align,
    is_packed,
    fields,
    values
});

impl Definition {
    /// Whether its file has only declared it, so that it may be a type which another file defines.
    pub fn is_declaration(&self) -> bool {
        self.shape == Shape::Opaque && self.size == 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Struct,
    Union,
    Enum,
    /// Rust can only point to it.
    Opaque,
}

json_enum!(Shape {
    Struct = "struct",
    Union = "union",
    Enum = "enum",
    Opaque = "opaque",
});

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub kind: Type,
}

json_struct!(Field { name, offset, kind as "type" });

/// Definitions by their keys.
pub type Types = BTreeMap<String, Definition>;

/// The size and the alignment of a type, all of whose definitions are in `types`.
pub fn layout(kind: &Type, types: &Types) -> (u64, u64) {
    match kind {
        Type::Void => (0, 1),
        Type::Scalar(scalar) => (scalar.size, scalar.size),
        Type::ConstPointer(_) | Type::MutPointer(_) => (8, 8),
        Type::Array(element, length) => {
            let (size, align) = layout(element, types);
            (size.saturating_mul(*length), align)
        }
        Type::Named(key) => (types[key].size, types[key].align),
    }
}

/// Whether a value of this type holds, or is, one of a definition that `is_wanted`.
pub fn holds(kind: &Type, types: &Types, is_wanted: &dyn Fn(&Definition) -> bool) -> bool {
    match kind {
        Type::Array(element, _) => holds(element, types, is_wanted),
        Type::Named(key) => {
            let mut fields = types[key].fields.iter();
            is_wanted(&types[key]) || fields.any(|it| holds(&it.kind, types, is_wanted))
        }
        _ => false,
    }
}

/// Whether Rust needs `repr(align)` for a definition.
pub fn is_over_aligned(definition: &Definition, types: &Types) -> bool {
    let mut fields = definition.fields.iter();
    definition.align > 1 && fields.all(|it| layout(&it.kind, types).1 < definition.align)
}

impl File {
    pub fn definition(&self, key: &str) -> Option<&Definition> {
        let found = self.types.binary_search_by(|it| it.key.as_str().cmp(key));
        found.ok().map(|index| &self.types[index])
    }

    /// Whether a file that was stored is one that the later stages can take: every key has its
    /// definition, and no type holds itself.
    pub fn is_well_formed(&self) -> bool {
        const MAX_NESTING: usize = 256;
        fn is_finite(file: &File, kind: &Type, depth: usize) -> bool {
            match kind {
                Type::Array(element, _) => is_finite(file, element, depth),
                Type::Named(key) => file.definition(key).is_some_and(|it| {
                    let is_fine = |field: &Field| is_finite(file, &field.kind, depth + 1);
                    depth < MAX_NESTING && it.fields.iter().all(is_fine)
                }),
                _ => kind.key().is_none_or(|it| file.definition(it).is_some()),
            }
        }
        let parameters = self.entries.iter().flat_map(|it| &it.parameters);
        let fields = self.types.iter().flat_map(|it| &it.fields);
        let mut used = parameters.map(|it| &it.1).chain(fields.map(|it| &it.kind));
        let has_value = |it: &Entry| it.obstacle.is_some() || it.parameters.len() == 1;
        let is_sound = |it: &Definition| {
            it.align.is_power_of_two()
                && (it.shape != Shape::Enum || it.fields.len() == 1)
                && (it.values.iter()).all(|(_, value)| is_integer(value))
        };
        used.all(|kind| is_finite(self, kind, 0))
            && self
                .aliases
                .iter()
                .all(|it| self.definition(&it.1).is_some())
            && (self.entries.iter()).all(|it| !it.is_variable() || has_value(it))
            && self.types.iter().all(is_sound)
    }
}

fn is_integer(text: &str) -> bool {
    text.parse::<i128>().is_ok() || text.parse::<u128>().is_ok()
}
