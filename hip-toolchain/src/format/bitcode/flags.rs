//! The module flag that says which code object version, and so which kernel ABI, code was made for.

use std::collections::HashMap;

use super::values::{Value, Values};
use crate::format::bitstream::{Block, Item, Stream};

const METADATA_BLOCK: u64 = 15;

/// LLVM renamed the flag in release 19.
const NAMES: [&[u8]; 2] = [b"amdhsa_code_object_version", b"amdgpu_code_object_version"];

/// The version that a module states. LLVM 15 and older state none for their default, version 4.
pub fn code_object_version(bytes: &[u8]) -> Option<u64> {
    const INTEGER: u64 = 4;
    let mut values = Values::new(bytes)?;
    let mut integers = HashMap::new();
    while let Some((number, value)) = values.next() {
        if let (Value::Constant(INTEGER), [with_sign]) = (value, &values.stream.operands[..]) {
            integers.insert(number, with_sign >> 1);
        }
    }
    let metadata = values.enter(METADATA_BLOCK)?;
    Some(integers.get(&flag_value(&mut values.stream, metadata)?)? / 100)
}

/// The value number in the node `!{behaviour, name, value}`.
///
/// Strings are numbered first and values next, so all that the node names is known when it comes.
fn flag_value(stream: &mut Stream, mut block: Block) -> Option<u64> {
    const VALUE: u64 = 2;
    const NODE: u64 = 3;
    const STRINGS: u64 = 35;
    let (mut strings, mut values) = (Vec::new(), Vec::new());
    loop {
        match (stream.next(&mut block)?, &stream.operands[..]) {
            (Item::Record(STRINGS), &[count, offset]) => {
                strings = split(stream.blob, count, offset)?
            }
            (Item::Record(VALUE), &[_type, value]) => values.push(value),
            (Item::Record(NODE), &[_, name @ 1..=u64::MAX, value]) => {
                if (strings.get(name as usize - 1)).is_some_and(|name| NAMES.contains(name)) {
                    let index = (value as usize).checked_sub(strings.len() + 1)?;
                    return values.get(index).copied();
                }
            }
            (Item::Record(_), _) => {}
            (Item::Block(_) | Item::End, _) => return None,
        }
    }
}

/// The blob has the strings' lengths, and from `offset` their text.
fn split(blob: &[u8], count: u64, offset: u64) -> Option<Vec<&[u8]>> {
    let (lengths, mut text) = blob.split_at_checked(usize::try_from(offset).ok()?)?;
    let mut lengths = Stream::without_magic(lengths);
    let mut next = |_| {
        let string;
        (string, text) = text.split_at_checked(usize::try_from(lengths.variable(6)?).ok()?)?;
        Some(string)
    };
    (0..count).map(&mut next).collect()
}
