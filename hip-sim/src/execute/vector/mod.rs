//! Vector arithmetic, and the instructions that move values between lanes.

mod catalog;
mod compare;
mod convert;
mod division;
mod dot;
mod dpp;
mod float;
mod fp8;
mod indexed;
mod integer;
mod lanes;
mod modifiers;
mod operands;
mod operation;
mod packed;
mod runner;
mod step;

pub use lanes::bind_lds_permutation;
use runner::Runner;
use step::{Origin, Source, Step, half};

use super::action::{Action, action, on_wave};
use super::value::{Type, Uniform};
use crate::decode::operand::{AGPR0, EXEC, Operand, Sgpr};
use crate::decode::scalar::Scalar;
use crate::decode::vector::{Dual, Vector};
use crate::gpu::Isa;

pub fn bind(mnemonic: &str, fields: &Vector, isa: Isa) -> Option<Action> {
    let name = mnemonic.strip_prefix("v_")?;
    if matches!(name, "nop" | "pipeflush" | "clrexcp") {
        return on_wave(|_| {});
    }
    if let Some(action) = lanes::bind(name, fields).or_else(|| indexed::bind(name, fields, isa)) {
        return Some(action);
    }
    if let (Some(name), Operand::Sgpr(destination)) = (name.strip_prefix("s_"), fields.destination)
    {
        return once_for_the_wave(steps(name, fields, isa)?.pop()?, destination);
    }

    let steps = steps(name, fields, isa)?;
    let permutation = match fields.dpp {
        Some(dpp) => Some(Box::new(dpp::Permutation::new(dpp, &steps)?)),
        None => None,
    };
    let mask_destination = steps[0]
        .operation
        .has_flag
        .then_some(fields.mask_destination);
    let runner = Runner::new(&steps);
    let writes_exec = name.starts_with("cmpx_");
    action(move |wave, block| {
        let enabled = match &permutation {
            Some(permutation) => permutation.fetch(wave, &mut block.staging.permuted),
            None => wave.exec(),
        };
        let flags = match wave.indexes_vgprs {
            true => indexed::by_mode(&steps, wave).run(enabled, wave, &mut block.staging),
            false => runner.run(enabled, wave, &mut block.staging),
        };
        if let Some(register) = mask_destination {
            wave.set_mask(register, flags);
        }
        if writes_exec {
            wave.set_mask(EXEC, flags);
        }
        Ok(())
    })
}

pub fn bind_dual(halves: &Dual, isa: Isa) -> Option<Action> {
    let mut both = Vec::new();
    for (mnemonic, fields) in halves.iter() {
        both.extend(steps(mnemonic.strip_prefix("v_dual_")?, fields, isa)?);
    }
    let runner = Runner::new(&both);
    action(move |wave, block| {
        runner.run(wave.exec(), wave, &mut block.staging);
        Ok(())
    })
}

/// From gfx1150, the scalar unit has floating-point instructions. They are the vector ones.
pub fn bind_scalar_float(mnemonic: &str, fields: &Scalar) -> Option<Action> {
    let name = mnemonic.strip_prefix("s_")?;
    let (name, field) = match name {
        "cvt_hi_f32_f16" => ("cvt_f32_f16", Some(half(true))),
        _ if name.contains("_f16") || name.contains("_f32") => (name, None),
        _ => return None,
    };
    let operation = catalog::find(name, false)?;
    let sources = operation
        .sources
        .iter()
        .zip(fields.sources)
        .map(|(&ty, operand)| {
            let plain = Source::plain(Origin::Uniform(Uniform::new(operand, ty)?), ty);
            Some(Source { field, ..plain })
        });
    let step = Step {
        sources: sources.collect::<Option<_>>()?,
        operation,
        destination: None,
        clamp: false,
        omod: 0,
    };
    once_for_the_wave(step, fields.destination)
}

fn once_for_the_wave(step: Step, destination: Sgpr) -> Option<Action> {
    let runner = Runner::new(&[step]);
    action(move |wave, block| {
        runner.run_scalar(destination, wave, &mut block.staging);
        Ok(())
    })
}

/// The one or two steps of an arithmetic instruction.
fn steps(name: &str, fields: &Vector, isa: Isa) -> Option<Vec<Step>> {
    if let Some(name) = name.strip_prefix("pk_") {
        return packed::steps(name, fields, isa);
    }
    let plain = |name, fields: &Vector| {
        operands::step(name, catalog::find(name, fields.clamp)?, fields, isa)
    };
    let step = match name {
        _ if name.contains("_fp8") || name.contains("_bf8") => fp8::step(name, fields, isa)?,
        _ if name.starts_with("dot") => dot::step(name, fields, isa)?,
        _ if name.contains("_mix") => packed::mixed_precision(name, fields)?,
        _ if name.starts_with("accvgpr_") => plain("mov_b32", &on_agprs(name, fields))?,
        "bitop3_b16" | "bitop3_b32" => {
            // The truth table lies where other instructions have their modifiers.
            let table = (fields.omod << 6) | (fields.abs << 3) | fields.neg;
            let mut fields = fields.clone();
            (fields.omod, fields.abs, fields.neg) = (0, 0, 0);
            operands::step(name, integer::by_truth_table(name, table)?, &fields, isa)?
        }
        "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" => {
            let mut step = plain(name, fields)?;
            step.sources[2] = Source::plain(Origin::Lane, Type::B32);
            step
        }
        // Until gfx11 its result is a whole register.
        "sat_pk_u8_i16" if isa < Isa::Gfx1100 => {
            let mut step = plain(name, fields)?;
            step.destination.as_mut()?.field = None;
            step
        }
        _ => plain(name, fields)?,
    };
    Some(vec![step])
}

/// The fields of a move from or to an accumulation register, which is numbered like a VGPR.
fn on_agprs(name: &str, fields: &Vector) -> Vector {
    let agpr = |operand| match operand {
        Operand::Vgpr(number) => Operand::Vgpr(AGPR0 + number),
        other => other,
    };
    let mut fields = fields.clone();
    if name != "accvgpr_write_b32" {
        fields.sources[0] = agpr(fields.sources[0]);
    }
    if name != "accvgpr_read_b32" {
        fields.destination = agpr(fields.destination);
    }
    fields
}
