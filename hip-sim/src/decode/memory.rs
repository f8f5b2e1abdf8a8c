//! The encodings of vector memory instructions: DS, FLAT, GLOBAL, SCRATCH and MUBUF.

use super::operand::{AGPR0, Operand, Sgpr, Vgpr};
use super::reader::{Decoded, Reader, Undecodable, Word};
use crate::gpu::Isa;

pub const TYPED_BUFFERS: Undecodable = Undecodable::Unsupported("typed buffer instructions");
const LOADS_INTO_LDS: Undecodable = Undecodable::Unsupported("loads straight into LDS");
const FAULT_STATUS: Undecodable = Undecodable::Unsupported("buffer loads that return a status");

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub address: Address,
    /// Added to the address. An LDS instruction with two addresses has one offset in each byte.
    pub offset: i32,
    pub destination: Vgpr,
    pub data: Vgpr,
    /// Only LDS instructions have a second.
    pub second_data: Vgpr,
    /// Whether an atomic returns the old value. An LDS atomic says so in its mnemonic.
    pub returns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address {
    /// 64 bits, which may lie in the aperture of LDS or of the stack.
    Flat(Vgpr),
    /// 64 bits, or with a base 32.
    Global {
        lane: Vgpr,
        base: Option<Sgpr>,
    },
    Scratch {
        lane: Option<Vgpr>,
        base: Option<Sgpr>,
    },
    Lds(Vgpr),
    Buffer(Buffer),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub descriptor: Sgpr,
    pub index: Option<Vgpr>,
    pub lane_offset: Option<Vgpr>,
    pub wave_offset: Operand,
}

const SEGMENTS: [&str; 3] = ["FLAT", "SCRATCH", "GLOBAL"];

