//! Reads the words of one instruction, and what all encodings have in common.

use super::opcodes::Opcodes;
use super::operand::{DISCARD, INLINE_FLOATS, LITERAL, M0, Operand, SCC, Sgpr, VGPR0, Vgpr};
use crate::device::memory::{APERTURE_LIMIT, LDS_APERTURE, PRIVATE_APERTURE};
use crate::gpu::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecodable {
    /// The GPU has no such instruction.
    Illegal,
    /// It is valid, but uses this thing that the simulator lacks.
    Unsupported(&'static str),
}

/// A mnemonic, and the fields of its encoding.
pub type Decoded<T> = Result<(&'static str, T), Undecodable>;

/// A word of an instruction.
#[derive(Clone, Copy)]
pub struct Word(pub u32);

impl Word {
    /// The field `[high:low]`, as the manuals write it.
    pub fn bits(self, high: u32, low: u32) -> u32 {
        (self.0 << (31 - high)) >> (31 - high + low)
    }

    pub fn signed_bits(self, high: u32, low: u32) -> i32 {
        ((self.0 << (31 - high)) as i32) >> (31 - high + low)
    }

    pub fn bit(self, index: u32) -> bool {
        (self.0 >> index) & 1 == 1
    }
}

/// Reads one instruction. Its methods for each encoding are in that encoding's module.
pub struct Reader<'a> {
    pub isa: Isa,
    opcodes: &'a Opcodes,
    words: &'a [u32],
    position: usize,
    literal: Option<u32>,
}

impl<'a> Reader<'a> {
    pub fn new(isa: Isa, opcodes: &'a Opcodes, words: &'a [u32]) -> Self {
        Self {
            isa,
            opcodes,
            words,
            position: 0,
            literal: None,
        }
    }

    /// The bytes read so far.
    pub fn size(&self) -> u8 {
        4 * self.position as u8
    }

    pub fn word(&mut self) -> Result<Word, Undecodable> {
        let word = self.words.get(self.position).ok_or(Undecodable::Illegal)?;
        self.position += 1;
        Ok(Word(*word))
    }

    /// The literal after the instruction's own words. All operands share it.
    pub fn literal(&mut self) -> Result<u32, Undecodable> {
        let value = match self.literal {
            Some(value) => value,
            None => self.word()?.0,
        };
        Ok(*self.literal.insert(value))
    }

    pub fn mnemonic(
        &self,
        encoding: &'static str,
        opcode: u32,
    ) -> Result<&'static str, Undecodable> {
        let known = self.opcodes.mnemonic(encoding, opcode);
        known.ok_or(Undecodable::Illegal)
    }

    /// Decodes a source of 7, 8 or 9 bits.
    pub fn operand(&mut self, code: u32) -> Result<Operand, Undecodable> {
        let (m0, null) = match self.isa {
            isa if isa < Isa::Gfx1010 => (124, None),
            isa if isa < Isa::Gfx1100 => (124, Some(125)),
            _ => (125, Some(124)),
        };
        Ok(match code {
            _ if code == m0 => Operand::Sgpr(M0),
            _ if Some(code) == null => Operand::Integer(0),
            0..=123 | 126 | 127 => Operand::Sgpr(code as Sgpr),
            128..=192 => Operand::Integer(i64::from(code) - 128),
            193..=208 => Operand::Integer(192 - i64::from(code)),
            235 => Operand::Integer(LDS_APERTURE as i64),
            236 => Operand::Integer((LDS_APERTURE + APERTURE_LIMIT) as i64),
            237 => Operand::Integer(PRIVATE_APERTURE as i64),
            238 => Operand::Integer((PRIVATE_APERTURE + APERTURE_LIMIT) as i64),
            240..=248 => Operand::Float(INLINE_FLOATS[code as usize - 240]),
            251 | 252 => return Err(Undecodable::Unsupported("the operands VCCZ and EXECZ")),
            253 => Operand::Sgpr(SCC),
            LITERAL => Operand::Literal(self.literal()?),
            VGPR0.. => Operand::Vgpr((code - VGPR0) as Vgpr),
            _ => return Err(Undecodable::Illegal),
        })
    }

    /// Decodes a scalar destination.
    pub fn destination(&mut self, code: u32) -> Result<Sgpr, Undecodable> {
        match self.operand(code)? {
            _ if code > 127 => Err(Undecodable::Illegal),
            Operand::Sgpr(register) => Ok(register),
            _ => Ok(DISCARD),
        }
    }

    /// Completes the sources of an instruction that adds to its destination, or that has a literal
    /// as its addend or as a factor.
    pub fn implicit_sources(
        &mut self,
        mnemonic: &str,
        destination: Operand,
        sources: &mut [Operand; 3],
    ) -> Result<(), Undecodable> {
        match mnemonic.trim_start_matches("v_dual").split('_').nth(1) {
            Some("fmaak" | "madak") => sources[2] = self.operand(LITERAL)?,
            Some("fmamk" | "madmk") => {
                *sources = [sources[0], self.operand(LITERAL)?, sources[1]];
            }
            _ if accumulates(mnemonic) => sources[2] = destination,
            _ => {}
        }
        Ok(())
    }
}

/// Whether an instruction's destination is also its last source.
pub fn accumulates(mnemonic: &str) -> bool {
    const STEMS: [&str; 6] = ["mac", "fmac", "dot2c", "dot2acc", "dot4c", "dot8c"];
    mnemonic.split('_').any(|word| STEMS.contains(&word))
}
