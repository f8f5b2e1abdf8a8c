//! LLVM's bitstream container: nested blocks of records, each a code and a list of numbers.
//!
//! Constants have their names from `llvm/Bitstream/BitCodes.h`.

use std::collections::HashMap;
use std::rc::Rc;

const END_BLOCK: u64 = 0;
const ENTER_SUBBLOCK: u64 = 1;
const DEFINE_ABBREV: u64 = 2;
const UNABBREV_RECORD: u64 = 3;
const FIRST_APPLICATION_ABBREV: u64 = 4;

// `StandardWidths`, in bits.
const BLOCK_ID_WIDTH: u32 = 8;
const CODE_LEN_WIDTH: u32 = 4;
const BLOCK_SIZE_WIDTH: u32 = 32;

// `BitCodeAbbrevOp::Encoding`.
const FIXED: u64 = 1;
const VBR: u64 = 2;
const ARRAY: u64 = 3;
const CHAR6: u64 = 4;
const BLOB: u64 = 5;

/// The block that defines abbreviations for other blocks.
pub const BLOCKINFO_BLOCK_ID: u64 = 0;
/// The `BLOCKINFO` record that says which block the records after it describe.
pub const BLOCKINFO_CODE_SETBID: u64 = 1;
/// The `BLOCKINFO` record that names a record code.
pub const BLOCKINFO_CODE_SETRECORDNAME: u64 = 3;

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

/// A block that has been entered.
pub struct Block {
    /// What kind of block it is.
    pub id: u64,
    code_width: u32,
    /// In bits.
    end: usize,
    abbreviations: Vec<Abbreviation>,
}

/// The next thing in a block.
pub enum Item {
    /// A nested block, which the caller has to read or [`Stream::skip`].
    Block(Block),
    /// A record's code. Its operands are in [`Stream::operands`].
    Record(u64),
    /// The end of the block.
    End,
}

/// A cursor over a bitstream. Every method returns `None` for damaged input.
pub struct Stream<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
    /// The abbreviations that `BLOCKINFO` has defined, by block ID.
    block_info: HashMap<u64, Vec<Abbreviation>>,
    /// The operands of the last record.
    pub operands: Vec<u64>,
    /// The last blob that was read.
    pub blob: &'a [u8],
    /// The bit at which the last record's code starts, unless that record was abbreviated.
    pub unabbreviated_code_at: Option<usize>,
    /// The bit at which the last array starts and its elements' width, if they have a fixed one.
    pub fixed_array_at: Option<(usize, u32)>,
}

