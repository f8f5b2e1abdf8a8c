//! Packed instructions, which run an ordinary operation on each half of their operands, and those
//! of mixed precision.

use super::operands::{has, origin};
use super::operation::op;
use super::step::{Destination, Origin, Source, Step, half};
use super::{catalog, float};
use crate::decode::operand::Operand;
use crate::decode::vector::{Encoding, Vector};
use crate::execute::real::{F16, Float};
use crate::execute::value::{Type, Uniform};
use crate::gpu::Isa;

/// The part of a source that goes into the low or the high result.
pub fn part(fields: &Vector, index: usize, ty: Type, for_high: bool) -> Option<Source> {
    let (takes_high, neg) = match (fields.encoding, for_high) {
        (Encoding::Packed, false) => (has(fields.op_sel, index), has(fields.neg, index)),
        (Encoding::Packed, true) => (has(fields.op_sel_hi, index), has(fields.abs, index)),
        _ if fields.neg | fields.abs != 0 => return None,
        _ => (for_high, false),
    };
    let mut source = Source {
        neg,
        ..Source::plain(origin(fields, index, ty)?, ty)
    };
    match source.origin {
        _ if !takes_high => {}
        _ if ty.width() == 16 => source.field = Some(half(true)),
        Origin::Vgpr(register) => source.origin = Origin::Vgpr(register + 1),
        Origin::Uniform(Uniform::Sgpr(register)) => {
            source.origin = Origin::Uniform(Uniform::Sgpr(register + 1));
        }
        Origin::Uniform(Uniform::Constant(bits)) => {
            source.origin = Origin::Uniform(Uniform::Constant(bits >> 32));
        }
        Origin::Permuted(_) | Origin::Lane => return None,
    }
    Some(source)
}

/// `name` lacks the `pk_`.
pub fn steps(name: &str, fields: &Vector, isa: Isa) -> Option<Vec<Step>> {
    let Operand::Vgpr(register) = fields.destination else {
        return None;
    };
    let operation = catalog::find(name, fields.clamp)?;
    let ty = operation.result?;
    let mut steps = Vec::new();
    for is_high in [false, true] {
        let source = |index| match name {
            // Each half of the result is a part of one source, which `op_sel` picks.
            "mov_b32" => part(fields, is_high.into(), ty, false),
            // From gfx11, this one short encoding repeats an inline constant in both halves.
            "fmac_f16" if isa >= Isa::Gfx1100 && is_inline(fields.sources[index]) => {
                part(fields, index, ty, false)
            }
            _ => part(fields, index, ty, is_high),
        };
        let is_narrow = ty.width() == 16;
        steps.push(Step {
            sources: (0..operation.sources.len())
                .map(source)
                .collect::<Option<_>>()?,
            destination: Some(Destination {
                register: register + u16::from(is_high && !is_narrow),
                field: is_narrow.then_some(half(is_high)),
                preserves_rest: true,
            }),
            operation: operation.clone(),
            clamp: fields.clamp,
            omod: 0,
        });
    }
    Some(steps)
}

fn is_inline(operand: Operand) -> bool {
    matches!(operand, Operand::Integer(_) | Operand::Float(_))
}

/// A multiply-add in f32 whose sources and result may each be an f16.
pub fn mixed_precision(name: &str, fields: &Vector) -> Option<Step> {
    let Operand::Vgpr(register) = fields.destination else {
        return None;
    };
    let narrow = |x: f32| F16::round(x.wide());
    let operation = match name {
        "fma_mix_f32" => op(f32::fma),
        "mad_mix_f32" => op(float::mad::<f32>),
        "fma_mixlo_f16" | "fma_mixhi_f16" => op(move |a: f32, b, c| narrow(a.fma(b, c))),
        "mad_mixlo_f16" | "mad_mixhi_f16" => op(move |a, b, c| narrow(float::mad(a, b, c))),
        _ => None,
    }?;
    // Here `op_sel_hi` says which sources are f16, and `neg_hi` takes absolute values.
    let source = |index| {
        let widens = has(fields.op_sel_hi, index);
        let held = if widens { Type::F16 } else { Type::F32 };
        Some(Source {
            field: widens.then_some(half(has(fields.op_sel, index))),
            widens,
            abs: has(fields.abs, index),
            neg: has(fields.neg, index),
            ..Source::plain(origin(fields, index, held)?, Type::F32)
        })
    };
    Some(Step {
        operation,
        sources: (0..3).map(source).collect::<Option<_>>()?,
        destination: Some(Destination {
            register,
            field: name
                .ends_with("f16")
                .then_some(half(name.contains("mixhi"))),
            preserves_rest: true,
        }),
        clamp: fields.clamp,
        omod: 0,
    })
}
