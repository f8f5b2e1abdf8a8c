//! An instruction that is ready to run.

use super::block::Block;
use super::fault::{Cause, Fault};
use super::wave::Wave;

/// When it runs, the wave's program counter is already at the next instruction.
pub type Action = Box<dyn Fn(&mut Wave, &mut Block) -> Result<(), Stop> + Send + Sync>;

/// Why a wave does not go straight on to its next instruction.
#[derive(Debug)]
pub enum Stop {
    /// It is waiting for something, so others should run.
    Sleep,
    Barrier,
    End,
    Fault(Box<Fault>),
}

impl Stop {
    /// A fault of the whole wave.
    #[cold]
    pub fn fault(cause: Cause) -> Self {
        Self::Fault(Box::new(Fault { lane: None, cause }))
    }

    #[cold]
    pub fn fault_in(lane: usize, cause: Cause) -> Self {
        let lane = Some(lane);
        Self::Fault(Box::new(Fault { lane, cause }))
    }

    /// A fault for a thing that the simulator lacks.
    #[cold]
    pub fn unsupported(thing: impl ToString) -> Self {
        Self::fault(Cause::Unsupported(thing.to_string()))
    }
}

/// An action that may stop the wave.
pub fn action(
    run: impl Fn(&mut Wave, &mut Block) -> Result<(), Stop> + Send + Sync + 'static,
) -> Option<Action> {
    Some(Box::new(run))
}

/// An action that only changes the wave's registers.
pub fn on_wave(run: impl Fn(&mut Wave) + Send + Sync + 'static) -> Option<Action> {
    action(move |wave, _| {
        run(wave);
        Ok(())
    })
}
