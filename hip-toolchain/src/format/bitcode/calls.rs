//! Finds what function bodies call.
//!
//! A call refers to its callee by the distance between their value numbers. So every value is counted
//! as LLVM counts it: the module's symbols, its constants, and then each function's own values.

use super::codes::*;
use super::types::Type;
use crate::format::bitstream::{Block, Item, Stream};

/// The values and types that exist before a function body begins.
#[derive(Default)]
pub struct Scope {
    pub types: Vec<Type>,
    /// The number of variables, functions and aliases.
    pub globals: u64,
    pub constants: u64,
}

impl Scope {
    /// Whether a body has only calls of named functions and inline assembly. Up to the first other
    /// call, it marks each symbol that `is_called`.
    ///
    /// Returns `None` at a record or type that this reader does not know.
    pub fn calls_only_directly(
        &self,
        stream: &mut Stream,
        block: &mut Block,
        function_type: u64,
        is_called: &mut [bool],
    ) -> Option<bool> {
        let (_, parameters) = self.signature(function_type)?;
        let mut next_value = self.globals + self.constants + parameters;
        let mut assembly = Vec::new();
        loop {
            match stream.next(block)? {
                Item::End => return Some(true),
                Item::Block(inner) if inner.id == CONSTANTS_BLOCK_ID => {
                    next_value = read_constants(stream, inner, next_value, &mut assembly)?;
                }
                Item::Block(inner) => stream.skip(&inner),
                Item::Record(FUNC_CODE_INST_CALL) => {
                    let (called_type, distance) = callee(&stream.operands)?;
                    let callee = next_value.checked_sub(distance)?;
                    if let Some(is_called) = is_called.get_mut(callee as usize) {
                        *is_called = true;
                    } else if !assembly.contains(&callee) {
                        return Some(false);
                    }
                    next_value += u64::from(self.signature(called_type)?.0);
                }
                Item::Record(code) => next_value += values_defined_by(code)?,
            }
        }
    }

    /// Whether a function type returns a value, and its number of parameters.
    fn signature(&self, type_id: u64) -> Option<(bool, u64)> {
        match *self.types.get(type_id as usize)? {
            Type::Function {
                returns_value,
                parameters,
            } => Some((returns_value, parameters)),
            Type::Void | Type::Other(_) => None,
        }
    }
}

/// Numbers a block of constants from `first`, adds those that are inline assembly to `assembly`,
/// and returns the next free number.
pub fn read_constants(
    stream: &mut Stream,
    block: Block,
    first: u64,
    assembly: &mut Vec<u64>,
) -> Option<u64> {
    let mut next = first;
    stream.records(block, |code, _| {
        if code == CST_CODE_INLINEASM {
            assembly.push(next);
        }
        // Every other record defines one value.
        next += u64::from(code != CST_CODE_SETTYPE);
        Some(())
    })?;
    Some(next)
}

/// A call record's function type, and how many values back its callee is.
fn callee(operands: &[u64]) -> Option<(u64, u64)> {
    // [paramattrs, cc, optional fast-math flags, fnty, fnid, arguments...]
    let at = 2 + usize::from(operands.get(1)? >> CALL_FMF & 1 == 1);
    Some((*operands.get(at)?, *operands.get(at + 1)?))
}

/// How many values a function's record defines, for any record but a call. `None` for an unknown one.
fn values_defined_by(code: u64) -> Option<u64> {
    match code {
        FUNC_CODE_INST_BINOP
        | FUNC_CODE_INST_CAST
        | FUNC_CODE_INST_GEP_OLD
        | FUNC_CODE_INST_SELECT
        | FUNC_CODE_INST_EXTRACTELT
        | FUNC_CODE_INST_INSERTELT
        | FUNC_CODE_INST_SHUFFLEVEC
        | FUNC_CODE_INST_CMP
        | FUNC_CODE_INST_PHI
        | FUNC_CODE_INST_ALLOCA
        | FUNC_CODE_INST_LOAD
        | FUNC_CODE_INST_VAARG
        | FUNC_CODE_INST_EXTRACTVAL
        | FUNC_CODE_INST_INSERTVAL
        | FUNC_CODE_INST_CMP2
        | FUNC_CODE_INST_VSELECT
        | FUNC_CODE_INST_INBOUNDS_GEP_OLD
        | FUNC_CODE_INST_ATOMICRMW_OLD
        | FUNC_CODE_INST_LOADATOMIC
        | FUNC_CODE_INST_GEP
        | FUNC_CODE_INST_CMPXCHG
        | FUNC_CODE_INST_UNOP
        | FUNC_CODE_INST_FREEZE
        | FUNC_CODE_INST_ATOMICRMW => Some(1),
        FUNC_CODE_DECLAREBLOCKS
        | FUNC_CODE_INST_RET
        | FUNC_CODE_INST_BR
        | FUNC_CODE_INST_SWITCH
        | FUNC_CODE_INST_UNREACHABLE
        | FUNC_CODE_INST_INDIRECTBR
        | FUNC_CODE_DEBUG_LOC_AGAIN
        | FUNC_CODE_DEBUG_LOC
        | FUNC_CODE_INST_FENCE
        | FUNC_CODE_INST_STORE
        | FUNC_CODE_INST_STOREATOMIC
        | FUNC_CODE_OPERAND_BUNDLE
        | FUNC_CODE_BLOCKADDR_USERS
        | FUNC_CODE_DEBUG_RECORD_VALUE
        | FUNC_CODE_DEBUG_RECORD_DECLARE
        | FUNC_CODE_DEBUG_RECORD_ASSIGN
        | FUNC_CODE_DEBUG_RECORD_VALUE_SIMPLE
        | FUNC_CODE_DEBUG_RECORD_LABEL => Some(0),
        _ => None,
    }
}
