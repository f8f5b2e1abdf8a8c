//! A module's table of types.

use super::codes::*;
use crate::format::bitstream::{Block, Stream};

/// What the reader needs to know of a type.
#[derive(Clone, Copy)]
pub enum Type {
    Void,
    Function {
        returns_value: bool,
        parameters: u64,
    },
    /// Its size in bytes, without padding.
    Other(u64),
}

/// Appends a block's types to `types`, where they are numbered by position.
pub fn read(stream: &mut Stream, block: Block, types: &mut Vec<Type>) -> Option<()> {
    stream.records(block, |code, operands| {
        let new = match (code, operands) {
            (TYPE_CODE_NUMENTRY | TYPE_CODE_STRUCT_NAME, _) => return Some(()),
            (TYPE_CODE_VOID, _) => Type::Void,
            (TYPE_CODE_FUNCTION, [_variadic, result, parameters @ ..]) => Type::Function {
                returns_value: !matches!(types.get(*result as usize), Some(Type::Void)),
                parameters: parameters.len() as u64,
            },
            (TYPE_CODE_INTEGER, [bits]) => Type::Other(bits.div_ceil(8)),
            (TYPE_CODE_HALF | TYPE_CODE_BFLOAT, _) => Type::Other(2),
            (TYPE_CODE_FLOAT, _) => Type::Other(4),
            (TYPE_CODE_ARRAY | TYPE_CODE_VECTOR, [count, element, ..]) => {
                Type::Other(count.saturating_mul(size_of(types, *element)))
            }
            (TYPE_CODE_STRUCT_ANON | TYPE_CODE_STRUCT_NAMED, [_packed, fields @ ..]) => {
                let mut size: u64 = 0;
                for field in fields {
                    size = size.saturating_add(size_of(types, *field));
                }
                Type::Other(size)
            }
            // Of the other types that a GPU's variables have, pointers and `double` are left.
            _ => Type::Other(8),
        };
        types.push(new);
        Some(())
    })
}

/// The size of a type in bytes, or 0 if it has none.
pub fn size_of(types: &[Type], id: u64) -> u64 {
    match types.get(id as usize) {
        Some(Type::Other(size)) => *size,
        _ => 0,
    }
}
