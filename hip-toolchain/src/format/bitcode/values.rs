//! A module's symbols and constants, in the order in which LLVM numbers them.

use super::codes::{CONSTANTS_BLOCK_ID, CST_CODE_SETTYPE, MODULE_BLOCK_ID, is_global_value};
use crate::format::bitstream::{BLOCKINFO_BLOCK_ID, Block, Item, Stream};

/// A value, with the code of the record that defines it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Symbol(u64),
    Constant(u64),
}

/// A cursor over a module's values. Every method also returns `None` for damaged input.
pub struct Values<'a> {
    /// Holds the operands of the value that was returned last.
    pub stream: Stream<'a>,
    module: Block,
    constants: Option<Block>,
    count: u64,
}

impl<'a> Values<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let mut stream = Stream::new(bytes);
        Some(Self {
            module: stream.enter_top_level(MODULE_BLOCK_ID)?,
            stream,
            constants: None,
            count: 0,
        })
    }

    /// The next value and its number, or `None` once the constants have ended.
    pub fn next(&mut self) -> Option<(u64, Value)> {
        let value = loop {
            if let Some(constants) = &mut self.constants {
                match self.stream.next(constants)? {
                    Item::Record(CST_CODE_SETTYPE) => continue,
                    Item::Record(code) => break Value::Constant(code),
                    Item::Block(_) | Item::End => return None,
                }
            }
            match self.stream.next(&mut self.module)? {
                Item::Record(code) if is_global_value(code) => {
                    break Value::Symbol(code);
                }
                Item::Record(_) => {}
                Item::Block(inner) => match inner.id {
                    BLOCKINFO_BLOCK_ID => self.stream.read_block_info(&inner)?,
                    CONSTANTS_BLOCK_ID => self.constants = Some(inner),
                    _ => self.stream.skip(&inner),
                },
                Item::End => return None,
            }
        };
        self.count += 1;
        Some((self.count - 1, value))
    }

    /// Enters the module's next block with this ID, once the values have ended.
    pub fn enter(&mut self, id: u64) -> Option<Block> {
        loop {
            match self.stream.next(&mut self.module)? {
                Item::Block(inner) if inner.id == id => return Some(inner),
                Item::Block(inner) => self.stream.skip(&inner),
                Item::Record(_) => {}
                Item::End => return None,
            }
        }
    }
}
