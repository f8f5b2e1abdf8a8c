//! Sorts the elements of an array variable where they are, which moves nothing else in a module.

use super::calls::{CONSTANTS_BLOCK, SET_TYPE};
use super::{ALIAS, FUNCTION, INDIRECT_FUNCTION, MODULE_BLOCK, VARIABLE};
use crate::format::bitstream::{self, BLOCK_INFO, Item, Stream};

const AGGREGATE: u64 = 7;

/// A constant array, as it is stored.
pub struct Array {
    /// Value numbers. Those of symbols are their places in [`super::Module::symbols`].
    pub elements: Vec<u64>,
    start: usize,
    width: u32,
}

impl Array {
    /// The initial value of the symbol at this place, if it is an array of fields of one width.
    pub fn of_variable(bytes: &[u8], symbol: usize) -> Option<Self> {
        let mut stream = Stream::new(bytes);
        let mut module = stream.enter_top_level(MODULE_BLOCK)?;
        let (mut next_value, mut wanted) = (0, None);
        let mut constants = loop {
            match stream.next(&mut module)? {
                Item::Record(code @ (VARIABLE | FUNCTION | ALIAS | INDIRECT_FUNCTION)) => {
                    if code == VARIABLE && next_value == symbol as u64 {
                        wanted = stream.operands.get(4)?.checked_sub(1);
                    }
                    next_value += 1;
                }
                Item::Record(_) => {}
                Item::Block(inner) if inner.id == CONSTANTS_BLOCK => break inner,
                Item::Block(inner) if inner.id == BLOCK_INFO => {
                    stream.learn_abbreviations(&inner)?
                }
                Item::Block(inner) => stream.skip(&inner),
                Item::End => return None,
            }
        };
        loop {
            match stream.next(&mut constants)? {
                Item::Record(SET_TYPE) => {}
                Item::Record(AGGREGATE) if Some(next_value) == wanted => break,
                Item::Record(_) => next_value += 1,
                Item::Block(_) | Item::End => return None,
            }
        }
        let (start, width) = stream.fixed_array_at?;
        Some(Self {
            elements: stream.operands,
            start,
            width,
        })
    }

    /// Sorts it in the module that it was read from.
    pub fn sort_in(mut self, bytes: &mut [u8]) {
        self.elements.sort_unstable();
        for (index, &element) in self.elements.iter().enumerate() {
            let position = self.start + index * self.width as usize;
            bitstream::overwrite(bytes, position, self.width, element);
        }
    }
}