impl Reader<'_> {
    /// The number of register 0 for data. From gfx90a, a bit selects accumulation registers.
    fn data_base(&self, acc: bool) -> Vgpr {
        let has_bit = (Isa::Gfx90a..=Isa::Gfx950).contains(&self.isa);
        if acc && has_bit { AGPR0 } else { 0 }
    }

    pub(super) fn lds(&mut self, first: Word) -> Decoded<Memory> {
        let second = self.word()?;
        let (opcode, is_gds) = match self.isa < Isa::Gfx1010 {
            true => (first.bits(24, 17), first.bit(16)),
            false => (first.bits(25, 18), first.bit(17)),
        };
        let mnemonic = self.mnemonic("DS", opcode)?;
        if is_gds && !mnemonic.starts_with("ds_gws_") {
            return Err(Undecodable::Unsupported("the global data share"));
        }
        let base = self.data_base(first.bit(25));
        let fields = Memory {
            address: Address::Lds(second.bits(7, 0) as Vgpr),
            offset: first.bits(15, 0) as i32,
            destination: base + second.bits(31, 24) as Vgpr,
            data: base + second.bits(15, 8) as Vgpr,
            second_data: base + second.bits(23, 16) as Vgpr,
            returns: mnemonic.contains("_rtn"),
        };
        Ok((mnemonic, fields))
    }

    pub(super) fn flat(&mut self, first: Word) -> Decoded<Memory> {
        let second = self.word()?;
        let is_gfx11 = self.isa >= Isa::Gfx1100;
        let is_gfx94x = matches!(self.isa, Isa::Gfx942 | Isa::Gfx950);
        let (segment, glc) = match is_gfx11 {
            true => (first.bits(17, 16), first.bit(14)),
            false => (first.bits(15, 14), first.bit(16)),
        };
        if first.bit(13) && !is_gfx11 && !is_gfx94x {
            return Err(LOADS_INTO_LDS);
        }
        let saddr = second.bits(22, 16);
        let (offset, scratch_has_vgpr) = match self.isa {
            _ if is_gfx11 => (first.signed_bits(12, 0), second.bit(23)),
            _ if is_gfx94x => (first.signed_bits(12, 0), first.bit(13)),
            isa if isa < Isa::Gfx1010 => (first.signed_bits(12, 0), saddr == 0x7f),
            _ => (first.signed_bits(11, 0), saddr == 0x7d),
        };
        let base = self.data_base(second.bit(23));
        let fields = Memory {
            address: self.flat_address(segment, second.bits(7, 0), saddr, scratch_has_vgpr)?,
            offset,
            destination: base + second.bits(31, 24) as Vgpr,
            data: base + second.bits(15, 8) as Vgpr,
            second_data: 0,
            returns: glc,
        };
        let mnemonic = self.mnemonic(SEGMENTS[segment as usize], first.bits(24, 18))?;
        Ok((mnemonic, fields))
    }

    pub(super) fn flat_gfx12(&mut self, first: Word) -> Decoded<Memory> {
        let (second, third) = (self.word()?, self.word()?);
        let (segment, saddr) = (first.bits(25, 24), first.bits(6, 0));
        let fields = Memory {
            address: self.flat_address(segment, third.bits(7, 0), saddr, second.bit(17))?,
            offset: third.signed_bits(31, 8),
            destination: second.bits(7, 0) as Vgpr,
            data: second.bits(30, 23) as Vgpr,
            second_data: 0,
            returns: second.bit(20),
        };
        let mnemonic = self.mnemonic(SEGMENTS[segment as usize], first.bits(21, 14))?;
        Ok((mnemonic, fields))
    }

    fn flat_address(
        &mut self,
        segment: u32,
        vaddr: u32,
        saddr: u32,
        scratch_has_vgpr: bool,
    ) -> Result<Address, Undecodable> {
        let lane = vaddr as Vgpr;
        // Either the null register or 0x7f stands for no base.
        let base = match self.operand(saddr)? {
            Operand::Sgpr(base) if saddr != 0x7f => Some(base),
            _ => None,
        };
        match segment {
            0 => Ok(Address::Flat(lane)),
            1 => Ok(Address::Scratch {
                lane: scratch_has_vgpr.then_some(lane),
                base,
            }),
            2 => Ok(Address::Global { lane, base }),
            _ => Err(Undecodable::Illegal),
        }
    }

    pub(super) fn buffer(&mut self, first: Word) -> Decoded<Memory> {
        let second = self.word()?;
        let (idxen, offen) = match self.isa >= Isa::Gfx1100 {
            true => (second.bit(23), second.bit(22)),
            false if first.bit(16) => return Err(LOADS_INTO_LDS),
            false => (first.bit(13), first.bit(12)),
        };
        let has_tfe = match self.isa {
            isa if isa >= Isa::Gfx1100 => second.bit(21),
            _ => second.bit(23) && self.data_base(true) != AGPR0,
        };
        if has_tfe {
            return Err(FAULT_STATUS);
        }
        let opcode = first.bits(if self.isa < Isa::Gfx1010 { 24 } else { 25 }, 18);
        let data = self.data_base(second.bit(23)) + second.bits(15, 8) as Vgpr;
        let (descriptor, soffset) = (4 * second.bits(20, 16), second.bits(31, 24));
        let fields = Memory {
            address: self.buffer_address(descriptor, second.bits(7, 0), [idxen, offen], soffset)?,
            offset: first.bits(11, 0) as i32,
            destination: data,
            data,
            second_data: 0,
            returns: first.bit(14),
        };
        Ok((self.mnemonic("MUBUF", opcode)?, fields))
    }

    pub(super) fn buffer_gfx12(&mut self, first: Word) -> Decoded<Memory> {
        let (second, third) = (self.word()?, self.word()?);
        if first.bit(21) {
            return Err(TYPED_BUFFERS);
        }
        if first.bit(22) {
            return Err(FAULT_STATUS);
        }
        let (descriptor, soffset) = (second.bits(15, 9), first.bits(6, 0));
        let enabled = [second.bit(31), second.bit(30)];
        let data = second.bits(7, 0) as Vgpr;
        let fields = Memory {
            address: self.buffer_address(descriptor, third.bits(7, 0), enabled, soffset)?,
            offset: third.signed_bits(31, 8),
            destination: data,
            data,
            second_data: 0,
            returns: second.bit(20),
        };
        Ok((self.mnemonic("MUBUF", first.bits(20, 14))?, fields))
    }

    fn buffer_address(
        &mut self,
        descriptor: u32,
        vaddr: u32,
        [idxen, offen]: [bool; 2],
        soffset: u32,
    ) -> Result<Address, Undecodable> {
        Ok(Address::Buffer(Buffer {
            descriptor: descriptor as Sgpr,
            index: idxen.then_some(vaddr as Vgpr),
            lane_offset: offen.then_some(vaddr as Vgpr + Vgpr::from(idxen)),
            wave_offset: self.operand(soffset)?,
        }))
    }
}
