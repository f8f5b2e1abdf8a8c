//! The encodings of vector arithmetic: VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD, with SDWA and DPP.

use super::operand::{DISCARD, Operand, Sgpr, VCC, VGPR0, Vgpr};
use super::reader::{Decoded, Reader, Undecodable, Word};
use crate::gpu::Isa;

// The codes of the first source that announce another word.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// VOP1, VOP2, VOPC, or half of a VOPD.
    Short,
    /// The VOP3 form of a short instruction.
    Promoted,
    /// An instruction that exists only as VOP3.
    Long,
    /// VOP3P.
    Packed,
}

/// The bit sets have one bit for each source. Bit 3 of `op_sel` is for the destination.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub encoding: Encoding,
    pub destination: Operand,
    /// Where a comparison's or a carry's bit for each lane goes.
    pub mask_destination: Sgpr,
    /// Where a short encoding names no third source, that is VCC.
    pub sources: [Operand; 3],
    pub neg: u8,
    /// In VOP3P, these bits are `neg_hi`.
    pub abs: u8,
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: u8,
    pub sdwa: Option<Sdwa>,
    pub dpp: Option<Dpp>,
}

/// Two instructions that are issued as one, each with its mnemonic.
pub type Dual = Box<[(&'static str, Vector); 2]>;

/// Some of the bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub shift: u32,
    pub width: u32,
    /// Whether the bits above it repeat its sign.
    pub is_signed: bool,
}

/// Sub-dword addressing. `None` selects a whole register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sdwa {
    pub sources: [Option<Field>; 2],
    pub destination: Option<Field>,
    pub preserves_rest: bool,
}

/// Data-parallel primitives: each lane takes its first source from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    pub pattern: DppPattern,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// Whether a lane with no source reads 0. If not, it is left out.
    pub bound_ctrl: bool,
    pub fetch_inactive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppPattern {
    /// DPP16's `dpp_ctrl`.
    Control(u32),
    /// DPP8's three bits for each lane of eight.
    Selects(u32),
}

fn vgpr(number: u32) -> Operand {
    Operand::Vgpr(number as Vgpr)
}

fn sdwa_field(select: u32, is_signed: bool) -> Result<Option<Field>, Undecodable> {
    let (shift, width) = match select {
        0..=3 => (8 * select, 8),
        4 | 5 => (16 * (select - 4), 16),
        6 => return Ok(None),
        _ => return Err(Undecodable::Illegal),
    };
    Ok(Some(Field {
        shift,
        width,
        is_signed,
    }))
}

/// Whether a generation has a DPP pattern. From gfx10, none reaches beyond its row.
fn has_dpp_control(isa: Isa, control: u32) -> bool {
    match control {
        0x130..=0x13f | 0x142 | 0x143 => isa < Isa::Gfx1010,
        0x150..=0x15f => isa >= Isa::Gfx90a,
        0x160.. => isa >= Isa::Gfx1010,
        _ => true,
    }
}

/// The bits for the first two sources, as a set.
fn pair(first: bool, second: bool) -> u8 {
    u8::from(first) | (u8::from(second) << 1)
}

impl Vector {
    fn new(encoding: Encoding, destination: Operand) -> Self {
        Self {
            encoding,
            destination,
            mask_destination: VCC,
            sources: [Operand::Sgpr(VCC); 3],
            neg: 0,
            abs: 0,
            op_sel: 0,
            op_sel_hi: 0,
            clamp: false,
            omod: 0,
            sdwa: None,
            dpp: None,
        }
    }
}

