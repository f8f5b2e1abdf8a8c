//! The module flag that says which code object version, and so which kernel ABI, code was made for.

use std::collections::HashMap;

use super::calls::{CONSTANTS_BLOCK, SET_TYPE};
use super::{ALIAS, FUNCTION, INDIRECT_FUNCTION, MODULE_BLOCK, VARIABLE};
use crate::format::bitstream::{BLOCK_INFO, Block, Item, Stream};

const METADATA_BLOCK: u64 = 15;

/// LLVM renamed the flag in release 19.
const NAMES: [&[u8]; 2] = [b"amdhsa_code_object_version", b"amdgpu_code_object_version"];

/// The version that a module states. LLVM 15 and older state none for their default, version 4.
pub fn code_object_version(bytes: &[u8]) -> Option<u64> {
    const INTEGER: u64 = 4;
    let mut stream = Stream::new(bytes);
    let mut module = stream.enter_top_level(MODULE_BLOCK)?;
    let (mut next_value, mut integers) = (0, HashMap::new());
    loop {
        match stream.next(&mut module)? {
            Item::Record(VARIABLE | FUNCTION | ALIAS | INDIRECT_FUNCTION) => next_value += 1,
            Item::Record(_) => {}
            Item::Block(inner) => match inner.id {
                BLOCK_INFO => stream.learn_abbreviations(&inner)?,
                CONSTANTS_BLOCK => stream.records(inner, |code, operands| {
                    if let (INTEGER, [with_sign]) = (code, operands) {
                        integers.insert(next_value, with_sign >> 1);
                    }
                    next_value += u64::from(code != SET_TYPE);
                    Some(())
                })?,
                METADATA_BLOCK => {
                    return Some(integers.get(&flag_value(&mut stream, inner)?)? / 100);
                }
                _ => stream.skip(&inner),
            },
            Item::End => return None,
        }
    }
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
