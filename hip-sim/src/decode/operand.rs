//! Operands, numbered alike for every generation.

/// A scalar register. The special ones have the numbers that gfx10 gives them.
pub type Sgpr = u8;

pub const VCC: Sgpr = 106;
pub const TTMP0: Sgpr = 108;
pub const M0: Sgpr = 124;
pub const EXEC: Sgpr = 126;
/// The condition code, kept as a register that holds 0 or 1.
pub const SCC: Sgpr = 128;
/// Where writes to the null register go.
pub const DISCARD: Sgpr = 130;

/// A vector register. Accumulation registers follow the others, from [`AGPR0`].
pub type Vgpr = u16;

pub const AGPR0: Vgpr = 256;

/// The operand code that stands for a 32-bit literal after the instruction.
pub const LITERAL: u32 = 255;
/// The operand code of `v0`.
pub const VGPR0: u32 = 256;

/// The values of the operand codes from 240.
pub const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    // 1 / 2π, as the hardware has it.
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Sgpr(Sgpr),
    Vgpr(Vgpr),
    /// A value that is the same for every type, once cut to its width.
    Integer(i64),
    /// An inline constant, whose bits depend on the operand's type.
    Float(f64),
    /// How it widens to 64 bits depends on the operand's type.
    Literal(u32),
}
