//! Clang's precompiled header, as far as taking one record out of it needs.

use hip_toolchain::format::bitstream::{
    BLOCK_INFO, Block, Item, SET_BLOCK_ID, Stream, {self},
};

const MAGIC: &[u8] = b"CPCH";
const SET_RECORD_NAME: u64 = 3;

/// The codes that take two chunks of six bits, of which each holds five bits of the number.
const TWO_CHUNKS: std::ops::Range<u64> = 1 << 5..1 << 10;

/// Gives a record a code that clang does not know, and so skips. No offset in the file moves.
///
/// The record is found by the name that the file itself gives it. Where there is none, or it is
/// stored in another way than expected, nothing changes.
pub fn hide_record(pch: &mut [u8], name: &str) {
    if let Some(code_at) = position_of_code(pch, name) {
        // Filling the second chunk makes it 992 or more. Clang's codes are below 100.
        bitstream::overwrite(pch, code_at + 6, 5, 0b11111);
    }
}

fn position_of_code(pch: &[u8], name: &str) -> Option<usize> {
    pch.starts_with(MAGIC).then_some(())?;
    let mut stream = Stream::new(pch);
    let names = stream.enter_top_level(BLOCK_INFO)?;
    let (block_id, code) = look_up(&mut stream, names, name)?;
    TWO_CHUNKS.contains(&code).then_some(())?;
    let mut block = stream.enter_top_level(block_id)?;
    loop {
        match stream.next(&mut block)? {
            Item::Block(inner) => stream.skip(&inner),
            Item::Record(found) if found == code => return stream.plain_code_at,
            Item::Record(_) => {}
            Item::End => return None,
        }
    }
}

/// The block and the code of the record with this name.
fn look_up(stream: &mut Stream, names: Block, name: &str) -> Option<(u64, u64)> {
    let name: Vec<u64> = name.bytes().map(u64::from).collect();
    let (mut block_id, mut found) = (None, None);
    stream.records(names, |code, operands| {
        match (code, operands) {
            (SET_BLOCK_ID, &[id]) => block_id = Some(id),
            (SET_RECORD_NAME, [code, letters @ ..]) if letters == name => {
                found = block_id.zip(Some(*code));
            }
            _ => {}
        }
        Some(())
    })?;
    found
}
