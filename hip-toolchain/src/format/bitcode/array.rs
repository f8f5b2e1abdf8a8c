//! Sorts the elements of an array variable in place, which moves nothing else in a module.

use super::codes::{CST_CODE_AGGREGATE, MODULE_CODE_GLOBALVAR};
use super::values::{Value, Values};
use crate::format::bitstream;

/// The index of `initid` in a variable's record: its initialiser's value number plus one, or zero.
const INITID: usize = 4;

/// A constant array, as it is stored.
pub struct Array {
    /// Value numbers. That of a symbol is its index in [`Module::symbols`](super::Module::symbols).
    pub elements: Vec<u64>,
    /// The position of the first element, in bits.
    start: usize,
    /// The size of each element, in bits.
    width: u32,
}

impl Array {
    /// The initialiser of the symbol with this index, if that is an array whose elements are all
    /// stored in the same number of bits.
    pub fn of_variable(bytes: &[u8], symbol: usize) -> Option<Self> {
        let mut values = Values::new(bytes)?;
        let mut initializer = None;
        loop {
            match values.next()? {
                (number, Value::Symbol(MODULE_CODE_GLOBALVAR)) if number == symbol as u64 => {
                    initializer = values.stream.operands.get(INITID)?.checked_sub(1);
                }
                (number, Value::Constant(CST_CODE_AGGREGATE)) if Some(number) == initializer => {
                    break;
                }
                _ => {}
            }
        }
        let (start, width) = values.stream.fixed_array_at?;
        Some(Self {
            elements: values.stream.operands,
            start,
            width,
        })
    }

    /// Sorts the elements by value number, in the module that they were read from.
    pub fn sort_in(mut self, bytes: &mut [u8]) {
        self.elements.sort_unstable();
        for (index, &element) in self.elements.iter().enumerate() {
            let position = self.start + index * self.width as usize;
            bitstream::overwrite(bytes, position, self.width, element);
        }
    }
}
