//! Reads a bitcode file's producer, symbols and calls.

use std::collections::VecDeque;

use super::calls::{self, Scope};
use super::codes::*;
use super::symbol::{self, Symbol};
use super::types;
use crate::error::{Error, ErrorKind, Result};
use crate::format::bitstream::{BLOCKINFO_BLOCK_ID, Block, Item, Stream};

const MAGIC: &[u8] = b"BC\xC0\xDE";

/// What a module defines, needs and does.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Its variables, functions and aliases, in the order of LLVM's value numbers.
    pub symbols: Vec<Symbol>,
    /// The size in bytes of each symbol in turn: a function's bitcode, or a variable's data without
    /// padding. It is 0 for a symbol that the module does not define.
    pub sizes: Vec<u64>,
    /// For each symbol in turn, whether a function calls it. Incomplete if `calls_indirectly` is set.
    pub is_called: Vec<bool>,
    /// Whether it may call through a pointer. True too if a function has an unknown instruction.
    pub calls_indirectly: bool,
    /// Whether more than padding follows the module, as when `ld -r` has joined several.
    pub has_trailing_data: bool,
}

/// Whether `bytes` start as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The major version of the LLVM that wrote a module. Reads only the first bytes.
pub fn llvm_major(bytes: &[u8]) -> Option<u32> {
    let mut stream = Stream::new(bytes);
    let block = stream.next_top_level()?;
    (is_bitcode(bytes) && block.id == IDENTIFICATION_BLOCK_ID).then_some(())?;
    // Such as `LLVM19.1.7`.
    let mut producer = String::new();
    stream.records(block, |code, operands| {
        if code == IDENTIFICATION_CODE_STRING {
            producer = operands.iter().map(|&c| char::from(c as u8)).collect();
        }
        Some(())
    })?;
    producer
        .strip_prefix("LLVM")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

/// Reads a module's symbols, and looks for indirect calls in its functions.
pub fn summarize(bytes: &[u8]) -> Result<Module> {
    read_file(bytes).ok_or_else(|| {
        Error::new(
            ErrorKind::Format,
            "this is not LLVM bitcode, or it is damaged",
        )
        .help("rebuild the file that it came from")
    })
}

/// The offset and length of a symbol's name in the string table, which comes after the module.
type NameRange = (u64, u64);

fn read_file(bytes: &[u8]) -> Option<Module> {
    is_bitcode(bytes).then_some(())?;
    let mut stream = Stream::new(bytes);
    let block = stream.enter_top_level(MODULE_BLOCK_ID)?;
    let (mut module, names) = read_module(&mut stream, block)?;
    let block = stream.enter_top_level(STRTAB_BLOCK_ID)?;
    stream.records(block, |_, _| Some(()))?;
    module.has_trailing_data = stream.rest().iter().any(|&byte| byte != 0);
    // Names never overlap. Checking that keeps a damaged file from taking unbounded memory.
    let mut bytes_left = stream.blob.len();
    for (symbol, (offset, length)) in module.symbols.iter_mut().zip(names) {
        bytes_left = bytes_left.checked_sub(length as usize)?;
        let name = stream.blob.get(offset as usize..)?.get(..length as usize)?;
        symbol.name = String::from_utf8_lossy(name).into_owned();
    }
    Some(module)
}

fn read_module(stream: &mut Stream, mut block: Block) -> Option<(Module, Vec<NameRange>)> {
    let (mut module, mut names) = (Module::default(), Vec::new());
    let mut scope = Scope::default();
    // Function bodies come in the order of their functions' records.
    let mut bodies = VecDeque::new();
    loop {
        match stream.next(&mut block)? {
            Item::End => return Some((module, names)),
            Item::Record(code) if is_global_value(code) => {
                let (&[offset, length, type_id], fields) = stream.operands.split_first_chunk()?;
                let symbol = symbol::read(code, fields)?;
                if code == MODULE_CODE_FUNCTION && symbol::has_body(fields) {
                    bodies.push_back((module.symbols.len(), type_id));
                }
                let size = types::size_of(&scope.types, type_id);
                module.sizes.push(if symbol.defined { size } else { 0 });
                module.symbols.push(symbol);
                module.is_called.push(false);
                names.push((offset, length));
                scope.globals += 1;
            }
            Item::Record(_) => {}
            Item::Block(mut inner) => match inner.id {
                BLOCKINFO_BLOCK_ID => stream.read_block_info(&inner)?,
                TYPE_BLOCK_ID_NEW => types::read(stream, inner, &mut scope.types)?,
                CONSTANTS_BLOCK_ID => {
                    scope.constants =
                        calls::read_constants(stream, inner, scope.constants, &mut Vec::new())?;
                }
                FUNCTION_BLOCK_ID => {
                    let (index, type_id) = bodies.pop_front()?;
                    if module.symbols[index].defined {
                        module.sizes[index] = stream.bytes_left_in(&inner);
                    }
                    if !module.calls_indirectly {
                        let is_called = &mut module.is_called;
                        let direct =
                            scope.calls_only_directly(stream, &mut inner, type_id, is_called);
                        module.calls_indirectly = direct != Some(true);
                    }
                    stream.skip(&inner);
                }
                _ => stream.skip(&inner),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_after_the_magic_is_an_error() {
        let mut state = 1u64;
        for length in 0..400 {
            let mut bytes = [MAGIC, &[0x35, 0x14, 0, 0, 9, 0, 0, 0]].concat();
            bytes.extend((0..length).map(|_| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
                (state >> 56) as u8
            }));
            assert!(summarize(&bytes).is_err());
        }
    }
}
