//! Finds calls through pointers in function bodies.
//!
//! A call names its callee by counting values backwards, so this follows LLVM's value numbering.

use crate::format::bitstream::{Block, Item, Stream};

pub const CONSTANTS_BLOCK: u64 = 11;
/// The only record of that block that makes no value.
pub const SET_TYPE: u64 = 1;

/// What value numbering needs to know of a type.
#[derive(Clone, Copy)]
pub enum Type {
    Void,
    Function {
        returns_value: bool,
        parameters: u64,
    },
    Other,
}

/// The values and types that exist before a function body begins.
#[derive(Default)]
pub struct Scope {
    pub types: Vec<Type>,
    /// Variables, functions and aliases, which come first.
    pub globals: u64,
    pub constants: u64,
}

impl Scope {
    pub fn read_types(&mut self, stream: &mut Stream, block: Block) -> Option<()> {
        const COUNT: u64 = 1;
        const VOID: u64 = 2;
        const STRUCT_NAME: u64 = 19;
        const FUNCTION: u64 = 21;
        stream.records(block, |code, operands| {
            let new = match (code, operands) {
                (COUNT | STRUCT_NAME, _) => return Some(()),
                (VOID, _) => Type::Void,
                (FUNCTION, [_variadic, result, parameters @ ..]) => Type::Function {
                    returns_value: !matches!(self.types.get(*result as usize), Some(Type::Void)),
                    parameters: parameters.len() as u64,
                },
                _ => Type::Other,
            };
            self.types.push(new);
            Some(())
        })
    }

    /// Whether a body has only calls of named functions and inline assembly.
    ///
    /// Gives `None` where it meets anything that it does not know.
    pub fn calls_only_directly(
        &self,
        stream: &mut Stream,
        block: &mut Block,
        function_type: u64,
    ) -> Option<bool> {
        let (_, parameters) = self.signature(function_type)?;
        let mut next_value = self.globals + self.constants + parameters;
        let mut assembly = Vec::new();
        loop {
            match stream.next(block)? {
                Item::End => return Some(true),
                Item::Block(inner) if inner.id == CONSTANTS_BLOCK => {
                    next_value = read_constants(stream, inner, next_value, &mut assembly)?;
                }
                Item::Block(inner) => stream.skip(&inner),
                Item::Record(CALL) => {
                    let (called_type, distance) = callee(&stream.operands)?;
                    let callee = next_value.checked_sub(distance)?;
                    if callee >= self.globals && !assembly.contains(&callee) {
                        return Some(false);
                    }
                    next_value += u64::from(self.signature(called_type)?.0);
                }
                Item::Record(code) => next_value += values_made_by(code)?,
            }
        }
    }

    fn signature(&self, type_id: u64) -> Option<(bool, u64)> {
        match *self.types.get(type_id as usize)? {
            Type::Function {
                returns_value,
                parameters,
            } => Some((returns_value, parameters)),
            Type::Void | Type::Other => None,
        }
    }
}

/// Numbers a block of constants from `first`, notes those that are inline assembly, and gives the
/// next free number.
pub fn read_constants(
    stream: &mut Stream,
    block: Block,
    first: u64,
    assembly: &mut Vec<u64>,
) -> Option<u64> {
    const INLINE_ASSEMBLY: u64 = 30;
    let mut next = first;
    stream.records(block, |code, _| {
        if code == INLINE_ASSEMBLY {
            assembly.push(next);
        }
        next += u64::from(code != SET_TYPE);
        Some(())
    })?;
    Some(next)
}

const CALL: u64 = 34;

/// A call record's function type, and how many values back its callee is.
fn callee(operands: &[u64]) -> Option<(u64, u64)> {
    const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
    let at = 2 + usize::from(operands.get(1)? & HAS_FAST_MATH_FLAGS != 0);
    Some((*operands.get(at)?, *operands.get(at + 1)?))
}

/// By the `FUNC_CODE_*` numbers of LLVM's `LLVMBitCodes.h`.
fn values_made_by(code: u64) -> Option<u64> {
    match code {
        // Arithmetic, casts, vectors, comparisons, phi, alloca, loads, aggregates and atomics.
        2..=9 | 16 | 19 | 20 | 23 | 26..=30 | 38 | 41 | 43 | 46 | 56 | 58 | 59 => Some(1),
        // The block count, terminators, debug records, fences, stores and operand bundles.
        1 | 10..=12 | 15 | 31 | 33 | 35 | 36 | 44 | 45 | 55 | 60..=65 => Some(0),
        _ => None,
    }
}
