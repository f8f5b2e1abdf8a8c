//! The types of HIP's, CUDA's and C's headers that Rust knows by name.
//!
//! Their definitions differ between vendors and releases, and have unions and constructors that do
//! not matter to the bytes.

use hip_toolchain::support::CollectVec;

use crate::bindings::model::{Definition, Field, Name, Scalar, Shape, Type};

/// Each element of HIP's vectors: its C++ type, how the vectors' names begin, and its Rust type.
const ELEMENTS: [(&str, &str, &str); 13] = [
    ("char", "char", "i8"),
    ("signed char", "char", "i8"),
    ("unsigned char", "uchar", "u8"),
    ("short", "short", "i16"),
    ("unsigned short", "ushort", "u16"),
    ("int", "int", "i32"),
    ("unsigned int", "uint", "u32"),
    ("long", "long", "i64"),
    ("unsigned long", "ulong", "u64"),
    ("long long", "longlong", "i64"),
    ("unsigned long long", "ulonglong", "u64"),
    ("float", "float", "f32"),
    ("double", "double", "f64"),
];

/// For a typedef, a base type or a struct of the global namespace.
pub fn scalar(name: &str) -> Option<Scalar> {
    Scalar::named(match name {
        "size_t" | "uintptr_t" => "usize",
        "ssize_t" | "ptrdiff_t" | "intptr_t" => "isize",
        "__half" | "_Float16" | "__fp16" => "f16",
        "__bf16" | "__hip_bfloat16" | "hip_bfloat16" | "__nv_bfloat16" => "bf16",
        _ => return None,
    })
}

/// For a struct of the global namespace that has this size. CUDA's `float4` and its kin are plain
/// structs, whose names and fields HIP's get here.
pub fn vector(name: &str, size: u64) -> Option<Definition> {
    let (name, element, length) = match name {
        "__half2" => ("half2".to_owned(), Scalar::named("f16")?, 2),
        "__hip_bfloat162" | "__nv_bfloat162" => ("bfloat162".to_owned(), Scalar::named("bf16")?, 2),
        _ => {
            let arguments = name.strip_prefix("HIP_vector_type<")?.strip_suffix('>')?;
            let (element, length) = arguments.split_once(", ")?;
            let length: usize = length.trim_end_matches('U').parse().ok()?;
            let (_, prefix, element) = ELEMENTS.iter().find(|it| it.0 == element)?;
            (format!("{prefix}{length}"), Scalar::named(element)?, length)
        }
    };
    let offsets = (0..).map(|index| index * element.size);
    let fields = (["x", "y", "z", "w"].get(..length)?.iter().zip(offsets)).map(|(name, offset)| {
        let (name, kind) = ((*name).to_owned(), Type::Scalar(element));
        Field { name, offset, kind }
    });
    // Without a definition there is no size.
    let size = size.max(element.size * length as u64);
    Some(Definition {
        key: name.clone(),
        name: Name {
            namespaces: Vec::new(),
            local: name,
        },
        shape: Shape::Struct,
        size,
        align: match size.is_power_of_two() {
            true => size,
            false => element.size,
        },
        is_packed: false,
        fields: fields.collect_vec(),
        values: Vec::new(),
    })
}

/// Spells the vectors among a template's arguments as CUDA does.
pub fn with_plain_vectors(name: &str) -> String {
    let mut name = name.to_owned();
    for (element, prefix, _) in ELEMENTS {
        for length in 1..=4 {
            name = name.replace(
                &format!("HIP_vector_type<{element}, {length}U>"),
                &format!("{prefix}{length}"),
            );
        }
    }
    name
}

/// Whether it is what [`vector`] returns, or CUDA's like of it.
pub fn is_vector(definition: &Definition) -> bool {
    let prefix = definition.key.strip_suffix(['1', '2', '3', '4']);
    prefix.is_some_and(|it| {
        ["half", "bfloat16"].contains(&it) || ELEMENTS.iter().any(|row| row.1 == it)
    })
}
