//! Sorts the elements of an array variable where they are, which moves nothing else in a module.

use super::VARIABLE;
use super::values::{Value, Values};
use crate::format::bitstream;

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
        let mut values = Values::new(bytes)?;
        let mut wanted = None;
        loop {
            match values.next()? {
                (number, Value::Symbol(VARIABLE)) if number == symbol as u64 => {
                    wanted = values.stream.operands.get(4)?.checked_sub(1);
                }
                (number, Value::Constant(AGGREGATE)) if Some(number) == wanted => break,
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

    /// Sorts it in the module that it was read from.
    pub fn sort_in(mut self, bytes: &mut [u8]) {
        self.elements.sort_unstable();
        for (index, &element) in self.elements.iter().enumerate() {
            let position = self.start + index * self.width as usize;
            bitstream::overwrite(bytes, position, self.width, element);
        }
    }
}
