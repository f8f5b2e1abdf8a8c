//! The symbols of an LLVM bitcode module, read without LLVM.
//!
//! `llvm-nm` would cost a process for each file, and cannot tell state from constants.

mod array;
mod calls;
mod flags;
mod values;

pub use array::Array;
use calls::{CONSTANTS_BLOCK, Scope};
pub use flags::code_object_version;

use super::bitstream::{BLOCKINFO_BLOCK_ID, Block, Item, Stream};
use crate::error::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"BC\xC0\xDE";
const MODULE_BLOCK: u64 = 8;
const FUNCTION_BLOCK: u64 = 12;
const IDENTIFICATION_BLOCK: u64 = 13;
const TYPE_BLOCK: u64 = 17;
const STRING_TABLE_BLOCK: u64 = 23;

/// What a module defines, needs and does.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The writer, such as `LLVM19.1.7`.
    pub producer: String,
    /// Its variables, functions and aliases.
    pub symbols: Vec<Symbol>,
    /// Whether it may call through a pointer. True if a body could not be followed.
    pub calls_indirectly: bool,
    /// Whether more than padding comes after it, as when `ld -r` has joined several.
    pub has_trailing_data: bool,
}

/// A variable, function or alias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its mangled name, which is empty for some local ones.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Who can see it, and what happens when several modules define it.
    pub linkage: Linkage,
    /// Whether this module has its body or its initial value.
    pub defined: bool,
    /// What the module promises about the use of its address.
    pub address: Address,
}

/// What a [`Symbol`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A `__global__` function.
    Kernel,
    /// A `__device__` function.
    Function,
    /// A variable that the host can reach, and so can write even if it is `__constant__`.
    HostVisible,
    /// A variable that only device code can write.
    Variable,
    /// Read-only data.
    Constant,
    /// `__shared__` memory, which lasts for one workgroup.
    Shared,
    /// Another name for a symbol.
    Alias,
}

/// How a [`Symbol`] takes part in a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Visible only in its module.
    Local,
    /// One definition in the program.
    Strong,
    /// Inline or a template: all definitions are the same.
    Inline,
    /// Weak: a strong definition wins, or else the first.
    Weak,
}

/// LLVM's `unnamed_addr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// It may be stored or compared, or the module is unoptimised and nothing has looked.
    MayMatter,
    /// The optimiser saw this module neither store nor compare it.
    UnusedHere,
    /// It never identifies the symbol.
    NeverMatters,
}

