//! The module flag that says which code object version, and so which kernel ABI, code was made for.

use std::collections::HashMap;

use super::codes::*;
use super::values::{Value, Values};
use crate::format::bitstream::{Block, Item, Stream};

/// LLVM renamed the flag in release 19.
const NAMES: [&[u8]; 2] = [b"amdhsa_code_object_version", b"amdgpu_code_object_version"];

/// The version that a module states. LLVM 15 and older state none for their default, version 4.
pub fn code_object_version(bytes: &[u8]) -> Option<u64> {
    let mut values = Values::new(bytes)?;
    let mut integers = HashMap::new();
    while let Some((number, value)) = values.next() {
        if let (Value::Constant(CST_CODE_INTEGER), [with_sign]) =
            (value, &values.stream.operands[..])
        {
            // The lowest bit is the sign.
            integers.insert(number, with_sign >> 1);
        }
    }
    let metadata = values.enter(METADATA_BLOCK_ID)?;
    // The flag holds 500 for version 5.
    Some(integers.get(&flag_value(&mut values.stream, metadata)?)? / 100)
}

/// The number of the flag's value, from its node `!{behaviour, name, value}`.
///
/// A node's operands are metadata IDs plus one. Strings get the first IDs and values the next, and
/// both come before any node.
fn flag_value(stream: &mut Stream, mut block: Block) -> Option<u64> {
    let (mut strings, mut values) = (Vec::new(), Vec::new());
    loop {
        match (stream.next(&mut block)?, &stream.operands[..]) {
            (Item::Record(METADATA_STRINGS), &[count, offset]) => {
                strings = split(stream.blob, count, offset)?
            }
            (Item::Record(METADATA_VALUE), &[_type, value]) => values.push(value),
            (Item::Record(METADATA_NODE), &[_, name @ 1..=u64::MAX, value]) => {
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

/// The blob of `METADATA_STRINGS` has the strings' lengths, and from `offset` their text.
fn split(blob: &[u8], count: u64, offset: u64) -> Option<Vec<&[u8]>> {
    let (lengths, mut text) = blob.split_at_checked(usize::try_from(offset).ok()?)?;
    let mut lengths = Stream::without_magic(lengths);
    let mut next = |_| {
        let string;
        (string, text) = text.split_at_checked(usize::try_from(lengths.vbr(6)?).ok()?)?;
        Some(string)
    };
    (0..count).map(&mut next).collect()
}
