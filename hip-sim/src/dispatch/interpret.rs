//! The inner loop, which runs one wave.

use super::code::Code;
use crate::execute::{Block, Cause, Stop, Wave};

/// Runs instructions while the budget lasts, taking one from it for each.
///
/// After a fault, the program counter is at the instruction that caused it.
pub fn run(
    wave: &mut Wave,
    block: &mut Block,
    code: &mut Code,
    budget: &mut u32,
) -> Result<(), Stop> {
    loop {
        let Some(page) = code.page(wave.pc) else {
            return Err(Stop::fault(Cause::WildJump(wave.pc)));
        };
        while let Some(instruction) = page.at(wave.pc) {
            if *budget == 0 {
                return Ok(());
            }
            *budget -= 1;
            let pc = wave.pc;
            wave.pc += instruction.size;
            let outcome = (instruction.action)(wave, block);
            // A missing register comes first, since its arbitrary value may cause any other fault.
            let stop = match (wave.overrun.get(), outcome) {
                (None, Ok(())) => continue,
                (None, Err(stop)) => stop,
                (Some(register), _) => Stop::fault(Cause::RegisterOverrun(register)),
            };
            if matches!(stop, Stop::Fault(_)) {
                wave.pc = pc;
            }
            return Err(stop);
        }
    }
}
