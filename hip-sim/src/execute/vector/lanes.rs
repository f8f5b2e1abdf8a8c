//! The instructions that move values between lanes, or between a lane and a scalar register.

use super::operands::has;
use crate::decode::memory::{Address, Memory};
use crate::decode::operand::{Operand, Vgpr};
use crate::decode::vector::Vector;
use crate::execute::action::{Action, on_wave};
use crate::execute::value::{Type, Uniform};
use crate::execute::wave::{Wave, lanes_of};
use crate::gpu::Isa;

pub fn bind(name: &str, fields: &Vector) -> Option<Action> {
    if fields.dpp.is_some() || fields.sdwa.is_some() {
        return None;
    }
    let uniform = |index: usize| Uniform::new(fields.sources[index], Type::B32);
    match (name, fields.destination, fields.sources[0]) {
        ("readfirstlane_b32", Operand::Sgpr(to), Operand::Vgpr(from)) => {
            on_wave(move |wave| wave.set_sgpr(to, wave.vgpr(from)[wave.first_lane()]))
        }
        ("readlane_b32", Operand::Sgpr(to), Operand::Vgpr(from)) => {
            let lane = uniform(1)?;
            on_wave(move |wave| wave.set_sgpr(to, wave.vgpr(from)[chosen(lane, wave)]))
        }
        ("writelane_b32", Operand::Vgpr(to), _) => {
            let (value, lane) = (uniform(0)?, uniform(1)?);
            on_wave(move |wave| {
                let (value, lane) = (value.read(wave) as u32, chosen(lane, wave));
                wave.vgpr_mut(to)[lane] = value;
            })
        }
        (_, Operand::Vgpr(to), Operand::Vgpr(from)) => between_registers(name, to, from, fields),
        _ => None,
    }
}

fn chosen(lane: Uniform, wave: &Wave) -> usize {
    lane.read(wave) as usize & (wave.lanes - 1)
}

fn between_registers(name: &str, to: Vgpr, from: Vgpr, fields: &Vector) -> Option<Action> {
    let inactive = match (has(fields.op_sel, 0), has(fields.op_sel, 1)) {
        (true, _) => Inactive::IsRead,
        (false, true) => Inactive::GivesZero,
        (false, false) => Inactive::KeepsDestination,
    };
    let other_row = if name.starts_with("permlanex16") {
        16
    } else {
        0
    };
    let in_row =
        move |lane: usize, column: u64| ((lane & !15) ^ other_row) | (column as usize & 15);
    match (name, fields.sources[1]) {
        ("permlane16_b32" | "permlanex16_b32", _) => {
            let low = Uniform::new(fields.sources[1], Type::B32)?;
            let high = Uniform::new(fields.sources[2], Type::B32)?;
            gather(to, from, inactive, move |wave, lane| {
                let selects = if lane & 8 == 0 { low } else { high };
                in_row(lane, selects.read(wave) >> (4 * (lane & 7)))
            })
        }
        ("permlane16_var_b32" | "permlanex16_var_b32", Operand::Vgpr(selects)) => {
            gather(to, from, inactive, move |wave, lane| {
                in_row(lane, wave.vgpr(selects)[lane].into())
            })
        }
        ("permlane64_b32", _) => {
            let swap = gather(to, from, Inactive::IsRead, |_, lane| lane ^ 32)?;
            // In a wave of 32 it does nothing.
            Some(Box::new(move |wave, block| match wave.lanes {
                64 => swap(wave, block),
                _ => Ok(()),
            }))
        }
        ("permlane16_swap_b32", _) => swap_rows(to, from, 16),
        ("permlane32_swap_b32", _) => swap_rows(to, from, 32),
        ("swap_b32", _) => swap([(to, 0), (from, 0)], u32::MAX),
        // Bit 7 of a register's number picks its high half.
        ("swap_b16", _) => swap(
            [to, from].map(|r| (r & 127, 16 * u32::from(r >> 7))),
            0xffff,
        ),
        _ => None,
    }
}

/// What comes of reading a lane that is not active.
#[derive(Clone, Copy)]
enum Inactive {
    IsRead,
    GivesZero,
    KeepsDestination,
}

