//! What instructions do, following the chapter "Instructions" of AMD's ISA manuals.
//!
//! An instruction is bound once, by its mnemonic, to a closure that runs it on any wave. Each
//! family has a file. To add an instruction, add its mnemonic and a function to that file's `match`.

mod action;
mod bits;
mod block;
mod fault;
mod flow;
mod hardware_registers;
mod memory;
mod real;
mod scalar;
mod value;
mod vector;
mod wave;

pub use action::{Action, Stop};
pub use block::{Block, Traffic};
pub use fault::{Cause, Fault};
pub use hardware_registers::check_mode;
pub use memory::{ADD_TID_ENABLE, SWIZZLE_ENABLE};
pub use wave::{Registers, Wave};

use crate::decode::{Fields, Instruction};
use crate::gpu::Isa;

/// Returns `None` if the simulator lacks the instruction, or one of its modifiers.
pub fn bind(instruction: &Instruction, isa: Isa) -> Option<Action> {
    let mnemonic = instruction.mnemonic;
    match &instruction.fields {
        Fields::Scalar(fields) => flow::bind(mnemonic, fields)
            .or_else(|| hardware_registers::bind(mnemonic, fields, isa))
            .or_else(|| scalar::bind(mnemonic, fields))
            .or_else(|| vector::bind_scalar_float(mnemonic, fields)),
        Fields::ScalarMemory(fields) => memory::bind_scalar(mnemonic, fields),
        Fields::Vector(fields) => vector::bind(mnemonic, fields, isa),
        Fields::Dual(halves) => vector::bind_dual(halves, isa),
        Fields::Memory(fields) => vector::bind_lds_permutation(mnemonic, fields, isa)
            .or_else(|| memory::bind(mnemonic, fields, isa)),
    }
}
