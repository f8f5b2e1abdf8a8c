//! The scalar encodings: SOP1, SOP2, SOPC, SOPK, SOPP and SMEM.

use super::operand::{DISCARD, Operand, SCC, Sgpr};
use super::reader::{Decoded, Reader, Word};
use crate::gpu::Isa;

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub destination: Sgpr,
    /// Those that the encoding does not name are the condition code.
    pub sources: [Operand; 3],
    pub immediate: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalarMemory {
    pub data: Sgpr,
    /// The registers of an address, or of a buffer's descriptor.
    pub base: Sgpr,
    pub register_offset: Operand,
    pub offset: i32,
}

impl Reader<'_> {
    pub(super) fn scalar(&mut self, word: Word) -> Decoded<Scalar> {
        let (sdst, ssrc1, ssrc0) = (word.bits(22, 16), word.bits(15, 8), word.bits(7, 0));
        let immediate = word.0 as u16;
        let mut destination = DISCARD;
        let mut sources = [Operand::Sgpr(SCC); 3];
        let mnemonic;
        match word.bits(29, 23) {
            0b111_1111 => mnemonic = self.mnemonic("SOPP", sdst)?,
            0b111_1110 => {
                mnemonic = self.mnemonic("SOPC", sdst)?;
                sources[0] = self.operand(ssrc0)?;
                sources[1] = match mnemonic {
                    "s_set_gpr_idx_on" => Operand::Integer(ssrc1.into()),
                    _ => self.operand(ssrc1)?,
                };
            }
            0b111_1101 => {
                mnemonic = self.mnemonic("SOP1", ssrc1)?;
                destination = self.destination(sdst)?;
                sources[0] = match mnemonic {
                    "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => Operand::Integer(ssrc0.into()),
                    _ => self.operand(ssrc0)?,
                };
            }
            0b110_0000.. => {
                mnemonic = self.mnemonic("SOPK", word.bits(27, 23))?;
                destination = self.destination(sdst)?;
                let constant = Operand::Integer(match mnemonic.ends_with("_u32") {
                    true => immediate.into(),
                    false => (immediate as i16).into(),
                });
                sources[0] = match mnemonic {
                    "s_movk_i32" | "s_cmovk_i32" => constant,
                    "s_setreg_imm32_b32" => Operand::Literal(self.literal()?),
                    _ => self.operand(sdst)?,
                };
                sources[1] = constant;
            }
            opcode => {
                mnemonic = self.mnemonic("SOP2", opcode)?;
                destination = self.destination(sdst)?;
                (sources[0], sources[1]) = (self.operand(ssrc0)?, self.operand(ssrc1)?);
                self.implicit_sources(mnemonic, Operand::Sgpr(destination), &mut sources)?;
            }
        }
        let fields = Scalar {
            destination,
            sources,
            immediate,
        };
        Ok((mnemonic, fields))
    }

    pub(super) fn scalar_memory(&mut self, first: Word) -> Decoded<ScalarMemory> {
        let second = self.word()?;
        let soffset = second.bits(31, 25);
        let (opcode, offset) = match self.isa {
            Isa::Gfx1200 => (first.bits(18, 13), second.signed_bits(23, 0)),
            _ => (first.bits(25, 18), second.signed_bits(20, 0)),
        };
        // On gfx9, two bits say which of the offsets count, and what the first one holds.
        let (has_immediate, has_soffset) = match self.isa < Isa::Gfx1010 {
            true => (first.bit(17), first.bit(14)),
            false => (true, true),
        };
        let fields = ScalarMemory {
            data: self.destination(first.bits(12, 6))?,
            base: 2 * first.bits(5, 0) as Sgpr,
            register_offset: match (has_soffset, has_immediate) {
                (true, _) => self.operand(soffset)?,
                (false, true) => Operand::Integer(0),
                (false, false) => self.operand(second.bits(6, 0))?,
            },
            offset: if has_immediate { offset } else { 0 },
        };
        Ok((self.mnemonic("SMEM", opcode)?, fields))
    }
}
