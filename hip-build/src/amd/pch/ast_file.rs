//! Edits clang's AST file, which is the format of a precompiled header.

use hip_toolchain::format::bitstream::{
    self, BLOCKINFO_BLOCK_ID, BLOCKINFO_CODE_SETBID, BLOCKINFO_CODE_SETRECORDNAME, Block, Item,
    Stream,
};
use hip_toolchain::support::CollectVec;

const MAGIC: &[u8] = b"CPCH";

/// The record codes whose VBR6 encoding has two chunks. Each chunk has five bits of the number.
const TWO_CHUNKS: std::ops::Range<u64> = 1 << 5..1 << 10;

/// Changes a record's code to one that clang does not know, and so skips. No offset in the file moves.
///
/// The record is found by its name in the file's own `BLOCKINFO` block. If there is no such record,
/// or it is stored in an unexpected way, nothing changes.
pub fn hide_record(pch: &mut [u8], name: &str) {
    if let Some(code_at) = position_of_code(pch, name) {
        // Setting all bits of the second chunk makes the code 992 or more. Clang's codes are below 100.
        bitstream::overwrite(pch, code_at + 6, 5, 0b11111);
    }
}

/// The bit at which the record's code starts.
fn position_of_code(pch: &[u8], name: &str) -> Option<usize> {
    pch.starts_with(MAGIC).then_some(())?;
    let mut stream = Stream::new(pch);
    let names = stream.enter_top_level(BLOCKINFO_BLOCK_ID)?;
    let (block_id, code) = look_up(&mut stream, names, name)?;
    TWO_CHUNKS.contains(&code).then_some(())?;
    let mut block = stream.enter_top_level(block_id)?;
    loop {
        match stream.next(&mut block)? {
            Item::Block(inner) => stream.skip(&inner),
            Item::Record(found) if found == code => return stream.unabbreviated_code_at,
            Item::Record(_) => {}
            Item::End => return None,
        }
    }
}

/// The block ID and the code of the record with this name.
fn look_up(stream: &mut Stream, names: Block, name: &str) -> Option<(u64, u64)> {
    let name = name.bytes().map(u64::from).collect_vec();
    let (mut block_id, mut found) = (None, None);
    stream.records(names, |code, operands| {
        match (code, operands) {
            (BLOCKINFO_CODE_SETBID, &[id]) => block_id = Some(id),
            (BLOCKINFO_CODE_SETRECORDNAME, [code, letters @ ..]) if letters == name => {
                found = block_id.zip(Some(*code));
            }
            _ => {}
        }
        Some(())
    })?;
    found
}
