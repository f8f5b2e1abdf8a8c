//! The instructions that read or set the wave's modes and the GPU's state.

use super::action::{Action, Stop, action, on_wave};
use super::bits::unsigned_field;
use super::value::{Type, Uniform};
use super::wave::Wave;
use crate::decode::operand::{M0, Operand};
use crate::decode::scalar::Scalar;
use crate::device;
use crate::device::memory::{LDS_APERTURE, PRIVATE_APERTURE};
use crate::gpu::Isa;

const HW_REG_MODE: u16 = 1;
const HW_REG_HW_ID: u16 = 4;
const HW_REG_SH_MEM_BASES: u16 = 15;
/// On gfx942 this number is `HW_REG_XCC_ID`.
const HW_REG_FLAT_SCR_LO: u16 = 20;
const HW_REG_FLAT_SCR_HI: u16 = 21;
const HW_REG_HW_ID1: u16 = 23;
const HW_REG_HW_ID2: u16 = 24;
const HW_REG_SCHED_MODE: u16 = 26;
const HW_REG_SHADER_CYCLES: u16 = 29;
const HW_REG_SHADER_CYCLES_HI: u16 = 30;

const MODE_FP_ROUND: u32 = 0xf;
const MODE_FP_DENORM: u32 = 0xf0;
const MODE_FP16_OVFL: u32 = 1 << 23;

/// The fields of M0 that hold the index for vector registers, and which operands it applies to.
const M0_INDEX: u32 = 0xff;
const M0_INDEXED_OPERANDS: u32 = 0xf000;

pub fn bind(mnemonic: &str, s: &Scalar, isa: Isa) -> Option<Action> {
    let (destination, immediate) = (s.destination, s.immediate);
    let source = Uniform::new(s.sources[0], Type::B32)?;
    let id = immediate & 63;
    let (offset, width) = (
        u32::from(immediate >> 6) & 31,
        u32::from(immediate >> 11) + 1,
    );
    match mnemonic {
        "s_getreg_b32" => {
            let read = reader(id, isa)?;
            on_wave(move |wave| {
                wave.set_sgpr(
                    destination,
                    unsigned_field(read(wave).into(), offset, width) as u32,
                );
            })
        }
        "s_setreg_b32" | "s_setreg_imm32_b32" => match id {
            HW_REG_MODE => set_mode((u32::MAX >> (32 - width)) << offset, source),
            // Each thread's stack is the simulator's own, wherever the kernel says that it lies.
            HW_REG_FLAT_SCR_LO | HW_REG_FLAT_SCR_HI if isa >= Isa::Gfx1010 => on_wave(|_| {}),
            HW_REG_SCHED_MODE if isa >= Isa::Gfx1200 => on_wave(|_| {}),
            _ => None,
        },
        "s_round_mode" => set_mode(MODE_FP_ROUND, Uniform::Constant(immediate.into())),
        "s_denorm_mode" => set_mode(MODE_FP_DENORM, Uniform::Constant(immediate.into())),

        "s_set_gpr_idx_on" => {
            let Operand::Integer(operands) = s.sources[1] else {
                return None;
            };
            on_wave(move |wave| {
                set_m0(wave, M0_INDEX, source.read(wave) as u32);
                set_m0(wave, M0_INDEXED_OPERANDS, operands as u32);
                wave.indexes_vgprs = true;
            })
        }
        "s_set_gpr_idx_idx" => {
            on_wave(move |wave| set_m0(wave, M0_INDEX, source.read(wave) as u32))
        }
        "s_set_gpr_idx_mode" => {
            on_wave(move |wave| set_m0(wave, M0_INDEXED_OPERANDS, immediate.into()))
        }
        "s_set_gpr_idx_off" => on_wave(|wave| wave.indexes_vgprs = false),
        _ => None,
    }
}

fn reader(id: u16, isa: Isa) -> Option<fn(&Wave) -> u32> {
    Some(match id {
        HW_REG_MODE => |wave| wave.mode,
        // Every wave is told that it runs in the first slot of the first compute unit.
        HW_REG_HW_ID if isa < Isa::Gfx1100 => |_| 0,
        HW_REG_HW_ID1 | HW_REG_HW_ID2 if isa >= Isa::Gfx1010 => |_| 0,
        HW_REG_FLAT_SCR_LO if matches!(isa, Isa::Gfx942 | Isa::Gfx950) => |_| 0,
        HW_REG_SH_MEM_BASES if isa < Isa::Gfx1200 => {
            |_| ((LDS_APERTURE >> 32) | (PRIVATE_APERTURE >> 48)) as u32
        }
        HW_REG_SHADER_CYCLES if isa >= Isa::Gfx1200 => |_| device::now() as u32,
        HW_REG_SHADER_CYCLES_HI if isa >= Isa::Gfx1200 => |_| (device::now() >> 32) as u32,
        HW_REG_SHADER_CYCLES if isa >= Isa::Gfx1030 => |_| device::now() as u32 & 0xf_ffff,
        _ => return None,
    })
}

/// Puts the low bits of `value` into the field that `mask` covers.
fn insert(register: u32, mask: u32, value: u32) -> u32 {
    (register & !mask) | ((value << mask.trailing_zeros()) & mask)
}

fn set_m0(wave: &mut Wave, mask: u32, value: u32) {
    wave.set_sgpr(M0, insert(wave.sgpr(M0), mask, value));
}

fn set_mode(mask: u32, source: Uniform) -> Option<Action> {
    action(move |wave, _| {
        wave.mode = insert(wave.mode, mask, source.read(wave) as u32);
        check_mode(wave.mode)
    })
}

/// Refuses the settings of the MODE register that arithmetic here does not follow.
pub fn check_mode(mode: u32) -> Result<(), Stop> {
    if mode & MODE_FP_ROUND != 0 {
        Err(Stop::unsupported("rounding modes other than to nearest"))
    } else if mode & MODE_FP16_OVFL != 0 {
        Err(Stop::unsupported("the mode FP16_OVFL"))
    } else {
        Ok(())
    }
}