/// Whether `bytes` start as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The major version of the LLVM that wrote a module. Reads only the first bytes.
pub fn llvm_major(bytes: &[u8]) -> Option<u32> {
    let mut stream = Stream::new(bytes);
    let block = stream.next_top_level()?;
    (is_bitcode(bytes) && block.id == IDENTIFICATION_BLOCK).then_some(())?;
    let producer = read_producer(&mut stream, block)?;
    producer
        .strip_prefix("LLVM")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

/// Reads a module's symbols.
pub fn summarize(bytes: &[u8]) -> Result<Module> {
    is_bitcode(bytes)
        .then(|| read_file(bytes))
        .flatten()
        .ok_or_else(|| {
            Error::new(
                ErrorKind::Format,
                "this is not LLVM bitcode, or it is damaged",
            )
            .help("rebuild the file that it came from")
        })
}

/// A symbol whose name is still a range of the string table, which comes last.
type Unnamed = ((u64, u64), Symbol);

fn read_file(bytes: &[u8]) -> Option<Module> {
    let mut stream = Stream::new(bytes);
    let mut module = Module::default();
    let mut unnamed = None;
    loop {
        let block = stream.next_top_level()?;
        match block.id {
            IDENTIFICATION_BLOCK => module.producer = read_producer(&mut stream, block)?,
            MODULE_BLOCK => unnamed = Some(read_module(&mut stream, block, &mut module)?),
            STRING_TABLE_BLOCK => break stream.records(block, |_, _| Some(()))?,
            _ => stream.skip(&block),
        }
    }
    module.has_trailing_data = stream.rest().iter().any(|&byte| byte != 0);
    // Names do not overlap, which also bounds the memory that they take.
    let mut unclaimed = stream.blob.len();
    for ((offset, length), mut symbol) in unnamed? {
        unclaimed = unclaimed.checked_sub(length as usize)?;
        let name = stream.blob.get(offset as usize..)?.get(..length as usize)?;
        symbol.name = String::from_utf8_lossy(name).into_owned();
        module.symbols.push(symbol);
    }
    Some(module)
}

fn read_producer(stream: &mut Stream, block: Block) -> Option<String> {
    const STRING: u64 = 1;
    let mut producer = String::new();
    stream.records(block, |code, operands| {
        if code == STRING {
            producer = operands.iter().map(|&c| char::from(c as u8)).collect();
        }
        Some(())
    })?;
    Some(producer)
}

fn read_module(stream: &mut Stream, mut block: Block, module: &mut Module) -> Option<Vec<Unnamed>> {
    let mut scope = Scope::default();
    let mut symbols = Vec::new();
    let mut body_types = std::collections::VecDeque::new();
    loop {
        match stream.next(&mut block)? {
            Item::End => return Some(symbols),
            Item::Record(code @ (VARIABLE | FUNCTION | ALIAS | INDIRECT_FUNCTION)) => {
                let (&[offset, length, type_id], rest) = stream.operands.split_first_chunk()?;
                let symbol = read_symbol(code, rest)?;
                if code == FUNCTION && rest[1] == 0 {
                    body_types.push_back(type_id);
                }
                scope.globals += 1;
                symbols.push(((offset, length), symbol));
            }
            Item::Record(_) => {}
            Item::Block(mut inner) => match inner.id {
                BLOCKINFO_BLOCK_ID => stream.learn_abbreviations(&inner)?,
                TYPE_BLOCK => scope.read_types(stream, inner)?,
                CONSTANTS_BLOCK => {
                    scope.constants =
                        calls::read_constants(stream, inner, scope.constants, &mut Vec::new())?;
                }
                FUNCTION_BLOCK if !module.calls_indirectly => {
                    let direct =
                        scope.calls_only_directly(stream, &mut inner, body_types.pop_front()?);
                    module.calls_indirectly = direct != Some(true);
                    stream.skip(&inner);
                }
                _ => stream.skip(&inner),
            },
        }
    }
}

const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;
const INDIRECT_FUNCTION: u64 = 15;

/// Reads the fields that follow a global's name and type.
fn read_symbol(code: u64, fields: &[u64]) -> Option<Symbol> {
    const KERNEL_CONVENTION: u64 = 91;
    const SHARED_ADDRESS_SPACE: u64 = 3;
    const AVAILABLE_EXTERNALLY: u64 = 12;
    let &[first, second, linkage] = fields.first_chunk()?;
    let optional = |at: usize| fields.get(at).copied().unwrap_or(0);
    let (kind, defined, address) = match code {
        FUNCTION if first == KERNEL_CONVENTION => (Kind::Kernel, second == 0, optional(8)),
        FUNCTION => (Kind::Function, second == 0, optional(8)),
        VARIABLE => {
            let (is_constant, address_space) = (first & 1 == 1, first >> 2);
            let externally_initialized = optional(8) != 0;
            let kind = match () {
                () if address_space == SHARED_ADDRESS_SPACE => Kind::Shared,
                () if externally_initialized => Kind::HostVisible,
                () if is_constant => Kind::Constant,
                () => Kind::Variable,
            };
            (kind, second != 0, optional(7))
        }
        _ => (Kind::Alias, true, optional(6)),
    };
    Some(Symbol {
        name: String::new(),
        kind,
        linkage: match linkage {
            3 | 9 => Linkage::Local,
            17 | 19 => Linkage::Inline,
            2 | 7 | 8 | 16 | 18 => Linkage::Weak,
            _ => Linkage::Strong,
        },
        defined: defined && linkage != AVAILABLE_EXTERNALLY,
        address: match address {
            1 => Address::NeverMatters,
            2 => Address::UnusedHere,
            _ => Address::MayMatter,
        },
    })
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