impl<'a> Stream<'a> {
    /// Starts after the magic number.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            position: 32,
            ..Self::without_magic(bytes)
        }
    }

    /// Starts at the first bit.
    pub fn without_magic(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            position: 0,
            block_info: HashMap::new(),
            operands: Vec::new(),
            blob: &[],
            unabbreviated_code_at: None,
            fixed_array_at: None,
        }
    }

    /// Enters the next outermost block. Also returns `None` at the end.
    pub fn next_top_level(&mut self) -> Option<Block> {
        (self.fixed(2)? == ENTER_SUBBLOCK).then(|| self.enter())?
    }

    /// Skips to the next outermost block with this ID.
    pub fn enter_top_level(&mut self, id: u64) -> Option<Block> {
        loop {
            let block = self.next_top_level()?;
            if block.id == id {
                return Some(block);
            }
            self.skip(&block);
        }
    }

    /// The bytes that have not been read.
    pub fn rest(&self) -> &'a [u8] {
        self.bytes
            .get(self.position.div_ceil(8)..)
            .unwrap_or_default()
    }

    /// How many bytes of a block that has been entered are unread.
    pub fn bytes_left_in(&self, block: &Block) -> u64 {
        (block.end.saturating_sub(self.position) / 8) as u64
    }

    /// Moves to the end of a block that has been entered.
    pub fn skip(&mut self, block: &Block) {
        self.position = block.end;
    }

    /// Reads the next item of `block`.
    pub fn next(&mut self, block: &mut Block) -> Option<Item> {
        loop {
            match self.fixed(block.code_width)? {
                END_BLOCK => {
                    self.align();
                    return Some(Item::End);
                }
                ENTER_SUBBLOCK => return self.enter().map(Item::Block),
                DEFINE_ABBREV => block.abbreviations.push(self.abbreviation()?),
                UNABBREV_RECORD => return self.unabbreviated_record().map(Item::Record),
                id => {
                    let operands = block
                        .abbreviations
                        .get((id - FIRST_APPLICATION_ABBREV) as usize)?;
                    return self.abbreviated_record(operands).map(Item::Record);
                }
            }
        }
    }

    /// Calls `visit` for each record of a block, and skips the blocks inside it.
    pub fn records(
        &mut self,
        mut block: Block,
        mut visit: impl FnMut(u64, &[u64]) -> Option<()>,
    ) -> Option<()> {
        loop {
            match self.next(&mut block)? {
                Item::Block(inner) => self.skip(&inner),
                Item::Record(code) => visit(code, &self.operands)?,
                Item::End => return Some(()),
            }
        }
    }

    /// Reads the abbreviations of a `BLOCKINFO` block.
    pub fn read_block_info(&mut self, block: &Block) -> Option<()> {
        let mut block_id = None;
        loop {
            match self.fixed(block.code_width)? {
                END_BLOCK => {
                    self.align();
                    return Some(());
                }
                DEFINE_ABBREV => {
                    let abbreviation = self.abbreviation()?;
                    self.block_info
                        .entry(block_id?)
                        .or_default()
                        .push(abbreviation);
                }
                UNABBREV_RECORD => {
                    if self.unabbreviated_record()? == BLOCKINFO_CODE_SETBID {
                        block_id = self.operands.first().copied();
                    }
                }
                _ => return None,
            }
        }
    }

    fn enter(&mut self) -> Option<Block> {
        let id = self.vbr(BLOCK_ID_WIDTH)?;
        let code_width = self
            .vbr(CODE_LEN_WIDTH)
            .filter(|width| (2..=32).contains(width))? as u32;
        self.align();
        let words = self.fixed(BLOCK_SIZE_WIDTH)? as usize;
        let end = self.position.checked_add(words.checked_mul(32)?)?;
        (end <= self.bytes.len() * 8).then(|| Block {
            id,
            code_width,
            end,
            abbreviations: self.block_info.get(&id).cloned().unwrap_or_default(),
        })
    }

    fn abbreviation(&mut self) -> Option<Abbreviation> {
        const MAX_OPERANDS: u64 = 256;
        let count = self.vbr(5).filter(|&count| count <= MAX_OPERANDS)?;
        (0..count).map(|_| self.abbreviation_operand()).collect()
    }

    fn abbreviation_operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return self.vbr(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            encoding @ (FIXED | VBR) => match (encoding, self.vbr(5)?) {
                (_, 0) => Some(Operand::Literal(0)),
                (FIXED, width @ 1..=32) => Some(Operand::Fixed(width as u32)),
                (VBR, width @ 2..=32) => Some(Operand::Vbr(width as u32)),
                _ => None,
            },
            ARRAY => Some(Operand::Array),
            CHAR6 => Some(Operand::Char6),
            BLOB => Some(Operand::Blob),
            _ => None,
        }
    }

    fn unabbreviated_record(&mut self) -> Option<u64> {
        self.unabbreviated_code_at = Some(self.position);
        let code = self.vbr(6)?;
        self.operands.clear();
        self.array(Operand::Vbr(6))?;
        Some(code)
    }

    fn abbreviated_record(&mut self, layout: &[Operand]) -> Option<u64> {
        self.unabbreviated_code_at = None;
        let code = self.scalar(*layout.first()?)?;
        self.operands.clear();
        let mut at = 1;
        while at < layout.len() {
            match layout[at] {
                Operand::Array => {
                    at += 1;
                    self.array(*layout.get(at)?)?;
                }
                Operand::Blob => self.read_blob()?,
                scalar => {
                    let value = self.scalar(scalar)?;
                    self.operands.push(value);
                }
            }
            at += 1;
        }
        Some(code)
    }

    fn array(&mut self, element: Operand) -> Option<()> {
        let mut left = self.vbr(6)?;
        self.fixed_array_at = match element {
            Operand::Fixed(width) => Some((self.position, width)),
            _ => None,
        };
        // A literal takes no bits, so the size of the input does not limit an array of them.
        const MAX_LITERALS: u64 = 1024;
        if matches!(element, Operand::Literal(_)) && left > MAX_LITERALS {
            return None;
        }
        while left > 0 {
            let value = self.scalar(element)?;
            self.operands.push(value);
            left -= 1;
        }
        Some(())
    }

    fn read_blob(&mut self) -> Option<()> {
        let length = usize::try_from(self.vbr(6)?).ok()?;
        self.align();
        self.blob = self.bytes.get(self.position / 8..)?.get(..length)?;
        self.position += length * 8;
        self.align();
        Some(())
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Vbr(width) => self.vbr(width),
            Operand::Char6 => Some(u64::from(ALPHABET[self.fixed(6)? as usize])),
            Operand::Array | Operand::Blob => None,
        }
    }

    // This and `vbr` use plain loops: build scripts are unoptimised, and there iterators and `?`
    // cost several times as much.
    fn fixed(&mut self, width: u32) -> Option<u64> {
        let end = self.position + width as usize;
        if end > self.bytes.len() * 8 {
            return None;
        }
        let first = self.position >> 3;
        let mut at = (end + 7) >> 3;
        let mut window = 0u64;
        while at > first {
            at -= 1;
            window = window << 8 | self.bytes[at] as u64;
        }
        let value = (window >> (self.position & 7)) & ((1 << width) - 1);
        self.position = end;
        Some(value)
    }

    /// Reads a variable-width number: chunks of `width` bits, whose top bit says that more follow.
    pub fn vbr(&mut self, width: u32) -> Option<u64> {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let Some(chunk) = self.fixed(width) else {
                break;
            };
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
            shift += width - 1;
        }
        None
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

/// Replaces the `width` bits at `position`, which a [`Stream`] has read.
pub fn overwrite(bytes: &mut [u8], position: usize, width: u32, value: u64) {
    for (bit, at) in (0..width).zip(position..) {
        let byte = &mut bytes[at / 8];
        *byte = *byte & !(1 << (at % 8)) | ((value >> bit & 1) as u8) << (at % 8);
    }
}
