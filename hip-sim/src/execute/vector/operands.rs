//! Turns the fields of an instruction that is not packed into a step.

use super::operation::Operation;
use super::step::{Destination, LOW_HALF, Origin, Source, Step, half};
use crate::decode::accumulates;
use crate::decode::operand::{Operand, VCC, Vgpr};
use crate::decode::vector::{Encoding, Vector};
use crate::execute::value::{Type, Uniform};
use crate::gpu::Isa;

/// The bit of `op_sel` that is for the destination.
const DESTINATION: usize = 3;

/// Whether a set has the bit for a source.
pub fn has(set: u8, index: usize) -> bool {
    (set >> index) & 1 == 1
}

/// Where a source comes from, as a whole.
pub fn origin(fields: &Vector, index: usize, ty: Type) -> Option<Origin> {
    Some(match fields.sources.get(index) {
        Some(Operand::Vgpr(register)) if index == 0 && fields.dpp.is_some() => {
            Origin::Permuted(*register)
        }
        Some(Operand::Vgpr(_)) if ty == Type::Bit => return None,
        Some(Operand::Vgpr(register)) => Origin::Vgpr(*register),
        Some(operand) => Origin::Uniform(Uniform::new(*operand, ty)?),
        // `v_div_fmas` reads VCC as a fourth source.
        None => Origin::Uniform(Uniform::Sgpr(VCC)),
    })
}

/// From gfx11, a short encoding picks the high half of a register by bit 7 of its number. That
/// becomes `op_sel` here, as in the long encodings.
fn with_halves_in_op_sel(fields: &Vector, operation: &Operation) -> Vector {
    const HIGH_HALF: Vgpr = 128;
    let mut fields = fields.clone();
    let sources = fields
        .sources
        .iter_mut()
        .zip(operation.sources.iter().copied());
    let destination = operation.result.map(|ty| (&mut fields.destination, ty));
    let operands = sources
        .enumerate()
        .chain(destination.map(|it| (DESTINATION, it)));
    for (index, (operand, ty)) in operands {
        match operand {
            Operand::Vgpr(register) if ty.width() == 16 && *register >= HIGH_HALF => {
                *register -= HIGH_HALF;
                fields.op_sel |= 1 << index;
            }
            _ => {}
        }
    }
    fields
}

pub fn step(name: &str, operation: Operation, fields: &Vector, isa: Isa) -> Option<Step> {
    let mut fields = match fields.encoding {
        Encoding::Short if isa >= Isa::Gfx1100 => with_halves_in_op_sel(fields, &operation),
        _ => fields.clone(),
    };
    if accumulates(name) {
        fields.op_sel = (fields.op_sel & !0b100) | ((fields.op_sel >> 1) & 0b100);
    }
    let mut sources = Vec::new();
    for (index, &ty) in operation.sources.iter().enumerate() {
        let selected = fields.sdwa.and_then(|sdwa| *sdwa.sources.get(index)?);
        let is_high = index < DESTINATION && has(fields.op_sel, index);
        if is_high && ty.width() != 16 {
            return None;
        }
        sources.push(Source {
            field: selected.or(is_high.then_some(half(true))),
            abs: has(fields.abs, index),
            neg: has(fields.neg, index),
            ..Source::plain(origin(&fields, index, ty)?, ty)
        });
    }
    let destination = match (operation.result, fields.destination) {
        (Some(ty), Operand::Vgpr(register)) => Some(destination(name, register, ty, &fields, isa)?),
        _ => None,
    };
    Some(Step {
        operation,
        sources,
        destination,
        clamp: fields.clamp,
        omod: fields.omod,
    })
}

fn destination(
    name: &str,
    register: Vgpr,
    ty: Type,
    fields: &Vector,
    isa: Isa,
) -> Option<Destination> {
    let is_high = has(fields.op_sel, DESTINATION);
    let (field, preserves_rest) = match fields.sdwa {
        Some(sdwa) => (sdwa.destination, sdwa.preserves_rest),
        None if is_high && ty.width() == 16 => (Some(half(true)), true),
        None if is_high => return None,
        None if ty.width() == 16 && preserves_high_half(name, fields, isa) => {
            (Some(LOW_HALF), true)
        }
        None => (None, false),
    };
    Some(Destination {
        register,
        field,
        preserves_rest,
    })
}

/// On gfx9, the 16-bit instructions that date from gfx8 clear the rest of their destination.
fn preserves_high_half(name: &str, fields: &Vector, isa: Isa) -> bool {
    isa >= Isa::Gfx1010
        || (fields.encoding == Encoding::Long && !name.contains("legacy"))
        || matches!(name, "mac_f16" | "madak_f16" | "madmk_f16")
}
