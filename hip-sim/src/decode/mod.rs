//! From machine code to instructions that look alike on every generation.
//!
//! The layouts are those of the chapter "Microcode Formats" in AMD's ISA manuals. The runtime's own
//! disassembler would not do: it is often older than the compiler, and misreads newer encodings.

pub mod memory;
mod opcodes;
pub mod operand;
mod reader;
pub mod scalar;
#[cfg(test)]
mod tests;
pub mod vector;

use opcodes::Opcodes;
use reader::{Decoded, Reader};
pub use reader::{Undecodable, accumulates};

use crate::gpu::Isa;

/// The most words that an instruction has.
pub const MAX_WORDS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub mnemonic: &'static str,
    /// In bytes.
    pub size: u8,
    pub fields: Fields,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fields {
    Scalar(scalar::Scalar),
    ScalarMemory(scalar::ScalarMemory),
    Vector(vector::Vector),
    Dual(vector::Dual),
    Memory(memory::Memory),
}

pub struct Decoder {
    isa: Isa,
    opcodes: Opcodes,
}

impl Decoder {
    pub fn new(isa: Isa) -> Self {
        let opcodes = Opcodes::of(isa);
        Self { isa, opcodes }
    }

    /// Decodes the instruction at the start of `words`.
    pub fn decode(&self, words: &[u32]) -> Result<Instruction, Undecodable> {
        let mut reader = Reader::new(self.isa, &self.opcodes, words);
        let (mnemonic, fields) = by_encoding(&mut reader)?;
        Ok(Instruction {
            mnemonic,
            size: reader.size(),
            fields,
        })
    }
}

fn by_encoding(reader: &mut Reader) -> Decoded<Fields> {
    fn wrap<T>(decoded: Decoded<T>, variant: fn(T) -> Fields) -> Decoded<Fields> {
        decoded.map(|(mnemonic, fields)| (mnemonic, variant(fields)))
    }
    const IMAGES: Undecodable = Undecodable::Unsupported("image instructions");
    use Fields::{Dual, Memory, Scalar, ScalarMemory, Vector};

    let word = reader.word()?;
    let is_gfx9 = reader.isa < Isa::Gfx1010;
    let is_gfx12 = reader.isa >= Isa::Gfx1200;
    match (word.bits(31, 26), word.bits(25, 23)) {
        (0b000000..=0b011111, _) => wrap(reader.short_vector(word), Vector),
        (0b100000..=0b101111, _) => wrap(reader.scalar(word), Scalar),
        (0b110000, _) if is_gfx9 => wrap(reader.scalar_memory(word), ScalarMemory),
        (0b111101, _) if !is_gfx9 => wrap(reader.scalar_memory(word), ScalarMemory),
        (0b110100, 0b111) if is_gfx9 => wrap(reader.packed_vector(word), Vector),
        (0b110011, 0b000) if !is_gfx9 => wrap(reader.packed_vector(word), Vector),
        (0b110100, _) if is_gfx9 => wrap(reader.long_vector(word), Vector),
        (0b110101, _) if !is_gfx9 => wrap(reader.long_vector(word), Vector),
        (0b110010, _) if reader.isa >= Isa::Gfx1100 => wrap(reader.dual_vector(word), Dual),
        (0b110110, _) => wrap(reader.lds(word), Memory),
        (0b110111, _) if !is_gfx12 => wrap(reader.flat(word), Memory),
        (0b111011, _) if is_gfx12 => wrap(reader.flat_gfx12(word), Memory),
        (0b111000, _) if !is_gfx12 => wrap(reader.buffer(word), Memory),
        (0b110001, _) if is_gfx12 => wrap(reader.buffer_gfx12(word), Memory),
        (0b111010, _) if !is_gfx12 => Err(memory::TYPED_BUFFERS),
        (0b111100, _) if !is_gfx12 => Err(IMAGES),
        (0b110100 | 0b111001, _) if is_gfx12 => Err(IMAGES),
        _ => Err(Undecodable::Illegal),
    }
}