/// Each active lane reads the lane that `source` names.
fn gather(
    to: Vgpr,
    from: Vgpr,
    inactive: Inactive,
    source: impl Fn(&Wave, usize) -> usize + Send + Sync + 'static,
) -> Option<Action> {
    on_wave(move |wave| {
        let (exec, values, mut results) = (wave.exec(), wave.vgpr(from), *wave.vgpr(to));
        for lane in lanes_of(exec) {
            let source = source(wave, lane) % 64;
            results[lane] = match inactive {
                _ if (exec >> source) & 1 == 1 => values[source],
                Inactive::IsRead => values[source],
                Inactive::GivesZero => 0,
                Inactive::KeepsDestination => continue,
            };
        }
        *wave.vgpr_mut(to) = results;
    })
}

/// Swaps the bits under `mask` of two registers, each of which has them at its own shift.
fn swap([(a, a_shift), (b, b_shift)]: [(Vgpr, u32); 2], mask: u32) -> Option<Action> {
    on_wave(move |wave| {
        for lane in lanes_of(wave.exec()) {
            let difference =
                ((wave.vgpr(a)[lane] >> a_shift) ^ (wave.vgpr(b)[lane] >> b_shift)) & mask;
            wave.vgpr_mut(a)[lane] ^= difference << a_shift;
            wave.vgpr_mut(b)[lane] ^= difference << b_shift;
        }
    })
}

/// Swaps the odd rows of `first` with the even rows of `second`, in rows of `size` lanes.
fn swap_rows(first: Vgpr, second: Vgpr, size: usize) -> Option<Action> {
    on_wave(move |wave| {
        let (old_first, old_second) = (*wave.vgpr(first), *wave.vgpr(second));
        for lane in lanes_of(wave.exec()) {
            match lane & size {
                0 => wave.vgpr_mut(second)[lane] = old_first[lane + size],
                _ => wave.vgpr_mut(first)[lane] = old_second[lane - size],
            }
        }
    })
}

/// The permutations that go through the hardware of LDS, but touch none of its memory.
pub fn bind_lds_permutation(mnemonic: &str, fields: &Memory, isa: Isa) -> Option<Action> {
    let Address::Lds(address) = fields.address else {
        return None;
    };
    let (to, data, offset) = (fields.destination, fields.data, fields.offset as u32);
    // On gfx10 and gfx11, each half of a wave of 64 permutes by itself.
    let is_by_halves = (Isa::Gfx1010..Isa::Gfx1200).contains(&isa);
    let addressed = move |wave: &Wave, lane: usize| {
        let within = if is_by_halves { 31 } else { wave.lanes - 1 };
        let named = (wave.vgpr(address)[lane].wrapping_add(offset) / 4) as usize;
        (lane & !within) | (named & within)
    };
    match mnemonic {
        "ds_bpermute_b32" => gather(to, data, Inactive::GivesZero, addressed),
        "ds_bpermute_fi_b32" => gather(to, data, Inactive::IsRead, addressed),
        "ds_permute_b32" => on_wave(move |wave| {
            let mut received = [0; 64];
            for lane in lanes_of(wave.exec()) {
                received[addressed(wave, lane)] = wave.vgpr(data)[lane];
            }
            for lane in lanes_of(wave.exec()) {
                wave.vgpr_mut(to)[lane] = received[lane];
            }
        }),
        "ds_swizzle_b32" => {
            let mut sources = [0; 64];
            for (lane, source) in sources.iter_mut().enumerate() {
                *source = swizzled(offset as usize, lane)?;
            }
            gather(to, address, Inactive::GivesZero, move |_, lane| {
                sources[lane]
            })
        }
        _ => None,
    }
}

/// The lane that `lane` reads under a pattern of `ds_swizzle_b32`. FFT patterns are not supported.
fn swizzled(pattern: usize, lane: usize) -> Option<usize> {
    let field = |index: usize| (pattern >> (5 * index)) & 31;
    let within = match pattern {
        0..0x8000 => ((lane & field(0)) | field(1)) ^ field(2),
        0x8000..0xc000 => (lane & !3) | ((pattern >> (2 * (lane & 3))) & 3),
        0xc000..0xe000 => {
            let by = if pattern & 0x400 == 0 {
                field(1)
            } else {
                32 - field(1)
            };
            (lane & field(0)) | ((lane + by) & !field(0))
        }
        _ => return None,
    };
    Some((lane & 32) | (within & 31))
}