impl Reader<'_> {
    pub(super) fn short_vector(&mut self, word: Word) -> Decoded<Vector> {
        let (vdst, vsrc1, src0) = (word.bits(24, 17), word.bits(16, 9), word.bits(8, 0));
        let mnemonic = match word.bits(30, 25) {
            0b11_1111 => self.mnemonic("VOP1", vsrc1)?,
            0b11_1110 => self.mnemonic("VOPC", vdst)?,
            opcode => self.mnemonic("VOP2", opcode)?,
        };
        let mut fields = Vector::new(Encoding::Short, vgpr(vdst));
        fields.sources[1] = vgpr(vsrc1);
        if src0 == SDWA && self.isa < Isa::Gfx1100 {
            self.sdwa(&mut fields, vsrc1, mnemonic.starts_with("v_cmp"))?;
        } else {
            self.first_source(&mut fields, src0)?;
        }
        self.finish(mnemonic, vdst, fields)
    }

    pub(super) fn long_vector(&mut self, first: Word) -> Decoded<Vector> {
        let opcode = first.bits(25, 16);
        let vop1_start = if self.isa < Isa::Gfx1010 {
            0x140
        } else {
            0x180
        };
        let (mnemonic, encoding) = match self.mnemonic("VOP3", opcode) {
            Ok(mnemonic) => (mnemonic, Encoding::Long),
            Err(_) if opcode < 0x100 => (self.mnemonic("VOPC", opcode)?, Encoding::Promoted),
            Err(_) if opcode < vop1_start => {
                (self.mnemonic("VOP2", opcode - 0x100)?, Encoding::Promoted)
            }
            Err(_) => (
                self.mnemonic("VOP1", opcode - vop1_start)?,
                Encoding::Promoted,
            ),
        };
        let (mut fields, second) = self.three_sources(encoding, first)?;
        fields.omod = second.bits(28, 27) as u8;
        // VOP3B has a scalar destination where VOP3A has `abs` and `op_sel`.
        let has_carry = mnemonic.contains("_co_")
            || mnemonic.starts_with("v_div_scale")
            || matches!(mnemonic, "v_mad_u64_u32" | "v_mad_i64_i32");
        if has_carry {
            fields.mask_destination = self.destination(first.bits(14, 8))?;
        } else {
            fields.abs = first.bits(10, 8) as u8;
            fields.op_sel = first.bits(14, 11) as u8;
        }
        if mnemonic.starts_with("v_cmp") {
            fields.mask_destination = self.destination(first.bits(7, 0))?;
        }
        self.finish(mnemonic, first.bits(7, 0), fields)
    }

    pub(super) fn packed_vector(&mut self, first: Word) -> Decoded<Vector> {
        let mnemonic = self.mnemonic("VOP3P", first.bits(22, 16))?;
        let (mut fields, second) = self.three_sources(Encoding::Packed, first)?;
        fields.abs = first.bits(10, 8) as u8;
        fields.op_sel = first.bits(13, 11) as u8;
        fields.op_sel_hi = (second.bits(28, 27) | (first.bits(14, 14) << 2)) as u8;
        Ok((mnemonic, fields))
    }

    pub(super) fn dual_vector(&mut self, first: Word) -> Decoded<Dual> {
        let second = self.word()?;
        let x = second.bits(31, 24);
        // One destination is even and the other odd, so the second's last bit is left out.
        let y = (second.bits(23, 17) << 1) | (!x & 1);
        let mut half = |opcode, word: Word, vdst| {
            let mnemonic = self.mnemonic("VOPD", opcode)?;
            let mut fields = Vector::new(Encoding::Short, vgpr(vdst));
            fields.sources[0] = self.operand(word.bits(8, 0))?;
            fields.sources[1] = vgpr(word.bits(16, 9));
            self.implicit_sources(mnemonic, fields.destination, &mut fields.sources)?;
            Ok((mnemonic, fields))
        };
        let halves = [
            half(first.bits(25, 22), first, x)?,
            half(first.bits(21, 17), second, y)?,
        ];
        Ok((halves[0].0, Box::new(halves)))
    }

    /// Reads what VOP3 and VOP3P have in common, and also returns their second word.
    fn three_sources(
        &mut self,
        encoding: Encoding,
        first: Word,
    ) -> Result<(Vector, Word), Undecodable> {
        let second = self.word()?;
        let mut fields = Vector::new(encoding, vgpr(first.bits(7, 0)));
        self.first_source(&mut fields, second.bits(8, 0))?;
        fields.sources[1] = self.operand(second.bits(17, 9))?;
        fields.sources[2] = self.operand(second.bits(26, 18))?;
        fields.neg = second.bits(31, 29) as u8;
        fields.clamp = first.bit(15);
        Ok((fields, second))
    }

    /// Decodes the first source, with the DPP word if it announces one.
    fn first_source(&mut self, fields: &mut Vector, code: u32) -> Result<(), Undecodable> {
        let is_dpp8 = matches!(code, DPP8 | DPP8_FETCH_INACTIVE) && self.isa >= Isa::Gfx1010;
        if !is_dpp8 && code != DPP16 {
            fields.sources[0] = self.operand(code)?;
            return Ok(());
        }
        let word = self.word()?;
        if !is_dpp8 && !has_dpp_control(self.isa, word.bits(16, 8)) {
            return Err(Undecodable::Illegal);
        }
        fields.sources[0] = vgpr(word.bits(7, 0));
        fields.dpp = Some(match is_dpp8 {
            true => Dpp {
                pattern: DppPattern::Selects(word.bits(31, 8)),
                row_mask: 0xf,
                bank_mask: 0xf,
                bound_ctrl: true,
                fetch_inactive: code == DPP8_FETCH_INACTIVE,
            },
            false => Dpp {
                pattern: DppPattern::Control(word.bits(16, 8)),
                row_mask: word.bits(31, 28) as u8,
                bank_mask: word.bits(27, 24) as u8,
                bound_ctrl: word.bit(19),
                fetch_inactive: word.bit(18) && self.isa >= Isa::Gfx1010,
            },
        });
        if !is_dpp8 && fields.encoding == Encoding::Short {
            fields.neg = pair(word.bit(20), word.bit(22));
            fields.abs = pair(word.bit(21), word.bit(23));
        }
        Ok(())
    }

    fn sdwa(&mut self, fields: &mut Vector, vsrc1: u32, compares: bool) -> Result<(), Undecodable> {
        const UNUSED_SEXT: u32 = 1;
        const UNUSED_PRESERVE: u32 = 2;
        let word = self.word()?;
        let code = |number, is_scalar| if is_scalar { number } else { VGPR0 + number };
        fields.sources[0] = self.operand(code(word.bits(7, 0), word.bit(23)))?;
        fields.sources[1] = self.operand(code(vsrc1, word.bit(31)))?;
        fields.neg = pair(word.bit(20), word.bit(28));
        fields.abs = pair(word.bit(21), word.bit(29));
        let mut sdwa = Sdwa {
            sources: [
                sdwa_field(word.bits(18, 16), word.bit(19))?,
                sdwa_field(word.bits(26, 24), word.bit(27))?,
            ],
            destination: None,
            preserves_rest: false,
        };
        if !compares {
            let unused = word.bits(12, 11);
            sdwa.destination = sdwa_field(word.bits(10, 8), unused == UNUSED_SEXT)?;
            sdwa.preserves_rest = unused == UNUSED_PRESERVE;
            fields.clamp = word.bit(13);
            fields.omod = word.bits(15, 14) as u8;
        } else if word.bit(15) {
            fields.mask_destination = self.destination(word.bits(14, 8))?;
        }
        fields.sdwa = Some(sdwa);
        Ok(())
    }

    /// Fills in the operands that depend on the instruction, whatever its encoding.
    fn finish(&mut self, mnemonic: &'static str, vdst: u32, mut fields: Vector) -> Decoded<Vector> {
        let writes_sgpr = mnemonic.starts_with("v_s_")
            || matches!(mnemonic, "v_readlane_b32" | "v_readfirstlane_b32");
        if writes_sgpr {
            fields.destination = Operand::Sgpr(self.destination(vdst)?);
        }
        if mnemonic.starts_with("v_cmpx") && self.isa >= Isa::Gfx1010 {
            fields.mask_destination = DISCARD;
        }
        self.implicit_sources(mnemonic, fields.destination, &mut fields.sources)?;
        Ok((mnemonic, fields))
    }
}
