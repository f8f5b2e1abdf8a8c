//! Registers that are picked at run time, which is how compilers index arrays held in registers.
//!
//! Beyond the kernel's registers, a source is `v0` and a destination is not written. Compilers rely
//! on that when they index before they have checked the index.

use super::runner::Runner;
use super::step::{Origin, Step};
use super::{catalog, operands};
use crate::decode::operand::{AGPR0, M0, Vgpr};
use crate::decode::vector::Vector;
use crate::execute::action::{Action, action};
use crate::execute::wave::Wave;
use crate::gpu::Isa;

/// In a set of operands, the bits of the first source and of the destination.
const SOURCE: u8 = 1;
const DESTINATION: u8 = 1 << 3;

/// The moves of gfx10 and later, whose index is M0.
pub fn bind(name: &str, fields: &Vector, isa: Isa) -> Option<Action> {
    let operands = match name {
        _ if fields.dpp.is_some() => return None,
        "movrels_b32" => SOURCE,
        "movreld_b32" => DESTINATION,
        "movrelsd_b32" => SOURCE | DESTINATION,
        _ => return None,
    };
    let plain = operands::step(name, catalog::find("mov_b32", false)?, fields, isa)?;
    action(move |wave, block| {
        let step = shifted(&plain, operands, wave.sgpr(M0), wave);
        Runner::new(&[step]).run(wave.exec(), wave, &mut block.staging);
        Ok(())
    })
}

/// The steps as they run under gfx9's `s_set_gpr_idx_on`.
#[cold]
pub fn by_mode(steps: &[Step], wave: &Wave) -> Runner {
    let (index, operands) = (wave.sgpr(M0) & 0xff, (wave.sgpr(M0) >> 12) as u8 & 0xf);
    let each = steps
        .iter()
        .map(|step| shifted(step, operands, index, wave));
    Runner::new(&each.collect::<Vec<_>>())
}

fn shifted(step: &Step, operands: u8, index: u32, wave: &Wave) -> Step {
    let shift = |register: Vgpr| {
        let shifted = register.checked_add(index.try_into().ok()?)?;
        (shifted < AGPR0 && wave.has(shifted)).then_some(shifted)
    };
    let mut step = step.clone();
    for (position, source) in step.sources.iter_mut().enumerate().take(3) {
        match &mut source.origin {
            Origin::Vgpr(register) if operands::has(operands, position) => {
                *register = shift(*register).unwrap_or(0);
            }
            _ => {}
        }
    }
    if operands & DESTINATION != 0 {
        step.destination = step.destination.and_then(|mut destination| {
            destination.register = shift(destination.register)?;
            Some(destination)
        });
    }
    step
}
